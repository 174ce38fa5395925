"""The band: the rows near the margin, with all others merged or dropped.

Rows of one class on one linear piece of the loss are replaced by their weighted mean, with the
summed weight. By convexity that never raises the loss, so the band's optimum is a lower bound on
the true one, and equals it if every row left out is still on its piece. A row at a kink may be
shared between the two pieces in any proportion, so even ties need not all be kept.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmkit.core.matrices import largest, smallest
from svmkit.core.types import Array
from svmkit.fitting.data import Chunk, Data, joined
from svmkit.formulations.composite import Composite
from svmkit.formulations.rows import Point, Rows

# A residual this close to a kink, relative to the level, is on both sides of it.
_ON_KINK = 1e-10


def largest_band(d: int) -> int:
    """The most distinct rows that a first band keeps; further ties are merged."""
    return 10 * d + 200


@dataclass(frozen=True)
class Partition:
    """Assigns rows to pieces by their residuals at `point`, blending within `width` of a kink."""

    composite: Composite
    point: Point
    width: float

    @property
    def kinks(self) -> list[float]:
        return sorted({ramp.sign * ramp.offset for ramp in self.composite.ramps})

    @property
    def reach(self) -> float:
        """The distance within which a row is worth keeping."""
        return -np.inf if self.composite.must_separate else 0.8 * self.width

    def shares(self, r: Array) -> list[Array]:
        """For each piece with a slope, the share of each row that lies on it."""
        if self.composite.must_separate:
            return []
        steps = (np.clip((r - kink) / self.width + 0.5, 0.0, 1.0) for kink in self.kinks)
        above: list[Any] = [1.0, *steps, 0.0]
        return [
            np.asarray(above[p] - above[p + 1] if p < len(self.kinks) else above[p])
            for p in np.flatnonzero(self.slopes.any(axis=0))
        ]

    @cached_property
    def slopes(self) -> Array:
        """For each ramp and piece, the multiplier of a row of weight 1 that lies there."""
        kinks = self.kinks
        inside = np.convolve([kinks[0] - 2, *kinks, kinks[-1] + 2], [0.5, 0.5], "valid")
        return np.array(
            [np.where(ramp.excess(inside) > 0, ramp.cap, 0.0) for ramp in self.composite.ramps]
        )

    def distance(self, r: Array) -> Array:
        """How far each row is from the nearest kink; negative beyond a hard one."""
        if self.composite.must_separate:
            return -r
        first, *others = (np.abs(r - kink) for kink in self.kinks)
        return np.asarray(np.min([first, *others], axis=0)) if others else first


@dataclass(frozen=True)
class Band:
    """`rows` holds the distinct kept rows, then the merged ones.

    The kept rows have the sorted `numbers`, and `group` gives the place of each in `rows`.
    `merged` marks the (piece, class) pairs that have a merged row.
    """

    partition: Partition
    rows: Rows
    numbers: Array
    group: Array
    merged: Array
    is_inherited: bool = False

    @staticmethod
    def within(composite: Composite, data: Data, point: Point, radius: float) -> "Band":
        """Keep the rows within `radius` of a kink."""
        return _gathered(data, Partition(composite, point, radius), np.empty(0, np.intp), radius)

    @staticmethod
    def nearest(
        composite: Composite, data: Data, point: Point, width: float, count: int, most: int
    ) -> "Band":
        """Keep the `count` rows nearest to a kink, a few of each class, and up to `most` in all
        if more lie within reach.
        """
        partition, most = Partition(composite, point, width), max(count, most)
        numbers, distance, y = (
            np.concatenate(part)
            for part in zip(*data.map(_nearest, partition, count, most), strict=True)
        )
        chosen = [
            smallest(distance, min(max(int((distance < partition.reach).sum()), count), most))
        ]
        for side in (y > 0, y < 0) if data.signed else ():
            chosen.append(np.flatnonzero(side)[smallest(distance[side], 2)])
        return _gathered(data, partition, np.unique(numbers[np.concatenate(chosen)]), -np.inf)

    def narrowed(self, inner: "Band") -> "Band | None":
        """`inner`, a band of this band's rows, in the numbering of all rows.

        It takes the rows merged here to be still on their pieces. None if it keeps a merged row.
        """
        if inner.numbers.max(initial=0) >= len(self.rows) - self.merged.sum():
            return None
        place = np.full(len(self.rows), -1)
        place[inner.numbers] = inner.group
        group = place[self.group]
        return replace(
            inner, numbers=self.numbers[group >= 0], group=group[group >= 0], is_inherited=True
        )

    def under(self, composite: Composite) -> "Band":
        """The same rows for another problem whose loss has the same kinks."""
        return replace(self, partition=replace(self.partition, composite=composite))

    def shift(self, origin: Point, point: Point) -> float:
        """How far the kept rows move from one point to another, as a share of the width."""
        change = self.rows.residual(point) - self.rows.residual(origin)
        return largest(change) / self.partition.width

    def grown(self, data: Data, numbers: Array) -> "Band":
        return _gathered(data, self.partition, np.union1d(self.numbers, numbers), -np.inf)

    @property
    def representatives(self) -> Array:
        """For each distinct kept row, the number of one of its copies."""
        return self.numbers[np.unique(self.group, return_index=True)[1]]

    @property
    def merged_multipliers(self) -> Array:
        """Those of the merged rows, for each ramp, if they stay on their pieces."""
        slopes, piece = self.partition.slopes, np.nonzero(self.merged)[0]
        weight = self.rows.weight[len(self.rows) - len(piece) :]
        return np.asarray(slopes[:, slopes.any(axis=0)][:, piece] * weight)

    def multipliers(self, a: Array) -> "SharedOut":
        rates = self.partition.composite.alpha(a) / self.rows.weight
        merged = np.zeros(self.merged.shape)
        merged[self.merged] = rates[len(rates) - self.merged.sum() :]
        return SharedOut(self.partition, self.numbers, rates[self.group], merged)


@dataclass(frozen=True)
class SharedOut:
    """The multipliers of all rows: each gets its share, by weight, of the row that stood for it."""

    partition: Partition
    numbers: Array
    kept: Array
    merged: Array

    def __call__(self, chunk: Chunk) -> Array:
        rate = np.zeros(len(chunk.y))
        for share, rates in zip(
            self.partition.shares(chunk.residual(self.partition.point)), self.merged, strict=True
        ):
            rate += share * (
                rates.mean() + (rates[-1] - rates[0]) / 2 * chunk.y
                if rates[0] != rates[-1]
                else rates[0]
            )
        positions, span = chunk.positions(self.numbers)
        rate[positions] = self.kept[span]
        return np.asarray(rate * chunk.weight)


def _nearest(
    chunk: Chunk, partition: Partition, count: int, most: int
) -> tuple[Array, Array, Array]:
    distance = partition.distance(chunk.residual(partition.point))
    distance[chunk.weight == 0] = np.inf
    index = smallest(distance, min(max(int((distance < partition.reach).sum()), count), most))
    for sign in (-1, 1) if chunk.signed else ():
        if (chunk.y[index] == sign).sum() < 2:
            side = np.flatnonzero(chunk.y == sign)
            index = np.union1d(index, side[smallest(distance[side], 2)])
    index = index[distance[index] < np.inf]
    return index + chunk.start, distance[index], chunk.y[index]


def _gathered(data: Data, partition: Partition, numbers: Array, radius: float) -> Band:
    kept, found, sums = zip(*data.map(_gather, partition, numbers, radius), strict=True)
    (rows, _, group), total = joined(list(kept)).distinct(), np.sum(sums, axis=0)
    merged = total[..., -1] > 0
    if merged.any():
        weight = total[merged][:, -1]
        mean = total[merged] / weight[:, None]
        y = np.sign(mean[:, -2]) if rows.signed else mean[:, -2]
        rows = joined([rows, Rows(mean[:, :-2], y, weight, rows.signed)])
    return Band(partition, rows, np.concatenate(found), group, merged)


def _gather(
    chunk: Chunk, partition: Partition, numbers: Array, radius: float
) -> tuple[Rows, Array, Array]:
    r, groups = chunk.residual(partition.point), chunk.groups()
    index = chunk.positions(numbers)[0]
    if radius > -np.inf:
        index = np.flatnonzero((partition.distance(r) < radius) & (chunk.weight > 0))
    shares = partition.shares(r)
    sums = np.zeros((len(shares), len(groups), chunk.raw.shape[1] + 2))
    for p, share in enumerate(shares):
        share[index] = 0.0
        for c, group in enumerate(groups):
            weight = share * group
            sums[p, c, :-2] = chunk.weighted_sum(weight)
            sums[p, c, -2:] = np.dot(weight, chunk.y), weight.sum()
    return chunk.take(index), index + chunk.start, sums


class Crossings(NamedTuple):
    """On all rows: the loss, the worst violation of a hard ramp, and rows that left their piece."""

    loss: float
    violation: float
    numbers: Array


def crossings(
    data: Data, band: Band, point: Point, most: int, ends: tuple[tuple[float, float], ...] = ()
) -> Crossings:
    """Of the rows that leave their piece on the way from the band's point, the first `most`.

    `ends` holds other (b, level) at which they must stay on it too.
    """
    losses, violations, numbers, moments = zip(
        *data.map(_crossings, band.partition, band.numbers, point, most, ends), strict=True
    )
    return Crossings(
        sum(losses),
        max(violations),
        np.concatenate(numbers)[smallest(np.concatenate(moments), most)],
    )


def _crossings(
    chunk: Chunk,
    partition: Partition,
    kept: Array,
    point: Point,
    most: int,
    ends: tuple[tuple[float, float], ...],
) -> tuple[float, float, Array, Array]:
    before, r = chunk.residual(partition.point), chunk.residual(point)
    tolerance = _ON_KINK * (abs(point.level) if chunk.signed else np.abs(chunk.y).mean())
    others = [
        point._replace(b=b, level=level)
        for b, level in ends
        if abs(b - point.b) + abs(level - point.level) > tolerance
    ]
    crossed = np.zeros(len(r), bool)
    for after in (r, *map(chunk.residual, others)):
        for kink in partition.kinks:
            if partition.composite.must_separate:
                crossed |= after > kink + tolerance
            else:
                crossed |= (after > kink + tolerance) & (before < kink + partition.width / 2)
                crossed |= (after < kink - tolerance) & (before > kink - partition.width / 2)
    crossed[chunk.positions(kept)[0]] = False
    index = np.flatnonzero(crossed)
    index = index[chunk.weight[index] > 0]
    moment = partition.distance(before[index]) / (
        np.abs(r[index] - before[index]) + tolerance + 1e-300
    )
    first = smallest(moment, most)
    return *partition.composite.cost(r, chunk.weight), index[first] + chunk.start, moment[first]
