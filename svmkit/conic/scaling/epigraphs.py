"""Exact rewrites of second-order cones that only give a name t to a norm or to its square.

cvxpy states every norm and every square so. Here t occurs in no other row, and the cone is either

- a norm, (a + ct, u), or
- a square, (a + ct, ±(a - k + ct), u) with k > 0, which says k(2(a + ct) - k) ≥ ‖u‖².

If t costs λ‖u‖²/2 at its least, the cone folds into the objective. That is so for a square with
the cost qt, where λ = q/ck, and for a norm with a = 0 and the cost pt²/2, where λ = p/c².

If t is costless and capped by a bound, the cone is a ball around u.

Either way the cone's multiplier is some λ times its slack, with every sign but the first turned.
The variable t stays in the rewritten problem, but idle.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Array
from svmkit.conic.iterate import ConicIterate, Rewritten
from svmkit.conic.problem import Problem
from svmkit.conic.squares import add_squares


class _Epigraphs(NamedTuple):
    """One entry for each such cone."""

    start: Array
    """Its first row."""
    column: Array
    """Its t."""
    slope: Array
    """Its c, the coefficient of t."""
    spread: Array
    """k for a square, and 0 for a norm."""
    lowest: Array
    highest: Array
    """The range of a + ct within the bounds of t."""

    def select(self, kept: Array) -> "_Epigraphs":
        return _Epigraphs(*(part[kept] for part in self))

    @property
    def limit_rows(self) -> Array:
        """The rows that hold t."""
        return np.concatenate([self.start, self.start[self.spread > 0] + 1])


def rewrite_epigraphs(problem: Problem) -> "Rewritten | Capped | None":
    """One rewrite, if any applies. Another may then: a folded square can leave a squared norm."""
    found = _find_epigraphs(problem)
    cost, curvature = problem.q[found.column] / found.slope, problem.curvature[found.column]
    is_square, k = found.spread > 0, np.where(found.spread > 0, found.spread, 1.0)
    can_fold = np.isinf(found.highest) & (found.lowest <= found.spread / 2)
    can_fold &= np.where(
        is_square, (cost >= 0) & (curvature == 0), (cost == 0) & (problem.b[found.start] == 0)
    )
    # P must not tie t to another variable.
    can_fold &= (sp.csr_array(problem.P[found.column]) != 0).sum(axis=1) == (curvature > 0)
    if can_fold.any():
        weights = np.where(is_square, cost / k, curvature / found.slope**2)
        return _fold(problem, found.select(can_fold), weights[can_fold])
    return _cap(problem, found)


def cap_squares(problem: Problem) -> "Capped | None":
    """Only the capped squares. Far from k², ‖u‖² is a small difference of their first rows."""
    is_bounded = np.isfinite(problem.lb) | np.isfinite(problem.ub)
    if not (problem.cone_batches and (problem.q[is_bounded] == 0).any()):
        return None
    found = _find_epigraphs(problem)
    return _cap(problem, found.select(found.spread > 0))


def _cap(problem: Problem, found: _Epigraphs) -> "Capped | None":
    is_capped = (problem.q[found.column] == 0) & (problem.curvature[found.column] == 0)
    is_capped &= np.isfinite(found.highest) & (found.highest > found.spread / 2)
    return Capped(problem, found.select(is_capped)) if is_capped.any() else None


def _find_epigraphs(problem: Problem) -> _Epigraphs:
    A, b = problem.A, problem.b
    in_row, in_column = np.diff(A.indptr), np.bincount(A.indices, minlength=problem.n_variables)
    batches = (each for each in problem.cone_batches if each.cone.kind == "SOCP")
    starts = [each.starts for each in batches if each.cone.size > 1]
    start = np.concatenate([np.empty(0, np.intp), *starts])
    start = start[in_row[start] == 1]
    first = A.indptr[start]
    second = np.minimum(first + 1, A.nnz - 1)
    t, slope = A.indices[first], -A.data[first]
    spread = b[start] - np.sign(A.data[second] * A.data[first]) * b[start + 1]
    is_square = (in_column[t] == 2) & (in_row[start + 1] == 1) & (A.indices[second] == t)
    is_square &= (np.abs(A.data[second]) == np.abs(slope)) & (spread > 0)
    ends = b[start] + slope * problem.lb[t], b[start] + slope * problem.ub[t]
    found = _Epigraphs(start, t, slope, spread * is_square, np.minimum(*ends), np.maximum(*ends))
    return found.select(is_square | (in_column[t] == 1))


def _make_idle(problem: Problem, columns: Array) -> Problem:
    """These variables lose their costs. Any finite bounds keep them from drifting."""
    q, lb, ub = problem.q.copy(), problem.lb.copy(), problem.ub.copy()
    q[columns], lb[columns], ub[columns] = 0.0, -1.0, 1.0
    diagonal = np.zeros(len(q))
    diagonal[columns] = problem.curvature[columns]
    P = sp.csr_array(sp.csr_array(problem.P) - sp.diags_array(diagonal))
    return replace(problem, P=P, q=q, lb=lb, ub=ub)


def _fold(problem: Problem, found: _Epigraphs, weights: Array) -> Rewritten:
    """These cones as costs, each with its λ."""
    A, b = problem.A, problem.b
    number = np.full(len(b), -1)
    number[found.start] = np.arange(len(found.start))
    cone_of_row = number[problem.constraints.leaders]
    kept = np.flatnonzero(cone_of_row < 0)
    in_u = np.setdiff1d(np.flatnonzero(cone_of_row >= 0), found.limit_rows, assume_unique=True)
    blocks = problem.constraints.select(cone_of_row < 0)
    rest = replace(_make_idle(problem, found.column), A=A[kept], b=b[kept], constraints=blocks)

    def back(iterate: ConicIterate) -> ConicIterate:
        x, u = iterate.x.copy(), (b - A @ iterate.x)[in_u]
        squares = np.bincount(cone_of_row[in_u], u * u, len(found.start))
        k = np.where(found.spread > 0, found.spread, 1.0)
        limit = np.where(found.spread > 0, (squares / k + k) / 2, np.sqrt(squares))
        x[found.column] = (limit - b[found.start]) / found.slope
        z = -weights[cone_of_row] * (b - A @ x)
        z[found.start] *= -1
        z[kept] = iterate.z
        return ConicIterate(x, z)

    with_costs = add_squares(rest, -A[in_u], b[in_u], weights[cone_of_row[in_u]])
    return Rewritten(rest, back).then(with_costs)


class Capped:
    """`problem` is `source` with some cones turned into balls, on the same rows."""

    def __init__(self, source: Problem, found: _Epigraphs) -> None:
        self._source, self._found = source, found
        k, cap = found.spread, found.highest
        self._radii = np.where(k > 0, np.sqrt(k * (2 * cap - k)), cap)
        A, b = source.A.copy(), source.b.copy()
        A.data[A.indptr[found.limit_rows]] = 0.0
        A.eliminate_zeros()
        b[found.limit_rows] = 0.0
        b[found.start] = self._radii
        self.problem = replace(_make_idle(source, found.column), A=A, b=b)

    def forward(self, iterate: ConicIterate) -> ConicIterate:
        found, x, z = self._found, iterate.x.copy(), iterate.z.copy()
        x[found.column], z[found.limit_rows] = 0.0, 0.0
        z[found.start] = self.problem.constraints.pool(np.hypot, z)[found.start]
        return ConicIterate(x, z)

    def back(self, iterate: ConicIterate) -> ConicIterate:
        source, found, x, z = self._source, self._found, iterate.x.copy(), iterate.z.copy()
        t, squares = found.column, found.start[found.spread > 0]
        x[t] = np.where(found.slope > 0, source.ub[t], source.lb[t])
        slack, weights = source.b - source.A @ x, (z[found.start] / self._radii)[found.spread > 0]
        z[squares], z[squares + 1] = weights * slack[squares], -weights * slack[squares + 1]
        return ConicIterate(x, z)
