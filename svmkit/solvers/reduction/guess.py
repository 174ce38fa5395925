"""The first guess: Newton's method on a smoothed loss, with the smoothing shrunk step by step.

The zone is the rows on the smoothed part of the loss, within the width of a kink. The descent
starts on a sample, and moves to the rows near the margin once those are few. Nothing here has to
be right: the guess only decides which rows the backend sees first.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.backends.base import Backend
from svmkit.data.chunks import ChunkedData, LocalData
from svmkit.data.rows import Point
from svmkit.data.sampling import draw_sample
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem
from svmkit.risk.units import score_unit
from svmkit.solvers.interface import Context
from svmkit.solvers.reduction.band import Band, largest_band
from svmkit.solvers.reduction.crossings import find_crossings
from svmkit.solvers.reduction.newton_step import is_ridge
from svmkit.solvers.reduction.pieces import Pieces
from svmkit.solvers.reduction.smoothed_newton import Newton

_SHRINK = 4.0
_MOST_STEPS, _MOST_STEPS_ON_TIES, _MOST_REGROWTHS = 150, 12, 3
# A move of this share of a band's width takes hardly a row outside it across a kink.
_NEAR = 0.75
# The sample, and the rows near the margin, are held in memory up to this many entries.
_MOST_LOCAL_ENTRIES = 1e7
# With fewer rows than this, a pass costs less than cutting a band does.
_FEWEST_NARROWED_ROWS = 3000
# The cost of a step besides its pass, in entries of X: of a linear system, and of a backend's call.
_RIDGE_OVERHEAD, _BACKEND_OVERHEAD = 2e5, 5e6
# So many passes are far less than the plain solve would cost, so a guess gone astray does no harm.
_BUDGET_PASSES = 2000.0
# A start's band holds this share of the rows, as a sample of this size shows them.
_START_SHARE, _START_SAMPLE = 1 / 12, 2000
# From a start, the zone is at least this share of the margin wide, and there are so many steps.
_NARROWEST_START, _START_STEPS = 1e-3, 20
# A start that needs a zone of this many margins has hardly a row near its own, and is no help.
_WIDEST_START = 100.0
# Widths, as shares of the margin: narrow enough to stop, and so narrow that only ties are left,
# if the zone has stopped shrinking or even if it has not.
_NARROW, _TIED_IF_STALLED, _TIED = 0.1, 1e-4, 1e-8
# A hard form has no width to go by. It stops after so many stages, or so many without progress.
_MOST_HARD_STAGES, _IDLE_HARD_STAGES = 30, 6


@dataclass(frozen=True)
class Guess:
    """`count` rows lie in the zone of the given width around the kinks."""

    point: Point
    width: float
    count: int = 0


@dataclass
class BandCache:
    """The rows near the margin in the latest fit, which the next fit of a path can reuse.

    `guess` is that fit's, at a width that suits a move like the one before it.
    """

    problem: RiskProblem | None = None
    band: Band | None = None
    guess: Guess | None = None

    def suits(self, problem: RiskProblem) -> bool:
        """Whether the band merged these rows, on the pieces of a loss with the same kinks."""
        if self.problem is None or self.problem.data is not problem.data:
            return False
        own, other = self.problem.risk, problem.risk
        return _kinks(own) == _kinks(other) and type(own.margin) is type(other.margin)


def _kinks(risk: Risk) -> list[tuple[float, float, bool]]:
    return [(ramp.sign, ramp.offset, ramp.is_hard) for ramp in risk.ramps]


class Descent:
    """The schedule of Newton's method: on which rows, and at which widths."""

    def __init__(self, problem: RiskProblem, backend: Backend, context: Context) -> None:
        self.problem, self.backend, self.context = problem, backend, context
        self.risk, self.d, self.unit = problem.risk, problem.data.d, score_unit(problem)
        self.target = 3 * self.d // 2 + 20
        """So few rows in the zone are a band that a backend solves quickly."""
        self.band: Band | None = None
        """The rows near the margin that took over from all rows."""
        self.none_crossed = False
        self.newton: Newton | None = None
        """The latest descent's state, which holds a survey near the guess."""
        self._overhead = _RIDGE_OVERHEAD if is_ridge(self.risk) else _BACKEND_OVERHEAD
        self._budget = _BUDGET_PASSES * problem.data.n * self.d + 30 * self._overhead
        if self.risk.is_smooth:
            # Here the descent is no mere guess: it has to end near the optimum.
            self._budget = np.inf

    def run(self, start: RiskIterate | None = None, cache: BandCache | None = None) -> Guess:
        """The guess, from `start` where that helps. `cache` is read, and then updated.

        A cache that suits the problem holds the guess behind `start`, and is used in its place.
        """
        is_cached = start is not None and cache is not None and cache.suits(self.problem)
        band, earlier = (cache.band, cache.guess) if cache and is_cached else (None, None)
        with np.errstate(all="ignore"):
            if band and earlier:
                guess = self._from_band(band.under(self.risk), earlier)
            else:
                guess = (self._from_start(start.point) if start else None) or self._from_nothing()
        if not np.isfinite([*guess.point.w, guess.point.b, guess.point.level]).all():
            guess, self.band, self.newton = Guess(self.origin, self.unit), None, None
        if cache is not None:
            cache.guess = self._next_start(guess, earlier)
            cache.problem, cache.band = self.problem, self.band
        return guess

    @property
    def origin(self) -> Point:
        w = np.zeros(self.d) if self.problem.allowed_w is None else self.problem.allowed_w
        return Point(w, 0.0, self.risk.margin.level(w))

    def _from_nothing(self) -> Guess:
        problem, width = self.problem, 3 * self.unit
        if self.risk.must_separate:
            # Here the width is a softness, at which the loss and the penalty are of one size.
            width = np.median(problem.statistics.spread) ** 2 * problem.totals.sum() / 100
        rough = self._on_sample(problem.data, Guess(self.origin, width))
        return self._descend(problem.data, rough, self.target)

    def _from_band(self, band: Band, guess: Guess) -> Guess:
        """`band` is an earlier fit's, and no row had crossed at its optimum `guess`."""
        data = self.problem.data
        found = self._on_band(data, band, guess, regrowths=0, is_settled=True)
        return found or self._descend(data, Guess(guess.point, band.pieces.width), self.target)

    def _from_start(self, point: Point) -> Guess | None:
        """Skip the wide stages. None if the start turns out too far off for that."""
        risk, data = self.risk, self.problem.data
        if risk.must_separate:
            # The rows that a start separates worst are a band already.
            return Guess(point, self.unit)
        # A good start needs few steps, so a small budget bounds what a poor one can cost.
        whole_budget = self._budget
        if risk.is_smooth:
            self._budget = _START_STEPS * (data.n * self.d + self._overhead)
            width = min(self.unit, risk.narrowest_bend)
            guess: Guess | None = self._descend(data, Guess(point, width), self.target)
        else:
            guess = self._near(point)
        is_spent, self._budget = self._budget < 0, whole_budget
        if is_spent:
            self.band, self.none_crossed = None, False
        return None if is_spent else guess

    def _near(self, point: Point) -> Guess | None:
        """Descend from a width at which a small share of the rows is in the zone."""
        data = self.problem.data
        rows = draw_sample(data, self.problem.totals, _START_SAMPLE)
        share = min(_START_SHARE, _MOST_LOCAL_ENTRIES / 2 / (data.n * self.d))
        share = min(max(share, 2 * self.target / data.n), 0.5)
        distances = Pieces(self.risk, point, 0.0).distance(rows.residual(point))
        width = max(float(np.quantile(distances, share)), _NARROWEST_START * self._unit_at(point))
        if not width < _WIDEST_START * self.unit:
            return None
        if not self._is_worth_narrowing(data, int(share * data.n)):
            self._budget = _START_STEPS * (data.n * self.d + self._overhead)
            return self._descend(data, Guess(point, width), self.target)
        band = Band.within(self.risk, data, point, width)
        self._budget = _START_STEPS * (len(band.rows) * self.d + self._overhead)
        return self._on_band(data, band, Guess(point, width / _SHRINK), regrowths=1)

    def _next_start(self, guess: Guess, previous: Guess | None) -> Guess | None:
        if (band := self.band) is None or not guess.point.w.any():
            return None
        width = band.pieces.width / _SHRINK
        if previous is not None:
            moved = band.rows.residual(guess.point) - band.rows.residual(previous.point)
            width = min(max(4 * float(moved.std()), guess.width), width)
        return Guess(guess.point, width)

    def _on_sample(self, data: ChunkedData, start: Guess) -> Guess:
        """A rough guess from a tenth of the rows, which starts in turn from a tenth of those."""
        size = int(min(data.n / 10, _MOST_LOCAL_ENTRIES / 4 / self.d))
        if size < 8 * self.d + 300:
            return start
        part = LocalData(draw_sample(data, self.problem.totals, size))
        # With fewer rows than this in the zone, sampling error would exceed the zone's width.
        enough = self.target if self.risk.must_separate else int(np.sqrt(self.d * size))
        return self._descend(part, self._on_sample(part, start), enough, is_rough=True)

    def _descend(
        self, data: ChunkedData, start: Guess, target: int, *, is_rough: bool = False
    ) -> Guess:
        """Shrink the width until at most `target` rows are in the zone, or only ties are left."""
        risk, context = self.risk, self.context
        newton = Newton(self.problem, data, self.backend, context, start.point, start.width)
        self.newton = newton
        counts: list[int] = []
        may_narrow = not (is_rough or risk.is_smooth)
        for _ in range(_MOST_STEPS):
            self._budget -= data.n * self.d + self._overhead
            if context.deadline.passed or self._budget < 0:
                break
            point, width, count = newton.point, newton.width, newton.survey.count
            context.progress.update(f"Finding the margin: {count:,} of {data.n:,} rows are near it")
            step, decrement = newton.step(width)
            if decrement > newton.tolerance:
                newton.advance(step, width)
                continue

            # Converged at this width: stop, or shrink it.
            counts.append(count)
            is_narrow = is_rough or risk.must_separate or width < _NARROW * self._unit_at(point)
            is_done = (is_narrow and count <= target) or self._only_ties_are_left(
                point, width, counts
            )
            if width <= risk.narrowest_bend or (is_done and (is_rough or not risk.is_smooth)):
                guess = Guess(point.move(step) if count > self.d else point, width, count)
                return guess if is_rough else self._with_accurate_ties(data, guess)
            narrower = max(width / _SHRINK, risk.narrowest_bend)
            step = newton.step(narrower)[0]
            if may_narrow and self._is_worth_narrowing(data, count):
                band, may_narrow = Band.within(risk, data, point, width), False
                if found := self._on_band(data, band, Guess(point.move(step), narrower)):
                    return found
            newton.advance(step, narrower)
        return Guess(newton.point, newton.width, newton.survey.count)

    def _on_band(
        self,
        data: ChunkedData,
        band: Band,
        start: Guess,
        *,
        regrowths: int = _MOST_REGROWTHS,
        is_settled: bool = False,
    ) -> Guess | None:
        """Go on with the rows near the margin, the others merged. None if too many then cross.

        `is_settled` says that no row had crossed at `start`.
        """
        for regrowths_left in reversed(range(regrowths + 1)):
            guess = self._descend(LocalData(band.rows), start, self.target)
            is_near = band.movement(band.pieces.point, guess.point) < _NEAR or (
                is_settled and band.movement(start.point, guess.point) < _NEAR / 2
            )
            crossed = np.empty(0) if is_near else find_crossings(data, band, guess.point).numbers
            if len(crossed) <= self.d / 10:
                self.band, self.none_crossed = band, not len(crossed)
                return guess
            if not regrowths_left or self._budget < 0:
                break
            band = band.grown(data, crossed)
            start = Guess(guess.point, np.sqrt(guess.width * start.width))
        self.band, self.none_crossed = None, False
        return None

    def _with_accurate_ties(self, data: ChunkedData, guess: Guess) -> Guess:
        """Ties beyond the band's size are merged by their shares, which must then be accurate."""
        risk, width, context = self.risk, guess.width, self.context
        if guess.count <= largest_band(self.d) or risk.is_smooth or risk.must_separate:
            return guess
        newton = Newton(self.problem, data, self.backend, context, guess.point, width, exact=True)
        for _ in range(_MOST_STEPS_ON_TIES):
            step, decrement = newton.step(width)
            within_one_row = newton.survey.stiffness * (width / guess.count) ** 2
            if decrement <= within_one_row or context.deadline.passed:
                break
            newton.advance(step, width)
        return Guess(newton.point, width, guess.count)

    def _only_ties_are_left(self, point: Point, width: float, counts: list[int]) -> bool:
        """`counts` has the size of the zone at each width so far."""
        if self.risk.must_separate:
            idle = _IDLE_HARD_STAGES
            is_idle = len(counts) > idle and counts[-1] >= counts[-1 - idle]
            return is_idle or len(counts) > _MOST_HARD_STAGES
        has_stalled = len(counts) > 2 and counts[-1] > 0.9 * counts[-3]
        return width < (_TIED_IF_STALLED if has_stalled else _TIED) * self._unit_at(point)

    def _unit_at(self, point: Point) -> float:
        return max(abs(point.level), 1e-3 * self.unit) if self.risk.margin.sets_unit else self.unit

    def _is_worth_narrowing(self, data: ChunkedData, count: int) -> bool:
        if self.risk.must_separate or data.n <= _FEWEST_NARROWED_ROWS or count >= data.n / 6:
            return False
        return 2 * count * self.d <= _MOST_LOCAL_ENTRIES or (data.is_local and count < data.n / 16)
