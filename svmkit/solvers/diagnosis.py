"""The search for a ray. A solver suggests it on scaled data, and it is checked on the unscaled."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.conic.checks.proofs import DescentRay, FarkasRay, descends_for_ever, prove_infeasible
from svmkit.conic.checks.residuals import measure_residuals
from svmkit.conic.problem import Problem
from svmkit.conic.rays import read_row_multipliers, state_least_violation, state_steepest_ray
from svmkit.conic.scaling.equilibration import scale, split_by_block
from svmkit.conic.solution import Solution, Status
from svmkit.solvers.interface import Context, better, passes
from svmkit.solvers.residual_judge import as_solution, search_in_units

# A proof needs more digits than an ordinary optimum does.
_TOL = 1e-9
# A ray's zeros must be exact. Entries below these shares of the largest are tried as zeros.
_CUTOFFS = (1e-14, 1e-11, 1e-8, 0.0)


def find_ray(
    problem: Problem, units: Array, x_size: Array, backend: Backend, deadline: Deadline
) -> FarkasRay | DescentRay | None:
    """A proof that the problem has no optimum, if one is found. `x_size` is a typical |x|."""
    scaled = scale(problem, split_by_block(problem, units), None)
    posed = scaled.problem
    for solution in _solve_auxiliary(state_least_violation(posed), backend, deadline):
        x = np.clip(solution["x"], posed.lb, posed.ub)
        size = np.maximum(x_size, np.abs(x) * scaled.units)
        for z in _tidy(read_row_multipliers(posed, solution)):
            if ray := prove_infeasible(problem, z * scaled.rows, size):
                return ray
        for tidy in _tidy(x):
            point = np.clip(tidy, posed.lb, posed.ub)
            if measure_residuals(posed, point, np.zeros(len(posed.b))).primal <= _TOL:
                direction = find_direction(problem, x_size, backend, deadline)
                if direction is None:
                    return None
                return DescentRay(point * scaled.units, direction)
    return None


def find_direction(
    problem: Problem, units: Array, backend: Backend, deadline: Deadline
) -> Array | None:
    """A direction of endless descent, if one is found."""
    if not problem.q.any():
        return None
    # The sides do not bear on a direction, and far ones would scale their rows away.
    homogeneous = replace(problem, b=np.zeros(len(problem.b)))
    scaled = scale(homogeneous, split_by_block(problem, units), None)
    for solution in _solve_auxiliary(state_steepest_ray(scaled.problem), backend, deadline):
        for direction in _tidy(solution["d"]):
            if descends_for_ever(problem, direction * scaled.units):
                return direction * scaled.units
        if solution.residuals.worst <= _TOL and max_abs(solution["d"]) < 0.5:
            # Any descent would have carried d to the edge of its box.
            break
    return None


def _solve_auxiliary(
    auxiliary: Problem, backend: Backend, deadline: Deadline
) -> Iterator[Solution]:
    """Better and better points of an auxiliary problem, up to its optimum."""
    if deadline.passed:
        return
    context, best = Context(_TOL, deadline, audit=True), None
    with suppress(UnsupportedProblemError, OutOfTime):
        for found in search_in_units(auxiliary, np.ones(auxiliary.n_variables), backend, context):
            if (best := better(best, found)) is not None:
                yield as_solution(auxiliary, best, Status.INACCURATE)
            if passes(best, _TOL):
                return


def _tidy(ray: Array) -> Iterator[Array]:
    for cutoff in _CUTOFFS:
        yield np.where(np.abs(ray) > cutoff * max_abs(ray), ray, 0.0)
