"""Groups of affine pieces, and the passes over them that Newton's method takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import as_dense, scale_matrix
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix
from svmkit.data.sampling import draw_systematically
from svmkit.solvers.reduction.groups.smoothing import Smoothed, smooth_groups
from svmkit.solvers.reduction.interface import Derivatives

# A group with a parabola hardly needs smoothing, so it gets this much less.
_PARABOLA_SHARPNESS = 1e3
# BLAS beats SciPy's sparse product from this share of non-zeros. It takes so many rows at a time.
_DENSE_PRODUCT_SHARE, _DENSE_ENTRIES = 0.1, 2**21


class Vector(NamedTuple):
    """The values of the frame's variables."""

    x: Array

    def move(self, step: "Vector", length: float = 1.0) -> "Vector":
        return Vector(self.x + length * step.x)


class Merged(NamedTuple):
    """constant + gradient·v + ½vᵀ hessian v: the cost of groups that each stay on one piece."""

    constant: float
    gradient: Array
    hessian: Array

    def join(self, other: "Merged | None") -> "Merged":
        if other is None:
            return self
        gradient, hessian = self.gradient + other.gradient, self.hessian + other.hessian
        return Merged(self.constant + other.constant, gradient, hessian)


@dataclass(frozen=True, eq=False)
class Groups:
    """Piece k is A[k]·v + offsets[k], in `group[k]`. Group g costs q·max + ½p·max².

    A hard group must have max ≤ 0. While it is smoothed, it costs ½ price · max² / width.
    `unit` is the typical spread of a group's pieces.
    """

    A: Matrix
    offsets: Array
    group: Array
    q: Array
    p: Array
    is_hard: Array
    price: float = 1.0
    unit: float = 1.0
    merged: Merged | None = None

    @property
    def n(self) -> int:
        """A group of k pieces has k - 1 kinks, and counts as that many terms."""
        return len(self.group) - len(self.q)

    @property
    def d(self) -> int:
        return int(self.A.shape[1])

    @cached_property
    def starts(self) -> Array:
        return np.searchsorted(self.group, np.arange(len(self.q)))

    def evaluate(self, point: Vector) -> Array:
        return np.asarray(self.A @ point.x[: self.d] + self.offsets)

    def smooth(self, u: Array, width: float) -> tuple[Smoothed, Array, Array]:
        """The multipliers at these values of the pieces, and each group's p and μ."""
        p = np.where(self.is_hard, self.price / width, self.p) if self.is_hard.any() else self.p
        # With this μ, two pieces share the multiplier while they are within half the width.
        mu = width / (2 * np.maximum(self.q, 0.0) + _PARABOLA_SHARPNESS * self.unit * p)
        return smooth_groups(u, self.group, self.starts, self.q, p, mu), p, mu

    def take(self, pieces: Array) -> "Groups":
        """The groups of these pieces, which are in order, with no other piece."""
        owners, group = np.unique(self.group[pieces], return_inverse=True)
        by_group = {name: getattr(self, name)[owners] for name in ("q", "p", "is_hard")}
        return replace(
            self, A=self.A[pieces], offsets=self.offsets[pieces], group=group, **by_group
        )

    def differentiate(self, point: Vector, width: float, most: int) -> Derivatives:
        u = self.evaluate(point)
        (active, a, count, top, tau), p, mu = self.smooth(u, width)
        owner = self.group[active]
        # The last term makes a group with one active piece cost what it does unsmoothed.
        value = a @ (u[active] - mu[owner] * a / 2) - p @ tau**2 / 2 + mu @ self.q**2 / 2
        in_zone = np.where(self.is_hard, top > 0, count - 1)
        if self.p.any():
            # A parabola has no zone of its own, but a band must hold the rows near its kink too.
            near = np.bincount(self.group, u > (top - width / 2)[self.group]) - 1
            in_zone = np.where(self.p > 0, near, in_zone)
        curvature = p + np.abs(self.q) / width
        stiffness = max(in_zone @ curvature, curvature.mean())
        # As the width grows, a group's multipliers move towards their mean, or towards 0 if hard.
        mean = np.where(self.is_hard, 0.0, np.bincount(owner, a) / count)
        multipliers, change = np.zeros((2, len(u)))
        multipliers[active], change[active] = a, mean[owner] - a
        moving = np.flatnonzero(change)
        gradient, drift = multipliers @ self.A, change[moving] @ self.A[moving]
        is_curved = (count > 1) | (p * (self.q + p * top) > 0)
        hessian = self._sum_curvature(active[is_curved[owner]], count, p, mu, most)
        if (merged := self.merged) is not None:
            v = point.x[: self.d]
            value += merged.constant + v @ (merged.gradient + merged.hessian @ v / 2)
            gradient, hessian = (
                gradient + merged.gradient + merged.hessian @ v,
                hessian + merged.hessian,
            )
        return Derivatives(
            float(value), gradient, hessian, drift, int(in_zone.sum()), float(stiffness)
        )

    def _sum_curvature(self, pieces: Array, count: Array, p: Array, mu: Array, most: int) -> Array:
        """A group's Hessian in its m active pieces is (I - 11ᵀ / (m + μp)) / μ."""
        weight = 1.0 * np.bincount(self.group[pieces], minlength=len(count)).astype(bool)
        if (total := int(weight @ np.maximum(count - 1, 1))) > 2 * most:
            drawn, stands_for = draw_systematically(weight, int(most / total * weight.sum()) + 1, 0)
            weight = np.bincount(drawn, stands_for, len(count))
            pieces = pieces[weight[self.group[pieces]] > 0]
        A, owner = self.A[pieces], self.group[pieces]
        is_lone = count[owner] == 1
        on_pieces = weight[owner] * np.where(is_lone, (p / (1 + mu * p))[owner], 1 / mu[owner])
        shared, place = np.unique(owner[~is_lone], return_inverse=True)
        summing = sp.csr_array(
            (np.ones(len(place)), (place, np.flatnonzero(~is_lone))), (len(shared), len(pieces))
        )
        on_sums = (weight / (mu * (count + mu * p)))[shared]
        of_pieces = sum_outer_products(A, on_pieces)
        return np.asarray(of_pieces - sum_outer_products(summing @ A, on_sums))

    def slope_along(self, point: Vector, step: Vector, width: float) -> Callable[[float], float]:
        v, dv = point.x[: self.d], step.x[: self.d]
        u, change = self.evaluate(point), self.A @ dv
        (first, p, _), (last, _, _) = self.smooth(u, width), self.smooth(u + change, width)
        # A group that is on the same straight piece at both ends stays on it in between.
        at_ends = np.bincount(np.concatenate([first.active, last.active]), minlength=len(u))
        is_straight = (first.n_active == 1) & (last.n_active == 1) & (p == 0)
        on_straight = np.flatnonzero((at_ends == 2) & is_straight[self.group])
        constant, bend = self.q[self.group[on_straight]] @ change[on_straight], 0.0
        is_bending = np.ones(len(self.q), bool)
        is_bending[self.group[on_straight]] = False
        pieces = np.flatnonzero(is_bending[self.group])
        # Only their values are needed, so the matrix is left behind.
        bending = replace(self, A=np.empty((len(u), 0))).take(pieces)
        u, change = u[pieces], change[pieces]
        if (merged := self.merged) is not None:
            constant += dv @ (merged.gradient + merged.hessian @ v)
            bend = dv @ merged.hessian @ dv

        def slope(length: float) -> float:
            total = constant + length * bend
            if len(pieces):
                smoothed = bending.smooth(u + length * change, width)[0]
                total += smoothed.a @ change[smoothed.active]
            return float(total)

        return slope

    def sample(self, size: int) -> "Groups":
        count = len(self.q)
        drawn = draw_systematically(np.ones(count), int(count * size / self.n) + 1, 0)[0]
        part, factor = self.take(np.flatnonzero(np.isin(self.group, drawn))), count / len(drawn)
        return replace(part, q=factor * part.q, p=factor * part.p, price=factor * self.price)


@abandonable
def sum_outer_products(A: Matrix, weight: Array) -> Array:
    """Aᵀ diag(weight) A, for weights that are not negative."""
    filled = np.flatnonzero(np.diff(A.indptr))
    A, d = scale_matrix(A[filled], np.sqrt(weight[filled])), A.shape[1]
    if A.nnz < _DENSE_PRODUCT_SHARE * len(filled) * d:
        return as_dense(A.T @ A)
    total, step = np.zeros((d, d)), _DENSE_ENTRIES // max(d, 1)
    for start in range(0, len(filled), step):
        check_deadline()
        rows = A[start : start + step].toarray()
        total += rows.T @ rows
    return total
