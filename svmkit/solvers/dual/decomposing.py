"""The dual of a penalty plus a loss, on a solver library."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.deadline import OutOfTime
from svmkit.conic.solution import Status
from svmkit.dual.risk_run import RiskRun
from svmkit.risk.answer import Answer
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.kernel import certify_multipliers
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.traits import OF_A_QP_DUAL, find_refusal
from svmkit.solvers.dual.blocks import BackendBlocks, BackendFailed, ConvexRows, describe_blocks
from svmkit.solvers.hard_margin.dual_separability import raise_if_inseparable
from svmkit.solvers.interface import Context, RiskSolver, passes
from svmkit.solvers.step import Step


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
        return describe_blocks(problem.data.n * len(problem.risk.ramps), self.most_whole)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        size, is_tested = problem.data.n * len(problem.risk.ramps), not problem.risk.must_separate

        def test_separability() -> None:
            """At the first sign of trouble a hard form is tested: its dual may be unbounded."""
            nonlocal is_tested
            if not (is_tested or context.deadline.passed):
                is_tested, suspicion = True, np.abs(run.ascent.x) + run.ascent.measure().steepest
                raise_if_inseparable(problem, self.tester, context, suspicion)

        def report(gap: float) -> None:
            context.progress.update(f"Solving the dual: gap {gap:.0e}")

        blocks = BackendBlocks(self.backend, context, size, self.most_whole, test_separability)
        run = RiskRun(problem, ConvexRows(problem.gram), blocks, context.deadline, report)
        for answer in _list_answers(run, context.tol, None if blocks.is_whole else start):
            # A backend keeps the equalities only roughly, so the running scores are not trusted.
            with np.errstate(all="ignore"):
                found = blocks.credit(certify_multipliers(problem, answer.a, answer.ridge))
            if not passes(found, context.tol):
                test_separability()
            yield found


def _list_answers(run: RiskRun, tol: float, start: RiskIterate | None) -> Iterator[Answer]:
    with suppress(BackendFailed, OutOfTime):
        yield from run.answers(tol, start)
        return
    yield run.answer(Status.FAILED)
