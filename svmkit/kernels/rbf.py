"""The Gaussian kernel, in tiles that fit the processor's cache."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import TASK_ENTRIES, Kernel
from svmkit.kernels.geometry import (
    check_gamma,
    choose_gamma,
    is_very_sparse,
    products,
    read_gamma,
    squared_lengths,
)

# A tile of this size stays in the processor's cache.
_TILE_ENTRIES, _TILE_COLUMNS = 2**16, 512
# Sparse landmarks up to this size are made dense, since tiles then beat sparse products.
_MOST_DENSE_ENTRIES, _MOST_DENSE_FEATURES = 2**23, 2000
# Beyond this gamma ‖x‖², near pairs take their distance from their differences.
LARGEST_EXPANDED = 1e3
# A pair is near unless its exponent is below this, by more than this share of its terms.
_NEGLIGIBLE_EXPONENT, _EXPONENT_ROUNDING = -50, 1e-14
# Wider rows count as this wide, so that each step still takes many near pairs.
_MOST_COUNTED_FEATURES = 4096
# exp() is slow where it underflows, which is just below this.
_LOWEST_EXPONENT = -700.0
# A matrix that will be factored has 0 for values below 1e-30, whose products would be subnormal.
FLUSHED_EXPONENT = -69.0
# BLAS multiplies about four dense entries while the compiled loop takes one stored entry.
_COMPILED_SPARSE = 0.25


@dataclass(frozen=True)
class RBF(Kernel):
    """The Gaussian kernel exp(-gamma ‖x - z‖²), the usual choice for a curved boundary.

    Args:
        gamma: A positive number; a larger one lets the boundary bend more. For d features, "auto"
            is 1/d, and "scale" is 1/(d · the variance of all entries of X). A fit works those out;
            to call the kernel yourself, give a number.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> from svmkit.kernels import RBF
        >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
        >>> svmkit.fit(SoftMargin(kernel=RBF(gamma=2.0)), X, y).predict(X)
        array([0, 0, 1, 1])
    """

    gamma: float | str = "scale"
    name = "rbf"
    always_semidefinite = True
    shift_invariant = rotation_invariant = strictly_definite = True

    def __post_init__(self) -> None:
        check_gamma(self.gamma)

    def adapt_to(self, X: Matrix, weight: Array) -> Self:
        return replace(self, gamma=choose_gamma(self.gamma, X, weight))

    def compile(self) -> Kernel:
        # A subclass may have other values, which the loops know nothing of.
        return _CompiledRBF(self.gamma) if type(self) is RBF else self

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        gamma = read_gamma(self.gamma, X)
        left, right = gamma * squared_lengths(X), gamma * squared_lengths(landmarks)
        exponent = products(X, landmarks) * (2 * gamma)
        exponent -= left[:, None]
        exponent -= right
        if self._cancels(left, right):
            far = _NEGLIGIBLE_EXPONENT - _EXPONENT_ROUNDING * (left[:, None] + right)
            rows, columns = np.nonzero(exponent > far)
            step = TASK_ENTRIES // min(X.shape[1], _MOST_COUNTED_FEATURES)
            for k in range(0, len(rows), step):
                i, j = rows[k : k + step], columns[k : k + step]
                exponent[i, j] = -gamma * squared_lengths(X[i] - landmarks[j])
        np.maximum(exponent, _LOWEST_EXPONENT, out=exponent)
        return np.exp(exponent, out=exponent)

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return np.ones(X.shape[0])

    @staticmethod
    def _cancels(left: Array, right: Array) -> bool:
        """Whether ‖x‖² + ‖z‖² - 2x·z loses digits, so that near pairs need their differences."""
        return min(max_abs(left), max_abs(right)) > LARGEST_EXPANDED

    def sized_product(
        self, landmarks: Matrix, coefficients: Matrix
    ) -> Callable[[Matrix], tuple[Array, float]]:
        product = self._product(landmarks, coefficients)
        return lambda X: (product(X), 1 + LARGEST_EXPANDED)

    def term_sizes(self, landmarks: Matrix, sizes: Matrix) -> Callable[[Matrix], Array]:
        product = self._product(landmarks, sizes)
        return lambda X: np.asarray((self.magnify_rounding(X, landmarks) * product(X).T).T)

    def magnify_rounding(self, X: Matrix, landmarks: Matrix) -> Array:
        """For each row, how many roundings of the exponent's terms exp() puts into a value."""
        terms = float(self.gamma) * (squared_lengths(X) + max_abs(squared_lengths(landmarks)))
        return np.asarray(1 + np.minimum(terms, LARGEST_EXPANDED))

    def hidden_sizes(self, landmarks: Matrix) -> Array:
        return np.zeros(landmarks.shape[0])

    def _product(self, landmarks: Matrix, coefficients: Matrix) -> Callable[[Matrix], Array]:
        n = landmarks.shape[0]
        careful = super()._product(landmarks, coefficients)
        if not n or _is_too_wide(landmarks):
            return careful
        Z, gamma = as_dense(landmarks), float(self.gamma)
        right = gamma * squared_lengths(Z)
        # The exponent is the one product [x, gamma ‖x‖², 1] · [2 gamma z, -1, -gamma ‖z‖²].
        B = np.vstack([2 * gamma * Z.T, np.full(n, -1.0), -right])
        parts = [slice(j, j + _TILE_COLUMNS) for j in range(0, n, _TILE_COLUMNS)]
        strips = [(np.ascontiguousarray(B[:, part]), coefficients[part]) for part in parts]

        def product(X: Matrix) -> Array:
            X = X if self._stays_sparse(X) else as_dense(X)
            left = gamma * squared_lengths(X)
            if not self._cancels(left, right):
                return in_tiles(X, left)
            # An outlier does not slow down the rows beside it.
            total, is_far = np.empty((len(left), *coefficients.shape[1:])), left > LARGEST_EXPANDED
            total[is_far] = careful(X[is_far])
            total[~is_far] = in_tiles(X[~is_far], left[~is_far])
            return total

        def in_tiles(X: Matrix, left: Array) -> Array:
            extra = np.column_stack([left, np.ones(len(left))])
            if sp.issparse(X):
                A = sp.hstack([X, sp.csr_array(extra)], format="csr")
            else:
                A = np.hstack([X, extra])
            lowest = -((max_abs(left) ** 0.5 + max_abs(right) ** 0.5) ** 2)
            return _sum_tiles(A, strips, partial(self._fill_tile, lowest=lowest))

        return product

    def _stays_sparse(self, X: Matrix) -> bool:
        return is_very_sparse(X)

    def _fill_tile(self, tile: Array, rows: Matrix, columns: Array, lowest: float) -> None:
        """exp(rows @ columns), where no exponent is below `lowest`."""
        exponent = rows @ columns if sp.issparse(rows) else np.matmul(rows, columns, out=tile)
        if lowest < _LOWEST_EXPONENT:
            np.maximum(exponent, _LOWEST_EXPONENT, out=exponent)
        np.exp(exponent, out=tile)


class _CompiledRBF(RBF):
    """The same values from the loops of `tile_loops.py`. No model holds one."""

    def value_cost(self, X: Matrix) -> float:
        if _is_too_wide(X):
            return np.inf
        return float(X.nnz / X.shape[0] / _COMPILED_SPARSE if self._stays_sparse(X) else X.shape[1])

    def fill(self, out: Array, X: Matrix, landmarks: Matrix) -> None:
        from svmkit.kernels.tile_loops import finish_matrix

        gamma = float(self.gamma)
        left = gamma * squared_lengths(X)
        right = left if landmarks is X else gamma * squared_lengths(landmarks)
        if sp.issparse(X) or sp.issparse(landmarks):
            out[:] = products(X, landmarks)
        else:
            np.matmul(X, landmarks.T, out=out)
        finish_matrix(out, 2 * gamma, left, right, FLUSHED_EXPONENT)
        if self._cancels(left, right):
            i, j = (np.flatnonzero(side > LARGEST_EXPANDED) for side in (left, right))
            careful = self(X[i], landmarks[j])
            out[np.ix_(i, j)] = careful * (careful > np.exp(FLUSHED_EXPONENT))

    def _stays_sparse(self, X: Matrix) -> bool:
        return is_very_sparse(X, _COMPILED_SPARSE)

    def _fill_tile(self, tile: Array, rows: Matrix, columns: Array, lowest: float) -> None:
        from svmkit.kernels.tile_loops import exponentiate, multiply_sparse

        if sp.issparse(rows):
            starts, places = rows.indptr.astype(np.intp), rows.indices.astype(np.intp)
            multiply_sparse(starts, places, rows.data, columns, tile)
        else:
            np.matmul(rows, columns, out=tile)
        exponentiate(tile.ravel(), _LOWEST_EXPONENT)


def _is_too_wide(landmarks: Matrix) -> bool:
    n, d = landmarks.shape
    return bool(
        sp.issparse(landmarks) and (d > _MOST_DENSE_FEATURES or n * d > _MOST_DENSE_ENTRIES)
    )


def _sum_tiles(
    A: Matrix, strips: list[tuple[Array, Matrix]], fill: Callable[[Array, Matrix, Array], None]
) -> Array:
    """Σ exp(A @ columns) @ weights over the strips, with each tile made in the same memory."""
    widest, first_weights = strips[0]
    height = _TILE_ENTRIES // widest.shape[1]
    result, buffer = np.zeros((A.shape[0], *first_weights.shape[1:])), np.empty(_TILE_ENTRIES)
    for i in range(0, A.shape[0], height):
        check_deadline()
        rows, total = A[i : i + height], result[i : i + height]
        for columns, weights in strips:
            tile = buffer[: len(total) * columns.shape[1]].reshape(len(total), -1)
            fill(tile, rows, columns)
            total += tile @ weights if sp.issparse(weights) else np.dot(tile, weights)
    return result
