"""CVXPY, with any solver that it has installed."""

import time
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from math import inf

import numpy as np

from svmkit.backends.base import GLOBAL_STATE, Report, Result, Settings
from svmkit.backends.cvxpy_integers import BOUNDS, LADDERS, SCIP_LIMITS, call_scip
from svmkit.backends.front_end import FrontEnd, forward_interrupt
from svmkit.base.deadline import Deadline
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.conic.formats.cvxpy_size import CvxpySize
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status

STATUSES = {
    "optimal": Status.OPTIMAL,
    "optimal_inaccurate": Status.INACCURATE,
    "infeasible": Status.INFEASIBLE,
    "infeasible_inaccurate": Status.INFEASIBLE,
    "infeasible_or_unbounded": Status.INFEASIBLE,
    "unbounded": Status.UNBOUNDED,
    "unbounded_inaccurate": Status.UNBOUNDED,
    "user_limit": Status.LIMIT,
}
# A solver takes a kind of cone if cvxpy lists one of these classes among its constraints.
CONES = {"SOCP": {"SOC"}, "EXP": {"ExpCone"}, "POW": {"PowCone3D"}, "SDP": {"PSD", "SvecPSD"}}
# Seconds. A time limit below the second ends a search about as soon as a user would.
_SHORT_SEARCH, _LONG_SEARCH = 1.0, 10.0

# cvxpy hands these solvers only some settings, and drops any other without a word.
_PASSED_ON = {
    "daqp": (
        *("cycle_tol", "dual_tol", "eps_prox", "eta_prox", "fval_bound", "iter_limit"),
        *("pivot_tol", "primal_tol", "progress_tol", "zero_tol"),
    ),
    "proxqp": ("backend", "eps_abs", "eps_rel", "max_iter", "mu_eq", "mu_in", "rho", "verbose"),
}


class CVXPY(FrontEnd):
    """Any solver that cvxpy has installed. Its name is "cvxpy", or for example "cvxpy:scs".

    The kinds of problem that it takes are those of the solver.

    Args:
        solver: One of `CVXPY.installed()`. None means Clarabel.
        **settings: That solver's own options.

    Raises:
        DataError: If the solver is not installed, or its options can be listed and lack a setting.

    Examples:
        >>> import svmkit
        >>> backend = svmkit.backends.CVXPY("scs", max_iters=5000)
        >>> svmkit.solve(svmkit.Problem.qp([[2]], [-6], ub=1), backend).x.round(3)
        array([1.])
    """

    name = package = "cvxpy"
    default_solver = "clarabel"
    kinds = frozenset({"LP", "QP", *CONES})

    def __init__(self, solver: str | None = None, **settings: object) -> None:
        super().__init__(solver, **settings)
        if solver is not None:
            self.kinds = _find_kinds(self.solver.upper())
            self.integer_kinds = _find_integer_kinds(self.solver.upper())
            self.integer_ladder = LADDERS.get(self.solver, ({},))

    @classmethod
    def installed(cls) -> list[str]:
        import cvxpy

        return [name.lower() for name in cvxpy.installed_solvers()]

    @property
    def is_dense(self) -> bool:
        return self.solver in ("daqp", "proxqp")

    def options(self) -> Collection[str] | None:
        return _PASSED_ON.get(self.solver) or super().options()

    def search(
        self, problem: Problem, settings: Settings, deadline: Deadline, report: Report | None
    ) -> Result:
        def call(deadline: Deadline) -> Result:
            # cvxpy takes entries out of nested settings.
            run = partial(self.call_library, problem, report=report)
            return self._call_within(deadline, deepcopy(settings), run)

        if self.solver != "highs" or report is None or (deadline.remaining or inf) < _LONG_SEARCH:
            return call(deadline)
        # HiGHS is deaf to Ctrl-C, so a search that is long begins again in a child process.
        if (result := call(Deadline(_SHORT_SEARCH))).status != Status.LIMIT:
            return result
        with Deadline().enforced():
            return call_stoppably(inf, self.search, problem, settings, deadline, None)

    def call_library(
        self, problem: Problem, options: dict[str, object], report: Report | None = None
    ) -> Result:
        from svmkit.conic.formats.to_cvxpy import as_solver_input

        verbose = options.pop("verbose", False)
        if self.solver == "osqp":
            # OSQP's own default. cvxpy turns polishing on, which prints when no row is active.
            options.setdefault("polishing", False)
        # cvxpy numbers its objects from an unguarded global counter.
        with GLOBAL_STATE:
            factored = not _takes_quadratic_cost(self.solver.upper(), problem)
            model, x, rows = as_solver_input(problem, factored=factored)
            data, chain, inverse = model.get_problem_data(
                self.solver.upper(),
                canon_backend=CvxpySize.of(model).choose_canon_backend(),
                solver_opts=options,
            )
        # Its routes to cvxopt and GLPK edit global options; OSQP and SCS swap a signal handler.
        with nullcontext() if self.solver == "clarabel" else GLOBAL_STATE:
            start = time.perf_counter()
            if report and self.solver == "scip":
                raw = call_scip(data, bool(verbose), options, report)
            else:
                raw = chain.solve_via_data(model, data, False, verbose, options)
            seconds = time.perf_counter() - start
        forward_interrupt(raw.get("info") if isinstance(raw, dict) else getattr(raw, "info", ""))

        # Problem.solve would do the same, and warn of what the status already says.
        answer = chain.invert(raw, inverse)
        status = STATUSES.get(answer.status, Status.FAILED)
        if self.solver == "scip" and raw["scip_status"] in SCIP_LIMITS:
            status = Status.LIMIT
        # Gurobi counts in floats.
        count = answer.attr.get("num_iters")
        iterations = None if count is None else int(count)
        if x.id not in answer.primal_vars:
            return Result(status, answer.status, solve_time=seconds, iterations=iterations)
        point = np.ravel(answer.primal_vars[x.id])
        if problem.integer is not None:
            # Of any other solver, only the word "optimal" is known.
            bound = answer.opt_val if status == Status.OPTIMAL else -np.inf
            if read_bound := BOUNDS.get(self.solver):
                bound = read_bound(answer.attr["solver_specific_stats"])
            return Result(status, answer.status, point, None, seconds, iterations, float(bound))
        # The routes to mixed-integer solvers, such as GLPK_MI, bring back no multipliers.
        z = np.empty(len(problem.b)) if answer.dual_vars else None
        if z is not None:
            for index, constraint, read_dual in rows:
                z[index] = read_dual(answer.dual_vars[constraint.id])
        return Result(status, answer.status, point, z, seconds, iterations)


def _takes_quadratic_cost(solver: str, problem: Problem) -> bool:
    from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

    if solver in SOLVER_MAP_QP and not problem.cone_batches:
        return True
    return solver in SOLVER_MAP_CONIC and SOLVER_MAP_CONIC[solver].supports_quad_obj()


def _find_kinds(solver: str) -> frozenset[str]:
    from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

    taken = SOLVER_MAP_CONIC[solver].SUPPORTED_CONSTRAINTS if solver in SOLVER_MAP_CONIC else ()
    cones = _find_cones(taken)
    takes_qp = solver in SOLVER_MAP_QP or "SOCP" in cones
    return frozenset({"LP", "QP", *cones} if takes_qp else {"LP"})


def _find_integer_kinds(solver: str) -> frozenset[str]:
    from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

    conic, quadratic = SOLVER_MAP_CONIC.get(solver), SOLVER_MAP_QP.get(solver)
    kinds = {"LP", "QP"} if quadratic is not None and quadratic.MIP_CAPABLE else set()
    if conic is not None and conic.MIP_CAPABLE:
        taken = getattr(conic, "MI_SUPPORTED_CONSTRAINTS", conic.SUPPORTED_CONSTRAINTS)
        cones = _find_cones(taken)
        kinds |= {"LP", *cones, *["QP"] * ("SOCP" in cones)}
    return frozenset(kinds)


def _find_cones(constraints: Iterable[type]) -> set[str]:
    names = {constraint.__name__ for constraint in constraints}
    return {kind for kind, classes in CONES.items() if names & classes}
