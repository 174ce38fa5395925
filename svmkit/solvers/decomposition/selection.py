"""Which multipliers the next block holds."""

import numpy as np

from svmkit.base.linalg.matrices import pick_smallest
from svmkit.base.types import Array
from svmkit.solvers.decomposition.state import DualState


def select_block(
    state: DualState, violation: Array, previous: Array, size: int, random: np.random.Generator
) -> Array:
    """Up to half are the previous block's free variables; the rest are violators."""
    active, form = state.active, state.form
    if len(active) <= size:
        return active
    kept = previous[(state.a[previous] > 0) & (state.a[previous] < form.cap[previous])]
    kept = kept[-(size // 2) :]
    a, cap, direction = state.a[active], form.cap[active], form.direction[active]
    gradient, chosen = state.gradient(), []
    # The equalities need partners: the keenest of each direction that can move each way.
    for way, movable in ((1, a < cap), (-1, a > 0)):
        for sign in (1, -1):
            group = np.flatnonzero(movable & (direction == sign))
            chosen.append(group[pick_smallest(-way * gradient[group], 2)])
    # Far from the optimum the worst violators are neighbours, and mending one mends them all.
    if violation.max() > 2 * state.unit:
        violation = np.where(violation > 0, random.random(len(a)), violation)
    rising = direction * np.where(a <= 0, 1, np.where(a >= cap, -1, gradient)) > 0
    for group in (np.flatnonzero(rising), np.flatnonzero(~rising)):
        chosen.append(group[pick_smallest(-violation[group], (size - len(kept)) // 2)])
    return np.concatenate([kept, np.setdiff1d(active[np.concatenate(chosen)], kept)])
