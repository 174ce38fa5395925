"""Regression targets so far out that their loss swamps the objective.

Beyond its last kink the loss is linear, so moving such a target nearer changes the objective by a
constant and leaves the optimum where it is. The fit is made, and certified, without that constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.types import Array
from svmkit.data.chunks import Chunk, ChunkedData
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, best_of

# The window's first radius, in spreads of y, and the factor by which it grows.
_SPREADS = 30.0
# It is also this many times as far out as the loss's last kink, beyond which the loss is linear.
_KINKS = 4
# Clipping may cost a second fit, so it waits until far targets outweigh the others by this much.
_SWAMPING = 3.0


@dataclass(frozen=True)
class ClippingTargets(RiskSolver):
    """`inner` on targets held to a window, which widens while the model nears its ends."""

    inner: RiskSolver

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        data, window = problem.data, _Window.first(problem)
        # A sphere's far target belongs to a far row, whose pull on the centre is no constant.
        while not problem.risk.margin.encloses and window.is_swamped(data):
            clipped = replace(problem, data=data.clip_targets(*window.ends))
            found = best_of(self.inner.solve(clipped, context, start), context.tol)
            if found is None:
                yield None
                return
            reaches, losses = zip(*data.map(window.inspect, found.iterate), strict=True)
            # Within half the radius, every clipped row is well beyond the loss's last kink.
            reach = max(reaches) + abs(problem.risk.at(found.iterate.point.level).lift)
            if reach <= window.radius / 2:
                yield _with_constant(found, sum(losses))
                return
            window = replace(window, radius=_SPREADS * reach)
        yield from self.inner.solve(problem, context, start)


@dataclass(frozen=True)
class _Window:
    """±radius around the centred targets' 0. The loss ends with these slopes below and above."""

    radius: float
    slope_below: float
    slope_above: float

    @staticmethod
    def first(problem: RiskProblem) -> "_Window":
        ramps = problem.risk.ramps
        last_kink = max(
            abs(ramp.offset) + (ramp.cap * ramp.softness if ramp.cap < np.inf else 0.0)
            for ramp in ramps
        )
        below, above = (sum(ramp.cap for ramp in ramps if ramp.sign == sign) for sign in (-1, 1))
        radius = max(_SPREADS * problem.statistics.y_spread, _KINKS * last_kink)
        return _Window(radius, below, above)

    @property
    def ends(self) -> tuple[float, float]:
        """A side on which the loss keeps curving is left open."""
        low = -self.radius if self.slope_below < np.inf else -np.inf
        high = self.radius if self.slope_above < np.inf else np.inf
        return low, high

    def excess(self, y: Array) -> Array:
        return np.asarray(y - np.clip(y, *self.ends))

    def is_swamped(self, data: ChunkedData) -> bool:
        beyond, within = np.sum(data.map(self._distances), axis=0)
        return bool(beyond > _SWAMPING * within)

    def _distances(self, chunk: Chunk) -> tuple[float, float]:
        beyond, within = np.abs(self.excess(chunk.y)), np.minimum(np.abs(chunk.y), self.radius)
        return float(chunk.weight @ beyond), float(chunk.weight @ within)

    def inspect(self, chunk: Chunk, iterate: RiskIterate) -> tuple[float, float]:
        """How far the model reaches towards the clipped targets, and the loss that was cut off."""
        excess = self.excess(chunk.y)
        far = np.flatnonzero(excess * chunk.weight)
        side = np.sign(excess[far])
        predicted = -iterate.residuals(replace(chunk, y=np.zeros(len(excess))))[far]
        slopes = np.where(side > 0, self.slope_above, self.slope_below)
        loss = chunk.weight[far] @ (slopes * np.abs(excess[far]))
        return float((side * predicted).max(initial=0.0)), float(loss)


def _with_constant(found: RiskCandidate, constant: float) -> RiskCandidate:
    gap = found.evidence
    return replace(found, evidence=gap.shifted(constant, constant, gap.certificate(0.0).gap))
