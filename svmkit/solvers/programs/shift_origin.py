"""Solves a program whose objective may be swamped by a few terms, as `find_swamp` says.

If the gap is too large beside the other terms, the origin of the swamping variables moves to their
values. That takes their terms out of the objective as a constant, and the problem is solved again.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.linalg.matrices import find_rows, magnitudes, max_abs
from svmkit.base.types import TINY, Array
from svmkit.conic.bound import Bounding
from svmkit.conic.checks.residuals import OBJECTIVE_ROUNDING, find_costed, sum_objective_terms
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Solution, Status
from svmkit.risk.certificate.swamping import Swamp, find_swamp, measure_size
from svmkit.solvers.conic.solve import solve_to_verdict
from svmkit.solvers.interface import Context
from svmkit.solvers.programs.far_sides import allow_for_far_sides

# Solvers cope with swamping up to this factor, so less does not explain why they missed.
_HARD_TO_SOLVE = 1e3
# From the right origin the first call or two succeed, so more would only delay the other origins.
_CALLS_ON_A_GUESS = 2
# Each move of the origin gains several digits, and float64 has 16.
_MOST_MOVES = 4
# A point that misses its rows by less than this share of their terms is feasible.
_FEASIBLE_MISS = 1e-7


@dataclass(frozen=True)
class NetSolution:
    """A solution, and what swamps its objective, if anything does.

    Its residuals set the gap against `excess` times the size that counts, and `net_gap` is the
    gap as a share of that size itself.
    """

    solution: Solution
    swamp: Swamp | None = None
    excess: float = 0.0
    net_gap: float = 0.0

    @property
    def error(self) -> float:
        return max(self.solution.residuals.worst, self.net_gap, self.net_dual_residual)

    @property
    def net_dual_residual(self) -> float:
        """The dual residual beside the small costs alone, squared so that it acts as a gap."""
        if self.swamp is None:
            return 0.0
        costs, swamps = np.abs(self.solution.problem.q), self.swamp.variables
        ratio = max_abs(costs[swamps]) / (max_abs(costs[~swamps]) or np.inf)
        return (self.solution.residuals.dual * ratio) ** 2


def judge_net(problem: Problem, moved: Solution, origin: Array | float = 0.0) -> NetSolution:
    """`moved` solves the problem with its variables measured from `origin`."""
    if moved.x is None:
        return NetSolution(moved)
    x = np.clip(origin + moved.x, problem.lb, problem.ub)
    solution = replace(moved, problem=problem, x=x)
    swamp = find_swamp(problem, *solution.point())
    if swamp is None and not np.any(origin):
        return NetSolution(solution)
    # A wrong origin adds a constant of its own, which must not loosen the gap either.
    counted = max(swamp.rest if swamp else measure_size(problem, x), TINY)
    size = measure_size(moved.problem, moved.x)
    # The residuals report a gap of 0 when it is lost in rounding, which may hide the rest.
    gap = moved.residuals.gap * size or _estimate_rounding(moved)
    return NetSolution(solution, swamp, size / counted, gap / counted)


def solve_net(
    problem: Problem, backend: Backend, context: Context, accepts: Callable[[NetSolution], bool]
) -> NetSolution:
    """`solve_to_verdict`, for a problem whose answer must get the model right.

    The search also ends at an answer that misses the residuals' check, if the caller `accepts` it.
    """
    search, tries = _OriginSearch(problem, backend, context, accepts), []
    for found in search.try_origins():
        tries.append(found)
        if found.error <= context.tol or context.deadline.passed:
            break
        if found.solution.x is not None and accepts(found):
            return found
    best = min(tries, key=lambda found: found.error)
    swamp = next((found.swamp for found in (best, *tries) if found.swamp), None)
    if swamp and best.error > context.tol:
        is_only_miss = best.solution.residuals.worst <= context.tol
        if is_only_miss or swamp.ratio > _HARD_TO_SOLVE:
            context.causes.append(swamp.describe(problem))
    return best


def solve_from_offsets(
    problem: Problem,
    found: NetSolution,
    backend: Backend,
    context: Context,
    accepts: Callable[[NetSolution], bool],
) -> NetSolution:
    """Solve again, with the variables that cost nothing measured from their values in `found`.

    Residuals are relative to a row's terms, so a huge intercept excuses misses that slacks pay for.
    """
    origin = np.where(find_costed(problem), 0.0, found.solution.point()[0])
    return _OriginSearch(problem, backend, context, accepts).solve_from(origin, ends_early=False)


@dataclass(frozen=True)
class _OriginSearch:
    problem: Problem
    backend: Backend
    context: Context
    accepts: Callable[[NetSolution], bool]

    def try_origins(self) -> Iterator[NetSolution]:
        """From 0, then from each answer's swamping variables, and last from 0 with no early end.

        Where the sides show far targets, a try that allows for those comes before them all.
        """
        if guess := allow_for_far_sides(self.problem, self.backend, self.context.deadline):
            ahead = self.solve_from(
                guess.origin, ends_early=True, most_calls=_CALLS_ON_A_GUESS, units=guess.units
            )
            if ahead.solution.x is not None:
                yield ahead
        zero = np.zeros(self.problem.n_variables)
        yield (first := self.solve_from(zero, ends_early=True))
        found = first
        for _ in range(_MOST_MOVES):
            if found.swamp is None or found.excess <= 1:
                break
            origin = np.where(found.swamp.variables, found.solution.point()[0], 0.0)
            found = self.solve_from(origin, ends_early=True)
            if found.solution.x is not None:
                yield found
        if first.excess > _HARD_TO_SOLVE and first.solution.status != Status.OPTIMAL:
            yield self.solve_from(zero, ends_early=False)

    def solve_from(
        self,
        origin: Array,
        *,
        ends_early: bool,
        most_calls: float = np.inf,
        units: Array | None = None,
    ) -> NetSolution:
        """With `ends_early`, the search ends at an answer that calls for another origin."""
        problem, last_call = self.problem, len(self.context.attempts) + most_calls

        def stops_at(moved: Solution) -> bool:
            if len(self.context.attempts) > last_call:
                return True
            found = judge_net(problem, moved, origin)
            return (ends_early and found.excess > _HARD_TO_SOLVE) or self.accepts(found)

        posed = _move_origin(problem, origin) if origin.any() else problem
        moved = solve_to_verdict(
            posed,
            self.backend,
            self.context,
            stops_at,
            size=_measure_at_zero(posed),
            first_units=units,
        )
        return judge_net(problem, moved, origin)


def _estimate_rounding(solution: Solution) -> float:
    problem, (x, z) = solution.problem, map(np.abs, solution.point())
    slopes = np.abs(problem.q) + magnitudes(problem.P) @ x + magnitudes(problem.A).T @ z
    return OBJECTIVE_ROUNDING * float(x @ slopes)


def _measure_at_zero(problem: Problem) -> float | None:
    """The objective at w = 0, if slacks and names make that feasible. An optimum costs no more.

    A name is a free variable that occurs only in one equality, as cvxpy gives one to each residual
    that is squared. The size caps the units of w, which a kernel's faint columns would make huge.
    """
    A, k = problem.A, problem.n_equalities
    is_name = np.bincount(A.indices, minlength=problem.n_variables) == 1
    is_name &= np.isinf(problem.lb) & np.isinf(problem.ub)
    if problem.has_variable("w"):
        is_name[problem.variable("w").span] = False
    entries = np.flatnonzero(is_name[A.indices[: A.indptr[k]]])
    # Of several in a row, such as the last weight on a triangular factor, the boldest is the name.
    entries = entries[np.argsort(-np.abs(A.data[entries]), kind="stable")]
    named, first = np.unique(find_rows(A, entries), return_index=True)
    entries, rest = entries[first], problem
    if len(named):
        kept = ~np.isin(np.arange(len(problem.b)), named)
        constraints = problem.constraints.select(kept)
        rest = replace(
            problem, A=A[np.flatnonzero(kept)], b=problem.b[kept], constraints=constraints
        )
    bounding = Bounding(rest)
    x = bounding.raise_slacks(np.clip(0.0, problem.lb, problem.ub))
    is_feasible = bounding.measure_violation(x) <= _FEASIBLE_MISS
    x[A.indices[entries]] = (problem.b - A @ x)[named] / A.data[entries]
    return (sum_objective_terms(problem, x) or None) if is_feasible else None


def _move_origin(problem: Problem, origin: Array) -> Problem:
    """The problem in x - origin, less the constant."""
    return replace(
        problem,
        q=problem.q + problem.P @ origin,
        b=problem.b - problem.A @ origin,
        lb=problem.lb - origin,
        ub=problem.ub - origin,
        constant=0.0,
    )
