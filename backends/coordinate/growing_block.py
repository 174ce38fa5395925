"""One problem of a batch whose matrix is not stored, solved on a growing set of its rows.

Only the rows of variables that may move are computed, each once. They give both the block's matrix
and the pulls on all other variables. A round is a few long calls that release the GIL, so several
problems can be solved side by side.
"""

import numpy as np

from svmkit.backends.coordinate.ascent_loops import choose_block
from svmkit.backends.coordinate.block import Block
from svmkit.backends.coordinate.block_loops import add_matrix_rows, gather
from svmkit.base.deadline import Deadline
from svmkit.base.types import EPS, Array
from svmkit.kernels.gram import Gram

# A round computes more rows: this share of those that are kept, within these limits.
_NEW_SHARE, _FEWEST_NEW, _MOST_NEW = 0.5, 32, 256
# While rows are being added, a round brings the violation in its block down to this share.
_GAIN = 0.05
# A block with more than this share of the variables takes them all, since copying it out in round
# after round would cost more than the other rows do.
_MOST_SHARE = 0.4
# Most problems take about ten rounds. One that takes so many is left to be fitted alone.
_MOST_ROUNDS = 60


def solve_growing(
    gram: Gram,
    y: Array,
    low: Array,
    high: Array,
    goal: float,
    capacity: int,
    deadline: Deadline,
) -> tuple[Array, Array, int]:
    """β, Kβ and the count of steps. It ends short of `goal` if it needs over `capacity` rows."""
    n, is_tied, diagonal = len(y), gram.is_balanced, gram.diagonal
    # The system provides the memory only as it is written.
    kept, slot, count = np.empty((min(capacity, n), n)), np.full(n, -1), 0
    beta, pull, steps, noise = np.zeros(n), y.copy(), 0, 0.0
    for _ in range(_MOST_ROUNDS):
        most_new = min(max(int(_NEW_SHARE * count), _FEWEST_NEW), _MOST_NEW)
        worst, index, new = choose_block(pull, beta, low, high, slot, is_tied, most_new)
        if worst <= max(goal, noise) or count + len(new) > len(kept) or deadline.passed:
            break
        target = _GAIN * min(worst, 1.0) if len(new) else 0.0
        if len(index) > _MOST_SHARE * n and len(kept) == n:
            index, new, target = np.arange(n), np.flatnonzero(slot < 0), 0.0
        if len(new):
            slots = np.arange(count, count + len(new))
            gram.kernel.fill(kept[count : count + len(new)], gram.X[new], gram.landmarks)
            slot[new], count = slots, count + len(new)
        Q, ends = gather(kept, slot[index], index), np.array([0, len(index)])
        block = Block(Q, beta[index], pull[index], low[index], high[index], ends, is_tied)
        block.solve(max(target, goal / 2, noise / 2), np.inf, deadline)
        change = beta[index] - block.x
        moved = change.nonzero()[0]
        add_matrix_rows(pull, kept, slot[index[moved]], change[moved])
        beta[index], steps = block.x, steps + block.steps
        noise = 4 * EPS * float(np.abs(block.x) @ diagonal[index])
    # The pulls hold the rounding of every round, so the scores are computed afresh.
    used, scores = beta.nonzero()[0], np.zeros(n)
    add_matrix_rows(scores, kept, slot[used], beta[used])
    return beta, scores, steps
