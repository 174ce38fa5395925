"""`Tuned` in `fit`, `plan`, the estimators and model files."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import svmkit
from svmkit import SVMClassifier, SVMRegressor, Tuned
from svmkit.formulations import EpsilonSVR, SoftMargin, SVMPlus
from tests.support import blobs, rings

X, Y = svmkit.datasets.load("wine")
GRID = {"C": [0.1, 10], "gamma": [0.01, 1]}
RBF_SVM = SoftMargin(kernel="rbf")


@pytest.mark.parametrize(("inner", "outer"), [("standard", None), (None, "standard")])
def test_fit_gives_the_model_of_tune_and_it_can_be_saved(tmp_path, inner, outer):
    tuned = svmkit.tune(RBF_SVM, X, Y, GRID, cv=2, scale="standard", backend="coordinate")
    model = svmkit.fit(Tuned(RBF_SVM, GRID, cv=2, scale=inner), X, Y, "coordinate", scale=outer)
    model.save(tmp_path / "m")
    loaded = svmkit.load(tmp_path / "m")
    assert loaded.formulation == model.formulation == tuned.best
    assert np.allclose(loaded.decision_function(X), tuned.model.decision_function(X))


def test_plan_describes_the_search_and_solves_nothing(monkeypatch):
    monkeypatch.setattr("svmkit.study.tuning.tuned.run_search", None)
    text = " ".join(repr(svmkit.plan(Tuned(RBF_SVM, GRID, cv=3), X, Y)).split())
    assert "4 cells of C, gamma are cross-validated on 3 folds" in text


def test_fit_warns_of_the_edge_and_keeps_to_its_time_limit():
    method = Tuned(RBF_SVM, {"gamma": [1e-6, 1e-4, 0.3]}, cv=2)
    with pytest.warns(svmkit.GridEdgeWarning):
        svmkit.fit(method, *rings())
    with pytest.raises(svmkit.NotCertifiedError, match="time"):
        svmkit.fit(method, *rings(), "coordinate", time_limit=1e-9)


def test_the_estimators_take_it():
    rows, y = blobs(60)
    grid = {"C": [1e-4, 10]}
    estimator = clone(SVMClassifier(Tuned(SoftMargin(), grid), probability=True))
    estimator.set_params(formulation__cv=2, formulation__formulation__intercept=False)
    expected = svmkit.tune(SoftMargin(intercept=False), rows, y, grid, cv=2).best
    assert estimator.fit(rows, y).model_.formulation == expected
    assert estimator.predict_proba(rows).shape == (60, 2)
    targets = rows @ [1, 2, 3]
    assert (
        SVMRegressor(Tuned(EpsilonSVR(), grid, cv=2)).fit(rows, targets).score(rows, targets) > 0.99
    )
    with_side = SVMClassifier(Tuned(SVMPlus(), {"C": [10]}, cv=2))
    assert with_side.fit(rows, y, privileged=rows * y[:, None]).model_.certificate.passed


def test_every_function_that_scales_can_leave_columns_unscaled():
    options = {"scale": "standard", "unscaled": [0, 12]}
    (compared,) = svmkit.compare(X, Y, SoftMargin(), "auto", **options).models.values()
    tuned = svmkit.tune(SoftMargin(), X, Y, {"C": [1]}, cv=2, **options).model
    nested = svmkit.fit(Tuned(SoftMargin(), {"C": [1]}, cv=2), X, Y, **options)
    for model in (svmkit.fit(SoftMargin(), X, Y, **options), tuned, nested):
        assert (model.schema.scaling(X)[:, [0, 12]] == X[:, [0, 12]]).all()
        assert model.objective == pytest.approx(compared.objective)
    assert svmkit.plan(SoftMargin(), X, Y, **options).routes


def test_unscaled_columns_join_the_one_hot_columns_of_a_layout():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.where(X[:, 2] > 2, "p", "q"), "y": Y})
    data = svmkit.datasets.read(table, one_hot="c")
    model = svmkit.fit(SoftMargin(), data.X, Y, scale="standard", unscaled=[1], layout=data.layout)
    assert (model.schema.scaling(data.X) == data.X).all(axis=0).tolist() == [False] + [True] * 3
