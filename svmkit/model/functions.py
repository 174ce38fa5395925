"""The two kinds of decision function. Each keeps its centre, so offsets cost no digits."""

from collections.abc import Callable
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

Pad = Callable[[Matrix], Matrix]
"""Adds columns of zeros to a vector or a matrix."""


@dataclass(frozen=True, eq=False)
class RowSum:
    """The weights Σ coefficientⱼ rowⱼ, over the rows `places` of `pool`, or all if that is None.

    A row serves in every pair of its class, so many wide pairs take far less room in this form.
    """

    pool: Matrix
    coefficients: Array
    places: Array | None = None

    def add_up(self) -> Array:
        rows = self.pool if self.places is None else self.pool[self.places]
        # Adding 0 turns -0 into 0.
        return np.asarray(self.coefficients @ rows + 0.0)


@dataclass(frozen=True, eq=False)
class LinearFunction:
    """w·(x - centre) + offset. Several functions have one column of w and one offset each."""

    weights: Array | RowSum
    offset: float | Array
    centre: Array | None = None

    @property
    def w(self) -> Array:
        return self.weights.add_up() if isinstance(self.weights, RowSum) else self.weights

    @property
    def b(self) -> Matrix:
        return _unwrap(self.offset if self.centre is None else self.offset - self.centre @ self.w)

    @property
    def pooled(self) -> RowSum | None:
        """What holds its rows and their coefficients, if it has any."""
        return self.weights if isinstance(self.weights, RowSum) else None

    def with_pool(self, pool: Matrix, places: Array | None) -> "LinearFunction":
        assert self.pooled is not None
        return replace(self, weights=RowSum(pool, self.pooled.coefficients, places))

    def write_out(self) -> "LinearFunction":
        """The same function with w as an array, which is kept for the next call."""
        return self if self.pooled is None else self._written_out

    @cached_property
    def _written_out(self) -> "LinearFunction":
        return replace(self, weights=self.w)

    @cached_property
    def length(self) -> Array:
        """‖w‖₂."""
        w = self.w
        return np.asarray(np.sqrt(np.einsum("i...,i...->...", w, w)))

    def __call__(self, X: Matrix) -> Array:
        w = self.w
        blocks = thread_map(lambda rows: subtract_centre(X[rows], self.centre) @ w, row_blocks(X))
        return np.asarray(np.concatenate(blocks) + self.offset)

    def widen(self, pad: Pad) -> "LinearFunction":
        moved = replace(self, centre=None if self.centre is None else pad(self.centre))
        if (rows := self.pooled) is not None:
            return moved.with_pool(pad(rows.pool), rows.places)
        return replace(moved, weights=pad(self.w.T).T)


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

    @property
    def pooled(self) -> "KernelFunction":
        """As for a `LinearFunction`."""
        return self

    def with_pool(self, pool: Matrix, places: Array | None) -> "KernelFunction":
        return replace(self, pool=pool, places=places)

    def with_landmarks(self, landmarks: Matrix) -> "KernelFunction":
        return self.with_pool(landmarks, None)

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

    def widen(self, pad: Pad) -> "KernelFunction":
        if self.pool.ndim == 1:
            raise DataError("A precomputed kernel matrix needs one column for each training row.")
        centre = None if self.centre is None else pad(self.centre)
        return replace(self, pool=pad(self.pool), centre=centre)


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
    return np.asarray(offset) if getattr(offset, "ndim", 0) else float(offset)


def pad_columns(M: Matrix, d: int) -> Matrix:
    """A vector or a matrix with columns of zeros added, up to d."""
    if sp.issparse(M):
        M = sp.csr_array(M)
        return sp.csr_array((M.data, M.indices, M.indptr), shape=(M.shape[0], d))
    require_memory_for_features(d)
    return np.pad(M, [(0, 0)] * (M.ndim - 1) + [(0, d - M.shape[-1])])
