"""Kernel matrices: refusing indefinite ones, clipping rounding, and factoring."""

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dpstrf

from svmkit.core.convexity import is_semidefinite
from svmkit.core.errors import DataError
from svmkit.core.matrices import largest
from svmkit.core.types import EPS, Array, Matrix
from svmkit.kernels import Kernel

# The matrix may have been formed in float32 before it reached us.
_SINGLE = 8 * float(np.finfo(np.float32).eps)
_PROBE = 200


def symmetric(K: Array) -> Array:
    if largest(K - K.T) > 100 * _SINGLE * largest(K):
        raise DataError("The kernel matrix is not symmetric.")
    return np.asarray((K + K.T) / 2)


def factored(K: Array) -> Array:
    """L with K = LLᵀ, without the eigenvalues that are rounding. Raises if K is indefinite."""
    values, vectors = scipy.linalg.eigh(symmetric(K), driver="evd")
    if values[0] < -_SINGLE * np.linalg.norm(values):
        raise DataError(
            "The kernel is not positive semidefinite: its matrix has the eigenvalue "
            f"{values[0]:.6g} "
            f"(the largest is {values[-1]:.6g}), so the problem is not convex. Use a valid kernel."
        )
    # Rounding moves eigenvalues both ways, and the lowest shows how far.
    kept = values > max(-2 * values[0], 4 * EPS * values[-1])
    return (
        np.asarray(vectors[:, kept] * np.sqrt(values[kept]))
        if kept.any()
        else np.zeros((len(K), 1))
    )


def low_rank_factor(kernel: Kernel, X: Matrix, landmarks: Matrix, diagonal: Array) -> Array | None:
    """L with K = LLᵀ to rounding, by pivoted Cholesky, if it has few columns; otherwise None."""
    n = len(diagonal)
    if n > _PROBE:
        probe = np.linspace(0, n - 1, _PROBE).astype(int)
        if dpstrf(kernel(X[probe], landmarks[probe]))[2] > _PROBE / 2:
            return None
    L, left = np.zeros((min(n // 2, _PROBE), n)), diagonal.copy()
    for rank in range(len(L)):
        pivot = int(np.argmax(left))
        if left[pivot] <= 64 * EPS * diagonal.max():
            valid = rank and left.min() >= -1e-12 * diagonal.max()
            return np.ascontiguousarray(L[:rank].T) if valid else None
        column = kernel(X, landmarks[[pivot]])[:, 0] - L[:rank, pivot] @ L[:rank]
        L[rank] = column / np.sqrt(left[pivot])
        left -= L[rank] ** 2
    return None


def clipped(K: Array) -> Array:
    """K itself if it is positive semidefinite, and otherwise LLᵀ."""
    K = symmetric(K)
    if is_semidefinite(K):
        return K
    L = factored(K)
    return np.asarray(L @ L.T)
