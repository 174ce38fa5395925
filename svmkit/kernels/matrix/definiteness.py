"""Whether a kernel matrix makes a convex problem.

With a free intercept the coefficients sum to 0, so adding uᵢ + uⱼ to each Kᵢⱼ changes only the
intercept. Such a K need be semidefinite only after centring, as -‖x - z‖ is.

Eigenvalues are those of K with each row and column divided by the root of its size, so that a
large row cannot excuse an indefinite block of small ones. A negative one that float32 rounding
explains is tolerated, and its magnitude is called the deficit.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array

# The matrix may have been formed in float32 before it reached us.
SINGLE_ROUNDING = 8 * float(np.finfo(np.float32).eps)
# Kᵢⱼ and Kⱼᵢ may each be a long float32 sum, taken in another order.
_SUM_ASYMMETRY = 100 * SINGLE_ROUNDING
# A new Lanczos direction this much shorter than the matrix is rounding: the space is exhausted.
_EXHAUSTED = 1e-12


def row_sizes(diagonal: Array, sample: Array) -> Array:
    """The magnitude of each row's entries, from the diagonal and from some block of the matrix.

    No row counts as smaller than is typical, since it may be small by cancellation.
    """
    middles = (np.quantile(np.abs(entries), 0.5, method="lower") for entries in (diagonal, sample))
    return np.asarray(np.maximum(np.abs(diagonal), max(middles) or max_abs(sample) or 1.0))


def symmetrise(K: Array) -> Array:
    if max_abs(K - K.T) > _SUM_ASYMMETRY * max_abs(K):
        raise DataError("The kernel matrix is not symmetric.")
    return np.asarray((K + K.T) / 2)


def centring_shift(K: Array, sizes: Array) -> Array:
    """The u for which Kᵢⱼ - uᵢ - uⱼ is centred. Large rows count little in that centre."""
    share = 1 / sizes / (1 / sizes).sum()
    means = K @ share
    return np.asarray(means - share @ means / 2)


def raise_if_indefinite(lowest: float, norm: float, direction: Array, is_centred: bool) -> None:
    """`lowest` is a scaled eigenvalue, with its unscaled `direction`, of a matrix of this norm."""
    if lowest >= -SINGLE_ROUNDING * norm:
        return
    which = "its centred matrix" if is_centred else "its matrix"
    raise DataError(
        f"The kernel is not positive semidefinite: {which} has an eigenvalue "
        f"{lowest / (direction @ direction):.6g} or lower, so the problem is not convex. "
        "Use a valid kernel."
    )


def lanczos_deficit(
    multiply: Callable[[Array], Array], sizes: Array, is_centred: bool, width: int, passes: int
) -> float:
    """The deficit of a large matrix, from products with `width` vectors at a time.

    Block Lanczos: the extreme eigenvalues on the span of V, KV, K²V, ... approach those of K from
    within. So a refusal is always right, and only a slight negative eigenvalue can be missed.
    """
    unit = np.sqrt(sizes)[:, None]
    # Coefficients that sum to 0 are, once scaled, orthogonal to 1 / unit.
    excluded = 1 / unit / np.linalg.norm(1 / unit) if is_centred else np.empty((len(unit), 0))
    basis, norm = excluded, 0.0
    images: list[Array] = []
    block = np.random.default_rng(0).standard_normal((len(unit), width))
    if is_centred:
        norm = float(np.linalg.norm(multiply(excluded / unit) / unit))
    for _ in range(passes):
        block = _new_directions(block, basis, _EXHAUSTED * norm * bool(images))
        if not block.shape[1]:
            break
        basis = np.hstack([basis, block])
        block = multiply(block / unit) / unit
        images.append(block)
        norm = float(np.hypot(norm, np.linalg.norm(block)))

    basis = basis[:, excluded.shape[1] :]
    projected = basis.T @ np.hstack(images)
    # The scaled entries are at most about 1, and so is their share in any entry of this.
    if max_abs(projected - projected.T) > _SUM_ASYMMETRY:
        raise DataError("The kernel matrix is not symmetric.")
    values, vectors = scipy.linalg.eigh((projected + projected.T) / 2)
    raise_if_indefinite(values[0], norm, basis @ vectors[:, 0] / unit[:, 0], is_centred)
    return max(-float(values[0]), 0.0)


def _new_directions(block: Array, basis: Array, negligible: float) -> Array:
    """An orthonormal basis of what `block` adds to `basis`."""
    block = block - basis @ (basis.T @ block)
    directions, lengths, _ = np.linalg.svd(block, full_matrices=False)
    directions = directions[:, lengths > negligible]
    # Short directions were magnified, and their rounding with them.
    return np.linalg.qr(directions - basis @ (basis.T @ directions)).Q
