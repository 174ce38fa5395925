"""The power cone: the points (x, y, z) with x^α · y^(1-α) ≥ |z| and x, y ≥ 0.

Its dual has (u/α)^α · (v/(1-α))^(1-α) ≥ |w|. The projection of (a, b, c) is (u, v, ±m), which
leaves -(x, y, ∓r) with m + r = |c|. Given m and r, the products ux = α·mr and vy = (1-α)·mr and
the differences u - x = a and v - y = b fix the rest, so the search is for log(r/m).
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Array
from svmkit.conic.cones.curved import CurvedCone, Split, find_roots, normalise, split_by_rows

# Ratios beyond e^± the first, and a |c| below the second, are below rounding but do not underflow.
_LARGEST_LOG_RATIO, _SMALLEST = 150.0, 1e-80
_ROOT_ROUNDING = 2 * EPS


@dataclass(frozen=True)
class PowerCone(CurvedCone):
    alpha: float | tuple[float, ...]
    """One exponent for all the cones of a block, or one for each."""
    kind = "POW"

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            alpha = np.asarray(self.alpha, dtype=np.float64)
        except (TypeError, ValueError):
            alpha = np.array(np.nan)
        if alpha.ndim > 1 or not ((alpha > 0) & (alpha < 1)).all():
            raise DataError(
                "A power cone's alpha must be a number strictly between 0 and 1, or a vector of "
                f"such numbers, not {self.alpha!r:.80}."
            )
        object.__setattr__(self, "alpha", tuple(alpha.tolist()) if alpha.ndim else float(alpha))

    @cached_property
    def exponents(self) -> Array:
        """`alpha` as an array."""
        return np.asarray(self.alpha)

    @property
    def axis(self) -> Array:
        return np.array([1.0, 1.0, 0.0])

    @property
    def count(self) -> int | None:
        return len(self.alpha) if isinstance(self.alpha, tuple) else None

    @property
    def family(self) -> Hashable:
        return type(self)

    @classmethod
    def join(cls, cones: Sequence[Self], counts: Sequence[int]) -> Self:
        if len({cone.alpha for cone in cones}) == 1 and cones[0].count is None:
            return cones[0]
        each = [np.broadcast_to(cone.alpha, n) for cone, n in zip(cones, counts, strict=True)]
        return cls(3, tuple(np.concatenate(each)))

    def select(self, kept: Array) -> Self:
        return self if self.count is None else type(self)(3, tuple(self.exponents[kept]))

    def _find_room(self, slack: Array) -> Array:
        x, y, z = slack.T
        z = np.maximum(np.abs(z), _SMALLEST)
        share = np.where(x < y, self.exponents, 1 - self.exponents)
        low, high = np.full(len(z), -_LARGEST_LOG_RATIO), np.ones(len(z))
        log_step = find_roots(_measure_depth, low, high, np.abs(x - y) / z, share)
        return np.asarray(np.minimum(x, y) - np.abs(slack[:, 2]) * np.exp(log_step))

    def _split(self, v: Array, with_jacobian: bool) -> Split:
        a, b, c = v.T
        alpha = np.broadcast_to(self.exponents, len(v))
        mean = np.abs(a) ** alpha * np.abs(b) ** (1 - alpha)
        widening = alpha**-alpha * (1 - alpha) ** (alpha - 1)
        is_inside = (a >= 0) & (b >= 0) & (mean * widening >= np.abs(c))
        is_opposite = (a <= 0) & (b <= 0) & (mean >= np.abs(c))
        split = split_by_rows(v, np.repeat(is_inside[:, None], 3, axis=1), with_jacobian)

        curved = np.flatnonzero(~(is_inside | is_opposite))
        (a, b, c), alpha = v[curved].T, alpha[curved]
        sign, height = np.sign(c), np.maximum(np.abs(c), _SMALLEST)
        widest = np.full(len(c), _LARGEST_LOG_RATIO)
        log_ratio = find_roots(_measure_overshoot, -widest, widest, a, b, height, alpha)
        r, m = height * scipy.special.expit(log_ratio), height * scipy.special.expit(-log_ratio)
        (u, x), (w, y) = _factor(alpha * m * r, a), _factor((1 - alpha) * m * r, b)
        split.projection[curved] = np.column_stack([u, w, sign * m])
        if with_jacobian:
            z, s = normalise(np.column_stack([u, w, m])), normalise(np.column_stack([x, y, -r]))
            across = normalise(np.cross(z, s))
            bend = (
                alpha * (1 - alpha) * (np.sqrt(m * r) * (across[:, 0] / x - across[:, 1] / y)) ** 2
            )
            vectors = np.stack([z, across, s], axis=1)
            vectors[c < 0, :, 2] *= -1
            split.vectors[curved] = vectors
            split.values[curved, 0] = 1.0
            split.values[curved, 1] = 1 - 1 / (1 + bend)
        return split


def _factor(product: Array, difference: Array) -> tuple[Array, Array]:
    """The positive p and q with that product, and p - q = difference, without cancellation."""
    larger = (np.abs(difference) + np.sqrt(difference**2 + 4 * product)) / 2
    smaller = product / larger
    return np.where(difference > 0, larger, smaller), np.where(difference > 0, smaller, larger)


def _measure_overshoot(
    log_ratio: Array, a: Array, b: Array, height: Array, alpha: Array
) -> tuple[Array, Array]:
    """log(r / (x^α · y^(1-α))), and its slope."""
    r_share, m_share = scipy.special.expit(log_ratio), scipy.special.expit(-log_ratio)
    product = height * height * r_share * m_share
    (u, x), (w, y) = _factor(alpha * product, a), _factor((1 - alpha) * product, b)
    value = alpha * np.log(height * r_share / x) + (1 - alpha) * np.log(height * r_share / y)
    # Where the slope is small, rounding in the value would keep the search going.
    value[np.abs(value) <= _ROOT_ROUNDING] = 0.0
    in_u = alpha * (u * r_share + x * m_share) / (u + x)
    return value, in_u + (1 - alpha) * (w * r_share + y * m_share) / (w + y)


def _measure_depth(log_step: Array, lead: Array, share: Array) -> tuple[Array, Array]:
    """The log of the weighted geometric mean of step and lead + step, and its slope."""
    step = np.exp(log_step)
    value = share * log_step + (1 - share) * np.log(lead + step)
    return value, share + (1 - share) * step / (lead + step)
