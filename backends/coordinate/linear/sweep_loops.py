"""The compiled loops of `SweepingAscent`. Importing this imports Numba."""

from functools import partial
from typing import NamedTuple

import numpy as np

from svmkit.backends.coordinate.linear.packed import Packed
from svmkit.base.compiled.compiling import compiled_without_allocating
from svmkit.base.types import Array

# A visit to a group ends when its violation has fallen to this share, or after so many steps.
_VISIT_SHARE, _MOST_STEPS = 0.1, 2

_inner = partial(compiled_without_allocating, inline=True)


class Variables(NamedTuple):
    """Some of a dual's variables. Variable i has the terms (`row`, `column`, `factor`)[i]."""

    x: Array
    gain: Array
    softness: Array
    low: Array
    high: Array
    row: Array
    column: Array
    factor: Array
    coupled: Packed


class Weights(NamedTuple):
    """W = Xᵀβ, with the `squares` of X's rows; and the `values` and `weight` of the coupling."""

    X: Packed
    squares: Array
    W: Array
    values: Array
    weight: Array


@_inner
def _find_gradients(members: Array, v: Variables, w: Weights, gradient: Array) -> None:
    X, M = w.X, v.coupled
    for k in range(len(members)):
        i = members[k]
        gradient[k] = v.gain[i] - v.softness[i] * v.x[i]
        for e in range(M.starts[i], M.starts[i + 1]):
            gradient[k] -= M.values[e] * w.values[M.columns[e]]
    for t in range(v.row.shape[1]):
        # The rivals of one row all read the score of its own class.
        row, column, score = -1, -1, 0.0
        for k in range(len(members)):
            i = members[k]
            if v.factor[i, t] == 0:
                continue
            if v.row[i, t] != row or v.column[i, t] != column:
                row, column, score = v.row[i, t], v.column[i, t], 0.0
                own = w.W[column]
                for e in range(X.starts[row], X.starts[row + 1]):
                    score += X.values[e] * own[X.columns[e]]
            gradient[k] -= v.factor[i, t] * score


@_inner
def _multiply_rows(M: Packed, i: int, j: int, weight: Array) -> float:
    """With a weight for each column, unless that array is empty."""
    e, f, total = np.intp(M.starts[i]), np.intp(M.starts[j]), 0.0
    while e < M.starts[i + 1] and f < M.starts[j + 1]:
        own, other = M.columns[e], M.columns[f]
        if own == other:
            total += M.values[e] * M.values[f] * (weight[own] if len(weight) else 1.0)
        e, f = e + (own <= other), f + (other <= own)
    return total


@_inner
def _find_curvature(i: int, j: int, v: Variables, w: Weights) -> float:
    """The entry (i, j) of the dual's matrix."""
    total = _multiply_rows(v.coupled, i, j, w.weight) + (v.softness[i] if i == j else 0.0)
    for t in range(v.row.shape[1]):
        for s in range(v.row.shape[1]):
            factor, own, other = v.factor[i, t] * v.factor[j, s], v.row[i, t], v.row[j, s]
            if factor != 0 and v.column[i, t] == v.column[j, s]:
                k = (
                    w.squares[own]
                    if own == other
                    else _multiply_rows(w.X, own, other, w.weight[:0])
                )
                total += factor * k
    return total


@_inner
def _follow(i: int, step: float, v: Variables, w: Weights) -> None:
    X, M = w.X, v.coupled
    for e in range(M.starts[i], M.starts[i + 1]):
        w.values[M.columns[e]] += step * M.values[e] * w.weight[M.columns[e]]
    for t in range(v.row.shape[1]):
        amount, row, own = step * v.factor[i, t], v.row[i, t], w.W[v.column[i, t]]
        if amount != 0:
            for e in range(X.starts[row], X.starts[row + 1]):
                own[X.columns[e]] += amount * X.values[e]


@_inner
def _visit_group(
    members: Array, v: Variables, w: Weights, safe: float, gradient: Array, before: Array
) -> tuple[float, int]:
    """Pairwise steps. Gives the violation that it found, and how many members stay active."""
    x, count, found = v.x, len(members), 0.0
    for k in range(count):
        before[k] = x[members[k]]
    top = bottom = 0.0
    for steps in range(_MOST_STEPS + 1):
        up, down, top, bottom = 0, 0, -np.inf, np.inf
        for k in range(count):
            i = members[k]
            if x[i] < v.high[i] and gradient[k] > top:
                up, top = k, gradient[k]
            if x[i] > v.low[i] and gradient[k] < bottom:
                down, bottom = k, gradient[k]
        found = max(found, top - bottom)
        if top - bottom <= _VISIT_SHARE * found or steps == _MOST_STEPS:
            break
        i, j = members[up], members[down]
        curvature = _find_curvature(i, i, v, w) + _find_curvature(j, j, v, w)
        curvature = abs(curvature - 2 * _find_curvature(i, j, v, w))
        room_i, room_j = v.high[i] - x[i], x[j] - v.low[j]
        step = min((top - bottom) / curvature, room_i, room_j)
        x[i] = v.high[i] if step == room_i else x[i] + step
        x[j] = v.low[j] if step == room_j else x[j] - step
        if count == 2:
            top = bottom = gradient[0] = gradient[1] = 0.0
            break
        for k in range(count):
            m = members[k]
            gradient[k] -= step * (_find_curvature(m, i, v, w) - _find_curvature(m, j, v, w))
    kept = 0
    for k in range(count):
        i = members[k]
        if x[i] != before[k]:
            _follow(i, x[i] - before[k], v, w)
        may_rise = x[i] < v.high[i] and gradient[k] > bottom - safe
        if may_rise or (x[i] > v.low[i] and gradient[k] < top + safe):
            members[kept], kept = i, kept + 1
    return found, kept if kept > 1 else 0


@_inner
def _visit_variable(
    i: int, v: Variables, w: Weights, safe: float, gradient: float
) -> tuple[float, int]:
    x = v.x[i]
    if (x == v.low[i] and gradient <= 0) or (x == v.high[i] and gradient >= 0):
        return 0.0, int(abs(gradient) <= safe)
    if gradient != 0:
        v.x[i] = min(max(x + gradient / _find_curvature(i, i, v, w), v.low[i]), v.high[i])
        _follow(i, v.x[i] - x, v, w)
    return abs(gradient), 1


@compiled_without_allocating
def sweep(
    order: Array,
    members: Array,
    starts: Array,
    counts: Array,
    n_tied: int,
    v: Variables,
    w: Weights,
    safe: float,
    scratch: Array,
    violations: Array,
) -> None:
    """Visit these units, and note the violation that each had.

    Unit u is `counts[u]` of the `members` from `starts[u]`. The first `n_tied` are tied groups, and
    the others single variables. A variable that is pushed against its bound by `safe` is left out.
    """
    for unit in order:
        own = members[starts[unit] : starts[unit] + counts[unit]]
        _find_gradients(own, v, w, scratch[0])
        if unit < n_tied:
            found, counts[unit] = _visit_group(own, v, w, safe, scratch[0], scratch[1])
        else:
            found, counts[unit] = _visit_variable(own[0], v, w, safe, scratch[0, 0])
        violations[unit] = found
