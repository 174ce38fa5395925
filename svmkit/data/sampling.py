"""Seeded samples of weighted rows."""

from dataclasses import replace
from math import ceil

import numpy as np

from svmkit.base.linalg.matrices import hash_rows, pick_distinct, stack
from svmkit.base.types import Array, Matrix
from svmkit.data.chunks import Chunk, ChunkedData
from svmkit.data.rows import Rows, join_rows


def draw_sample(data: ChunkedData, totals: Array, size: int) -> Rows:
    """About `size` rows, drawn within each class in proportion to weight, with the same totals."""
    return join_rows(data.skim(_sample_chunk, _find_weight_per_draw(data, totals, size)))


def draw_numbers(data: ChunkedData, totals: Array, size: int) -> Array:
    """The numbers of the rows that `draw_sample` gives."""
    return np.concatenate(data.skim(_number_draws, _find_weight_per_draw(data, totals, size)))


def draw_distinct_rows(data: ChunkedData, count: int, seed: int) -> Matrix:
    """Up to `count` of the distinct rows of positive weight, each as likely as any other.

    They are those of the smallest hashes, so the rows' order, copies and chunks do not matter.
    """
    keys, numbers = map(np.concatenate, zip(*data.map(_nominate, count, seed), strict=True))
    chosen = numbers[pick_distinct(keys, count)]
    ascending = np.sort(chosen)
    return stack(data.skim(_take_numbered, ascending))[np.searchsorted(ascending, chosen)]


def _nominate(chunk: Chunk, count: int, seed: int) -> tuple[Array, Array]:
    present = np.flatnonzero(chunk.weight)
    keys = hash_rows(chunk.X, seed)[present]
    chosen = pick_distinct(keys, count)
    return keys[chosen], present[chosen] + chunk.start


def _take_numbered(chunk: Chunk, numbers: Array) -> Matrix:
    return chunk.take(chunk.positions(numbers)[0]).X


def _find_weight_per_draw(data: ChunkedData, totals: Array, size: int) -> Array:
    if not data.signed:
        # Rows without signs are drawn as one group, even those of a problem on all classes at once.
        totals = totals.sum(keepdims=True)
    # By the square root, a small class gets more than its share of the sample.
    shares = np.sqrt(totals / totals.sum())
    weight_per_draw = totals / np.maximum(size * shares / shares.sum(), 1.0)
    weight_per_draw[totals == 0] = np.inf
    if data.signed and len(totals) == 1:
        # One-class data has no row with y = -1.
        weight_per_draw = np.r_[np.inf, weight_per_draw]
    return np.asarray(weight_per_draw)


def _sample_chunk(chunk: Chunk, weight_per_draw: Array) -> Rows:
    index, weight = _draw_from_chunk(chunk, weight_per_draw)
    return replace(chunk.take(index), weight=weight)


def _number_draws(chunk: Chunk, weight_per_draw: Array) -> Array:
    return _draw_from_chunk(chunk, weight_per_draw)[0] + chunk.start


def _draw_from_chunk(chunk: Chunk, weight_per_draw: Array) -> tuple[Array, Array]:
    common = chunk.weight[0]
    if (chunk.weight == common).all():
        sides = [chunk.y <= 0, chunk.y > 0] if chunk.signed else [np.ones(len(chunk.y), bool)]
        draws = [
            _draw_among_equals(side.nonzero()[0], common, step, chunk.start)
            for side, step in zip(sides, weight_per_draw, strict=True)
        ]
    else:
        draws = [
            draw_systematically(group, ceil(group.sum() / step), chunk.start)
            for group, step in zip(chunk.groups(), weight_per_draw, strict=True)
        ]
    index, weight = (np.concatenate(part) for part in zip(*draws, strict=True))
    return index, weight


def draw_systematically(weight: Array, count: int, seed: int) -> tuple[Array, Array]:
    """One random position from each of `count` runs of equal weight, and what each stands for."""
    if not count:
        return np.empty(0, np.intp), np.empty(0)
    reached = np.cumsum(weight)
    step = reached[-1] / count
    return _join_repeats(np.searchsorted(reached, _place_marks(count, seed) * step), step)


def _draw_among_equals(
    positions: Array, weight: float, weight_per_draw: float, seed: int
) -> tuple[Array, Array]:
    """`draw_systematically` from rows that all have this weight, which needs no running sum."""
    if not (count := ceil(weight * len(positions) / weight_per_draw)):
        return np.empty(0, np.intp), np.empty(0)
    stride = len(positions) / count
    drawn = (_place_marks(count, seed) * stride).astype(np.intp)
    return _join_repeats(positions[drawn], stride * weight)


def _place_marks(count: int, seed: int) -> Array:
    """A random point between each whole number up to `count` and the next."""
    return np.arange(count) + np.random.default_rng(seed).uniform(0.001, 0.999, count)


def _join_repeats(drawn: Array, step: float) -> tuple[Array, Array]:
    """Sorted draws that each stand for `step`, with those of one row as one."""
    is_last = np.ones(len(drawn), bool)
    is_last[:-1] = drawn[:-1] != drawn[1:]
    if is_last.all():
        return drawn, np.full(len(drawn), step)
    return drawn[is_last], step * np.diff(is_last.nonzero()[0], prepend=-1)
