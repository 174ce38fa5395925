"""Regression targets so far out that their loss swamps the objective.

Beyond its last kink the loss is linear. So while the model stays well short of such a target, the
loss on the rest of the way is a constant.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.base.types import Array
from svmkit.data.chunks import Chunk, ChunkedData
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem

# A window's radius is this many times the spread of y, or the reach of a model that outgrew one.
_SPREADS = 30.0
# It is also this many times as far out as the loss's last kink, beyond which the loss is linear.
_KINKS = 4
# Clipping may cost a second fit, so targets count as far only if they outweigh the others so much.
_SWAMPING = 3.0


@dataclass(frozen=True)
class FarTargets:
    """Those beyond ±radius from the centred targets' 0. The loss ends with these slopes."""

    radius: float
    slope_below: float
    slope_above: float

    @property
    def window(self) -> tuple[float, float]:
        """The range of the other targets. A side on which the loss keeps curving is left open."""
        low = -self.radius if self.slope_below < np.inf else -np.inf
        high = self.radius if self.slope_above < np.inf else np.inf
        return low, high

    def measure(self, problem: RiskProblem, iterate: RiskIterate) -> tuple[float, float]:
        """How far the model reaches towards these targets, and their loss beyond the window."""
        reaches, losses = zip(*problem.data.map(self._measure, iterate), strict=True)
        return max(reaches) + abs(problem.risk.at(iterate.point.level).lift), sum(losses)

    def are_beyond(self, reach: float) -> bool:
        """Within half the radius, a model leaves the window's ends well beyond the last kink."""
        return reach <= self.radius / 2

    def swamp(self, data: ChunkedData) -> bool:
        beyond, within = np.sum(data.map(self._sum_distances), axis=0)
        return bool(beyond > _SWAMPING * within)

    def describe(self, problem: RiskProblem) -> str:
        return (
            f"The targets over {self.radius:.3g} from the median have a loss that no model "
            "can lower, and the gap is taken on the little that is left. Bring them nearer."
        )

    def _excess(self, y: Array) -> Array:
        return np.asarray(y - np.clip(y, *self.window))

    def _sum_distances(self, chunk: Chunk) -> tuple[float, float]:
        beyond, within = np.abs(self._excess(chunk.y)), np.minimum(np.abs(chunk.y), self.radius)
        return float(chunk.weight @ beyond), float(chunk.weight @ within)

    def _measure(self, chunk: Chunk, iterate: RiskIterate) -> tuple[float, float]:
        excess = self._excess(chunk.y)
        far = np.flatnonzero(excess * chunk.weight)
        side = np.sign(excess[far])
        predicted = iterate.scores(chunk)[far] + iterate.point.b
        slopes = np.where(side > 0, self.slope_above, self.slope_below)
        loss = chunk.weight[far] @ (slopes * np.abs(excess[far]))
        return float((side * predicted).max(initial=0.0)), float(loss)


def find_far_targets(problem: RiskProblem, reach: float = 0.0) -> FarTargets | None:
    """Those that lie far beyond the others and beyond `reach`, if they swamp the rest."""
    ramps = problem.risk.ramps
    # A sphere's far target belongs to a far row, whose gradient in the centre is no constant.
    if problem.data.signed or problem.risk.margin.encloses:
        return None
    if all(ramp.cap == np.inf for ramp in ramps):
        return None
    last_kink = max(
        abs(ramp.offset) + (ramp.cap * ramp.softness if ramp.cap < np.inf else 0.0)
        for ramp in ramps
    )
    below, above = (sum(ramp.cap for ramp in ramps if ramp.sign == sign) for sign in (-1, 1))
    radius = max(_SPREADS * max(problem.statistics.y_spread, reach), _KINKS * last_kink)
    targets = FarTargets(radius, below, above)
    return targets if targets.swamp(problem.data) else None


def find_unreached_targets(
    problem: RiskProblem, iterate: RiskIterate
) -> tuple[FarTargets, float] | None:
    """The far targets that this model stays well short of, and the constant in their loss."""
    reach = 0.0
    while (targets := find_far_targets(problem, reach)) is not None:
        reach, constant = targets.measure(problem, iterate)
        if targets.are_beyond(reach):
            return targets, constant
        if not np.isfinite(reach):
            break
    return None


def mark_far_targets(problem: RiskProblem) -> Array:
    """Whether each of the problem's `rows` may count as far, under any loss."""
    return np.asarray(np.abs(problem.rows.y) > _SPREADS * problem.statistics.y_spread)
