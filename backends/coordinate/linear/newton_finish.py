"""A step in many variables at once, for max g·p - ½pᵀHp over low ≤ p ≤ high.

Coordinate steps soon find which variables lie at a bound, but crawl among the others if those are
strongly coupled. This step finishes that part.
"""

import math

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, lapack

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.linalg.products import multiply_columns
from svmkit.base.types import Array, Matrix

# This share of the diagonal is added to it. Along a flat direction the step then runs to a bound.
_RIDGE = 1e-9
# A step holds H and half as much again, and keeps to this many bytes or to half the size of X.
_BYTES_PER_HESSIAN_ENTRY, _ALLOWED_BYTES = 12, 80e6
# Factoring more variables would take so long that the time limit could not be kept.
_MOST_FACTORED_VARIABLES = 3000
# So many operations of dense linear algebra take as long as a sweep does for an entry of X.
_FLOPS_PER_ENTRY = 30
# Python's part in a step, as work.
_OVERHEAD = 200_000
# A matrix of products is built from pieces of about this many entries.
_PIECE = 2**19


def most_variables(X: Matrix) -> int:
    allowed = max(_ALLOWED_BYTES, (X.data if sp.issparse(X) else X).nbytes / 2)
    return min(math.isqrt(int(allowed / _BYTES_PER_HESSIAN_ENTRY)), _MOST_FACTORED_VARIABLES)


def newton_work(count: int, entries: int) -> int:
    """The work of a step in `count` variables, whose rows of X hold so many entries in all."""
    return count * (count * count + entries) // _FLOPS_PER_ENTRY + _OVERHEAD


def multiply_pairs(
    X: Matrix, rows: Array, further: Matrix | None = None, is_counted: Array | None = None
) -> Array:
    """MMᵀ in Fortran order, where M is X[rows] above any `further` rows, in the counted columns.

    Only its upper triangle has a meaning.
    """
    m = len(rows) + (0 if further is None else further.shape[0])
    products, width = np.zeros((m, m), order="F"), _PIECE // m + 1
    if sp.issparse(X):
        X = X[rows] if further is None else sp.vstack([X[rows], further], format="csr")
        X = X if is_counted is None else X[:, is_counted]
        transposed = X.T.tocsr()
        if m <= width:
            return multiply_columns(transposed).T
        for first in range(0, m, width):
            check_deadline()
            products[:, first : first + width] = as_dense(X[first : first + width] @ transposed).T
    else:
        for first in range(0, X.shape[1], width):
            check_deadline()
            span = slice(first, first + width)
            piece = X[rows, span]
            piece = piece if further is None else np.vstack([piece, as_dense(further[:, span])])
            piece = piece if is_counted is None else piece * is_counted[span]
            products = blas.dsyrk(1.0, piece.T, 1.0, products, trans=True, overwrite_c=True)
    return products


def newton_step(H: Array, g: Array, low: Array, high: Array) -> Array:
    """Head for the maximum, and pin each variable that meets its bound on the way.

    H is read from its upper triangle, and is overwritten with its inverse. Each pin takes a term of
    rank one from that, and `pins` holds those terms.
    """
    m, diagonal = len(g), H.diagonal()
    np.fill_diagonal(H, diagonal + _RIDGE * (diagonal + _RIDGE * diagonal.max()))
    factor, failed = lapack.dpotrf(H, overwrite_a=True, clean=False)
    p = np.zeros(m)
    if failed:
        return p
    direction, inverse = lapack.dpotrs(factor, g)[0], None
    pins, is_free = np.empty((min(m, max(m // 2, _PIECE // m)), m)), np.ones(m, bool)
    for count in range(len(pins)):
        check_deadline()
        bound = np.where(direction > 0, high, low)
        room = np.divide(bound - p, direction, out=np.full(m, np.inf), where=direction != 0)
        j = int(room.argmin())
        length = min(max(room[j], 0.0), 1.0)
        p += length * direction
        if length == 1:
            break
        p[j], is_free[j] = bound[j], False
        if inverse is None:
            inverse = lapack.dpotri(factor, overwrite_c=True)[0]
        column = np.concatenate([inverse[:j, j], inverse[j, j:]]) - pins[:count, j] @ pins[:count]
        direction = (1 - length) * is_free * (direction - direction[j] / column[j] * column)
        # Rounding has used up the inverse once it is no longer definite.
        if not (column[j] > 0 and np.isfinite(direction).all()):
            break
        pins[count] = column / np.sqrt(column[j])
    return np.clip(p, low, high)
