"""The compiled steps as the solver of the ascent's blocks."""

import math

import numpy as np

from svmkit.backends.coordinate.kernel.block import DualBlock
from svmkit.backends.coordinate.kernel.block_loops import MOST_VARIABLES
from svmkit.base.deadline import Deadline
from svmkit.base.types import Array
from svmkit.dual.blocks import Aim, Block, BlockSolver

BLOCK_SHARE = 0.5
"""Of the cache, a block's matrix, its copies and its factor take at most this share."""
_BYTES_PER_ENTRY = 32
# A block takes in this share of the rows, within these limits. Each block moves the free variables
# again, which favours large ones, and costs the square of its size, which favours small ones.
_NEW_SHARE, _FEWEST_NEW, _MOST_NEW = 0.1, 256, 2048
# It keeps at most so many free variables, until progress is slow.
_FIRST_KEPT = 1000
# The partners of tied variables can make a block up to this many times as large as was asked.
_MOST_GROWTH = 3
# On so few rows, a block that is solved to this violation ends with a Newton step. That takes
# little time, and leaves the rows of the margin on it to rounding.
_MOST_POLISHED_ROWS, _LAST_VIOLATION = 600, 1e-7


class PairwiseBlocks(BlockSolver):
    """For a dual on `n_rows` rows."""

    # More would shorten the step of a single variable.
    stiffness = 1.0

    def __init__(self, n_rows: int, cache_bytes: float, deadline: Deadline) -> None:
        widest = int(math.sqrt(BLOCK_SHARE * cache_bytes / _BYTES_PER_ENTRY))
        self.widest, self.deadline = min(widest, MOST_VARIABLES // _MOST_GROWTH), deadline
        self.n_new = int(min(max(_NEW_SHARE * n_rows, _FEWEST_NEW), _MOST_NEW, self.widest / 2))
        self.is_small = n_rows <= _MOST_POLISHED_ROWS
        self.most_held = self.widest - self.n_new
        self.n_kept = min(_FIRST_KEPT, self.most_held)

    def solve(self, block: Block, aim: Aim) -> Array:
        low, high = np.maximum(block.low, -aim.largest), np.minimum(block.high, aim.largest)
        # Near 0, the gradient's entries keep more digits of their differences.
        gradient = block.gradient - aim.levels
        moving = DualBlock(block.Q, block.x.copy(), gradient, low, high, block.ends, block.n_tied)
        moving.solve(aim.violation, aim.largest, self.deadline)
        if self.is_small and aim.violation <= _LAST_VIOLATION * aim.unit:
            moving.settle_free_variables(self.deadline)
        self.steps += moving.steps
        return moving.x

    def widen(self) -> None:
        self.n_kept = min(2 * self.n_kept, self.most_held)
