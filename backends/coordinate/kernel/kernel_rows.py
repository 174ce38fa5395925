"""Parts of the kernel matrix, computed on demand and kept where that is quicker."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from svmkit.backends.coordinate.kernel.block_loops import add_matrix_rows, gather
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array
from svmkit.kernels.matrix.gram import Gram

# Storing a value and reading it again takes about as long as this many multiplications.
_COST_OF_KEEPING = 64
# A matrix of so many rows takes no longer than the calls that would compute parts of it.
_MOST_WHOLE_ROWS = 1200
# Rows are computed in runs of about this many values.
_RUN_ENTRIES = 2**22


class KernelRows(Protocol):
    """What the ascent reads of a symmetric matrix K. Rows and columns are given by number."""

    @property
    def is_full(self) -> bool:
        """Whether it would keep more rows, and has no room for them."""
        return False

    def square(self, index: Array) -> Array:
        """K on these rows and columns, in an array that is the caller's until the next call."""

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        """K[rows, columns] @ weights. The rows are sorted, and neither list has repeats."""


def open_rows(gram: Gram, cache_bytes: float) -> KernelRows:
    """The quickest way to read the matrix within `cache_bytes`."""
    gram, n = replace(gram, kernel=gram.kernel.compile()), len(gram)
    capacity, is_costly = int(cache_bytes / (8 * n)), gram.value_cost > _COST_OF_KEEPING
    if n <= min(capacity, _MOST_WHOLE_ROWS / (2 if is_costly else 1)):
        return StoredRows(gram.block(slice(None), slice(None)))
    return CachedRows(gram, min(capacity, n)) if is_costly else ComputedRows(gram)


class StoredRows(KernelRows):
    """The whole matrix, which fits on the same rows may share."""

    def __init__(self, K: Array) -> None:
        self.K = np.require(K, np.float64, ["C", "W"])

    def square(self, index: Array) -> Array:
        return gather(self.K, index, index)

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        total = np.zeros(len(self.K))
        add_matrix_rows(total, self.K, columns, weights)
        return np.asarray(total[rows])


class ComputedRows(KernelRows):
    """Nothing is kept."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self._memory = gram, np.empty(0)

    def square(self, index: Array) -> Array:
        # Fresh memory costs more than the values that fill it.
        if len(self._memory) < (size := len(index) ** 2):
            self._memory = np.empty(2 * size)
        return self.gram.block(index, index, out=self._memory[:size].reshape(len(index), -1))

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        gram = self.gram
        X = gram.X if len(rows) == len(gram) else gram.X[rows]
        return gram.kernel.apply(X, gram.landmarks[columns], weights)


class CachedRows(KernelRows):
    """Keeps the whole row of each multiplier that moves, until `capacity` rows are kept.

    None is ever replaced: the ascent sweeps over the rows, and so would always find gone the one
    that it needs next.
    """

    def __init__(self, gram: Gram, capacity: int) -> None:
        self.gram, self.computed = gram, ComputedRows(gram)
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

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        self._keep(columns[self.slot[columns] < 0])
        slots = self.slot[columns]
        is_kept = slots >= 0
        runs = np.array_split(np.flatnonzero(is_kept), 1 + len(slots) // self._run_length)
        total = np.sum(thread_map(lambda run: self._combine(slots[run], weights[run]), runs), 0)
        if is_kept.all():
            return np.asarray(total[rows])
        rest = self.computed.product(rows, columns[~is_kept], weights[~is_kept])
        return np.asarray(total[rows] + rest)

    @property
    def is_full(self) -> bool:
        return self.count == len(self.kept) < len(self.gram)

    @property
    def _run_length(self) -> int:
        return max(_RUN_ENTRIES // len(self.gram), 1)

    def _combine(self, slots: Array, weights: Array) -> Array:
        total = np.zeros(len(self.gram))
        add_matrix_rows(total, self.kept, slots, weights)
        return total

    def _keep(self, rows: Array) -> None:
        rows = rows[: len(self.kept) - self.count]
        if len(rows):
            first, last = self.count, self.count + len(rows)
            self.gram.block(rows, slice(None), out=self.kept[first:last])
            self.slot[rows], self.count = np.arange(first, last), last
