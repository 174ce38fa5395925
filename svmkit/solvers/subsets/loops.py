"""The compiled loops that raise a node's bound. Importing this imports Numba."""

import numpy as np

from svmkit.base.compiled.compiling import compiled, compiled_in_any_order
from svmkit.base.types import Array

# A share grows by factors, so one that had reached 0 could never come back.
_LEAST_SHARE = 1e-4


@compiled
def share_out(share: Array, w: Array, free: Array, budget: int) -> None:
    """The shares z ≤ 1 of the `free` columns that add up to the budget, and minimise Σ wⱼ²/zⱼ."""
    total, level, capped = 0.0, np.inf, 0
    for j in free:
        total += abs(w[j])
    # Capping some shares at 1 leaves more for the rest, which may then reach 1 too.
    for _ in range(budget):
        if total <= 0 or capped >= budget:
            break
        level, before = total / (budget - capped), capped
        total, capped = 0.0, 0
        for j in free:
            if abs(w[j]) > level:
                capped += 1
            else:
                total += abs(w[j])
        if capped == before:
            break
    for j in free:
        share[j] = max(min(abs(w[j]) / level, 1.0), _LEAST_SHARE * budget / len(free))


@compiled_in_any_order
def move_rows(
    X: Array,
    y: Array,
    cap: Array,
    alpha: Array,
    share: Array,
    v: Array,
    b: float,
    stiffness: float,
    order: Array,
) -> float:
    """One pass of coordinate ascent, which keeps v = Xᵀ(αy) and gives the new b. w is share · v.

    b is the multiplier of Σαy = 0 in an augmented Lagrangian of this stiffness. With 0 it stays.
    """
    (n, d), w, excess = X.shape, share * v, 0.0
    for i in range(n):
        excess += alpha[i] * y[i]
    for i in order:
        x, f = X[i], b + stiffness * excess
        for j in range(d):
            f += x[j] * w[j]
        gradient = 1 - y[i] * f
        if alpha[i] == (cap[i] if gradient > 0 else 0.0) or gradient == 0:
            continue
        curvature = stiffness
        for j in range(d):
            curvature += share[j] * x[j] * x[j]
        moved = min(max(alpha[i] + gradient / curvature, 0.0), cap[i])
        step = y[i] * (moved - alpha[i])
        alpha[i], excess = moved, excess + step
        for j in range(d):
            v[j] += step * x[j]
            w[j] = share[j] * v[j]
    return b + stiffness * excess
