"""Sparse rows without the columns that training never used, as hashed features leave most."""

import math
import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import TooLargeError
from svmkit.base.linalg.matrices import row_of_entries
from svmkit.base.types import Array, Matrix

T = TypeVar("T")

# With fewer columns, or more entries for each, the vectors as long as w are a small part of a fit.
_FEWEST_COLUMNS, _ENTRIES_PER_COLUMN = 2**17, 8


@dataclass(frozen=True, eq=False)
class UsedColumns:
    """The narrow rows have the columns `numbers`, in order, and then one spare column.

    The spare column holds the length of all that was left out, which is 0 in the training rows.
    So every length is kept, and every product with a training row.
    """

    numbers: Array

    @staticmethod
    def if_few(X: Matrix) -> "UsedColumns | None":
        """Those of a CSR array so wide and so empty that leaving out the others pays."""
        d = X.shape[1]
        if not sp.issparse(X) or d < max(_FEWEST_COLUMNS, X.nnz / _ENTRIES_PER_COLUMN):
            return None
        used = UsedColumns(np.unique(X.indices).astype(np.int64))
        return used if 2 * used.width <= d else None

    @property
    def width(self) -> int:
        return len(self.numbers) + 1

    def locate(self, columns: Array) -> Array:
        """Where these columns lie among the narrow ones. Those not in use lie in the spare one."""
        places = np.searchsorted(self.numbers, columns)
        return np.where(np.append(self.numbers, -1)[places] == columns, places, len(self.numbers))

    def fill_in(self, items: Sequence[T], d: int) -> Iterator[T]:
        """An item for each of the d columns, from one for each narrow column."""
        last = -1
        for number, item in zip(self.numbers.tolist(), items, strict=False):
            yield from repeat(items[-1], number - last - 1)
            yield item
            last = number
        yield from repeat(items[-1], d - last - 1)

    def narrow(self, X: Matrix) -> Matrix:
        X, spare = sp.csr_array(X), len(self.numbers)
        places = self.locate(X.indices)
        is_used = places < spare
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
        wide = _reserve_zeros((*M.shape[:-1], d))
        wide[..., self.numbers] = M[..., :-1]
        return wide


def to_lazy_array(M: Matrix) -> Array:
    """A sparse matrix as an array that takes memory only for the pages that hold an entry."""
    M = sp.csr_array(M)
    dense = _reserve_zeros(M.shape)
    dense[row_of_entries(M), M.indices] = M.data
    return dense


def _reserve_zeros(shape: tuple[int, ...]) -> Array:
    """NumPy would ask for huge pages, so that each weight written would take megabytes."""
    try:
        pages = mmap.mmap(-1, 8 * math.prod(shape), access=mmap.ACCESS_COPY)
    except OSError as error:
        raise TooLargeError(
            f"The system has no room for {math.prod(shape):,} weights in one array. Use the "
            "model's sparse_w, which holds only those that are not 0."
        ) from error
    return np.frombuffer(pages).reshape(shape)
