"""Descent under bounds and linear constraints on w."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.backends.coordinate.linear import loops
from tests.backends.coordinate.linear.test_descent import (
    DUAL,
    ON_WEIGHTS,
    PRIMAL,
    SQUARED,
    data_for,
)
from tests.support import TOL, close, each, fit, slow

D = 300
RANDOM = np.random.default_rng(0)
STEPS = sp.eye_array(40, D) - sp.eye_array(40, D, k=1)
HOMOGENEOUS = {
    "signs": [F.Bounds(lb=0)],
    "order": [F.LinearConstraint(STEPS, lb=0)],
    "signs and a sum": [
        F.Bounds(lb=np.resize([0, -np.inf], D)),
        F.LinearConstraint(np.ones(D), 0, 0),
    ],
}
CONSTRAINTS = HOMOGENEOUS | {
    "box": [F.Bounds(-0.2, 0.1)],
    "no zero": [F.Bounds(lb=0.01)],
    "fixed weights": [F.Bounds(np.resize([0.1, -np.inf], D), np.resize([0.1, np.inf], D))],
    "simplex": [F.Bounds(lb=0), F.LinearConstraint(np.ones(D), 5, 5)],
    "ranges": [F.LinearConstraint(RANDOM.normal(size=(4, D)), 1, 2)],
    "overlapping bounds": [
        F.Bounds(ub=0.3),
        F.LinearConstraint(-2 * sp.eye_array(50, D), -0.6, 0.2),
        F.Bounds(ub=np.linspace(0.1, 1, D)),
    ],
    "equal and empty rows": [
        F.LinearConstraint(np.outer([1, 1e6, 0], np.ones(D)), ub=[-1, -1e6, 0])
    ],
}
SOFT = [
    F.SoftMargin(),
    F.SoftMargin(30.0, intercept=False),
    SQUARED,
    F.GammaSoftMargin(0.3),
    F.EpsilonSVR(),
    F.NuSVR(),
    F.SVDD(0.2),
]


def assert_agrees(formulation, X, y, route=DUAL):
    weight = np.resize([1.0, 0.0, 2.5, 0.5], X.shape[0])
    expected = fit(formulation, X, y, "clarabel", sample_weight=weight).objective
    for rows in (X, X.toarray()):
        model = fit(formulation, rows, y, "coordinate", sample_weight=weight)
        assert (model.route, model.objective) == (route, close(expected))
        for constraint in formulation.constraints:
            A = constraint.matrix(D)
            room = TOL / 1000 * (abs(A) @ np.abs(model.w)) + 1e-11
            assert (constraint.lb - room <= A @ model.w).all()
            assert (A @ model.w <= constraint.ub + room).all()


@pytest.mark.parametrize("name", CONSTRAINTS)
@each(SOFT)
def test_descent_alone_reaches_the_optimum_of_a_conic_solver(formulation, name):
    assert_agrees(replace(formulation, constraints=CONSTRAINTS[name]), *data_for(formulation))


@pytest.mark.parametrize("name", HOMOGENEOUS)
@each([F.HardMargin(), F.NuSoftMargin(0.3), F.OneClass(0.2)])
def test_so_it_does_with_a_hard_or_a_free_margin(formulation, name):
    assert_agrees(replace(formulation, constraints=HOMOGENEOUS[name]), *data_for(formulation))


LOGISTIC = F.Regularized(F.SquaredL2Norm(), F.Logistic())
BOUNDS = ["signs", "box", "no zero", "fixed weights", "overlapping bounds"]


@pytest.mark.parametrize(
    ("formulation", "name"),
    [
        slow(formulation, name, unless=name == BOUNDS[k % len(BOUNDS)], id=f"{formulation}-{name}")
        for k, formulation in enumerate([*ON_WEIGHTS, LOGISTIC])
        for name in BOUNDS
    ],
)
def test_descent_on_the_weights_takes_bounds(formulation, name):
    bounded = replace(formulation, constraints=CONSTRAINTS[name])
    assert_agrees(bounded, *data_for(formulation), PRIMAL)


def test_but_no_other_constraint():
    formulation = replace(ON_WEIGHTS[0], constraints=CONSTRAINTS["simplex"])
    with pytest.raises(svmkit.UnsupportedProblemError, match="not a bound on one weight"):
        fit(formulation, *data_for(formulation), "coordinate")


@pytest.mark.parametrize("name", ["box", "simplex", "ranges", "overlapping bounds"])
def test_the_multipliers_balance_the_gradient(name):
    formulation = F.SoftMargin(constraints=CONSTRAINTS[name])
    X, y = data_for(formulation)
    model = fit(formulation, X, y, "coordinate", tol=1e-10)
    pairs = list(zip(formulation.constraints, model.multipliers, strict=True))
    held_back = sum(mu @ constraint.matrix(D) for constraint, mu in pairs)
    assert np.abs(held_back).max() > 0.01
    assert model.w + held_back == pytest.approx((model.alpha * y) @ X, abs=1e-6)
    for constraint, mu in pairs:
        value = constraint.matrix(D) @ model.w
        side = np.where(mu > 0, constraint.ub, np.where(mu < 0, constraint.lb, value))
        assert value == pytest.approx(side, abs=1e-9)


def test_auto_descends_on_wide_rows_and_a_model_is_a_good_start():
    formulation = F.SoftMargin(constraints=F.Bounds(lb=0))
    X, y = data_for(formulation, 200, 600)
    model = fit(formulation, X, y)
    assert model.route == svmkit.plan(formulation, X, y).routes[0] == DUAL
    assert model.w.min() == 0
    again = fit(formulation, X, y, start=model)
    assert again.objective == close(model.objective)
    assert again.iterations <= model.iterations / 2


def test_a_limit_on_a_mean_score_takes_few_passes():
    """Its row is a sum of the data's, so their multipliers have to move together."""
    X, y = data_for(SQUARED, 3000, 4000)
    limit = F.LinearConstraint(X[y > 0].mean(axis=0) - X.mean(axis=0), ub=0.01)
    model = fit(replace(SQUARED, constraints=limit), X, y)
    assert model.route == DUAL
    assert model.multipliers[0] > 0
    assert model.iterations < 200


def test_limits_near_the_largest_float_change_nothing():
    far = [F.Bounds(-1e308, 1e308), F.LinearConstraint(np.full(D, 1e-3), -1e308, 1e20)]
    X, y = data_for(SQUARED)
    model = fit(F.SoftMargin(constraints=far), X, y, "coordinate")
    assert model.objective == close(fit(F.SoftMargin(), X, y).objective)


def test_constraints_compile_nothing_anew():
    X, y = data_for(SQUARED)
    fit(F.SoftMargin(1e3), X, y, "coordinate")
    before = len(loops.sweep_rows.signatures)
    fit(F.SoftMargin(1e3, constraints=CONSTRAINTS["simplex"]), X, y, "coordinate")
    assert len(loops.sweep_rows.signatures) == before


@pytest.mark.parametrize("backend", ["auto", "coordinate"])
@pytest.mark.parametrize("other", [F.Bounds(ub=0.0), F.LinearConstraint(np.ones(D), ub=1.0)])
def test_constraints_that_contradict_each_other_are_named(other, backend):
    formulation = F.SoftMargin(constraints=[F.Bounds(lb=0.1), other])
    with pytest.raises(svmkit.DataError, match="contradictory"):
        fit(formulation, *data_for(formulation), backend)


def test_bounds_that_prevent_separation_are_named():
    formulation = F.HardMargin(constraints=F.Bounds(-1e-3, 1e-3))
    with pytest.raises(svmkit.NotSeparableError, match="constraints on w"):
        fit(formulation, *data_for(formulation, 100, 600))


def test_a_sparse_matrix_stays_sparse_and_is_saved(tmp_path):
    constraint = F.LinearConstraint(STEPS, lb=0)
    assert constraint.A.nnz == 80
    assert constraint == F.LinearConstraint(STEPS.tocsc(), lb=0) != F.LinearConstraint(-STEPS, lb=0)
    assert repr(constraint) == "LinearConstraint(A=<12000 values>, lb=0.0, ub=inf)"
    formulation = F.SoftMargin(constraints=constraint)
    fit(formulation, *data_for(formulation), "coordinate").save(tmp_path / "model.svm")
    assert svmkit.load(tmp_path / "model.svm").formulation == formulation
