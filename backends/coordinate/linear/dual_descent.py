"""Coordinate descent on the rows' multipliers, as in Hsieh et al. (2008), with a Newton finish.

A round sweeps all the multipliers once, which measures the gap and finds those that are held at a
bound. It then sweeps only the others. If that is slow, it moves the free ones together.
"""

import math

import numpy as np

from svmkit.backends.coordinate.linear import loops as loops
from svmkit.backends.coordinate.linear.descent_state import DescentState
from svmkit.backends.coordinate.linear.newton_finish import most_variables, newton_step, newton_work
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import pick_smallest
from svmkit.base.types import TINY, Array

# A round aims to cut the gap to this share. Beyond that, the rows set aside are out of date.
_ROUND_SHARE = 1e-3
# A round's sweeps take the work of so many passes over X, but no less than Python's part in it.
_ROUND_PASSES, _LEAST_ROUND_WORK = 4, 200_000
# The clock is read after this much work, which is some hundredths of a second.
_WORK_PER_CALL = 20_000_000
# A fall of the objective by this share may be rounding.
_OBJECTIVE_NOISE = 1e-12


class DualDescent:
    def __init__(self, state: DescentState) -> None:
        self.state, size = state, len(state.dual.a)
        self.order, self.gains = np.arange(size), np.empty(size)
        self.active = size
        """The multipliers in play are so many at the front of `order`."""
        self.typical = self.typical_of_all = math.inf
        """The typical gradient in the latest sweep, and in the latest one over all."""
        self.gap, self.size = math.inf, TINY
        self.work = self.work_at_newton_step = 0
        risk = state.problem.risk
        self.order_of_gap = 2 if risk.is_smooth else 1
        """The gap falls as this power of an error in the multipliers."""
        self.can_stretch = risk.must_separate or (
            state.problem.data.signed and not risk.margin.reward
        )

    @property
    def passes(self) -> float:
        return self.work / self.state.pass_work

    def point(self) -> tuple[Array, Array]:
        state = self.state
        return state.recompute_w(), state.dual.a.reshape(-1, state.problem.data.n).copy()

    def measure(self) -> float:
        state = self.state
        self.active = len(self.order)
        self.order = np.arange(self.active)
        # The round will move w by more than the last sweep did, and by less than the last round.
        self.typical = math.sqrt(self.typical * self.typical_of_all)
        self.active, gap = self._sweep(math.inf, 0)
        self.typical_of_all, self.size = self.typical, max(abs(state.objective()), TINY)
        excess = float(np.abs(state.dual.excess) @ state.is_held)
        excess /= max(float(state.dual.a.sum()), excess, TINY)
        # The certificate scales the multipliers by this share, to meet the equalities.
        self.gap = gap / self.size + excess**self.order_of_gap
        return self.gap

    def improve(self, target: float, deadline: Deadline) -> None:
        goal = max(_ROUND_SHARE * min(self.gap, 1.0), target / 2)
        end = self.work + max(_ROUND_PASSES * self.state.pass_work, _LEAST_ROUND_WORK)
        while self.work < end and not deadline.passed:
            if self._sweep(goal, min(end - self.work, _WORK_PER_CALL))[1] <= goal * self.size:
                return
        if not deadline.passed:
            self._move_free_multipliers()

    def _sweep(self, goal: float, budget: int) -> tuple[int, float]:
        """The count of the multipliers left in play, and their absolute gap. `goal` is relative."""
        state, mass = self.state, float(self.state.dual.a.sum())
        # The certificate mends margins by stretching w, which costs the whole mass for each unit.
        reach = (mass or 1.0) if self.can_stretch else math.inf
        most_excess = (goal / 2) ** (1 / self.order_of_gap) * mass
        # Rows are read fastest in their own order. That does no harm to a check of them all, but
        # from a = 0 it would fit one class after the other if the rows are sorted.
        shuffles = budget > 0 or not self.work
        count, gap, self.typical, work = loops.sweep_rows(
            state.X,
            state.dual,
            self.order[: self.active],
            self.gains,
            self.typical,
            reach,
            goal * self.size,
            most_excess,
            budget,
            shuffles,
        )
        self.work += work
        return count, gap

    def _move_free_multipliers(self) -> None:
        """A Newton step, once the sweeps since the last have cost as much as it will."""
        state, dual = self.state, self.state.dual
        free = np.flatnonzero((dual.a > 0) & (dual.a < dual.cap))
        count = min(len(free), most_variables(state.problem.rows.X))
        if not count or len(free) > 2 * count:
            return
        work = newton_work(count, state.work_on(free[:count]))
        if work > self.work - self.work_at_newton_step:
            return
        g = state.gradients(free)
        steepest = pick_smallest(-np.abs(g), count)
        free, g = free[steepest], g[steepest]
        a, cap = dual.a[free], dual.cap[free]
        step = newton_step(state.hessian(free), g, -a, cap - a)
        before = state.objective()
        state.move(free, np.where(step >= cap - a, cap, a + step))
        if state.objective() < before - _OBJECTIVE_NOISE * abs(before):
            state.move(free, a)
        loops.update_prices(dual)
        self.work = self.work_at_newton_step = self.work + work
