"""The kernel matrix of the training rows, by blocks and by products, so that it is never stored."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import max_abs, space_evenly
from svmkit.base.parallel.threads import abandonable, thread_map
from svmkit.base.types import EPS, Array, Matrix
from svmkit.kernels.base import PART_LANDMARKS, Kernel, cut_tasks
from svmkit.kernels.matrix.definiteness import row_sizes

# So many evenly spaced rows show the typical size of an entry.
_ROWS_FOR_SIZE = 100
# A block with more columns is computed in parts, which bounds the kernel's own arrays.
_WIDEST_TILE = 2 * PART_LANDMARKS
# In multiplications: what a value costs besides its product, and what is done before threads wake.
_COST_OF_A_VALUE, _MOST_UNSHARED_WORK = 30, 3e7


@dataclass(frozen=True, eq=False)
class Gram:
    """K with Kᵢⱼ = k(xᵢ, xⱼ). `landmarks[j]` stands for row j as the kernel's second argument.

    `is_balanced` says that the coefficients β sum to 0, as they do with a free intercept.
    """

    kernel: Kernel
    X: Matrix
    landmarks: Matrix
    is_balanced: bool

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, index: Array) -> "Gram":
        return replace(self, X=self.X[index], landmarks=self.landmarks[index])

    @property
    def is_centred(self) -> bool:
        """Whether K is centred before use. The built-in kernels are semidefinite as they are."""
        return self.is_balanced and not self.kernel.always_semidefinite

    @abandonable
    def matrix(self) -> Array:
        return self.kernel(self.X, self.landmarks)

    def block(self, rows: Array | slice, columns: Array | slice, out: Array | None = None) -> Array:
        """K on some rows and columns, computed on all cores."""
        X, landmarks = self.X[rows], self.landmarks[columns]
        m, n = X.shape[0], landmarks.shape[0]
        K = np.empty((m, n)) if out is None else out

        def fill(span: slice) -> None:
            if n <= _WIDEST_TILE:
                self.kernel.fill(K[span], X[span], landmarks)
                return
            own = X[span]
            for j in range(0, n, PART_LANDMARKS):
                check_deadline()
                part = slice(j, j + PART_LANDMARKS)
                tile = np.empty(K[span, part].shape)
                self.kernel.fill(tile, own, landmarks[part])
                K[span, part] = tile

        thread_map(fill, cut_tasks(m, n))
        return K

    def compute_whole(self) -> Array:
        """K. A small one is made in one piece, which spares the threads and half the products."""
        n = len(self)
        is_large = n * n * (self.X.shape[1] + _COST_OF_A_VALUE) > _MOST_UNSHARED_WORK
        if is_large and len(cut_tasks(n, n)) > 1:
            return self.block(slice(None), slice(None))
        self.kernel.fill(K := np.empty((n, n)), self.X, self.landmarks)
        return K

    @property
    def value_cost(self) -> float:
        return self.kernel.value_cost(self.X)

    def product(self, beta: Array, X: Matrix | None = None) -> Array:
        """Kβ, on the training rows or on the rows X."""
        used = np.flatnonzero(beta)
        return self.kernel.apply(self.X if X is None else X, self.landmarks[used], beta[used])

    @cached_property
    def diagonal(self) -> Array:
        return self.kernel.diagonal(self.X, self.landmarks)

    @cached_property
    def sizes(self) -> Array:
        """The magnitude of each row's entries, to which their rounding is relative."""
        if self.kernel.always_semidefinite:
            return self.diagonal
        probe = space_evenly(len(self), _ROWS_FOR_SIZE)
        return row_sizes(self.diagonal, self[probe].matrix())

    def rounding_error(self, beta: Array, precision: float = EPS) -> float:
        """The error in βᵀKβ, if K's entries have this relative precision."""
        return precision * float(beta**2 @ self.sizes)

    def score_error(self, beta: Array) -> float:
        """A bound on the error in an entry of Kβ, from the sizes of its terms."""
        return EPS * float(np.abs(beta) @ self._reaches)

    @cached_property
    def _reaches(self) -> Array:
        """The largest entry that each column can have."""
        return np.asarray(np.sqrt(self.sizes * self.sizes.max()))


def measure_score_error(
    kernel: Kernel, X: Matrix, landmarks: Matrix, coefficients: Array, scores: Array
) -> float:
    """How far the `scores` of these coefficients move when they are summed in another order."""
    order = np.random.default_rng(0).permutation(len(coefficients))
    return max_abs(kernel.apply(X, landmarks[order], coefficients[order]) - scores)
