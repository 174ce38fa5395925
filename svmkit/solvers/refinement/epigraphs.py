"""The cheapest refinement: raising the variables that stand for norms until their cones hold.

An interior-point solver often leaves a point that is optimal in every respect, but for cones that
it misses by its tolerance.
"""

import numpy as np

from svmkit.base.linalg.matrices import find_rows, group_max
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem


def raise_epigraphs(problem: Problem, iterate: ConicIterate) -> ConicIterate:
    """Only variables with a cost move, and only if all they do is loosen the limits of cones."""
    rows, n = problem.constraints, problem.n_variables
    # Most entries are the rows' features, in columns that have no cost.
    entries = np.flatnonzero((problem.q != 0)[problem.A.indices])
    row = find_rows(problem.A, entries)
    column, value = problem.A.indices[entries], problem.A.data[entries]
    loosens = -value * rows.axes[row] * problem.q[column] > 0
    is_epigraph = np.bincount(column[~loosens], minlength=n) == 0
    shortfall = np.maximum(-rows.measure_room(problem.b - problem.A @ iterate.x), 0.0)[rows.leaders]
    needed = np.abs(shortfall * rows.axes)[row[loosens]] / np.abs(value[loosens])
    move = group_max(column[loosens], needed, n) * is_epigraph * np.sign(problem.q)
    return ConicIterate(np.clip(iterate.x + move, problem.lb, problem.ub), iterate.z)
