"""Numbers that do not matter change nothing: far idle limits, and entries at rounding level."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import svmkit
from svmkit import Problem, Status
from svmkit.formulations import Bounds, Dual, L1SoftMargin, LinearConstraint, SlackLP, SoftMargin
from tests.solvers.bridge.test_bridge import in_ball
from tests.support import FIVE, TOL, assert_near, blobs, blobs_for, close, each, each_backend

each_distance = pytest.mark.parametrize("far", [1e6, 1e12, 1e20, 1e300])


def assert_optimum(problem, objective, backend="auto"):
    solution = svmkit.solve(problem, backend)
    assert solution.status == Status.OPTIMAL
    assert solution.objective == close(objective)
    return solution


@each_backend
@each_distance
def test_idle_rows_and_bounds(far, backend):
    problem = Problem.qp(
        np.eye(2), [0, -4], G=[[2, 3], [-2, -2]], h=[far, 3], lb=[-far, -1], ub=far
    )
    solution = assert_optimum(problem, -8, backend)
    assert_near(solution.x, [0, 4], TOL)
    assert_near(solution.dual("inequalities"), [0, 0], TOL, floor=1.0)


@each_backend
@each_distance
def test_an_idle_ball(far, backend):
    assert_optimum(in_ball(far, ub=1).build(), 8, backend)


def test_random_qps_with_far_numbers_for_their_absent_limits():
    random = np.random.default_rng(0)
    for _ in range(300):
        n, m = random.integers(2, 6, 2)
        root, q, G = (random.normal(size=shape) for shape in ((n, n), n, (m, n)))
        limits = [np.where(random.random(k) < 0.6, np.inf, random.random(k)) for k in (m, n, n)]
        plain, capped = (
            Problem.qp(root.T @ root + np.eye(n), q, G=G, h=h, lb=-below, ub=above)
            for far in (np.inf, 10 ** random.uniform(6, 30))
            for h, below, above in [[np.minimum(limit, far) for limit in limits]]
        )
        assert_optimum(capped, svmkit.solve(plain).objective)


BINDING = {
    "bound": lambda far: (Problem.qp(None, [-1, -1], lb=0, ub=[far, 1]), -far - 1),
    "row": lambda far: (Problem.qp(None, [-1, -3], G=[[1, 1], [0, 1]], h=[far, 1], lb=0), -far - 2),
    "demand": lambda far: (Problem.qp(None, [0, 1], A=[[1, -1]], b=[1], lb=[far, 0]), far - 1),
    "ball": lambda far: (in_ball(far).build(), 5 * far + 1),
    "slight curvature": lambda far: (
        Problem.qp(np.diag([0.1 / far, 1]), [-1, -1], ub=[far, 0.5]),
        -0.95 * far - 0.375,
    ),
}


@each_backend
@each_distance
@pytest.mark.parametrize("case", BINDING.values(), ids=BINDING)
def test_a_far_limit_that_binds_is_honoured(case, far, backend):
    assert_optimum(*case(far), backend)


@each_backend
@pytest.mark.parametrize("tiny", [1e-16, 1e-30, 1e-200])
def test_negligible_sides_entries_and_costs(tiny, backend):
    problem = Problem.qp(
        np.diag([1.0, 1, 1, 0]),
        [-1, -3, -2, tiny],
        A=[[1, -1, 0, 0], [2, -2, tiny, 0]],
        b=[tiny, -tiny],
        G=[[1, 0, 0, tiny]],
        h=[1],
        lb=[-tiny, -np.inf, -np.inf, -1],
    )
    assert_near(assert_optimum(problem, -5, backend).x[:3], [1, 1, 2])


NEAR_ZERO = {
    "the tiny sides set the units": Problem.qp(
        None,
        [0.4, 0.6],
        G=[[-6e-18, -1], [-0.3, 0.7], [0.4, -0.4], [8e-18, -0.5], [-0.3, 1.5], [0.3, -0.02]],
        h=[9e-18, 1e9, 9e-18, 8e-18, 7e-18, 8e10],
        lb=[0, -900],
    ),
    "the tiny sides contradict each other": Problem.qp(
        None, [-1, -1], A=[[-1, 0]], b=[-4e-18], G=[[1, 2], [1, 1]], h=[3e-18, 1], lb=0
    ),
}


@each_backend
@pytest.mark.parametrize("problem", NEAR_ZERO.values(), ids=NEAR_ZERO)
def test_an_optimum_at_rounding_level(problem, backend):
    solution = svmkit.solve(problem, backend)
    assert solution.status == Status.OPTIMAL
    assert np.abs(solution.x).max() < 1e-16


def test_a_box_that_binds_is_not_taken_for_a_far_one():
    X, y = load_breast_cancer(return_X_y=True)
    X, y = X[::4], y[::4]
    assert_optimum(Dual(SoftMargin()).build(X, y), svmkit.fit(SoftMargin(), X, y).objective)


@each(FIVE)
@each_distance
@pytest.mark.parametrize("n", [40, 600])
def test_idle_constraints_change_no_fit(formulation, far, n):
    X, y = blobs_for(formulation, n)
    idle = [Bounds(-far, far), LinearConstraint([[1, 2, 3]], -far, far)]
    model = svmkit.fit(type(formulation)(constraints=idle), X, y)
    assert model.objective == close(svmkit.fit(type(formulation)(), X, y).objective)


@pytest.mark.parametrize("kind", [SlackLP, SoftMargin, L1SoftMargin])
@pytest.mark.parametrize("far", [1e6, 1e12, 1e20])
def test_a_fit_honours_a_far_bound_that_binds(kind, far):
    model = svmkit.fit(kind(constraints=[Bounds([far, -1e300, -1e300], 1e300)]), *blobs())
    assert model.w[0] == close(far)
