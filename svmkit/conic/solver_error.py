"""How far a point is from optimal, by the measure that solvers hold themselves to."""

import math

import numpy as np

from svmkit.base.linalg.matrices import max_abs, multiply_transposed, multiply_vector
from svmkit.base.types import Array
from svmkit.conic.problem import Problem
from svmkit.conic.residuals import find_bound_duals


@np.errstate(all="ignore")
def solver_error(problem: Problem, x: Array, z: Array) -> float:
    """The worst of the primal residual, the dual residual and the duality gap.

    Each is relative to its largest term, or to that of a variable of size 1. That is far more
    lenient than `measure_residuals`, which holds every row to its own terms: it tells whether a
    solver did its job, and certifies nothing.
    """
    Ax, curvature = problem.A @ x, multiply_vector(problem.P, x)
    slack = problem.b - Ax
    primal = max_abs(problem.constraints.project_duals(-slack)) / max(max_abs(Ax), 1.0)

    pull, box = multiply_transposed(problem.A, z), find_bound_duals(problem, x, z)
    unit_cost = max_abs(problem.q) or 1.0
    terms = max(max_abs(curvature), max_abs(pull), unit_cost)
    dual = max_abs(curvature + problem.q + pull + box) / terms

    # A far bound would turn a tiny miss of stationarity into a large gap.
    distance = np.minimum(np.where(box > 0, problem.ub - x, x - problem.lb), 1 + max_abs(x))
    size = max(float(x @ curvature), float(np.abs(problem.q) @ np.abs(x)), min(unit_cost, 1.0))
    gap = (abs(z @ slack) + np.abs(box) @ distance) / size
    return math.inf if math.isnan(primal + dual + gap) else float(max(primal, dual, gap))
