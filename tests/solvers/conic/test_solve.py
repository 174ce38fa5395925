"""`solve`: known answers, one convention for duals, verified statuses, and random problems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmkit
from svmkit import Problem, ProblemBuilder, Status
from svmkit.backends import OSQP
from svmkit.formulations import HardMargin
from tests.support import BACKENDS, POINT, TOL, assert_near, blobs, close, each_backend, seeds

P, Q = np.diag([1.0, 2.0]), [-4, -1.5]


@each_backend
def test_the_plain_qp(backend):
    free = svmkit.solve(Problem.qp(P, Q, constant=42), backend)
    held = svmkit.solve(Problem.qp(P, Q, G=[[1, -1]], h=[-0.5], constant=42), backend)
    assert free.status == held.status == Status.OPTIMAL
    assert (free.objective, held.objective) == close((33.4375, 38.125), TOL)
    assert_near(free.x, [4, 0.75], TOL)
    assert_near(held["x"], [1.5, 2], TOL)
    assert_near(held.dual("inequalities"), [2.5], TOL)
    assert {attempt.backend for attempt in held.attempts} == {held.backend} == {backend}


@each_backend
def test_a_bounds_multiplier_is_positive_above_and_negative_below(backend):
    solution = svmkit.solve(Problem.qp(P, Q, lb=[-np.inf, 1], ub=[3, np.inf]), backend)
    assert_near(solution.dual("x"), [1, -0.5], TOL)


@each_backend
def test_an_infinite_side_is_no_constraint(backend):
    solution = svmkit.solve(Problem.qp(P, Q, G=np.eye(2), h=[np.inf, 0]), backend)
    assert_near(solution.x, [4, 0], TOL)
    assert_near(solution.dual("inequalities"), [0, 1.5], TOL)


@each_backend
def test_the_margins_multipliers_give_w(backend):
    X, y = blobs(separable=True)
    solution = svmkit.solve(HardMargin().build(X, y), backend)
    assert (solution.dual("margin") >= 0).all()
    assert_near(solution.dual("margin") * y @ X, solution["w"])


WITHOUT_OPTIMUM = {
    "crossed rows": (Problem.qp(P, Q, G=[[1, 1], [-1, -1]], h=[1, -2]), Status.INFEASIBLE),
    "crossed bounds": (Problem.qp(P, Q, lb=1, ub=0), Status.INFEASIBLE),
    "crossed equalities": (Problem.qp(P, Q, A=[[1, 1], [2, 2]], b=[1, 3]), Status.INFEASIBLE),
    "small units": (Problem.qp(P, Q, G=[[1, 1], [-1, -1]], h=[1e-9, -2e-9]), Status.INFEASIBLE),
    "an empty row": (Problem.qp(P, Q, G=[[0, 0]], h=[-1]), Status.INFEASIBLE),
    "with a ray": (Problem.qp(None, [0, 1], G=[[1, 0], [-1, 0]], h=[0, -1]), Status.INFEASIBLE),
    "overlapping classes": (HardMargin().build(*blobs()), Status.INFEASIBLE),
    "free LP": (Problem.qp(None, [1, 1]), Status.UNBOUNDED),
    "flat direction": (Problem.qp(np.ones((2, 2)), [1, -1]), Status.UNBOUNDED),
    "gentle slope": (Problem.qp(np.diag([1, 0]), [1, -1e-9], lb=0), Status.UNBOUNDED),
}


@each_backend
@pytest.mark.parametrize(("problem", "status"), WITHOUT_OPTIMUM.values(), ids=WITHOUT_OPTIMUM)
def test_a_problem_without_an_optimum_has_a_verdict_and_no_point(problem, status, backend):
    solution = svmkit.solve(problem, backend)
    assert (solution.status, solution.x, solution.objective) == (status, None, None)
    with pytest.raises(svmkit.DataError, match=str(status)):
        solution[problem.variables[0].name]


@each_backend
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_other_units_give_no_false_verdict(unit, backend):
    X, y = blobs(separable=True)
    plain = svmkit.solve(HardMargin().build(X, y))
    solution = svmkit.solve(HardMargin().build(unit * X, y), backend)
    assert solution.status == Status.OPTIMAL
    assert solution.objective == close(plain.objective / unit**2)


def test_explicit_settings_stay_fixed_on_every_rung():
    solution = svmkit.solve(HardMargin().build(*blobs()), OSQP(max_iter=1))
    assert {attempt.settings["max_iter"] for attempt in solution.attempts} == {1}
    assert "maximum iterations" in solution.attempts[0].native


def test_an_unknown_block_lists_the_known_ones():
    solution = svmkit.solve(HardMargin().build(*blobs(separable=True)))
    with pytest.raises(svmkit.DataError, match="'w', 'b'"):
        solution["weights"]
    with pytest.raises(svmkit.DataError, match="'margin'"):
        solution.dual("margins")


def planted(kind, n, m, seed):
    """A problem built around a point that meets the optimality conditions, and its objective."""
    random = np.random.default_rng(seed)
    x, G, A = random.normal(size=n), random.normal(size=(m, n)), random.normal(size=(1, n))
    active = random.random(m) < 0.5
    z, y = active * random.uniform(0.5, 2, m), random.normal(size=1)
    root = random.normal(size=(random.integers(1, n + 1), n)) * (kind == "QP")
    q = -(root.T @ root @ x + z @ G + y @ A)

    builder = ProblemBuilder()
    builder.variable("x", n, lb=-10, ub=10)
    builder.quadratic_cost("x", root.T @ root)
    builder.at_most("rows", {"x": G}, G @ x + ~active * random.uniform(0.5, 2, m))
    builder.equal("plane", {"x": A}, A @ x)
    F, g = random.normal(size=(n, n)), random.normal(size=n)
    length, extra = np.linalg.norm(F @ x + g), 0.0
    if kind in ("norm", "ball"):
        q -= (F @ x + g) @ F / length
    if kind == "norm":
        builder.linear_cost(builder.variable("t"), 1.0)
        builder.norm_at_most("cone", {"x": F}, {"t": 1.0}, shift=g)
        extra = length
    if kind == "ball":
        builder.norm_at_most("cone", {"x": F}, shift=g, radius=length)
    builder.linear_cost("x", q)
    return builder.build(), np.sum((root @ x) ** 2) / 2 + q @ x + extra


@pytest.mark.parametrize("kind", ["LP", "QP", "norm", "ball"])
@given(n=st.integers(2, 6), m=st.integers(1, 10), seed=seeds)
def test_all_backends_find_a_planted_optimum(kind, n, m, seed):
    problem, optimum = planted(kind, n, m, seed)
    for backend in BACKENDS:
        solution = svmkit.solve(problem, backend)
        assert solution.status == Status.OPTIMAL, backend
        assert solution.objective == close(optimum), backend
        gradient = problem.P @ solution.x + problem.q
        from_rows = solution.z @ problem.A
        from_rows[:n] += solution.dual("x")
        assert_near(-from_rows, gradient, POINT, floor=1.0)


DRIFTING = {
    # Each has a flat direction, far along which rounding would hide the truth.
    "infeasible": {
        "P": np.outer([3, -1, -1], [3, -1, -1]),
        "q": [2, -2, 0],
        "G": [[2, -2, 1], [-2, 2, -1]],
        "h": [1e4, -1e4 - 1],
    },
    "unbounded": {"P": [[1, -2], [-2, 4]], "q": [0, 2], "G": [[3, -6], [8, -16]], "h": [1, 2]},
    "optimal": {"P": [[1, -3], [-3, 9]], "q": [9, -27], "lb": 0, "ub": 1e9},
}


@each_backend
@pytest.mark.parametrize("status", DRIFTING)
def test_a_far_away_point_earns_no_allowance(status, backend):
    solution = svmkit.solve(svmkit.Problem.qp(**DRIFTING[status]), backend)
    assert solution.status == status
    assert solution.objective == (pytest.approx(-40.5) if status == "optimal" else None)
