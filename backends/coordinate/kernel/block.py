"""A block of the dual, solved by pairwise steps and Newton steps.

Pairwise steps soon find which variables lie between their bounds, and then crawl if the matrix is
badly conditioned. A Newton step settles those variables at once. Each kind runs until it has cost
about what the other does, so neither can waste more than a share of the time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf

from svmkit.backends.coordinate.kernel.block_loops import (
    add_matrix_rows,
    choose_anchors,
    reduce_matrix,
    step_and_pin,
    take_steps,
)
from svmkit.base.deadline import Deadline
from svmkit.base.types import EPS, Array
from svmkit.dual.blocks import Block

# Costs, in the time that a pairwise step takes for one variable: of a step besides its variables,
# of a Newton step's calls, and of that step for each square and cube of its size.
_STEP_COST, _CALL_COST, _SQUARE_COST, _CUBE_COST = 60.0, 6e4, 3.0, 0.015
# A compiled call may cost this much, which is a few hundredths of a second.
_LONGEST_CALL = 5e7
# Factoring cannot be interrupted, and at this size takes about half a second.
_MOST_NEWTON_VARIABLES = 4000
# The share of the diagonal that is added to it. It grows while Cholesky's method fails.
_LEAST_SHIFT, _MOST_SHIFT, _SHIFT_GROWTH = 16 * EPS, 1e-3, 30.0
# The caller looks at all the rows again after so many turns of the two kinds of step.
_MOST_TURNS = 60


@dataclass(eq=False)
class DualBlock(Block):
    """A block that moves its own x and gradient."""

    steps: int = 0
    damping: float = _LEAST_SHIFT

    def solve(self, goal: float, largest: float, deadline: Deadline) -> None:
        """Move x until the violation is at most `goal`, or some |x| reaches `largest`."""
        size = len(self.x)
        budget = _CALL_COST + size * (size + _STEP_COST) / 2
        for _ in range(_MOST_TURNS):
            spent = 0.0
            while spent < budget:
                cost = min(max(budget - spent, _CALL_COST), _LONGEST_CALL)
                violation = self._take_steps(goal, int(cost / (size + _STEP_COST)) + 1)
                if violation <= goal or deadline.passed:
                    return
                spent += cost
                budget = min(self._newton_cost(), _MOST_TURNS * _LONGEST_CALL)
            self._settle_free_variables(deadline)
            if np.abs(self.x).max() >= largest:
                return

    def _take_steps(self, goal: float, most: int) -> float:
        count, violation = take_steps(
            self.Q, self.x, self.gradient, self.low, self.high, self.ends, self.n_tied, goal, most
        )
        self.steps += count
        return violation

    def _choose_anchors(self) -> tuple[Array, Array]:
        return choose_anchors(self.x, self.low, self.high, self.ends, self.n_tied)

    def _newton_cost(self) -> float:
        free = len(self._choose_anchors()[0])
        if free > _MOST_NEWTON_VARIABLES:
            return np.inf
        return _CALL_COST + free * len(self.x) / 2 + _SQUARE_COST * free**2 + _CUBE_COST * free**3

    def _settle_free_variables(self, deadline: Deadline) -> None:
        """Go to the best point over the free variables, with those that reach a bound held."""
        while not (self._take_newton_step(*self._choose_anchors()) or deadline.passed):
            continue

    def _take_newton_step(self, index: Array, anchor: Array) -> bool:
        """Says whether there is no more to do. If not, some variables have been pinned."""
        if (
            not 0 < len(index) <= _MOST_NEWTON_VARIABLES
            or (R := self._factor(index, anchor)) is None
        ):
            return True
        reduced = self.gradient[index] - np.where(anchor < 0, 0.0, self.gradient[anchor])
        # Pinned variables still take up room in the factor, so it is made anew when they are many.
        most_pins = int(min(len(index) / 2 + 30, 20 * _LONGEST_CALL / len(index) ** 2))
        x, gradient = self.x.copy(), self.gradient.copy()
        _, is_done = step_and_pin(R, reduced, x, self.low, self.high, index, anchor, most_pins)
        free = (x != self.x).nonzero()[0]
        change = x[free] - self.x[free]
        add_matrix_rows(gradient, self.Q, free, -change)
        self.steps += 1
        if not change @ (self.gradient[free] + gradient[free]) >= 0:
            # Rounding has spoilt the step: the objective would fall.
            return True
        self.x, self.gradient = x, gradient
        return is_done

    def _factor(self, index: Array, anchor: Array) -> Array | None:
        while self.damping <= _MOST_SHIFT:
            H = reduce_matrix(self.Q, index, anchor, self.damping)
            L, failure = dpotrf(H.T, lower=True, overwrite_a=True, clean=False)
            if not failure:
                return np.asarray(L.T)
            self.damping *= _SHIFT_GROWTH
        return None
