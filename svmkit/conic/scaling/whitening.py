"""A change of variables that makes nearly collinear columns orthogonal."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import EPS, Matrix
from svmkit.conic.iterate import ConicIterate, Rewritten
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import nearest_power_of_two

# The singular value decomposition is dense, and takes some seconds at these sizes.
_MOST_WHITENED_ENTRIES = 2e7
_MOST_WHITENED_COLUMNS = 1500
# A singular value below this share of the largest is 0.
_RANK_CUTOFF = 16 * EPS


def whiten(problem: Problem) -> Rewritten | None:
    """Make the columns of the free, costless variables orthogonal, or None if that is too large.

    Scaling cannot part nearly collinear columns, and solvers then stop far from the optimum with
    tiny residuals. Directions at rounding level change nothing, and are fixed at 0.
    """
    free = np.flatnonzero(np.isinf(problem.lb) & np.isinf(problem.ub) & (problem.q == 0))
    k, n = len(free), problem.n_variables
    if not 1 < k <= _MOST_WHITENED_COLUMNS or k * len(problem.b) > _MOST_WHITENED_ENTRIES:
        return None
    values, vectors = scipy.linalg.eigh(as_dense(problem.P[free][:, free]))
    columns = as_dense(problem.A[:, free])
    stacked = np.vstack([columns, (vectors * np.sqrt(np.maximum(values, 0))).T])
    lengths = nearest_power_of_two(np.linalg.norm(stacked, axis=0))
    _, singular, Vt = scipy.linalg.svd(
        stacked / lengths, full_matrices=False, lapack_driver="gesvd"
    )
    kept = singular > _RANK_CUTOFF * singular[0]
    block = (Vt[kept] / lengths).T / singular[kept] * np.sqrt(len(stacked) / k)

    others = np.setdiff1d(np.arange(n), free)
    rows = np.r_[np.repeat(free, kept.sum()), others]
    places = np.r_[np.tile(free[kept], k), others]
    basis = sp.csr_array((np.r_[block.ravel(), np.ones(len(others))], (rows, places)), shape=(n, n))
    idle = np.zeros(n)
    idle[free[~kept]] = 1.0
    P = basis.T @ sp.csr_array(problem.P) @ basis
    P, A = sp.csr_array((P + P.T) / 2 + sp.diags_array(idle)), problem.A @ basis
    P.sum_duplicates()
    A.sum_duplicates()
    # A child process can return a partial, and no closure.
    return Rewritten(replace(problem, P=P, A=A), partial(_apply_basis, basis))


def _apply_basis(basis: Matrix, iterate: ConicIterate) -> ConicIterate:
    return ConicIterate(basis @ iterate.x, iterate.z)
