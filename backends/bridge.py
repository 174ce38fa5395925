"""Runs a problem with one norm on a QP solver, as a short sequence of QPs.

With u = the cone's vector, each QP drops the cone and adds λ‖u‖²/2 to the objective.

- A norm in the objective, c‖u‖, is the least of c‖u‖²/2η + cη/2 over η > 0. So λ = c/η, and the
  optimum has ‖u‖ = η. If ‖u‖ < η for every η, u = 0; if ‖u‖ > η for every η, it is unbounded.
- A ball ‖u‖ ≤ ρ has the multiplier λ with ‖u‖ = ρ. If ‖u‖ < ρ for every λ, the ball is inactive;
  if ‖u‖ > ρ for every λ, the problem is infeasible.

Either way the cone's multiplier is (c or λρ, -λu), and the search is for the root of a monotone
function of log λ.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import Backend, Result, Settings
from svmkit.backends.calls import call, polished, usable_point
from svmkit.backends.registry import backend_names, get_backend
from svmkit.core.errors import UnsupportedProblemError
from svmkit.core.limits import Deadline
from svmkit.core.problem import Problem
from svmkit.core.roots import rising_root
from svmkit.core.solution import Status
from svmkit.core.types import Array

# λ is sought within e^±_RANGE of its first guess, and to _CLOSE; refinement does the rest.
_RANGE, _CLOSE = 20.0, 1e-7


def able_to_run(backend: Backend, problem: Problem) -> Backend:
    """The backend itself or a bridge around it; `UnsupportedProblemError` if neither will do."""
    if problem.kind in backend.kinds:
        return backend
    if "QP" in backend.kinds and _Norm.of(problem) is not None:
        return Bridge(backend)
    able = [name for name in backend_names() if problem.kind in get_backend(name).kinds]
    limit = " The bridge covers one norm, in the objective or as a ball." * ("QP" in backend.kinds)
    raise UnsupportedProblemError(
        f"{backend.name} solves {' and '.join(sorted(backend.kinds))} problems, and this is a "
        f"{problem.kind}.{limit} Use one of: {', '.join(able)}."
    )


@dataclass(frozen=True)
class _Norm:
    """The limit of the one cone: `radius`, plus `slope` times the variable `epigraph` if any."""

    radius: float
    epigraph: int | None = None
    slope: float = 0.0
    cost: float = 0.0

    @staticmethod
    def of(problem: Problem) -> "_Norm | None":
        if len(problem.cones) != 1:
            return None
        first = problem.cones[0].start
        head, radius = problem.A[[first]], float(problem.b[first])
        if head.nnz == 0:
            return _Norm(radius)
        j, slope = int(head.indices[0]), -float(head.data[0])
        least = radius + slope * (problem.lb[j] if slope > 0 else problem.ub[j])
        most = problem.ub[j] if slope > 0 else problem.lb[j]
        alone = head.nnz == 1 and (problem.A.indices == j).sum() == 1 and not problem.curvature[j]
        if alone and least <= 0 and np.isinf(most) and problem.q[j] / slope >= 0:
            return _Norm(radius, j, slope, float(problem.q[j] / slope))
        return None


class _Stop(Exception):
    """The search is over, with the latest result."""


class Bridge(Backend):
    """A backend that wraps a QP backend."""

    kinds = frozenset({"SOCP"})
    route = ("bridged",)

    def __init__(self, inner: Backend) -> None:
        self.inner, self.name = inner, inner.name
        self.settings, self.ladder = inner.settings, inner.ladder

    def memory(self, problem: Problem) -> float:
        return self.inner.memory(problem)

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        norm = _Norm.of(problem)
        assert norm is not None
        search = _Search(self.inner, problem, norm, settings, deadline)
        with suppress(_Stop):
            search.run()
        return replace(search.result, solve_time=search.seconds)


class _Search:
    def __init__(
        self, inner: Backend, problem: Problem, norm: _Norm, settings: Settings, deadline: Deadline
    ) -> None:
        self.inner, self.norm, self.settings, self.deadline = inner, norm, settings, deadline
        rows = problem.n_linear
        self.F, self.g = -problem.A[rows + 1 :], problem.b[rows + 1 :]
        self.gram = self.F.T @ self.F
        q, lb, ub = problem.q.copy(), problem.lb.copy(), problem.ub.copy()
        if norm.epigraph is not None:
            q[norm.epigraph], lb[norm.epigraph], ub[norm.epigraph] = 0.0, -1.0, 1.0
        self.linear = replace(
            problem,
            q=q,
            lb=lb,
            ub=ub,
            A=problem.A[:rows],
            b=problem.b[:rows],
            constraints=problem.constraints[:-1],
        )
        self.result = Result(Status.INFEASIBLE, "the ball has a negative radius")
        self.seconds = 0.0

    def run(self) -> None:
        norm = self.norm
        if norm.epigraph is None and norm.radius < 0:
            return
        if norm.epigraph is not None and norm.cost == 0:
            self.excess(-np.inf)
            return
        first = float(np.log(norm.cost or max(np.abs(self.linear.q).max(), 1.0)))
        rising_root(self.excess, first, first - _RANGE, first + _RANGE, xtol=_CLOSE)

    def excess(self, log_weight: float) -> float:
        """±log(‖u‖ / what the optimum requires) for this λ, signed so that it rises with λ."""
        norm, linear, weight = self.norm, self.linear, float(np.exp(log_weight))
        P = sp.csr_array(linear.P + weight * self.gram)
        qp = replace(linear, P=P, q=linear.q + weight * (self.g @ self.F))
        result = call(self.inner, qp, self.settings, self.deadline)
        self.seconds += result.solve_time
        point = usable_point(qp, result)
        if point is None:
            if self.result.x is None:
                self.result = result
            raise _Stop
        # The root is only as sharp as each ‖u‖.
        x, z = polished(qp, point, self.deadline)
        u: Array = self.F @ x + self.g
        length = float(np.linalg.norm(u))
        if norm.epigraph is None:
            price, required = weight * max(length, 1e-300), norm.radius
        else:
            x[norm.epigraph] = (length - norm.radius) / norm.slope
            price, required = norm.cost, norm.cost / max(weight, 1e-300)
        excess = float(np.log(max(length, 1e-100) / max(required, 1e-100)))
        # Without a root, the point nearest to the end of the range is the one to keep.
        self.result = replace(result, x=x, z=np.concatenate([z, [price], -weight * u]))
        # u = 0 solves the QP for every λ, and so the problem itself.
        if abs(excess) <= _CLOSE or length <= 1e-14 * required or self.deadline.passed:
            raise _Stop
        # A norm in the objective asks for a length that falls with λ faster than ‖u‖ does.
        return float(np.clip(-excess if norm.epigraph is None else excess, -_RANGE, _RANGE))
