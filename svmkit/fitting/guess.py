"""The first guess: Newton's method on a smoothed loss, with the smoothing shrunk step by step.

It starts on a sample, and moves to the rows near the margin once those are few. Nothing here has
to be right: the guess only decides which rows the backend sees first.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from svmkit.core.types import Array
from svmkit.fitting.band import Band, crossings, largest_band
from svmkit.fitting.conditioning import Scales
from svmkit.fitting.data import Data, LocalData, sample
from svmkit.fitting.options import Options
from svmkit.fitting.smoothing import Survey, slope, smoothed, survey
from svmkit.fitting.steps import is_ridge, point_of, ridge_step, step_search
from svmkit.formulations.composite import Composite
from svmkit.formulations.losses import Ramp
from svmkit.formulations.rows import Point

_SHRINK = 4.0
_MOST_STEPS = 150
_LEAST_DAMPING, _MOST_DAMPING = 1e-3, 0.3
# A move of this share of a band's width takes hardly a row outside it across a kink.
_NEAR = 0.4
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
    def __init__(
        self, composite: Composite, scales: Scales, totals: Array, options: Options
    ) -> None:
        self.composite, self.scales, self.totals, self.options = composite, scales, totals, options
        self.d = composite.n_features
        self.target = 2 * self.d + 20
        """So few rows in the zone are a band that a backend solves quickly."""
        self.damping = _LEAST_DAMPING
        """In rows of the zone. It rises when steps overshoot, as they do on rare features."""
        self.is_smooth = all(ramp.softness for ramp in composite.ramps)
        self.unit = scales.unit(composite, None)
        self.none_crossed = False
        self.band: Band | None = None
        """The rows near the margin that took over from all rows, which a similar fit can reuse."""

    def run(self, data: Data, start: Array, warm: Warm | None = None) -> Guess:
        if warm is not None:
            guess = self._on_band(data, warm.band.under(self.composite), warm.start, rounds=1)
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
        point, width, counts = start.point, start.width, []
        state, cautious, narrowed = self._survey(data, point, width), False, rough
        for _ in range(_MOST_STEPS):
            if self.options.deadline.passed:
                break
            self.options.progress.update(
                f"Finding the margin: {state.count:,} of {data.n:,} rows are near it"
            )
            step, decrement = self._step(point, state, width)
            next_width = width
            if decrement <= self._tolerance(point, state, width):
                counts.append(state.count)
                narrow = rough or self.composite.must_separate or width < 0.1 * self._unit(point)
                if (
                    self.is_smooth
                    or (narrow and state.count <= target)
                    or self._exhausted(point, width, counts)
                ):
                    point = _moved(point, step, 1.0) if state.count > self.d else point
                    return (
                        Guess(point, width)
                        if rough
                        else self._finished(data, point, width, state.count)
                    )
                next_width = width / _SHRINK
                step = self._step(point, state, width, next_width)[0]
                if not narrowed and self._is_worth_narrowing(data, state.count):
                    narrowed = True
                    band = Band.within(self.composite, data, point, width)
                    guess = self._on_band(data, band, Guess(_moved(point, step, 1.0), next_width))
                    if guess is not None:
                        return guess
            point, state, cautious = self._advance(data, point, state, step, next_width, cautious)
            width = next_width
        return Guess(point, width, state.count)

    def _finished(self, data: Data, point: Point, width: float, count: int) -> Guess:
        """Ties beyond the band's size are merged by their shares, which must then be accurate."""
        if count > largest_band(self.d) and not (self.is_smooth or self.composite.must_separate):
            state, cautious = self._survey(data, point, width, data.n), False
            for _ in range(8):
                step, decrement = self._step(point, state, width)
                if (
                    decrement <= state.stiffness * (width / count) ** 2
                    or self.options.deadline.passed
                ):
                    break
                point, state, cautious = self._advance(
                    data, point, state, step, width, cautious, data.n
                )
        return Guess(point, width, count)

    def _tolerance(self, point: Point, state: Survey, width: float) -> float:
        """The decrement at which a step moves the rows by a small part of the zone's width."""
        if self.is_smooth or self.composite.must_separate:
            return (1e-9 if self.is_smooth else 0.05) * state.value
        zone, objective = (
            0.02 * state.stiffness * width**2,
            abs(self._regulariser(point)) + state.value,
        )
        # On separable data the objective may be far below the cost of one row, or even 0.
        return min(zone, 0.05 * objective + 1e-3 * zone / max(state.count, 1))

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

    def _on_band(self, data: Data, band: Band, start: Guess, rounds: int = 4) -> Guess | None:
        """Go on with the rows near the margin, the others merged. None if too many then cross."""
        for left in reversed(range(rounds)):
            guess = self._descend(LocalData(band.rows), start, self.target)
            near = band.shift(guess.point) < _NEAR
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

    def _survey(self, data: Data, point: Point, width: float, most: int = 0) -> Survey:
        most = most or (data.n if self.is_smooth or data.is_sparse else 30 * self.d + 1000)
        return survey(data, point, smoothed(self.composite.ramps, width), most)

    def damped(self, state: Survey, width: float) -> Array:
        """The Hessian, kept definite where the zone holds too few rows."""
        softness = min(ramp.softness for ramp in smoothed(self.composite.ramps, width))
        one_row = (
            state.stiffness / state.count if state.count else self.totals.sum() / softness / 100
        )
        hessian = state.hessian.copy()
        floor = 1e-9 if self.is_smooth or self.composite.must_separate else self.damping
        hessian.flat[:: self.d + 3] += (
            1e-13 * hessian.diagonal() + floor * one_row * np.r_[self.scales.spread**2, 1, 1]
        )
        return hessian

    def _step(
        self, point: Point, state: Survey, width: float, next_width: float | None = None
    ) -> tuple[Point, float]:
        """With `next_width`, the step also follows the optimum's path to that width."""
        composite, hessian, gradient = self.composite, self.damped(state, width), state.gradient
        if next_width is not None:
            gradient = gradient + state.drift * (next_width / width - 1)
        step = Point(np.zeros(self.d), 0.0, 0.0)
        if is_ridge(composite):
            step = ridge_step(composite, point, hessian, gradient)
        else:
            size = abs(composite.regulariser(point) + state.value)
            search = step_search(
                composite, point, hessian, gradient, self.scales, size, self.options
            )
            if any(search.best for _ in search) and search.best:
                step = _moved(point_of(composite, search.best.answer), point, -1.0)
        vector = np.concatenate([step.w, [step.b, step.level]])
        return step, float(vector @ hessian @ vector)

    def _regulariser(self, point: Point) -> float:
        composite = self.composite
        stand_in = is_ridge(composite) and composite.penalty.radius < np.inf
        return composite.regulariser(point) + stand_in * float(point.w @ point.w) / 2

    def _advance(
        self,
        data: Data,
        point: Point,
        state: Survey,
        step: Point,
        width: float,
        cautious: bool,
        most: int = 0,
    ) -> tuple[Point, Survey, bool]:
        """Take the whole step if that lowers the objective; otherwise search along it."""
        if not cautious:
            trial = _moved(point, step, 1.0)
            found = self._survey(data, trial, width, most)
            if self._regulariser(trial) + found.value < self._regulariser(point) + state.value:
                self.damping = max(self.damping / 1.5, _LEAST_DAMPING)
                return trial, found, False
        length = self._line_search(data, point, step, smoothed(self.composite.ramps, width))
        point = _moved(point, step, length)
        self.damping = min(self.damping * 100, _MOST_DAMPING) if length < 0.5 else self.damping
        return point, self._survey(data, point, width, most), length < 0.5

    def _line_search(self, data: Data, point: Point, step: Point, ramps: tuple[Ramp, ...]) -> float:
        known: dict[float, float] = {}

        def derivative(log_length: float) -> float:
            if log_length not in known:
                length = float(np.exp(log_length))
                near, far = (
                    self._regulariser(_moved(point, step, length * k)) for k in (0.99, 1.0)
                )
                known[log_length] = sum(data.map(slope, point, step, ramps, length)) + (
                    far - near
                ) / (0.01 * length)
            return known[log_length]

        if derivative(0.0) <= 0:
            return 1.0
        high, low = 0.0, -1.5
        while derivative(low) > 0:
            if low < -40:
                return 0.0
            high, low = low, 2 * low
        return float(np.exp(brentq(derivative, low, high, xtol=0.05)))


def _moved(point: Point, step: Point, length: float) -> Point:
    return Point(
        point.w + length * step.w, point.b + length * step.b, point.level + length * step.level
    )
