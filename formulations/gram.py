"""Kernel matrices: refusing indefinite ones, clipping rounding, and factoring."""

import numpy as np
import scipy.linalg

from svmkit.core.convexity import is_semidefinite
from svmkit.core.errors import DataError
from svmkit.core.matrices import largest
from svmkit.core.types import EPS, Array

# The matrix may have been formed in float32 before it reached us.
_SINGLE = 8 * float(np.finfo(np.float32).eps)


def symmetric(K: Array) -> Array:
    if largest(K - K.T) > 100 * _SINGLE * largest(K):
        raise DataError("The kernel matrix is not symmetric.")
    return np.asarray((K + K.T) / 2)


def factored(K: Array) -> Array:
    """L with K = LLᵀ, without the eigenvalues that are rounding. Raises if K is indefinite."""
    values, vectors = scipy.linalg.eigh(symmetric(K), driver="evd")
    if values[0] < -_SINGLE * np.linalg.norm(values):
        raise DataError(
            f"The kernel is not positive semidefinite: its matrix has the eigenvalue {values[0]:.6g} "
            f"(the largest is {values[-1]:.6g}), so the problem is not convex. Use a valid kernel."
        )
    # Rounding moves eigenvalues both ways, and the lowest shows how far.
    kept = values > max(-2 * values[0], 4 * EPS * values[-1])
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept])) if kept.any() else np.zeros((len(K), 1))


def clipped(K: Array) -> Array:
    """K itself if it is positive semidefinite, and otherwise LLᵀ."""
    K = symmetric(K)
    if is_semidefinite(K):
        return K
    L = factored(K)
    return np.asarray(L @ L.T)
