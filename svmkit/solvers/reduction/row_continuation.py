"""The first guess for a structured problem, which may begin from a start or an earlier band."""

from dataclasses import dataclass

import numpy as np

from svmkit.backends.base import Backend
from svmkit.data.rows import Point
from svmkit.data.sampling import draw_sample
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context
from svmkit.solvers.reduction.band import Band, Pieces
from svmkit.solvers.reduction.continuation import MOST_LOCAL_ENTRIES, SHRINK, Continuation
from svmkit.solvers.reduction.interface import Guess
from svmkit.solvers.reduction.row_terms import RiskFrame, RowBand, RowTerms

# A start's band holds this share of the rows, as a sample of this size shows them.
_START_SHARE, _START_SAMPLE = 1 / 12, 2000
# From a start, the zone is at least this share of the margin wide, and there are so many steps.
_NARROWEST_START, _START_STEPS = 1e-3, 20
# A start that needs a zone of this many margins has hardly a row near its own, and is no help.
_WIDEST_START = 100.0
# On a path, the next fit's zone is this many times as wide as the rows last moved.
_MOVES_PER_WIDTH = 4


@dataclass
class BandCache:
    """The rows near the margin in the latest fit, which the next fit of a path can reuse.

    `guess` is that fit's, at a width that suits a move like the one before it.
    """

    problem: RiskProblem | None = None
    band: Band | None = None
    guess: Guess[Point] | None = None

    def suits(self, problem: RiskProblem) -> bool:
        """Whether the band merged these rows, on the pieces of a loss with the same kinks."""
        if self.problem is None or self.problem.data is not problem.data:
            return False
        own, other = self.problem.risk, problem.risk
        return _list_kinks(own) == _list_kinks(other) and type(own.margin) is type(other.margin)


def _list_kinks(risk: Risk) -> list[tuple[float, float, bool]]:
    return [(ramp.sign, ramp.offset, ramp.is_hard) for ramp in risk.ramps]


class RowContinuation(Continuation[Point]):
    def __init__(self, problem: RiskProblem, backend: Backend, context: Context) -> None:
        self.problem, self.risk, self.rows = problem, problem.risk, RowTerms(problem, problem.data)
        super().__init__(RiskFrame(problem, backend, context), self.rows, context)

    @property
    def row_band(self) -> Band | None:
        return self.band.band if isinstance(self.band, RowBand) else None

    def run(self, start: RiskIterate | None = None, cache: BandCache | None = None) -> Guess[Point]:
        """The guess, from `start` where that helps. `cache` is read, and then updated.

        A cache that suits the problem holds the guess behind `start`, and is used in its place.
        """
        is_cached = start is not None and cache is not None and cache.suits(self.problem)
        band, earlier = (cache.band, cache.guess) if cache and is_cached else (None, None)
        with np.errstate(all="ignore"):
            if band and earlier:
                guess = self._from_band(band.under(self.risk), earlier)
            else:
                guess = (self._from_start(start.point) if start else None) or self.from_nothing()
        guess = self._unless_diverged(guess)
        if cache is not None:
            cache.guess = self._choose_next_start(guess, earlier)
            cache.problem, cache.band = self.problem, self.row_band
        return guess

    def _from_band(self, band: Band, guess: Guess[Point]) -> Guess[Point]:
        """`band` is an earlier fit's, and no row had crossed at its optimum `guess`."""
        found = self._on_band(RowBand(self.rows, band), guess, regrowths=0, is_settled=True)
        return found or self._follow(self.rows, Guess(guess.point, band.pieces.width), self.target)

    def _from_start(self, point: Point) -> Guess[Point] | None:
        """Skip the wide stages. None if the start turns out too far off for that."""
        risk = self.risk
        if risk.must_separate:
            # The rows that a start separates worst are a band already.
            return Guess(point, self.frame.unit)
        # A good start needs few steps, so a small budget bounds what a poor one can cost.
        whole_budget = self._budget
        if risk.is_smooth:
            self._budget = _START_STEPS * self._price_step(self.rows)
            width = min(self.frame.unit, risk.narrowest_bend)
            guess: Guess[Point] | None = self._follow(self.rows, Guess(point, width), self.target)
        else:
            guess = self._follow_near(point)
        is_spent, self._budget = self._budget < 0, whole_budget
        if is_spent:
            self.band, self.none_crossed = None, False
        return None if is_spent else guess

    def _follow_near(self, point: Point) -> Guess[Point] | None:
        """Follow the optimum from a width at which a small share of the rows is in the zone."""
        data = self.problem.data
        rows = draw_sample(data, self.problem.totals, _START_SAMPLE)
        share = min(_START_SHARE, MOST_LOCAL_ENTRIES / 2 / (data.n * self.d))
        share = min(max(share, 2 * self.target / data.n), 0.5)
        distances = Pieces(self.risk, point, 0.0).distance(rows.residual(point))
        width = max(
            float(np.quantile(distances, share)), _NARROWEST_START * self.frame.unit_at(point)
        )
        if not width < _WIDEST_START * self.frame.unit:
            return None
        if not self._is_worth_narrowing(self.rows, int(share * data.n)):
            self._budget = _START_STEPS * self._price_step(self.rows)
            return self._follow(self.rows, Guess(point, width), self.target)
        band = self.rows.cut_band(point, width)
        self._budget = _START_STEPS * self._price_step(band.terms)
        return self._on_band(band, Guess(point, width / SHRINK), regrowths=1)

    def _choose_next_start(
        self, guess: Guess[Point], previous: Guess[Point] | None
    ) -> Guess[Point] | None:
        if (band := self.row_band) is None or not guess.point.w.any():
            return None
        width = band.pieces.width / SHRINK
        if previous is not None:
            moved = band.rows.residual(guess.point) - band.rows.residual(previous.point)
            width = min(max(_MOVES_PER_WIDTH * float(moved.std()), guess.width), width)
        return Guess(guess.point, width)
