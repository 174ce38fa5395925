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
def compute_pulls(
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
    pull = np.empty(len(index))
    for k in range(len(index)):
        v = np.uint64(index[k])
        pull[k] = gain[v] - turn[v] * scores[np.uint64(row[v])] / ridge - softness[v] * x[v]
    return pull


@compiled
def measure_violations(
    index: Array,
    pull: Array,
    x: Array,
    low: Array,
    high: Array,
    group: Array,
    is_tied: bool,
    levels: Array,
) -> tuple[float, Array, Array]:
    """The fields of `Violations`, on `index`. If `is_tied`, it first renews each group's level.

    A level is the mean pull on the free variables. Without any, it lies midway between the pulls on
    those that are keenest to rise and to fall.
    """
    rise, fall, worst = np.empty(len(index)), np.empty(len(index)), 0.0
    for k in range(len(index)):
        v = np.uint64(index[k])
        rise[k] = pull[k] if x[v] < high[v] else -np.inf
        fall[k] = -pull[k] if x[v] > low[v] else -np.inf

    for g in range(len(levels)):
        top, bottom, free_pull, n_free = -np.inf, np.inf, 0.0, 0
        for k in range(len(index)):
            if group[np.uint64(index[k])] == g:
                top, bottom = max(top, rise[k]), min(bottom, -fall[k])
                if rise[k] + fall[k] > -np.inf:
                    free_pull, n_free = free_pull + pull[k], n_free + 1
        if not is_tied:
            return max(top, -bottom, 0.0), rise, fall
        worst = max(worst, top - bottom)
        if n_free:
            levels[g] = free_pull / n_free
        elif top > -np.inf:
            levels[g] = (top + bottom) / 2 if bottom < np.inf else top
        elif bottom < np.inf:
            levels[g] = bottom

    for k in range(len(index)):
        level = levels[np.uint64(group[np.uint64(index[k])])]
        rise[k], fall[k] = rise[k] - level, fall[k] + level
    return worst, rise, fall


@compiled
def _pick_keenest(keenness: Array, least: float, is_open: Array, most: int, chosen: Array) -> None:
    """Mark as `chosen` up to `most` of the open variables, if their keenness exceeds `least`."""
    values, places = np.full(most, least), np.full(most, -1)
    for k in range(len(keenness)):
        if is_open[k] and keenness[k] > values[most - 1]:
            rank = most - 1
            while rank and keenness[k] > values[rank - 1]:
                values[rank], places[rank] = values[rank - 1], places[rank - 1]
                rank -= 1
            values[rank], places[rank] = keenness[k], k
    for k in places:
        if k >= 0:
            chosen[k] = True


@compiled
def choose_block(
    pull: Array,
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
    the keenest new ones that would move, and the keenest others that are not safely at a bound.
    """
    n = len(x)
    index, group, levels = np.arange(n), np.zeros(n, np.intp), np.zeros(1)
    worst, rise, fall = measure_violations(index, pull, x, low, high, group, is_tied, levels)
    chosen, is_new, is_held = np.empty(n, np.bool_), np.empty(n, np.bool_), np.empty(n, np.bool_)
    for k in range(n):
        chosen[k], is_new[k] = (low[k] < x[k]) & (x[k] < high[k]), slot[k] < 0
        is_held[k] = not (chosen[k] | is_new[k])
    for keenness in (rise, fall):
        _pick_keenest(keenness, 0.0, is_new, most_new // 2, chosen)
        _pick_keenest(keenness, -SAFE * worst, is_held, most_held // 2, chosen)
    new, n_chosen, n_new = np.empty(n, np.intp), 0, 0
    for k in range(n):
        if chosen[k]:
            index[n_chosen], n_chosen = k, n_chosen + 1
            new[n_new], n_new = k, n_new + is_new[k]
    return worst, index[:n_chosen], new[:n_new]
