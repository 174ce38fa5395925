"""The dual of a QP whose variables have separate costs, and the way back to its point.

Each row gets a multiplier z. The Lagrangian is then minimised over each variable u of the QP, with
its cost ½pu² + qu and its column a, and what that leaves in the dual depends on the kind of u:

    a score                      its entries are terms of β
    flat (p = 0), in one row     q + a·z has a sign, which limits that row's z
    flat, in several rows        the equality q + a·z = 0
    curved, in one row           -(q + a·z)² / 2p, which is softness
    curved, in several rows      the same, as a feature
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import group_max, magnitudes, row_of_entries, scale_matrix
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix
from svmkit.conic.iterate import ConicIterate
from svmkit.conic.problem import Problem
from svmkit.dual.ascent import Ascent
from svmkit.dual.equalities import choose_tied, meet_equalities
from svmkit.dual.problem import Affine, DualProblem, Terms, pack_terms
from svmkit.risk.scores import NoDual, Scores, require_qp
from svmkit.solvers.dual.centring import centre_on_intercept
from svmkit.solvers.reduction.groups.presolve import EQUALITY, System, WayBack, presolve

# Presolve looks at a block of at least so many variables, which are in at most so many rows each.
_FEWEST_LOCAL, _MOST_LOCAL_ROWS = 30, 8


class _Kinds(NamedTuple):
    """Masks of the variables, as the table above sorts them. The others are constants."""

    is_limit: Array
    is_equality: Array
    is_soft: Array
    is_feature: Array


@dataclass(frozen=True, eq=False)
class ProgramDual:
    """The variables of `dual` are `scale` · z. Its further rows of K are the `sums` of others."""

    dual: DualProblem
    sums: Matrix
    scale: Array
    _system: System
    _kinds: _Kinds
    _origin: Array
    _tied: Array
    """The variables that the tied groups stand for, and then the factor of each one's level."""
    _level_factors: Array
    _scores: Scores | None
    _ways_back: tuple[WayBack, ...]

    def find_first_point(self) -> Array:
        """Groups meet their totals by variables that leave w at 0, where they have such."""
        dual = self.dual
        moves_w = dual.terms.factor.any(axis=0)
        if dual.features is not None:
            moves_w |= np.diff(dual.features.matrix.indptr) > 0
        priority = np.random.default_rng(0).random(len(dual)) - moves_w
        return dual.meet_totals(np.clip(0.0, dual.low, dual.high), priority)

    def restore(self, ascent: Ascent) -> ConicIterate:
        """The program's point and multipliers, which meet their equalities to rounding."""
        system, kinds, u = self._system, self._kinds, self._origin.copy()
        ascent.measure()
        z = meet_equalities(self.dual, ascent.x) / self.scale
        slope, is_curved = system.q + z @ system.A, kinds.is_soft | kinds.is_feature
        u[is_curved] = -slope[is_curved] / system.P.diagonal()[is_curved]
        u[self._tied] = self._level_factors * ascent.levels[:-1]
        if ascent.coupling:
            is_shared = kinds.is_equality.copy()
            is_shared[self._tied] = False
            u[is_shared] = ascent.coupling.values[ascent.coupling.shared]
        if self._scores:
            u = self._scores.place(u, -slope[self._scores.span])
        iterate = ConicIterate(self._close_rows(u, slope), z)
        for back in self._ways_back:
            iterate = back(iterate)
        return iterate

    def restore_at_zero(self, found: ConicIterate) -> ConicIterate:
        """That point with w = 0."""
        assert self._scores is not None
        return found._replace(x=self._scores.place(found.x, 0 * found.x[self._scores.span]))

    def _close_rows(self, u: Array, slope: Array) -> Array:
        """Where a row is missed, the cheapest of its own variables that can do so makes that up."""
        system, kinds = self._system, self._kinds
        excess = system.A @ u - system.b
        excess = np.where(system.kind == EQUALITY, excess, np.maximum(excess, 0.0))
        row, column, value = _list_entries(system.A, kinds.is_limit | kinds.is_soft)
        step = -excess[row] / value
        is_able = np.isinf(np.where(step > 0, system.ub[column], system.lb[column]))
        able = np.flatnonzero(is_able & (step != 0))
        # A curved variable, such as the weight of a word in one row, is at its best value already.
        price = np.where(kinds.is_limit[column], np.abs(slope[column] / value), np.inf)
        able = able[np.argsort(price[able], kind="stable")]
        chosen = able[np.unique(row[able], return_index=True)[1]]
        u[column[chosen]] += step[chosen]
        return u


@abandonable
def dualise(problem: Problem, scores: Scores | None, *, ties_frame: bool = True) -> ProgramDual:
    """Unless it `ties_frame`, only variables such as a row's own slack give tied groups."""
    require_qp(problem)
    is_score = np.zeros(problem.n_variables, bool)
    is_score[scores.span if scores else slice(0)] = True
    system, undo_presolve = presolve(System.of(problem, _find_local_blocks(problem, is_score)))
    if not system.is_uncoupled.all():
        raise NoDual("its quadratic cost joins different variables")
    system, undo_centring = centre_on_intercept(system, is_score)
    system, kinds, origin = _sort_variables(system, is_score)
    if not len(system.b):
        raise NoDual("it has no constraint and no loss")

    A, p, q = system.A, system.P.diagonal(), system.q
    low, high = _limit_multipliers(system, kinds.is_limit)
    row, column, value = _list_entries(A, kinds.is_soft)
    softness = np.bincount(row, value**2 / p[column], len(low))
    gain = A @ origin - system.b - np.bincount(row, value * q[column] / p[column], len(low))
    constant = system.constant + origin @ (q + p * origin / 2) - q[column] ** 2 @ (0.5 / p[column])

    root = np.sqrt(p[kinds.is_feature])
    F = scale_matrix(A[:, kinds.is_feature], -np.ones(len(low)), 1 / root)
    S = A[:, scores.span if scores else slice(0)]
    lengths = np.tile(np.sqrt(scores.gram.sizes), scores.n_columns) if scores else np.empty(0)
    curvature = (magnitudes(S) @ lengths) ** 2 + (F * F).sum(axis=1) + softness

    equalities = np.flatnonzero(kinds.is_equality)
    E, block_sizes = A[:, equalities], np.bincount(system.variable_block)[system.variable_block]
    is_tied = choose_tied(E, block_sizes[equalities], ties_frame)
    group, scale, factors = _scale_multipliers(E[:, is_tied], np.sqrt(curvature))
    totals, shared = q[equalities[is_tied]] * factors, equalities[~is_tied]
    low, high = np.sort([low * scale, high * scale], axis=0)
    low, high = _imply_limits(low, high, group, totals)

    def as_affine(M: Matrix, offset: Array) -> Affine | None:
        return Affine(scale_matrix(M, 1 / scale), offset) if len(offset) else None

    terms, sums = _state_terms(scale_matrix(S, -1 / scale), q, scores)
    sizes = np.abs(gain / scale)
    dual = DualProblem(
        gain / scale,
        softness / scale**2,
        low,
        high,
        terms,
        group,
        totals,
        unit=float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0,
        is_bounded=bool((np.isfinite(high - low) | (softness > 0)).all()),
        features=as_affine(F, -q[kinds.is_feature] / root),
        shared=as_affine(-A[:, shared], -q[shared]),
        constant=float(constant),
    )
    tied, back = equalities[is_tied], (undo_centring, undo_presolve)
    return ProgramDual(dual, sums, scale, system, kinds, origin, tied, factors, scores, back)


def require_ridge(problem: Problem) -> None:
    """On the block "w", which the dual would otherwise have an equality for each entry of."""
    if not ((problem.curvature > 0) | _has_curved_twin(problem))[problem.variable("w").span].all():
        raise NoDual("it has no cost in ‖w‖²")


def _has_curved_twin(problem: Problem) -> Array:
    """Whether an equation ties it to just one curved variable, as t = w - w₀ for ‖w - w₀‖² does."""
    A, has_twin = problem.A, np.zeros(problem.n_variables, bool)
    starts = A.indptr[: problem.n_equalities + 1]
    first = starts[:-1][np.diff(starts) == 2]
    pairs = A.indices[np.stack([first, first + 1])]
    has_twin[pairs[problem.curvature[pairs[::-1]] > 0]] = True
    return has_twin


def _find_local_blocks(problem: Problem, is_score: Array) -> list[bool]:
    """A curved variable stays, since putting its definition in its place would join others."""
    counts = np.bincount(problem.A.indices, minlength=problem.n_variables)
    may_go = (counts > 0) & (counts <= _MOST_LOCAL_ROWS) | _has_curved_twin(problem)
    may_go &= (problem.curvature == 0) & ~is_score
    return [v.size >= _FEWEST_LOCAL and bool(may_go[v.span].all()) for v in problem.variables]


def _list_entries(A: Matrix, is_listed: Array) -> tuple[Array, Array, Array]:
    """The rows, columns and values in these columns."""
    entries = np.flatnonzero(is_listed[A.indices])
    return row_of_entries(A)[entries], A.indices[entries], A.data[entries]


def _sort_variables(system: System, is_score: Array) -> tuple[System, _Kinds, Array]:
    """With rows for the bounds that need multipliers. The origin has the constants and the rest."""
    A, p, q, lb, ub = system.A, system.P.diagonal(), system.q, system.lb, system.ub
    counts = np.bincount(A.indices, minlength=len(q))
    is_constant = (lb == ub) | ((counts == 0) & ~is_score)
    with np.errstate(divide="ignore", invalid="ignore"):
        bottom = np.where(q == 0, 0.0, -q / p)
    origin = np.where(is_constant, np.clip(bottom, lb, ub), 0.0)
    if np.isinf(origin).any():
        raise NoDual("a variable that is in no constraint improves the objective without end")

    # Rows only push a squared slack up, so it never needs a floor below its parabola's bottom.
    may_pull = (A.data > 0) | (system.kind[row_of_entries(A)] == EQUALITY)
    is_pushed_up = np.bincount(A.indices[may_pull], minlength=len(q)) == 0
    lb = np.where((p > 0) & is_pushed_up & (bottom >= lb), -np.inf, lb)
    is_open = ~is_constant & ~is_score
    is_limit = is_open & (p == 0) & (counts == 1) & (np.isinf(lb) | np.isinf(ub))
    for bound in (lb, ub):
        origin = np.where(is_limit & np.isfinite(bound), bound, origin)
    needs_rows = is_open & ~is_limit
    system = replace(system, lb=lb).with_floors_as_rows(needs_rows, lb)
    system = system.with_floors_as_rows(needs_rows, -ub, sign=-1.0)
    is_single = (counts == 1) & np.isinf(lb) & np.isinf(ub)
    is_curved = needs_rows & (p > 0)
    kinds = _Kinds(is_limit, needs_rows & (p == 0), is_curved & is_single, is_curved & ~is_single)
    return system, kinds, origin


def _limit_multipliers(system: System, is_limit: Array) -> tuple[Array, Array]:
    """A variable that may rise without end needs q + az ≥ 0, and one that may fall needs ≤ 0."""
    low, high = np.where(system.kind == EQUALITY, -np.inf, 0.0), np.full(len(system.b), np.inf)
    row, column, value = _list_entries(system.A, is_limit)
    limit = -system.q[column] / value
    may_rise, may_fall = np.isinf(system.ub[column]), np.isinf(system.lb[column])
    caps, floors = np.where(value < 0, [may_rise, may_fall], [may_fall, may_rise])
    np.minimum.at(high, row[caps], limit[caps])
    np.maximum.at(low, row[floors], limit[floors])
    if (low > high).any():
        raise NoDual("its slacks improve the objective without end")
    return low, high


def _scale_multipliers(E: Matrix, lengths: Array) -> tuple[Array, Array, Array]:
    """Each multiplier's group and scale, and the factor of each group.

    A scale is the multiplier's length, so that its curvature is about 1. The equalities E have to
    become plain sums, so each group has one factor, which suits its longest member.
    """
    rows, count = row_of_entries(E), E.shape[1]
    typical = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    group, scale = np.full(len(lengths), count), np.where(lengths > 0, lengths, typical)
    factors = group_max(E.indices, lengths[rows] / np.abs(E.data), count)
    factors[factors == 0] = typical
    group[rows], scale[rows] = E.indices, -E.data * factors[E.indices]
    return group, scale, factors


def _imply_limits(low: Array, high: Array, group: Array, totals: Array) -> tuple[Array, Array]:
    """Variables of one sign cannot pass their total. At twice that, the limit is never reached."""
    count, beyond = len(totals) + 1, 2 * np.append(totals, np.nan)[group]
    is_above, is_below = (np.bincount(group, may, count)[group] == 0 for may in (low < 0, high > 0))
    return (
        np.where(is_below, np.fmax(low, np.minimum(beyond, high)), low),
        np.where(is_above, np.fmin(high, np.maximum(beyond, low)), high),
    )


def _state_terms(S: Matrix, q: Array, scores: Scores | None) -> tuple[Terms, Matrix]:
    """Without scores, K has one row, which nothing reads."""
    if scores is None:
        return pack_terms(sp.csr_array((S.shape[0], 1)), np.zeros((1, 1)))
    return pack_terms(S, -q[scores.span].reshape(scores.n_columns, -1))
