"""The solver of the dual.

The certificate is checked on all rows after each epoch. A penalty other than ½‖w‖² is matched by a
search over λ in λ‖w‖²/2.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.deadline import OutOfTime
from svmkit.risk.certificate import RiskCandidate, certify
from svmkit.risk.certificate.kernel import certify_dual, drift_matters, is_hopeless
from svmkit.risk.dual import search_ridge
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.traits import OF_A_QP_DUAL, find_refusal
from svmkit.solvers.dual.blocks import EXACT_VIOLATION, BackendFailed, BlockAscent
from svmkit.solvers.dual.first_point import start_from, start_from_nothing
from svmkit.solvers.dual.state import DualState
from svmkit.solvers.hard_margin.dual_separability import raise_if_inseparable
from svmkit.solvers.interface import Context, RiskSolver, better, passes
from svmkit.solvers.step import OTHERWISE, Step, When, example_qp

# Once certified, so many more epochs are spent on reaching the optimum itself.
_EXTRA_EPOCHS = 2
_MOST_FAILED_BLOCKS = 2
# A gap above this, beside rounding that is already too large, will not come down.
_FAR_FROM_CERTIFIED = 1e-3


@dataclass(frozen=True)
class Decomposing(RiskSolver):
    """`backend` solves the blocks, or the whole dual if it has at most `most_whole` variables.

    `tester` solves the slack LP that tests a hard form's separability.
    """

    backend: Backend
    tester: RiskSolver
    most_whole: int

    def refuses(self, problem: RiskProblem) -> str | None:
        return find_refusal(problem, OF_A_QP_DUAL)

    def may_need_blocks(self, problem: RiskProblem) -> bool:
        """Leaving out rows of weight 0, and merging equal ones, can only lower the count."""
        return problem.data.n * len(problem.risk.ramps) > self.most_whole

    def describe(self, problem: RiskProblem) -> Step:
        branches = [Step("", "Solve it in one piece", example=example_qp)]
        if self.may_need_blocks(problem):
            action = "Solve it for a few hundred multipliers at a time"
            when = When(f"more than {self.most_whole} multipliers are left")
            blocks = Step("decomposed", action, when=when, example=example_qp, uses_start=True)
            branches = [blocks, replace(branches[0], when=OTHERWISE)]
        return Step("dual", "Solve for the rows' multipliers", branches=tuple(branches))

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        run = _Run(self, problem, context)
        with suppress(OutOfTime):
            with suppress(BackendFailed):
                run.ascend(start)
            if run.best is None:
                run.state.unshrink()
                run.examine()
        if not passes(run.best, context.tol):
            run.test_separability()
        yield run.best


class _Run:
    """One solve: the state of the dual, and the best candidate that it has given."""

    def __init__(self, solver: Decomposing, problem: RiskProblem, context: Context) -> None:
        self.solver, self.problem, self.context = solver, problem, context
        self.state = DualState(problem.risk, problem.rows, problem.gram, context.refine)
        self.ascent = BlockAscent(
            self.state, solver.backend, context, solver.most_whole, self.test_separability
        )
        self.route = ("dual",) if self.ascent.is_whole else ("dual", "decomposed")
        self.best: RiskCandidate | None = None
        self._is_tested = not problem.risk.must_separate
        self._extra_epochs = _EXTRA_EPOCHS if context.refine else 0

    def ascend(self, start: RiskIterate | None) -> None:
        if start is None or self.ascent.is_whole:
            start_from_nothing(self.ascent)
        else:
            start_from(self.ascent, self.problem, start)
        if not self.examine():
            search_ridge(self.problem.risk.penalty, self._solve_at, self.state.ridge)

    def _solve_at(self, ridge: float) -> float | None:
        """βᵀKβ at the optimum for this λ, or None once `examine` says to stop."""
        state = self.state
        state.ridge = ridge
        if any(self.examine() for _ in self.ascent.epochs(EXACT_VIOLATION)):
            return None
        return float(state.beta @ state.scores)

    def examine(self) -> bool:
        """Certify the present multipliers, and say whether to stop."""
        context, ascent = self.context, self.ascent
        self.state.repair()
        with np.errstate(all="ignore"):
            found = self._certify()
        found = replace(
            found,
            backend=ascent.solved_by,
            route=tuple(dict.fromkeys([*self.route, *ascent.route])),
            solver_gap=ascent.solver_gap,
        )
        context.progress.update(f"Solving the dual: gap {found.error:.0e}")
        self.best = better(self.best, found)
        self._extra_epochs -= passes(self.best, context.tol)
        is_done = passes(found, min(EXACT_VIOLATION, context.tol)) or self._extra_epochs < 0
        is_stuck = ascent.failures > _MOST_FAILED_BLOCKS or (
            found.error > _FAR_FROM_CERTIFIED and is_hopeless(self.problem, found, context.tol)
        )
        return is_done or is_stuck or context.deadline.passed

    def _certify(self) -> RiskCandidate:
        problem, state = self.problem, self.state
        if problem.kernel is None:
            w = state.beta @ problem.rows.X / state.ridge
            return certify(problem, w, state.multipliers, np.empty(0))
        if drift_matters(beta := state.beta, state.scores, state.drift, self.context.tol):
            state.refresh()
        return certify_dual(
            problem, state.multipliers, beta, state.scores, state.ridge, state.drift
        )

    def test_separability(self) -> None:
        """At the first sign of trouble a hard form is tested, since its dual may be unbounded."""
        if not (self._is_tested or self.context.deadline.passed):
            self._is_tested = True
            suspicion = self.state.a.copy()
            suspicion[self.state.active] += self.state.violations()
            raise_if_inseparable(self.problem, self.solver.tester, self.context, suspicion)
