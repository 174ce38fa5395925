"""Whether a symmetric matrix is positive semidefinite, up to rounding."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmkit.base.linalg.matrices import as_dense, order_for_fill, scale_matrix, symmetric_lu
from svmkit.base.types import EPS, Matrix

# Up to this size a dense factorisation is faster than a sparse one.
_MOST_DENSE_ROWS = 500
# For each row, the shift that outweighs the rounding of a factorisation.
_SHIFT_PER_ROW = 32 * EPS


def is_semidefinite(M: Matrix) -> bool:
    """True if M, scaled to a unit diagonal, factors after a shift at rounding level.

    The scaling keeps a large entry from hiding negative curvature among small ones.
    """
    diagonal = M.diagonal()
    if (diagonal < 0).any() or abs(M[np.flatnonzero(diagonal == 0)]).sum() > 0:
        return False
    n = len(diagonal)
    if sp.issparse(M) and np.count_nonzero(M.data) == np.count_nonzero(diagonal):
        return True
    unit = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    M, shift = scale_matrix(M, unit, unit), n * _SHIFT_PER_ROW
    try:
        if sp.issparse(M) and n > _MOST_DENSE_ROWS:
            order = order_for_fill(M)
            lu = symmetric_lu(M[order][:, order] + shift * sp.eye_array(n), is_ordered=True)
            # The signs of D in LDLᵀ are those of the eigenvalues.
            return bool((lu.U.diagonal() > 0).all())
        M = as_dense(M)
        M[np.diag_indices(n)] += shift
        scipy.linalg.cholesky(M.T, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        return False
    return True
