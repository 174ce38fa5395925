"""The convex problem that touches a penalty plus a loss at one point, and how it compares."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Array
from svmkit.data.chunks import Chunk
from svmkit.risk.iterate import PerRow
from svmkit.risk.losses import SquaredError
from svmkit.risk.nonconvex_losses import Majorant, NonConvexLoss
from svmkit.risk.objective import Parts
from svmkit.risk.problem import RiskProblem

# A user's function may lose this share of its size to rounding.
_ROUNDING = 1e4 * EPS
# A loss that never reaches 0, as the logistic one, is lost in rounding at this margin.
_FAR_LEVEL = 40.0


class NoMajorantError(DataError):
    """A row's loss lies above what should have been its majorant."""


class Sums(NamedTuple):
    """Weighted sums over the rows, at a point, under a tangent that may touch elsewhere."""

    loss: float
    convex_loss: float
    slack: float
    """How far the tangent lies above the loss."""
    moved: float
    """The squared distance of the residuals from those at which it touches."""
    gradient: float
    """The squared distance from there to the tangent's targets, which grows with the slope."""


@dataclass(frozen=True)
class Tangent:
    """Of `parts` at the weights `w` and these `residuals`. With None, the loss is its ramps."""

    parts: Parts
    w: Array
    residuals: PerRow | None

    @cached_property
    def loss(self) -> NonConvexLoss | None:
        return self.parts.loss if isinstance(self.parts.loss, NonConvexLoss) else None

    def apply(self, problem: RiskProblem) -> RiskProblem:
        """`problem` is that of the ramps, on the rows with their own weights."""
        if not self.parts.penalty.is_convex:
            risk = replace(problem.risk, penalty=self.parts.penalty.majorise(self.w))
            problem = replace(problem, risk=risk)
        if self.loss is None or self.residuals is None:
            return problem
        if self.loss.moves_targets:
            return _with_targets(problem, self.aim)
        is_left = np.any(problem.data.map(self._find_weighed), axis=0)
        risk = problem.risk
        if is_left.all() or (
            is_left.any() and not (risk.intercept and risk.constraints.holds_zero)
        ):
            return problem.with_weights(self.weigh)
        if not risk.constraints.holds_zero:
            raise DataError(f"Every row is beyond the point at which {self.loss!r} levels off.")
        # With a class left out, a constant has no loss. A fit to it as the target has that optimum.
        level = 1.0 if not self.loss.add_ramps(np.zeros(1)).any() else _FAR_LEVEL
        constant = level * (float(is_left[-1]) - float(is_left[0]))
        problem = replace(problem, risk=replace(risk, loss=SquaredError()))
        return _with_targets(problem, partial(_aim_at, constant))

    def weigh(self, chunk: Chunk) -> Array:
        return chunk.weight * self._majorise(chunk).factor

    def add_up(self, chunk: Chunk, residuals: PerRow) -> Sums:
        """Raises `NoMajorantError` if some row's loss lies above its tangent."""
        present, ramps = chunk.weight > 0, self.parts.loss.ramps()
        r, weight, loss = residuals(chunk)[present], chunk.weight[present], self.loss
        if loss is None:
            total = sum(ramp.total(r, weight) for ramp in ramps if ramp.cap)
            return Sums(total, total, 0.0, 0.0, 0.0)
        value = loss.measure(r)
        if self.residuals is None:
            return Sums(
                float(weight @ value), float(weight @ loss.add_ramps(r)), np.inf, np.inf, 1.0
            )
        touching = self.residuals(chunk)[present]
        (factor, shift), before = loss.majorise(touching), loss.measure(touching)
        convex, convex_before = (factor * loss.add_ramps(each - shift) for each in (r, touching))
        slack = (convex - convex_before) - (value - before)
        size = np.abs(value) + np.abs(before) + convex + convex_before + loss.add_ramps(np.ones(1))
        for k in np.flatnonzero(slack < -_ROUNDING * size)[:1]:
            raise NoMajorantError(loss.explain_excess(touching[k], r[k]))
        terms = value, convex, slack, (r - touching) ** 2, (touching - shift) ** 2
        return Sums(*(float(weight @ term) for term in terms))

    def _find_weighed(self, chunk: Chunk) -> list[bool]:
        """For each class, or for all rows, whether any has weight."""
        return [bool(group.any()) for group in replace(chunk, weight=self.weigh(chunk)).groups()]

    def _majorise(self, chunk: Chunk) -> Majorant:
        if self.loss is None or self.residuals is None:
            return Majorant()
        return self.loss.majorise(self.residuals(chunk))

    def aim(self, chunk: Chunk) -> Array:
        """The f at which a row's residual 1 - y f equals its shift."""
        return chunk.y * (1 - self._majorise(chunk).shift)


def _with_targets(problem: RiskProblem, targets: PerRow) -> RiskProblem:
    data = problem.data.with_targets(targets)
    return replace(problem, data=data, totals=problem.totals.sum(keepdims=True))


def _aim_at(constant: float, chunk: Chunk) -> Array:
    return np.full(len(chunk.y), constant)
