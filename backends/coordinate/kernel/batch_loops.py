"""The compiled loop that solves the problems of a `Batch`. Importing this imports Numba.

It takes turns of pairwise steps and Newton steps, as `block.py` does, but with no call from Python
between them, which would cost more than a small problem's turn. A row of a problem's matrix is
copied from K only when its variable first moves.
"""

import numpy as np

from svmkit.backends.coordinate.kernel.block_loops import (
    LEAST_SHIFT,
    choose_anchors,
    estimate_newton_cost,
    estimate_step_cost,
    fill_row,
    take_newton_step,
    take_steps,
)
from svmkit.base.compiled.compiling import compiled, compiled_inner
from svmkit.base.types import EPS, Array

# At this share of the mean gradient, a violation leaves the free variables roughly known.
_ROUGH_VIOLATION = 0.05
# A problem is also given up once it has cost this much for each entry of its matrix, and some more.
_MOST_COST_PER_ENTRY, _SPARE_COST = 300.0, 1e6


@compiled_inner
def _meet_total(x: Array, low: Array, high: Array, first: int, last: int, total: float) -> None:
    """Give these variables that sum. Those that are free move first, and then any."""
    for k in range(first, last):
        total -= x[k]
    for takes_any in range(2):
        for k in range(first, last):
            if takes_any or low[k] < x[k] < high[k]:
                moved = x[k] + total
                if low[k] <= moved <= high[k]:
                    x[k] = moved
                    return
                limit = high[k] if total > 0 else low[k]
                total, x[k] = total - (limit - x[k]), limit


@compiled
def solve_problems(
    K: Array,
    most_cost: float,
    members: Array,
    sizes: Array,
    direction: Array,
    gain: Array,
    cap: Array,
    softness: Array,
    totals: Array,
    a: Array,
    scores: Array,
    steps: Array,
) -> None:
    """From the multipliers `a`, which it moves. It fills in `scores` and `steps`.

    The variables are x = direction · a. With two `totals`, those that can rise have the first.
    """
    n_ramps, n_tied = direction.shape[1], totals.shape[1]
    widest = n_ramps * members.shape[1]
    memory, vectors = np.empty(widest * widest), np.empty((6, widest))
    ramp, place, rows = (
        np.empty(widest, np.intp),
        np.empty(widest, np.intp),
        np.empty(widest, np.intp),
    )
    is_filled, ends = np.empty(widest, np.intp), np.empty(max(n_tied, 1) + 1, np.intp)
    size = ends[0] = 0
    for p in range(len(sizes)):
        is_same, size = size == n_ramps * sizes[p], n_ramps * sizes[p]
        Q = memory[: size * size].reshape((size, size))
        x, gradient, diagonal = vectors[0][:size], vectors[1][:size], vectors[2][:size]
        low, high, sums = vectors[3][:size], vectors[4][:size], vectors[5][:size]
        k, largest = 0, 0.0
        for group in range(len(ends) - 1):
            for r in range(n_ramps):
                for j in range(sizes[p]):
                    sign, row, own_cap = direction[p, r, j], members[p, j], cap[p, r, j]
                    if n_tied < 2 or (sign < 0) == (group == 1):
                        is_same = is_same and rows[k] == row
                        ramp[k], place[k], rows[k] = r, j, row
                        low[k], high[k] = (-own_cap, 0.0) if sign < 0 else (0.0, own_cap)
                        x[k], gradient[k] = sign * a[p, r, j], sign * gain[p, r, j]
                        diagonal[k] = K[row, row] + softness[p, r, j]
                        largest = max(largest, K[row, row])
                        k += 1
            ends[group + 1] = k
            if n_tied:
                _meet_total(x, low, high, ends[group], k, totals[p, group])
        for k in range(size):
            # The folds of one problem have the same matrix, and so has each class against the rest.
            if is_same and is_filled[k]:
                Q[k, k] = diagonal[k]
            else:
                is_filled[k] = 0
            if x[k] != 0:
                fill_row(Q, k, K, rows, diagonal, is_filled)
                factor, values = x[k], Q[k]
                for m in range(size):
                    gradient[m] -= factor * values[m]

        step_cost, damping, steps[p] = estimate_step_cost(size), LEAST_SHIFT, 0
        budget = min(_MOST_COST_PER_ENTRY * size * size + _SPARE_COST, most_cost)
        spent, due, is_first = 0.0, 2 * size * step_cost, True
        while budget > 0:
            unit = squares = 0.0
            for k in range(size):
                unit, squares = unit + abs(gradient[k]) / size, squares + x[k] * x[k]
            # It goes on until the violation is rounding.
            goal = 4 * EPS * (np.sqrt(squares) * largest + unit)
            count, violation = take_steps(
                Q, x, gradient, low, high, ends, n_tied,
                max(goal, _ROUGH_VIOLATION * unit * is_first), int((due - spent) / step_cost) + 1,
                K, rows, diagonal, is_filled,
            )  # fmt: skip
            steps[p], is_first = steps[p] + count, False
            if not violation > goal:
                break
            index, anchor = choose_anchors(x, low, high, ends, n_tied)
            spent, due = spent + count * step_cost, estimate_newton_cost(len(index), size)
            budget -= (count + 1) * step_cost
            if spent >= due:
                spent, is_done = 0.0, False
                while not is_done and budget > 0:
                    is_done, damping = take_newton_step(
                        Q, x, gradient, low, high, index, anchor, damping
                    )
                    steps[p], budget = steps[p] + 1, budget - due
                    index, anchor = choose_anchors(x, low, high, ends, n_tied)

        # The gradient holds the rounding of every step, so the scores are computed afresh.
        for k in range(size):
            sums[k], a[p, ramp[k], place[k]] = 0.0, abs(x[k])
        for k in range(size):
            if x[k] != 0:
                Q[k, k] = K[rows[k], rows[k]]
                factor, values = x[k], Q[k]
                for m in range(size):
                    sums[m] += factor * values[m]
        for k in range(size):
            scores[p, place[k]] = sums[k]
