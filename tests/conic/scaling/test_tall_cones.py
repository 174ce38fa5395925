"""A norm over many rows is solved on its triangular factor."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import svmkit
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.scaling.tall_cones import shorten_cones

RANDOM = np.random.default_rng(0)
D = 25
A, B = RANDOM.normal(size=(2, 1000, D)), RANDOM.normal(size=(2, 1000))


def state(first=A[0]):
    """Two tall norms of one size, a tall square, and a short norm between them."""
    x = cp.Variable(D, name="x")
    cost = cp.norm(first @ x - B[0]) + 2 * cp.norm(A[1] @ x - B[1]) + cp.norm(x[:3])
    limits = [cp.sum(x) == 1, x >= -0.1, cp.sum_squares(A[1, :900] @ x) <= 40]
    return cp.Problem(cp.Minimize(cost), limits)


def test_the_short_problem_has_the_same_room_and_the_same_lagrangian():
    problem = svmkit.Problem.from_cvxpy(state())
    shortened = shorten_cones(problem)
    short, x = shortened.problem, RANDOM.normal(size=problem.n_variables)
    assert sorted(cone.size for cone in short.cones) == [4, D + 3, D + 3, D + 3]

    def measure_room(posed):
        return posed.constraints.measure_room(posed.b - posed.A @ x)[posed.constraints.cone_starts]

    assert_allclose(measure_room(short), measure_room(problem))
    z = short.constraints.project_duals(RANDOM.normal(size=len(short.b)))
    long = shortened.back(ConicIterate(x, z)).z
    assert_allclose(problem.constraints.project_duals(long), long, atol=1e-12)
    assert_allclose(long @ problem.A, z @ short.A, atol=1e-10)
    assert long @ problem.b == pytest.approx(z @ short.b)


@pytest.mark.parametrize("backend", ["clarabel", "cvxopt", "cvxpy"])
@pytest.mark.parametrize("first", [A[0], A[0][:, np.arange(D) // 2]], ids=["full", "singular"])
def test_the_optimum_is_that_of_the_whole(first, backend):
    solution = svmkit.solve(svmkit.Problem.from_cvxpy(state(first)), backend)
    assert (solution.status, len(solution.attempts)) == (svmkit.Status.OPTIMAL, 1)
    assert solution.objective == pytest.approx(state(first).solve(solver="CLARABEL"), rel=1e-7)


@pytest.mark.parametrize(
    "M", [A[0, :100], RANDOM.normal(size=(300, 150)), sp.random_array((30_000, 200), density=0.01)]
)
def test_a_small_wide_or_sparse_norm_stays(M):
    x = cp.Variable(M.shape[1])
    problem = svmkit.Problem.from_cvxpy(cp.Problem(cp.Minimize(cp.norm(M @ x - 1))))
    assert shorten_cones(problem) is None
