"""Each fallback in a plan takes over when the step before it misses."""

import numpy as np
import pytest

import svmkit
from svmkit import formulations as F
from svmkit.backends import Clarabel
from svmkit.kernels import Polynomial
from svmkit.solvers.by_method import ByMethod
from svmkit.solvers.dual import Decomposing
from svmkit.solvers.reduction import ProximalNewton
from svmkit.solvers.whole import Whole
from tests.support import TOL, blobs, close, fit

pytestmark = pytest.mark.usefixtures("unbatched")
QUADRATIC = Polynomial(2, 0.5, 1.0)


def without(monkeypatch, solver):
    monkeypatch.setattr(solver, "solve", lambda *arguments: iter([None]))


def test_wide_data_in_mixed_units_is_solved_whole_after_its_dual(monkeypatch):
    X, y = blobs(30, 510)
    X = X * 10 ** np.random.default_rng(0).uniform(-5, 5, 510)
    X[1] = X[0]
    without(monkeypatch, Decomposing)
    plan, model = svmkit.plan(F.SoftMargin(1e3), X, y), fit(F.SoftMargin(1e3), X, y)
    assert plan.routes[0] == ("dual",)
    assert "dual" not in model.route
    assert model.route in plan.routes


def test_a_dual_in_mixed_units_is_finished_on_the_primal(monkeypatch):
    X, y = blobs(80, 4)
    X = X * [1e-2, 1, 1e2, 1e4]
    formulation = F.EpsilonSVR(1e3)
    assert fit(F.Dual(formulation), X, y).objective == close(fit(formulation, X, y).objective)
    monkeypatch.setattr("svmkit.fitting.planner.linear.MOST_REFINED_ENTRIES", 0)
    with pytest.raises(svmkit.NotCertifiedError):
        fit(F.Dual(formulation), X, y)


def test_the_dual_of_a_low_rank_kernel_falls_back_on_its_factor(monkeypatch):
    (X, y), formulation = blobs(120, 2), F.SoftMargin(kernel=QUADRATIC)
    without(monkeypatch, Decomposing)
    model = fit(F.Dual(formulation), X, y)
    assert model.route[0] == "factored"
    assert model.objective == close(fit(formulation, X, y).objective)


def test_a_factor_that_misses_falls_back_on_the_dual(monkeypatch):
    (X, y), formulation = blobs(120, 2), F.SoftMargin(kernel=QUADRATIC)
    expected = fit(formulation, X, y).objective
    without(monkeypatch, Whole)
    without(monkeypatch, ByMethod)
    model = fit(formulation, X, y)
    assert (model.route[0], model.objective) == ("dual", close(expected))


def test_small_data_is_solved_whole_after_row_reduction(monkeypatch):
    without(monkeypatch, ProximalNewton)
    model = fit(F.Regularized(F.L1Norm(), F.SquaredHinge()), *blobs(450), Clarabel())
    assert "reduced" not in model.route
    assert model.certificate.gap <= TOL
