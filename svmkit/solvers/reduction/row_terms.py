"""The structured problem as a frame and terms: its penalty and constraints, and its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.types import Array
from svmkit.data.chunks import ChunkedData, LocalData
from svmkit.data.rows import Point
from svmkit.data.sampling import draw_sample
from svmkit.risk.parts.ramps import Ramp
from svmkit.risk.problem import RiskProblem
from svmkit.risk.units import guess_score_unit
from svmkit.solvers.interface import Context
from svmkit.solvers.reduction.band import Band
from svmkit.solvers.reduction.crossings import find_crossings
from svmkit.solvers.reduction.interface import (
    FIRST_WIDTH,
    HARD_STIFFNESS,
    LEAST_UNIT_SHARE,
    Derivatives,
    Frame,
    QuadraticModel,
    TermBand,
    Terms,
)
from svmkit.solvers.reduction.newton_step import StepProblem, is_ridge, solve_ridge_step
from svmkit.solvers.reduction.smoothed_loss import differentiate, slope_along, smooth


class RiskFrame(Frame[Point]):
    """Derivatives are in (w, b, level)."""

    def __init__(self, problem: RiskProblem, backend: Backend, context: Context) -> None:
        self.problem, self.backend, self.context = problem, backend, context
        self.risk = risk = problem.risk
        self.d, self.unit = problem.data.d, guess_score_unit(problem)
        self.needs_backend, self.narrowest_bend = not is_ridge(risk), risk.narrowest_bend
        self.is_smooth, self.is_hard = risk.is_smooth, risk.must_separate
        w = np.zeros(self.d) if problem.allowed_w is None else problem.allowed_w
        self.origin = Point(w, 0.0, risk.margin.level(w))
        self.first_width = FIRST_WIDTH * self.unit
        if self.is_hard:
            spread = np.median(problem.statistics.spread)
            self.first_width = spread**2 * problem.totals.sum() / HARD_STIFFNESS

    def value(self, point: Point) -> float:
        """In ridge steps, ½‖w‖² stands in for the ball of a hard form."""
        risk = self.risk
        has_stand_in = not self.needs_backend and risk.fills_ball
        return risk.regulariser(point) + has_stand_in * float(point.w @ point.w) / 2

    def step(self, model: QuadraticModel[Point]) -> Point:
        if not self.needs_backend:
            return solve_ridge_step(self.risk, model)
        posed = StepProblem(self.problem, model)
        found = next(filter(None, posed.minimise(self.backend, self.context)), None)
        return (posed.point_of(found) if found else model.point).move(model.point, -1.0)

    def flatten(self, point: Point) -> Array:
        return np.append(point.w, [point.b, point.level])

    def damp(self, hessian: Array, curvature: float) -> None:
        squares = np.append(self.problem.statistics.spread**2, [1, 1])
        hessian.flat[:: len(hessian) + 1] += curvature * squares

    def guess_curvature(self, width: float) -> float:
        stiffest = min(ramp.softness for ramp in smooth(self.risk.ramps, width))
        return self.problem.statistics.row_weight / stiffest

    def unit_at(self, point: Point) -> float:
        if not self.risk.margin.sets_unit:
            return self.unit
        return max(abs(point.level), LEAST_UNIT_SHARE * self.unit)


class RowTerms(Terms[Point]):
    """The problem's loss on `data`, which is its own, a sample of it, or a band."""

    has_exact_bands = True

    def __init__(self, problem: RiskProblem, data: ChunkedData) -> None:
        self.problem, self.data = problem, data
        self.n, self.is_local, self.has_rare_features = data.n, data.is_local, data.is_sparse
        embedded = problem.embedded
        self.is_computed = bool(embedded and embedded.rows.is_local and not data.is_local)

    def differentiate(self, point: Point, width: float, most: int) -> Derivatives:
        return differentiate(self.data, point, self._ramps_at(point, width), min(most, self.n))

    def slope_along(self, point: Point, step: Point, width: float) -> Callable[[float], float]:
        return slope_along(self.data, point, step, self._ramps_at(point, width))

    def sample(self, size: int) -> "RowTerms":
        return RowTerms(self.problem, LocalData(draw_sample(self.data, self.problem.totals, size)))

    def cut_band(self, point: Point, width: float) -> "RowBand":
        return RowBand(self, Band.within(self.problem.risk, self.data, point, width))

    def _ramps_at(self, point: Point, width: float) -> tuple[Ramp, ...]:
        return smooth(self.problem.risk.at(point.level).ramps, width)


@dataclass
class RowBand(TermBand[Point]):
    """A `Band`, with the rows that it was cut from."""

    whole: RowTerms
    band: Band

    def __post_init__(self) -> None:
        self.point, self.width = self.band.pieces.point, self.band.pieces.width

    @cached_property
    def terms(self) -> RowTerms:  # type: ignore[override]
        return RowTerms(self.whole.problem, LocalData(self.band.rows))

    def movement(self, origin: Point, point: Point) -> float:
        return self.band.movement(origin, point)

    def find_crossings(self, point: Point) -> Array:
        return find_crossings(self.whole.data, self.band, point).numbers

    def grown(self, numbers: Array) -> "RowBand":
        return RowBand(self.whole, self.band.grown(self.whole.data, numbers))
