"""Smooth ramps whose bend is no parabola. Their slope runs up to `cap` and never reaches 0.

For these, `softness` is the reciprocal of the largest curvature. Both have the offset 1, so that
u = -y f(x).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
import scipy.sparse as sp

from svmkit.base.types import Array, Matrix
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.exponential import ExponentialCone
from svmkit.conic.second_order import SecondOrderCone
from svmkit.risk.parts.ramps import Ramp, name_block


@dataclass(frozen=True)
class Softplus(Ramp):
    """cap · log(1 + exp(u))."""

    is_quadratic = False

    @classmethod
    def with_cap(cls, cap: float) -> Self:
        return cls(cap, softness=4 / cap, offset=1.0)

    def slope(self, u: Array) -> Array:
        return np.asarray(self.cap * scipy.special.expit(u))

    def curvature(self, u: Array) -> Array:
        tail = np.exp(-np.abs(u))
        return np.asarray(self.cap * tail / (1 + tail) ** 2)

    def value(self, r: Array) -> Array:
        u = self.excess(r)
        return np.asarray(self.cap * (np.maximum(u, 0.0) + np.log1p(np.exp(-np.abs(u)))))

    def price(self, a: Array) -> Array:
        """Minus the entropy of p = a / cap. A tiny p would be lost in 1 - p, hence `log1p`."""
        p = np.clip(a / self.cap, 0.0, 1.0)
        return np.asarray(
            self.cap * ((1 - p) * np.log1p(-np.where(p < 1, p, 0.0)) - scipy.special.entr(p))
        )

    def add_slacks(self, builder: ProblemBuilder, k: int, weight: Array) -> list[str]:
        """The loss t of a slack v has exp(v - t) ≤ p and exp(-t) ≤ 1 - p, for some p."""
        n, cone = len(weight), ExponentialCone(3)
        v, t, p = (builder.variable(name_block(name, k), n) for name in ("soft slack", "loss", "p"))
        builder.linear_cost(t, self.cap * weight)
        first, last = _in_each_cone(n, 1, 0, 0), _in_each_cone(n, 0, 0, 1)
        wrong, right = {v: first, t: -first, p: last}, {t: -first, p: -last}
        builder.in_cones(name_block("wrong label", k), cone, wrong, shift=np.tile([0, 1, 0], n))
        builder.in_cones(name_block("right label", k), cone, right, shift=np.tile([0, 1, 1], n))
        return [v]


@dataclass(frozen=True)
class Reciprocal(Ramp):
    """1/m for m = -u down to 1/√cap, and from there its tangent 2√cap - cap · m."""

    is_quadratic = False

    @classmethod
    def with_cap(cls, cap: float) -> Self:
        return cls(cap, softness=cap**-1.5 / 2, offset=1.0)

    def _distance(self, u: Array) -> Array:
        """m, after the slack that pays has been added to it."""
        return np.asarray(np.maximum(-u, self.cap**-0.5))

    def slope(self, u: Array) -> Array:
        return np.asarray(np.minimum(1 / self._distance(u) ** 2, self.cap))

    def curvature(self, u: Array) -> Array:
        m = self._distance(u)
        return np.asarray((m == -u) * 2 / (m * m * m))

    def value(self, r: Array) -> Array:
        u = self.excess(r)
        m = self._distance(u)
        return np.asarray(1 / m + self.cap * (m + u))

    def price(self, a: Array) -> Array:
        return np.asarray(-2 * np.sqrt(a))

    def add_slacks(self, builder: ProblemBuilder, k: int, weight: Array) -> list[str]:
        """The loss t of a slack v < 0 has -v·t ≥ 1, which is ‖(2, t + v)‖ ≤ t - v."""
        n = len(weight)
        slack = builder.variable(name_block("slack", k), n, lb=0.0)
        v, t = (builder.variable(name_block(name, k), n) for name in ("soft slack", "loss"))
        builder.linear_cost(slack, self.cap * weight)
        builder.linear_cost(t, weight)
        terms = {t: _in_each_cone(n, 1, 0, 1), v: _in_each_cone(n, -1, 0, 1)}
        name = name_block("reciprocal", k)
        builder.in_cones(name, SecondOrderCone(3), terms, shift=np.tile([0, 2, 0], n))
        return [slack, v]


def _in_each_cone(n: int, *coefficients: float) -> Matrix:
    """Puts entry i of a block into the rows of cone i, with these coefficients."""
    column = sp.csr_array(np.array(coefficients, dtype=float)[:, None])
    return sp.csr_array(sp.kron(sp.eye_array(n), column, format="coo"))
