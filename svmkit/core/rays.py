"""Auxiliary problems that always have an optimum, and whose optimum proves a verdict."""

import numpy as np
import scipy.sparse as sp

from svmkit.core.builder import ProblemBuilder
from svmkit.core.matrices import scaled
from svmkit.core.problem import Problem


def least_violation(problem: Problem, *, relax_cones: bool) -> Problem:
    """min t such that no row or bound is violated by more than t ≥ 0. Positive means infeasible.

    Unless `relax_cones`, cones stay as they are, in the shapes that the bridge can take.
    """
    builder = ProblemBuilder()
    builder.variable("x", problem.n_variables)
    builder.variable("t", lb=0.0)
    builder.linear_cost("t", 1.0)
    A, b = problem.equalities()
    sides = (problem.inequalities(), problem.bound_rows(), (A, b), (-A, -b))
    heads = [problem.A[[cone.start]].indices for cone in problem.cones if not relax_cones]
    for number, (G, h) in enumerate(sides):
        # A bound on a norm's limit could only be met by raising the limit, which is free here.
        if number == 1 and heads:
            kept = ~np.isin(G.indices, np.concatenate(heads))
            G, h = G[kept], h[kept]
        builder.at_most(f"rows {number}", {"x": G, "t": -1.0}, h)
    for cone in problem.cones:
        F, g = -problem.A[cone.span], problem.b[cone.span]
        limit = {"x": F[:1], "t": float(relax_cones)}
        builder.norm_at_most(f"cone {cone.name}", {"x": F[1:]}, limit, shift=g[1:], radius=g[0])
    return builder.build()


def steepest_ray(problem: Problem) -> Problem:
    """min qᵀd over bounded directions d that stay feasible for ever and have Pd = 0.

    Negative means that the problem, if feasible, is unbounded.
    """
    builder = ProblemBuilder()
    lb, ub = -1.0 * np.isinf(problem.lb), 1.0 * np.isinf(problem.ub)
    limits = [problem.A[[cone.start]].indices for cone in problem.cones]
    for head in limits:
        # The box already bounds a norm, and the bridge needs the norm's limit free.
        if len(head) == 1 and problem.q[head[0]] > 0 and ub[head[0]]:
            ub[head[0]] = np.inf
    builder.variable("d", problem.n_variables, lb=lb, ub=ub)
    builder.linear_cost("d", problem.q)
    curved = np.flatnonzero(problem.curvature)
    P = scaled(sp.csr_array(problem.P)[curved], 1 / problem.curvature[curved])
    for add, name, M in (
        (builder.equal, "flat", P),
        (builder.equal, "equalities", problem.equalities()[0]),
        (builder.at_most, "inequalities", problem.inequalities()[0]),
    ):
        add(name, {"d": M}, np.zeros(M.shape[0]))
    for cone, head in zip(problem.cones, limits, strict=True):
        F = -problem.A[cone.span]
        if len(head):
            builder.norm_at_most(f"cone {cone.name}", {"d": F[1:]}, {"d": F[:1]})
        else:
            builder.equal(f"cone {cone.name}", {"d": F[1:]}, np.zeros(cone.size - 1))
    return builder.build()
