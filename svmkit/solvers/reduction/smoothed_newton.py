"""Damped Newton steps on a frame plus terms that are smoothed over a width."""

import math
import sys
from functools import cache
from typing import Generic

import numpy as np
import scipy

from svmkit.base.types import Array
from svmkit.conic.checks.residuals import ROUNDING
from svmkit.solvers.reduction.interface import (
    Derivatives,
    Frame,
    P,
    QuadraticModel,
    TermBand,
    Terms,
)

# Damping adds this share of one typical term's curvature to the Hessian. It eases by one factor
# after a full step, and rises by another when a step overshoots, as it does on rare features.
_LEAST_DAMPING, _MOST_DAMPING = 1e-3, 0.3
_EASING, _STIFFENING = 1.5, 100
# Without a zone, the Hessian is only kept from being singular.
_SLIGHT_DAMPING = 1e-9
# A sample of so many terms for each variable, and so many more, gives a good enough Hessian.
_HESSIAN_TERMS_PER_VARIABLE, _FURTHER_HESSIAN_TERMS = 30, 1000
# Shares of the objective that a last step may gain: for a mere guess, and for a smooth loss, whose
# continuation has to end near the optimum.
_ROUGH_GAIN, _ACCURATE_GAIN = 0.05, 1e-9
# A last step moves the zone's terms by a mean square of this share of the squared width.
_SETTLED_MOVE = 0.02
# However small the objective, a step that gains this share of what one term may is negligible.
_SHARE_OF_ONE_TERM = 1e-3
# The line search is over the log of the length: its first try, where it gives up, and its accuracy.
_FIRST_LOG_STEP, _SHORTEST_LOG_STEP, _LOG_STEP_TOL = -1.5, -40, 0.05
# A frame gives only its value, so its slope is a difference over this share of the length.
_DIFFERENCE = 0.01


class Newton(Generic[P]):
    """The iterate `point`, with the `derivatives` of the smoothed terms there."""

    def __init__(
        self, frame: Frame[P], terms: Terms[P], point: P, width: float, *, exact: bool = False
    ) -> None:
        """Unless `exact`, the Hessian of kinked terms may come from a sample."""
        self.frame, self.terms, self.point, self.width = frame, terms, point, width
        exact = exact or frame.is_smooth or terms.has_rare_features
        sampled = _HESSIAN_TERMS_PER_VARIABLE * frame.d + _FURTHER_HESSIAN_TERMS
        self._hessian_terms = sys.maxsize if exact else sampled
        self._damping, self._is_cautious = _LEAST_DAMPING, False
        self.derivatives = self._differentiate_at(point)
        self.band: TermBand[P] | None = None
        """The band at `point` and `width`, if the derivatives came from one."""

    @property
    def _has_zone(self) -> bool:
        return self.width > self.frame.narrowest_bend and not self.frame.is_hard

    @property
    def tolerance(self) -> float:
        """The decrement at which a step moves the terms by a small part of the zone's width."""
        derivatives = self.derivatives
        if not self._has_zone:
            return (_ACCURATE_GAIN if self.frame.is_smooth else _ROUGH_GAIN) * derivatives.value
        in_zone = _SETTLED_MOVE * derivatives.stiffness * self.width**2
        # On separable data the objective may be far below the cost of one term, or even 0.
        return min(
            in_zone,
            _ROUGH_GAIN * self._size + _SHARE_OF_ONE_TERM * in_zone / max(derivatives.count, 1),
        )

    def model(self, width: float) -> QuadraticModel[P]:
        """The terms near the point. At a new width, its minimum follows the optimum's path."""
        gradient = self.derivatives.gradient + self.derivatives.drift * (width / self.width - 1)
        return QuadraticModel(self.point, self._damped_hessian(), gradient, self._size)

    def step(self, width: float) -> tuple[P, float]:
        """The step to the model's minimum, and its decrement."""
        model = self.model(width)
        step = self.frame.step(model)
        vector = self.frame.flatten(step)
        decrement, frame = float(vector @ model.hessian @ vector), self.frame
        if frame.is_smooth and not self.derivatives.count:
            # With every term on a straight piece, only the slope shows what the step gains.
            rise = frame.value(self.point.move(step)) - frame.value(self.point)
            decrement = max(decrement, -float(model.gradient @ vector) - rise)
        return step, decrement

    def advance(self, step: P, width: float, *, cuts_band: bool = False) -> None:
        """Take the whole step if that lowers the objective; otherwise search along it.

        With `cuts_band`, one pass gives both the band at the step's end and the derivatives there.
        """
        before, self.width = self.frame.value(self.point) + self.derivatives.value, width
        self.band = None
        if not self._is_cautious:
            trial = self.point.move(step)
            band = self.terms.cut_band(trial, width) if cuts_band else None
            derivatives = (band.terms if band else self.terms).differentiate(
                trial, width, self._hessian_terms
            )
            if self.frame.value(trial) + derivatives.value < before:
                self.point, self.derivatives, self.band = trial, derivatives, band
                self._damping = max(self._damping / _EASING, _LEAST_DAMPING)
                return
        length = self._search_line(step)
        self.point, self._is_cautious = self.point.move(step, length), length < 0.5
        if self._is_cautious:
            self._damping = min(_STIFFENING * self._damping, _MOST_DAMPING)
            # With heavy tails a sample misses the few terms that hold most of the curvature.
            self._hessian_terms = sys.maxsize
        self.derivatives = self._differentiate_at(self.point)

    @property
    def _size(self) -> float:
        """The magnitude of the objective's terms."""
        return abs(self.frame.value(self.point)) + self.derivatives.value

    def _damped_hessian(self) -> Array:
        """Kept definite, by a share of one term's curvature, where the zone holds too few terms."""
        derivatives, frame = self.derivatives, self.frame
        one = (
            derivatives.stiffness / derivatives.count
            if derivatives.count
            else frame.guess_curvature(self.width)
        )
        hessian = derivatives.hessian.copy()
        # So that rounding cannot make it indefinite.
        hessian.flat[:: len(hessian) + 1] *= 1 + ROUNDING
        frame.damp(hessian, one * (self._damping if self._has_zone else _SLIGHT_DAMPING))
        return hessian

    def _differentiate_at(self, point: P) -> Derivatives:
        return self.terms.differentiate(point, self.width, self._hessian_terms)

    def _search_line(self, step: P) -> float:
        """The length in [0, 1] at which the objective stops falling."""
        point = self.point
        terms_slope = self.terms.slope_along(point, step, self.width)

        @cache
        def slope(log_length: float) -> float:
            length = float(np.exp(log_length))
            near = self.frame.value(point.move(step, (1 - _DIFFERENCE) * length))
            far = self.frame.value(point.move(step, length))
            value = terms_slope(length) + (far - near) / (_DIFFERENCE * length)
            return 1.0 if math.isnan(value) else value

        if slope(0.0) <= 0:
            return 1.0
        high, low = 0.0, _FIRST_LOG_STEP
        while slope(low) > 0:
            if low < _SHORTEST_LOG_STEP:
                return 0.0
            high, low = low, 2 * low
        return float(
            np.exp(scipy.optimize.brentq(slope, low, high, xtol=_LOG_STEP_TOL, disp=False))
        )
