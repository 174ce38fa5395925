"""Sparse penalties on wide data are solved on a few features, and certified on all."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.solvers.reduction import BandReduction
from tests.support import TOL, Recording, close, each, each_backend, fit, reference_data

D = 520
WEIGHTS = np.resize([0.0, *np.linspace(0.5, 2, 199)], D)
SPARSE = [
    F.L1SoftMargin(),
    F.L1SoftMargin(intercept=False),
    F.Regularized(F.L1Norm(), F.SquaredHinge()),
    F.Regularized(F.L1Norm(WEIGHTS), F.Hinge()),
    F.Regularized(F.ElasticNet(0.8), F.Hinge()),
    F.Regularized(F.L1Norm(), F.EpsilonInsensitive()),
    F.Regularized(F.L1Norm(), F.Logistic()),
    F.Regularized(F.GroupLasso(np.arange(3, D - 1).reshape(-1, 4).tolist()), F.Hinge()),
]


def wide(n=60, density=0.05):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, D)) * (random.random((n, D)) < density)
    X[:, 5:8] = random.normal(size=(n, 3))
    return sp.csr_array(X), np.sign(X[:, 5:8].sum(axis=1) + 0.5 * random.normal(size=n))


@each(SPARSE)
def test_generated_features_give_the_optimum_of_all(formulation):
    (X, y), weight = wide(), np.resize([1.0, 0.0, 2.5], 60)
    expected = fit(formulation, X, y, "clarabel", sample_weight=weight, reduce=False).objective
    model = fit(formulation, X, y, "clarabel", sample_weight=weight)
    assert (model.route[0], model.objective) == ("generated", close(expected))
    assert model.route in svmkit.plan(formulation, X, y, "clarabel").routes


@each_backend
def test_every_backend_gets_generated_features(backend):
    model = fit(F.L1SoftMargin(), *wide(30), backend)
    assert model.route[0] == "generated"
    assert {attempt.backend for attempt in model.attempts} == {backend}


def test_the_backend_sees_few_features_and_few_rows(monkeypatch):
    monkeypatch.setattr("svmkit.solvers.feature_generation._FEWEST_JOINING", 5)
    (X, y), backend = wide(200), Recording()
    model = fit(F.L1SoftMargin(), X, y, backend)
    assert model.objective == close(fit(F.L1SoftMargin(), X, y, reduce=False).objective)
    assert len(backend.problems) > 2
    last = backend.problems[-1]
    assert last.variable("w").size < D / 3
    assert last.variable("slack").size < 200


def test_auto_finds_the_features_by_descent_and_a_start_does_too():
    X, y = wide(200)
    model = fit(F.L1SoftMargin(), X, y)
    assert (model.attempts[0].backend, model.backend) == ("coordinate", "qpsolvers")
    again = fit(F.L1SoftMargin(), X, y, "qpsolvers", start=model)
    assert (again.objective, len(again.attempts)) == (close(model.objective), 1)


def test_many_rows_on_few_features_are_reduced(monkeypatch):
    monkeypatch.setattr("svmkit.fitting.planner.linear.FEWEST_REDUCED_GENERATED_ROWS", 100)
    monkeypatch.setattr("svmkit.solvers.feature_generation._FEWEST_JOINING", 3)
    calls, solve = [], BandReduction.solve
    monkeypatch.setattr(BandReduction, "solve", lambda *given: calls.append(1) or solve(*given))
    (X, y), formulation = wide(900, 0.002), F.L1SoftMargin(0.05)
    model = fit(formulation, X, y, "clarabel")
    assert calls
    assert model.route[:2] == ("generated", "reduced")
    assert model.objective == close(fit(formulation, X, y, "clarabel", reduce=False).objective)


def test_a_penalty_that_keeps_no_feature_gives_zero():
    with pytest.warns(svmkit.ZeroWeightsWarning):
        model = svmkit.fit(F.L1SoftMargin(1e-4), *wide(), "clarabel")
    assert model.route[0] == "generated"
    assert not model.w.any()


def test_constraints_keep_all_the_features():
    formulation = replace(F.L1SoftMargin(), constraints=(F.Bounds(lb=0.0),))
    assert "generated" not in fit(formulation, *wide(30)).route


@each([F.L1SoftMargin(), F.Regularized(F.L1Norm(), F.SquaredHinge())])
def test_text_keeps_a_few_hundred_words(data_dir, formulation):
    model = fit(formulation, *reference_data(data_dir, "libsvm/reuters_acq.gz"))
    assert model.certificate.gap <= TOL
    assert 100 < np.count_nonzero(model.w) < 300
