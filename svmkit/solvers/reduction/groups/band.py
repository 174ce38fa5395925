"""A band of groups: the pieces near the top of theirs, with every other group merged."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import max_abs, pick_smallest
from svmkit.base.types import TINY, Array
from svmkit.conic.blocks import Block, RowBlocks
from svmkit.conic.problem import Problem
from svmkit.solvers.reduction.groups.frame import add_quadratic
from svmkit.solvers.reduction.groups.terms import Groups, Merged, Vector, sum_outer_products
from svmkit.solvers.reduction.interface import Derivatives, TermBand, Terms

# A piece this close to the top, relative to the pieces' terms, is tied with it.
_TIED_WITH_TOP = 1e-12


class GroupTerms(Terms[Vector]):
    """`Groups` as the continuation sees them."""

    def __init__(self, groups: Groups) -> None:
        self.groups, self.n = groups, groups.n

    def differentiate(self, point: Vector, width: float, most: int) -> Derivatives:
        return self.groups.differentiate(point, width, most)

    def slope_along(self, point: Vector, step: Vector, width: float) -> Callable[[float], float]:
        return self.groups.slope_along(point, step, width)

    def sample(self, size: int) -> "GroupTerms":
        return GroupTerms(self.groups.sample(size))

    def cut_band(self, point: Vector, width: float) -> "GroupBand":
        cut = Cut(self.groups, point, width)
        return GroupBand(cut, np.flatnonzero(cut.distance < width))


class Cut:
    """Groups as they lie at a point and a width. Each piece has its `share` of its group."""

    def __init__(self, groups: Groups, point: Vector, width: float) -> None:
        self.groups, self.point, self.width = groups, point, width
        self.u = groups.evaluate(point)
        smoothed, group = groups.smooth(self.u, width)[0], groups.group
        owner = group[smoothed.active]
        self.mass = np.bincount(owner, smoothed.a, len(groups.q))
        """The sum of each group's multipliers."""
        self.share = np.zeros(len(self.u))
        has_mass = self.mass[owner] > 0
        even = 1 / smoothed.n_active[owner]
        self.share[smoothed.active] = np.where(
            has_mass, smoothed.a / (self.mass[owner] + TINY), even
        )
        self.distance = smoothed.top[group] - self.u
        """How far each piece is below its group's top. The top piece has no distance."""
        self.distance[(groups.is_hard & (smoothed.top > 0))[group]] = 0.0
        tops = smoothed.active[self.u[smoothed.active] == smoothed.top[owner]]
        self.distance[tops[np.unique(group[tops], return_index=True)[1]]] = np.inf


class GroupBand(TermBand[Vector]):
    """Keeps the pieces with these `numbers`, and with them the active pieces of their groups.

    Every other group is replaced by the mean of its pieces, by their shares. A mean is at most the
    largest, so the band never costs more than the groups do.
    """

    def __init__(self, cut: Cut, numbers: Array) -> None:
        self.cut, self.numbers, self.point, self.width = cut, numbers, cut.point, cut.width
        whole = self.whole = cut.groups
        self.is_kept = np.zeros(len(whole.q), bool)
        self.is_kept[whole.group[numbers]] = True
        self.pieces = np.union1d(numbers, np.flatnonzero(self.is_kept[whole.group] * cut.share))
        self.shares = cut.share * ~self.is_kept[whole.group]
        # A hard row that is tied with too many others keeps its multiplier.
        self.q = np.where(whole.is_hard, cut.mass, whole.q)
        self.kept = replace(whole.take(self.pieces), merged=self._merge())
        self.terms = GroupTerms(self.kept)

    def _merge(self) -> Merged:
        whole, shares = self.whole, self.shares
        weight = shares * self.q[whole.group]
        constant, gradient, hessian = (
            weight @ whole.offsets,
            weight @ whole.A,
            np.zeros((whole.d,) * 2),
        )
        if len(curved := np.flatnonzero(shares * whole.p[whole.group])):
            owners, place = np.unique(whole.group[curved], return_inverse=True)
            mixing = sp.csr_array((shares[curved], (place, curved)), (len(owners), len(shares)))
            A, offsets, p = mixing @ whole.A, mixing @ whole.offsets, whole.p[owners]
            constant, gradient = constant + p @ offsets**2 / 2, gradient + (p * offsets) @ A
            hessian = sum_outer_products(A, p)
        return Merged(float(constant), gradient, hessian).join(whole.merged)

    def movement(self, origin: Vector, point: Vector) -> float:
        kept = self.kept
        if not len(kept.q):
            return np.inf
        moved = kept.evaluate(point) - kept.evaluate(origin)
        apart = np.maximum.reduceat(moved, kept.starts) - np.minimum.reduceat(moved, kept.starts)
        return max_abs(apart) / self.width

    def find_crossings(self, point: Vector) -> Array:
        whole, cut = self.whole, self.cut
        u = whole.evaluate(point)
        excess = u - self._find_levels(u)[whole.group]
        excess[self.pieces] = 0.0
        crossed = np.flatnonzero(
            excess > _TIED_WITH_TOP * (np.abs(u - whole.offsets) + np.abs(whole.offsets))
        )
        before = np.where(np.isinf(cut.distance[crossed]), 0.0, cut.distance[crossed])
        moment = before / (before + excess[crossed])
        return np.asarray(crossed[pick_smallest(moment, max(len(self.numbers), whole.d))])

    def grown(self, numbers: Array) -> "GroupBand":
        return GroupBand(self.cut, np.union1d(self.numbers, numbers))

    def share_out(self, point: Vector, a: Array) -> Array:
        """The multipliers of all pieces, from those of the kept ones."""
        whole = self.whole
        slope = self.q + whole.p * self._mix(whole.evaluate(point)) if whole.p.any() else self.q
        multipliers = self.shares * np.maximum(slope, 0.0)[whole.group]
        multipliers[self.pieces] = a
        return np.asarray(multipliers)

    def measure_excess(self, point: Vector) -> float:
        """By how much the groups cost more in all than the band takes them to."""
        whole, u = self.whole, self.whole.evaluate(point)
        top = np.maximum.reduceat(u, whole.starts)
        return float((whole.q + whole.p * top) @ np.maximum(top - self._find_levels(u), 0.0))

    def _find_levels(self, u: Array) -> Array:
        """What the band takes for each group's largest piece."""
        levels = np.where(self.is_kept, -np.inf, self._mix(u))
        np.maximum.at(levels, self.whole.group[self.pieces], u[self.pieces])
        return np.where(self.whole.is_hard, 0.0, levels)

    def _mix(self, u: Array) -> Array:
        return np.bincount(self.whole.group, self.shares * u, len(self.q))


def state_band(frame: Problem, kept: Groups) -> tuple[Problem, Array]:
    """The frame with a slack for each kept group, and the numbers of the pieces that have rows.

    Those rows follow the frame's linear ones. A constant piece is its slack's lower bound.
    """
    assert kept.merged is not None
    frame = add_quadratic(frame, kept.merged.hessian, kept.merged.gradient)
    is_soft, is_row = ~kept.is_hard, np.diff(kept.A.indptr) > 0
    pieces, n, m = np.flatnonzero(is_row), frame.n_variables, frame.n_linear
    floors = np.full(len(is_soft), -np.inf)
    floors[kept.group[~is_row]] = kept.offsets[~is_row]
    count, n_slacks = len(pieces), int(is_soft.sum())
    on_frame = kept.A[pieces]
    on_frame.resize((count, n))
    selecting = (-np.ones(count), kept.group[pieces], np.arange(count + 1))
    on_slacks = sp.csr_array(selecting, (count, len(is_soft)))[:, np.flatnonzero(is_soft)]
    own = sp.hstack([frame.A, sp.csr_array((len(frame.b), n_slacks))], format="csr")
    blocks = [block for block in frame.constraints if not block.cone]
    blocks.append(Block("pieces", "inequality", m, count))
    blocks += [replace(each, start=each.start + count) for each in frame.constraints if each.cone]
    problem = Problem(
        sp.block_diag([frame.P, sp.diags_array(kept.p[is_soft])], format="csr"),
        np.concatenate([frame.q, kept.q[is_soft]]),
        sp.vstack([own[:m], sp.hstack([on_frame, on_slacks]), own[m:]], format="csr"),
        np.concatenate([frame.b[:m], -kept.offsets[pieces], frame.b[m:]]),
        np.concatenate([frame.lb, floors[is_soft]]),
        np.concatenate([frame.ub, np.full(n_slacks, np.inf)]),
        (*frame.variables, Block("slacks", "variable", n, n_slacks)),
        RowBlocks(blocks),
        frame.constant + kept.merged.constant,
    )
    return problem, pieces
