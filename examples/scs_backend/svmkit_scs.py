"""SCS, an operator-splitting method for cone programs, as a plug-in backend for svmkit."""

import time
from collections.abc import Collection

import numpy as np
import scipy.sparse as sp

from svmkit import Problem, Status
from svmkit.backends import Backend, Deadline, Result, Settings
from svmkit.backends.base import GLOBAL_STATE

# At a limit SCS returns its best guess as 2, -6 or -7, so only 1, -1 and -2 are verdicts.
STATUSES = {
    1: Status.OPTIMAL,
    2: Status.INACCURATE,
    -1: Status.UNBOUNDED,
    -2: Status.INFEASIBLE,
    -6: Status.LIMIT,
    -7: Status.LIMIT,
}
INTERRUPTED = -5


class SCS(Backend):
    name = package = "scs"
    kinds = frozenset({"LP", "QP", "SOCP"})
    ladder = (
        {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iters": 5_000},
        {"eps_abs": 1e-9, "eps_rel": 1e-9, "eps_infeas": 1e-12, "max_iters": 100_000},
    )

    def options(self) -> Collection[str]:
        return {
            *("acceleration_interval", "acceleration_lookback", "adaptive_scale", "alpha"),
            *("eps_abs", "eps_infeas", "eps_rel", "max_iters", "normalize", "rho_x", "scale"),
            *("time_limit_secs", "verbose"),
        }

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        import scs

        # SCS takes no bounds and needs at least one row, so the bounds and 0 ≤ 1 become rows.
        # It wants them before the cones.
        G, h = problem.bound_rows()
        k, added = problem.n_linear, len(h) + 1
        A = sp.vstack([problem.A[:k], G, sp.csr_array((1, problem.n_variables)), problem.A[k:]])
        data = {
            "P": sp.csc_matrix(sp.triu(sp.coo_array(problem.P))),
            "c": problem.q.copy(),
            "A": sp.csc_matrix(A),
            "b": np.concatenate([problem.b[:k], h, [1.0], problem.b[k:]]),
        }
        cones = {
            "z": problem.n_equalities,
            "l": k - problem.n_equalities + added,
            "q": [cone.size for cone in problem.cones],
        }
        options = {"verbose": False, "time_limit_secs": deadline.remaining or 0.0, **settings}

        # SCS swaps the process's SIGINT handler, and overlapping solves would lose the original.
        with GLOBAL_STATE:
            start = time.perf_counter()
            answer = scs.SCS(data, cones, **options).solve()
            seconds = time.perf_counter() - start

        code, native = answer["info"]["status_val"], answer["info"]["status"]
        if code == INTERRUPTED:
            raise KeyboardInterrupt
        z = np.delete(answer["y"], slice(k, k + added))
        status = STATUSES.get(code, Status.FAILED)
        return Result(status, native, answer["x"], z, seconds, answer["info"]["iter"])
