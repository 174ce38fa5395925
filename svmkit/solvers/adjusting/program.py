"""A program between its solver and the rule of acceptance.

The solver's point is judged once more as the function that is returned. If rounding could move the
objective, the rows of the loss are tightened, so that those on a kink end safely inside it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from svmkit.base.types import EPS
from svmkit.risk.certificate.figures import FEASIBILITY, is_negligible
from svmkit.risk.program import Program
from svmkit.solvers.adjusting.clearance import COST_OF_CLEARING
from svmkit.solvers.adjusting.loop import Adjusted
from svmkit.solvers.interface import Context, passes
from svmkit.solvers.program_judge import ProgramCandidate, ProgramJudge, ProgramSolver

Function = TypeVar("Function")

# The share of their terms by which two orders of summing a row differ.
_ORDER_OF_SUMMING = 4 * EPS
# A miss in the scores counts as a violation, with room for rows that vary less than others.
_SPARE = 10 * FEASIBILITY


class Realised(NamedTuple, Generic[Function]):
    """The function that a point stands for, and how its scores compare with the solver's.

    They differ by up to `miss`, and summing them in another order may change them by `rounding`.
    `terms` is the size of what is summed, and `spread` how far the scores lie from their mean.
    `restate` gives the program on the function's own scores.
    """

    function: Function
    miss: float = 0.0
    rounding: float = 0.0
    terms: float = 1.0
    spread: float = 1.0
    restate: Callable[[], Program] | None = None


@dataclass(frozen=True)
class ProgramVerdict(Generic[Function]):
    """A candidate as the rule finds it. A model is assembled from nothing else."""

    candidate: ProgramCandidate
    function: Function
    is_fragile: bool = False
    is_lost_by_function: bool = False
    """Whether the solver's point passed, and its function does not."""
    miss: float = 0.0

    @property
    def error(self) -> float:
        return self.candidate.error


@dataclass(frozen=True)
class AdjustedProgram(Adjusted[ProgramCandidate, ProgramVerdict[Function]]):
    """`choose` gives the solver for a program. The solver sees `tightened`, if there is that."""

    stated: Program
    choose: Callable[[Program], ProgramSolver]
    realise: Callable[[ProgramCandidate], Realised[Function]]
    tightened: Program | None = None

    def solve(self, context: Context) -> Iterator[ProgramCandidate | None]:
        posed = self.tightened or self.stated
        return self.choose(posed).solve(posed, context)

    def judge(self, found: ProgramCandidate, context: Context) -> ProgramVerdict[Function]:
        function, miss, rounding, terms, spread, restate = self.realise(found)
        own, judge = found.evidence.certificate, ProgramJudge(self.stated, context)
        bound, share = judge.sign * own.bound, _ORDER_OF_SUMMING + (miss + rounding) / terms
        judged = found
        if self.tightened is not None:
            bound = judge.find_bound(self.stated.problem, found.iterate)
            judged = judge.certify_again(found, bound)
        is_fragile = judge.is_fragile(judged, share)
        # Stating it again takes time, and may break ties in X differently, so it awaits a need.
        if restate and (is_fragile or not is_negligible(_SPARE * miss, spread, context.tol)):
            judged = ProgramJudge(restate(), context).certify_again(found, bound)
        is_lost = own.passed and not passes(judged, context.tol)
        return ProgramVerdict(judged, function, is_fragile, is_lost, miss)

    def revise(
        self, verdict: ProgramVerdict[Function], tol: float, *, is_final: bool
    ) -> Self | None:
        if self.tightened is not None or not verdict.is_fragile:
            return None
        problem, coefficients = self.stated.problem, self.stated.bounding.loss_coefficients
        if not (width := _choose_width(self.stated, verdict.candidate, tol)) > verdict.miss:
            return None
        tightened = replace(problem, b=problem.b - width * coefficients)
        return replace(self, tightened=replace(self.stated, problem=tightened))


def _choose_width(program: Program, found: ProgramCandidate, tol: float) -> float:
    """In units of the slacks: small beside the rows' sides, and cheap beside the objective."""
    coefficients, b = program.bounding.loss_coefficients, program.problem.b
    sides = np.abs(b[coefficients > 0] / coefficients[coefficients > 0])
    scales = [float(np.median(sides[sides > 0]))] if sides.any() else []
    price, objective = float(found.iterate.z @ coefficients), abs(found.evidence.stated_objective)
    if price > 0 and objective > 0:
        scales.append(objective / price)
    return COST_OF_CLEARING * tol * min(scales, default=0.0)
