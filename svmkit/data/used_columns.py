"""Sparse rows without the columns that training never used, as hashed features leave most."""

import mmap
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from svmkit.base.matrices import row_of_entries
from svmkit.base.types import Array, Matrix


@dataclass(frozen=True, eq=False)
class UsedColumns:
    """The narrow rows have the columns `numbers`, in order, and then one spare column.

    The spare column holds the length of all that was left out, which is 0 in the training rows.
    So every length is kept, and every product with a training row.
    """

    numbers: Array

    @staticmethod
    def of(X: Matrix) -> "UsedColumns":
        return UsedColumns(np.unique(X.indices).astype(np.int64))

    @property
    def width(self) -> int:
        return len(self.numbers) + 1

    def narrow(self, X: Matrix) -> Matrix:
        X, spare = sp.csr_array(X), len(self.numbers)
        places = np.searchsorted(self.numbers, X.indices)
        is_used = np.append(self.numbers, -1)[places] == X.indices
        if is_used.all():
            places = places.astype(X.indptr.dtype)
            return sp.csr_array((X.data, places, X.indptr), (X.shape[0], self.width))
        rows = row_of_entries(X)
        kept = X.data[is_used], (rows[is_used], places[is_used])
        squares = np.bincount(rows[~is_used], X.data[~is_used].astype(float) ** 2, X.shape[0])
        parts = sp.csr_array(kept, (X.shape[0], spare)), sp.csr_array(np.sqrt(squares)[:, None])
        return sp.hstack(parts, format="csr")

    def widen(self, M: Matrix, d: int) -> Matrix:
        """Narrow training rows, or weights along the last axis, with all d columns again."""
        if sp.issparse(M):
            M = sp.csr_array(M[:, :-1])
            return sp.csr_array((M.data, self.numbers[M.indices], M.indptr), (M.shape[0], d))
        # NumPy would ask for huge pages, so that each weight written would take megabytes.
        pages = mmap.mmap(-1, 8 * d * (M.size // self.width), access=mmap.ACCESS_COPY)
        wide = np.frombuffer(pages).reshape(*M.shape[:-1], d)
        wide[..., self.numbers] = M[..., :-1]
        return wide
