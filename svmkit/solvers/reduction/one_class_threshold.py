"""The one-class threshold ρ, placed on all the rows.

A band gives ρ only to the certificate's tolerance. Where many rows lie on the boundary, that is
enough to leave nearly all of them just outside it.
"""

from dataclasses import replace

import numpy as np

from svmkit.base.types import Array
from svmkit.data.chunks import Chunk
from svmkit.data.rows import Point
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.parts.ramps import Ramp
from svmkit.risk.problem import RiskProblem


def lower_threshold(problem: RiskProblem, found: RiskCandidate) -> RiskCandidate:
    """ρ lowered until the rows outside weigh at most νS, which lowers the objective."""
    data, primal = problem.data, found.evidence.primal
    point = primal.point
    (ramp,) = problem.risk.at(point.level).ramps
    allowed = problem.risk.margin.reward / ramp.cap
    outside = sum(data.map(_weigh_outside, point, ramp))
    if outside <= allowed:
        return found
    nearest = data.map(_pick_nearest_outside, point, ramp, outside - allowed)
    slack, weight = (np.concatenate(parts) for parts in zip(*nearest, strict=True))
    slack, weight = _cover_excess(slack, weight, outside - allowed)
    step = float(slack[-1])
    saved_loss = float(weight @ slack + (outside - weight.sum()) * step)
    level = point.level - step
    primal = replace(
        primal,
        point=point._replace(level=level),
        ends=((point.b, level),) * 2,
        objective=primal.objective + ramp.cap * (allowed * step - saved_loss),
    )
    iterate = replace(found.iterate, point=primal.point)
    return replace(found, iterate=iterate, evidence=replace(found.evidence, primal=primal))


def _weigh_outside(chunk: Chunk, point: Point, ramp: Ramp) -> float:
    return float(chunk.weight @ (ramp.excess(chunk.residual(point)) > 0))


def _pick_nearest_outside(
    chunk: Chunk, point: Point, ramp: Ramp, excess: float
) -> tuple[Array, Array]:
    slack = ramp.excess(chunk.residual(point))
    return _cover_excess(slack[slack > 0], chunk.weight[slack > 0], excess)


def _cover_excess(slack: Array, weight: Array, excess: float) -> tuple[Array, Array]:
    """The smallest distinct slacks, with their weights, that together weigh at least `excess`."""
    distinct, group = np.unique(slack, return_inverse=True)
    totals = np.bincount(group, weight)
    count = np.searchsorted(np.cumsum(totals), excess) + 1
    return distinct[:count], totals[:count]
