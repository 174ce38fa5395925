"""The first guess: Newton's method on a smoothed loss, with the smoothing shrunk step by step.

It starts on a sample, and moves to the rows near the margin once those are few. Nothing here has
to be right: the guess only decides which rows the backend sees first.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.core.types import Array
from svmkit.fitting.band import Band, crossings, largest_band
from svmkit.fitting.conditioning import Scales
from svmkit.fitting.data import Data, LocalData, sample
from svmkit.fitting.newton import Newton
from svmkit.fitting.options import Options
from svmkit.fitting.steps import is_ridge
from svmkit.formulations.composite import Composite
from svmkit.formulations.rows import Point

_SHRINK = 4.0
_MOST_STEPS = 150
# A move of this share of a band's width takes hardly a row outside it across a kink.
_NEAR = 0.75
# The sample, and the rows near the margin, are held in memory up to this many entries.
_MOST_LOCAL_ENTRIES = 1e7


@dataclass(frozen=True)
class Guess:
    """`count` rows lie in the zone of the given width around the kinks."""

    point: Point
    width: float
    count: int = 0


@dataclass(frozen=True)
class Warm:
    """What a fit leaves for the next one on the same data: where to start, and on which rows."""

    start: Guess
    band: Band


class Descent:
    """The schedule of Newton's method: on which rows, and at which widths."""

    def __init__(
        self, composite: Composite, scales: Scales, totals: Array, options: Options
    ) -> None:
        self.composite, self.scales, self.totals, self.options = composite, scales, totals, options
        self.d = composite.n_features
        self.target = 3 * self.d // 2 + 20
        """So few rows in the zone are a band that a backend solves quickly."""
        self.unit = scales.unit(composite, None)
        self.band: Band | None = None
        """The rows near the margin that took over from all rows, which a similar fit can reuse."""
        self.none_crossed = False
        self.work, self.budget = 0.0, 0.0
        self.overhead = 2e5 if is_ridge(composite) else 5e6
        """The cost of a step besides its pass, in entries of X. A backend's step costs more."""

    def run(self, data: Data, start: Array, warm: Warm | None = None) -> Guess:
        # Far less than the plain solve would cost, so that a guess that goes astray does no harm.
        self.budget = 2000.0 * data.n * self.d + 30 * self.overhead
        if warm is not None:
            guess = self._on_band(data, warm.band.under(self.composite), warm.start, is_warm=True)
            wide = Guess(warm.start.point, warm.band.partition.width)
            return guess or self._descend(data, wide, self.target)
        composite, width = self.composite, 3 * self.unit
        if composite.must_separate:
            width = np.median(self.scales.spread) ** 2 * self.totals.sum() / 100
        first = Guess(Point(start, 0.0, composite.margin.level(start)), width)
        return self._descend(data, self._from_sample(data, first), self.target)

    def handover(self, guess: Guess, previous: Warm | None) -> Warm | None:
        """The next fit starts at a width that suits a move like the last one."""
        if (band := self.band) is None or not guess.point.w.any():
            return None
        width = band.partition.width / _SHRINK
        if previous is not None:
            moved = band.rows.residual(guess.point) - band.rows.residual(previous.start.point)
            width = min(max(4 * float(moved.std()), guess.width), width)
        return Warm(Guess(guess.point, width), band)

    def _from_sample(self, data: Data, start: Guess) -> Guess:
        size = int(min(data.n / 10, _MOST_LOCAL_ENTRIES / 4 / self.d))
        if size < 8 * self.d + 300:
            return start
        part = LocalData(sample(data, self.totals, size))
        # With fewer rows than this in the zone, sampling error would exceed the zone's width.
        enough = self.target if self.composite.must_separate else int(np.sqrt(self.d * size))
        return self._descend(part, self._from_sample(part, start), enough, rough=True)

    def _descend(self, data: Data, start: Guess, target: int, *, rough: bool = False) -> Guess:
        """Shrink the width until at most `target` rows are in the zone, or only ties are left."""
        composite, options, counts, narrowed = self.composite, self.options, [], rough
        newton = Newton(composite, data, self.scales, options, start.point, start.width)
        for _ in range(_MOST_STEPS):
            self.work += data.n * self.d + self.overhead
            if options.deadline.passed or self.work > self.budget:
                break
            point, width, count = newton.point, newton.width, newton.state.count
            options.progress.update(f"Finding the margin: {count:,} of {data.n:,} rows are near it")
            step, decrement = newton.step(width)
            if decrement > newton.tolerance:
                newton.advance(step, width)
                continue
            counts.append(count)
            narrow = rough or composite.must_separate or width < 0.1 * self._unit(point)
            if (
                composite.is_smooth
                or (narrow and count <= target)
                or self._exhausted(point, width, counts)
            ):
                guess = Guess(point.moved(step) if count > self.d else point, width, count)
                return guess if rough else self._with_accurate_ties(data, guess)
            step = newton.step(width / _SHRINK)[0]
            if not narrowed and self._is_worth_narrowing(data, count):
                band, narrowed = Band.within(composite, data, point, width), True
                if found := self._on_band(data, band, Guess(point.moved(step), width / _SHRINK)):
                    return found
            newton.advance(step, width / _SHRINK)
        return Guess(newton.point, newton.width, newton.state.count)

    def _with_accurate_ties(self, data: Data, guess: Guess) -> Guess:
        """Ties beyond the band's size are merged by their shares, which must then be accurate."""
        composite, width = self.composite, guess.width
        if guess.count <= largest_band(self.d) or composite.is_smooth or composite.must_separate:
            return guess
        newton = Newton(composite, data, self.scales, self.options, guess.point, width, exact=True)
        for _ in range(12):
            step, decrement = newton.step(width)
            enough = newton.state.stiffness * (width / guess.count) ** 2
            if decrement <= enough or self.options.deadline.passed:
                break
            newton.advance(step, width)
        return Guess(newton.point, width, guess.count)

    def _exhausted(self, point: Point, width: float, counts: list[int]) -> bool:
        stalled = len(counts) > 2 and counts[-1] > 0.9 * counts[-3]
        if self.composite.must_separate:
            return len(counts) > 30 or (len(counts) > 6 and counts[-1] >= counts[-7])
        return width < (1e-4 if stalled else 1e-8) * self._unit(point)

    def _unit(self, point: Point) -> float:
        return (
            max(abs(point.level), 1e-3 * self.unit) if self.composite.margin.reward else self.unit
        )

    def _is_worth_narrowing(self, data: Data, count: int) -> bool:
        fits = 2 * count * self.d <= _MOST_LOCAL_ENTRIES or (data.is_local and count < data.n / 16)
        return not self.composite.must_separate and data.n > 3000 and count < data.n / 6 and fits

    def _on_band(
        self, data: Data, band: Band, start: Guess, *, is_warm: bool = False
    ) -> Guess | None:
        """Go on with the rows near the margin, the others merged. None if too many then cross.

        If `is_warm`, the band is an earlier fit's, and no row had crossed at its optimum `start`.
        """
        for left in reversed(range(1 if is_warm else 4)):
            guess = self._descend(LocalData(band.rows), start, self.target)
            near = band.shift(band.partition.point, guess.point) < _NEAR or (
                is_warm and band.shift(start.point, guess.point) < _NEAR / 2
            )
            crossed = (
                np.empty(0)
                if near
                else crossings(data, band, guess.point, len(band.numbers)).numbers
            )
            if len(crossed) <= self.d / 10:
                self.band, self.none_crossed = band, not len(crossed)
                return guess
            band = band.grown(data, crossed) if left else band
            start = Guess(guess.point, np.sqrt(guess.width * start.width))
        self.band, self.none_crossed = None, False
        return None
