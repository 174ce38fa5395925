"""The figures of many fits at once, each in a row of the arrays.

They are those of `kernel.py` for ½‖w‖², without the repairs: multipliers that would need one give
no bound. Each equality of a dual has a multiplier λ, from which the primal's b and level follow.
The primal objective is then ½βᵀKβ + Σ λ · total, plus each ramp's loss at its excess
u = gain - direction · (Kβ + λ).
"""

from typing import NamedTuple

import numpy as np

from svmkit.base.types import EPS, Array
from svmkit.risk.certificate.acceptance import Figures
from svmkit.risk.intercept import FLAT_AMONG_JUMPS
from svmkit.risk.stacked_duals import StackedDuals

# The share of Σa that is rounding in an equality.
_BALANCED = 1e-13


class MeasuredBatch(NamedTuple):
    """For each problem: β, both ends of the optimal λ of each equality, and each u midway."""

    beta: Array
    low: Array
    high: Array
    excess: Array
    figures: Figures


def measure_batch(
    duals: StackedDuals, a: Array, scores: Array, diagonal: Array, y_centre: float = 0.0
) -> MeasuredBatch:
    """`scores` is Kβ, afresh, and `diagonal` is K's. The model's offset will include `y_centre`."""
    count, shape = len(a), a.shape
    x = duals.direction * a
    beta, slopes = _add_ramps(x), duals.direction * duals.gain - scores[:, None]
    direction, gain, cap, softness, a, x, slopes = (
        each.reshape(count, -1) for each in (*duals[:4], a, x, slopes)
    )
    totals, is_soft = duals.totals, duals.is_soft
    if totals.shape[1] == 2:
        rises = direction > 0
        sides = np.stack([rises, ~rises], axis=1)
        low, high = _find_best_levels(slopes[:, None], rises[:, None], cap[:, None] * sides, totals)
        levels, sums = (low + high) / 2, (x[:, None] * sides).sum(axis=2)
        slopes = slopes - np.where(rises, levels[:, :1], levels[:, 1:])
    elif totals.shape[1]:
        if is_soft:
            is_free = (a > 0) & (a < cap)
            low = high = (_dot(slopes - softness * x, is_free) / is_free.sum(axis=1))[:, None]
        else:
            low, high = _find_best_levels(
                slopes[:, None], direction[:, None] > 0, cap[:, None], totals
            )
        levels, sums = (low + high) / 2, x.sum(axis=1, keepdims=True)
        slopes = slopes - levels
    else:
        low = high = levels = sums = totals
    excess, imbalance, sizes = direction * slopes, np.abs(sums - totals), np.abs(levels)

    def add_losses(u: Array) -> Array:
        u = np.maximum(u, 0.0)
        if not is_soft:
            return _dot(cap, u)
        best = np.minimum(u / softness, cap)
        return _dot(best, u - softness / 2 * best)

    penalty, loss, terms = (
        _dot(beta, scores) / 2,
        add_losses(excess),
        np.abs(beta) * np.sqrt(diagonal),
    )
    # By weak duality, this is also a lower bound on the objective of any model with w = 0.
    linear = _dot(a, gain - softness / 2 * a if is_soft else gain) - _dot(sizes, imbalance)
    bound = linear - penalty - EPS / 2 * _dot(terms, terms)
    is_feasible = (np.minimum(a, cap - a).min(axis=1) >= 0) & (
        imbalance.sum(axis=1) <= _BALANCED * a.sum(axis=1)
    )
    reach = terms.sum(axis=1) * np.sqrt(diagonal.max(axis=1))
    error = EPS * (reach + sizes.sum(axis=1) + abs(y_centre))
    rounding = add_losses(excess + (error[:, None] + EPS * np.abs(gain))) - loss
    objective = penalty + loss + _dot(levels, totals)
    figures = Figures(objective, np.where(is_feasible, bound, -np.inf), rounding, penalty, linear)
    return MeasuredBatch(beta, low, high, excess.reshape(shape), figures)


def _add_ramps(values: Array) -> Array:
    return values[:, 0] if values.shape[1] == 1 else np.asarray(values.sum(axis=1))


def _dot(u: Array, v: Array) -> Array:
    return np.asarray(np.add.reduce(u * v, axis=1))


def _find_best_levels(kinks: Array, rises: Array, cap: Array, totals: Array) -> tuple[Array, Array]:
    """The derivative in λ starts at the total less the caps that rise, and jumps at each kink."""
    shape, width = totals.shape, cap.shape[2]
    start = (totals - (cap * rises).sum(axis=2)).reshape(-1, 1)
    kinks = np.where(cap > 0, kinks, np.inf).reshape(-1, width)
    order = kinks.argsort(axis=1)
    firsts = np.arange(0, order.size, width)
    order += firsts[:, None]
    jumps = cap.take(order)
    climbed = jumps.cumsum(axis=1)
    after, noise = climbed + start, FLAT_AMONG_JUMPS * climbed[:, -1:]
    is_kink = jumps > 0
    last = np.maximum(((after - jumps <= noise) & is_kink).sum(axis=1) - 1, 0)
    first = np.minimum((after < -noise).sum(axis=1), last)
    low, high = kinks.take(order.take([firsts + first, firsts + last]))
    return low.reshape(shape), high.reshape(shape)
