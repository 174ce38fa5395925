"""One problem of a batch whose matrix is not stored, solved on a growing set of its rows.

Only the rows of variables that may move are computed. They give both a block's matrix and the
gradient in all other variables. A round is a few long calls that release the GIL, so several
problems can be solved side by side.
"""

import numpy as np

from svmkit.backends.coordinate.kernel.block import DualBlock
from svmkit.backends.coordinate.kernel.block_loops import add_matrix_rows, gather
from svmkit.backends.coordinate.kernel.growing_loops import choose_block
from svmkit.base.deadline import Deadline
from svmkit.base.types import EPS, Array
from svmkit.kernels.matrix.gram import Gram

# A round computes more rows: this share of those that are kept, within these limits.
_NEW_ROWS_SHARE, _FEWEST_NEW_ROWS, _MOST_NEW_ROWS = 0.5, 32, 128
# Of the variables that are at a bound and whose rows are kept, a block takes at most so many.
_MOST_HELD = 384
# A round brings the violation in its block down to this share, unless it is likely to be the last.
_VIOLATION_LEFT = 0.15
# A block with more than this share of the variables takes them all, since copying it out in round
# after round would cost more than the whole matrix does.
_MOST_SHARE = 0.5
# Most problems take ten or twenty rounds. One that takes so many is left to be fitted alone.
_MOST_ROUNDS = 100


class KeptRows:
    """Row i of the matrix lies in `values[slot[i]]`. Its slot is -1 until it is computed."""

    def __init__(self, gram: Gram, capacity: int) -> None:
        self.gram, self.slot, self.count = gram, np.full(len(gram), -1), 0
        # The system provides the memory only as it is written.
        self.values = np.empty((min(capacity, len(gram)), len(gram)))

    def keep(self, rows: Array) -> None:
        if len(rows):
            first, last, gram = self.count, self.count + len(rows), self.gram
            gram.kernel.fill(self.values[first:last], gram.X[rows], gram.landmarks)
            self.slot[rows], self.count = np.arange(first, last), last

    def compute_whole(self) -> Array:
        """The matrix, in the place of the rows that were kept."""
        self.slot, self.count = np.arange(len(self.gram)), len(self.gram)
        return self.gram.block(slice(None), slice(None), out=self.values)

    def add_rows(self, total: Array, rows: Array, factors: Array) -> None:
        used = factors.nonzero()[0]
        add_matrix_rows(total, self.values, self.slot[rows[used]], factors[used])


def _begin(kept: KeptRows, start: Array) -> Array:
    """The start, with its rows kept and its heavier side made lighter; or 0 if there is no room."""
    new = np.flatnonzero((start != 0) & (kept.slot < 0))
    if not start.any() or kept.count + len(new) > len(kept.values):
        return np.zeros(len(start))
    kept.keep(new)
    if not kept.gram.is_balanced:
        return start
    side = np.sign(excess := start.sum())
    own = np.maximum(side * start, 0.0)
    taken = np.clip(abs(excess) - (own.cumsum() - own), 0.0, own)
    return np.asarray(start - side * taken)


def solve_growing(
    kept: KeptRows, y: Array, low: Array, high: Array, start: Array, goal: float, deadline: Deadline
) -> tuple[Array, Array, int]:
    """β, Kβ and the count of steps. It ends short of `goal` if it needs more rows than fit."""
    gram, capacity = kept.gram, len(kept.values)
    n, is_tied, steps, noise = len(y), gram.is_balanced, 0, 0.0
    beta, gradient = _begin(kept, start), y.copy()
    kept.add_rows(gradient, np.arange(n), -beta)
    for _ in range(_MOST_ROUNDS):
        sizes = (
            min(max(int(_NEW_ROWS_SHARE * kept.count), _FEWEST_NEW_ROWS), _MOST_NEW_ROWS),
            _MOST_HELD,
        )
        worst, index, new = choose_block(gradient, beta, low, high, kept.slot, is_tied, *sizes)
        if worst <= max(goal, noise) or kept.count + len(new) > capacity or deadline.passed:
            break
        if kept.count < n <= capacity and len(index) > _MOST_SHARE * n:
            index, Q, target = np.arange(n), kept.compute_whole(), 0.0
        else:
            kept.keep(new)
            Q = gather(kept.values, kept.slot[index], index)
            target = _VIOLATION_LEFT * worst if len(new) or worst > _VIOLATION_LEFT else 0.0
        ends = np.array([0, len(index)])
        block = DualBlock(
            Q, beta[index], gradient[index], low[index], high[index], ends, int(is_tied)
        )
        block.solve(max(target, goal / 2, noise / 2), np.inf, deadline)
        kept.add_rows(gradient, index, beta[index] - block.x)
        beta[index], steps = block.x, steps + block.steps
        noise = 4 * EPS * float(np.linalg.norm(beta * gram.diagonal))
    # The gradient holds the rounding of every round, so the scores are computed afresh.
    scores = np.zeros(n)
    kept.add_rows(scores, np.arange(n), beta)
    return beta, scores, steps
