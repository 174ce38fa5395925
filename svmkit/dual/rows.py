"""Parts of the kernel matrix, as the ascent reads them."""

from typing import Protocol

import numpy as np

from svmkit.base.types import Array, Matrix
from svmkit.kernels.matrix.gram import Gram


class KernelRows(Protocol):
    """A symmetric matrix K. Rows and columns are given by number."""

    sizes: Array
    """The magnitude of each row's entries."""

    @property
    def is_full(self) -> bool:
        """Whether it would keep more rows, and has no room for them."""
        return False

    def square(self, index: Array) -> Array:
        """K on these rows and columns, in an array that is the caller's until the next call."""

    def product(self, weights: Array, rows: Array, columns: Array) -> Array:
        """weights @ K[rows, columns], for a matrix of weights. Both lists are sorted sets."""


class Scratch:
    """Memory that is used again, since fresh pages cost more than the values that fill them."""

    def __init__(self) -> None:
        self._memory = np.empty(0)

    def take_square(self, n: int) -> Array:
        if len(self._memory) < n * n:
            self._memory = np.empty(2 * n * n)
        return self._memory[: n * n].reshape(n, n)


class ComputedRows(KernelRows):
    """Nothing is kept."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.sizes, self._scratch = gram, gram.sizes, Scratch()

    def square(self, index: Array) -> Array:
        return self.gram.block(index, index, out=self._scratch.take_square(len(index)))

    def product(self, weights: Array, rows: Array, columns: Array) -> Array:
        gram = self.gram
        X = gram.X if len(columns) == len(gram) else gram.X[columns]
        coefficients = weights[0] if len(weights) == 1 else weights.T
        return np.atleast_2d(gram.kernel.apply(X, gram.landmarks[rows], coefficients).T)


def add_sums(K: KernelRows, sums: Matrix) -> KernelRows:
    return WithSums(K, sums) if sums.shape[0] else K


class WithSums(KernelRows):
    """K with further rows, each a sum of many others in feature space, as a mean of scores is.

    `sums` is a CSR array of their coefficients. Their values are computed once.
    """

    def __init__(self, K: KernelRows, sums: Matrix) -> None:
        self.K, self.n = K, len(K.sizes)
        used = np.unique(sums.indices)
        across = K.product(sums[:, used].toarray(), used, np.arange(self.n))
        self.values = np.hstack([across, (sums @ across.T).T])
        self.sizes = np.append(K.sizes, (abs(sums) @ np.sqrt(K.sizes)) ** 2)

    def square(self, index: Array) -> Array:
        extra = np.flatnonzero(index >= self.n)
        Q = self.K.square(np.where(index < self.n, index, 0))
        Q[extra] = self.values[index[extra] - self.n][:, index]
        Q[:, extra] = Q[extra].T
        return Q

    def product(self, weights: Array, rows: Array, columns: Array) -> Array:
        r, c = rows.searchsorted(self.n), columns.searchsorted(self.n)
        total = weights[:, r:] @ self.values[rows[r:] - self.n][:, columns]
        total[:, c:] += weights[:, :r] @ self.values[columns[c:] - self.n][:, rows[:r]].T
        if r and c:
            total[:, :c] += self.K.product(weights[:, :r], rows[:r], columns[:c])
        return np.asarray(total)
