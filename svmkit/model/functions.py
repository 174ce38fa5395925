"""The two kinds of decision function. Each keeps its centre, so offsets cost no digits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array, Matrix
from svmkit.data.given.features import require_memory_for_features, row_blocks, subtract_centre
from svmkit.kernels import Kernel, Monomials, Polynomial
from svmkit.kernels.low_rank import Embedding, WithLengths


@dataclass(frozen=True, eq=False)
class LinearFunction:
    """w·(x - centre) + offset. Several functions have one column of w and one offset each."""

    w: Array
    offset: float | Array
    centre: Array | None = None

    @property
    def b(self) -> Matrix:
        return _unwrap(self.offset if self.centre is None else self.offset - self.centre @ self.w)

    @cached_property
    def length(self) -> Array:
        """‖w‖₂."""
        return np.asarray(np.sqrt(np.einsum("i...,i...->...", self.w, self.w)))

    def __call__(self, X: Matrix) -> Array:
        blocks = thread_map(
            lambda rows: subtract_centre(X[rows], self.centre) @ self.w, row_blocks(X)
        )
        return np.asarray(np.concatenate(blocks) + self.offset)

    def widen(self, d: int) -> "LinearFunction":
        centre = None if self.centre is None else pad_columns(self.centre, d)
        return replace(self, w=pad_columns(self.w.T, d).T, centre=centre)


@dataclass(frozen=True, eq=False)
class KernelFunction:
    """Σ coefficientⱼ k(x - centre, landmarkⱼ) + offset. The landmarks are already centred.

    Several functions on the same landmarks have one column of coefficients and one offset each.
    Such coefficients may be sparse.

    The landmarks are the rows `places` of `pool`, or all its rows if that is None. So the binary
    functions of a multiclass model can share one array.
    """

    kernel: Kernel
    pool: Matrix
    coefficients: Matrix
    offset: float | Array
    centre: Array | None = None
    places: Array | None = None

    @property
    def landmarks(self) -> Matrix:
        return self.pool if self.places is None else self.pool[self.places]

    @property
    def stated_kernel(self) -> Kernel:
        """The kernel to name, or to fit with. `Monomials` are only the features of one."""
        if isinstance(kernel := self.kernel, Monomials):
            return Polynomial(kernel.degree, kernel.gamma, kernel.coef0)
        return kernel

    def with_landmarks(self, landmarks: Matrix) -> "KernelFunction":
        return replace(self, pool=landmarks, places=None)

    @property
    def b(self) -> Matrix:
        return _unwrap(self.offset)

    @cached_property
    def mass(self) -> Array:
        """Σ |coefficientⱼ|."""
        return np.asarray(abs(self.coefficients).sum(axis=0))

    @cached_property
    def hidden_size(self) -> Array:
        """The size of the terms that may cancel within the kernel's values, as they do in x·z."""
        return np.asarray(self.kernel.hidden_sizes(self.landmarks) @ abs(self.coefficients))

    def __call__(self, X: Matrix) -> Array:
        landmarks = self.landmarks
        blocks = [
            self.kernel.apply(subtract_centre(X[rows], self.centre), landmarks, self.coefficients)
            for rows in row_blocks(X)
        ]
        return np.asarray(np.concatenate(blocks) + self.offset)

    def widen(self, d: int) -> "KernelFunction":
        if self.pool.ndim == 1:
            raise DataError("A precomputed kernel matrix needs one column for each training row.")
        centre = None if self.centre is None else pad_columns(self.centre, d)
        return replace(self.with_landmarks(pad_columns(self.landmarks, d)), centre=centre)


Function = LinearFunction | KernelFunction


def expand_weights(
    kernel: Embedding, w: Array, offset: float | Array, centre: Array | None, *, is_ball: bool
) -> KernelFunction:
    """w·φ(x - centre) + offset, as a sum over the landmarks that it uses.

    The base kernel gives that sum. Only a ball needs the embedding itself, for ‖φ(x)‖².
    """
    coefficients = kernel.expand(w)
    used = np.flatnonzero(coefficients.reshape(len(w), -1).any(axis=1))
    own = WithLengths(kernel) if is_ball else kernel.base
    return KernelFunction(own, kernel.rows[used], coefficients[used], offset, centre)


def _unwrap(offset: float | Array) -> float | Array:
    return np.asarray(offset) if np.ndim(offset) else float(offset)


def pad_columns(M: Matrix, d: int) -> Matrix:
    """A vector or a matrix with columns of zeros added, up to d."""
    if sp.issparse(M):
        M = sp.csr_array(M)
        return sp.csr_array((M.data, M.indices, M.indptr), shape=(M.shape[0], d))
    require_memory_for_features(d)
    return np.pad(M, [(0, 0)] * (M.ndim - 1) + [(0, d - M.shape[-1])])
