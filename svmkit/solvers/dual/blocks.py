"""Ascent on the dual, a few hundred multipliers at a time.

An epoch shrinks away the variables that are safely at a bound, has the backend solve blocks of the
others until their worst violation has fallen, and then brings all the scores up to date.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.linalg.matrices import pick_smallest
from svmkit.base.solver_work import worst_gap
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import Residuals
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.scaling.equilibration import scale
from svmkit.solvers.conic.residual_judge import ResidualJudge, certify_residuals
from svmkit.solvers.conic.retry import Retry
from svmkit.solvers.dual.state import DualState
from svmkit.solvers.interface import Context, better, passes
from svmkit.solvers.refinement import refine

# A block of the first size takes a backend about as long as its kernel rows take. It doubles when
# progress is slow.
_FIRST_SIZE, _LARGEST_SIZE = 240, 3000
_MOST_EPOCHS = 200
# After so many epochs in a row that do not halve the violation, blocks grow, or the ascent ends.
_SLOW_EPOCHS, _STALLED_EPOCHS = 2, 10
# An epoch lowers the worst violation by this factor, but no further than this share of the goal.
_EPOCH_GAIN, _GOAL_SHARE = 5, 0.8
# A variable with this much room at its bound, in units of the margin, is left out of an epoch.
_SAFE_ROOM = 0.5
# Below this violation, in the same units, refinement finishes. It does so earlier when the free
# variables far outnumber a block, because blocks then converge slowly.
_NEAR_END, _NEAR_END_IF_CROWDED = 0.02, 0.2
# Finishing takes the variables whose room is at most this share of the worst violation.
_FINISHING_ROOM, _MOST_FINISHING_STEPS = 0.25, 4
# A violation this small, in units of the margin, is rounding. So is a relative gap.
EXACT_VIOLATION = 1e-11
# Residuals at which a block is solved, is feasible to rounding, and is still of some use.
_SOLVED, _FEASIBLE, _USABLE = 1e-6, 1e-9, 1e-3
# The errors of unrefined blocks add up, so each must be this many times more accurate.
_UNREFINED_FACTOR = 100.0


class BackendFailed(Exception):
    """The backend left no usable point for a block."""


class BlockAscent:
    """Moves `state`. `on_trouble` is called when a block is missed or progress is slow."""

    def __init__(
        self,
        state: DualState,
        backend: Backend,
        context: Context,
        most_whole: int,
        on_trouble: Callable[[], None] = lambda: None,
    ) -> None:
        self.state, self.backend, self.context = state, backend, context
        self.most_whole, self.on_trouble = most_whole, on_trouble
        self.n = len(state.a)
        self.size = self.n if self.n <= most_whole else min(_FIRST_SIZE, most_whole)
        self.random = np.random.default_rng(0)
        self.solved_by, self.failures = backend.name, 0
        self.route: list[str] = []
        self._latest_block = np.empty(0, np.intp)
        self._solver_gaps: list[float | None] = []

    @property
    def solver_gap(self) -> float | None:
        """The worst over the blocks. Until the backend has solved one, it has done nothing."""
        return worst_gap(self._solver_gaps or [np.inf])

    @property
    def is_whole(self) -> bool:
        return self.size == self.n

    def epochs(self, goal: float) -> Iterator[None]:
        """Bring the worst violation down to `goal` times the unit, pausing after each epoch."""
        state, previous, slow_epochs = self.state, np.inf, 0
        for epoch in range(_MOST_EPOCHS):
            violation, unit = state.violations(), state.unit
            worst = violation.max()
            if (
                worst <= goal * unit
                or (self.is_whole and epoch > 1)
                or self.context.deadline.passed
            ):
                return
            previous, slow_epochs = worst, slow_epochs + 1 if worst > previous / 2 else 0
            if slow_epochs > _SLOW_EPOCHS:
                self.on_trouble()
                if self.size < _LARGEST_SIZE:
                    self.size, slow_epochs = min(2 * self.size, self.n, _LARGEST_SIZE), 0
                elif slow_epochs > _STALLED_EPOCHS:
                    return
            may_move = violation >= -min(worst, _SAFE_ROOM * unit)
            state.shrink(np.flatnonzero(self.is_whole | may_move))
            is_near = (
                worst < (_NEAR_END_IF_CROWDED if state.n_free > 2 * self.size else _NEAR_END) * unit
            )
            if not (is_near and self.context.refine and self._finish()):
                self.solve_blocks(max(worst / _EPOCH_GAIN, _GOAL_SHARE * goal * unit))
            state.unshrink()
            yield

    def solve_blocks(self, goal: float) -> None:
        """Solve one block, and more until no active variable's violation is above `goal`."""
        state = self.state
        for count in range(2 * len(state.active) // self.size + 3):
            violation = state.violations()
            is_enough = violation.max() <= goal or len(state.active) <= self.size
            if count and (is_enough or self.context.deadline.passed):
                return
            self._solve(select_block(state, violation, self._latest_block, self.size, self.random))

    def _solve(self, index: Array) -> None:
        problem = self.state.block_problem(index)
        judge = ResidualJudge(problem, self.state.units(index), keeps_hints=False)
        best = None
        for calls, found in enumerate(Retry(self.backend, judge).solve(problem, self.context), 1):
            best = better(best, found if self.context.refine else _as_solver_sees(found))
            if best is not None and _is_solved(best, calls):
                break
            self.on_trouble()
        if best is None or not best.evidence.residuals.primal <= _USABLE:
            raise BackendFailed
        self._latest_block, self.solved_by = index, best.backend
        self.failures += not passes(best, _USABLE)
        self.route += best.route
        self._solver_gaps.append(best.solver_gap)
        self.state.move(index, best.iterate)
        if self.state.is_held_back(index, problem) and not self.context.deadline.passed:
            self._solve(index)

    def _finish(self) -> bool:
        """Near the end, refine all the free variables together. False if that fails."""
        state = self.state
        for _ in range(_MOST_FINISHING_STEPS):
            violation = state.violations()
            if violation.max() <= EXACT_VIOLATION * state.unit:
                break
            index = state.active[violation >= -_FINISHING_ROOM * violation.max()]
            if len(index) > _LARGEST_SIZE or not self._refine(index):
                return False
        return True

    def _refine(self, index: Array) -> bool:
        state, problem = self.state, self.state.block_problem(index)
        scaled = scale(problem, state.units(index), None)
        start = scaled.forward(ConicIterate(state.a[index], state.equality_multipliers()))
        if (refined := refine(scaled.problem, start, self.context.deadline)) is None:
            return False
        found = certify_residuals(problem, scaled.back(refined), scaled)
        if not passes(found, _SOLVED):
            return False
        self.route.append("refined")
        state.move(index, found.iterate)
        return True


def _as_solver_sees(found: ConicCandidate | None) -> ConicCandidate | None:
    """Only a refined point meets svmkit's strict residuals, so `solver_gap` stands in for them."""
    if found is None or found.solver_gap is None:
        return found
    residuals = Residuals(found.solver_gap, found.solver_gap, _UNREFINED_FACTOR * found.solver_gap)
    return replace(found, evidence=replace(found.evidence, residuals=residuals))


def _is_solved(found: ConicCandidate, calls: int) -> bool:
    """A block's own objective may be near 0, and its relative gap then means little."""
    residuals = found.evidence.residuals
    is_feasible = max(residuals.primal, residuals.dual) <= _FEASIBLE
    return residuals.worst <= _SOLVED or (calls > 1 and is_feasible)


def select_block(
    state: DualState, violation: Array, previous: Array, size: int, random: np.random.Generator
) -> Array:
    """Up to half are the previous block's free variables; the rest are violators."""
    active, form = state.active, state.form
    if len(active) <= size:
        return active
    kept = previous[(state.a[previous] > 0) & (state.a[previous] < form.cap[previous])]
    kept = kept[-(size // 2) :]
    a, cap, direction = state.a[active], form.cap[active], form.direction[active]
    gradient, chosen = state.gradient(), []
    # The equalities need partners: the worst violators of each direction that can move each way.
    for way, movable in ((1, a < cap), (-1, a > 0)):
        for sign in (1, -1):
            group = np.flatnonzero(movable & (direction == sign))
            chosen.append(group[pick_smallest(-way * gradient[group], 2)])
    # Far from the optimum the worst violators are neighbours, and mending one mends them all.
    if violation.max() > 2 * state.unit:
        violation = np.where(violation > 0, random.random(len(a)), violation)
    rising = direction * np.where(a <= 0, 1, np.where(a >= cap, -1, gradient)) > 0
    for group in (np.flatnonzero(rising), np.flatnonzero(~rising)):
        chosen.append(group[pick_smallest(-violation[group], (size - len(kept)) // 2)])
    return np.concatenate([kept, np.setdiff1d(active[np.concatenate(chosen)], kept)])
