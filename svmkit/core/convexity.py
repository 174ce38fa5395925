"""Whether a symmetric matrix is positive semidefinite, up to rounding."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg

from svmkit.core.matrices import dense, scaled
from svmkit.core.types import EPS, Matrix


def is_semidefinite(M: Matrix, rounding: float = EPS) -> bool:
    """True if M, scaled to a unit diagonal, factors after the shift that `rounding` explains.

    The scaling keeps a large entry from hiding negative curvature among small ones.
    """
    diagonal = M.diagonal()
    if (diagonal < 0).any() or abs(M[np.flatnonzero(diagonal == 0)]).sum() > 0:
        return False
    n = len(diagonal)
    if sp.issparse(M) and np.count_nonzero(M.data) == np.count_nonzero(diagonal):
        return True
    unit = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    M, shift = scaled(M, unit, unit), 32 * n * rounding
    try:
        if sp.issparse(M) and n > 500:
            # With diagonal pivots, LU is LDLᵀ and the signs of D are those of the eigenvalues.
            lu = scipy.sparse.linalg.splu(
                sp.csc_array(M + shift * sp.eye_array(n)),
                permc_spec="MMD_AT_PLUS_A",
                diag_pivot_thresh=0.0,
                options={"SymmetricMode": True},
            )
            return bool((lu.U.diagonal() > 0).all())
        M = dense(M)
        M[np.diag_indices(n)] += shift
        scipy.linalg.cholesky(M.T, overwrite_a=True, check_finite=False)
    except (np.linalg.LinAlgError, RuntimeError):
        return False
    return True
