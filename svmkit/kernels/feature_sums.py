"""Σₖ t(xₖ, zₖ) for all pairs of rows, where t is not a product and so BLAS cannot help."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import as_dense, row_of_entries
from svmkit.base.types import Array, Matrix
from svmkit.kernels.geometry import share_columns

# This many terms, and their temporaries, stay in the processor's cache.
_TERMS_AT_A_TIME = 2**15
# The faster way takes about a tenth of a second for so many terms.
_TERMS_IN_ONE_CALL = 2**27
# A pair of stored entries costs about this many pairs of dense ones.
_SPARSE_COST = 16
# A sum that is smaller than its parts by more than this has lost over a digit to cancellation.
_LARGEST_CANCELLATION = 16
# exp() is slow where it underflows, which is just beyond this.
_LARGEST_DECAY = 700.0


@dataclass(frozen=True)
class FeatureSum:
    """`term` is t, elementwise. It is symmetric, never negative, and has t(0, 0) = 0.

    `dense` is a faster way to write the same sums for two arrays into a third, if there is one.
    """

    term: Callable[[Array, Array], Array]
    dense: Callable[[Array, Array, Array], None] | None = None

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        if not (X.shape[0] and Z.shape[0]):
            return np.zeros((X.shape[0], Z.shape[0]))
        if not (sp.issparse(X) or sp.issparse(Z)):
            return self._sum_dense(X, Z)
        X, Z = share_columns(X, Z)
        x_counts, z_counts = (np.bincount(M.indices, minlength=M.shape[1]) for M in (X, Z))
        is_filled = _SPARSE_COST * x_counts * z_counts >= X.shape[0] * Z.shape[0]
        sums = self._sum_sparse(X[:, ~is_filled], Z[:, ~is_filled])
        if is_filled.any():
            sums += self._sum_dense(as_dense(X[:, is_filled]), as_dense(Z[:, is_filled]))
        return sums

    def _sum_dense(self, X: Array, Z: Array) -> Array:
        (m, d), n = X.shape, len(Z)
        if self.dense is not None:
            sums, height = np.empty((m, n)), max(_TERMS_IN_ONE_CALL // (n * d or 1), 1)
            for i in range(0, m, height):
                check_deadline()
                self.dense(X[i : i + height], Z, sums[i : i + height])
            return sums
        # With the features first, every operation runs along a whole row of the result.
        left, right = (np.ascontiguousarray(M.T, dtype=np.float64) for M in (X, Z))
        height = min(max(_TERMS_AT_A_TIME // n, 1), m)
        depth = max(_TERMS_AT_A_TIME // (height * n), 1)
        sums = np.zeros((m, n))
        for i in range(0, m, height):
            check_deadline()
            rows = slice(i, i + height)
            for k in range(0, d, depth):
                terms = self.term(left[k : k + depth, rows, None], right[k : k + depth, None])
                sums[rows] += terms[0] if depth == 1 else terms.sum(axis=0)
        return sums

    def _sum_sparse(self, X: Matrix, Z: Matrix) -> Array:
        """Each row's sum against zeros, corrected in the features that both rows have."""
        by_feature, n = Z.tocsc(), Z.shape[0]
        x_alone, z_alone = (self.term(M.data, np.zeros(M.nnz)) for M in (X, by_feature))
        x_rows = row_of_entries(X)
        x_sums = np.bincount(x_rows, x_alone, X.shape[0])
        z_sums = np.bincount(by_feature.indices, z_alone, n)
        sums = np.add.outer(x_sums, z_sums, dtype=np.float64)
        least_accurate = sums / _LARGEST_CANCELLATION

        partners = np.diff(by_feature.indptr)[X.indices]
        for run in _cut_runs(partners):
            check_deadline()
            # Entry p of X meets entry q of Z.
            counts = partners[run]
            p = np.arange(run.start, run.stop).repeat(counts)
            offsets = by_feature.indptr[X.indices[run]] - (np.cumsum(counts) - counts)
            q = np.arange(len(p)) + offsets.repeat(counts)
            change = self.term(X.data[p], by_feature.data[q]) - x_alone[p] - z_alone[q]
            np.add.at(sums.reshape(-1), x_rows[p] * n + by_feature.indices[q], change)

        i, j = np.nonzero(sums < least_accurate)
        for run in _cut_runs(np.diff(X.indptr)[i] + np.diff(Z.indptr)[j]):
            sums[i[run], j[run]] = self._sum_pairs(X[i[run]], Z[j[run]])
        return sums

    def _sum_pairs(self, X: Matrix, Z: Matrix) -> Array:
        """Term by term, for each row of X and the same row of Z."""
        # A complex sum lines up the entries of two sparse matrices.
        both = X + 1j * Z
        terms = self.term(both.data.real, both.data.imag)
        return np.bincount(row_of_entries(both), terms, both.shape[0])


def _cut_runs(counts: Array) -> list[slice]:
    """Runs of items that have these numbers of terms, with about `_TERMS_AT_A_TIME` in each."""
    batches = (np.cumsum(counts) - counts) // _TERMS_AT_A_TIME
    edges = [*np.flatnonzero(np.diff(batches, prepend=-1)).tolist(), len(counts)]
    return list(map(slice, edges[:-1], edges[1:]))


def decay(distances: Array, gamma: float) -> Array:
    """exp(-gamma · distances), in the memory of `distances`."""
    np.minimum(distances, _LARGEST_DECAY / gamma, out=distances)
    distances *= -gamma
    return np.exp(distances, out=distances)
