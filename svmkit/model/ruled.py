"""The scores of a model whose decision function is read through a rule."""

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.data.given.features import subtract_centre
from svmkit.model.evaluation import Estimate, make_evaluator
from svmkit.model.functions import Function, KernelFunction
from svmkit.rules import Rule


class RuledEvaluator:
    """An `Evaluator` of the scores: one column for each of more than two classes, or else one."""

    def __init__(self, function: Function, rule: Rule, n_classes: int) -> None:
        self.inner, self.rule, self.n_classes = make_evaluator(function), rule, n_classes
        self.terms = self.inner.terms
        # A linear rule is stated for the rows as they are, and a kernel is applied to centred ones.
        self.kernel = function.kernel if isinstance(function, KernelFunction) else None
        self.centre = function.centre if self.kernel else None

    def estimate(self, X: Matrix) -> Estimate:
        f, error, _ = self.inner.estimate(X)
        return Estimate(self._score(f, X), self._carry(np.broadcast_to(error, f.shape), X))

    def bound_error(self, X: Matrix) -> Array:
        return self._carry(self.inner.bound_error(X), X)

    def evaluate_alone(self, X: Matrix) -> Array:
        f = self.inner.evaluate_alone(X)
        return np.concatenate([self._score(f[i : i + 1], X[i : i + 1]) for i in range(len(f))])

    def _score(self, f: Array, X: Matrix) -> Array:
        scores, n = self.rule.score(f, subtract_centre(X, self.centre), self.kernel), len(f)
        if self.n_classes == 2 and scores.shape == (n, 2):
            return np.asarray(scores[:, 1] - scores[:, 0])
        if scores.shape != ((n, self.n_classes) if self.n_classes > 2 else (n,)):
            wanted = f"{self.n_classes} scores" if self.n_classes > 2 else "one score"
            raise DataError(
                f"The decision rule must give {wanted} for each row, but on {n} it gave the shape "
                f"{scores.shape}."
            )
        return scores

    def _carry(self, error: Array, X: Matrix) -> Array:
        """From the errors in f to those in the scores, of which two may be subtracted."""
        worst = error.reshape(len(error), -1).max(axis=1)
        carried = 2 * self.rule.bound_error(worst, subtract_centre(X, self.centre), self.kernel)
        return np.repeat(carried[:, None], self.n_classes, 1) if self.n_classes > 2 else carried
