"""The Newton step: the penalty and constraints as they are, with a quadratic model of the loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg.lapack import dposv

from svmkit.backends.base import Backend
from svmkit.base.roots import rising_root
from svmkit.base.types import TINY, Array
from svmkit.conic.iterate import ConicCandidate
from svmkit.conic.problem import Problem
from svmkit.data.rows import Point
from svmkit.risk.objective import Risk
from svmkit.risk.penalties import LEAST_LENGTH
from svmkit.risk.problem import RiskProblem
from svmkit.risk.units import guess_frame_units, guess_score_unit
from svmkit.solvers.conic.residual_judge import ResidualJudge
from svmkit.solvers.conic.retry import Retry
from svmkit.solvers.interface import Context
from svmkit.solvers.reduction.interface import QuadraticModel

# log λ is sought to this accuracy, within this range.
_LOG_RIDGE_TOL, _LOG_RIDGE_RANGE = 0.01, 150.0
# At a λ of e to this power times the loss's curvature, w is 0 to rounding.
_LOG_RIDGE_AT_ZERO = 25.0
# A w outside its ball would seem better than the optimum, so there log λ must be this accurate.
_ON_BALL = 1e-11


@dataclass(frozen=True)
class StepProblem:
    """The frame of `problem` plus a `model` of its loss, with derivatives in (w, b, level)."""

    problem: RiskProblem
    model: QuadraticModel[Point]

    @cached_property
    def conic(self) -> Problem:
        """The model with the penalty and the constraints, as a small problem in the new point."""
        risk, point = self.problem.risk, self.model.point
        here = {"w": point.w, "b": np.array([point.b])}
        if risk.margin.variable:
            here[risk.margin.variable] = np.array([point.level - risk.margin.base])
        vector = np.concatenate(list(here.values()))
        H = self.model.hessian[: len(vector), : len(vector)]
        builder = risk.frame()
        builder.quadratic_cost(list(here), builder.sign * H, trusted=True)
        cost = builder.sign * (self.model.gradient[: len(vector)] - H @ vector)
        for name, part in zip(here, np.split(cost, len(point.w) + np.arange(2)), strict=False):
            builder.linear_cost(name, part)
        return builder.build()

    def minimise(self, backend: Backend, context: Context) -> Iterator[ConicCandidate | None]:
        # The model's curvature sets the units of f, whatever the objective's size.
        units = guess_frame_units(self.problem, guess_score_unit(self.problem, self.model.size))
        return Retry(backend, ResidualJudge(self.conic, units)).solve(self.conic, context)

    def point_of(self, found: ConicCandidate) -> Point:
        def values(name: str) -> Array:
            return found.iterate.x[self.conic.variable(name).span]

        margin, w = self.problem.risk.margin, values("w")
        level = values(margin.variable)[0] if margin.variable and margin.reward else margin.level(w)
        return Point(w, float(values("b")[0]), float(level))


def is_ridge(risk: Risk) -> bool:
    """Whether the step is a linear system, with no need of a backend."""
    return risk.penalty.ridge(1.0) is not None and not risk.is_coupled


def solve_ridge_step(risk: Risk, model: QuadraticModel[Point]) -> Point:
    """The step with λ‖w‖²/2 for the penalty, at the λ that suits the length of the new w."""
    w, penalty = model.point.w, risk.penalty
    d = len(w)
    H, gradient = model.hessian.copy(), model.gradient.copy()
    gradient[-1] -= risk.margin.reward
    for is_free, j in ((risk.intercept, d), (risk.margin.reward, d + 1)):
        if not is_free:
            H[j] = H[:, j] = gradient[j] = 0.0
            H[j, j] = 1.0

    @cache
    def step_at(ridge: float) -> Point:
        M, side = H.copy(), -gradient
        M.flat[: d * (d + 3) : d + 3] += ridge
        side[:d] -= ridge * w
        _, step, failed = dposv(M.T, side, overwrite_a=True)
        step = np.zeros(d + 2) if failed else step
        return Point(step[:d], step[d], step[d + 1])

    def suited(w: Array) -> float:
        return float(np.log(penalty.ridge(float(np.linalg.norm(w))) or 1.0))

    def mismatch(log_ridge: float) -> float:
        difference = log_ridge - suited(w + step_at(np.exp(log_ridge)).w)
        return difference if abs(difference) > _LOG_RIDGE_TOL else 0.0

    def room_in_ball(log_ridge: float) -> float:
        length = float(np.linalg.norm(w + step_at(np.exp(log_ridge)).w))
        return float(np.log(penalty.radius / max(length, LEAST_LENGTH)))

    if risk.has_firm_ball:
        # λ is the ball's multiplier, which is about the loss's gradient for each unit of radius.
        first = float(np.log(np.linalg.norm(gradient[:d]) / penalty.radius + LEAST_LENGTH))
        root = rising_root(
            room_in_ball, first, first - _LOG_RIDGE_RANGE, first + _LOG_RIDGE_RANGE, xtol=_ON_BALL
        )
        return step_at(np.exp(root))
    if penalty.ridge(1.0) == penalty.ridge(2.0):
        return step_at(penalty.ridge(1.0) or 0.0)
    highest = float(np.log(H.diagonal()[:d].max() + TINY)) + _LOG_RIDGE_AT_ZERO
    root = rising_root(
        mismatch, min(suited(w), highest), highest - _LOG_RIDGE_RANGE, highest, xtol=_LOG_RIDGE_TOL
    )
    step = step_at(np.exp(root))
    return step._replace(w=-w) if root == highest else step
