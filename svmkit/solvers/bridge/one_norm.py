"""One norm, in the objective or as a ball, by a search for one number. It takes only a few QPs.

With u = the cone's vector, each QP drops the cone and adds λ‖u‖²/2 to the objective.

- A norm in the objective, c‖u‖, is the least of c‖u‖²/2η + cη/2 over η > 0. So λ = c/η, and the
  optimum has ‖u‖ = η. If ‖u‖ < η for every η, u = 0; if ‖u‖ > η for every η, it is unbounded.
- A ball ‖u‖ ≤ ρ has the multiplier λ with ‖u‖ = ρ. If ‖u‖ < ρ for every λ, the ball is inactive;
  if ‖u‖ > ρ for every λ, the problem is infeasible.

Either way the cone's multiplier is (c or λρ, -λu), and the search is for the root of a monotone
function of log λ.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.roots import rising_root
from svmkit.base.types import TINY
from svmkit.conic.blocks import RowBlocks
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.risk.penalties import LEAST_LENGTH
from svmkit.solvers.bridge.qp_calls import Calls, Reply

# log λ is sought this far from its first guess, and to this accuracy; refinement does the rest.
_LOG_WEIGHT_RANGE, _LOG_WEIGHT_TOL = 20.0, 1e-7
# A ‖u‖ below this share of the required length is 0.
_VANISHED = 1e-14


@dataclass(frozen=True)
class Norm:
    """The limit of the one cone: `radius`, plus `slope` times the variable `epigraph` if any."""

    radius: float
    epigraph: int | None = None
    slope: float = 0.0
    cost: float = 0.0

    @staticmethod
    def of(problem: Problem) -> "Norm | None":
        if len(problem.constraints.cone_starts) != 1:
            return None
        first = problem.n_linear
        head, radius = problem.A[[first]], float(problem.b[first])
        if head.nnz == 0:
            return Norm(radius)
        j, slope = int(head.indices[0]), -float(head.data[0])
        lowest, highest = (problem.lb[j], problem.ub[j])[:: 1 if slope > 0 else -1]
        is_alone = head.nnz == 1 and (problem.A.indices == j).sum() == 1
        takes_any_length = radius + slope * lowest <= 0 and np.isinf(highest)
        is_minimised = problem.q[j] / slope >= 0 and not problem.curvature[j]
        if is_alone and takes_any_length and is_minimised:
            return Norm(radius, j, slope, float(problem.q[j] / slope))
        return None


def search_weight(problem: Problem, norm: Norm, calls: Calls) -> Reply | None:
    """The latest reply. Without a root, that is the one nearest to the end of the range."""
    penalised, latest = _Penalised(problem, norm), None

    def measure_mismatch(log_weight: float) -> float:
        """Rises with λ. It is 0, which ends the search, when there is no more to gain."""
        nonlocal latest
        weight = float(np.exp(log_weight))
        qp = penalised.qp(weight)
        if (reply := calls.solve(qp)) is None:
            return 0.0
        latest = reply.at(penalised.back(reply.found.iterate, weight)[0])
        excess = penalised.back(calls.sharpen(qp, reply), weight)[1]
        return 0.0 if calls.is_out_of_time else excess

    if norm.epigraph is not None and norm.cost == 0:
        measure_mismatch(-np.inf)
    else:
        first = float(np.log(norm.cost or max(np.abs(penalised.linear.q).max(), 1.0)))
        rising_root(
            measure_mismatch,
            first,
            first - _LOG_WEIGHT_RANGE,
            first + _LOG_WEIGHT_RANGE,
            xtol=_LOG_WEIGHT_TOL,
        )
    return latest


class _Penalised:
    """The QPs of one problem, whose cone holds u = Fx + g, and the way back from them."""

    def __init__(self, problem: Problem, norm: Norm) -> None:
        self.norm, rows = norm, problem.n_linear
        self.F, self.g = -problem.A[rows + 1 :], problem.b[rows + 1 :]
        self.curvature = self.F.T @ self.F
        q, lb, ub = problem.q.copy(), problem.lb.copy(), problem.ub.copy()
        if norm.epigraph is not None:
            # The variable is idle now, and any finite bounds keep it from drifting.
            q[norm.epigraph], lb[norm.epigraph], ub[norm.epigraph] = 0.0, -1.0, 1.0
        self.linear = replace(
            problem,
            q=q,
            lb=lb,
            ub=ub,
            A=problem.A[:rows],
            b=problem.b[:rows],
            constraints=RowBlocks(problem.constraints[:-1]),
        )

    def qp(self, weight: float) -> Problem:
        P = sp.csr_array(self.linear.P + weight * self.curvature)
        return replace(self.linear, P=P, q=self.linear.q + weight * (self.g @ self.F))

    def back(self, iterate: ConicIterate, weight: float) -> tuple[ConicIterate, float]:
        """The problem's iterate, and ±log(‖u‖ / what the optimum requires), rising with λ."""
        norm, x = self.norm, iterate.x.copy()
        u = self.F @ x + self.g
        length = float(np.linalg.norm(u))
        if norm.epigraph is None:
            price, required, direction = weight * max(length, TINY), norm.radius, -1.0
        else:
            x[norm.epigraph] = (length - norm.radius) / norm.slope
            # Here the required length falls with λ faster than ‖u‖ does.
            price, required, direction = norm.cost, norm.cost / max(weight, TINY), 1.0
        restored = ConicIterate(x, np.concatenate([iterate.z, [price], -weight * u]))
        excess = float(np.log(max(length, LEAST_LENGTH) / max(required, LEAST_LENGTH)))
        # u = 0 solves the QP for every λ, and no λ helps a ball of negative radius.
        if abs(excess) <= _LOG_WEIGHT_TOL or length <= _VANISHED * required or required < 0:
            return restored, 0.0
        return restored, float(np.clip(direction * excess, -_LOG_WEIGHT_RANGE, _LOG_WEIGHT_RANGE))
