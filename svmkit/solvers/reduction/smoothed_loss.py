"""Passes over the rows for Newton's method on a loss whose kinks are rounded off."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import scale_matrix
from svmkit.base.linalg.products import multiply_columns
from svmkit.base.types import Array
from svmkit.data.chunks import Chunk, ChunkedData
from svmkit.data.rows import Point
from svmkit.data.sampling import draw_systematically
from svmkit.risk.parts.ramps import Ramp
from svmkit.solvers.reduction.interface import Derivatives

# Sparse rows in the zone are made dense up to this size, unless that is far more than they store.
_MOST_DENSE_ZONE = 2**20
# A sample from a chunk has at least this many rows, however small the chunk is.
_FEWEST_DRAWN = 200
# Beyond this many, a line search works on a sample of the rows that bend the loss.
_MOST_SEARCHED_ROWS = 500_000


def smooth(ramps: tuple[Ramp, ...], width: float) -> tuple[Ramp, ...]:
    """Each kink, and each bend that is narrower, rounded off over this width."""
    return tuple(
        ramp if ramp.softness and ramp.bend >= width else ramp.smoothed(width) for ramp in ramps
    )


def differentiate(
    data: ChunkedData, point: Point, ramps: tuple[Ramp, ...], most: int
) -> Derivatives:
    """Where the zone holds many more than `most` rows, the Hessian comes from a sample of them."""
    # A band has no rows at all if every loss is 0.
    first, *others = data.map(_differentiate_chunk, point, ramps, most / max(data.n, 1))
    return sum(others, first)


class _Zone(NamedTuple):
    """A chunk's rows on a curved piece, with each one's curvature and its share of the drift."""

    positions: Array
    curvature: Array
    drift: Array
    side: Array
    """The sign of each one's ramp."""


def _differentiate_chunk(
    chunk: Chunk, point: Point, ramps: tuple[Ramp, ...], share: float
) -> Derivatives:
    r = chunk.residual(point)
    values, alphas, zones = zip(
        *(_differentiate_ramp(ramp, r, chunk) for ramp in ramps), strict=True
    )
    alpha = sum(alphas[1:], alphas[0])
    zone = _Zone(*map(np.concatenate, zip(*zones, strict=True)))
    count = len(zone.positions)

    beta = alpha * chunk.y if chunk.signed else alpha
    if len(ramps) == 1 and ramps[0].cap == np.inf and count < len(r) / 8:
        # Without a cap only the zone has multipliers, and here it is small.
        v = beta[zone.positions] @ chunk.take(zone.positions).X
    else:
        v = chunk.weighted_sum(beta)
    # A signed row has the level in its residual, and any other in the u of each ramp.
    by_level = alpha.sum() if chunk.signed else sum(abs(part.sum()) for part in alphas)
    gradient = np.concatenate([-v, [-beta.sum(), by_level]])

    if count > 2 * (most := int(share * len(r)) + _FEWEST_DRAWN):
        drawn, curvature = draw_systematically(zone.curvature, most, chunk.start)
        drift = zone.drift[drawn] * curvature / zone.curvature[drawn]
        zone = _Zone(zone.positions[drawn], curvature, drift, zone.side[drawn])
    hessian, drift = _sum_zone(chunk, zone)
    return Derivatives(sum(values), gradient, hessian, drift, count, float(zone.curvature.sum()))


def _differentiate_ramp(ramp: Ramp, r: Array, chunk: Chunk) -> tuple[float, Array, _Zone]:
    """One ramp's loss, its signed multipliers, and its zone."""
    u, weight = ramp.excess(r), chunk.weight
    if not ramp.is_quadratic:
        curvature = weight * ramp.curvature(u)
        index = np.flatnonzero(curvature)
        zone = _Zone(index, curvature[index], np.zeros(len(index)), np.full(len(index), ramp.sign))
        return ramp.total(r, weight), ramp.sign * weight * ramp.slope(u), zone
    rate = u / ramp.softness
    # Two ramps may meet at a target that is hit exactly, and one must count the curvature there.
    has_begun = rate >= 0 if ramp.sign > 0 and not chunk.signed else rate > 0
    index = np.flatnonzero(has_begun & (rate < ramp.cap))
    index = index[weight[index] > 0]
    a = weight * np.clip(rate, 0.0, ramp.cap, out=rate)
    value = float(a @ u - ramp.softness / 2 * (a @ rate))
    # As the width grows, each multiplier in the zone moves towards its value at the kink.
    at_kink = ramp.cap / 2 if ramp.cap < np.inf else 0.0
    drift = ramp.sign * (at_kink * weight[index] - a[index])
    zone = _Zone(index, weight[index] / ramp.softness, drift, np.full(len(index), ramp.sign))
    return value, a if ramp.sign > 0 else -a, zone


def _sum_zone(chunk: Chunk, zone: _Zone) -> tuple[Array, Array]:
    """The Hessian and the drift, in (w, b, level)."""
    rows, (_, curvature, drift, side) = chunk.take(zone.positions), zone
    (n, d), sign = rows.X.shape, rows.sign * np.ones(len(rows))
    root, cross_sign = np.sqrt(curvature), sign if chunk.signed else side
    scaled = scale_matrix(rows.X, root)
    if sp.issparse(scaled) and n * d < min(_MOST_DENSE_ZONE, 40 * scaled.nnz + 20_000):
        scaled = scaled.toarray()
    with_b, with_level, drift_in_w = (
        np.array([root, -root * cross_sign, -drift * sign / root]) @ scaled
    )
    hessian = np.empty((d + 2, d + 2))
    hessian[:d, :d] = multiply_columns(scaled)
    hessian[d, :d] = hessian[:d, d] = with_b
    hessian[d + 1, :d] = hessian[:d, d + 1] = with_level
    hessian[d, d] = hessian[d + 1, d + 1] = curvature.sum()
    hessian[d, d + 1] = hessian[d + 1, d] = -curvature @ cross_sign
    return hessian, np.concatenate([drift_in_w, [-drift @ sign, drift @ (cross_sign * sign)]])


def slope_along(
    data: ChunkedData, point: Point, step: Point, ramps: tuple[Ramp, ...]
) -> Callable[[float], float]:
    """The loss's derivative at point + length · step, for lengths in [0, 1], from one pass.

    A row that stays on one straight piece adds a constant, so only the others are kept.
    """
    share = _MOST_SEARCHED_ROWS / data.n
    constants, found = zip(*data.map(_find_bending, point, step, ramps, share), strict=True)
    lines = [np.concatenate(parts, axis=1) for parts in zip(*found, strict=True)]

    def slope(length: float) -> float:
        total = sum(constants)
        for ramp, (u, change, weighted) in zip(ramps, lines, strict=True):
            total += ramp.slope(u + length * change) @ weighted
        return float(total)

    return slope


def _find_bending(
    chunk: Chunk, point: Point, step: Point, ramps: tuple[Ramp, ...], share: float
) -> tuple[float, list[Array]]:
    """The slope from rows that stay on a piece; and the others' u, change and weighted change."""
    moved, r = chunk.scores(step.w) + step.b, chunk.residual(point)
    rate = step.level - chunk.y * moved if chunk.signed else -moved
    constant, lines, most = 0.0, [], int(share * len(r)) + _FEWEST_DRAWN
    for ramp in ramps:
        u, change = ramp.excess(r), rate if ramp.sign > 0 else -rate
        if step.level and not chunk.signed:
            change = change + step.level
        bottom, top = 0.0 if ramp.is_quadratic else -np.inf, ramp.bend
        end, weighted = u + change, change * chunk.weight
        above = (u >= top) & (end >= top)
        index = np.flatnonzero(((u > bottom) | (end > bottom)) & ~above)
        constant += ramp.cap * float(np.dot(weighted, above)) if top < np.inf else 0.0
        weighted = weighted[index]
        if len(index) > most and weighted.any():
            drawn, sizes = draw_systematically(np.abs(weighted), most, chunk.start)
            index, weighted = index[drawn], np.copysign(sizes, weighted[drawn])
        lines.append(np.array([u[index], change[index], weighted]))
    return constant, lines
