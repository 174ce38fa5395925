"""From values of decision functions to scores whose labels do not depend on the batch.

Rows are scored in blocks. The few whose label rounding could change are scored again, each alone.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from svmkit.base.linalg.matrices import distinct_rows
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import EPS, Array, Matrix
from svmkit.data.given.features import row_blocks
from svmkit.model.evaluation import Estimate, Evaluator

Labelling = Literal["svmkit", "svc", "svc-break-ties"]
"""Whose rules give the labels: svmkit's, or those of scikit-learn's `SVC` and its `break_ties`."""

# A block holds at most this many values of decision functions.
_BLOCK_VALUES = 2**18
# It holds about this many values of a kernel, but enough rows to repay preparing the landmarks.
_BLOCK_TERMS, _KERNEL_ROWS = 2**20, 1024
# With fewer terms than this, a second thread costs more than it saves.
_FEWEST_SHARED_TERMS = 2**18


class Decision(NamedTuple):
    """`in_doubt` marks the rows whose label another order of summing might change."""

    scores: Array
    in_doubt: Array


Decider = Callable[[Estimate], Decision]


def decide_by_sign(estimate: Estimate) -> Decision:
    """Two classes."""
    return Decision(estimate.values, np.abs(estimate.values) < estimate.error)


def decide_by_boundary(estimate: Estimate) -> Decision:
    """A value within rounding of 0 is 0. An optimum of one class always puts rows there.

    The band is two errors wide. Rows within one error of its edge might fall on either side.
    """
    values, error, tight = estimate
    distance = np.abs(values)
    if not tight:
        return Decision(values, distance < 3 * error)
    return Decision(
        np.where(distance <= 2 * error, 0.0, values), np.abs(distance - 2 * error) < error
    )


def round_ties(decider: Decider) -> Decider:
    """The same decider of several values, but each one within rounding of 0 is 0."""

    def decide_rounded(estimate: Estimate) -> Decision:
        values, is_near_edge = decide_by_boundary(estimate)
        scores, in_doubt = decider(estimate._replace(values=values))
        return Decision(scores, in_doubt | is_near_edge.reshape(len(values), -1).any(axis=1))

    return decide_rounded


def take_values(estimate: Estimate) -> Decision:
    """The values as they are."""
    return Decision(estimate.values, np.zeros(len(estimate.values), dtype=bool))


def decide_by_largest(estimate: Estimate) -> Decision:
    """A value for each class."""
    return Decision(estimate.values, is_close_race(*estimate.transpose()))


def is_close_race(scores: Array, error: Array) -> Array:
    """Whether errors of this size, and the rounding that follows them, could change the argmax.

    Both arrays have the classes first. Exact scores, as those of w = 0 are, tie in every batch.
    """
    best = scores.max(axis=0)
    leads = scores >= best - (2 * error.max(axis=0) + 4 * EPS * np.abs(best))
    is_shared = leads.sum(axis=0, dtype=np.int32) > 1
    return np.asarray(is_shared & (leads & (error > 0)).any(axis=0))


def decide(
    evaluator: Evaluator,
    decider: Decider,
    X: Matrix,
    n_functions: int,
    keep: Callable[[Array], Array],
) -> Array:
    """What `keep` takes from the scores of each block, for all rows."""
    if len(blocks := _split_rows(X, n_functions, evaluator.terms)) == 1:
        return keep(_score_block(evaluator, decider, X))
    parts = thread_map(lambda rows: keep(_score_block(evaluator, decider, X[rows])), blocks)
    return np.concatenate(parts)


def _score_block(evaluator: Evaluator, decider: Decider, X: Matrix) -> Array:
    estimate = evaluator.estimate(X)
    scores, in_doubt = decider(estimate)
    if not np.count_nonzero(in_doubt):
        return scores
    # Discrete data repeats its rows, those on a boundary too.
    suspects = np.flatnonzero(in_doubt)
    first, group = distinct_rows(X[suspects].astype(np.float64, copy=False))
    X = X[suspects[first]]
    estimate = Estimate(estimate.values[suspects[first]], evaluator.bound_error(X), tight=True)
    if len(remaining := np.flatnonzero(decider(estimate).in_doubt)):
        estimate.values[remaining] = evaluator.evaluate_alone(X[remaining])
    scores[suspects] = decider(estimate).scores[group]
    return scores


def _split_rows(X: Matrix, n_functions: int, terms: int) -> list[slice]:
    """Runs of rows of about equal length, each within the limits on memory."""
    n = X.shape[0]
    # Working out the blocks would be a good part of the time that a few rows take.
    if n <= _KERNEL_ROWS and max(n * terms, n * n_functions, X.size) < _FEWEST_SHARED_TERMS:
        return [slice(0, n)]
    by_values = max(_BLOCK_VALUES // n_functions, 1)
    by_terms = max(_BLOCK_TERMS // max(terms, 1), _KERNEL_ROWS)
    count = max(len(row_blocks(X)), math.ceil(n / min(by_values, by_terms)))
    if n * terms >= _FEWEST_SHARED_TERMS:
        count += count % 2
    count = min(count, n)
    return [slice(*ends) for ends in pairwise(n * k // count for k in range(count + 1))]


def pick_labels(classes: Array | None, scores: Array, *, is_zero_positive: bool = False) -> Array:
    """The class with the largest score, or that of a single score's sign. Regression has none."""
    if classes is None:
        return scores
    if scores.ndim == 2:
        return np.asarray(classes.take(scores.argmax(axis=1)))
    return np.asarray(classes.take(scores >= 0 if is_zero_positive else scores > 0))
