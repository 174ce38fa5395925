"""Damped Newton steps on a composite whose loss is smoothed over a width."""

import math
from functools import cache

import numpy as np
from scipy.optimize import brentq

from svmkit.core.types import Array
from svmkit.fitting.conditioning import Scales
from svmkit.fitting.data import Data
from svmkit.fitting.options import Options
from svmkit.fitting.smoothing import Survey, slope_along, smoothed, survey
from svmkit.fitting.steps import is_ridge, point_of, ridge_step, step_search
from svmkit.formulations.composite import Composite
from svmkit.formulations.rows import Point

# In rows of the zone. Damping rises when steps overshoot, as they do on rare features.
_LEAST_DAMPING, _MOST_DAMPING = 1e-3, 0.3


class Newton:
    """The iterate `point` on one set of rows, with the survey `state` of the loss there."""

    def __init__(
        self,
        composite: Composite,
        data: Data,
        scales: Scales,
        options: Options,
        point: Point,
        width: float,
        *,
        exact: bool = False,
    ) -> None:
        """Unless `exact`, the Hessian of a kinked loss on dense rows may come from a sample."""
        self.composite, self.data, self.scales, self.options = composite, data, scales, options
        self.point, self.width = point, width
        exact = exact or composite.is_smooth or data.is_sparse
        self._hessian_rows = data.n if exact else 30 * data.d + 1000
        self._has_zone = not (composite.is_smooth or composite.must_separate)
        self._damping, self._cautious = _LEAST_DAMPING, False
        self.state = self._survey(point, width)

    @property
    def hessian(self) -> Array:
        """Kept definite where the zone holds too few rows."""
        state, ramps = self.state, smoothed(self.composite.ramps, self.width)
        one_row = (
            state.stiffness / state.count
            if state.count
            else self.scales.row_weight / min(ramp.softness for ramp in ramps)
        )
        floor = one_row * (self._damping if self._has_zone else 1e-9)
        hessian = state.hessian.copy()
        hessian.flat[:: len(hessian) + 1] += 1e-13 * hessian.diagonal() + floor * np.append(
            self.scales.spread**2, [1, 1]
        )
        return hessian

    @property
    def size(self) -> float:
        """The magnitude of the objective's terms."""
        return abs(self._regulariser(self.point)) + self.state.value

    @property
    def tolerance(self) -> float:
        """The decrement at which a step moves the rows by a small part of the zone's width."""
        state = self.state
        if not self._has_zone:
            return (1e-9 if self.composite.is_smooth else 0.05) * state.value
        zone = 0.02 * state.stiffness * self.width**2
        # On separable data the objective may be far below the cost of one row, or even 0.
        return min(zone, 0.05 * self.size + 1e-3 * zone / max(state.count, 1))

    def step(self, width: float) -> tuple[Point, float]:
        """The step, which follows the optimum's path if the width is new, and its decrement."""
        composite, point, hessian = self.composite, self.point, self.hessian
        gradient = self.state.gradient + self.state.drift * (width / self.width - 1)
        if is_ridge(composite):
            step = ridge_step(composite, point, hessian, gradient)
        else:
            search = step_search(
                composite, point, hessian, gradient, self.scales, self.size, self.options
            )
            best = next((search.best for _ in search if search.best), None)
            step = (point_of(composite, best.answer) if best else point).moved(point, -1.0)
        vector = np.append(step.w, [step.b, step.level])
        return step, float(vector @ hessian @ vector)

    def advance(self, step: Point, width: float) -> None:
        """Take the whole step if that lowers the objective; otherwise search along it."""
        before, self.width = self._regulariser(self.point) + self.state.value, width
        if not self._cautious:
            trial = self.point.moved(step)
            state = self._survey(trial, width)
            if self._regulariser(trial) + state.value < before:
                self.point, self.state = trial, state
                self._damping = max(self._damping / 1.5, _LEAST_DAMPING)
                return
        length = self._line_search(step)
        self.point, self._cautious = self.point.moved(step, length), length < 0.5
        if self._cautious:
            # With heavy tails a sample misses the few rows that hold most of the curvature.
            self._damping, self._hessian_rows = min(100 * self._damping, _MOST_DAMPING), self.data.n
        self.state = self._survey(self.point, width)

    def _survey(self, point: Point, width: float) -> Survey:
        return survey(self.data, point, smoothed(self.composite.ramps, width), self._hessian_rows)

    def _regulariser(self, point: Point) -> float:
        composite = self.composite
        stand_in = is_ridge(composite) and composite.penalty.radius < np.inf
        return composite.regulariser(point) + stand_in * float(point.w @ point.w) / 2

    def _line_search(self, step: Point) -> float:
        point = self.point
        slope = slope_along(self.data, point, step, smoothed(self.composite.ramps, self.width))

        @cache
        def derivative(log_length: float) -> float:
            length = float(np.exp(log_length))
            near, far = (self._regulariser(point.moved(step, k * length)) for k in (0.99, 1.0))
            value = slope(length) + (far - near) / (0.01 * length)
            return 1.0 if math.isnan(value) else value

        if derivative(0.0) <= 0:
            return 1.0
        high, low = 0.0, -1.5
        while derivative(low) > 0:
            if low < -40:
                return 0.0
            high, low = low, 2 * low
        return float(np.exp(brentq(derivative, low, high, xtol=0.05, disp=False)))
