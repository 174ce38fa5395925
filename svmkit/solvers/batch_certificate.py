"""The certificate of every problem of a `Batch` at once.

It is that of `risk/certificate/kernel.py` for the hinge and ½‖w‖², without the repairs: an answer
that would need one does not pass, and its problem is then fitted alone.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.backends.batch import Batch, BatchAnswer
from svmkit.base.types import EPS, Array

# Shares of Σ|β| and of Σcap that are rounding, in the equality and in the intercept's derivative.
_BALANCED, _FLAT = 1e-13, 1e-13


@dataclass(frozen=True)
class BatchGaps:
    """For each problem: the ends of the optimal b, each row's 1 - y f(x) midway, and ‖w‖²."""

    b_low: Array
    b_high: Array
    residuals: Array
    squared_length: Array
    objective: Array
    bound: Array
    passes: Array


def certify_batch(batch: Batch, answer: BatchAnswer, tol: float) -> BatchGaps:
    y, cap, beta, scores = batch.y, batch.cap, answer.beta, answer.scores
    a, squared_length = y * beta, (beta * scores).sum(axis=1)
    b_low, b_high = (
        _find_best_intercepts(batch, scores) if batch.intercept else np.zeros((2, len(y)))
    )
    b = (b_low + b_high) / 2
    residuals = 1 - y * (scores + b[:, None])
    objective = squared_length / 2 + (cap * np.maximum(residuals, 0.0)).sum(axis=1)

    mass, imbalance = a.sum(axis=1), np.abs(beta.sum(axis=1)) * batch.intercept
    rounding_error = EPS * (beta**2 * batch.K.diagonal()[batch.members]).sum(axis=1)
    bound = mass - (squared_length + rounding_error) / 2 - np.abs(b) * imbalance
    is_feasible = ((a >= 0) & (a <= cap)).all(axis=1) & (imbalance <= _BALANCED * mass)
    # Beside the penalty, the gap is not loosened by a loss that no model could lower.
    distance = np.abs(objective - bound) + 2 * EPS * objective + rounding_error
    passes = is_feasible & (distance < tol * squared_length / 2)
    return BatchGaps(b_low, b_high, residuals, squared_length, objective, bound, passes)


def _find_best_intercepts(batch: Batch, scores: Array) -> tuple[Array, Array]:
    """The derivative in b starts at minus the caps of the positive rows, and rises at each kink."""
    y, cap = batch.y, batch.cap
    kinks = np.where(cap > 0, y - scores, np.inf)
    order = np.argsort(kinks, axis=1)
    kinks, jumps = np.take_along_axis(kinks, order, 1), np.take_along_axis(cap, order, 1)
    after = jumps.cumsum(axis=1) - (cap * (y > 0)).sum(axis=1, keepdims=True)
    noise = _FLAT * cap.sum(axis=1, keepdims=True)
    first = (after < -noise).sum(axis=1)
    last = np.maximum(((after - jumps <= noise) & (jumps > 0)).sum(axis=1) - 1, first)
    problems = np.arange(len(y))
    return kinks[problems, first], kinks[problems, last]
