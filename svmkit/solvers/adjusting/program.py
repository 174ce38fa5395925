"""A program between its solver and the rule of acceptance.

The solver's point is judged once more as the function that is returned. If rounding spoils that,
the rows of the loss are tightened, so that those on a kink end safely inside it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from svmkit.base.types import EPS, TINY
from svmkit.conic.checks.residuals import find_costed
from svmkit.conic.cost import MOST_LOCAL_ROWS
from svmkit.conic.problem import Problem
from svmkit.risk.certificate.certificate import FEASIBILITY, is_negligible
from svmkit.risk.program import Program
from svmkit.solvers.adjusting.loop import Adjusted
from svmkit.solvers.adjusting.steep_loss import COST_OF_CLEARING
from svmkit.solvers.interface import Context, passes
from svmkit.solvers.programs.judge import (
    ProgramCandidate,
    ProgramJudge,
    ProgramSolver,
    with_net_gap,
)

Function = TypeVar("Function")

# The share of their terms by which two orders of summing a row differ.
_ORDER_OF_SUMMING = 4 * EPS
# A miss in the scores counts as a violation, with room for rows that vary less than others.
_SCORE_MISS_FACTOR = 10 * FEASIBILITY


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
    realised: Realised[Function]
    is_fragile: bool = False
    """Whether rows lie so near a kink that their rounding may move the objective noticeably."""
    is_lost_by_function: bool = False
    """Whether the solver's point passed, and its function does not."""
    is_costless: bool = False
    """Whether the point that was so lost costs 0 to rounding, as its function then must too."""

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
        realised, own, tol = self.realise(found), found.evidence.certificate, context.tol
        certifier, judged = ProgramJudge(self.stated, context), found
        bound = certifier.sign * own.bound
        if self.tightened is not None:
            bound = certifier.find_bound(self.stated.problem, found.iterate)
            judged = certifier.certify_again(found, bound)

        # Stating it again takes time, and may break ties in X differently, so it awaits a need.
        share = _ORDER_OF_SUMMING + realised.rounding / realised.terms
        cost = self.stated.bounding.price_rounding(
            *judged.iterate, share + realised.miss / realised.terms
        )
        is_fragile = not is_negligible(cost, own.objective, tol)
        misses = not is_negligible(_SCORE_MISS_FACTOR * realised.miss, realised.spread, tol)
        if realised.restate and (is_fragile or misses):
            certifier = ProgramJudge(realised.restate(), context)
            judged = certifier.certify_again(found, bound)
        if own.net_gap and realised.miss:
            # A constant hides the miss from the objective. A gap is a point's error squared.
            judged = with_net_gap(judged, min(realised.miss / (realised.spread + TINY), 1.0) ** 2)
        if is_fragile:
            judged = certifier.allow_for_rounding(judged, share)
        is_lost = own.passed and not passes(judged, tol)
        is_costless = is_lost and self.stated.bounding.costs_only_rounding(found.iterate.x)
        return ProgramVerdict(judged, realised, is_fragile, is_lost, is_costless)

    def revise(
        self, verdict: ProgramVerdict[Function], tol: float, *, is_solved: bool
    ) -> Self | None:
        if self.tightened is not None or not verdict.is_fragile:
            return None
        if verdict.is_costless and _charges_for_scores(self.stated.problem):
            return None
        problem, coefficients = self.stated.problem, self.stated.bounding.loss_coefficients
        if (width := _choose_width(self.stated, verdict.candidate, tol)) <= verdict.realised.miss:
            return None
        tightened = replace(problem, b=problem.b - width * coefficients)
        return replace(self, tightened=replace(self.stated, problem=tightened))


def _charges_for_scores(problem: Problem) -> bool:
    """Whether a costed variable equals a score less its target. No tightening moves such a row."""
    A = problem.A[: problem.n_equalities]
    holds_score = np.diff(A.indptr) > MOST_LOCAL_ROWS
    return bool((abs(A) @ find_costed(problem))[holds_score].any())


def _choose_width(program: Program, found: ProgramCandidate, tol: float) -> float:
    """In units of the slacks: small beside the rows' sides, and cheap beside the objective."""
    coefficients, b = program.bounding.loss_coefficients, program.problem.b
    sides = np.abs(b[coefficients > 0] / coefficients[coefficients > 0])
    scales = [float(np.median(sides[sides > 0]))] if sides.any() else []
    price, objective = float(found.iterate.z @ coefficients), abs(found.evidence.stated_objective)
    if price > 0 and objective > 0:
        scales.append(objective / price)
    return COST_OF_CLEARING * tol * min(scales, default=0.0)
