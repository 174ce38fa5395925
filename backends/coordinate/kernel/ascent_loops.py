"""The compiled loops that look over all the variables of a dual. Importing this imports Numba.

They run before and after each block. On a few thousand rows, NumPy's masks and copies would take
longer than the block's steps do.
"""

import numpy as np

from svmkit.base.compiled.compiling import compiled
from svmkit.base.types import Array

SAFE = 0.5
"""A variable is safe if it is pushed against its bound by this share of the worst violation."""


@compiled
def compute_gradient(
    index: Array,
    gain: Array,
    turn: Array,
    row: Array,
    softness: Array,
    x: Array,
    scores: Array,
    ridge: float,
) -> Array:
    """The gradient of the objective of a `SignedDual`, with K / `ridge` for K, on `index`."""
    gradient = np.empty(len(index))
    for k in range(len(index)):
        v = np.uint64(index[k])
        gradient[k] = gain[v] - turn[v] * scores[np.uint64(row[v])] / ridge - softness[v] * x[v]
    return gradient


@compiled
def measure_violations(
    index: Array,
    gradient: Array,
    x: Array,
    low: Array,
    high: Array,
    group: Array,
    is_tied: bool,
    levels: Array,
) -> tuple[float, Array, Array]:
    """The fields of `Violations`, on `index`. If `is_tied`, it first renews each group's level.

    A level is the mean gradient of the free variables. Without any, it lies midway between the
    gradients of the maximal violating pair.
    """
    rise, fall, worst = np.empty(len(index)), np.empty(len(index)), 0.0
    for k in range(len(index)):
        v = np.uint64(index[k])
        rise[k] = gradient[k] if x[v] < high[v] else -np.inf
        fall[k] = -gradient[k] if x[v] > low[v] else -np.inf

    for g in range(len(levels)):
        top, bottom, free_total, n_free = -np.inf, np.inf, 0.0, 0
        for k in range(len(index)):
            if group[np.uint64(index[k])] == g:
                top, bottom = max(top, rise[k]), min(bottom, -fall[k])
                if rise[k] + fall[k] > -np.inf:
                    free_total, n_free = free_total + gradient[k], n_free + 1
        if not is_tied:
            return max(top, -bottom, 0.0), rise, fall
        worst = max(worst, top - bottom)
        if n_free:
            levels[g] = free_total / n_free
        elif top > -np.inf:
            levels[g] = (top + bottom) / 2 if bottom < np.inf else top
        elif bottom < np.inf:
            levels[g] = bottom

    for k in range(len(index)):
        level = levels[np.uint64(group[np.uint64(index[k])])]
        rise[k], fall[k] = rise[k] - level, fall[k] + level
    return worst, rise, fall


@compiled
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
    index, group, levels = np.arange(n), np.zeros(n, np.intp), np.zeros(1)
    worst, rise, fall = measure_violations(index, gradient, x, low, high, group, is_tied, levels)
    chosen, is_new, is_held = np.empty(n, np.bool_), np.empty(n, np.bool_), np.empty(n, np.bool_)
    for k in range(n):
        chosen[k], is_new[k] = (low[k] < x[k]) & (x[k] < high[k]), slot[k] < 0
        is_held[k] = not (chosen[k] | is_new[k])
    for violation in (rise, fall):
        _pick_worst(violation, 0.0, is_new, most_new // 2, chosen)
        _pick_worst(violation, -SAFE * worst, is_held, most_held // 2, chosen)
    new, n_chosen, n_new = np.empty(n, np.intp), 0, 0
    for k in range(n):
        if chosen[k]:
            index[n_chosen], n_chosen = k, n_chosen + 1
            new[n_new], n_new = k, n_new + is_new[k]
    return worst, index[:n_chosen], new[:n_new]
