"""The figures of many C-SVMs at once, each in a row of the arrays.

They are those of `kernel.py` for the hinge and ½‖w‖², without the repairs: multipliers that would
need one give no bound.
"""

from typing import NamedTuple

import numpy as np

from svmkit.base.types import EPS, Array
from svmkit.risk.certificate.acceptance import Figures
from svmkit.risk.intercept import FLAT_AMONG_JUMPS

# The share of Σ|β| that is rounding in the equality.
_BALANCED = 1e-13


class MeasuredBatch(NamedTuple):
    """For each problem: the ends of the optimal b, and each row's 1 - y f(x) midway."""

    b_low: Array
    b_high: Array
    residuals: Array
    figures: Figures


def measure_batch(
    y: Array, cap: Array, beta: Array, scores: Array, diagonal: Array, *, intercept: bool
) -> MeasuredBatch:
    """For min ½‖w‖² + Σ cap · max(0, 1 - y f(x)). `scores` is Kβ, afresh, and `diagonal` is K's."""
    a, penalty = y * beta, (beta * scores).sum(axis=1) / 2
    b_low, b_high = _find_best_intercepts(y, cap, scores) if intercept else np.zeros((2, len(y)))
    b = (b_low + b_high) / 2
    residuals = 1 - y * (scores + b[:, None])
    loss = (cap * np.maximum(residuals, 0.0)).sum(axis=1)

    mass, imbalance = a.sum(axis=1), np.abs(beta.sum(axis=1)) * intercept
    bound = mass - penalty - EPS / 2 * (beta**2 * diagonal).sum(axis=1) - np.abs(b) * imbalance
    is_feasible = ((a >= 0) & (a <= cap)).all(axis=1) & (imbalance <= _BALANCED * mass)

    lengths = np.sqrt(diagonal)
    error = EPS * ((np.abs(beta) * lengths).sum(axis=1) * lengths.max(axis=1) + np.abs(b) + 1)
    rounding = error * (cap * (residuals > -error[:, None])).sum(axis=1)
    total, positive = cap.sum(axis=1), (cap * (y > 0)).sum(axis=1)
    at_zero = 2 * np.minimum(positive, total - positive) if intercept else total
    figures = Figures(
        penalty + loss, np.where(is_feasible, bound, -np.inf), rounding, penalty, at_zero
    )
    return MeasuredBatch(b_low, b_high, residuals, figures)


def _find_best_intercepts(y: Array, cap: Array, scores: Array) -> tuple[Array, Array]:
    """The derivative in b starts at minus the caps of the positive rows, and rises at each kink."""
    kinks = np.where(cap > 0, y - scores, np.inf)
    order = np.argsort(kinks, axis=1)
    kinks, jumps = np.take_along_axis(kinks, order, 1), np.take_along_axis(cap, order, 1)
    after = jumps.cumsum(axis=1) - (cap * (y > 0)).sum(axis=1, keepdims=True)
    noise = FLAT_AMONG_JUMPS * cap.sum(axis=1, keepdims=True)
    first = (after < -noise).sum(axis=1)
    last = np.maximum(((after - jumps <= noise) & (jumps > 0)).sum(axis=1) - 1, first)
    problems = np.arange(len(y))
    return kinks[problems, first], kinks[problems, last]
