"""Fits on a shared kernel matrix are those that `fit` makes, and are certified as those are."""

import tracemalloc
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score

import svmkit
from svmkit import formulations as F
from svmkit.backends.coordinate import Coordinate
from svmkit.backends.coordinate.kernel.on_matrix import OnMatrix
from svmkit.data.dataset import local_dataset
from svmkit.fitting.many.sweep import Sweep
from svmkit.fitting.options import Options
from svmkit.formulations import (
    EpsilonSVR,
    Hinge,
    HuberHinge,
    LeastSquares,
    NuSoftMargin,
    NuSVR,
    OneClass,
    Parts,
    Regularized,
    SoftMargin,
    SquaredL2Norm,
)
from svmkit.kernels import RBF, Polynomial
from svmkit.kernels.matrix.distances import Distances
from svmkit.study.tuning.held_out import HeldOutModel
from tests.fitting.many.test_batches import make_classes
from tests.support import TOL

pytestmark = pytest.mark.filterwarnings("ignore::svmkit.GridEdgeWarning")

CS, NUS = (0.03, 1.0, 30.0, 0.5), (0.3, 0.5, 0.4)
CHAINS = {
    "C": lambda k: [SoftMargin(C, kernel=k) for C in CS],
    "no intercept": lambda k: [SoftMargin(C, kernel=k, intercept=False) for C in CS],
    "nu": lambda k: [NuSoftMargin(nu + 0.2, kernel=k) for nu in NUS],
    "least squares": lambda k: [LeastSquares(C, kernel=k) for C in CS],
    "huber": lambda k: [Regularized(SquaredL2Norm(), HuberHinge(C), kernel=k) for C in CS],
    "epsilon": lambda k: [EpsilonSVR(C, 0.3, kernel=k) for C in CS],
    "nu-svr": lambda k: [NuSVR(C, nu, kernel=k) for C, nu in zip(CS, (*NUS, 0.4), strict=True)],
    "one class": lambda k: [OneClass(nu, kernel=k) for nu in NUS],
}


def draw(n=70, d=3, n_classes=2):
    rng = np.random.default_rng(0)
    y = np.arange(n) % n_classes
    X = rng.normal(size=(n, d)) + 1.5 * np.eye(n_classes, d)[y] + 3
    X[2] = X[0]
    return X, y, rng.uniform(0.5, 2, n) * (np.arange(n) % 9 != 4)


def assert_sweep_matches_fit(chain, X, y, weight, multiclass="ovo"):
    task = chain[0].task
    dataset = local_dataset(task, X[:50], y[:50], weight[:50], None)
    options = Options.checked("coordinate", multiclass=multiclass)
    (results,) = Sweep(dataset, X[50:], options).run([chain])
    for formulation, swept in zip(chain, results, strict=True):
        given = {"sample_weight": weight[:50], "multiclass": multiclass, "tol": 1e-9}
        model = svmkit.fit(formulation, X[:50], y[:50], **given)
        found = HeldOutModel.of(task, dataset.classes, swept.values, multiclass)
        assert swept.gap <= TOL
        assert np.allclose(found.scores, model.decision_function(X[50:]), atol=1e-5)
        assert found.score(X[50:], y[50:]) == pytest.approx(model.score(X[50:], y[50:]))


@pytest.mark.parametrize("kernel", [None, RBF()], ids=str)
@pytest.mark.parametrize("name", CHAINS)
def test_each_formulation_gets_the_values_of_its_own_fit(name, kernel):
    X, y, weight = draw()
    chain = CHAINS[name](kernel)
    y = {"regression": 10 + np.sin(X[:, 0]) + X[:, 1], "one-class": 2 * y - 1}.get(chain[0].task, y)
    assert_sweep_matches_fit(chain, X, y, weight)


@pytest.mark.parametrize(
    ("kernel", "d", "form", "multiclass"),
    [
        (RBF(), 40, np.asarray, "ovo"),
        (RBF(0.01), 40, sp.csr_array, "ovr"),
        (RBF(0.5), 3, np.float32, "ovo"),
        (Polynomial(2, coef0=1), 3, np.asarray, "ovr"),
    ],
)
def test_more_classes_and_other_rows(kernel, d, form, multiclass):
    X, y, weight = draw(d=d, n_classes=3)
    chain = [SoftMargin(C, kernel=kernel) for C in (0.3, 3.0)]
    assert_sweep_matches_fit(chain, form(X), y, weight, multiclass)


@dataclass(frozen=True)
class ByAmount(SoftMargin):
    amount: float = 1.0


class SetsKernel(ByAmount):
    def __post_init__(self):
        object.__setattr__(self, "kernel", RBF(self.amount))


class SetsIntercept(ByAmount):
    def __post_init__(self):
        object.__setattr__(self, "intercept", self.amount < 1)


class Composes(ByAmount):
    def compose(self, d, totals):
        return SoftMargin(self.amount).compose(d, totals)


class ScaledHinge(Hinge):
    """It inherits an equality that overlooks its factor."""

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def ramps(self):
        return Hinge(self.factor).ramps()


class HidesFactor(ByAmount):
    def parts(self, totals):
        return Parts(SquaredL2Norm(), ScaledHinge(self.amount))


@pytest.mark.parametrize("kind", [SetsKernel, SetsIntercept, Composes, HidesFactor])
def test_a_parameter_may_act_on_any_part_of_the_problem(kind):
    X, y, _ = draw()
    given = {"grid": {"amount": [0.01, 10]}, "cv": 2, "scoring": "average_precision"}
    swept, fitted = (
        svmkit.tune(kind(), X, y, backend=name, **given).fold_scores
        for name in ("coordinate", "clarabel")
    )
    assert not np.allclose(*fitted.to_numpy())
    assert np.allclose(swept, fitted)


def search(X, y, **options):
    grid = {"C": [0.3, 3], "gamma": [0.01, 0.03]}
    options = {"backend": "coordinate", "cv": 2} | options
    return svmkit.tune(SoftMargin(kernel="rbf"), X, y, grid, **options)


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or original(*given))
    return calls


@pytest.mark.usefixtures("unbatched")
def test_one_matrix_of_distances_serves_all_folds_gammas_and_pairs(monkeypatch):
    X, y, weight = draw(d=40, n_classes=3)
    expected = search(X, y, sample_weight=weight, backend="clarabel").fold_scores
    tables = count_calls(monkeypatch, Distances, "between")
    fits = count_calls(monkeypatch, OnMatrix, "solve")
    assert np.allclose(search(X, y, sample_weight=weight).fold_scores, expected)
    assert (len(tables), len(fits)) == (1, 4 * 2 * 3)


def test_batches_read_those_distances_too(monkeypatch):
    X, y = make_classes([12] * 4, d=40)
    expected = search(X, y, backend="clarabel").fold_scores
    fills = count_calls(monkeypatch, Distances, "fill")
    monkeypatch.setattr(OnMatrix, "solve", lambda *_: pytest.fail("A pair was swept alone."))
    assert np.allclose(search(X, y).fold_scores, expected)
    assert fills


def test_a_named_backend_makes_every_fit(monkeypatch):
    fits = count_calls(monkeypatch, OnMatrix, "solve")
    assert search(*draw()[:2], backend="clarabel").model.backend == "clarabel"
    assert not fits
    search(*draw()[:2], backend="auto")
    assert fits


def test_a_wrong_answer_is_caught_and_fitted_again(monkeypatch):
    X, y, _ = draw()
    expected, solve = search(X, y, scoring="roc_auc").fold_scores, OnMatrix.solve
    monkeypatch.setattr(OnMatrix, "solve", lambda *given: solve(*given)[:, ::-1] * 0.9)
    tuned = search(X, y, scoring="roc_auc")
    assert np.allclose(tuned.fold_scores, expected)
    assert (tuned.frame["worst_gap"] <= TOL).all()


def test_a_cell_that_is_infeasible_fails_alone():
    X, y, _ = draw(n_classes=4)
    formulation, grid = NuSoftMargin(kernel="rbf"), {"nu": [0.9, 0.3]}
    tuned = svmkit.tune(formulation, X, y == 0, grid, cv=2, backend="coordinate")
    assert tuned.frame["status"].tolist() == ["failed", "optimal"]
    assert "infeasible for these classes" in tuned.frame["note"][0]


def test_memory_stays_bounded_where_the_matrix_does_not_fit():
    n, backend = 3000, Coordinate(cache_size=4)
    X, y, _ = draw(n, 32)
    X[:, 0] += 8 * y
    search(X[:100], y[:100], backend=backend)
    tracemalloc.start()
    try:
        tuned = search(X, y, backend=backend)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert tuned.best_score > 0.95
    assert peak < 8 * (n / 2) ** 2


def score_by_fit(formulation, X, y, fold, scorer):
    train, held_out = fold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", svmkit.ZeroWeightsWarning)
        model = svmkit.fit(formulation, X[train], y[train])
    return scorer(model, X[held_out], y[held_out])


@pytest.mark.parametrize("far", [-1e13, 1e9])
def test_a_far_target_leaves_each_cell_the_score_of_fit(far):
    rng, fold = np.random.default_rng(0), (np.arange(300), np.arange(300, 400))
    X = rng.normal(size=(400, 3))
    y = np.r_[far, (X @ [1, 2, 3] + 0.1 * rng.normal(size=400))[1:]]
    values, kernel = np.geomspace(1, 100, 3), RBF(0.3)

    def scorer(model, X, y):
        return -np.abs(model.predict(X) - y).mean()

    options = {"cv": [fold], "scoring": scorer}
    tuned = svmkit.tune(EpsilonSVR(kernel=kernel), X, y, {"C": values}, **options)
    expected = [score_by_fit(EpsilonSVR(C, kernel=kernel), X, y, fold, scorer) for C in values]
    assert np.ravel(tuned.fold_scores) == pytest.approx(expected, rel=1e-5)


@pytest.mark.filterwarnings("ignore::svmkit.ZeroWeightsWarning")
@pytest.mark.parametrize("kernel", [None, RBF(1e-4), RBF(0.3)], ids=str)
def test_where_w_is_all_but_zero_each_cell_ranks_rows_as_fit_does(kernel):
    rng, fold = np.random.default_rng(0), (np.arange(200), np.arange(200, 300))
    X, y, values = rng.normal(size=(300, 3)), rng.random(300) < 0.2, [1e-9, 1e-6, 1e-3, 1]

    def scorer(model, X, y):
        return roc_auc_score(y, model.decision_function(X))

    options = {"cv": [fold], "scoring": "roc_auc"}
    tuned = svmkit.tune(SoftMargin(kernel=kernel), X, y, {"C": values}, **options)
    fits = [SoftMargin(C, kernel=kernel) for C in values]
    expected = [score_by_fit(each, X, y, fold, scorer) for each in fits]
    assert np.ravel(tuned.fold_scores) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
@pytest.mark.parametrize("make", [F.SoftMargin, lambda C, **kept: F.NuSoftMargin(C / 40, **kept)])
@pytest.mark.parametrize("kernel", [None, RBF(0.2)], ids=repr)
def test_many_classes_are_swept_in_batches_to_the_values_of_fit(kernel, make, scheme, monkeypatch):
    X, y = make_classes([9, 12, 15, 15])
    X, weight = X + 8 * np.eye(6)[y], np.arange(len(y)) % 5
    chain, fits = (
        [make(C, kernel=kernel) for C in (4, 6, 12)],
        count_calls(monkeypatch, OnMatrix, "solve"),
    )
    dataset = local_dataset("classification", X, y, weight, None)
    (found,) = Sweep(dataset, X + 0.1, Options.checked("auto", multiclass=scheme)).run([chain])
    assert not fits
    for formulation, swept in zip(chain, found, strict=True):
        model = svmkit.fit(formulation, X, y, "clarabel", sample_weight=weight, multiclass=scheme)
        assert swept.values == pytest.approx(model.evaluate_functions(X + 0.1), abs=1e-6)
        assert swept.length == pytest.approx(1 / model.margin)
