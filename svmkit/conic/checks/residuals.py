"""How far a point is from optimal, worked out from the problem's data alone."""

import math
from dataclasses import dataclass

import numpy as np

from svmkit.base.linalg.matrices import magnitudes, max_abs, multiply_transposed, multiply_vector
from svmkit.base.types import TINY, Array
from svmkit.conic.problem import Problem

# A sum may miss by this share of its terms through rounding alone. Anything more counts, and is
# set against the constant side: against the terms, a large offset would hide a wrong answer.
ROUNDING = 1e-13
# Where that side is 0, this share of the terms stands in for it.
_TERMS = 1e-7
# The objective is one sum, whose errors average out: it is known to this share of its terms.
OBJECTIVE_ROUNDING = ROUNDING / 50
# A cost below this share of the quadratic terms beside it is blurred by their rounding.
_DROWNED = 1e-9
# Each entry of a point is taken to be as uncertain as one of this share of the largest.
SMALLEST_SHARE = 0.01
# A point that has drifted further than this, in scaled units, earns no more allowance by it.
FARTHEST = 1e4


@dataclass(frozen=True)
class Residuals:
    """Relative violations of the constraints, of stationarity and of complementarity."""

    primal: float = np.inf
    dual: float = np.inf
    gap: float = np.inf

    @property
    def worst(self) -> float:
        return float(np.nan_to_num(np.max([self.primal, self.dual, self.gap]), nan=np.inf))


def find_bound_duals(problem: Problem, x: Array, z: Array) -> Array:
    """The multipliers of the bounds: what stationarity asks for, where a bound can supply it."""
    duals = -(multiply_vector(problem.P, x) + problem.q + multiply_transposed(problem.A, z))
    return np.where(np.isfinite(np.where(duals > 0, problem.ub, problem.lb)), duals, 0.0)


def sum_objective_terms(problem: Problem, x: Array) -> float:
    """The magnitude of the objective at x, had its terms not cancelled."""
    return float(np.abs(problem.q) @ np.abs(x) + x @ (problem.P @ x) / 2)


def find_costed(problem: Problem) -> Array:
    """A mask of the variables that occur in the objective."""
    return np.asarray((problem.q != 0) | (problem.curvature != 0))


def measure_residuals(problem: Problem, x: Array, z: Array) -> Residuals:
    """The residuals of x, within its bounds, and valid multipliers z, on a well scaled problem."""
    A, P, magnitude = problem.A, problem.P, magnitudes(problem.A)
    P_size = magnitudes(P)
    x_size, z_size = (np.minimum(np.abs(v) + SMALLEST_SHARE * max_abs(v), FARTHEST) for v in (x, z))

    slack = problem.b - A @ x
    rows, side = problem.constraints, np.abs(problem.b)
    row_terms = rows.pool(np.hypot, magnitude @ x_size + side)
    # A cone's violation shows on all its rows, so none is held to less than the cone's limit.
    side = np.maximum(side, rows.pool(np.maximum, side * (rows.axes != 0)))
    primal = _measure_excess(rows.project_duals(-slack), side, row_terms)

    curvature, box = P @ x, find_bound_duals(problem, x, z)
    stationarity = curvature + problem.q + multiply_transposed(A, z) + box
    cost, quadratic_terms = np.abs(problem.q), P_size @ x_size
    # A projection mixes the multipliers of a cone, so each is as uncertain as the largest.
    mixed = rows.pool(np.maximum, z_size)
    column_terms = quadratic_terms + cost + multiply_transposed(magnitude, mixed)
    dual = _measure_excess(stationarity, cost + np.abs(curvature), column_terms)

    # A bound's multiplier at rounding level is no multiplier, however far away the bound is. It
    # is a miss of stationarity, and counts in the gap as one.
    held = np.abs(box) > ROUNDING * column_terms
    distance = np.where(box > 0, problem.ub - x, x - problem.lb)
    products = z * slack
    complementarity = (
        np.abs(products[: problem.n_linear]).sum()
        + np.abs(np.add.reduceat(products, rows.cone_starts)).sum()
        + np.abs(box[held]) @ distance[held]
    )
    gap = complementarity + np.abs(stationarity) @ np.abs(x)
    gap += np.abs(box * ~held) @ np.minimum(distance, np.abs(x))

    def estimate_rounding(x: Array, z: Array) -> tuple[float, float]:
        """In the Lagrangian's linear terms, and in all its terms."""
        linear = OBJECTIVE_ROUNDING * float(x @ cost + z @ (magnitude @ x))
        return linear, linear + OBJECTIVE_ROUNDING * float(x @ (P_size @ x))

    objective = x @ (curvature / 2 + problem.q)
    linear_allowance, allowance = estimate_rounding(
        np.minimum(np.abs(x), x_size), np.minimum(np.abs(z), z_size)
    )
    if max(gap, abs(objective)) <= allowance:
        # An optimum of 0, to rounding, unless the rounding of xᵀPx merely hides the rest: a
        # multiplier on an idle constraint, or the cost of a variable that no bound holds.
        is_drowned = (cost > 0) & (cost < _DROWNED * quadratic_terms) & ~held
        if complementarity <= linear_allowance and not is_drowned.any():
            return Residuals(primal, dual, 0.0)
    value = abs(objective)
    if gap > allowance:
        value = min(value, abs(objective + problem.constant))
    gap += estimate_rounding(np.abs(x), np.abs(z))[1] / 10
    return Residuals(primal, dual, float(gap / max(value, TINY)))


def _measure_excess(violation: Array, side: Array, terms: Array) -> float:
    excess = np.maximum(np.abs(violation) - ROUNDING * terms, 0.0)
    return max_abs(excess / np.maximum(side + _TERMS * terms, TINY))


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

    from_rows, box = multiply_transposed(problem.A, z), find_bound_duals(problem, x, z)
    unit_cost = max_abs(problem.q) or 1.0
    terms = max(max_abs(curvature), max_abs(from_rows), unit_cost)
    dual = max_abs(curvature + problem.q + from_rows + box) / terms

    # A far bound would turn a tiny miss of stationarity into a large gap.
    distance = np.minimum(np.where(box > 0, problem.ub - x, x - problem.lb), 1 + max_abs(x))
    size = max(float(x @ curvature), float(np.abs(problem.q) @ np.abs(x)), min(unit_cost, 1.0))
    gap = (abs(z @ slack) + np.abs(box) @ distance) / size
    return math.inf if math.isnan(primal + dual + gap) else float(max(primal, dual, gap))
