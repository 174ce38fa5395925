"""The search for a ray. A solver suggests it on scaled data, and it is checked on the unscaled."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import Backend
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.checks.proofs import DescentRay, FarkasRay, descends_for_ever, prove_infeasible
from svmkit.conic.checks.residuals import measure_residuals
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import scale, split_by_block
from svmkit.conic.solution import Solution
from svmkit.solvers.conic.residual_judge import as_solution, search_in_units
from svmkit.solvers.interface import Context, better, passes

# A proof needs more digits than an ordinary optimum does.
_PROOF_TOL = 1e-9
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
            if measure_residuals(posed, point, np.zeros(len(posed.b))).primal <= _PROOF_TOL:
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
        if solution.residuals.worst <= _PROOF_TOL and max_abs(solution["d"]) < 0.5:
            # Any descent would have carried d to the edge of its box.
            break
    return None


def _solve_auxiliary(
    auxiliary: Problem, backend: Backend, deadline: Deadline
) -> Iterator[Solution]:
    """Better and better points of an auxiliary problem, up to its optimum."""
    if deadline.passed:
        return
    context, best = Context(_PROOF_TOL, deadline, audit=True), None
    with suppress(UnsupportedProblemError, OutOfTime):
        for found in search_in_units(auxiliary, np.ones(auxiliary.n_variables), backend, context):
            if (best := better(best, found)) is not None:
                yield as_solution(auxiliary, best, _PROOF_TOL)
            if passes(best, _PROOF_TOL):
                return


def _tidy(ray: Array) -> Iterator[Array]:
    for cutoff in _CUTOFFS:
        yield np.where(np.abs(ray) > cutoff * max_abs(ray), ray, 0.0)


def state_least_violation(problem: Problem) -> Problem:
    """min t, with every constraint loosened by t. A positive optimum means infeasible."""
    builder = ProblemBuilder()
    builder.variable("x", problem.n_variables)
    builder.linear_cost(builder.variable("t", lb=0.0), 1.0)
    A, b = problem.equalities()
    for name, (G, h) in {
        "inequalities": problem.inequalities(),
        "bounds": problem.bound_rows(),
        "above": (A, b),
        "below": (-A, -b),
    }.items():
        builder.at_most(name, {"x": G, "t": -1.0}, h)
    for number, batch in enumerate(problem.cone_batches):
        own = batch.rows.ravel()
        terms = {"x": -problem.A[own], "t": problem.constraints.axes[own]}
        builder.in_cones(f"cones {number}", batch.cone, terms, shift=problem.b[own])
    return builder.build()


def read_row_multipliers(problem: Problem, loosened: Solution) -> Array:
    """The multipliers of the problem's rows, from a solution of `state_least_violation`."""
    z = np.empty(len(problem.b))
    z[: problem.n_equalities] = loosened.dual("above") - loosened.dual("below")
    z[problem.n_equalities : problem.n_linear] = loosened.dual("inequalities")
    for number, batch in enumerate(problem.cone_batches):
        batch.put(z, loosened.dual(f"cones {number}"))
    return z


def state_steepest_ray(problem: Problem) -> Problem:
    """min qᵀd over bounded directions d that stay feasible for ever and have Pd = 0.

    Negative means that the problem, if feasible, is unbounded.
    """
    builder = ProblemBuilder()
    lb, ub = -1.0 * np.isinf(problem.lb), 1.0 * np.isinf(problem.ub)
    A, is_limit = problem.A, problem.constraints.axes != 0
    in_limit = np.diff(A.indptr) * is_limit
    # The box already bounds a norm, and with its limit free the bridge takes fewer QPs.
    norms = np.array([cone.start for cone in problem.cones], np.intp)
    heads = A.indices[A.indptr[norms[in_limit[norms] == 1]]]
    ub[heads[(problem.q[heads] > 0) & (ub[heads] > 0)]] = np.inf
    builder.variable("d", problem.n_variables, lb=lb, ub=ub)
    # The cost of a variable that cannot move would only hide the others.
    cost = problem.q * (lb < ub)
    builder.linear_cost("d", cost / (max_abs(cost) or 1.0))
    curved = np.flatnonzero(problem.curvature)
    P = sp.csr_array(problem.P)[curved]
    for add, name, M in (
        (builder.equal, "flat", P),
        (builder.equal, "equalities", problem.equalities()[0]),
        (builder.at_most, "inequalities", problem.inequalities()[0]),
    ):
        add(name, {"d": M}, np.zeros(M.shape[0]))
    for number, batch in enumerate(problem.cone_batches):
        # Under a constant limit, the rows of a cone cannot move at all.
        can_open = np.asarray(batch.take(in_limit).any(axis=1))
        terms = {"d": -A[batch.rows[can_open].ravel()]}
        builder.in_cones(f"cones {number}", batch.cone.select(can_open), terms)
        closed = batch.rows[~can_open][:, batch.cone.axis == 0].ravel()
        builder.equal(f"closed cones {number}", {"d": A[closed]}, np.zeros(len(closed)))
    return builder.build()
