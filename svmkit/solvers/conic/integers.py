"""A problem with integers: a solver's search, and svmkit's check of what it found.

svmkit rounds the integers, fixes them, and solves the rest as any convex problem. The result must
meet the solver's bound. That bound is only the solver's word.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from svmkit.backends.auto import Auto
from svmkit.backends.base import Backend, Result, Settings
from svmkit.base.deadline import Deadline
from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.linalg.matrices import max_abs
from svmkit.conic.integers import find_big_m, fix_integers, relax
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Attempt, Solution, Status
from svmkit.solvers.conic.calling import guard
from svmkit.solvers.interface import Context

ROUTE = "integers"

NO_OBJECTIVE = 1e-9
"""Beside costs of size 1, a solver cannot tell a bound this near 0 from 0."""

# After a search that used up the time, the convex problem that checks it still gets these seconds.
_CHECK_SECONDS = 2.0
# A miss of the bound by less than this share may come from the solver's tolerances alone.
_NARROW_MISS = 1e-3

_SolveConvex = Callable[[Problem, Backend, Context], Solution]


def choose_searcher(backend: Backend, problem: Problem) -> Backend:
    """The backend that acts for the given one. Raises if it cannot take the problem."""
    searcher = backend.order(problem)[0]
    if not {*problem.kinds} <= searcher.integer_kinds:
        kinds = " and ".join(sorted(searcher.integer_kinds))
        takes = f"takes integers only in {kinds} problems" if kinds else "takes no integers"
        raise UnsupportedProblemError(
            f"{searcher.name} {takes}, and this {problem.kind} has {problem.n_integers:,}. "
            'The backend "auto" gives an LP to cvxpy:highs, and a QP or an SOCP to cvxpy:scip. '
            "A commercial solver is named as in cvxpy:gurobi."
        )
    return searcher


def extend(context: Context) -> Context:
    """With time to check a point, however late it came."""
    if (left := context.deadline.remaining) is None:
        return context
    return replace(context, deadline=Deadline(max(left, _CHECK_SECONDS)))


def solve_with_integers(
    problem: Problem, backend: Backend, context: Context, solve_convex: _SolveConvex
) -> Solution:
    """Its x is the best point with the solver's integers, and its z belongs to that problem."""
    searcher = choose_searcher(backend, problem)
    for rung in searcher.integer_ladder:
        result = _search(searcher, {**rung, **searcher.settings}, problem, context)
        answer = _check(problem, result, searcher, context, solve_convex)
        objective, bound = answer.objective or 0.0, answer.bound or 0.0
        is_narrow = abs(objective - bound) < _NARROW_MISS * abs(objective)
        if answer.status != Status.INACCURATE or not is_narrow:
            break
    return answer


def _check(
    problem: Problem,
    result: Result,
    searcher: Backend,
    context: Context,
    solve_convex: _SolveConvex,
) -> Solution:
    answer = Solution(problem, result.status, backend=searcher.name, route=(ROUTE,))
    # The check's own calls are not the solver's work.
    checking = replace(extend(context), attempts=[])
    if result.x is None:
        if result.status in (Status.INFEASIBLE, Status.UNBOUNDED):
            answer = _confirm(answer, result, solve_convex(relax(problem), Auto(), checking))
        return replace(answer, attempts=tuple(context.attempts))
    checked = solve_convex(fix_integers(problem, result.x), Auto(), checking)
    bound = problem.sign * (result.bound + problem.constant)
    status, note = Status.LIMIT if result.status == Status.LIMIT else Status.INACCURATE, ""
    if checked.status != Status.OPTIMAL:
        checked = Solution(problem, Status.FAILED)
        note = "With the solver's integers rounded and fixed, svmkit found no optimum."
    else:
        objective = checked.objective or 0.0
        if max(abs(objective), abs(bound)) <= NO_OBJECTIVE * min(_measure_cost(problem), 1.0):
            bound = objective
        if abs(objective - bound) <= context.tol * abs(objective):
            status = Status.OPTIMAL
        else:
            note = (
                f"With the solver's integers rounded and fixed, the objective is {objective:.7g}, "
                f"and the solver's bound is {bound:.7g}."
            )
    if note:
        note = f"{note} {find_big_m(problem, result.x)}".rstrip()
    return replace(
        answer,
        status=status,
        x=checked.x,
        z=checked.z,
        residuals=checked.residuals,
        attempts=tuple(context.attempts),
        bound=bound,
        note=note,
    )


def _measure_cost(problem: Problem) -> float:
    return max(max_abs(problem.q), max_abs(problem.curvature)) or 1.0


def _search(searcher: Backend, settings: Settings, problem: Problem, context: Context) -> Result:
    """Solvers' tolerances are absolute, so small costs are scaled up."""
    unit, began = min(_measure_cost(problem), 1.0), time.perf_counter()
    searching = f"{searcher.name} is searching over {problem.n_integers:,} integers"

    def report(gap: float) -> None:
        context.progress.update(f"{searching}: gap {gap:.2%}" if math.isfinite(gap) else searching)

    report(math.inf)
    scaled = replace(problem, P=problem.P / unit, q=problem.q / unit)
    result = guard(partial(searcher.search, scaled, settings, context.deadline, report))
    translation = max(time.perf_counter() - began - result.solve_time, 0.0)
    times = translation, result.solve_time
    context.attempts.append(Attempt(searcher.name, settings, result.status, result.native, *times))
    has_point = result.x is not None and np.shape(result.x) == problem.q.shape
    x = result.x if has_point and np.isfinite(np.asarray(result.x)).all() else None
    return replace(result, x=x, bound=unit * result.bound)


def _confirm(answer: Solution, result: Result, relaxed: Solution) -> Solution:
    """What can be said when the solver finds no optimum. Only a ray is a proof."""
    if relaxed.status == Status.INFEASIBLE:
        return replace(answer, status=Status.INFEASIBLE, ray=relaxed.ray)
    is_unbounded = relaxed.status == Status.UNBOUNDED
    said = f"{answer.backend} says that it is {result.native}"
    if is_unbounded != (result.status == Status.UNBOUNDED):
        note = f"{said}, and without its integers it is {relaxed.status}."
        return replace(answer, status=Status.FAILED, note=note)
    return replace(answer, note=f"{said}. With integers, svmkit has no proof of that.")
