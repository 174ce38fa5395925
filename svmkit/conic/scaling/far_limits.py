"""Limits so far from the expected x that a solver is better off without them.

Leaving them out only relaxes the problem, so an optimum that meets them anyway is the optimum. An
answer that runs into one shows that the units were too small, and by how much.

Arrays over "the limits" have an entry for each row of A, then for each ub, then for each lb. A
cone's entry is that of its first row.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.linalg.matrices import group_max, max_abs, row_of_entries
from svmkit.base.types import Array
from svmkit.conic.checks.proofs import FarkasRay
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Solution

_FAR = 1e5
"""Solvers lose about as many digits as a limit lies units away, and can spare five."""
# In a solver's answer, an entry below this share of the largest may stand for 0.
_ANSWER_NOISE = 1e-12


@dataclass(frozen=True)
class Relaxed:
    """`problem` has only the `rows` of `source` (a mask), and lacks the `far` limits."""

    source: Problem
    problem: Problem
    rows: Array
    far: Array

    def restore(self, solution: Solution) -> Solution:
        """As one of `source`, with multipliers of 0 for the rows that were left out."""

        def pad(z: Array) -> Array:
            padded = np.zeros(len(self.rows))
            padded[self.rows] = z
            return padded

        z, ray = solution.z, solution.ray
        ray = replace(ray, z=pad(ray.z)) if isinstance(ray, FarkasRay) else ray
        return replace(solution, problem=self.source, z=None if z is None else pad(z), ray=ray)

    def measure_step(self, direction: Array) -> float:
        """A multiple of `direction` up to which every far limit surely holds."""
        use = -self.source.constraints.measure_room(-(self.source.A @ direction))
        use = np.concatenate([use, direction, -direction])
        is_met = self.far & (use > 0)
        return float(
            (measure_room_at_origin(self.source)[is_met] / use[is_met]).min(initial=np.inf)
        )


def without_far_limits(problem: Problem, units: Array) -> Relaxed:
    """Leave out the limits that no x within _FAR units of 0 can reach."""
    m, room = len(problem.b), measure_room_at_origin(problem)
    far = (room / _FAR > measure_reaches(problem, units)) & np.isfinite(room)
    rows = ~far[problem.constraints.leaders]
    if not far.any():
        return Relaxed(problem, problem, rows, far)
    above, below = np.split(far[m:], 2)
    relaxed = replace(
        problem,
        A=problem.A[np.flatnonzero(rows)],
        b=problem.b[rows],
        lb=np.where(below, -np.inf, problem.lb),
        ub=np.where(above, np.inf, problem.ub),
        constraints=problem.constraints.select(rows),
    )
    return Relaxed(problem, relaxed, rows, far)


def measure_room_at_origin(problem: Problem) -> Array:
    """The slack of each limit at x = 0, negative where that point breaks it."""
    room = problem.constraints.measure_room(problem.b)
    room[: problem.n_equalities] = -np.abs(room[: problem.n_equalities])
    return np.concatenate([room, problem.ub, -problem.lb])


def measure_reaches(problem: Problem, units: Array) -> Array:
    """The most that a unit of one variable changes each limit's slack."""
    A = problem.A
    reach = group_max(row_of_entries(A), np.abs(A.data) * units[A.indices], len(problem.b))
    return np.concatenate([problem.constraints.pool(np.maximum, reach), units, units])


def widen_units(units: Array, direction: Array, step: float) -> Array:
    """Units that cover step · direction. Variables that do not move keep theirs."""
    moves = np.abs(direction) / units
    return np.where(
        moves > _ANSWER_NOISE * max_abs(moves), units * np.maximum(step * moves, 1.0), units
    )
