"""Auxiliary problems whose optimum suggests a ray, for `proofs` to check."""

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Solution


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
