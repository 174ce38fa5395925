"""Damped Newton steps on a risk whose loss is smoothed over a width."""

import math
from functools import cache

import numpy as np
from scipy.optimize import brentq

from svmkit.backends.base import Backend
from svmkit.base.types import Array
from svmkit.data.chunks import ChunkedData
from svmkit.data.rows import Point
from svmkit.risk.problem import RiskProblem
from svmkit.risk.ramps import Ramp
from svmkit.solvers.interface import Context
from svmkit.solvers.reduction.newton_step import QuadraticModel, is_ridge, ridge_step
from svmkit.solvers.reduction.smoothed_loss import Survey, slope_along, smooth, survey

# In rows of the zone. Damping rises when steps overshoot, as they do on rare features.
_LEAST_DAMPING, _MOST_DAMPING = 1e-3, 0.3
# Without a zone, the Hessian is only kept from being singular.
_SLIGHT_DAMPING = 1e-9
# A line search gives up below a length of e to this power.
_SHORTEST_LOG_STEP = -40


class Newton:
    """The iterate `point` on `data`, with the `survey` of the smoothed loss there.

    `data` is the problem's own, a sample of it, or a band.
    """

    def __init__(
        self,
        problem: RiskProblem,
        data: ChunkedData,
        backend: Backend,
        context: Context,
        point: Point,
        width: float,
        *,
        exact: bool = False,
    ) -> None:
        """Unless `exact`, the Hessian of a kinked loss on dense rows may come from a sample."""
        self.problem, self.data, self.backend, self.context = problem, data, backend, context
        self.risk, self.point, self.width = problem.risk, point, width
        exact = exact or self.risk.is_smooth or data.is_sparse
        self._hessian_rows = data.n if exact else 30 * data.d + 1000
        self._damping, self._is_cautious = _LEAST_DAMPING, False
        self.survey = self._survey_at(point)

    @property
    def _has_zone(self) -> bool:
        return self.width > self.risk.narrowest_bend and not self.risk.must_separate

    @property
    def tolerance(self) -> float:
        """The decrement at which a step moves the rows by a small part of the zone's width."""
        survey = self.survey
        if not self._has_zone:
            return (1e-9 if self.risk.is_smooth else 0.05) * survey.value
        in_zone = 0.02 * survey.stiffness * self.width**2
        # On separable data the objective may be far below the cost of one row, or even 0.
        return min(in_zone, 0.05 * self._size + 1e-3 * in_zone / max(survey.count, 1))

    def model(self, width: float) -> QuadraticModel:
        """The loss near the point. At a new width, its minimum follows the optimum's path."""
        gradient = self.survey.gradient + self.survey.drift * (width / self.width - 1)
        return QuadraticModel(
            self.problem, self.point, self._damped_hessian(), gradient, self._size
        )

    def step(self, width: float) -> tuple[Point, float]:
        """The step to the model's minimum, and its decrement."""
        model = self.model(width)
        if is_ridge(self.risk):
            step = ridge_step(model)
        else:
            # A guess needs no accuracy, so the first point will do.
            found = next(filter(None, model.minimise(self.backend, self.context)), None)
            step = (model.point_of(found) if found else self.point).move(self.point, -1.0)
        vector = np.append(step.w, [step.b, step.level])
        return step, float(vector @ model.hessian @ vector)

    def advance(self, step: Point, width: float) -> None:
        """Take the whole step if that lowers the objective; otherwise search along it."""
        before, self.width = self._regulariser(self.point) + self.survey.value, width
        if not self._is_cautious:
            trial = self.point.move(step)
            survey = self._survey_at(trial)
            if self._regulariser(trial) + survey.value < before:
                self.point, self.survey = trial, survey
                self._damping = max(self._damping / 1.5, _LEAST_DAMPING)
                return
        length = self._search_line(step)
        self.point, self._is_cautious = self.point.move(step, length), length < 0.5
        if self._is_cautious:
            self._damping = min(100 * self._damping, _MOST_DAMPING)
            # With heavy tails a sample misses the few rows that hold most of the curvature.
            self._hessian_rows = self.data.n
        self.survey = self._survey_at(self.point)

    @property
    def _size(self) -> float:
        """The magnitude of the objective's terms."""
        return abs(self._regulariser(self.point)) + self.survey.value

    def _damped_hessian(self) -> Array:
        """Kept definite, by a share of one row's curvature, where the zone holds too few rows."""
        survey, statistics = self.survey, self.problem.statistics
        if survey.count:
            one_row = survey.stiffness / survey.count
        else:
            stiffest = min(ramp.softness for ramp in smooth(self.risk.ramps, self.width))
            one_row = statistics.row_weight / stiffest
        damping = one_row * (self._damping if self._has_zone else _SLIGHT_DAMPING)
        hessian = survey.hessian.copy()
        floor = damping * np.append(statistics.spread**2, [1, 1])
        hessian.flat[:: len(hessian) + 1] += 1e-13 * hessian.diagonal() + floor
        return hessian

    def _survey_at(self, point: Point) -> Survey:
        return survey(self.data, point, self._ramps_at(point), self._hessian_rows)

    def _ramps_at(self, point: Point) -> tuple[Ramp, ...]:
        return smooth(self.risk.at(point.level).ramps, self.width)

    def _regulariser(self, point: Point) -> float:
        """In ridge steps, ½‖w‖² stands in for the ball of a hard form."""
        risk = self.risk
        has_stand_in = is_ridge(risk) and risk.penalty.radius < np.inf and risk.must_separate
        return self.risk.regulariser(point) + has_stand_in * float(point.w @ point.w) / 2

    def _search_line(self, step: Point) -> float:
        """The length in [0, 1] at which the objective stops falling."""
        point = self.point
        loss_slope = slope_along(self.data, point, step, self._ramps_at(point))

        @cache
        def slope(log_length: float) -> float:
            length = float(np.exp(log_length))
            near, far = (self._regulariser(point.move(step, k * length)) for k in (0.99, 1.0))
            value = loss_slope(length) + (far - near) / (0.01 * length)
            return 1.0 if math.isnan(value) else value

        if slope(0.0) <= 0:
            return 1.0
        high, low = 0.0, -1.5
        while slope(low) > 0:
            if low < _SHORTEST_LOG_STEP:
                return 0.0
            high, low = low, 2 * low
        return float(np.exp(brentq(slope, low, high, xtol=0.05, disp=False)))
