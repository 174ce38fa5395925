"""The dual half of the certificate: a lower bound from any multipliers.

With a multiplier a for each row and ramp, α their signed sum for each row, and μ for the
constraints, weak duality gives

    optimum ≥ Σ (a · gain - softness · a²/2s) - Ω*(v) - support(μ),    v = Σ αᵢ signᵢ xᵢ - Aᵀμ,

provided that 0 ≤ a ≤ cap · s, that Σ αᵢ signᵢ = 0 if b is free, and that Σ αᵢ = reward if the
level is free.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.core.matrices import largest
from svmkit.core.types import EPS, Array
from svmkit.formulations.composite import Composite
from svmkit.formulations.rows import Rows

# v is known only to this share of its terms; the bound holds for data changed by as little.
ROUNDING = 16 * EPS


@dataclass(frozen=True)
class Bound:
    """Valid multipliers and their bound. `residual` is the part of v that Ω* could not absorb."""

    a: Array
    mu: Array
    value: float
    residual: float


def caps(composite: Composite, rows: Rows) -> Array:
    """The largest multiplier of each ramp and row."""
    return np.array(
        [
            np.where(rows.weight > 0, np.inf, 0.0) if ramp.cap == np.inf else ramp.cap * rows.weight
            for ramp in composite.ramps
        ]
    )


def repaired(composite: Composite, rows: Rows, a: Array) -> Array:
    """Multipliers near `a` that meet the conditions above."""
    cap = caps(composite, rows)
    a = np.clip(a, 0.0, cap)
    up = np.array(
        [np.broadcast_to(ramp.sign * rows.sign > 0, len(rows)) for ramp in composite.ramps]
    )
    groups = [up, ~up] if composite.intercept else [np.ones_like(up)]
    totals = [a[group].sum() for group in groups]
    target = composite.margin.reward / len(groups) or min(totals)
    for group, total in zip(groups, totals, strict=True):
        if total > target or (total > 0 and composite.must_separate):
            a[group] *= target / total
        elif total < target:
            room = np.where(group, np.minimum(cap - a, target), 0.0)
            if room[a > 0].sum() >= target - total:
                room *= a > 0
            a += room * min((target - total) / max(room.sum(), 1e-300), 1.0)
    return a


def bounded(
    composite: Composite, rows: Rows, a: Array, mu: Array, w: Array, spread: Array
) -> Bound:
    """The bound from the repaired multipliers. w only prices the rounding that is forgiven in v."""
    a, allowed = repaired(composite, rows, a), composite.allowed
    alpha = composite.alpha(a)
    v, mass = (alpha * rows.sign) @ rows.X, a.sum(axis=0)
    terms = mass @ abs(rows.X) + mass.sum() * spread
    if len(allowed):
        v, terms = v - mu @ allowed.A, terms + np.abs(mu) @ abs(allowed.A)
    forgiven = np.clip(v, -ROUNDING * terms, ROUNDING * terms)
    k, conjugate = composite.penalty.conjugate(composite.margin.shrink(v - forgiven, alpha.sum()))
    bound = -conjugate - k * (allowed.support(mu) + abs(forgiven @ w))
    for ramp, values in zip(composite.ramps, a, strict=True):
        bound += k * values @ composite.gain(ramp, rows)
        if ramp.softness:
            bound -= k * k * ramp.softness / 2 * values @ (values / np.maximum(rows.weight, 1e-300))
    if not composite.margin.reward:
        bound = max(bound, 0.0)
    return Bound(a, mu, float(bound), (1 - k) * largest(v / (terms + 1e-300)))
