"""A solver library as the solver of the ascent's blocks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import Backend
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.solver_work import worst_gap
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.checks.residuals import Residuals
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import scale
from svmkit.dual.blocks import Aim, Block, BlockSolver
from svmkit.dual.rows import ComputedRows
from svmkit.kernels.matrix.factors import convex_block
from svmkit.solvers.conic.residual_judge import ResidualJudge, certify_residuals
from svmkit.solvers.conic.retry import Retry
from svmkit.solvers.interface import Context, Found, better, passes
from svmkit.solvers.refinement import refine
from svmkit.solvers.step import OTHERWISE, Step, When, example_qp

# A block of the first size takes a backend about as long as its kernel rows take. It doubles when
# progress is slow.
_FIRST_SIZE, _LARGEST_SIZE = 240, 3000
_MOST_FAILED_BLOCKS = 2
# Residuals at which a block is solved, is feasible to rounding, and is still of some use.
_SOLVED, _FEASIBLE, _USABLE = 1e-6, 1e-9, 1e-3
# The errors of unrefined blocks add up, so each must be this many times more accurate.
_UNREFINED_FACTOR = 100.0
# A solver leaves multipliers just inside their bounds. Unrefined, this share away is on them.
_NEAR_BOUND = 1e-5
# Multipliers mostly cancel, so at first each is expected to move f by this many margins by itself.
_FIRST_REACH = 100
# Solvers lose as many digits as a bound lies units away, so a block's are no farther than this.
_FARTHEST_BOUND = 1e4


class BackendFailed(Exception):
    """The backend left no usable point for a block."""


class ConvexRows(ComputedRows):
    """A solver library needs a block that is semidefinite, and not only to rounding."""

    def square(self, index: Array) -> Array:
        return convex_block(self.gram[index])


def describe_blocks(size: int, most_whole: int) -> Step:
    """For a dual of at most `size` variables."""
    branches = [Step("", "Solve it in one piece", example=example_qp)]
    if size > most_whole:
        action = "Solve it for a few hundred multipliers at a time"
        when = When(f"more than {most_whole} multipliers are left")
        blocks = Step("decomposed", action, when=when, example=example_qp, uses_start=True)
        branches = [blocks, replace(branches[0], when=OTHERWISE)]
    return Step("dual", "Solve for the rows' multipliers", branches=tuple(branches))


class BackendBlocks(BlockSolver):
    """For a dual of `size` variables, which is one block if they are at most `most_whole`.

    `on_trouble` is called when a block is missed or progress is slow.
    """

    is_direct = True
    # An interior-point method does not mind this, and each renewal of the prices costs a call.
    stiffness = 100.0
    most_held = _LARGEST_SIZE // 2

    def __init__(
        self,
        backend: Backend,
        context: Context,
        size: int,
        most_whole: int,
        on_trouble: Callable[[], None] = lambda: None,
    ) -> None:
        self.backend, self.context, self.on_trouble = backend, context, on_trouble
        self.is_whole = size <= most_whole
        self.n_new = self.n_kept = size if self.is_whole else min(_FIRST_SIZE, most_whole) // 2
        self.near_bound = 0.0 if context.refine else _NEAR_BOUND
        self._solved_by, self._failures = backend.name, 0
        self._route: list[str] = []
        self._solver_gaps: list[float | None] = []

    def credit(self, found: Found) -> Found:
        """The solver's gap is the worst over the blocks, and infinite if it has solved none."""
        route = ["dual", *["decomposed"] * (not self.is_whole), *self._route]
        gap = worst_gap(self._solver_gaps or [np.inf])
        return replace(
            found, backend=self._solved_by, route=tuple(dict.fromkeys(route)), solver_gap=gap
        )

    def solve(self, block: Block, aim: Aim) -> Array:
        x = block.x
        if self.is_whole and self.steps:
            # What the first call left is hidden behind the constant that the levels add.
            block = replace(block, gradient=block.gradient - aim.levels)
        while True:
            units = _guess_units(block, aim, x)
            problem = _state(block, units)
            x = self._call(problem, units)
            is_held_back = ((x > problem.ub / 2) & (problem.ub < block.high)) | (
                (x < problem.lb / 2) & (problem.lb > block.low)
            )
            if not is_held_back.any() or self.context.deadline.passed:
                return x

    def finish(self, block: Block, aim: Aim) -> Array | None:
        """By refinement alone, which takes far more variables than a call does in that time."""
        units = _guess_units(block, aim, block.x)
        problem = _state(block, units)
        scaled = scale(problem, {"alpha": units}, None)
        start = scaled.forward(ConicIterate(block.x, aim.levels[block.ends[: block.n_tied]]))
        if (refined := refine(scaled.problem, start, self.context.deadline)) is None:
            return None
        found = certify_residuals(problem, scaled.back(refined), scaled)
        if not passes(found, _SOLVED):
            return None
        self._route.append("refined")
        self.steps += 1
        return found.iterate.x

    def widen(self) -> None:
        self.on_trouble()
        self.n_new = self.n_kept = max(min(2 * self.n_new, self.most_held), self.n_new)

    def _call(self, problem: Problem, units: Array) -> Array:
        judge, best = ResidualJudge(problem, {"alpha": units}, keeps_hints=False), None
        for calls, found in enumerate(Retry(self.backend, judge).solve(problem, self.context), 1):
            best = better(best, found if self.context.refine else _as_solver_sees(found))
            if best is not None and _is_solved(best, calls):
                break
            self.on_trouble()
        self._failures += not passes(best, _USABLE)
        is_usable = best is not None and best.evidence.residuals.primal <= _USABLE
        if best is None or not is_usable or self._failures > _MOST_FAILED_BLOCKS:
            raise BackendFailed
        self._solved_by, self.steps = best.backend, self.steps + 1
        self._route += best.route
        self._solver_gaps.append(best.solver_gap)
        # The backend has to have done some of the work before refinement may do the rest.
        self.most_finished = _LARGEST_SIZE * (self.context.refine and not self.is_whole)
        return best.iterate.x


def _guess_units(block: Block, aim: Aim, x: Array) -> Array:
    first = _FIRST_REACH * aim.unit / (max_abs(block.Q.diagonal()) or 1.0)
    ranges = block.high - block.low
    return np.asarray(np.minimum(np.where(ranges > 0, ranges, np.inf), max_abs(x) or first))


def _state(block: Block, units: Array) -> Problem:
    far, (low, high) = _FARTHEST_BOUND * units, (block.low, block.high)
    low = np.where(np.isinf(low), low, np.maximum(low, np.minimum(high, 0.0) - far))
    high = np.where(np.isinf(high), high, np.minimum(high, np.maximum(low, 0.0) + far))
    builder = ProblemBuilder("max")
    builder.variable("alpha", len(block.x), lb=low, ub=high)
    builder.linear_cost("alpha", block.gradient + block.Q @ block.x)
    builder.quadratic_cost("alpha", -block.Q, trusted=True)
    if block.n_tied:
        starts = block.ends[: block.n_tied + 1]
        shape = block.n_tied, len(block.x)
        sums = sp.csr_array((np.ones(starts[-1]), np.arange(starts[-1]), starts), shape)
        builder.equal("totals", {"alpha": sums}, sums @ block.x)
    return builder.build()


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
