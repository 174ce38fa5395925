"""Where to measure a program's variables from if a few sides are far, as an outlier's target is.

In units that cover a far side a solver cannot see the other rows, and so even its answer fails to
show which variables swamp them. This guess is therefore made before the first solve.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.deadline import Deadline
from svmkit.base.linalg.matrices import group_max, scale_matrix
from svmkit.base.types import TINY, Array
from svmkit.conic.cost import MOST_LOCAL_ROWS, label_parts
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.far_limits import measure_room_at_origin
from svmkit.conic.scaling.units import guess_plausible_units
from svmkit.conic.solution import Status
from svmkit.solvers.conic.solve import solve_to_verdict
from svmkit.solvers.interface import Context

# A side of this many times the median is far. Nearer ones need no help before the first solve.
_FAR_SIDE = 1e5
# A solver resolves values that are within this factor of each other.
_LIKE_SIZE = 1e3


class FarGuess(NamedTuple):
    """An origin for the variables, and their units if those are known."""

    origin: Array
    units: Array | None = None


def allow_for_far_sides(problem: Problem, backend: Backend, deadline: Deadline) -> FarGuess | None:
    """From the least costly values that the far rows' own variables have if all others are 0."""
    origin, sides = np.zeros(problem.n_variables), np.abs(problem.b[problem.b != 0])
    least = _FAR_SIDE * float(np.median(sides)) if len(sides) else np.inf
    if not (is_far := np.abs(problem.b) > least).any():
        return None
    for part, columns in _list_far_parts(problem, least):
        alone = solve_to_verdict(part, backend, Context(deadline=deadline))
        if alone.status != Status.OPTIMAL:
            return None
        x = alone.point()[0]
        origin += np.where(columns & (np.abs(x) > least / _LIKE_SIZE), x, 0.0)
    if not origin.any():
        return None
    if not (problem.P @ origin).any():
        return FarGuess(origin)
    # Under a squared loss the far targets pull every variable out to their own scale.
    units = next(guess_plausible_units(replace(problem, b=problem.b * is_far)))
    return FarGuess(np.zeros(len(origin)), units)


def _list_far_parts(problem: Problem, least: float) -> Iterator[tuple[Problem, Array]]:
    """Problems on the rows that 0 misses by over `least`, each with a mask of its variables.

    They include the rows that local variables tie to these. Sides of like size share a problem.
    """
    A, m = problem.A, len(problem.b)
    demands = -measure_room_at_origin(problem)[:m]
    far = demands > least
    is_local = np.bincount(A.indices, minlength=problem.n_variables) <= MOST_LOCAL_ROWS
    if problem.has_variable("w"):
        is_local[problem.variable("w").span] = False
    labels = label_parts(problem, is_local)
    largest = group_max(labels[:m], np.where(far, demands, 0.0), len(labels))
    ranks = np.floor(np.log(np.maximum(largest / least, TINY)) / np.log(_LIKE_SIZE))
    for rank in np.unique(ranks[largest > 0]):
        rows = (ranks[labels[:m]] == rank)[problem.constraints.leaders]
        columns = ranks[labels[m:]] == rank
        own = scale_matrix(A[np.flatnonzero(rows)], np.ones(rows.sum()), columns * 1.0)
        own.eliminate_zeros()
        part = replace(
            problem,
            q=problem.q * columns,
            A=own,
            b=problem.b[rows],
            lb=np.where(columns, problem.lb, 0.0),
            ub=np.where(columns, problem.ub, 0.0),
            constraints=problem.constraints.select(rows),
        )
        yield part, columns
