"""Operations that read the same on a dense array and on a CSR array."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg

from svmkit.base.types import Array, Matrix

SparseLU: TypeAlias = Any
"""SciPy's `SuperLU`."""

# Up to here, SciPy spends longer on transposing a matrix than NumPy on the whole product.
_MOST_NUMPY_ENTRIES = 5000
# A block of this many entries stays in the processor's cache.
_BLOCK_ENTRIES = 2**18
# With a longer row, SuperLU's own ordering takes longer than a call of `order_for_fill`.
_LONG_ROW = 1000


def as_dense(M: Matrix) -> Array:
    return np.asarray(M.toarray() if sp.issparse(M) else M)


def count_entries(M: Matrix) -> int:
    """The number of entries that M holds in memory."""
    return int(M.nnz if sp.issparse(M) else M.size)


def find_rows(M: Matrix, entries: Array | int) -> Array:
    """The rows of these stored entries of a CSR array. For a few, it beats `row_of_entries`."""
    return np.asarray(np.searchsorted(M.indptr, entries, side="right") - 1)


def row_of_entries(M: Matrix) -> Array:
    """The row of each stored entry of a CSR array."""
    return np.arange(M.shape[0]).repeat(M.indptr[1:] - M.indptr[:-1])


def scale_matrix(M: Matrix, rows: Array, columns: Array | None = None) -> Matrix:
    """diag(rows) M diag(columns)."""
    if not sp.issparse(M):
        return M * rows[:, None] if columns is None else M * rows[:, None] * columns
    values = M.data * rows.repeat(M.indptr[1:] - M.indptr[:-1])
    if columns is not None:
        values *= columns[M.indices]
    return _with_values(M, values)


def symmetric_csc(P: Matrix) -> Matrix:
    """A symmetric matrix in CSC form, which has the same arrays as its CSR form."""
    if not sp.issparse(P):
        return sp.csc_matrix(P)
    return sp.csc_matrix((P.data.copy(), P.indices, P.indptr), P.shape)


def multiply_vector(M: Matrix, x: Array) -> Array:
    """Mx, without SciPy's dispatch where M is empty, as P is in an LP or a cone program."""
    return np.asarray(M @ x) if isinstance(M, np.ndarray) or len(M.data) else np.zeros(M.shape[0])


def magnitudes(M: Matrix) -> Matrix:
    """|M|, entry by entry."""
    return _with_values(M, np.abs(M.data)) if sp.issparse(M) else np.abs(M)


def multiply_transposed(M: Matrix, z: Array) -> Array:
    """Mᵀz for a CSR array."""
    if len(M.data) > _MOST_NUMPY_ENTRIES:
        return np.asarray(M.T @ z)
    terms = M.data * z.repeat(M.indptr[1:] - M.indptr[:-1])
    return np.bincount(M.indices, terms, M.shape[1]).astype(np.float64, copy=False)


def measure_columns(M: Matrix, is_counted: Array | bool = True) -> Array:
    """Over the counted rows of a CSR array: each column's sum of |M| and count of non-zeros."""
    transposed, factors = magnitudes(M).T, is_counted * np.ones(M.shape[0])
    sums = transposed @ factors
    # In place, since fresh memory costs more than the product does.
    np.not_equal(transposed.data, 0, out=transposed.data)
    return np.array([sums, transposed @ factors])


def sum_rows(M: Matrix, factors: Array, sizes: Array) -> tuple[Array, Array]:
    """Mᵀ factors and |M|ᵀ sizes, from the rows whose size is not 0, without a copy of all of M."""
    rows, d = np.flatnonzero(sizes), M.shape[1]
    if count_entries(M) <= _BLOCK_ENTRIES:
        if isinstance(M, np.ndarray):
            return factors @ M, sizes @ np.abs(M)
        if sp.issparse(M):
            transposed = M.T
            # Counts and frequencies are their own sizes, which spares a copy.
            is_signed = M.data.min(initial=0) < 0
            absolute = magnitudes(transposed) if is_signed else transposed
            return transposed @ factors, absolute @ sizes
    # Each block costs two vectors of length d, so it holds several times that many entries.
    height = max(_BLOCK_ENTRIES, 4 * d) * M.shape[0] // count_entries(M) + 1
    total, size = np.zeros(d), np.zeros(d)
    for first in range(0, len(rows), height):
        index = rows[first : first + height]
        block = M[index].T
        total += block @ factors[index]
        size += magnitudes(block) @ sizes[index]
    return total, size


def _with_values(M: Matrix, values: Array) -> Matrix:
    """SciPy's constructor would check the index arrays again, which dominates a small fit."""
    result = copy(M)
    result.data = values
    return result


def group_max(groups: Array, values: Array, count: int) -> Array:
    """The largest of the non-negative `values` in each group; 0 for an empty one."""
    largest = np.zeros(count)
    np.maximum.at(largest, groups, values)
    return largest


def stack(blocks: list[Matrix]) -> Matrix:
    """The blocks one above the other, sparse if any of them is."""
    if any(sp.issparse(block) for block in blocks):
        return sp.vstack([sp.csr_array(block) for block in blocks], format="csr")
    return np.vstack(blocks)


def max_abs(values: Array) -> float:
    """‖values‖∞, and 0 for no values."""
    return float(np.maximum.reduce(np.abs(values), None, initial=0.0))


def _draw_direction(d: int) -> Array:
    return np.random.default_rng(0).random(d) + 1


# Seeding a generator takes longer than the keys of a small matrix do.
_keep_direction = lru_cache(maxsize=4)(_draw_direction)


def row_keys(M: Matrix) -> Array:
    """A random projection, which is the same for equal rows and seldom for others."""
    if sp.issparse(M) and M.shape[1] > _BLOCK_ENTRIES + M.nnz:
        # Most columns are empty, and need no part in the direction.
        used, indices = np.unique(M.indices, return_inverse=True)
        M = sp.csr_array((M.data, indices, M.indptr), (M.shape[0], len(used)))
    direction = (_draw_direction if M.shape[1] > _BLOCK_ENTRIES else _keep_direction)(M.shape[1])
    if sp.issparse(M):
        return np.asarray(M @ direction)
    # On contiguous rows, einsum sums each in the same order; BLAS does not.
    height = _BLOCK_ENTRIES // max(M.shape[1], 1) + 1
    keys = np.empty(M.shape[0])
    for first in range(0, len(keys), height):
        span = slice(first, first + height)
        keys[span] = np.einsum("ij,j->i", np.ascontiguousarray(M[span]), direction)
    return keys


def hash_rows(M: Matrix, seed: int) -> Array:
    """A random 64-bit number for each row, which depends only on its values and on the seed."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)

    def hash_entries(values: Array, columns: Array) -> Array:
        bits = np.ascontiguousarray(values, np.float64).view(np.uint64)
        # A zero adds nothing, so it makes no difference whether it is stored.
        return np.asarray(
            _scramble(bits + _scramble(columns.astype(np.uint64) + salt)) * (values != 0)
        )

    if sp.issparse(M):
        running = np.cumsum(hash_entries(M.data, M.indices))
        sums = np.diff(np.concatenate([np.zeros(1, np.uint64), running])[M.indptr])
    else:
        sums = hash_entries(M, np.arange(M.shape[1])).sum(axis=1)
    return _scramble(sums + salt)


def _scramble(bits: Array) -> Array:
    """The last step of the generator SplitMix64, in which each bit changes all the others."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def pick_distinct(keys: Array, count: int) -> Array:
    """A position of each of the `count` smallest distinct keys, in their order."""
    return np.unique(keys, return_index=True)[1][:count]


def are_equal(A: Matrix, B: Matrix) -> bool:
    """For matrices of which either may be sparse."""
    if A.shape == B.shape and (sp.issparse(A) or sp.issparse(B)):
        return not (sp.csr_array(A) != sp.csr_array(B)).nnz
    return np.array_equal(A, B)


def are_equal_rows(M: Matrix, other: Matrix) -> Array:
    return np.ravel((other != M).sum(axis=1) == 0)


def distinct_rows(M: Matrix, tag: Array | None = None) -> tuple[Array, Array]:
    """One representative of each set of equal rows with equal tags, and each row's set.

    Rows are grouped by their keys and then compared, so unequal rows never merge.
    """
    n, key = M.shape[0], row_keys(M)
    # Sorting the keys themselves is ten times as quick as finding their order.
    ordered = np.sort(key)
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(n), np.arange(n)
    order = np.argsort(key, kind="stable") if tag is None else np.lexsort((key, tag))
    repeats = np.zeros(n, bool)
    repeats[1:] = np.diff(key[order]) == 0
    if tag is not None:
        repeats[1:] &= np.diff(tag[order]) == 0
    if len(suspects := np.flatnonzero(repeats)):
        repeats[suspects] = are_equal_rows(M[order[suspects]], M[order[suspects - 1]])
    leader = np.empty(n, np.intp)
    leader[order] = order[~repeats][np.cumsum(~repeats) - 1]
    is_first = leader == np.arange(n)
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[leader]


def pick_smallest(values: Array, count: int) -> Array:
    """The positions of the `count` smallest values, in no order."""
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(values, count)[:count]


def order_for_fill(M: Matrix) -> Array:
    """An order of a symmetric CSR array's rows and columns that keeps its factors sparse.

    SuperLU's own ordering takes quadratic time on a full row. This is AMD, which comes with CVXOPT.
    """
    try:
        from cvxopt import amd, matrix, spmatrix
    except ImportError:
        return _order_long_rows_last(M)

    # CVXOPT takes quadratic time to read a long column, and this order leaves none in the triangle.
    by_length = np.argsort(np.diff(M.indptr), kind="stable")
    place = np.argsort(by_length)
    rows, columns = place[row_of_entries(M)], place[M.indices]
    below = rows > columns
    if not below.any():
        return by_length
    pattern = spmatrix(1.0, matrix(rows[below]), matrix(columns[below]), M.shape)
    return np.asarray(by_length[np.ravel(amd.order(pattern))])


def _order_long_rows_last(M: Matrix) -> Array:
    """SuperLU's order of the other rows, which it gives only with the factors of some matrix."""
    is_long = np.diff(M.indptr) > _LONG_ROW
    if len(short := np.flatnonzero(~is_long)):
        pattern = _with_values(M, np.ones(len(M.data)))[short][:, short]
        dominant = pattern + (_LONG_ROW + 1) * sp.eye_array(len(short))
        short = short[np.argsort(symmetric_lu(dominant).perm_c)]
    return np.concatenate([short, np.flatnonzero(is_long)])


def factor_symmetric(M: Matrix) -> Callable[[Array], Array]:
    """The function that solves Mx = rhs. M must be definite or quasi-definite."""
    M = M.tocsr()
    if np.diff(M.indptr).max(initial=0) <= _LONG_ROW:
        solve: Callable[[Array], Array] = symmetric_lu(M).solve
        return solve
    order = order_for_fill(M)
    lu, place = symmetric_lu(M[order][:, order], is_ordered=True), np.argsort(order)
    return lambda rhs: np.asarray(lu.solve(rhs[order])[place])


def symmetric_lu(M: Matrix, is_ordered: bool = False) -> SparseLU:
    """Sparse LU with diagonal pivots, which is LDLᵀ. M must be definite or quasi-definite.

    `is_ordered` says that M is in the order of `order_for_fill` already.
    """
    try:
        return scipy.sparse.linalg.splu(
            sp.csc_array(M),
            permc_spec="NATURAL" if is_ordered else "MMD_AT_PLUS_A",
            diag_pivot_thresh=0.0,
            options={"SymmetricMode": True},
        )
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from error


def space_evenly(n: int, most: int) -> Array:
    """Up to `most` of the positions from 0 to n - 1."""
    return np.linspace(0, n - 1, min(n, most)).astype(int)
