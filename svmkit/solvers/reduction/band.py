"""The band: the rows near the margin, with all others merged or dropped.

Rows of one class on one linear piece of the loss are replaced by their weighted mean, with the
summed weight. By convexity that never raises the loss, so the band's optimum is a lower bound on
the true one, and equals it if every row left out is still on its piece. A row at a kink may be
shared between the two pieces in any proportion, so even ties need not all be kept.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from svmkit.base.linalg.matrices import max_abs, pick_smallest
from svmkit.base.types import Array
from svmkit.data.chunks import Chunk, ChunkedData
from svmkit.data.rows import Point, Rows, join_rows
from svmkit.risk.iterate import PerRow
from svmkit.risk.objective import Risk

# So many rows of each class are kept however far they lie, so that the intercept is held.
_OF_EACH_CLASS = 2
# A row within this share of the width from a kink is worth keeping.
_REACH = 0.8


@dataclass(frozen=True)
class Pieces:
    """Assigns rows to pieces by their residuals at `point`, blending within `width` of a kink."""

    risk: Risk
    point: Point
    width: float

    @cached_property
    def kinks(self) -> list[float]:
        return sorted({kink for kink, _ in self.follow_kinks(self.point.level)})

    def follow_kinks(self, level: float) -> set[tuple[float, float]]:
        """Each kink's residual at `point`, and at another level."""
        pairs = zip(self.risk.at(self.point.level).ramps, self.risk.at(level).ramps, strict=True)
        return {(here.sign * here.offset, there.sign * there.offset) for here, there in pairs}

    def kink_travel(self, origin: Point, point: Point) -> float:
        """How far the kinks move from one point to another."""
        return abs(point.level - origin.level) * self.risk.margin.moves_kinks

    @property
    def reach(self) -> float:
        return -np.inf if self.risk.must_separate else _REACH * self.width

    @cached_property
    def slopes(self) -> Array:
        """For each ramp and piece, the multiplier of a row of weight 1 that lies there."""
        edges = [-np.inf, *self.kinks, np.inf]
        middles = np.array([(low + high) / 2 for low, high in pairwise(edges)])
        ramps = self.risk.at(self.point.level).ramps
        return np.array([np.where(ramp.excess(middles) > 0, ramp.cap, 0.0) for ramp in ramps])

    @cached_property
    def _sloped(self) -> list[int]:
        return [piece for piece, slopes in enumerate(self.slopes.T) if slopes.any()]

    def _share_beyond(self, r: Array, kink: float) -> Array:
        share: Array = (r - kink if kink else r) / self.width
        share += 0.5
        return np.asarray(share.clip(0.0, 1.0, out=share))

    def shares(self, r: Array) -> list[Array]:
        """For each piece with a slope, the share of each row that lies on it."""
        if self.risk.must_separate:
            return []
        beyond = [self._share_beyond(r, kink) for kink in self.kinks]
        shares = []
        for piece in self._sloped:
            if piece == len(beyond):
                shares.append(beyond[-1])
            else:
                shares.append((beyond[piece - 1] if piece else 1.0) - beyond[piece])
        return shares

    def distance(self, r: Array) -> Array:
        """How far each row is from the nearest kink; negative beyond a hard one."""
        if self.risk.must_separate:
            return -r
        first, *others = (np.abs(r - kink if kink else r) for kink in self.kinks)
        return np.asarray(np.min([first, *others], axis=0)) if others else first


@dataclass(frozen=True)
class Band:
    """`rows` holds the distinct kept rows, then the merged ones.

    The kept rows have the sorted `numbers`, and `group` gives the place of each in `rows`.
    `merged` marks the (piece, class) pairs that have a merged row.
    """

    pieces: Pieces
    rows: Rows
    numbers: Array
    group: Array
    merged: Array
    inherited: "_Inherited | None" = None
    """For a band that was cut from a wider one: the residuals that put each row on its piece."""

    @staticmethod
    def within(risk: Risk, data: ChunkedData, point: Point, width: float) -> "Band":
        """Keep the rows within `width` of a kink."""
        return _gather(data, Pieces(risk, point, width), None)

    @staticmethod
    def nearest(
        risk: Risk, data: ChunkedData, point: Point, width: float, count: int, most: int
    ) -> "Band":
        """Keep the `count` rows nearest to a kink, or up to `most` if more lie within reach."""
        pieces, most = Pieces(risk, point, width), max(count, most)
        nominees = data.map(_nominate, pieces, count, most)
        numbers, distance, y = (np.concatenate(part) for part in zip(*nominees, strict=True))
        chosen = [_pick_nearest(distance, pieces, count, most)]
        for side in (y > 0, y < 0) if data.signed else ():
            chosen.append(np.flatnonzero(side)[pick_smallest(distance[side], _OF_EACH_CLASS)])
        return _gather(data, pieces, np.unique(numbers[np.concatenate(chosen)]))

    def grown(self, data: ChunkedData, numbers: Array) -> "Band":
        return _gather(data, self.pieces, np.union1d(self.numbers, numbers))

    def narrowed(self, inner: "Band") -> "Band | None":
        """`inner`, a band of this band's rows, in the numbering of all rows.

        It takes the rows merged here to be still on their pieces. None if it keeps a merged row.
        """
        if inner.numbers.max(initial=0) >= len(self.rows) - self.merged.sum():
            return None
        place = np.full(len(self.rows), -1)
        place[inner.numbers] = inner.group
        group = place[self.group]
        known = self.rows.residual(inner.pieces.point)[self.group]
        # Where the kinks move, residuals at two points are not on one scale.
        point = (inner if self.pieces.risk.margin.moves_kinks else self).pieces.point
        inherited, kept = _Inherited(point, self.numbers, known), group >= 0
        return replace(inner, numbers=self.numbers[kept], group=group[kept], inherited=inherited)

    @property
    def residuals(self) -> PerRow:
        """The residuals by which the rows were assigned to their pieces."""
        return self.inherited or partial(Chunk.residual, point=self.pieces.point)

    def under(self, risk: Risk) -> "Band":
        """The same rows for another risk whose loss has the same kinks."""
        return replace(self, pieces=replace(self.pieces, risk=risk))

    def movement(self, origin: Point, point: Point) -> float:
        """How far the kept rows move from one point to another, as a share of the width."""
        moved = max_abs(self.rows.residual(point) - self.rows.residual(origin))
        return (moved + self.pieces.kink_travel(origin, point)) / self.pieces.width

    @property
    def representatives(self) -> Array:
        """For each distinct kept row, the number of one of its copies."""
        return self.numbers[np.unique(self.group, return_index=True)[1]]

    @property
    def merged_multipliers(self) -> Array:
        """The multiplier of each ramp and merged row, if those rows stay on their pieces."""
        slopes, piece = self.pieces.slopes, np.nonzero(self.merged)[0]
        weight = self.rows.weight[len(self.rows) - len(piece) :]
        return np.asarray(slopes[:, slopes.any(axis=0)][:, piece] * weight)

    def share_out(self, a: Array) -> PerRow:
        """The net multipliers of all rows, from the multipliers of the band's."""
        rates = self.pieces.risk.alpha(a) / self.rows.weight
        merged_rates = np.zeros(self.merged.shape)
        merged_rates[self.merged] = rates[len(rates) - self.merged.sum() :]
        return _Postsolve(
            self.pieces, self.residuals, self.numbers, rates[self.group], merged_rates
        )


@dataclass(frozen=True)
class _Inherited:
    """The residuals at `point`, but the `known` ones for the rows with these numbers.

    A chunk remembers its scores at the wider band's point, so this takes no product with X.
    """

    point: Point
    numbers: Array
    known: Array

    def __call__(self, chunk: Chunk) -> Array:
        r, (positions, span) = chunk.residual(self.point), chunk.positions(self.numbers)
        r[positions] = self.known[span]
        return r


@dataclass(frozen=True)
class _Postsolve:
    """Each row gets its share, by weight, of the multiplier of the row that stood for it."""

    pieces: Pieces
    residuals: PerRow
    numbers: Array
    kept_rates: Array
    merged_rates: Array

    def __call__(self, chunk: Chunk) -> Array:
        rate, shares = np.zeros(len(chunk.y)), self.pieces.shares(self.residuals(chunk))
        for share, by_class in zip(shares, self.merged_rates, strict=True):
            negative, positive = by_class[0], by_class[-1]
            if negative == positive:
                rate += share * positive
            else:
                rate += share * ((positive + negative) / 2 + (positive - negative) / 2 * chunk.y)
        positions, span = chunk.positions(self.numbers)
        rate[positions] = self.kept_rates[span]
        return np.asarray(rate * chunk.weight)


def _pick_nearest(distance: Array, pieces: Pieces, count: int, most: int) -> Array:
    within_reach = int((distance < pieces.reach).sum())
    return pick_smallest(distance, min(max(within_reach, count), most))


def _nominate(chunk: Chunk, pieces: Pieces, count: int, most: int) -> tuple[Array, Array, Array]:
    """The numbers, distances and labels of the chunk's rows that could be among the nearest."""
    distance = pieces.distance(chunk.residual(pieces.point))
    distance[chunk.weight == 0] = np.inf
    index = _pick_nearest(distance, pieces, count, most)
    for sign in (-1, 1) if chunk.signed else ():
        if (chunk.y[index] == sign).sum() < _OF_EACH_CLASS:
            side = np.flatnonzero(chunk.y == sign)
            index = np.union1d(index, side[pick_smallest(distance[side], _OF_EACH_CLASS)])
    index = index[distance[index] < np.inf]
    return index + chunk.start, distance[index], chunk.y[index]


def _gather(data: ChunkedData, pieces: Pieces, numbers: Array | None) -> Band:
    """Keep the rows with these numbers, or else those within the width, and merge the others."""
    kept, found, sums = zip(*data.map(_split_chunk, pieces, numbers), strict=True)
    rows, _, group = join_rows(list(kept)).merge_equal()
    total = np.sum(sums, axis=0)
    merged = total[..., -1] > 0
    if merged.any():
        weight = total[merged][:, -1]
        mean = total[merged] / weight[:, None]
        y = np.sign(mean[:, -2]) if rows.signed else mean[:, -2]
        rows = join_rows([rows, Rows(mean[:, :-2], y, weight, rows.signed)])
    return Band(pieces, rows, np.concatenate(found), group, merged)


def _split_chunk(chunk: Chunk, pieces: Pieces, numbers: Array | None) -> tuple[Rows, Array, Array]:
    """The kept rows, their numbers, and for each piece and class the others' sums of x, y and 1."""
    r, groups = chunk.residual(pieces.point), chunk.groups()
    if numbers is None:
        kept = np.flatnonzero((pieces.distance(r) < pieces.width) & (chunk.weight > 0))
    else:
        kept = chunk.positions(numbers)[0]
    shares = pieces.shares(r)
    sums = np.zeros((len(shares), len(groups), chunk.raw.shape[1] + 2))
    for piece, share in enumerate(shares):
        share[kept] = 0.0
        for side, group in enumerate(groups):
            weight = share * group
            sums[piece, side, :-2] = chunk.weighted_sum(weight)
            sums[piece, side, -2:] = np.dot(weight, chunk.y), weight.sum()
    return chunk.take(kept), kept + chunk.start, sums
