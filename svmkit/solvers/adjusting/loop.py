"""The one loop between a solver and the rule of acceptance: solve, judge, adjust, solve again."""

from contextlib import suppress
from dataclasses import dataclass, replace

from svmkit.base.deadline import OutOfTime
from svmkit.risk.certificate.acceptance import Verdict
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.adjusting.adjusted import Adjusted
from svmkit.solvers.interface import Context, RiskSolver, passes

# An adjustment widens a window or changes a weight some thirty times, so this spans float64's digits.
_MOST_ADJUSTMENTS = 12


def solve_until_accepted(
    solver: RiskSolver,
    problem: RiskProblem,
    context: Context,
    start: RiskIterate | None = None,
    *,
    may_adjust: bool = True,
) -> Verdict | None:
    """The verdict on an accepted candidate, or else on the best when the tries or time run out."""
    search = _Search(solver, context, start, _MOST_ADJUSTMENTS * may_adjust)
    with suppress(OutOfTime):
        adjusted: Adjusted | None
        adjusted = Adjusted.in_advance(problem, context.tol) if may_adjust else Adjusted(problem)
        while adjusted is not None:
            adjusted = search.solve(adjusted)
    best = search.best
    if best and best.constant_term and best.candidate.evidence.net_gap > context.tol:
        context.causes.append(best.constant_term.describe(problem))
    return best


@dataclass
class _Search:
    solver: RiskSolver
    context: Context
    start: RiskIterate | None
    adjustments_left: int
    best: Verdict | None = None

    def solve(self, adjusted: Adjusted) -> Adjusted | None:
        """Judge the solver's candidates, until one is accepted or calls for another adjustment."""
        tol, nearest = self.context.tol, None
        context = replace(self.context, tol=adjusted.aim(tol))
        # A start's multipliers belong to the whole weights.
        start = self.start if adjusted.lightening is None else None
        for found in filter(None, self.solver.solve(adjusted.posed, context, start)):
            verdict = adjusted.judge(found, tol)
            if self._keep(adjusted.restore(verdict)):
                # A fragile model stands, unless one that is clear of its kinks can be had.
                return self._adjust(adjusted, verdict, False) if verdict.is_fragile else None
            if revised := self._adjust(adjusted, verdict, passes(found, tol)):
                return revised
            if self.best is not None and self.best.error <= tol:
                return None
            nearest = nearest if nearest and nearest.error < verdict.error else verdict
        return nearest and self._adjust(adjusted, nearest, True)

    def _keep(self, verdict: Verdict | None) -> bool:
        """Keep it if it is accepted or the best so far, and say whether it is accepted."""
        if verdict is None:
            return False
        is_accepted = verdict.error <= self.context.tol
        if is_accepted or self.best is None or verdict.error <= self.best.error:
            self.best = verdict
        return is_accepted

    def _adjust(self, adjusted: Adjusted, verdict: Verdict, is_final: bool) -> Adjusted | None:
        """Only a solver's final answer shows where the constant terms stand at the optimum."""
        if not self.adjustments_left or self.context.deadline.passed:
            return None
        tol = self.context.tol
        revised = adjusted.revise_constant_terms(verdict, tol) if is_final else None
        revised = revised or adjusted.clear_kinks(verdict, tol)
        self.adjustments_left -= revised is not None
        return revised
