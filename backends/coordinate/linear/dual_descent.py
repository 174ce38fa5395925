"""Coordinate descent on the rows' multipliers, as in Hsieh et al. (2008), with a Newton finish.

A round sweeps all the multipliers once, which measures the gap and finds those that are held at a
bound. It then sweeps only the others. If that is slow, it moves the free ones together, by a Newton
step and, under constraints, by extrapolation.
"""

import math

import numpy as np

from svmkit.backends.coordinate.linear import loops as loops
from svmkit.backends.coordinate.linear.descent_state import DescentState
from svmkit.backends.coordinate.linear.newton_finish import most_variables, newton_step, newton_work
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.linalg.matrices import pick_smallest
from svmkit.base.types import TINY, Array
from svmkit.risk.certificate.primal import measure_violation

# A round aims to cut the gap to this share. Beyond that, the rows set aside are out of date.
_ROUND_SHARE = 1e-3
# A round's sweeps take the work of so many passes over X, but no less than Python's part in it.
_ROUND_PASSES, _LEAST_ROUND_WORK = 4, 200_000
# The clock is read after this much work, which is some hundredths of a second.
_WORK_PER_CALL = 20_000_000
# A fall of the objective by this share may be rounding.
_OBJECTIVE_NOISE = 1e-12
# The multiples of a round's move that are tried. Beyond the last, rounding would build up in w.
_EXTRAPOLATIONS = 2.0 ** np.arange(-1, 11)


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
        self.last_a: Array | None = None
        """The multipliers after the sweeps of the latest slow round."""
        risk = state.problem.risk
        self.order_of_gap = 2 if risk.is_smooth else 1
        """The gap falls as this power of an error in the multipliers."""
        self.can_stretch = risk.must_separate or (
            state.problem.data.signed and not (risk.margin.reward or risk.has_hard_ramp)
        )

    @property
    def passes(self) -> float:
        return self.work / self.state.pass_work

    def point(self) -> tuple[Array, Array, Array]:
        state = self.state
        self.enforce_constraints()
        a = state.a.reshape(-1, state.problem.data.n).copy()
        return state.recompute_w(), a, state.read_constraint_multipliers()

    def enforce_constraints(self) -> None:
        """Move only their multipliers, which projects w onto them. A gap allows far more error."""
        state, order = self.state, self.state.side_index.copy()
        if not len(order):
            return
        risk, spread = state.problem.risk, state.problem.statistics.spread
        # The excess of the equalities stays as it is, and so must their prices.
        none = np.zeros(2)
        dual = state.dual._replace(price=none.copy(), stiffness=none, least_stiffness=none)
        dual = dual._replace(last_excess=none.copy())
        budget, end = state.work_on(order), self.work + max(self.work, _LEAST_ROUND_WORK)
        while self.work < end and measure_violation(risk, state.w, spread):
            self.work += loops.sweep_rows(
                state.X, dual, order, self.gains, math.inf, math.inf, 0.0, 0.0, budget, True
            )[3]
            self._move_free_multipliers(state.side_index)
            budget = min(2 * budget, _WORK_PER_CALL)

    def measure(self) -> float:
        state = self.state
        self.active = len(self.order)
        self.order = np.arange(self.active)
        # The round will move w by more than the last sweep did, and by less than the last round.
        self.typical = math.sqrt(self.typical * self.typical_of_all)
        self.active, gap = self._sweep(math.inf, 0)
        self.typical_of_all, self.size = self.typical, max(abs(state.objective()), TINY)
        excess = float(np.abs(state.dual.excess) @ state.is_held)
        excess /= max(float(state.a.sum()), excess, TINY)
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
            self._move_free_multipliers(np.arange(len(self.order)))
            # Without constraints the gain is about what the trials cost.
            if self.state.is_constrained:
                self._extrapolate()

    def _extrapolate(self) -> None:
        """Go on along the last round's way, in steps that double while the objective rises.

        Sweeps crawl where many multipliers must move together, as against a constraint on a mean.
        """
        state, dual = self.state, self.state.dual
        before, self.last_a = self.last_a, dual.a.copy()
        if before is None:
            return
        index = np.flatnonzero((dual.a != before) & (dual.a > 0) & (dual.a < dual.cap))
        a, cap, work = dual.a[index], dual.cap[index], state.work_on(index) // 2
        best, reached = a, state.objective()
        for factor in _EXTRAPOLATIONS:
            state.move(index, trial := np.clip(a + factor * (a - before[index]), 0.0, cap))
            self.work += work
            if not (objective := state.objective()) > reached:
                break
            best, reached = trial, objective
        state.move(index, best)

    def _sweep(self, goal: float, budget: int) -> tuple[int, float]:
        """The count of the multipliers left in play, and their absolute gap. `goal` is relative."""
        state, mass = self.state, float(self.state.a.sum())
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

    def _move_free_multipliers(self, among: Array) -> None:
        """A Newton step, once the sweeps since the last have cost as much as it will."""
        state, dual = self.state, self.state.dual
        free = among[((dual.a > 0) & (dual.a < dual.cap))[among]]
        count = min(len(free), most_variables(state.problem.rows.X))
        if not count or len(free) > 2 * count:
            return
        work = newton_work(count, state.work_on(free[:count]))
        if work > self.work - self.work_at_newton_step:
            return
        g = state.gradients(free)
        steepest = np.sort(pick_smallest(-np.abs(g), count))
        free, g = free[steepest], g[steepest]
        a, cap = dual.a[free], dual.cap[free]
        try:
            step = newton_step(state.hessian(free), g, -a, cap - a)
        except OutOfTime:
            # The point so far is still an answer.
            return
        step *= state.search_line(free, step, float(g @ step))
        before = state.objective()
        state.move(free, np.where(step >= cap - a, cap, a + step))
        if state.objective() < before - _OBJECTIVE_NOISE * abs(before):
            state.move(free, a)
        if among[0] < dual.first_constraint:
            loops.update_prices(dual)
        self.work = self.work_at_newton_step = self.work + work
