"""Judging the points of a bare `Problem`, by their residuals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.candidate import Candidate
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import measure_residuals, sum_objective_terms
from svmkit.conic.iterate import ConicCandidate, ConicIterate, ResidualCheck
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import Scaled, Units, scale, split_by_block
from svmkit.conic.solution import Solution, Status
from svmkit.solvers.conic.retry import Retry
from svmkit.solvers.interface import Context, passes

# Residuals below this need no tidying.
_TIDY_RESIDUAL = 1e-12
# In scaled units, entries of x and whole multiplier vectors below these are tried as zeros.
_NOISE_IN_X, _NOISE_IN_Z = 1e-13, 1e-9
# Beyond these sizes, scaling by them would overflow.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-150, 1e150


@dataclass
class ResidualJudge:
    """`hints` are the expected units. Unless `keeps_hints`, they serve only for the first call."""

    problem: Problem
    hints: Units
    keeps_hints: bool = True
    size: float | None = None

    def units(self) -> Units:
        return self.hints if self.keeps_hints or self.size is None else {}

    def certify(self, iterate: ConicIterate, scaled: Scaled) -> ConicCandidate:
        return certify_residuals(self.problem, iterate, scaled)

    def learn(self, found: ConicCandidate) -> None:
        if _SMALLEST_SCALE < found.evidence.size < _LARGEST_SCALE:
            self.size = found.evidence.size


def certify_residuals(problem: Problem, iterate: ConicIterate, scaled: Scaled) -> ConicCandidate:
    """The residuals are measured on `scaled`, where all entries are of one magnitude."""
    posed = scaled.problem
    x, z = scaled.forward(iterate)
    found = measure_residuals(posed, x, z)
    if found.worst > _TIDY_RESIDUAL:
        # An optimum of exactly 0 passes a relative test only with exact zeros.
        tidy_x = np.clip(x * (np.abs(x) > _NOISE_IN_X * max(max_abs(x), 1.0)), posed.lb, posed.ub)
        tidy_z = z if max_abs(z) > _NOISE_IN_Z else np.zeros_like(z)
        if (tidy := measure_residuals(posed, tidy_x, tidy_z)).worst < found.worst:
            x, z, found = tidy_x, tidy_z, tidy
    size = sum_objective_terms(posed, x) / scaled.factor
    iterate = scaled.back(ConicIterate(x, z))
    return Candidate(iterate, ResidualCheck(found, problem.objective(iterate.x), size))


def scale_for_point(problem: Problem, units: Array, x: Array) -> Scaled:
    """The scaling that a search in these units would use after it had found x."""
    size = sum_objective_terms(problem, x)
    is_usable = _SMALLEST_SCALE < size < _LARGEST_SCALE
    return scale(problem, split_by_block(problem, units), size if is_usable else None)


def search_in_units(
    problem: Problem,
    units: Array,
    backend: Backend,
    context: Context,
    size: float | None = None,
    suffices: Callable[[ConicCandidate], bool] | None = None,
) -> Iterator[ConicCandidate | None]:
    """Candidates from a search that expects these magnitudes of the variables and the objective."""
    judge = ResidualJudge(problem, split_by_block(problem, units), size=size)
    return Retry(backend, judge, anchor=True, suffices=suffices).solve(problem, context)


def as_solution(problem: Problem, found: ConicCandidate | None, tol: float) -> Solution:
    if found is None:
        return Solution(problem, Status.FAILED)
    return Solution(
        problem,
        Status.OPTIMAL if passes(found, tol) else Status.INACCURATE,
        *found.iterate,
        found.evidence.residuals,
        found.backend,
        found.route,
        solver_gap=found.solver_gap,
    )
