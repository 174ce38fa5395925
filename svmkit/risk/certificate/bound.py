"""The dual half of the certificate: a lower bound from any multipliers.

With a multiplier a for each row and ramp, α their signed sum for each row, and μ for the
constraints, weak duality gives

    optimum ≥ Σ (a · gain - s · price(a/s)) - Ω*(v) - support(μ),    v = Σ αᵢ signᵢ xᵢ - Aᵀμ,

provided that 0 ≤ a ≤ cap · s, that Σ αᵢ signᵢ = 0 if b is free, and that Σ αᵢ = reward if the
level is free. With real targets that last sum is Σ a.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmkit.base.linalg.matrices import max_abs, sum_rows
from svmkit.base.types import EPS, TINY, Array
from svmkit.data.rows import Point, Rows
from svmkit.risk.objective import Risk

# v is known only to this share of its terms; the bound holds for data changed by as little.
_ROUNDING_IN_V = 16 * EPS
# Below this share of its terms, Σαyx is a solver's inaccuracy and no gradient of the loss.
_NO_GRADIENT = 1e-7


@dataclass(frozen=True)
class Bound:
    """A lower bound on the optimum, and what else its multipliers show."""

    value: float
    shrinkage: float
    """The factor, at most 1, by which the multipliers were scaled to give it."""
    residual: float
    """The part of v that Ω* could not absorb."""
    rounding_error: float
    """How far rounding alone moves the bound, or the objective at the point beside it."""
    mass: float
    """Σa."""
    largest_rate: float
    """The largest multiplier for a unit of weight."""
    loss_has_gradient: bool
    """Whether Σαyx differs from 0, so that the loss alone would move w."""


def restore_dual_feasibility(risk: Risk, rows: Rows, a: Array) -> Array:
    """Multipliers near `a` that meet the conditions above."""
    cap = risk.caps(rows)
    a = np.clip(a, 0.0, cap)
    raises_b = risk.directions(rows) > 0
    # With an intercept, those that raise b and those that lower it must have equal totals.
    groups = [raises_b, ~raises_b] if risk.intercept else [np.ones_like(raises_b)]
    totals = [a[group].sum() for group in groups]
    target = risk.margin.reward / len(groups) or min(totals)
    for group, total in zip(groups, totals, strict=True):
        if total > target or (total > 0 and risk.is_hard_margin):
            a[group] *= target / total
        elif total < target:
            room = np.where(group, np.minimum(cap - a, target), 0.0)
            if room[a > 0].sum() >= target - total:
                room *= a > 0
            a += room * min((target - total) / max(room.sum(), TINY), 1.0)
    return a


def dual_bound(
    risk: Risk,
    rows: Rows,
    a: Array,
    mu: Array,
    point: Point,
    spread: Array,
    price: Callable[[Array], float] | None = None,
) -> Bound:
    """The bound from feasible multipliers. `point` only prices the rounding that is forgiven.

    Where each row is a sum of many, `price` replaces `Risk.price`.
    """
    constraints, alpha, row_mass = risk.constraints, risk.alpha(a), a.sum(axis=0)
    mass = float(row_mass.sum())
    from_rows, terms = sum_rows(rows.X, alpha * rows.sign, row_mass)
    v, terms = from_rows, terms + mass * spread
    if len(constraints):
        v, terms = v - mu @ constraints.A, terms + np.abs(mu) @ abs(constraints.A)
    forgiven = np.clip(v, -_ROUNDING_IN_V * terms, _ROUNDING_IN_V * terms)

    # All the multipliers are shrunk by k, until Ω* is finite.
    k, conjugate = risk.penalty.conjugate(risk.margin.shrink(v - forgiven, alpha.sum()))
    value = -conjugate - k * (constraints.support(mu) + abs(forgiven @ point.w))
    rates = a / np.maximum(rows.weight, TINY)
    for ramp, own in zip(risk.ramps, a, strict=True):
        value += k * own @ risk.gain(ramp, rows)
    value -= price(k * a) if price else risk.price(k * a, rows.weight)
    if not risk.margin.sets_unit:
        value = max(value, 0.0)

    error_in_scores = EPS * (terms @ np.abs(point.w) + mass * abs(point.b))
    return Bound(
        float(value),
        shrinkage=k,
        residual=(1 - k) * max_abs(v / (terms + TINY)),
        rounding_error=float(error_in_scores + risk.penalty.conjugate(_ROUNDING_IN_V * terms)[1]),
        mass=k * mass,
        largest_rate=k * max_abs(rates),
        loss_has_gradient=bool((np.abs(from_rows) > _NO_GRADIENT * terms).any()),
    )
