"""`solve`: a problem, a backend, and a status that has been verified."""

from dataclasses import replace

import numpy as np

from svmkit.backends.base import Backend
from svmkit.backends.registry import get_backend
from svmkit.backends.search import Search, Verdict
from svmkit.core.checks import check_number
from svmkit.core.errors import DataError, UnsupportedProblemError
from svmkit.core.limits import Deadline
from svmkit.core.matrices import largest
from svmkit.core.problem import Problem
from svmkit.core.rays import least_violation, steepest_ray
from svmkit.core.residuals import residuals
from svmkit.core.scaling import Scaled, scale
from svmkit.core.solution import Solution, Status
from svmkit.core.threads import single_blas_thread

# In scaled units, an auxiliary optimum beyond this is not rounding.
_DECISIVE = 1e-11


def solve(
    problem: Problem,
    backend: str | Backend = "auto",
    *,
    tol: float = 1e-6,
    time_limit: float | None = None,
) -> Solution:
    """Solve a problem. The status is optimal, infeasible or unbounded only if svmkit verified it.

    Optimal means that the relative residuals and gap, recomputed from the problem, are within
    `tol`. `solution.attempts` keeps what the solver itself said each time.
    """
    if not isinstance(problem, Problem):
        raise DataError(f"problem must be a Problem, not {type(problem).__name__}.")
    check_number("tol", tol, high=1.0)
    with single_blas_thread():
        return verified_solve(problem, get_backend(backend), tol, Deadline(time_limit))


def verified_solve(
    problem: Problem, backend: Backend, tol: float, deadline: Deadline, *, diagnose: bool = True
) -> Solution:
    """`solve` on checked arguments. Without `diagnose`, it looks for an optimum only."""
    if (problem.lb > problem.ub).any():
        return Solution(problem, Status.INFEASIBLE, backend=backend.name)
    search = Search(problem, backend, deadline, by_residuals, audit=True, anchor=True)
    status = None
    for count, attempt in enumerate(search):
        if search.passed(tol):
            status = Status.OPTIMAL
        elif diagnose and (attempt.status != Status.OPTIMAL or count):
            diagnose = False
            status = _diagnosis(problem, backend, deadline)
        if status is not None:
            break
    attempts = tuple(search.attempts)
    if status is None:
        stopped = deadline.passed or attempts[-1].status == Status.LIMIT
        status = Status.LIMIT if stopped else Status.INACCURATE if search.best else Status.FAILED
    if search.best is None or status in (Status.INFEASIBLE, Status.UNBOUNDED):
        return Solution(problem, status, backend=attempts[-1].backend, attempts=attempts)
    return replace(search.best.answer, status=status, attempts=attempts)


def by_residuals(solution: Solution, scaled: Scaled) -> Verdict[Solution]:
    posed = scaled.problem
    x, z = scaled.forward(*solution.point())
    found = residuals(posed, x, z)
    if found.worst > 1e-12:
        # An optimum of exactly 0 passes a relative test only with exact zeros.
        tidy_x = np.clip(x * (np.abs(x) > 1e-13 * max(largest(x), 1.0)), posed.lb, posed.ub)
        tidy_z = z if largest(z) > 1e-9 else np.zeros_like(z)
        if (tidy := residuals(posed, tidy_x, tidy_z)).worst < found.worst:
            x, z, found = tidy_x, tidy_z, tidy
    size = (np.abs(posed.q) @ np.abs(x) + x @ (posed.P @ x) / 2) / scaled.factor
    x, z = scaled.back(x, z)
    answer = replace(solution, x=x, z=z, residuals=found)
    return Verdict(found.worst, answer, solution.problem.objective(x), float(size))


def _diagnosis(problem: Problem, backend: Backend, deadline: Deadline) -> Status | None:
    """Infeasible or unbounded, where the verified optimum of an auxiliary problem shows it."""
    posed = scale(problem, {}, None).problem

    def optimum(auxiliary: Problem) -> float:
        try:
            solution = verified_solve(auxiliary, backend, 1e-6, deadline, diagnose=False)
        except UnsupportedProblemError:
            return np.nan
        if solution.status != Status.OPTIMAL or solution.x is None:
            return np.nan
        value = auxiliary.objective(solution.x)
        return value if abs(value) > _DECISIVE else 0.0

    cones = "SOCP" in backend.kinds
    violation = optimum(least_violation(posed, relax_cones=cones))
    if violation > 0:
        return Status.INFEASIBLE
    if violation == 0 and posed.q.any() and optimum(steepest_ray(posed)) < 0:
        return Status.UNBOUNDED
    return None
