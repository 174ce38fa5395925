"""From the numbers that a caller gives to the vectors and sparse matrices of a problem."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from svmkit.base.arrays import check_real
from svmkit.base.checks import as_floats
from svmkit.base.deadline import check_deadline
from svmkit.base.errors import DataError
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix

# From so many entries, SciPy's overhead no longer shows in the time to make a matrix.
_MANY_ENTRIES = 100_000


class Entries(NamedTuple):
    """Part of a sparse matrix. Entries at the same place add up."""

    rows: Array
    columns: Array
    values: Array


def as_numbers(name: str, value: ArrayLike | Matrix) -> Matrix:
    """An array, dense or sparse, of real numbers. Plain ones are neither copied nor scanned."""
    if type(value) in (float, int, np.ndarray, np.float64):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
    matrix: Matrix = value
    if not sp.issparse(matrix):
        return as_floats(name, value, infinite=True)
    check_real(name, np.empty(0, matrix.dtype))
    return matrix


def as_vector(name: str, value: ArrayLike, size: int) -> Array:
    array = np.asarray(as_numbers(name, value), dtype=np.float64).ravel()
    if array.size not in (1, size):
        raise DataError(f"{name} has {array.size} entries, not {size}.")
    return array if array.size == size else np.full(size, array[0])


def as_matrix(name: str, M: Matrix, rows: int, columns: int) -> Matrix:
    if sp.issparse(M):
        as_floats(f"{name}.data", sp.coo_array(M).data)
    else:
        M = np.atleast_2d(as_floats(name, M))
    if M.shape != (rows, columns):
        raise DataError(f"{name} has shape {M.shape}; the other arguments need {(rows, columns)}.")
    return M


def find_entries(M: Matrix) -> Entries:
    if sp.issparse(M):
        coo = M.tocoo()
        return Entries(coo.row, coo.col, coo.data)
    rows, columns = np.nonzero(M)
    return Entries(rows, columns, M[rows, columns])


@abandonable
def _sum_large(entries: list[Entries], shape: tuple[int, int]) -> Matrix:
    """SciPy's counting sort takes a fraction of the time and memory that NumPy's sort does."""
    M = None
    for rows, columns, values in entries:
        check_deadline()
        part = sp.csr_array((values, (rows, columns)), shape, np.float64)
        M = part if M is None else M + part
    assert M is not None
    M.eliminate_zeros()
    return M


def as_csr(entries: list[Entries], shape: tuple[int, int]) -> Matrix:
    """Straight to CSR: the way through SciPy's COO would be most of the cost of a small build."""
    if sum(len(part.values) for part in entries) > _MANY_ENTRIES:
        return _sum_large(entries, shape)
    nothing = Entries(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
    rows, columns, values = (np.concatenate(part) for part in zip(nothing, *entries, strict=True))
    order = rows.argsort(kind="stable")
    starts = np.concatenate([[0], np.bincount(rows, minlength=shape[0]).cumsum()])
    index = np.int32 if len(values) < 2**31 else np.int64
    M = sp.csr_array(
        (values[order], columns[order].astype(index), starts.astype(index)), shape=shape
    )
    M.sum_duplicates()
    if not M.data.all():
        M.eliminate_zeros()
    return M
