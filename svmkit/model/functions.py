"""The two kinds of decision function. Each keeps its centre, so offsets cost no digits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmkit.core.errors import DataError
from svmkit.core.features import centred, row_blocks
from svmkit.core.matrices import distinct_rows, stack
from svmkit.core.threads import thread_map
from svmkit.core.types import Array, Matrix
from svmkit.kernels import Kernel


@dataclass(frozen=True, eq=False)
class LinearFunction:
    """w·(x - centre) + offset."""

    w: Array
    offset: float
    centre: Array | None = None

    @property
    def b(self) -> float:
        return self.offset if self.centre is None else float(self.offset - self.w @ self.centre)

    def __call__(self, X: Matrix) -> Array:
        blocks = thread_map(lambda rows: centred(X[rows], self.centre) @ self.w, row_blocks(X))
        return np.asarray(np.concatenate(blocks) + self.offset)

    def widened(self, d: int) -> "LinearFunction":
        centre = None if self.centre is None else padded(self.centre, d)
        return replace(self, w=padded(self.w, d), centre=centre)


@dataclass(frozen=True, eq=False)
class KernelFunction:
    """Σ coefficientⱼ k(x - centre, landmarkⱼ) + offset. The landmarks are already centred.

    Several functions on the same landmarks have one column of coefficients and one offset each.
    """

    kernel: Kernel
    landmarks: Matrix
    coefficients: Array
    offset: Any
    centre: Array | None = None

    @property
    def b(self) -> float:
        return float(self.offset)

    def __call__(self, X: Matrix) -> Array:
        blocks = [
            self.kernel.apply(centred(X[rows], self.centre), self.landmarks, self.coefficients)
            for rows in row_blocks(X)
        ]
        return np.asarray(np.concatenate(blocks) + self.offset)

    def widened(self, d: int) -> "KernelFunction":
        if self.landmarks.ndim == 1:
            raise DataError("A precomputed kernel matrix needs one column for each training row.")
        centre = None if self.centre is None else padded(self.centre, d)
        return replace(self, landmarks=padded(self.landmarks, d), centre=centre)


def padded(M: Matrix, d: int) -> Matrix:
    """A vector or a matrix with columns of zeros added, up to d."""
    if sp.issparse(M):
        M = sp.csr_array(M)
        return sp.csr_array((M.data, M.indices, M.indptr), shape=(M.shape[0], d))
    return np.pad(M, [(0, 0)] * (M.ndim - 1) + [(0, d - M.shape[-1])])


def merged(functions: list[LinearFunction | KernelFunction]) -> KernelFunction | None:
    """Kernel functions as one, so that a landmark that they share is evaluated once."""
    kernels = [f for f in functions if isinstance(f, KernelFunction)]
    if len(kernels) < len(functions) or not all(
        f.kernel == kernels[0].kernel and np.array_equal(f.centre, kernels[0].centre)  # type: ignore[arg-type]
        for f in kernels
    ):
        return None
    # The landmarks of a precomputed kernel are row numbers.
    numbers = kernels[0].landmarks.ndim == 1
    landmarks = stack([f.landmarks[:, None] if numbers else f.landmarks for f in kernels])
    first, group = distinct_rows(landmarks)
    owner = np.repeat(np.arange(len(kernels)), [len(f.coefficients) for f in kernels])
    coefficients = np.zeros((len(first), len(kernels)))
    np.add.at(coefficients, (group, owner), np.concatenate([f.coefficients for f in kernels]))
    return replace(
        kernels[0],
        landmarks=landmarks[first, 0] if numbers else landmarks[first],
        coefficients=coefficients,
        offset=np.array([f.offset for f in kernels]),
    )
