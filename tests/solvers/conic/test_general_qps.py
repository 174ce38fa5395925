"""`solve` on larger sparse problems: as given first, polished if need be, and verified."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import Problem, ProblemBuilder, Status
from svmkit.backends import Clarabel, Result
from svmkit.conic.checks.residuals import measure_residuals
from svmkit.conic.cost import estimate_seconds
from svmkit.solvers.conic.calling import Calling
from svmkit.solvers.interface import Context
from svmkit.solvers.refinement.kkt import NewtonSystem
from svmkit.solvers.refinement.polish import polish
from tests.support import Tampered, close, each_backend


def plant(n, seed, spread=0.0):
    """A degenerate sparse QP with dependent rows, and its optimum (x, z).

    Its numbers range over about 3·spread powers of ten.
    """
    random, m = np.random.default_rng(seed), n // 2

    def draw(count, share):
        return (random.random(count) < share) * 10 ** random.uniform(-spread, 2 * spread, count)

    columns = np.arange(n).repeat(3)
    values = random.choice([-1, 1], 3 * n) * 10 ** random.uniform(-spread - 0.1, 0, 3 * n)
    rows = sp.csr_array((values, (random.integers(m, size=3 * n), columns)), shape=(m, n))
    A, G = sp.vstack([rows[: m // 2], rows[:3] + rows[3:6]]), rows[m // 2 :]
    x, y, z = draw(n, 0.5), draw(A.shape[0], 0.7), draw(G.shape[0], 0.5)
    P = sp.diags_array(draw(n, 0.2))
    q = (x == 0) * draw(n, 0.7) - P @ x - y @ A - z @ G
    h = G @ x + (z == 0) * draw(len(z), 0.7)
    return Problem.qp(P, q, G=G, h=h, A=A, b=A @ x, lb=0), x, np.r_[y, z]


def make_chain(n):
    """The nearest rising sequence to a wavy one."""
    steps = sp.eye_array(n - 1, n) - sp.eye_array(n - 1, n, k=1)
    wavy = np.linspace(0, 1, n) + 0.1 * np.sin(np.arange(n))
    return Problem.qp(sp.eye_array(n), -wavy, G=steps, h=np.zeros(n - 1))


class OnlyAsGiven(Clarabel):
    """Fails on any problem but the one that it was told of."""

    def run(self, problem, settings, deadline):
        if problem is not self.known:
            return Result(Status.FAILED, "another problem")
        return super().run(problem, settings, deadline)


@each_backend
def test_every_backend_solves_a_degenerate_problem(backend):
    problem, x, _ = plant(120, 0)
    solution = svmkit.solve(problem, backend)
    assert (solution.status, solution.objective) == (Status.OPTIMAL, close(problem.objective(x)))


@pytest.mark.parametrize("seed", range(6))
def test_a_badly_scaled_problem_is_solved(seed):
    problem, x, _ = plant(300, seed, spread=2.0)
    solution = svmkit.solve(problem)
    assert (solution.status, solution.objective) == (Status.OPTIMAL, close(problem.objective(x)))


@pytest.mark.parametrize("n", [5, 200])
def test_what_the_solver_solves_as_given_is_solved(n):
    backend = OnlyAsGiven()
    backend.known = make_chain(n)
    solution = svmkit.solve(backend.known, backend)
    assert solution.status == Status.OPTIMAL
    assert solution.objective == close(svmkit.solve(backend.known).objective)


def test_a_point_that_passes_is_not_refined():
    problem, x, z = plant(120, 0)
    solution = svmkit.solve(problem, Tampered(lambda result: replace(result, x=x, z=z)))
    assert (solution.status, solution.route) == (Status.OPTIMAL, ())
    assert [attempt.refined_error for attempt in solution.attempts] == [None]
    assert solution.solver_gap < 1e-12


def test_a_false_claim_on_the_problem_as_given_is_not_believed():
    problem, x, _ = plant(120, 0)
    zeros = Tampered(lambda r: replace(r, status=Status.OPTIMAL, x=0 * r.x, z=0 * r.z))
    solution = svmkit.solve(problem, zeros)
    assert solution.attempts[0].error > 0.01
    assert not solution.status.is_verdict or solution.objective == close(problem.objective(x))


@pytest.mark.parametrize(
    ("side", "status"), [(-1e-9, Status.INFEASIBLE), (None, Status.UNBOUNDED)], ids=str
)
def test_a_larger_problem_only_just_without_an_optimum(side, status):
    n = 100
    row = {} if side is None else {"G": np.ones((1, n)), "h": [side]}
    P, q = sp.diags_array(np.r_[np.ones(n - 1), 0]), np.r_[np.ones(n - 1), -1e-9]
    assert svmkit.solve(Problem.qp(P, q, lb=0, **row)).status == status


@pytest.mark.parametrize("seed", range(8))
def test_polishing_passes_a_check_that_the_solvers_point_misses(seed):
    problem = plant(120, seed)[0]
    near = next(Calling(Clarabel(), {}).solve(problem, Context())).iterate
    assert measure_residuals(problem, *near).worst > 1e-9
    assert min(measure_residuals(problem, *point).worst for point in polish(problem, near)) < 1e-9


def test_many_sparse_equalities_are_refined_as_sparse():
    assert not NewtonSystem(plant(800, 0)[0]).is_dense


def test_a_long_chain_is_not_expected_to_take_long():
    assert estimate_seconds(make_chain(10_000)) < 1


@pytest.mark.parametrize(("corner", "is_convex"), [(1.001, True), (0.999, False)])
def test_convexity_is_decided_beside_a_full_row(corner, is_convex):
    n = 20_000
    row = sp.csr_array(np.ones((1, n)))
    P = sp.block_array([[sp.csr_array([[corner * n]]), row], [row.T, sp.eye_array(n)]])
    if is_convex:
        assert Problem.qp(P, np.zeros(n + 1)).kind == "QP"
    else:
        with pytest.raises(svmkit.DataError, match="not positive semidefinite"):
            Problem.qp(P, np.zeros(n + 1))


@pytest.mark.parametrize("constant", [np.inf, -np.inf, np.nan])
def test_a_constant_that_is_not_finite_is_refused_and_changes_nothing(constant):
    builder = ProblemBuilder()
    builder.variable("x")
    with pytest.raises(svmkit.DataError, match="constant"):
        builder.linear_cost("x", 1.0, constant=constant)
    problem = builder.build()
    assert (problem.q.tolist(), problem.constant) == ([0], 0)
