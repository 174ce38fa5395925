"""The pairwise method on a `Batch`, with one compiled call for many problems."""

import numpy as np

from svmkit.backends.batch import Batch, BatchAnswer
from svmkit.backends.coordinate.block import Block
from svmkit.backends.coordinate.block_loops import gather, step_through_batch
from svmkit.base.deadline import Deadline
from svmkit.base.matrices import max_abs
from svmkit.base.threads import thread_map
from svmkit.base.types import EPS

# The violation that is aimed at, as a share of the tolerance, where the caps are at most 1. The
# gap grows with the caps. A pull is not known to better than so many roundings.
_GOAL, _ROUNDINGS = 1e-3, 50
# After so many steps for each row, a problem goes on alone, with Newton steps too.
_STEPS_PER_ROW = 12
# A call takes problems with about this many entries in all: some hundredths of a second.
_ENTRIES_PER_CALL = 2**20


def solve_batch(batch: Batch, tol: float, deadline: Deadline) -> BatchAnswer:
    K, members, sizes, y = batch.K, batch.members, batch.sizes, batch.y
    low, high = np.minimum(y * batch.cap, 0.0), np.maximum(y * batch.cap, 0.0)
    goal = max(_GOAL * tol / max(max_abs(batch.cap) * max_abs(K.diagonal()), 1.0), _ROUNDINGS * EPS)
    beta, scores, steps = np.zeros(y.shape), np.zeros(y.shape), np.zeros(len(y), np.intp)

    def solve_run(run: slice) -> None:
        arrays = (each[run] for each in (members, sizes, y, low, high, beta, scores, steps))
        step_through_batch(K, batch.intercept, goal, _STEPS_PER_ROW, *arrays)

    length = max(_ENTRIES_PER_CALL // y.shape[1] ** 2, 1)
    thread_map(solve_run, [slice(p, p + length) for p in range(0, len(y), length)])
    for p in np.flatnonzero(steps == _STEPS_PER_ROW * sizes):
        if deadline.passed:
            break
        own, ends = (p, slice(sizes[p])), np.array([0, sizes[p]])
        Q, pull = gather(K, members[own], members[own]), y[own] - scores[own]
        block = Block(Q, beta[own], pull, low[own], high[own], ends, batch.intercept, steps[p])
        noise = 4 * EPS * float(np.abs(beta[own]) @ Q.diagonal())
        block.solve(max(goal, noise), np.inf, deadline)
        beta[own], scores[own], steps[p] = block.x, Q @ block.x, block.steps
    return BatchAnswer(beta, scores, steps)
