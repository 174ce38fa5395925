"""Rows of the kernel matrix, kept where that is quicker than to compute them again."""

from dataclasses import replace

import numpy as np

from svmkit.backends.coordinate.kernel.block_loops import add_matrix_rows, gather
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array
from svmkit.dual.rows import ComputedRows, KernelRows
from svmkit.kernels.matrix.gram import Gram

# Storing a value and reading it again takes about as long as this many multiplications.
_COST_OF_KEEPING = 64
# A matrix of so many rows takes no longer than the calls that would compute parts of it.
_MOST_WHOLE_ROWS = 1200
# Rows are computed in runs of about this many values.
_RUN_ENTRIES = 2**22


def open_rows(gram: Gram, cache_bytes: float) -> KernelRows:
    """The quickest way to read the matrix within `cache_bytes`."""
    gram, n = replace(gram, kernel=gram.kernel.compile()), len(gram)
    capacity, is_costly = int(cache_bytes / (8 * n)), gram.value_cost > _COST_OF_KEEPING
    if n <= min(capacity, _MOST_WHOLE_ROWS / (2 if is_costly else 1)):
        return StoredRows(gram)
    return CachedRows(gram, min(capacity, n)) if is_costly else ComputedRows(gram)


class StoredRows(KernelRows):
    """The whole matrix, which fits on the same rows may share."""

    def __init__(self, gram: Gram) -> None:
        self.K, self.sizes = gram.block(slice(None), slice(None)), gram.sizes

    def square(self, index: Array) -> Array:
        return gather(self.K, index, index)

    def product(self, weights: Array, rows: Array, columns: Array) -> Array:
        return np.asarray(_combine_rows(weights, self.K, rows)[:, columns])


class CachedRows(KernelRows):
    """Keeps the whole row of each multiplier that moves, until `capacity` rows are kept.

    None is ever replaced: the ascent sweeps over the rows, and so would always find gone the one
    that it needs next.
    """

    def __init__(self, gram: Gram, capacity: int) -> None:
        self.gram, self.sizes, self.computed = gram, gram.sizes, ComputedRows(gram)
        # The system provides the memory only as it is written.
        self.kept, self.count = np.empty((capacity, len(gram))), 0
        self.slot = np.full(len(gram), -1)

    def square(self, index: Array) -> Array:
        slots = self.slot[index]
        known, unknown = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        if not len(known):
            return self.computed.square(index)
        K = np.empty((len(index), len(index)))
        K[known] = part = gather(self.kept, slots[known], index)
        if len(unknown):
            rest = np.hstack([part[:, unknown].T, self.computed.square(index[unknown])])
            K[unknown] = rest.take(np.argsort(np.concatenate([known, unknown])), axis=1)
        return K

    def product(self, weights: Array, rows: Array, columns: Array) -> Array:
        self._keep(rows[self.slot[rows] < 0])
        slots = self.slot[rows]
        is_kept = slots >= 0
        runs = np.array_split(np.flatnonzero(is_kept), 1 + len(slots) // self._run_length)
        parts = thread_map(lambda run: _combine_rows(weights[:, run], self.kept, slots[run]), runs)
        total = np.sum(parts, axis=0)[:, columns]
        if not is_kept.all():
            total += self.computed.product(weights[:, ~is_kept], rows[~is_kept], columns)
        return np.asarray(total)

    @property
    def is_full(self) -> bool:
        return self.count == len(self.kept) < len(self.gram)

    @property
    def _run_length(self) -> int:
        return max(_RUN_ENTRIES // len(self.gram), 1)

    def _keep(self, rows: Array) -> None:
        rows = rows[: len(self.kept) - self.count]
        if len(rows):
            first, last = self.count, self.count + len(rows)
            self.gram.block(rows, slice(None), out=self.kept[first:last])
            self.slot[rows], self.count = np.arange(first, last), last


def _combine_rows(weights: Array, M: Array, rows: Array) -> Array:
    """weights @ M[rows]. With several columns of w, most weights are 0."""
    totals = np.zeros((len(weights), M.shape[1]))
    for total, factors in zip(totals, weights, strict=True):
        used = factors.nonzero()[0]
        add_matrix_rows(total, M, rows[used], factors[used])
    return totals
