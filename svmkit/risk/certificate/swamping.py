"""A program whose objective is swamped by a few terms, such as the loss of a far target.

A gap that is small beside those terms says nothing of the model, so it is set against the rest.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.linalg.matrices import magnitudes, max_abs
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import find_costed
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.units import guess_typical_units

# A term counts towards the rest of the objective up to this many times a typical term.
_LARGEST_TERM = 100.0
# Terms are never all alike, so the objective is swamped only from this many times the rest.
_SWAMPED_RATIO = 10.0
# A variable below this share of its unit is a solver's way to say 0.
_SOLVER_ZERO = 1e-7
# A row or a curvature with less than this share of the objective at stake has no say in it.
_STRONG = 1e-5


@dataclass(frozen=True)
class Swamp:
    """The terms of `variables` (a mask) make the objective `ratio` times as large as the `rest`."""

    variables: Array
    rest: float
    ratio: float

    def describe(self, problem: Problem) -> str:
        blocks = [repr(b.name) for b in problem.variables if self.variables[b.span].any()]
        return (
            f"The objective is about {self.ratio:.0e} times the part that decides the model, "
            f"through {self.variables.sum():,} of the variables in {', '.join(blocks)}. Bring "
            "far targets nearer, or lower the largest weights or costs."
        )


def find_swamp(problem: Problem, x: Array, z: Array) -> Swamp | None:
    terms, size = _measure_terms(problem, x, z), measure_size(problem, x)

    def cap_terms(noise: Array | float) -> tuple[float, float]:
        largest = _LARGEST_TERM * _find_typical_term(problem, terms, np.abs(x) > noise)
        return largest, float(np.minimum(terms, largest).sum())

    # Noise makes the typical term smaller, so the expensive units are needed only if this fails.
    if size <= _SWAMPED_RATIO * cap_terms(0.0)[1]:
        return None
    noise = _SOLVER_ZERO * guess_typical_units(problem)
    largest, rest = cap_terms(noise)
    if not size > _SWAMPED_RATIO * rest > 0 or _large_terms_decide_w(problem, x, z, noise):
        return None
    return Swamp(terms > largest, rest, size / rest)


def measure_net_gap(problem: Problem, x: Array, z: Array, distance: float, tol: float) -> float:
    """The `distance` from the optimum beside all but the terms that swamp; 0 if none do."""
    if problem.has_variable("w"):
        # No constant hides in the penalty, so a distance that is small beside it needs no search.
        span = problem.variable("w").span
        if distance <= tol * float(x[span] @ (problem.P @ x)[span]) / 2:
            return 0.0
    return distance / swamp.rest if (swamp := find_swamp(problem, x, z)) else 0.0


def measure_size(problem: Problem, x: Array) -> float:
    """The objective without its constant, which is the most that residuals set the gap against."""
    return abs(replace(problem, constant=0.0).objective(x))


def _measure_terms(problem: Problem, x: Array, z: Array) -> Array:
    """What each variable adds to the objective, by its own cost or through a row that sums it."""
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


def _large_terms_decide_w(problem: Problem, x: Array, z: Array, noise: Array) -> bool:
    """Whether the rows with a say in the objective are as many as the variables left to settle.

    Then the small terms are a mere tie-break, as is the penalty at a large C.
    """
    A, size = magnitudes(problem.A), measure_size(problem, x)
    stakes = np.abs(z) * (A @ np.abs(x))
    is_strong = stakes > _STRONG * max(size, max_abs(stakes))
    is_met = A.T @ is_strong.astype(np.float64) > 0
    is_open = is_met & (np.minimum(x - problem.lb, problem.ub - x) > noise)
    if problem.has_variable("w") and not is_met[span := problem.variable("w").span].any():
        # Rows of zeros, or none, leave all of w to the small terms.
        return bool((problem.curvature * x**2 > _STRONG * size)[span].all())
    is_open &= problem.curvature * x**2 <= _STRONG * size
    return bool(is_strong.sum() >= is_open.sum())
