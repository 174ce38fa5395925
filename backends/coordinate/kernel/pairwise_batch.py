"""The pairwise method on a `Batch`, whose problems share the cores."""

import os

import numpy as np

from svmkit.backends.coordinate.kernel.block import DualBlock
from svmkit.backends.coordinate.kernel.block_loops import gather, step_through_batch
from svmkit.backends.coordinate.kernel.growing_block import solve_growing
from svmkit.backends.together import Batch, BatchAnswer, UnstoredMatrix
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import EPS, Array
from svmkit.dual.convergence import VIOLATION_SHARE
from svmkit.kernels.matrix.gram import Gram

# A gradient is not known to better than so many roundings.
_ROUNDINGS = 50
# After so many steps for each row, a problem goes on alone, with Newton steps too.
_STEPS_PER_ROW = 12
# A call takes problems with about this many entries in all: some hundredths of a second.
_ENTRIES_PER_CALL = 2**20
# For each entry of the rows that a problem keeps: that entry, a block's, and its factor's.
_BYTES_PER_KEPT_ENTRY = 24


def solve_batch(batch: Batch, tol: float, deadline: Deadline, cache_bytes: float) -> BatchAnswer:
    K, y = batch.K, batch.y
    bounds = np.minimum(y * batch.cap, 0.0), np.maximum(y * batch.cap, 0.0)
    # For the same violation, the gap grows with the caps.
    growth = max(max_abs(batch.cap) * max_abs(K.diagonal()), 1.0)
    goal = max(VIOLATION_SHARE * tol / growth, _ROUNDINGS * EPS)
    answer = BatchAnswer(np.zeros(y.shape), np.zeros(y.shape), np.zeros(len(y), np.intp))
    if isinstance(K, UnstoredMatrix):
        _solve_on_rows(batch, K.gram, bounds, goal, deadline, cache_bytes, answer)
    else:
        _solve_on_matrix(batch, K, bounds, goal, deadline, answer)
    return answer


def _solve_on_rows(
    batch: Batch,
    gram: Gram,
    bounds: tuple[Array, Array],
    goal: float,
    deadline: Deadline,
    cache_bytes: float,
    answer: BatchAnswer,
) -> None:
    """Each problem computes its own rows of the matrix, within its thread's share of the cache."""
    low, high = bounds
    entries = cache_bytes / min(os.cpu_count() or 1, len(batch.y)) / _BYTES_PER_KEPT_ENTRY

    def solve_one(p: int) -> None:
        own, capacity = (p, slice(batch.sizes[p])), int(entries / batch.sizes[p])
        answer.beta[own], answer.scores[own], answer.iterations[p] = solve_growing(
            gram[batch.members[own]], batch.y[own], low[own], high[own], goal, capacity, deadline
        )

    thread_map(solve_one, range(len(batch.y)))


def _solve_on_matrix(
    batch: Batch,
    K: Array,
    bounds: tuple[Array, Array],
    goal: float,
    deadline: Deadline,
    answer: BatchAnswer,
) -> None:
    """One compiled call takes many problems."""
    members, sizes, y, (low, high) = batch.members, batch.sizes, batch.y, bounds
    beta, scores, steps = answer.beta, answer.scores, answer.iterations

    def solve_run(run: slice) -> None:
        arrays = (each[run] for each in (members, sizes, y, low, high, beta, scores, steps))
        step_through_batch(K, int(batch.intercept), goal, _STEPS_PER_ROW, *arrays)

    length = max(_ENTRIES_PER_CALL // y.shape[1] ** 2, 1)
    thread_map(solve_run, [slice(p, p + length) for p in range(0, len(y), length)])
    for p in np.flatnonzero(steps == _STEPS_PER_ROW * sizes):
        if deadline.passed:
            break
        own, ends = (p, slice(sizes[p])), np.array([0, sizes[p]])
        Q, gradient = gather(K, members[own], members[own]), y[own] - scores[own]
        block = DualBlock(
            Q, beta[own], gradient, low[own], high[own], ends, int(batch.intercept), steps[p]
        )
        noise = 4 * EPS * float(np.abs(beta[own]) @ Q.diagonal())
        block.solve(max(goal, noise), np.inf, deadline)
        beta[own], scores[own], steps[p] = block.x, Q @ block.x, block.steps
