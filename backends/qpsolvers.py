"""qpsolvers, with any solver that it has installed."""

import time
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import cast

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import GLOBAL_STATE, Result
from svmkit.backends.front_end import FrontEnd, forward_interrupt
from svmkit.base.checks import check_number
from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.linalg.matrices import as_dense, count_entries, max_abs, symmetric_csc
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status

# qpsolvers itself says only whether a solution was found; these words are its solvers'.
STATUSES = {
    "primal infeasible": Status.INFEASIBLE,
    "primalinfeasible": Status.INFEASIBLE,
    "dual infeasible": Status.UNBOUNDED,
    "dualinfeasible": Status.UNBOUNDED,
    "max": Status.LIMIT,
    "limit": Status.LIMIT,
    # Last, since at a limit SCS puts its best guess in these words too.
    "infeasible": Status.INFEASIBLE,
    "unbounded": Status.UNBOUNDED,
    "close to optimal": Status.INACCURATE,
}
# If the ridge makes more than this share of the gradient, it is what holds the point, as it does
# when the problem is unbounded. The solver's "optimal" then says nothing of the problem as given.
_MOST_RIDGE_SHARE = 1e-3
# Dense factorisation is several times faster for each entry, so it wins from this share of entries.
_FILLED_SHARE = 0.25


@cache
def _import_library() -> ModuleType:
    """Import qpsolvers, and undo its edit of cvxopt's global options."""
    with GLOBAL_STATE:
        options = {}
        with suppress(ImportError):
            options = import_module("cvxopt.solvers").options
        before = dict(options)
        import qpsolvers

        options.clear()
        options.update(before)
    library: ModuleType = qpsolvers
    return library


class QPSolvers(FrontEnd):
    """Any solver that qpsolvers has installed. Its name is "qpsolvers", or "qpsolvers:highs".

    It takes LPs and QPs, and second-order cones as a series of QPs.

    Args:
        solver: One of `QPSolvers.installed()`. None means PIQP.
        **settings: That solver's own options, and one of svmkit's: `ridge` times the identity is
            added to P for the call, for a solver that needs P to be positive definite.

    Raises:
        DataError: If the solver is not installed, or its options can be listed and lack a setting.

    Examples:
        >>> import svmkit
        >>> backend = svmkit.backends.QPSolvers("piqp", max_iter=50)
        >>> svmkit.solve(svmkit.Problem.qp([[2]], [-6], ub=1), backend).x.round(3)
        array([1.])
    """

    name = package = "qpsolvers"
    default_solver = "piqp"

    def __init__(self, solver: str | None = None, **settings: object) -> None:
        super().__init__(solver, **settings)
        if "ridge" in settings:
            check_number("ridge", settings["ridge"], closed=True)

    @classmethod
    def installed(cls) -> list[str]:
        return list(_import_library().available_solvers)

    def import_library(self) -> None:
        _import_library()
        super().import_library()

    @property
    def is_dense(self) -> bool:
        # It lists ECOS as sparse, but makes P and G dense to state the cost as a cone.
        return self.solver == "ecos" or self.solver not in _import_library().sparse_solvers

    @property
    def needs_definite(self) -> bool:
        return self.solver in ("ecos", "quadprog")

    def options(self) -> Collection[str] | None:
        own = () if self.solver == "quadprog" else super().options()
        return None if own is None else [*own, "ridge"]

    def call_library(self, problem: Problem, options: dict[str, object]) -> Result:
        if ridge := cast(float, options.pop("ridge", 0.0)):
            return self._solve_with_ridge(problem, ridge, options)
        try:
            return self._solve(problem, options)
        except _import_library().ProblemError as error:
            if "not positive definite" not in str(error):
                raise
            raise UnsupportedProblemError(
                f"{self.name} needs a positive definite P, and this problem's is not. Use another "
                f'solver, or add a little to its diagonal: QPSolvers("{self.solver}", ridge=1e-7).'
            ) from error

    def _solve_with_ridge(
        self, problem: Problem, ridge: float, options: dict[str, object]
    ) -> Result:
        P = problem.P + ridge * sp.eye_array(problem.n_variables, format="csr")
        result = self._solve(replace(problem, P=P), options)
        if result.status != Status.OPTIMAL or result.x is None:
            return result
        gradient_size = max(max_abs(problem.q), max_abs(problem.P @ result.x)) or np.inf
        is_held = ridge * max_abs(result.x) > _MOST_RIDGE_SHARE * gradient_size
        return replace(result, status=Status.INACCURATE) if is_held else result

    def _solve(self, problem: Problem, options: dict[str, object]) -> Result:
        qpsolvers = _import_library()
        entries = count_entries(problem.P) + 2 * count_entries(problem.A)
        filled = entries > _FILLED_SHARE * problem.n_variables**2
        use_dense = self.solver in qpsolvers.dense_solvers and (
            filled or self.solver not in qpsolvers.sparse_solvers
        )
        convert = (
            (lambda M: np.array(as_dense(M), order="F"))
            if use_dense
            else lambda M: sp.csc_matrix(M.tocsc())
        )
        A, b = problem.equalities() if problem.n_equalities else (None, np.empty(0))
        G, h = problem.inequalities()
        rows = len(h)
        # Several of its adapters mishandle bounds that are infinite, or come without G.
        bounds = {"lb": problem.lb.copy(), "ub": problem.ub.copy()}
        if self.solver not in ("piqp", "highs"):
            bound_rows, limits = problem.bound_rows()
            G = sp.vstack([G, bound_rows, sp.csr_array((1, problem.n_variables))])
            h, bounds = np.concatenate([h, limits, [1.0]]), {}
        model = qpsolvers.Problem(
            convert(problem.P) if use_dense else symmetric_csc(problem.P),
            problem.q.copy(),
            *((convert(G), h.copy()) if len(h) else (None, None)),
            *((convert(A), b.copy()) if len(b) else (None, None)),
            **bounds,
        )

        with GLOBAL_STATE, warnings.catch_warnings():
            # It warns of what the status already says.
            warnings.filterwarnings("ignore", module=r"qpsolvers\.|osqp\.")
            start = time.perf_counter()
            answer = qpsolvers.solve_problem(model, self.solver, **options)
            seconds = time.perf_counter() - start

        info = answer.extras.get("info", answer.extras)
        native = _read_verdict(info) or ("found" if answer.found else "not found")
        forward_interrupt(native)
        words = native.lower().replace("_", " ")
        failure = next((STATUSES[word] for word in STATUSES if word in words), Status.FAILED)
        status = Status.OPTIMAL if answer.found else failure
        iterations = _count_iterations(info)
        if answer.x is None or (rows and answer.z is None):
            return Result(status, native, solve_time=seconds, iterations=iterations)
        z = np.concatenate([answer.y if len(b) else [], answer.z[:rows] if rows else []])
        return Result(status, native, np.array(answer.x), z, seconds, iterations)


def _read_verdict(info: object) -> str:
    """The solver's own words, or "" where qpsolvers drops them."""
    if isinstance(info, dict):
        return str(info.get("status", info.get("infostring", "")))
    status = getattr(info, "status", "")
    return str(getattr(status, "name", status))


def _count_iterations(info: object) -> int | None:
    """None for Clarabel, DAQP and HiGHS, whose counts qpsolvers drops."""
    if isinstance(info, dict):
        count = info.get("iter", info.get("iterations"))
    else:
        count = getattr(info, "iter", None)
    # quadprog gives a pair: its iterations, and the constraints that it dropped.
    return None if count is None else int(np.ravel(count)[0])
