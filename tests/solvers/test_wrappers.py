"""Each solver of the structured problem alone, around the plain one."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from svmkit import DataError, NotSeparableError
from svmkit import formulations as F
from svmkit.backends import Clarabel
from svmkit.kernels import RBF, Polynomial
from svmkit.solvers.adjusting import AdjustedRisk, solve_until_accepted
from svmkit.solvers.feasibility import Feasible
from svmkit.solvers.hard_margin.separability import Separating
from svmkit.solvers.interface import Context, Solver
from svmkit.solvers.kernel.checks import KernelChecks
from svmkit.solvers.kernel.features import OnFeatures
from svmkit.solvers.kernel.merge_rows import Gathering
from svmkit.solvers.whole import Whole
from tests.solvers.problems import optimum, risk_problem, run
from tests.support import FIVE, TOL, assert_near, assert_proof, blobs, blobs_for, close, each

WHOLE = Whole(Clarabel())
FACTORING = OnFeatures(WHOLE, lambda problem: problem.spectrum.full_factor.L)


@dataclass
class Watched(Solver):
    inner: Solver
    problems: list = field(default_factory=list)

    def solve(self, problem, context, start=None):
        self.problems.append(problem)
        return self.inner.solve(problem, context, start)


@each(FIVE)
def test_whole_makes_one_call(formulation):
    X, y = blobs_for(formulation)
    found, attempts = run(WHOLE, risk_problem(formulation, X, y))
    assert found.error <= TOL
    assert found.evidence.stated_objective == close(optimum(formulation, X, y))
    assert (found.backend, found.route, len(attempts)) == ("clarabel", ("refined",), 1)


@pytest.mark.parametrize("kernel", [RBF(0.5), Polynomial(2, 1.0, 1.0)], ids=repr)
def test_factoring_gives_an_expansion_on_the_kernel_itself(kernel):
    (X, y), formulation = blobs(), F.SoftMargin(kernel=kernel)
    problem = risk_problem(formulation, X, y)
    found, _ = run(FACTORING, problem)
    expansion = found.iterate.expansion
    assert found.route[0] == "factored"
    assert found.evidence.stated_objective == close(optimum(formulation, X, y))
    scores = kernel(X, expansion.landmarks) @ expansion.coefficients
    assert_near(problem.data.column(expansion.scores), scores, 1e-12)


def test_gathering_merges_equal_rows_and_shares_their_multipliers_out():
    X, y = blobs(20)
    X, y, weight = np.tile(X, (3, 1)), np.tile(y, 3), np.repeat([1, 3, 0], 20)
    formulation, inner = F.SoftMargin(kernel=RBF(0.5)), Watched(FACTORING)
    problem = risk_problem(formulation, X, y, weight)
    found, _ = run(Gathering(inner), problem)
    assert inner.problems[0].rows.weight.tolist() == [4] * 20
    assert found.evidence.stated_objective == close(optimum(formulation, X, y, weight))
    alpha = problem.data.column(found.iterate.alpha).reshape(3, 20)
    scores = problem.data.column(found.iterate.expansion.scores).reshape(3, 20)
    assert_near(alpha, np.outer([1, 3, 0], alpha[0]), 1e-12)
    assert_near(scores[2], scores[0], 1e-12)


def test_separating_proves_an_overlap_after_one_miss():
    X, y = blobs()
    inner = Watched(WHOLE)
    with pytest.raises(NotSeparableError) as caught:
        run(Separating(inner), risk_problem(F.HardMargin(), X, y))
    assert_proof(caught.value, X, y)
    assert [problem.risk.must_separate for problem in inner.problems] == [True, False]


def test_feasible_hands_on_the_shortest_allowed_w():
    inner, formulation = Watched(WHOLE), F.SoftMargin(constraints=F.Bounds([2, -1, -1], 5))
    run(Feasible(inner, Clarabel()), risk_problem(formulation, *blobs()))
    assert_near(inner.problems[0].allowed_w, [2, 0, 0])
    apart = F.SoftMargin(constraints=[F.Bounds(lb=1), F.Bounds(ub=0)])
    with pytest.raises(DataError, match="contradictory"):
        run(Feasible(inner, Clarabel()), risk_problem(apart, *blobs()))


def test_clipping_hides_a_far_target_from_the_inner_solver():
    X, y = blobs()
    inner, y = Watched(WHOLE), np.r_[1e12, y[1:]]
    adjusted = AdjustedRisk(inner, risk_problem(F.EpsilonSVR(), X, y)).in_advance(TOL)
    found = solve_until_accepted(adjusted, Context()).candidate
    assert inner.problems[0].rows.y.max() < 100
    assert found.evidence.primal.objective == close(1e12, 1e-9)
    assert found.error <= TOL


def test_kernel_checks_refuse_before_the_inner_solver_runs():
    inner, formulation = Watched(FACTORING), F.SoftMargin(kernel=lambda A, B: -A @ B.T)
    with pytest.raises(DataError, match="semidefinite"):
        run(KernelChecks(inner), risk_problem(formulation, *blobs()))
    assert not inner.problems
