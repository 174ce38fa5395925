"""Rows of features beside X are imputed, scaled and mapped by a kernel as X is."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import hinge_loss
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import svmkit
from svmkit import DataError
from svmkit.kernels import RBF
from svmkit.study.names.formulations import parse_formulation
from tests.notation.forms import hinge

random = np.random.default_rng(0)
UNITS, ORIGIN = np.array([1.0, 30.0, 0.1]), np.array([5.0, -100.0, 0.0])
X, Z = random.normal(size=(2, 36, 3)) * UNITS + ORIGIN
y = np.where((X - ORIGIN) @ (1 / UNITS) + random.normal(size=36) > 0, 1, -1)
FOLDS = list(KFold(2).split(X))


@svmkit.from_cvxpy(points="Z")
def Universum(X, y, w, b, Z, C=1.0):
    loss = C * cp.sum(hinge(X, y, w, b)) + cp.sum_squares(Z @ w + b) / 10
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss))


def score_by_hand(train, new, points=Z, **parameters):
    scale = StandardScaler().fit(X[train]).transform
    model = svmkit.fit(Universum(Z=scale(points), **parameters), scale(X[train]), y[train])
    return model.decision_function(scale(X[new]))


def give(place, **parameters):
    """The formulation and the side data, with Z in one of them."""
    if place == "side":
        return Universum(**parameters), {"Z": Z}
    return Universum(Z=Z, **parameters), None


def score_by_hinge(model, X, y):
    return -hinge_loss(y, model.decision_function(X))


each_place = pytest.mark.parametrize("place", ["parameter", "side"])


@each_place
@pytest.mark.parametrize("kernel", [None, RBF(0.3)], ids=str)
def test_raw_points_are_scaled_as_x_is(place, kernel):
    formulation, side = give(place, kernel=kernel, raw_points=True)
    model = svmkit.fit(formulation, X, y, side=side, scale="standard")
    assert_allclose(model.decision_function(X), score_by_hand(..., ..., kernel=kernel), atol=1e-5)
    assert model.formulation == formulation


def test_scaled_points_are_left_as_they_are():
    formulation = Universum(Z=StandardScaler().fit(X).transform(Z), raw_points=False)
    model = svmkit.fit(formulation, X, y, scale="standard")
    assert_allclose(model.decision_function(X), score_by_hand(..., ...), atol=1e-5)


@each_place
@pytest.mark.parametrize("run", [svmkit.fit, svmkit.plan, svmkit.tune])
def test_with_scale_the_caller_must_say_which_they_are(run, place):
    formulation, side = give(place)
    grid = {"grid": {"C": [1]}, "cv": 2} if run is svmkit.tune else {}
    with pytest.raises(DataError, match=r"'Z'.*raw_points=True.*raw_points=False"):
        run(formulation, X, y, side=side, scale="standard", **grid)


@each_place
def test_each_fold_scales_them_by_its_own_rows(place):
    formulation, side = give(place, raw_points=True)
    scores = [
        -hinge_loss(y[new], score_by_hand(train, new, Z[train] if side else Z))
        for train, new in FOLDS
    ]
    options = {"side": side, "scale": "standard", "cv": FOLDS, "scoring": score_by_hinge}
    table = svmkit.compare(X, y, [formulation], ["auto"], **options)
    search = svmkit.tune(formulation, X, y, grid={"C": [1.0]}, **options)
    assert [table.frame.cv_mean[0], search.best_score] == pytest.approx(2 * [np.mean(scores)])
    assert_allclose(search.model.decision_function(X), score_by_hand(..., ...), atol=1e-5)


def test_a_path_and_an_estimator_scale_them():
    formulation = Universum(Z=Z, raw_points=True)
    path = svmkit.regularization_path(formulation, X, y, "C", values=[0.1, 1.0], scale="standard")
    assert path.models[1].formulation == formulation
    tuned = svmkit.Tuned(formulation, {"C": [1.0]}, cv=2, scale="standard")
    for model in (path.models[1], svmkit.SVMClassifier(tuned).fit(X, y)):
        assert_allclose(model.decision_function(X), score_by_hand(..., ...), atol=1e-5)


@each_place
def test_probabilities_do_not_depend_on_the_units(place):
    def calibrate(X, Z):
        formulation = Universum(raw_points=True, **{"Z": Z} if place == "parameter" else {})
        side = {"Z": Z} if place == "side" else None
        model = svmkit.fit(formulation, X, y, side=side, scale="standard", probability=True)
        return model.predict_proba(X)

    assert_allclose(calibrate(X, Z), calibrate(7 * X + 3, 7 * Z + 3), atol=1e-5)


def test_their_gaps_are_filled_from_x():
    gaps = random.random(Z.shape) < 0.2
    model = svmkit.fit(Universum(Z=np.where(gaps, np.nan, Z)), X, y, impute="mean")
    filled = svmkit.fit(Universum(Z=np.where(gaps, X.mean(axis=0), Z)), X, y)
    assert model.objective == pytest.approx(filled.objective)


def test_points_of_another_width_are_refused():
    with pytest.raises(DataError, match="Z has 2 columns, but X has 3"):
        svmkit.fit(Universum(Z=Z[:, :2], raw_points=True), X, y, scale="range")


def test_the_command_line_takes_the_parameter():
    assert parse_formulation(f"{__file__}:Universum:raw_points=True").raw_points is True
