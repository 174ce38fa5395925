"""A built problem whose objective is swamped by a few terms, such as the loss of a far target.

A gap that is small beside those terms says nothing of the model, so it is set against the rest.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.matrices import magnitudes, max_abs
from svmkit.base.types import TINY, Array
from svmkit.conic.problem import Problem
from svmkit.conic.residuals import OBJECTIVE_ROUNDING, find_costed
from svmkit.conic.solution import Solution
from svmkit.conic.units import guess_typical_units

HARD_TO_SOLVE = 1e3
"""Solvers cope with swamping up to this factor, so less does not explain why they missed."""

# A term counts towards the rest of the objective up to this many times a typical term.
_LARGEST_TERM = 100.0
# Terms are never all alike, so the objective is swamped only from this many times the rest.
_SWAMPED = 10.0
# A variable below this share of its unit is a solver's way to say 0.
_NOISE = 1e-7
# A row or a curvature with less than this share of the objective at stake has no say in it.
_STRONG = 1e-5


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
    counted = max(swamp.rest if swamp else _measure_objective(solution), TINY)
    size = _measure_objective(moved)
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
        terms, noise = _measure_terms(solution), _NOISE * guess_typical_units(problem)
        largest = _LARGEST_TERM * _find_typical_term(problem, terms, np.abs(x) > noise)
        rest, size = float(np.minimum(terms, largest).sum()), _measure_objective(solution)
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
    rest = (
        float(np.minimum(terms, _LARGEST_TERM * _find_lower_median(live)).sum())
        if len(live)
        else 0.0
    )
    return rest if terms.sum() > HARD_TO_SOLVE * rest else None


def _measure_objective(solution: Solution) -> float:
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


def _find_typical_term(problem: Problem, terms: Array, is_nonzero: Array) -> float:
    """The median term or, since most slacks may be 0, the least of the blocks' medians above 0."""
    is_live = (terms > 0) & is_nonzero
    if not is_live.any():
        return np.inf
    live = (terms[block.span][is_live[block.span]] for block in problem.variables)
    least = min(_find_lower_median(own) for own in live if len(own))
    return max(least, _find_lower_median(terms[find_costed(problem) | is_live]))


def _find_lower_median(values: Array) -> float:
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
