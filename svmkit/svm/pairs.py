"""The value of each pair of classes, and the votes, as LIBSVM gives them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmkit.base.types import EPS, Array, Matrix
from svmkit.model import Model, MulticlassModel
from svmkit.model.decisions import ByVotes, Decision, decide, decide_by_boundary
from svmkit.model.evaluation import Estimate, SideBySide, make_evaluator
from svmkit.model.functions import Function
from svmkit.model.merging import merge_functions
from svmkit.model.multiclass import list_parts

# A fit takes its offset from margins at ±1, so one this small is the rounding of 0.
_OFFSET_ROUNDING = 16 * EPS


class Pairs:
    """A model's functions for the pairs (0, 1), (0, 2), ..., each positive for its second class.

    A value within rounding of 0 is 0, so that a tie on symmetric data is one here as in LIBSVM.
    """

    def __init__(self, model: Model | MulticlassModel) -> None:
        assert model.classes is not None
        self._used = model.schema.used
        self._n_classes = len(model.classes)
        self._first, self._second = np.triu_indices(self._n_classes, 1)
        self._groups = merge_functions([_round_offset(p.function) for p in list_parts(model)])

    def evaluate(self, X: Matrix) -> Array:
        """A column for each pair."""
        return self._decide(X, np.ascontiguousarray)

    def score_classes(self, X: Matrix) -> Array:
        """A column for each class: its votes, and a fraction for the size of its values."""
        count = ByVotes(self._n_classes)
        return self._decide(X, lambda values: count(Estimate(values, np.zeros(1))).scores)

    def vote(self, X: Matrix) -> Array:
        """Each row's class. A value of 0 is for the second, and of tied classes the first wins."""
        return self._decide(X, self._find_winners)

    def _find_winners(self, values: Array) -> Array:
        n, k = len(values), self._n_classes
        cells = np.where(values < 0, self._first, self._second) + k * np.arange(n)[:, None]
        votes = np.bincount(cells.ravel(), minlength=n * k).reshape(n, k)
        return np.asarray(votes.argmax(axis=1))

    def _decide(self, X: Matrix, keep: Callable[[Array], Array]) -> Array:
        evaluators = [make_evaluator(group.function) for group in self._groups]
        evaluator = SideBySide(evaluators, [group.columns for group in self._groups])
        X = X if self._used is None else self._used.narrow(X)
        return decide(evaluator, _round_ties, X, len(self._first), keep)


def _round_offset(function: Function) -> Function:
    """Far from all support vectors, the offset alone decides."""
    is_rounding = abs(float(function.offset)) < _OFFSET_ROUNDING
    return replace(function, offset=0.0) if is_rounding else function


def _round_ties(estimate: Estimate) -> Decision:
    values, in_doubt = decide_by_boundary(estimate)
    return Decision(values, np.asarray(in_doubt.any(axis=1)))
