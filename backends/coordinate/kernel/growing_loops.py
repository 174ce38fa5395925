"""The compiled loops that choose the blocks of `growing_block.py`. Importing this imports Numba.

On the few hundred rows of a pair of classes, NumPy's masks and copies would take longer than the
block's steps do, and would hold the GIL.
"""

import numpy as np

from svmkit.base.compiled.compiling import compiled, compiled_inner
from svmkit.base.types import Array
from svmkit.dual.violations import SAFE


@compiled_inner
def _measure_violations(
    gradient: Array, x: Array, low: Array, high: Array, is_tied: bool
) -> tuple[float, Array, Array]:
    """The worst violation in one group, and the slopes as in `Violations`."""
    rise, fall = np.empty(len(x)), np.empty(len(x))
    top, bottom, free_total, n_free = -np.inf, np.inf, 0.0, 0
    for k in range(len(x)):
        rise[k] = gradient[k] if x[k] < high[k] else -np.inf
        fall[k] = -gradient[k] if x[k] > low[k] else -np.inf
        top, bottom = max(top, rise[k]), min(bottom, -fall[k])
        if low[k] < x[k] < high[k]:
            free_total, n_free = free_total + gradient[k], n_free + 1
    if not is_tied:
        return max(top, -bottom, 0.0), rise, fall
    level = free_total / n_free if n_free else (top + bottom) / 2
    for k in range(len(x)):
        rise[k], fall[k] = rise[k] - level, fall[k] + level
    return max(top - bottom, 0.0), rise, fall


@compiled_inner
def _pick_worst(violation: Array, least: float, is_open: Array, most: int, chosen: Array) -> None:
    """Mark as `chosen` up to `most` of the open variables, if their violation exceeds `least`."""
    values, places = np.full(most, least), np.full(most, -1)
    for k in range(len(violation)):
        if is_open[k] and violation[k] > values[most - 1]:
            rank = most - 1
            while rank and violation[k] > values[rank - 1]:
                values[rank], places[rank] = values[rank - 1], places[rank - 1]
                rank -= 1
            values[rank], places[rank] = violation[k], k
    for k in places:
        if k >= 0:
            chosen[k] = True


@compiled
def choose_block(
    gradient: Array,
    x: Array,
    low: Array,
    high: Array,
    slot: Array,
    is_tied: bool,
    most_new: int,
    most_held: int,
) -> tuple[float, Array, Array]:
    """The worst violation, the variables of the next block, and those of them that are new.

    All variables form one group, and a new one has no slot yet. The block takes the free variables,
    the worst violators among the new ones, and the worst others that are not safely at a bound.
    """
    n = len(x)
    worst, rise, fall = _measure_violations(gradient, x, low, high, is_tied)
    chosen, is_new, is_held = np.empty(n, np.bool_), np.empty(n, np.bool_), np.empty(n, np.bool_)
    for k in range(n):
        chosen[k], is_new[k] = (low[k] < x[k]) & (x[k] < high[k]), slot[k] < 0
        is_held[k] = not (chosen[k] | is_new[k])
    for violation in (rise, fall):
        _pick_worst(violation, 0.0, is_new, most_new // 2, chosen)
        _pick_worst(violation, -SAFE * worst, is_held, most_held // 2, chosen)
    index, new, n_chosen, n_new = np.empty(n, np.intp), np.empty(n, np.intp), 0, 0
    for k in range(n):
        if chosen[k]:
            index[n_chosen], n_chosen = k, n_chosen + 1
            new[n_new], n_new = k, n_new + is_new[k]
    return worst, index[:n_chosen], new[:n_new]
