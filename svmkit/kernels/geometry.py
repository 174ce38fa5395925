"""Inner products, lengths and the scale gamma, for dense and sparse rows."""

import math

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import check_choice, check_number
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import Array, Matrix

# BLAS multiplies about a dozen dense entries in the time that SciPy takes for one stored entry.
_VERY_SPARSE = 0.08
# A sparse product takes a step for each column. Renumbering takes this many, and so many an entry.
_RENUMBERING_STEPS, _STEPS_PER_ENTRY = 2**17, 64


def is_very_sparse(X: Matrix, share: float = _VERY_SPARSE) -> bool:
    """Whether a sparse product is faster than making these rows dense, as it is below `share`."""
    return bool(sp.issparse(X) and X.nnz < share * X.shape[0] * X.shape[1])


def share_columns(X: Matrix, Z: Matrix) -> tuple[Matrix, Matrix]:
    """Both as CSR arrays with one entry to a place, and no more columns than entries."""
    both = sp.vstack([sp.csr_array(M, dtype=np.float64) for M in (X, Z)], format="csr")
    both.sum_duplicates()
    if both.shape[1] > both.nnz:
        used, indices = np.unique(both.indices, return_inverse=True)
        both = sp.csr_array((both.data, indices, both.indptr), shape=(both.shape[0], len(used)))
    return both[: X.shape[0]], both[X.shape[0] :]


def products(X: Matrix, Z: Matrix) -> Array:
    if sp.issparse(X) and sp.issparse(Z) and _is_mostly_empty(X.shape[1], X.nnz + Z.nnz):
        X, Z = share_columns(X, Z)
        return as_dense(X @ Z.T)
    X, Z = (M if is_very_sparse(M) else as_dense(M) for M in (X, Z))
    return as_dense(X @ Z.T)


def _is_mostly_empty(d: int, entries: int) -> bool:
    return d > _RENUMBERING_STEPS + _STEPS_PER_ENTRY * entries


def squared_lengths(X: Matrix) -> Array:
    return np.asarray(X.multiply(X).sum(axis=1) if sp.issparse(X) else np.einsum("ij,ij->i", X, X))


def size_bound(M: Matrix) -> float:
    """A bound on the length of every row, from the one pass that BLAS makes fastest."""
    entries = M.data if sp.issparse(M) else M.ravel("K")
    with np.errstate(over="ignore"):
        squares = float(np.dot(entries, entries))
    if np.finfo(np.float64).tiny < squares < np.inf:
        return math.sqrt(squares)
    return max_abs(entries) * math.sqrt(M.shape[1])


def check_gamma(gamma: float | str) -> None:
    if isinstance(gamma, str):
        check_choice("gamma", gamma, ("scale", "auto"))
    else:
        check_number("gamma", gamma)


def read_gamma(gamma: float | str, X: Matrix) -> float:
    """For a kernel that is called on X. A fit has made gamma a number by then."""
    if gamma == "scale":
        raise DataError(
            'gamma="scale" depends on the training rows. To call the kernel yourself, give gamma '
            "as a number."
        )
    return 1 / X.shape[1] if gamma == "auto" else float(gamma)


def choose_gamma(gamma: float | str, X: Matrix, weight: Array) -> float:
    """Where "auto" is 1/d and "scale" is 1/(d · the weighted variance of all entries)."""
    if not isinstance(gamma, str):
        return float(gamma)
    d, share = X.shape[1], weight / weight.sum()
    if gamma == "auto":
        return float(1 / d)
    mean = share @ X.sum(axis=1, dtype=np.float64) / d if sp.issparse(X) else (share @ X).sum() / d
    if sp.issparse(X):
        counts = np.diff(X.indptr)
        total = np.repeat(share, counts) @ (X.data - mean) ** 2 + share @ (d - counts) * mean**2
    else:
        total = share @ squared_lengths(X) - d * mean**2 if X.dtype == np.float64 else -1.0
        if not total >= d * mean**2:
            # The subtraction has lost digits.
            total = share @ squared_lengths(X - mean)
    return float(1 / total) if total > 0 else 1.0
