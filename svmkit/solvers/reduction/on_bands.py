"""Row reduction: guess, solve on the band, check all rows, and grow the band until none crosses."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.deadline import OutOfTime
from svmkit.base.errors import NotSeparableError
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import ROUNDING
from svmkit.data.chunks import ChunkedData, LocalData
from svmkit.data.rows import Point, Rows
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, best_of, better, passes
from svmkit.solvers.reduction.band import Band
from svmkit.solvers.reduction.crossings import find_crossings
from svmkit.solvers.reduction.fixed_multipliers import solve_with_fixed_multipliers
from svmkit.solvers.reduction.interface import Guess, size_largest_band
from svmkit.solvers.reduction.one_class_threshold import lower_threshold
from svmkit.solvers.reduction.rounds import Round, solve_in_rounds
from svmkit.solvers.reduction.row_continuation import BandCache, RowContinuation
from svmkit.solvers.reduction.row_terms import RowBand
from svmkit.solvers.step import Step

# Rows of the first band for each row in the guess's zone. Sparse rows cost the backend little, and
# their rare features are the hardest to guess.
_DENSE_SPARE, _SPARSE_SPARE, _FURTHER_ROWS = 1.4, 3.0, 12
# So many copies of each distinct row may join the first band.
_MOST_COPIES = 100


@dataclass(frozen=True)
class BandReduction(RiskSolver):
    """`inner` solves each band. `backend` takes the Newton steps that are no linear system."""

    inner: RiskSolver
    backend: Backend
    cache: BandCache = field(default_factory=BandCache)

    def refuses(self, problem: RiskProblem) -> str | None:
        if not takes_ramps(problem.risk):
            return "The loss is neither all straight pieces nor a hard margin."
        return None

    def describe(self, problem: RiskProblem) -> Step:
        action = (
            "Guess the margin, keep the band of rows near it and merge the others. Check each "
            "answer on all rows, and grow the band until none crosses"
        )
        branches = self.inner.describe(problem).branches
        return Step("reduced", action, branches=branches, uses_start=True)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        continuation = RowContinuation(problem, self.backend, context)
        guess = continuation.run(start, self.cache)
        band = None
        if continuation.row_band is not None and continuation.none_crossed:
            # A band cut from the guess's wider one saves two passes.
            within = _cut_first_band(problem.risk, LocalData(continuation.row_band.rows), guess)
            band = continuation.row_band.narrowed(within)
        band = band or _cut_first_band(problem.risk, problem.data, guess)

        solve_round = partial(self._solve_round, problem, context)
        best = solve_in_rounds(RowBand(continuation.rows, band), solve_round, context)
        is_one_sided = len(problem.totals) == len(problem.risk.ramps) == 1
        if best is not None and is_one_sided and problem.risk.margin.reward:
            with suppress(OutOfTime):
                best = lower_threshold(problem, best)
        yield best

    def _solve_round(
        self, problem: RiskProblem, context: Context, cut: RowBand
    ) -> Round[RiskCandidate] | None:
        if (on_band := self._solve_band(problem, cut.band, context)) is None:
            return None
        on_all, crossed = _check_all_rows(problem, cut.band, on_band)
        # A band cut from a wider one may have merged a row on the wrong side.
        is_worse = on_all.error > 2 * on_band.error + ROUNDING
        is_stale = cut.band.inherited is not None and is_worse
        return Round(on_all, on_band.error, crossed, is_stale)

    def _solve_band(
        self, problem: RiskProblem, band: Band, context: Context
    ) -> RiskCandidate | None:
        """Merged rows are first tried as a linear cost, which holds while they keep their piece."""
        context.progress.update(f"Solving on {len(band.rows):,} of {problem.data.n:,} rows")
        posed, guess = problem.on_rows(band.rows), RiskIterate(band.pieces.point)
        first, fixed = None, band.merged_multipliers
        if 0 < fixed.shape[1] < len(band.rows):
            first = solve_with_fixed_multipliers(posed, fixed, guess.point, self.backend, context)
            # Only an exact answer shows that the merged rows did stay on their pieces.
            if passes(first, context.exact_tol) or context.deadline.passed:
                return first
        try:
            return better(first, best_of(self.inner.solve(posed, context, guess), context.tol))
        except NotSeparableError as error:
            raise error.renumber(band.representatives, problem.data.n) from None


def takes_ramps(risk: Risk) -> bool:
    if risk.has_hard_ramp:
        return risk.must_separate and len(risk.ramps) == 1
    return not any(ramp.softness for ramp in risk.ramps)


def _cut_first_band(risk: Risk, data: ChunkedData, guess: Guess[Point]) -> Band:
    point, d = guess.point, data.d
    if risk.fills_ball and point.w.any():
        point = point.scale(risk.penalty.radius / float(np.linalg.norm(point.w)))
    spare = _SPARSE_SPARE if data.is_sparse else _DENSE_SPARE
    size = int(min(spare * max(guess.count, d) + _FURTHER_ROWS, size_largest_band(d)))
    # The guess counts distinct rows. If those are few, more rows in the zone are only copies.
    most = size if guess.count > size_largest_band(d) else _MOST_COPIES * size
    band = Band.nearest(risk, data, point, guess.width, size, most)
    while not _is_bounded(risk, band.rows) and size < data.n:
        size *= 2
        band = Band.nearest(risk, data, point, guess.width, size, most)
    return band


def _is_bounded(risk: Risk, rows: Rows) -> bool:
    """A free level runs away unless the rows' multipliers can add up to its reward."""
    direction = risk.directions(rows)
    sides = (direction > 0, direction < 0) if risk.intercept else (direction != 0,)
    needed = risk.margin.reward / len(sides) * (1 - ROUNDING)
    return not needed or all(risk.caps(rows)[side].sum() >= needed for side in sides)


def _check_all_rows(
    problem: RiskProblem, band: Band, found: RiskCandidate
) -> tuple[RiskCandidate, Array]:
    """The candidate with its objective on all rows, and the rows that left their piece.

    The band's problem is a relaxation, so its bound holds for all rows as it is.
    """
    primal, iterate = found.evidence.primal, found.iterate
    crossings = find_crossings(problem.data, band, primal.point, primal.ends)
    primal = primal.with_loss(problem.risk, crossings.loss, crossings.violation)
    assert iterate.a is not None
    iterate = replace(iterate, a=None, alpha=band.share_out(iterate.a))
    restored = replace(found, iterate=iterate, evidence=replace(found.evidence, primal=primal))
    return restored.prepend_step("reduced"), crossings.numbers
