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
    K, diagonal = symmetric(K), K.diagonal()
    # Long rows are scaled down, or their rounding would drown the others' directions. Short ones
    # are not scaled up, since they may be short by cancellation, as in a centred kernel.
    typical = np.quantile(np.abs(diagonal), 0.5, method="lower") or largest(K) or 1.0
    unit = np.sqrt(np.maximum(diagonal, typical))
    values, vectors = scipy.linalg.eigh(K / unit / unit[:, None], driver="evd")
    if values[0] < -_SINGLE * np.linalg.norm(values):
        values = scipy.linalg.eigvalsh(K)
        raise DataError(
            "The kernel is not positive semidefinite: its matrix has the eigenvalue "
            f"{values[0]:.6g} (the largest is {values[-1]:.6g}), so the problem is not convex. "
            "Use a valid kernel."
        )
    # Rounding moves eigenvalues both ways, and the lowest shows how far.
    kept = values > max(-2 * values[0], 4 * EPS * values[-1])
    L = unit[:, None] * vectors[:, kept] * np.sqrt(values[kept])
    return np.asarray(L) if kept.any() else np.zeros((len(K), 1))


def ends_sharply(L: Array) -> bool:
    """Whether L's weakest direction is far above rounding, so that none is likely to lie below."""
    lengths = np.linalg.norm(L, axis=1, keepdims=True)
    singular = scipy.linalg.svdvals(L / np.where(lengths > 0, lengths, 1.0))
    return bool(singular[-1] >= 1e-5 * singular[0])


def low_rank_factor(kernel: Kernel, X: Matrix, landmarks: Matrix, diagonal: Array) -> Array | None:
    """L with K = LLᵀ to rounding, by pivoted Cholesky, if it has few columns; otherwise None."""
    n, unit = len(diagonal), np.where(diagonal > 0, diagonal, 1.0)
    if n > _PROBE:
        probe = np.linspace(0, n - 1, _PROBE).astype(int)
        lengths = np.sqrt(unit[probe])
        if dpstrf(kernel(X[probe], landmarks[probe]) / lengths / lengths[:, None])[2] > _PROBE / 2:
            return None
    L, left = np.zeros((min(n // 2, _PROBE), n)), diagonal.copy()
    for rank in range(len(L)):
        pivot = int(np.argmax(left / unit))
        if left[pivot] <= 64 * EPS * unit[pivot]:
            valid = rank and (left >= -1e-12 * unit).all()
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
