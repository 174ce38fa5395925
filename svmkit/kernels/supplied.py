"""Kernels that the user supplies, as a matrix or as a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import Kernel

# Gathering an entry costs as much as multiplying this many.
_GATHERING_COST = 10


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Says that X is the kernel matrix itself.

    To fit, X has shape (n, n). To predict m rows, it has their values against all the training
    rows, in shape (m, n).

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> from svmkit.kernels import Precomputed
        >>> X, new = np.array([[0.0], [1.0], [3.0], [4.0]]), np.array([[0.5], [5.0]])
        >>> model = svmkit.fit(SoftMargin(kernel=Precomputed()), X @ X.T, [0, 0, 1, 1])
        >>> model.predict(new @ X.T)
        array([0, 1])
    """

    name = "precomputed"

    def resolves(self, ratio: float) -> bool:
        # The matrix is the data, and nothing lies behind it.
        return True

    def adapt_to(self, X: Matrix, weight: Array) -> Self:
        if X.shape[0] != X.shape[1]:
            raise DataError(f"With a precomputed kernel X must be square, but has shape {X.shape}.")
        return self

    def landmarks(self, X: Matrix, numbers: Array) -> Matrix:
        return numbers

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return as_dense(X[:, landmarks]).astype(np.float64, copy=False)

    def _product(self, landmarks: Matrix, coefficients: Array) -> Callable[[Matrix], Array]:
        gathered = super()._product(landmarks, coefficients)

        def product(X: Matrix) -> Array:
            if _GATHERING_COST * len(landmarks) < X.shape[1]:
                return gathered(X)
            everywhere = np.zeros((X.shape[1], *coefficients.shape[1:]))
            np.add.at(everywhere, landmarks, coefficients)
            return np.asarray(X @ everywhere)

        return product


def has_precomputed_kernel(owner: object) -> bool:
    """Of anything that may hold a `kernel`, such as a formulation or a decision function."""
    return isinstance(getattr(owner, "kernel", None), Precomputed)


def takes_only_objects(owner: object) -> bool:
    """Whether a formulation has a kernel that takes no rows of numbers, as "spectrum" does not."""
    kernel = getattr(owner, "kernel", None)
    return isinstance(kernel, Kernel) and not kernel.takes_rows


@dataclass(frozen=True)
class Custom(Kernel):
    """A kernel from a function of your own. It is code, so its model cannot be saved.

    Args:
        function: Takes m and n rows, as two matrices or two lists of any objects, and returns their
            values in shape (m, n). It must be symmetric and positive semidefinite.

    Raises:
        DataError: When it is used, if the function returns another shape, NaN or infinity.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> from svmkit.kernels import Custom
        >>> shared = Custom(lambda A, B: np.array([[len(a & b) for b in B] for a in A]))
        >>> model = svmkit.fit(SoftMargin(kernel=shared), [{"a", "b"}, {"c", "d"}], [0, 1])
        >>> model.predict([{"a"}, {"d", "e"}])
        array([0, 1])
    """

    function: Callable[[Matrix, Matrix], Matrix]
    name = "custom"
    takes_objects = True

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        K = as_dense(self.function(X.copy(), landmarks.copy()))
        are_objects = isinstance(X, list)
        shape = (len(X), len(landmarks)) if are_objects else (X.shape[0], landmarks.shape[0])
        if K.shape != shape:
            arguments = "lists of objects" if are_objects else "matrices of rows"
            raise DataError(
                f"The kernel must take two {arguments} and return shape {shape}, not {K.shape}."
            )
        if not np.isfinite(K).all():
            raise DataError("The kernel returned NaN or infinity.")
        return K.astype(np.float64)
