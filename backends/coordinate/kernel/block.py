"""A block of the dual, solved by pairwise steps and Newton steps.

Pairwise steps soon find which variables lie between their bounds, and then crawl if the matrix is
badly conditioned. A Newton step settles those variables at once. Each kind runs until it has cost
about what the other does, so neither can waste more than a share of the time.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.backends.coordinate.kernel.block_loops import (
    LEAST_SHIFT,
    choose_anchors,
    estimate_newton_cost,
    estimate_step_cost,
    take_newton_step,
    take_steps,
)
from svmkit.base.deadline import Deadline
from svmkit.base.types import Array
from svmkit.dual.blocks import Block

# What the calls of a turn cost, in the time that a pairwise step takes for one variable.
_CALL_COST = 6e4
# A compiled call may cost this much, which is a few hundredths of a second.
_LONGEST_CALL = 5e7
# Factoring cannot be interrupted, and at this size takes about half a second.
_MOST_NEWTON_VARIABLES = 4000
# The caller looks at all the rows again after so many turns of the two kinds of step.
_MOST_TURNS = 60


@dataclass(eq=False)
class DualBlock(Block):
    """A block that moves its own x and gradient."""

    steps: int = 0
    damping: float = LEAST_SHIFT

    def solve(self, goal: float, largest: float, deadline: Deadline) -> None:
        """Move x until the violation is at most `goal`, or some |x| reaches `largest`."""
        size, step_cost = len(self.x), estimate_step_cost(len(self.x))
        budget = _CALL_COST + size * step_cost / 2
        # Every row of Q is filled already.
        self._source = self.Q, self.ends, self.Q.diagonal().copy(), np.ones(size, np.intp)
        for _ in range(_MOST_TURNS):
            spent = 0.0
            while spent < budget:
                cost = min(max(budget - spent, _CALL_COST), _LONGEST_CALL)
                violation = self._take_steps(goal, int(cost / step_cost) + 1)
                if violation <= goal or deadline.passed:
                    return
                spent += cost
                budget = min(self._newton_cost(), _MOST_TURNS * _LONGEST_CALL)
            self.settle_free_variables(deadline)
            if np.abs(self.x).max() >= largest:
                return

    @property
    def _arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        return self.Q, self.x, self.gradient, self.low, self.high

    def _take_steps(self, goal: float, most: int) -> float:
        count, violation = take_steps(
            *self._arrays, self.ends, self.n_tied, goal, most, *self._source
        )
        self.steps += count
        return violation

    def _choose_anchors(self) -> tuple[Array, Array]:
        return choose_anchors(self.x, self.low, self.high, self.ends, self.n_tied)

    def _newton_cost(self) -> float:
        free = len(self._choose_anchors()[0])
        if free > _MOST_NEWTON_VARIABLES:
            return np.inf
        return _CALL_COST + estimate_newton_cost(free, len(self.x))

    def settle_free_variables(self, deadline: Deadline) -> None:
        """Go to the best point over the free variables, with those that reach a bound held."""
        while True:
            index, anchor = self._choose_anchors()
            if not 0 < len(index) <= _MOST_NEWTON_VARIABLES:
                return
            is_done, self.damping = take_newton_step(*self._arrays, index, anchor, self.damping)
            self.steps += 1
            if is_done or deadline.passed:
                return
