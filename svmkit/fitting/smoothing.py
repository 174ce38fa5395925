"""Passes over the rows for Newton's method on a loss whose kinks are rounded off."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from svmkit.core.matrices import dense, scaled
from svmkit.core.types import Array
from svmkit.fitting.data import Chunk, Data, systematic
from svmkit.formulations.losses import Ramp
from svmkit.formulations.rows import Point

_MOST_DENSE_ENTRIES = 2**20


def smoothed(ramps: tuple[Ramp, ...], width: float) -> tuple[Ramp, ...]:
    """A kink becomes a parabola of this width around it; a hard ramp gets this softness."""

    def smooth(ramp: Ramp) -> Ramp:
        if ramp.is_hard:
            return Ramp(ramp.cap, width, ramp.sign, ramp.offset)
        return Ramp(ramp.cap, width / ramp.cap, ramp.sign, ramp.offset - width / 2)

    return tuple(ramp if ramp.softness else smooth(ramp) for ramp in ramps)


@dataclass(frozen=True)
class Survey:
    """A smoothed loss at one point. Derivatives are in (w, b, level).

    The zone is the rows on a curved piece: `count` of them, with total curvature `stiffness`.
    `drift` is the gradient's derivative in log(width) while the zone stays the same.
    """

    value: float
    gradient: Array
    hessian: Array
    drift: Array
    count: int
    stiffness: float

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def survey(data: Data, point: Point, ramps: tuple[Ramp, ...], most: int) -> Survey:
    """Where the zone holds many more than `most` rows, the Hessian comes from a sample of them."""
    first, *others = data.map(_survey, point, ramps, most / data.n)
    return sum(others, first)


def _survey(chunk: Chunk, point: Point, ramps: tuple[Ramp, ...], share: float) -> Survey:
    r, weight = chunk.residual(point), chunk.weight
    value, pulls, zones = 0.0, [], []
    for ramp in ramps:
        u = ramp.excess(r)
        a = u / ramp.softness
        zone = np.flatnonzero((a > 0) & (a < ramp.cap))
        np.clip(a, 0.0, ramp.cap, out=a)
        pull = weight * a
        value += float(pull @ u - ramp.softness / 2 * (pull @ a))
        pulls.append(pull if ramp.sign > 0 else -pull)
        zone = zone[weight[zone] > 0]
        middle = ramp.cap / 2 if ramp.cap < np.inf else 0.0
        zones.append(
            (zone, weight[zone] / ramp.softness, ramp.sign * (middle * weight[zone] - pull[zone]))
        )
    zone, curvature, drift = (np.concatenate(parts) for parts in zip(*zones, strict=True))
    alpha = sum(pulls[1:], pulls[0])
    signed = alpha * chunk.y if chunk.signed else alpha
    if len(zone) < len(r) / 8 and all(ramp.cap == np.inf for ramp in ramps) and len(ramps) == 1:
        v = signed[zone] @ chunk.take(zone).X
    else:
        v = chunk.weighted_sum(signed)
    gradient = np.concatenate([-v, [-signed.sum(), alpha.sum()]])

    count, most = len(zone), int(share * len(r)) + 200
    if count > 2 * most:
        drawn, weights = systematic(curvature, most, chunk.start)
        zone, drift, curvature = zone[drawn], drift[drawn] * weights / curvature[drawn], weights
    return Survey(
        float(value),
        gradient,
        *_second_order(chunk, zone, curvature, drift),
        count,
        float(curvature.sum()),
    )


def _second_order(chunk: Chunk, zone: Array, curvature: Array, drift: Array) -> tuple[Array, Array]:
    rows = chunk.take(zone)
    X, d, sign = rows.X, rows.X.shape[1], rows.sign * np.ones(len(zone))
    if sp.issparse(X) and X.shape[0] * d < min(_MOST_DENSE_ENTRIES, 40 * X.nnz + 20_000):
        X = X.toarray()
    root = scaled(X, np.sqrt(curvature))
    on_x = np.array([curvature, -curvature * sign, -drift * sign]) @ X
    hessian = np.empty((d + 2, d + 2))
    hessian[:d, :d] = dense(root.T @ root)
    hessian[d:, :d], hessian[:d, d:] = on_x[:2], on_x[:2].T
    hessian[d, d] = hessian[d + 1, d + 1] = curvature.sum()
    hessian[d, d + 1] = hessian[d + 1, d] = -curvature @ sign
    return hessian, np.concatenate([on_x[2], [-drift @ sign, drift.sum()]])


def slope(chunk: Chunk, point: Point, step: Point, ramps: tuple[Ramp, ...], length: float) -> float:
    """The derivative of the loss along `step`, at point + length · step."""
    moved = chunk.scores(step.w) + step.b
    change = step.level - chunk.y * moved if chunk.signed else -moved
    r = chunk.residual(point) + length * change
    change *= chunk.weight
    return float(sum(ramp.sign * (ramp.slope(ramp.excess(r)) @ change) for ramp in ramps))
