"""What a kernel is, and its product with coefficients in bounded memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np

from svmkit.base.threads import thread_map
from svmkit.base.types import Array, Matrix
from svmkit.kernels.geometry import size_bound

TASK_ENTRIES = 2**20
"""About this many values of k are worth a thread's time."""
PART_LANDMARKS = 2048
"""A product takes this many landmarks at a time."""
LARGEST_RATIO = 1e6
"""A feature smaller than another by more than this keeps under four digits in a sum of squares."""
# With many landmarks a task still takes this many rows, so that its matrix products stay fast.
_FEWEST_TASK_ROWS = 1024
# The diagonal comes from square blocks, so all but one in this many of their entries are wasted.
_DIAGONAL_ROWS = 128


class Kernel(ABC):
    """k(x, z). Calling it on m rows and on n landmarks gives the m x n matrix."""

    name: ClassVar[str]
    shift_invariant: ClassVar[bool] = False
    strictly_definite: ClassVar[bool] = False
    """Whether any distinct points can be separated."""

    @abstractmethod
    def __call__(self, X: Matrix, landmarks: Matrix) -> Array: ...

    @property
    def always_semidefinite(self) -> bool:
        return False

    @property
    def takes_rows(self) -> bool:
        """Whether it can be called on two matrices of rows."""
        return True

    @property
    def takes_objects(self) -> bool:
        """Whether it can be called on two lists of objects."""
        return False

    def resolves(self, ratio: float) -> bool:
        """Whether a feature still shows in k beside one that is `ratio` times larger."""
        return ratio <= LARGEST_RATIO

    def check_input(self, X: Matrix) -> None:
        """Refuse rows, or objects, on which k is not defined."""
        return

    def adapt_to(self, X: Matrix, weight: Array) -> Self:
        """The kernel with its data-dependent settings fixed."""
        return self

    def compile(self) -> "Kernel":
        """The same kernel to rounding, with compiled loops if it has any. That imports Numba."""
        return self

    def value_cost(self, X: Matrix) -> float:
        """About how many multiplications one value takes on such rows; infinite if unknown."""
        return math.inf

    def fill(self, out: Array, X: Matrix, landmarks: Matrix) -> None:
        """Write k(X, landmarks) into `out`."""
        out[:] = self(X, landmarks)

    def landmarks(self, X: Matrix, numbers: Array) -> Matrix:
        """What stands in later calls for the training rows X, which have these row numbers."""
        return X

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        """k(x, x) for each training row."""
        parts = (slice(i, i + _DIAGONAL_ROWS) for i in range(0, X.shape[0], _DIAGONAL_ROWS))
        return np.concatenate([self(X[part], landmarks[part]).diagonal() for part in parts])

    def apply(self, X: Matrix, landmarks: Matrix, coefficients: Array) -> Array:
        """k(X, landmarks) @ coefficients, in bounded memory."""
        m, n = X.shape[0], landmarks.shape[0]
        if not (m and n):
            return _zeros(X, coefficients)
        product = self._product(landmarks, coefficients)
        return np.concatenate(thread_map(lambda span: product(X[span]), cut_tasks(m, n)))

    def _product(self, landmarks: Matrix, coefficients: Matrix) -> Callable[[Matrix], Array]:
        parts = _cut_landmarks(landmarks, coefficients)
        return lambda X: sum(
            (self(X, Z) @ weights for Z, weights in parts), _zeros(X, coefficients)
        )

    def sized_product(
        self, landmarks: Matrix, coefficients: Matrix
    ) -> Callable[[Matrix], tuple[Array, float]]:
        """X ↦ k(X, landmarks) @ coefficients, and a bound on what `term_sizes` counts for a k."""
        parts = _cut_landmarks(landmarks, coefficients)

        def product(X: Matrix) -> tuple[Array, float]:
            total, size = _zeros(X, coefficients), 0.0
            for Z, weights in parts:
                K = self(X, Z)
                total += K @ weights
                size = max(size, size_bound(K))
                # Freed now, its memory serves the next part.
                del K
            return total, size

        return product

    def term_sizes(self, landmarks: Matrix, sizes: Matrix) -> Callable[[Matrix], Array]:
        """X ↦ what a product's rounding is proportional to, for coefficients of these sizes."""
        parts = _cut_landmarks(landmarks, sizes)
        return lambda X: sum((np.abs(self(X, Z)) @ part for Z, part in parts), _zeros(X, sizes))

    def hidden_sizes(self, landmarks: Matrix) -> Array:
        """For each landmark z, the size of the terms within k(x, z), which a small value hides."""
        # Row numbers select given values, in which nothing is summed.
        if landmarks.ndim == 1 or not landmarks.shape[0]:
            return np.zeros(landmarks.shape[0])
        return np.asarray(np.abs(self.diagonal(landmarks, landmarks)))


def cut_tasks(m: int, n: int) -> list[slice]:
    """Equal runs of m rows against n landmarks: an even number of them, which two cores share."""
    pairs = math.ceil(m / max(2 * TASK_ENTRIES // n, 2 * _FEWEST_TASK_ROWS))
    count = 1 if m == 1 or m * n < TASK_ENTRIES / 4 else 2 * pairs
    return [slice(m * k // count, m * (k + 1) // count) for k in range(count)]


def _cut_landmarks(landmarks: Matrix, coefficients: Matrix) -> list[tuple[Matrix, Matrix]]:
    starts = range(0, landmarks.shape[0], PART_LANDMARKS)
    return [
        (landmarks[j : j + PART_LANDMARKS], coefficients[j : j + PART_LANDMARKS]) for j in starts
    ]


def _zeros(X: Matrix, coefficients: Matrix) -> Array:
    return np.zeros((X.shape[0], *coefficients.shape[1:]))
