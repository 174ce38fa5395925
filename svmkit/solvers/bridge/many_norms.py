"""Any second-order cones, by the method of multipliers with a QP for each Newton step.

The linear rows and the bounds stay constraints. The cones become the penalty σ‖Π(y)‖²/2, where
y = z/σ + Ax - b and Π projects onto the cones. With a cone's y = (t, u) and the direction û of its
u at the current point, the QP takes that penalty to be

    σ/2 · (max(t + û·u, 0)²/2 + max(t - û·u, 0)²/2 + κ‖u - (û·u)û‖²):

two soft tangent planes, and the cone's curvature κ across them. This has the penalty's gradient
and Hessian, and is exact along û, so a norm can reach 0 or leave it in one step. A line search
makes each step descend. Once a QP's multipliers are nearly the penalty's, they become z, and σ
grows. The QPs are infeasible or unbounded only if the problem has no optimum.
"""

from dataclasses import replace

import numpy as np
import scipy
import scipy.sparse as sp
from numpy.linalg import norm

from svmkit.base.types import Array
from svmkit.conic.blocks import Block, RowBlocks
from svmkit.conic.checks.residuals import solver_error
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.squares import add_squares
from svmkit.solvers.bridge.qp_calls import Calls, Reply

# σ starts at a scaled problem's unit, and ends before it makes a solver's errors large.
_FIRST_PENALTY, _GROWTH, _STIFFEST = 1.0, 5.0, 1e6
# z is updated when a QP's multipliers miss the penalty's by at most this share of the update.
_NEARLY = 0.5
# The least σκ keeps a norm that has no price yet from running off. It falls by this factor with
# each full step, and rises by it after a step that was cut to less than _SHORT.
_FIRST_DAMPING, _DAMPING_FACTOR, _LAST_DAMPING, _SHORT = 1.0, 5.0, 1e-9, 0.2
# The search ends at the accuracy of a good solver.
_SOLVED_ERROR = 1e-9
# It also ends if the error has not halved in so many QPs, or in a few when it may be the solver's.
_PATIENCE, _PATIENCE_NEAR, _NEARLY_SOLVED = 25, 4, 1e-6
_MOST_QPS = 100


def solve_by_tangents(problem: Problem, calls: Calls) -> Reply | None:
    """The reply with the least error, on a well scaled problem."""
    first, project = problem.n_linear, problem.constraints.project_duals
    x, z = np.zeros(problem.n_variables), np.zeros(len(problem.b))
    sigma, damping = _FIRST_PENALTY, _FIRST_DAMPING
    best, errors = None, []
    for count in range(_MOST_QPS):
        penalty = _Penalty(problem, z, sigma)
        tangents = _TangentQP(penalty, x, damping)
        if (reply := calls.solve(tangents.qp)) is None:
            break
        target, predicted = tangents.back(calls.sharpen(tangents.qp, reply))
        errors.append(solver_error(problem, target, project(predicted)))
        if errors[-1] <= min(errors):
            own = tangents.back(reply.found.iterate)
            best = reply.at(ConicIterate(own.x, project(own.z)))
        if _has_ended(errors) or calls.is_out_of_time:
            break

        actual = penalty.find_multipliers(target)
        is_near = norm((actual - predicted)[first:]) <= _NEARLY * norm((actual - z)[first:])
        # The first x need not meet the linear rows, so no point short of the target will do.
        step = 1.0 if is_near or not count else penalty.search_line(x, target - x)
        x = x + step * (target - x)
        if is_near:
            z, sigma = project(predicted), min(_GROWTH * sigma, _STIFFEST)
        if step == 1:
            damping = max(damping / _DAMPING_FACTOR, _LAST_DAMPING)
        elif step < _SHORT:
            damping *= _DAMPING_FACTOR
    return best


def _has_ended(errors: list[float]) -> bool:
    least = min(errors)
    patience = _PATIENCE_NEAR if least <= _NEARLY_SOLVED else _PATIENCE
    return least <= _SOLVED_ERROR or least > min(errors[:-patience], default=np.inf) / 2


class _Penalty:
    """The objective plus σ‖Π(y)‖²/2. Arrays have an entry for every row, and only cones' count."""

    def __init__(self, problem: Problem, z: Array, sigma: float) -> None:
        self.problem, self.sigma, self.shift = problem, sigma, z / sigma - problem.b

    def measure_excess(self, x: Array) -> Array:
        """The y of the module's docstring."""
        return np.asarray(self.problem.A @ x + self.shift)

    def find_multipliers(self, x: Array) -> Array:
        return self.sigma * self.problem.constraints.project_duals(self.measure_excess(x))

    def search_line(self, x: Array, dx: Array) -> float:
        """The best step up to 1. Where the QP's errors hide the descent, it is 1."""
        problem, y, dy = self.problem, self.measure_excess(x), self.problem.A @ dx
        dy[: problem.n_linear] = 0.0
        slope, bend = (problem.P @ x + problem.q) @ dx, dx @ (problem.P @ dx)

        def differentiate(step: float) -> float:
            pushed = dy @ problem.constraints.project_duals(y + step * dy)
            return float(slope + step * bend + self.sigma * pushed)

        if not differentiate(0.0) < 0 < differentiate(1.0):
            return 1.0
        return float(scipy.optimize.brentq(differentiate, 0.0, 1.0, disp=False))


class _TangentQP:
    """The QP at one point, and the way back from it.

    It has three more variables for each cone: √σ times the excess over each tangent plane, and the
    û·u that is taken off u, which spares P a dense block. The planes are its last rows.
    """

    def __init__(self, penalty: _Penalty, x: Array, damping: float) -> None:
        self.problem = problem = penalty.problem
        A, blocks, first = problem.A, problem.constraints, problem.n_linear
        y, starts, n = penalty.measure_excess(x), blocks.cone_starts, problem.n_variables
        count, rows = len(starts), np.arange(first, len(y))
        upper, lower, curvature = np.zeros((3, len(y)))
        for batch in problem.cone_batches:
            _, vectors, rest = batch.cone.differentiate(batch.take(y))
            upper[batch.rows], lower[batch.rows] = vectors[:, 0], vectors[:, 1]
            curvature[batch.rows] = rest[:, None]

        def spread_by_cone(values: Array) -> sp.csr_array:
            return sp.csr_array((values[first:], rows, np.r_[starts, len(y)] - first))

        self.planes = sp.vstack([spread_by_cone(upper), spread_by_cone(lower)], format="csr")
        self.in_u = np.setdiff1d(rows, starts, assume_unique=True)
        direction = sp.csr_array(spread_by_cone(upper - lower).T)[self.in_u] / np.sqrt(2)
        unused = sp.csr_array((len(self.in_u), 2 * count))
        self.across = sp.hstack([A[self.in_u], unused, -direction], format="csr")
        self.shift = penalty.shift[self.in_u]
        self.weights = np.maximum(penalty.sigma * curvature[self.in_u], damping)

        softness = sp.eye_array(2 * count, 3 * count) / np.sqrt(penalty.sigma)
        # Where u = 0 there is no û, and its variable needs a cost to stay put.
        own_costs = np.r_[np.ones(2 * count), abs(direction).sum(axis=0) == 0]
        planes = Block("tangents", "inequality", first, 2 * count)
        rows_of_qp = sp.block_array([[A[:first], None], [self.planes @ A, -softness]], format="csr")
        rows_of_qp.sum_duplicates()
        qp = replace(
            problem,
            P=sp.block_diag([sp.csr_array(problem.P), sp.diags_array(own_costs)], format="csr"),
            q=np.r_[problem.q, np.zeros(3 * count)],
            A=rows_of_qp,
            b=np.r_[problem.b[:first], -(self.planes @ penalty.shift)],
            lb=np.r_[problem.lb, np.full(3 * count, -np.inf)],
            ub=np.r_[problem.ub, np.full(3 * count, np.inf)],
            variables=(*problem.variables, Block("excesses", "variable", n, 3 * count)),
            constraints=RowBlocks([*(block for block in blocks if not block.cone), planes]),
        )
        self.qp, self._drop_squares = add_squares(qp, self.across, self.shift, self.weights)

    def back(self, iterate: ConicIterate) -> ConicIterate:
        """The multipliers make x stationary, but may lie outside their cones."""
        (x, on_rows), first = self._drop_squares(iterate), self.problem.n_linear
        z = on_rows[first:] @ self.planes
        z[self.in_u] += self.weights * (self.across @ x + self.shift)
        z[:first] = on_rows[:first]
        return ConicIterate(x[: self.problem.n_variables], z)
