"""Values of a decision function on a block of rows, with bounds on their rounding.

BLAS orders its sums by the shape of the block, so the last digits of a row's value depend on the
other rows. An evaluator says by how much, and has a slower way in which they do not.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from svmkit.base.compiled.compiling import is_numba_loaded
from svmkit.base.errors import DataError
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.types import EPS, Array, Matrix
from svmkit.data.given.features import subtract_centre
from svmkit.kernels.base import PART_LANDMARKS
from svmkit.kernels.geometry import size_bound
from svmkit.model.functions import Function, KernelFunction, LinearFunction
from svmkit.rules import Rule

# The share of its terms' sizes by which a kernel sum may be off. It is the worst case for a run of
# PART_LANDMARKS terms. Roundings mostly cancel, so it covers far longer sums too, and the drift of
# the running sums from which a fit takes its offset.
_KERNEL_ROUNDING = 5e-13
# Loading Numba takes as long as this many kernel values can gain from it. A block with fewer than
# the second count gains too little to be worth even a look at the cache.
_VALUES_PER_LOADING, _FEWEST_COMPILED = 2 * 10**8, 2**19


class Estimate(NamedTuple):
    """Any other order of summing gives values within `error` of these, which it broadcasts to.

    A `tight` error is that of each row's own terms. Otherwise it may be far larger.
    """

    values: Array
    error: Array
    tight: bool = False

    def transpose(self) -> tuple[Array, Array]:
        """Values and errors with a row for each function. NumPy is slow along a short axis."""
        return np.ascontiguousarray(self.values.T), np.atleast_2d(self.error).T


class Evaluator(Protocol):
    """For several functions at once, each result has a column for each."""

    @property
    def terms(self) -> int:
        """How many intermediate values a row needs at a time."""

    def estimate(self, X: Matrix) -> Estimate:
        """The values at full speed, with a bound that costs almost nothing."""

    def bound_error(self, X: Matrix) -> Array:
        """The tight bound, which costs as much as the values."""

    def evaluate_alone(self, X: Matrix) -> Array:
        """Values that depend neither on the other rows nor on how X is stored."""


def make_evaluator(function: Function) -> Evaluator:
    return (
        _LinearEvaluator(function.write_out())
        if isinstance(function, LinearFunction)
        else _KernelEvaluator(function)
    )


class _LinearEvaluator:
    terms = 1

    def __init__(self, function: LinearFunction) -> None:
        self.function = function

    @cached_property
    def _sizes(self) -> Array:
        return np.asarray(np.abs(self.function.w))

    def estimate(self, X: Matrix) -> Estimate:
        X = subtract_centre(X, self.function.centre)
        # In this order each function's values lie together, as the rules read them.
        values = X @ self.function.w if sp.issparse(X) else (self.function.w.T @ X.T).T
        values += self.function.offset
        # By Cauchy-Schwarz, this bounds the terms of every row.
        error = _bound_sum_rounding(X.shape[1]) * size_bound(X) * self.function.length
        return Estimate(values, error)

    def bound_error(self, X: Matrix) -> Array:
        X = subtract_centre(X, self.function.centre)
        return np.asarray((_bound_sum_rounding((X != 0).sum(axis=1)) * (abs(X) @ self._sizes).T).T)

    def evaluate_alone(self, X: Matrix) -> Array:
        # SciPy adds up each sparse row from left to right.
        rows = _to_canonical_csr(subtract_centre(X, self.function.centre))
        return np.asarray(rows @ self.function.w + self.function.offset)


def _bound_sum_rounding(terms: int | Array) -> float | Array:
    """The share of its terms' sizes by which two orders of a sum of products can differ."""
    return (terms + 4) * EPS


class _KernelEvaluator:
    def __init__(self, function: KernelFunction) -> None:
        self.function, self._values_done = function, 0
        self.terms = min(function.coefficients.shape[0], PART_LANDMARKS)

    @cached_property
    def _product(self) -> Callable[[Matrix], tuple[Array, float]]:
        function = self.function
        return function.kernel.sized_product(function.landmarks, function.coefficients)

    @cached_property
    def _compiled_product(self) -> Callable[[Matrix], tuple[Array, float]]:
        function = self.function
        return function.kernel.compile().sized_product(function.landmarks, function.coefficients)

    def _choose_product(self, n_rows: int) -> Callable[[Matrix], tuple[Array, float]]:
        """The compiled loops serve once they are loaded, or once they would have repaid that."""
        values = n_rows * self.function.coefficients.shape[0]
        self._values_done += values
        # An install that only predicts may lack Numba.
        is_repaid = is_numba_loaded() or (
            self._values_done > _VALUES_PER_LOADING and find_spec("numba") is not None
        )
        return self._compiled_product if is_repaid and values >= _FEWEST_COMPILED else self._product

    @cached_property
    def _sizes(self) -> Callable[[Matrix], Array]:
        function = self.function
        return function.kernel.term_sizes(function.landmarks, abs(function.coefficients))

    def estimate(self, X: Matrix) -> Estimate:
        function = self.function
        values, kernel_size = self._choose_product(X.shape[0])(subtract_centre(X, function.centre))
        values += function.offset
        size = kernel_size * function.mass + function.hidden_size
        return Estimate(values, _KERNEL_ROUNDING * size)

    def bound_error(self, X: Matrix) -> Array:
        size = self._sizes(subtract_centre(X, self.function.centre)) + self.function.hidden_size
        return np.asarray(_KERNEL_ROUNDING * size)

    def evaluate_alone(self, X: Matrix) -> Array:
        X = _to_canonical_csr(subtract_centre(X, self.function.centre))
        rows = (X[i : i + 1] for i in range(X.shape[0]))
        if not sp.issparse(self.function.pool):
            rows = (row.toarray() for row in rows)
        with single_blas_thread():
            sums = [self._product(row)[0] for row in rows]
        return np.asarray(np.concatenate(sums) + self.function.offset)


def _to_canonical_csr(X: Matrix) -> Matrix:
    """The one CSR form of these rows: columns in order, and no stored zeros."""
    X = sp.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


class SideBySide:
    """Several evaluators as one. `columns` says where the results of each belong."""

    def __init__(self, parts: Sequence[Evaluator], columns: Sequence[Array]) -> None:
        self.parts = parts
        self.terms = max(part.terms for part in parts)
        self._order = np.argsort(np.concatenate(columns))

    def estimate(self, X: Matrix) -> Estimate:
        estimates = [part.estimate(X) for part in self.parts]
        return Estimate(
            self._join([estimate.values for estimate in estimates]),
            self._join([estimate.error for estimate in estimates]),
        )

    def bound_error(self, X: Matrix) -> Array:
        return self._join([part.bound_error(X) for part in self.parts])

    def evaluate_alone(self, X: Matrix) -> Array:
        return self._join([part.evaluate_alone(X) for part in self.parts])

    def _join(self, results: list[Array]) -> Array:
        return results[0] if len(results) == 1 else np.hstack(results)[..., self._order]


class RuledEvaluator:
    """The scores that a rule gives: a column for each of more than two classes, or else one."""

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
