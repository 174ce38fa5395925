"""Clarabel: an interior-point method for cone programs."""

import time
from collections.abc import Callable, Collection
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import Backend, Result, Settings, attribute_names
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import symmetric_csc
from svmkit.base.types import Matrix
from svmkit.conic.cost import estimate_block_bytes
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status

STATUSES = {
    "Solved": Status.OPTIMAL,
    "AlmostSolved": Status.INACCURATE,
    "PrimalInfeasible": Status.INFEASIBLE,
    "AlmostPrimalInfeasible": Status.INFEASIBLE,
    "DualInfeasible": Status.UNBOUNDED,
    "AlmostDualInfeasible": Status.UNBOUNDED,
    "MaxIterations": Status.LIMIT,
    "MaxTime": Status.LIMIT,
}
# For each kind, Clarabel's cones for a block of n of them.
CONES: dict[str, Callable[[ModuleType, Any, int], list[object]]] = {
    "SOCP": lambda clarabel, cone, n: [clarabel.SecondOrderConeT(cone.size)] * n,
    "EXP": lambda clarabel, cone, n: [clarabel.ExponentialConeT()] * n,
    "POW": lambda clarabel, cone, n: [*map(clarabel.PowerConeT, np.broadcast_to(cone.alpha, n))],
    "SDP": lambda clarabel, cone, n: [clarabel.PSDTriangleConeT(cone.order)] * n,
}


class Clarabel(Backend):
    """Clarabel, an interior-point solver that takes every kind of problem. Its name is "clarabel".

    Args:
        **settings: Clarabel's own, such as `max_iter` or `tol_gap_rel`.

    Raises:
        DataError: If a setting is unknown.

    Examples:
        >>> import svmkit
        >>> backend = svmkit.backends.Clarabel(max_iter=50)
        >>> svmkit.solve(svmkit.Problem.qp([[2]], [-6], ub=1), backend).x.round(3)
        array([1.])
    """

    name = package = "clarabel"
    kinds = frozenset({"LP", "QP", *CONES})
    ladder = (
        {},
        {
            "tol_gap_abs": 1e-12,
            "tol_gap_rel": 1e-12,
            "tol_feas": 1e-12,
            "tol_infeas_abs": 1e-14,
            "tol_infeas_rel": 1e-14,
            "static_regularization_constant": 1e-12,
            "max_iter": 500,
        },
    )

    def import_library(self) -> None:
        import_module("clarabel")

    def options(self) -> Collection[str]:
        import clarabel

        return attribute_names(clarabel.DefaultSettings())

    def memory(self, problem: Problem) -> float:
        return super().memory(problem) + estimate_block_bytes(problem)

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        import clarabel

        options = clarabel.DefaultSettings()
        defaults = {"verbose": False, "time_limit": deadline.remaining or np.inf, "max_threads": 1}
        for key, value in {**defaults, **settings}.items():
            setattr(options, key, value)
        A, b = problem.with_bounds()
        cones = [
            clarabel.ZeroConeT(problem.n_equalities),
            clarabel.NonnegativeConeT(problem.n_linear - problem.n_equalities),
        ]
        for block in problem.constraints:
            if cone := block.cone:
                cones += CONES[cone.kind](clarabel, cone, block.size // cone.size)
        cones.append(clarabel.NonnegativeConeT(len(b) - len(problem.b)))
        is_linear = not problem.curvature.any()
        # Clarabel reads any compressed matrix as CSC, without checking.
        P = _make_zeros(len(problem.q)) if is_linear else symmetric_csc(problem.P)
        A = A.tocsc()
        # It reads a vector item by item, which is faster from a list.
        q, sides = problem.q.tolist(), b.tolist()

        start = time.perf_counter()
        answer = clarabel.DefaultSolver(P, q, A, sides, cones, options).solve()
        seconds, native = time.perf_counter() - start, str(answer.status)
        x, z = np.fromiter(answer.x, float), np.fromiter(answer.z, float, len(problem.b))
        return Result(STATUSES.get(native, Status.FAILED), native, x, z, seconds, answer.iterations)


@lru_cache(maxsize=4)
def _make_zeros(n: int) -> Matrix:
    """Cached, since making it would show in the time of a small fit."""
    return sp.csc_array((n, n))
