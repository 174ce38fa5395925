"""The cheapest refinement: raising the variables that stand for norms until their cones hold.

An interior-point solver often leaves a point that is optimal in every respect, but for cones that
it misses by its tolerance.
"""

import numpy as np

from svmkit.base.linalg.matrices import group_max, row_of_entries
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem


def raise_epigraphs(problem: Problem, iterate: ConicIterate) -> ConicIterate:
    """Only variables with a cost move, and only if all they do is loosen the limits of cones."""
    A, rows, n = problem.A, problem.constraints, problem.n_variables
    row = row_of_entries(A)
    loosens = -A.data * rows.axes[row] * problem.q[A.indices] > 0
    is_epigraph = np.bincount(A.indices[~loosens], minlength=n) == 0
    shortfall = np.maximum(-rows.measure_room(problem.b - A @ iterate.x), 0.0)[rows.leaders]
    needed = np.abs(shortfall * rows.axes)[row[loosens]] / np.abs(A.data[loosens])
    move = group_max(A.indices[loosens], needed, n) * is_epigraph * np.sign(problem.q)
    return ConicIterate(np.clip(iterate.x + move, problem.lb, problem.ub), iterate.z)
