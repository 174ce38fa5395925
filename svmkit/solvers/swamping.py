"""A built problem whose objective is swamped by a few terms, such as the loss of a far target.

A gap that is small beside those terms says nothing of the model, so it is set against the rest.
If it is too large for that, the origin of the swamping variables moves to their values. That takes
their terms out of the objective as a constant, and the problem is solved again.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.matrices import magnitudes, max_abs
from svmkit.base.types import TINY, Array
from svmkit.conic.bound import Bounding
from svmkit.conic.problem import Problem
from svmkit.conic.residuals import OBJECTIVE_ROUNDING, find_costed, sum_objective_terms
from svmkit.conic.solution import Solution, Status
from svmkit.conic.units import typical_units
from svmkit.solvers.interface import Context
from svmkit.solvers.verdict import solve_to_verdict

# A term counts towards the rest of the objective up to this many times a typical term.
_LARGEST_TERM = 100.0
# Terms are never all alike, so the objective is swamped only from this many times the rest.
_SWAMPED = 10.0
# Solvers can spare this factor, so a smaller one does not explain why they missed.
_HARD_TO_SOLVE = 1e3
# A variable below this share of its unit is a solver's way to say 0.
_NOISE = 1e-7
# A row or a curvature with less than this share of the objective at stake has no say in it.
_STRONG = 1e-5
# Each move of the origin gains several digits, and float64 has 16.
_MOST_MOVES = 4


@dataclass(frozen=True)
class NetSolution:
    """A solution, and what swamps its objective, if anything does.

    Its residuals set the gap against `excess` times the size that counts, and `net_gap` is the
    gap as a share of that size itself.
    """

    solution: Solution
    swamp: "_Swamp | None" = None
    excess: float = 0.0
    net_gap: float = 0.0

    @property
    def error(self) -> float:
        return max(self.solution.residuals.worst, self.net_gap)


def solve_net(
    problem: Problem, backend: Backend, context: Context, accepts: Callable[[NetSolution], bool]
) -> NetSolution:
    """`solve_to_verdict`, for a problem whose answer must get the model right.

    The search also ends at an answer that misses the residuals' check, if the caller `accepts` it.
    """
    search, tries = _Search(problem, backend, context, accepts), []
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


@dataclass(frozen=True)
class _Search:
    problem: Problem
    backend: Backend
    context: Context
    accepts: Callable[[NetSolution], bool]

    def try_origins(self) -> Iterator[NetSolution]:
        """From 0, then from each answer's swamping variables, and last from 0 with no early end."""
        zero = np.zeros(self.problem.n_variables)
        yield (first := self._solve_from(zero, ends_early=True))
        found = first
        for _ in range(_MOST_MOVES):
            if found.swamp is None or found.excess <= 1:
                break
            origin = np.where(found.swamp.variables, found.solution.point()[0], 0.0)
            found = self._solve_from(origin, ends_early=True)
            if found.solution.x is not None:
                yield found
        if first.excess > _HARD_TO_SOLVE and first.solution.status != Status.OPTIMAL:
            yield self._solve_from(zero, ends_early=False)

    def _solve_from(self, origin: Array, *, ends_early: bool) -> NetSolution:
        """With `ends_early`, the search ends at an answer that calls for another origin."""
        problem = self.problem

        def stops_at(moved: Solution) -> bool:
            found = judge_net(problem, moved, origin)
            return (ends_early and found.excess > _HARD_TO_SOLVE) or self.accepts(found)

        posed = _move_origin(problem, origin) if origin.any() else problem
        moved = solve_to_verdict(
            posed, self.backend, self.context, stops_at, size=_measure_at_zero(posed)
        )
        return judge_net(problem, moved, origin)


def _measure_at_zero(problem: Problem) -> float | None:
    """The objective at w = 0, if the slacks alone make that feasible. An optimum costs no more."""
    bounding = Bounding(problem)
    x = bounding.raise_slacks(np.clip(0.0, problem.lb, problem.ub))
    is_feasible = bounding.measure_violation(x) <= _NOISE
    return (sum_objective_terms(problem, x) or None) if is_feasible else None


def judge_net(problem: Problem, moved: Solution, origin: Array | float = 0.0) -> NetSolution:
    """`moved` solves the problem with its variables measured from `origin`."""
    if moved.x is None:
        return NetSolution(moved)
    x = np.clip(origin + moved.x, problem.lb, problem.ub)
    solution = replace(moved, problem=problem, x=x)
    swamp = _Swamp.find(solution)
    if swamp is None and not np.any(origin):
        return NetSolution(solution)
    # A wrong origin adds a constant of its own, which must not loosen the gap either.
    counted = max(swamp.rest if swamp else _objective_size(solution), TINY)
    size = _objective_size(moved)
    # The residuals report a gap of 0 when it is lost in rounding, which may hide the rest.
    gap = moved.residuals.gap * size or _estimate_rounding(moved)
    return NetSolution(solution, swamp, size / counted, gap / counted)


@dataclass(frozen=True)
class _Swamp:
    """The terms of `variables` (a mask) make the objective `ratio` times as large as the `rest`."""

    variables: Array
    rest: float
    ratio: float

    @staticmethod
    def find(solution: Solution) -> "_Swamp | None":
        problem, x = solution.problem, solution.point()[0]
        terms, noise = _measure_terms(solution), _NOISE * typical_units(problem)
        largest = _LARGEST_TERM * _typical_term(problem, terms, np.abs(x) > noise)
        rest, size = float(np.minimum(terms, largest).sum()), _objective_size(solution)
        if not size > _SWAMPED * rest > 0 or _large_terms_decide_w(solution, size, noise):
            return None
        return _Swamp(terms > largest, rest, size / rest)

    def describe(self, problem: Problem) -> str:
        blocks = [repr(b.name) for b in problem.variables if self.variables[b.span].any()]
        return (
            f"The objective is about {self.ratio:.0e} times the part that decides the model, "
            f"through {self.variables.sum():,} of the variables in {', '.join(blocks)}. Bring "
            "far targets nearer, or lower the largest weights or costs."
        )


def measure_rest(terms: Array) -> float | None:
    """The sum of an objective's terms without its few huge ones, if those swamp it."""
    live = terms[terms > _NOISE**2 * max_abs(terms)]
    rest = float(np.minimum(terms, _LARGEST_TERM * _lower_median(live)).sum()) if len(live) else 0.0
    return rest if terms.sum() > _HARD_TO_SOLVE * rest else None


def _objective_size(solution: Solution) -> float:
    """The most that the residuals set the gap against."""
    return abs(replace(solution.problem, constant=0.0).objective(solution.point()[0]))


def _estimate_rounding(solution: Solution) -> float:
    problem, (x, z) = solution.problem, map(np.abs, solution.point())
    slopes = np.abs(problem.q) + magnitudes(problem.P) @ x + magnitudes(problem.A).T @ z
    return OBJECTIVE_ROUNDING * float(x @ slopes)


def _measure_terms(solution: Solution) -> Array:
    """What each variable adds to the objective, by its own cost or through a row that sums it."""
    problem, (x, z) = solution.problem, solution.point()
    terms = np.abs(x * problem.q) + np.abs(x * (problem.P @ x)) / 2
    # The rows that push such a variable up balance those that charge for it, so each has half.
    indirect = np.abs(x) * (magnitudes(problem.A).T @ np.abs(z)) / 2
    has_cost = find_costed(problem)
    for block in problem.variables:
        if block.size > 1 and block.name != "w" and not has_cost[block.span].any():
            terms[block.span] = indirect[block.span]
    return np.asarray(terms)


def _typical_term(problem: Problem, terms: Array, is_nonzero: Array) -> float:
    """The median term or, since most slacks may be 0, the least of the blocks' medians above 0."""
    is_live = (terms > 0) & is_nonzero
    if not is_live.any():
        return np.inf
    live = (terms[block.span][is_live[block.span]] for block in problem.variables)
    least = min(_lower_median(own) for own in live if len(own))
    return max(least, _lower_median(terms[find_costed(problem) | is_live]))


def _lower_median(values: Array) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def _large_terms_decide_w(solution: Solution, size: float, noise: Array) -> bool:
    """Whether the rows with a say in the objective are as many as the variables left to settle.

    Then the small terms are a mere tie-break, as is the penalty at a large C.
    """
    problem, (x, z) = solution.problem, solution.point()
    A = magnitudes(problem.A)
    stakes = np.abs(z) * (A @ np.abs(x))
    is_strong = stakes > _STRONG * max(size, max_abs(stakes))
    is_open = A.T @ is_strong.astype(np.float64) > 0
    is_open &= np.minimum(x - problem.lb, problem.ub - x) > noise
    if not is_strong.any() and problem.has_variable("w"):
        is_open[problem.variable("w").span] = True
    is_open &= problem.curvature * x**2 <= _STRONG * size
    return bool(is_strong.sum() >= is_open.sum())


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
