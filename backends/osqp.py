"""OSQP: an operator-splitting method for quadratic programs."""

import time
from collections.abc import Collection
from importlib import import_module

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import GLOBAL_STATE, Backend, Result, Settings, attribute_names
from svmkit.base.deadline import Deadline
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status

STATUSES = {
    1: Status.OPTIMAL,
    2: Status.INACCURATE,
    3: Status.INFEASIBLE,
    4: Status.INFEASIBLE,
    5: Status.UNBOUNDED,
    6: Status.UNBOUNDED,
    7: Status.LIMIT,
    8: Status.LIMIT,
}
_INTERRUPTED_STATUS = 10


def _make_rung(eps: float, max_iter: int, eps_infeasible: float, **more: object) -> Settings:
    # Frequent updates of rho are what stall OSQP on SVMs. Its polishing prints, and svmkit's
    # refinement does the same job.
    tolerances = {
        "eps_abs": eps,
        "eps_rel": eps,
        "eps_prim_inf": eps_infeasible,
        "eps_dual_inf": eps_infeasible,
    }
    return {
        **tolerances,
        "max_iter": max_iter,
        "adaptive_rho_interval": 1000,
        "polishing": False,
        **more,
    }


class OSQP(Backend):
    """OSQP, an operator-splitting solver for LPs and QPs. Its name is "osqp".

    svmkit hands it a problem with second-order cones as a series of QPs.

    Args:
        **settings: OSQP's own, such as `max_iter` or `eps_abs`.

    Raises:
        DataError: If a setting is unknown.

    Examples:
        >>> import svmkit
        >>> backend = svmkit.backends.OSQP(eps_abs=1e-8)
        >>> svmkit.solve(svmkit.Problem.qp([[2]], [-6], ub=1), backend).x.round(3)
        array([1.])
    """

    name = package = "osqp"
    ladder = (
        _make_rung(1e-5, 4_000, 1e-7),
        _make_rung(1e-7, 40_000, 1e-12),
        _make_rung(1e-9, 200_000, 1e-14, adaptive_rho=False),
    )

    def import_library(self) -> None:
        import_module("osqp")

    def options(self) -> Collection[str]:
        import osqp

        return attribute_names(osqp.OSQP().ext.OSQPSettings)

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        import osqp

        G, h = problem.bound_rows()
        # The last row, 0 = 0, is always active: polishing prints a line when none is.
        A = sp.csc_matrix(sp.vstack([problem.A, G, sp.csr_array((1, problem.n_variables))]))
        upper = np.concatenate([problem.b, h, [0.0]])
        lower = upper.copy()
        lower[problem.n_equalities : -1] = -np.inf
        P = sp.csc_matrix(sp.triu(sp.coo_array(problem.P)))
        limit = {"time_limit": deadline.remaining} if deadline.remaining else {}

        # OSQP swaps the process's SIGINT handler, and overlapping solves would lose the original.
        with GLOBAL_STATE:
            start = time.perf_counter()
            solver = osqp.OSQP()
            solver.setup(
                P, problem.q.copy(), A, lower, upper, **{"verbose": False, **limit, **settings}
            )
            answer = solver.solve(raise_error=False)
            seconds = time.perf_counter() - start
        if answer.info.status_val == _INTERRUPTED_STATUS:
            raise KeyboardInterrupt
        status = STATUSES.get(answer.info.status_val, Status.FAILED)
        x, z = np.array(answer.x), np.array(answer.y[: len(problem.b)])
        return Result(status, answer.info.status, x, z, seconds, answer.info.iter)
