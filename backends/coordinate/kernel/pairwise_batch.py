"""The pairwise method on a `Batch`, whose problems share the cores."""

import os

import numpy as np

from svmkit.backends.together import Batch, BatchAnswer, UnstoredMatrix
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import EPS, Array
from svmkit.dual.convergence import VIOLATION_SHARE
from svmkit.kernels.matrix.gram import Gram

# A gradient is not known to better than so many roundings.
_ROUNDINGS = 50
# A call takes problems with about this many entries in all: some thousandths of a second.
_ENTRIES_PER_CALL = 2**20
# For each entry of the rows that a problem keeps: that entry, a block's, and its factor's.
_BYTES_PER_KEPT_ENTRY = 24


def solve_batch(batch: Batch, tol: float, deadline: Deadline, cache_bytes: float) -> BatchAnswer:
    a = np.zeros(batch.duals.cap.shape) if batch.start is None else batch.start.copy()
    answer = BatchAnswer(a, np.zeros(batch.members.shape), np.zeros(len(a), np.intp))
    if isinstance(batch.K, UnstoredMatrix):
        _solve_on_rows(batch, batch.K.gram, tol, deadline, cache_bytes, answer)
    else:
        _solve_on_matrix(batch, batch.K, answer)
    return answer


def _solve_on_rows(
    batch: Batch, gram: Gram, tol: float, deadline: Deadline, cache_bytes: float, out: BatchAnswer
) -> None:
    """Each problem computes its own rows of the matrix, within its thread's share of the cache."""
    from svmkit.backends.coordinate.kernel.growing_block import KeptRows, solve_growing

    y, cap = batch.duals.direction[:, 0], batch.duals.cap[:, 0]
    low, high = np.minimum(y * cap, 0.0), np.maximum(y * cap, 0.0)
    # For the same violation, the gap grows with the caps.
    growth = max(max_abs(cap) * max_abs(gram.diagonal), 1.0)
    goal = max(VIOLATION_SHARE * tol / growth, _ROUNDINGS * EPS)
    entries = cache_bytes / min(os.cpu_count() or 1, len(y)) / _BYTES_PER_KEPT_ENTRY

    def solve_run(run: Array) -> None:
        size = batch.sizes[run[0]]
        kept = KeptRows(gram[batch.members[run[0], :size]], int(entries / size))
        for p in run:
            own, a = (p, slice(size)), out.a[p, 0, :size]
            beta, out.scores[own], out.iterations[p] = solve_growing(
                kept, y[own], low[own], high[own], y[own] * a, goal, deadline
            )
            a[:] = np.abs(beta)

    # The folds of one problem have the same rows.
    changes = (batch.members[1:] != batch.members[:-1]).any(axis=1)
    thread_map(solve_run, np.split(np.arange(len(y)), 1 + np.flatnonzero(changes)))


def _solve_on_matrix(batch: Batch, K: Array, out: BatchAnswer) -> None:
    """One compiled call takes many problems."""
    from svmkit.backends.coordinate.kernel.batch_loops import solve_problems

    arrays = batch.members, batch.sizes, *batch.duals, out.a, out.scores, out.iterations
    length = max(_ENTRIES_PER_CALL // out.a[0].size ** 2, 1)
    runs = [slice(p, p + length) for p in range(0, len(out.a), length)]
    thread_map(
        lambda run: solve_problems(K, batch.most_work, *[each[run] for each in arrays]), runs
    )
