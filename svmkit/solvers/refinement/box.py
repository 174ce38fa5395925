"""Refinement of a dense QP with bounds and equalities only, such as an SVM's dual.

Fix the variables that press on a bound, solve for the others, and repeat until the guess holds
(the primal-dual active set method). Each step factors only the free variables' block, but nothing
guarantees convergence, so the general refinement stands behind it.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import max_abs
from svmkit.conic.checks.residuals import ROUNDING
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem

# From a solver's point the guess holds within a few steps, or else it cycles.
_MOST_GUESSES = 15
# Stands in for a curvature of 0, which sends a variable to the bound that its gradient points at.
_LEAST_CURVATURE = 1e-100


def is_dense_box(problem: Problem) -> bool:
    return isinstance(problem.P, np.ndarray) and problem.n_equalities == len(problem.b)


def refine_box(problem: Problem, start: ConicIterate, deadline: Deadline) -> ConicIterate | None:
    x, z = start
    P, E, lb, ub = problem.P, problem.A.toarray(), problem.lb, problem.ub
    curvature = np.maximum(P.diagonal(), _LEAST_CURVATURE)
    # `side` is -1 at lb, 1 at ub and 0 in between. It starts as none of these, so all change.
    gradient, changes, side = P @ x + problem.q + z @ E, len(x), np.full(len(x), 2)
    for step in range(_MOST_GUESSES):
        target = x - gradient / curvature
        previous, side = side, np.where(target <= lb, -1, np.where(target >= ub, 1, 0))
        before, changes = changes, int((side != previous).sum())
        if not changes:
            return ConicIterate(np.clip(x, lb, ub), z)
        free = np.flatnonzero(side == 0)
        is_diverging = step > 2 and changes > before + 2
        if is_diverging or len(free) < len(z) or deadline.passed:
            return None
        x = np.where(side < 0, lb, np.where(side > 0, ub, x))
        if len(free):
            block = P.take(free, axis=0).take(free, axis=1)
            block.flat[:: len(free) + 1] *= 1 + ROUNDING
            R, info = dpotrf(block.T, overwrite_a=True, clean=False)
            if info:
                return None
            across = dpotrs(R, E[:, free].T)[0] if len(z) else np.empty((len(free), 0))
            # The second round removes what the shift and rounding left.
            for _ in range(2):
                dx = -dpotrs(R, (P @ x + problem.q + z @ E)[free])[0]
                dz = np.linalg.solve(E[:, free] @ across, E[:, free] @ dx + E @ x - problem.b)
                x[free], z = x[free] + dx - across @ dz, z + dz
        gradient = P @ x + problem.q + z @ E
        if max_abs(gradient[free]) > ROUNDING * (max_abs(problem.q) + max_abs(curvature * x)):
            return None
        gradient[free] = 0.0
    return None
