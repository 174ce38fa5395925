"""Exponential, power and semidefinite cones: built, solved, proved and converted."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit

import svmkit
from svmkit import DataError, Problem, ProblemBuilder, Status
from svmkit.backends import Clarabel, cvxopt
from svmkit.conic.cost import estimate_seconds
from tests.backends.agreement.problems import plant_problem
from tests.support import assert_near, blobs, close

TAKERS = {
    "EXP": ["clarabel", "cvxpy", "cvxpy:scs"],
    "POW": ["clarabel", "cvxpy", "cvxpy:scs"],
    "SDP": ["clarabel", "cvxopt", "cvxpy", "cvxpy:cvxopt", "cvxpy:scs"],
}
each_taker = pytest.mark.parametrize(
    ("kind", "backend"), [(kind, name) for kind, names in TAKERS.items() for name in names]
)


def logistic(M, C):
    """min ½‖w‖² + C Σ t with exp(-t) + exp(-Mw - t) ≤ 1."""
    builder, (n, d) = ProblemBuilder(), M.shape
    builder.quadratic_cost(builder.variable("w", d), 1.0)
    builder.linear_cost(builder.variable("t", n), C)
    builder.variable("u", n)
    builder.exponential_cones("right", {"t": -1.0}, 1.0, {"u": 1.0})
    builder.exponential_cones("wrong", {"w": -M, "t": -1.0}, 1.0, {"u": -1.0}, shift=(0, 0, 1))
    return builder.build()


@pytest.mark.parametrize(("n", "scale"), [(100, 1.0), (100, 30.0), (1500, 1.0), (1500, 30.0)])
def test_logistic_regression_also_with_saturated_rows(n, scale):
    X, y = blobs(n, separable=scale > 1)
    M = scale * y[:, None] * X

    def evaluate(w):
        return w @ w / 2 + np.logaddexp(0, -M @ w).sum(), w - expit(-M @ w) @ M

    known = minimize(evaluate, np.zeros(3), jac=True, tol=1e-12)
    solution = svmkit.solve(logistic(M, 1.0), "clarabel", tol=1e-9)
    assert solution.status == Status.OPTIMAL
    assert solution.objective == close(known.fun, 1e-9)
    assert_near(solution["w"], known.x)


@pytest.mark.parametrize("shape", [(7, 5), (12, 10)])
def test_a_nuclear_norm_shrinks_the_singular_values(shape):
    given, W = np.random.default_rng(0).normal(size=shape), cp.Variable(shape, name="W")
    source = cp.Problem(cp.Minimize(cp.sum_squares(W - given) / 2 + 2 * cp.normNuc(W)))
    solution = svmkit.solve(Problem.from_cvxpy(source))
    U, values, Vt = np.linalg.svd(given, full_matrices=False)
    assert solution.residuals.worst < 1e-11
    found = solution["W"].reshape(shape, order="F")
    assert_allclose(found, U * np.maximum(values - 2, 0) @ Vt, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e3])
def test_the_least_ellipsoid_around_a_box(scale):
    sides = scale * np.array([1.0, 2.0, 5.0])
    corners = sides * (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1)
    A = cp.Variable((3, 3), PSD=True)
    source = cp.Problem(cp.Maximize(cp.log_det(A)), [cp.norm(corners @ A, axis=1) <= 1])
    solution = svmkit.solve(Problem.from_cvxpy(source))
    assert solution.status == Status.OPTIMAL
    assert solution.objective == close(-np.log(np.sqrt(3) * sides).sum())


def means(alpha, far=1.0):
    """max Σ z with 4^α · y^(1-α) ≥ |z|, where y is 1 or, in the first cone, `far`."""
    builder, y = ProblemBuilder("max"), np.r_[far, np.ones(len(alpha) - 1)]
    builder.linear_cost(builder.variable("z", len(alpha), ub=9), 1.0)
    builder.power_cones("means", 4 * y, y, {"z": 1.0}, alpha=alpha)
    return builder.build()


def test_power_cones_of_many_exponents_are_one_batch():
    alpha = np.linspace(0.05, 0.95, 400)
    problem = means(alpha)
    assert len(problem.cone_batches) == 1
    assert_allclose(svmkit.solve(problem)["z"], 4**alpha, rtol=1e-12)


def test_each_power_cone_keeps_its_exponent_when_a_far_one_is_left_out():
    assert_near(svmkit.solve(means([0.9, 0.5, 0.25], far=1e20))["z"], [9, 2, np.sqrt(2)])


@each_taker
def test_a_planted_optimum_is_reached_with_its_multipliers(kind, backend):
    for seed in range(3):
        problem, (x, z) = plant_problem(kind, seed)
        solution = svmkit.solve(problem, backend)
        assert solution.residuals.worst < 1e-11
        assert_allclose(np.concatenate(solution.point()), np.r_[x, z], atol=1e-8)


def open_ended(kind, cost, **bounds):
    """The cone holds x ≥ 1 if y ≥ 1, and lets x grow for ever."""
    builder = ProblemBuilder()
    builder.linear_cost(builder.variable("x", **bounds), cost)
    builder.variable("y", lb=1)
    if kind == "EXP":
        builder.exponential_cones("cone", {"y": 1.0}, 2.0, {"x": 1.0})
    elif kind == "POW":
        builder.power_cones("cone", {"x": 1.0}, 1.0, {"y": 1.0}, alpha=0.3)
    else:
        builder.semidefinite("cone", {"x": [1, 0, 0, 0], "y": [0, 1, 1, 0]}, shift=[0, 0, 0, 1])
    return builder.build()


@each_taker
def test_verdicts_without_an_optimum_are_proved(kind, backend):
    problem = open_ended(kind, 1.0, ub=0.5)
    ray = svmkit.solve(problem, backend).ray
    assert_allclose(ray.z @ problem.A + ray.upper - ray.lower, 0, atol=1e-10)
    assert problem.b @ ray.z + 0.5 * ray.upper[0] - ray.lower[1] < 0
    assert svmkit.solve(open_ended(kind, -1.0), backend).ray.direction[0] > 0


@pytest.mark.parametrize(("kind", "words"), [("EXP", "exponential"), ("POW", "power")])
def test_a_refusal_names_the_cone_and_who_takes_it(kind, words):
    with pytest.raises(svmkit.UnsupportedProblemError, match=f"{words} cones.*clarabel, cvxpy"):
        svmkit.solve(open_ended(kind, 1.0), "cvxopt")


@pytest.mark.parametrize("seed", range(4))
def test_cvxopt_takes_semidefinite_cones_by_its_sparse_route(seed, monkeypatch):
    monkeypatch.setattr(cvxopt, "_suits_sparse_kkt", lambda _: True)
    problem, (x, _) = plant_problem("SDP", seed)
    solution = svmkit.solve(problem, "cvxopt")
    assert solution.attempts[0].status == Status.OPTIMAL
    assert solution.solver_gap < 1e-6
    assert_near(solution.x, x)


def test_a_matrix_counts_by_its_symmetric_part():
    def state(coefficient, shift):
        builder = ProblemBuilder()
        builder.semidefinite("matrix", {builder.variable("x"): coefficient}, shift=shift)
        return builder.build()

    lopsided, even = state([0, 2, 0, 0], [[1, 0], [4, 1]]), state([0, 1, 1, 0], [1, 2, 2, 1])
    assert_array_equal(lopsided.A.toarray(), even.A.toarray())
    assert_allclose(lopsided.constraint("matrix").cone.unpack(lopsided.b), [[1, 2], [2, 1]])


@pytest.mark.parametrize(
    "add",
    [
        lambda builder: builder.exponential_cones("bad", {"x": 1.0}, [1, 2], 1.0),
        lambda builder: builder.exponential_cones("bad", {"x": 1.0}, 1.0, 1.0, shift=1.0),
        lambda builder: builder.power_cones("bad", {"x": 1.0}, 1.0, 1.0, alpha=[0.5, 0.2]),
        lambda builder: builder.semidefinite("bad", {"x": 1.0}),
        lambda builder: builder.semidefinite("bad", {"x": np.ones((4, 3))}, shift=np.eye(3)),
    ],
)
def test_rows_that_do_not_fit_their_cones_are_refused(add):
    builder = ProblemBuilder()
    builder.variable("x", 3)
    with pytest.raises(DataError, match="bad"):
        add(builder)


def test_estimates_see_that_a_matrix_fills_in_and_a_loss_does_not():
    assert estimate_seconds(logistic(np.ones((3000, 5)), 1.0)) < 1
    builder = ProblemBuilder()
    builder.semidefinite("matrix", {builder.variable("x"): np.eye(300).ravel()})
    assert estimate_seconds(builder.build()) > 1000
    assert Clarabel().memory(builder.build()) > 8 * 45_150**2


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize("kind", ["LP", "QP", "SOCP", "EXP", "POW", "SDP"])
def test_a_problem_survives_the_trip_through_cvxpy(kind, sense):
    planted, (x, _) = plant_problem(kind, 1)
    problem = replace(planted, sense=sense, constant=7.0)
    stated = problem.to_cvxpy()
    assert isinstance(stated.objective, cp.Maximize) == (sense == "max")
    assert stated.solve(cp.CLARABEL) == close(problem.objective(x))
    solution = svmkit.solve(Problem.from_cvxpy(stated))
    assert solution.problem.kinds == problem.kinds
    assert solution.objective == close(problem.objective(x), 1e-10)
    assert_near(solution["x"], x)


def test_each_block_is_a_named_variable():
    stated = logistic(blobs(5)[0], 1.0).to_cvxpy()
    shapes = {name: variable.shape for name, variable in stated.var_dict.items()}
    assert shapes == {"w": (3,), "t": (5,), "u": (5,)}
