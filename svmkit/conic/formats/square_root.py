"""A factor F with FᵀF = P to rounding, for a positive semidefinite P that may be singular."""

from contextlib import suppress

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpstrf
from scipy.sparse.csgraph import connected_components

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs, scale_matrix
from svmkit.base.types import EPS, Matrix

# With this share of its entries, a matrix is factored faster as a dense one, and fills in anyway.
_DENSE_SHARE = 0.25
# Beside a unit diagonal, an error above this is negative curvature and not rounding.
_MOST_ERROR = EPS**0.5
# The shifts to try, up to that error.
_SHIFTS = EPS * 4.0 ** np.arange(14)
# Rounding in a sparse factor's square, for each variable in a connected part of the matrix.
_FACTOR_ROUNDING = 8 * EPS
# The code with which CHOLMOD's solve only puts a vector in the order of the pivots.
_PERMUTE = 7


def find_square_root(P: Matrix) -> Matrix:
    """F as a CSR array, with about as many rows as P has rank."""
    P = sp.csr_array(P)
    roots = np.sqrt(P.diagonal())
    is_coupled = (P != 0).sum(axis=1) > 1
    diagonal = sp.diags_array(roots, format="csr")
    parts = [diagonal[np.flatnonzero((roots > 0) & ~is_coupled)]]
    if len(coupled := np.flatnonzero((roots > 0) & is_coupled)):
        # With a unit diagonal, small curvature is not lost beside large.
        M = scale_matrix(P[coupled][:, coupled], 1 / roots[coupled], 1 / roots[coupled])
        is_dense = M.nnz >= _DENSE_SHARE * len(coupled) ** 2
        factor = _factor_dense(M.toarray()) if is_dense else _factor_sparse(M)
        if factor is None:
            raise DataError(
                "P is not positive semidefinite, so no cone can state the quadratic cost. "
                "If it is a product such as X.T @ X, form it in float64."
            )
        parts.append(factor @ diagonal[coupled])
    return sp.vstack(parts, format="csr")


def _factor_dense(M: Matrix) -> Matrix | None:
    """Cholesky's method with pivots, which stops at the rank."""
    upper, pivots, rank, _ = dpstrf(M)
    F = np.triu(upper[:rank])[:, np.argsort(pivots)]
    return sp.csr_array(F) if max_abs(F.T @ F - M) <= _MOST_ERROR else None


def _factor_sparse(M: Matrix) -> Matrix | None:
    """Cholesky's method in an order that keeps F sparse, after the least shift that it needs.

    The rows that only the shift has made are dropped, so that a flat direction stays flat.
    """
    _, component = connected_components(M, directed=False)
    noise = _FACTOR_ROUNDING * np.bincount(component)[component]
    for shift in _SHIFTS:
        with suppress(ArithmeticError):
            F = _factor_definite(M + shift * sp.eye_array(M.shape[0]))
            F = F[np.flatnonzero(F.power(2).sum(axis=1) > noise)]
            if max_abs(F.power(2).sum(axis=0) - 1) <= _MOST_ERROR:
                return F
    return None


def _factor_definite(M: Matrix) -> Matrix:
    """Row j has variable j as its pivot. Raises `ArithmeticError` unless M is positive definite.

    SciPy has only a sparse LU, whose two factors part after a tiny pivot, and whose ordering takes
    quadratic time on a full row. So this is CHOLMOD, which comes with CVXOPT.
    """
    from cvxopt import cholmod, matrix, spmatrix

    # CVXOPT takes quadratic time to read a long column, and this order leaves none in the triangle.
    by_length = np.argsort(np.diff(M.indptr), kind="stable")
    entries = sp.tril(M[by_length][:, by_length])
    triangle = spmatrix(entries.data, entries.row.astype(int), entries.col.astype(int), M.shape)
    factor = cholmod.symbolic(triangle)
    cholmod.numeric(triangle, factor)
    pivots = matrix(by_length.astype(np.float64))
    cholmod.solve(factor, pivots, sys=_PERMUTE)
    starts, rows, values = (np.ravel(part) for part in cholmod.getfactor(factor).CCS)
    places = np.argsort(np.ravel(pivots))
    return sp.csr_array((values, rows, starts), shape=M.shape)[places][:, places]
