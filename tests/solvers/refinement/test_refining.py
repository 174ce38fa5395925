"""`Refining` around a solver that gives a fixed point, and the linear systems of its steps."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from svmkit import Problem, Status
from svmkit.backends import Clarabel, Deadline
from svmkit.base.candidate import Candidate
from svmkit.benchmarks.running.cones import PROBLEMS
from svmkit.conic.checks.residuals import measure_residuals
from svmkit.conic.iterate import ConicIterate, ResidualCheck
from svmkit.conic.solution import Attempt
from svmkit.solvers.interface import Context
from svmkit.solvers.refinement import Refining, kkt, refine
from tests.support import blobs

QP = Problem.qp(np.eye(2), [-2, -2], G=[[1, 1]], h=[2])
NEAR = ConicIterate(np.array([1.01, 0.98]), np.array([0.9]))


@dataclass
class Giving:
    iterate: ConicIterate | None

    def solve(self, problem, context, start=None):
        context.attempts.append(Attempt("giving", {}, Status.OPTIMAL, "", 0.0, 0.0))
        yield self.iterate and Candidate(self.iterate, ResidualCheck(), "giving")


def run_refining(problem, iterate, judged_on=None, **options):
    def certify(point):
        return Candidate(point, ResidualCheck(measure_residuals(judged_on or problem, *point)))

    context = Context(**options)
    (found,) = Refining(Giving(iterate), certify).solve(problem, context)
    return found, context.attempts[0]


@pytest.mark.parametrize("audit", [False, True])
def test_a_rough_point_is_finished_and_measured(audit):
    found, attempt = run_refining(QP, NEAR, audit=audit)
    assert_allclose(np.concatenate(found.iterate), 1, rtol=1e-13)
    assert (found.backend, found.route) == ("giving", ("refined",))
    assert attempt.refined_error == found.error
    assert attempt.error > 0.01
    assert found.solver_gap > 0.01


@pytest.mark.parametrize("audit", [False, True])
def test_an_accurate_point_is_measured_only_in_an_audit(audit):
    found, attempt = run_refining(QP, ConicIterate(np.ones(2) - 1e-9, np.ones(1)), audit=audit)
    assert (attempt.error is not None) == (found.solver_gap is not None) == audit


def test_the_solvers_point_is_kept_if_it_is_judged_better():
    other = Problem.qp(np.eye(2), -NEAR.x - 0.9, G=[[1, 1]], h=[1.99])
    found, attempt = run_refining(QP, NEAR, judged_on=other)
    assert (found.iterate, found.route) == (NEAR, ())
    assert attempt.error < attempt.refined_error


def test_no_point_stays_no_point():
    assert run_refining(QP, None)[0] is None


def solve_roughly(problem):
    result = Clarabel().run(problem, {}, Deadline())
    return ConicIterate(result.x, problem.constraints.project_duals(result.z))


def test_with_many_cones_a_point_that_passes_stands():
    problem = PROBLEMS["balls"](*blobs(600))
    found, attempt = run_refining(problem, solve_roughly(problem))
    assert (found.route, attempt.refined_error) == ((), None)
    assert attempt.error == found.error <= 1e-6


def test_with_many_cones_a_near_miss_moves_only_the_epigraphs():
    problem = PROBLEMS["median"](*blobs(600))
    x, z = refine(problem, solve_roughly(problem), Deadline())
    x[3:] -= 1e-8
    found, attempt = run_refining(problem, ConicIterate(x, z), audit=True)
    assert found.error <= 1e-6 < attempt.error
    assert_array_equal(found.iterate.z, z)
    assert_array_equal(found.iterate.x[:3], x[:3])


@pytest.mark.parametrize("n", [30, 600])
@pytest.mark.parametrize("name", PROBLEMS)
def test_many_cones_are_refined_to_rounding(name, n):
    problem = PROBLEMS[name](*blobs(n))
    assert (
        measure_residuals(problem, *refine(problem, solve_roughly(problem), Deadline())).worst
        < 1e-9
    )


@pytest.mark.parametrize("dense_columns", [0, 1000])
@pytest.mark.parametrize("n", [3, 8], ids=["large cones", "small cones"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_newton_system_is_solved_however_it_is_factored(name, n, dense_columns, monkeypatch):
    monkeypatch.setattr(kkt, "_MOST_DENSE_COLUMNS", dense_columns)
    problem, random = PROBLEMS[name](*blobs(n)), np.random.default_rng(0)
    (batch,) = problem.cone_batches
    values, vectors, rest = spectrum = batch.cone.differentiate(
        random.normal(size=batch.rows.shape) * [2, 1, 1, 1]
    )
    blocks = np.einsum("cr,cri,crj->cij", values - rest[:, None], vectors, vectors)
    W = sp.block_diag(list(map(sp.coo_array, blocks + rest[:, None, None] * np.eye(4))))
    h, rhs = 1 + random.random((2, problem.n_variables))
    dx = kkt.NewtonSystem(problem).factor(h, random.random(len(problem.b)), [spectrum])(rhs)
    assert_allclose(problem.P @ dx + h * dx + problem.A.T @ (W @ (problem.A @ dx)), rhs, rtol=1e-8)
