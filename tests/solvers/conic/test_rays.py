"""Verdicts of infeasible and unbounded: each carries a proof, and none is false."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmkit
from svmkit import Problem, ProblemBuilder, Status
from tests.solvers.bridge.test_bridge import in_ball, with_norm
from tests.solvers.conic.test_solve import WITHOUT_OPTIMUM
from tests.support import BACKENDS, each_backend, seeds

ZERO = 1e-12


def assert_in_cones(problem, values, allowance):
    """Non-negative on the inequalities, and inside each second-order cone."""
    assert (values >= -allowance)[problem.n_equalities : problem.n_linear].all()
    for cone in problem.cones:
        head, *tail = values[cone.span]
        assert np.linalg.norm(tail) <= head + 2 * allowance[cone.span].sum()


def assert_proven(problem, solution, status):
    """The checks that the manual gives."""
    assert solution.status == status
    A, ray = problem.A, solution.ray
    if status == Status.INFEASIBLE:
        lower, upper = ray.lower != 0, ray.upper != 0
        assert min(ray.lower.min(), ray.upper.min()) >= 0
        assert_in_cones(problem, ray.z, ZERO * abs(ray.z))
        assert (abs(ray.z @ A + ray.upper - ray.lower) <= ZERO * (abs(ray.z) @ abs(A))).all()
        bounds = problem.ub[upper] @ ray.upper[upper] - problem.lb[lower] @ ray.lower[lower]
        assert problem.b @ ray.z + bounds < 0
        return
    x, d = ray.point, ray.direction
    assert ((problem.lb <= x) & (x <= problem.ub)).all()
    assert np.isinf(np.r_[problem.ub[d > 0], problem.lb[d < 0]]).all()
    assert problem.q @ d < 0
    assert (abs(problem.P @ d) <= ZERO * (abs(problem.P) @ abs(d))).all()
    for slack, allowance in (
        (problem.b - A @ x, 1e-9 * (abs(problem.b) + abs(A) @ (abs(x) + abs(d)))),
        (-(A @ d), ZERO * (abs(A) @ abs(d))),
    ):
        assert (abs(slack) <= allowance)[: problem.n_equalities].all()
        assert_in_cones(problem, slack, allowance)


def empty_ball():
    builder = ProblemBuilder()
    builder.linear_cost(builder.variable("x"), 1.0)
    builder.norm_at_most("ball", {"x": np.ones((2, 1))}, shift=[3, -3], radius=1)
    return builder.build()


CASES = WITHOUT_OPTIMUM | {
    "a ball beside a box": (in_ball(1, lb=1).build(), Status.INFEASIBLE),
    "a negative radius": (in_ball(-1).build(), Status.INFEASIBLE),
    "an empty ball": (empty_ball(), Status.INFEASIBLE),
    "a cost that outruns a norm": (with_norm([3, 4]).build(), Status.UNBOUNDED),
    "crossed rows beside a far demand": (
        Problem.qp(None, [1, 1], G=[[0, 1], [0, -1], [-1, 0]], h=[1, -2, -1e20]),
        Status.INFEASIBLE,
    ),
    "far limits that clash": (
        Problem.qp(None, [1, 1], G=[[-1, -1]], h=[-3e20], lb=0, ub=1e20),
        Status.INFEASIBLE,
    ),
    "one of two descents stopped far away": (
        Problem.qp(None, [-1, -1, 0], G=[[0, 1, -1]], h=[1], lb=0, ub=[1e20, np.inf, np.inf]),
        Status.UNBOUNDED,
    ),
}


@each_backend
@pytest.mark.parametrize(("problem", "status"), CASES.values(), ids=CASES)
def test_a_verdict_carries_its_proof(problem, status, backend):
    assert_proven(problem, svmkit.solve(problem, backend), status)


def test_an_optimum_has_no_ray():
    assert svmkit.solve(Problem.qp([[1]], [1])).ray is None


def constructed(status, seed, decades, repeats):
    """A sparse QP with this status, and the objective and its terms at the planted optimum.

    Its sides are rounded products, its rows repeat, and its units span ± `decades`.
    """
    random = np.random.default_rng(seed)
    n = random.integers(2, 8)

    def sparse(*shape):
        return random.normal(size=shape) * (random.random(shape) < 0.7)

    def repeated(count):
        return np.r_[np.arange(count), random.integers(0, count, repeats)]

    def factors(count):
        return 10 ** random.uniform(-decades, decades, count)

    x, d = sparse(n), np.r_[1.0, sparse(n - 1)] * (status == Status.UNBOUNDED)
    G, A, root = (sparse(random.integers(1, most), n) for most in (10, n, n + 1))
    if d.any():
        G *= np.where(G @ d > 0, -1, 1)[:, None]
        A[:, 0], root[:, 0] = -A[:, 1:] @ d[1:], -root[:, 1:] @ d[1:]
    elif x[0]:
        # This row's side is 0 but for rounding.
        A[0, 0] = -A[0, 1:] @ x[1:] / x[0]
    P, active = root.T @ root * random.integers(2), random.random(len(G)) < 0.5
    held = (random.random(n) < 0.3) & (d >= 0)
    q = held - (P @ x + active * random.random(len(G)) @ G + random.normal(size=len(A)) @ A)
    slack = 1.0 * ~active
    if status == Status.UNBOUNDED:
        q -= d * (q @ d + 1) / (d @ d)
    if status == Status.INFEASIBLE:
        weights = random.random(len(G))
        G, slack = np.vstack([G, -weights @ G]), np.r_[slack, -weights @ slack - 0.1]

    rows, planes = repeated(len(G)), repeated(len(A))
    by_row, units, factor = factors(len(rows)), factors(n) * factors(1), factors(1)[0]
    G, A = G[rows] * by_row[:, None], A[planes] * factors(len(planes))[:, None]
    problem = Problem.qp(
        factor * P * np.outer(units, units),
        factor * q * units,
        G=G * units,
        h=G @ x + slack[rows] * by_row,
        A=A * units,
        b=A @ x,
        lb=np.where(held, x / units, -np.inf),
    )
    return problem, factor * (x @ P @ x / 2 + q @ x), factor * (1 + abs(q) @ abs(x))


shapes = {"seed": seeds, "decades": st.integers(0, 6), "repeats": st.integers(0, 30)}


@given(**shapes)
def test_a_feasible_and_bounded_qp_gets_no_false_verdict(seed, decades, repeats):
    problem, optimum, terms = constructed(Status.OPTIMAL, seed, decades, repeats)
    for backend in ["auto", *BACKENDS]:
        solution = svmkit.solve(problem, backend)
        assert solution.status not in (Status.INFEASIBLE, Status.UNBOUNDED), backend
        if solution.status == Status.OPTIMAL:
            assert abs(solution.objective - optimum) <= 1e-6 * terms, backend


@pytest.mark.parametrize("status", [Status.INFEASIBLE, Status.UNBOUNDED])
@given(**shapes)
def test_a_badly_scaled_qp_without_an_optimum_gets_its_proof(status, seed, decades, repeats):
    problem = constructed(status, seed, decades, repeats)[0]
    for backend in BACKENDS:
        assert_proven(problem, svmkit.solve(problem, backend), status)
