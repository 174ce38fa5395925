"""Calling a backend on a problem just as it was given, and judging the point that comes back."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from svmkit.base.deadline import OutOfTime
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import solver_error
from svmkit.conic.cost import estimate_seconds
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Status
from svmkit.solvers.conic.calling import Calling
from svmkit.solvers.conic.residual_judge import certify_residuals, scale_for_point
from svmkit.solvers.interface import Context, Found, best_of, passes
from svmkit.solvers.refinement.polish import polish
from svmkit.solvers.solver_gap import credit_solver

# Polishing takes at most this share of a solve.
_POLISH_SHARE = 1 / 3


def call_unaided(
    calling: Calling,
    problem: Problem,
    context: Context,
    judge: Callable[[ConicIterate], Found],
    *,
    is_bounded: bool,
    improve: Callable[[Found], Found] | None = None,
) -> Found | None:
    """One call, and its point as `judge` finds it. The solver's gap is taken before `improve`.

    For `is_bounded`, see `credit_solver`.
    """
    if (found := next(calling.solve(problem, context))) is None:
        return None
    with np.errstate(all="ignore"):
        own = judge(found.iterate).credited(found)
    best = improve(own) if improve else own
    residual_error = solver_error(problem, *found.iterate)
    return credit_solver(best, own, residual_error, context, is_bounded=is_bounded)


def solve_as_given(
    problem: Problem, calling: Calling, units: Array, context: Context
) -> Iterator[ConicCandidate | None]:
    """One candidate for each of the backend's settings, so that svmkit solves all that it does.

    Solvers have their own scaling, which on a large sparse problem often beats svmkit's guess at
    the `units`, the expected magnitudes of the variables. The guess serves only to judge the point.
    """

    def judge(iterate: ConicIterate) -> ConicCandidate:
        return certify_residuals(problem, iterate, scale_for_point(problem, units, iterate.x))

    improve = partial(_polish_a_miss, problem, units, context)
    for settings in calling.backend.rungs():
        rung = replace(calling, settings=settings)
        yield call_unaided(rung, problem, context, judge, is_bounded=False, improve=improve)
        # Tighter settings help only a solver that has met the looser ones.
        if context.attempts[-1].status != Status.OPTIMAL or context.deadline.passed:
            return


def _polish_a_miss(
    problem: Problem, units: Array, context: Context, own: ConicCandidate
) -> ConicCandidate:
    """The solver's own point, polished only if it misses. The attempt notes both errors."""
    may_polish = context.refine and not problem.cone_batches and not context.deadline.passed
    if passes(own, context.tol) or not may_polish:
        return own
    polished, seconds = None, _POLISH_SHARE * estimate_seconds(problem)
    with suppress(OutOfTime, ChildProcessError):
        polished = call_stoppably(seconds, _polish, problem, units, own, context.tol)
    if polished is None:
        return own
    context.attempts[-1] = replace(context.attempts[-1], refined_error=polished.error)
    return polished if polished.error < own.error else own


def _polish(
    problem: Problem, units: Array, found: ConicCandidate, tol: float
) -> ConicCandidate | None:
    with np.errstate(all="ignore"):
        scaled = scale_for_point(problem, units, found.iterate.x)
        points = map(scaled.back, polish(scaled.problem, scaled.forward(found.iterate)))
        best = best_of((certify_residuals(problem, point, scaled) for point in points), tol)
    return best and best.credited(found).append_step("refined")
