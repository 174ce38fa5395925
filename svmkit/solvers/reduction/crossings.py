"""The pass that checks a band's answer on all rows."""

from typing import NamedTuple

import numpy as np

from svmkit.base.linalg.matrices import pick_smallest
from svmkit.base.types import TINY, Array
from svmkit.data.chunks import Chunk, ChunkedData
from svmkit.data.rows import Point
from svmkit.risk.certificate.conflicts import ON_KINK
from svmkit.risk.iterate import PerRow
from svmkit.solvers.reduction.band import Band, Pieces

Ends = tuple[tuple[float, float], ...]


class Crossings(NamedTuple):
    """On all rows: the loss, the worst violation of a hard ramp, and rows that left their piece."""

    loss: float
    violation: float
    numbers: Array


def find_crossings(data: ChunkedData, band: Band, point: Point, ends: Ends = ()) -> Crossings:
    """The rows that leave their piece first on the way from the band's point to this one.

    They are at most as many as the band keeps. `ends` holds other (b, level) at which the rows
    must stay on their pieces too.
    """
    found = data.map(_check_chunk, band.pieces, band.residuals, band.numbers, point, ends)
    losses, violations, numbers, moments = zip(*found, strict=True)
    first = pick_smallest(np.concatenate(moments), len(band.numbers))
    return Crossings(sum(losses), max(violations), np.concatenate(numbers)[first])


def _check_chunk(
    chunk: Chunk, pieces: Pieces, assigned: PerRow, kept: Array, point: Point, ends: Ends
) -> tuple[float, float, Array, Array]:
    """The loss, the violation, the rows that cross, and how far along the way each does."""
    before, r = assigned(chunk), chunk.residual(point)
    tolerance = ON_KINK * (abs(point.level) if chunk.signed else np.abs(chunk.y).mean())
    crossed = _has_crossed(pieces, before, r, point.level, tolerance)
    for b, level in ends:
        if abs(b - point.b) + abs(level - point.level) > tolerance:
            at_end = chunk.residual(point._replace(b=b, level=level))
            crossed |= _has_crossed(pieces, before, at_end, level, tolerance)
    crossed[chunk.positions(kept)[0]] = False
    index = np.flatnonzero(crossed)
    index = index[chunk.weight[index] > 0]
    travel = np.abs(r[index] - before[index]) + pieces.kink_travel(pieces.point, point)
    moment = pieces.distance(before[index]) / (travel + tolerance + TINY)
    first = pick_smallest(moment, len(kept))
    loss, violation = pieces.risk.at(point.level).cost(r, chunk.weight)
    return loss, violation, index[first] + chunk.start, moment[first]


def _has_crossed(
    pieces: Pieces, before: Array, after: Array, level: float, tolerance: float
) -> Array:
    """Whether a row is now beyond a kink, though some share of it was merged on the other side."""
    crossed = np.zeros(len(after), bool)
    for old, kink in pieces.follow_kinks(level):
        if pieces.risk.must_separate:
            crossed |= after > kink + tolerance
        else:
            crossed |= (after > kink + tolerance) & (before < old + pieces.width / 2)
            crossed |= (after < kink - tolerance) & (before > old - pieces.width / 2)
    return crossed
