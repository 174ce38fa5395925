"""The exponential cone: the closure of the points (x, y, z) with y·exp(x/y) ≤ z and y > 0.

Its boundary has the rays s(ρ) = (ρ, 1, e^ρ), and its dual's the rays z(ρ) = (-1, ρ - 1, e^-ρ),
each orthogonal to the other. To project v is to find the ρ whose two rays span a plane through v.
"""

from dataclasses import dataclass

import numpy as np

from svmkit.base.types import Array
from svmkit.conic.cones.curved import CurvedCone, Split, find_roots, normalise, split_by_rows

# Beyond this |ρ|, e^-|ρ| is far below rounding; beyond the second, so is 1/ρ.
_SATURATED, _LARGEST_RHO = 50.0, 1e18
# From any point whose entries are at most 1, this many axes lead into the cone.
_DEEPEST = 5.0
# A step this short is lost in the rounding of such a point.
_SHALLOWEST = 1e-20


@dataclass(frozen=True)
class ExponentialCone(CurvedCone):
    size: int = 3
    kind = "EXP"

    @property
    def axis(self) -> Array:
        return np.array([-1.0, 1.0, 1.0])

    def _find_room(self, slack: Array) -> Array:
        x, y, z = slack.T
        most = np.minimum(y, z)
        # The cone's flat face is y = 0, x ≤ 0, z ≥ 0.
        curved = ~((y <= z) & (x + y <= 0))
        low = np.full(curved.sum(), np.log(_SHALLOWEST))
        high = np.log(most[curved] + _DEEPEST)
        data = ((x + most)[curved], (y - most)[curved], (z - most)[curved])
        most[curved] -= np.exp(find_roots(_measure_depth, low, high, *data))
        return np.asarray(most)

    def _split(self, v: Array, with_jacobian: bool) -> Split:
        a, b, c = v.T
        is_inside = (a < 0) & (c > 0) & (np.log(-a) + b / a - 1 <= np.log(c))
        is_opposite = (b < 0) & (c < 0) & (np.log(-b) + a / b <= np.log(-c))
        faces_edge = (a >= 0) & (b >= 0)
        is_kept = is_inside[:, None] | (faces_edge[:, None] & (v > 0) & [False, True, True])
        split = split_by_rows(v, is_kept, with_jacobian)

        curved = np.flatnonzero(~(is_inside | is_opposite | faces_edge))
        v = v[curved]
        rho = _find_ray(*v.T)
        # Each ray is divided by its exponential where that is large.
        down, up = np.exp(-np.maximum(rho, 0.0)), np.exp(np.minimum(rho, 0.0))
        s = np.column_stack([rho * down, down, up])
        z = np.column_stack([-up, (rho - 1) * up, down])
        s_length, z_length = (np.sqrt(np.einsum("ij,ij->i", ray, ray)) for ray in (s, z))
        s, z = s / s_length[:, None], z / z_length[:, None]
        along_z = np.maximum(np.einsum("ij,ij->i", v, z), 0.0)
        split.projection[curved] = along_z[:, None] * z
        if with_jacobian:
            # How fast each part turns with ρ, up to a common factor.
            z_turn = along_z * up * s_length**3
            s_turn = np.maximum(-np.einsum("ij,ij->i", v, s), 0.0) * down * z_length**3
            split.vectors[curved] = np.stack([z, normalise(np.cross(z, s)), s], axis=1)
            split.values[curved, 0] = 1.0
            split.values[curved, 1] = np.where(z_turn > 0, z_turn / (z_turn + s_turn), 0.0)
        return split


def _find_ray(a: Array, b: Array, c: Array) -> Array:
    """ρ for the points (a, b, c). The bracket is where both parts have positive lengths."""
    low = np.clip(np.where(a < 0, 1 - b / a, -np.inf), -_LARGEST_RHO, _LARGEST_RHO)
    high = np.clip(np.where(b < 0, a / b, np.inf), -_LARGEST_RHO, _LARGEST_RHO)
    low, high = (
        np.maximum(low, np.minimum(high, 0.0) - _SATURATED),
        np.minimum(high, np.maximum(low, 0.0) + _SATURATED),
    )
    return find_roots(_measure_tilt, low, high, a, b, c)


def _measure_tilt(rho: Array, a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """How far (a, b, c) lies off the plane of ρ's rays, times e^-|ρ|, and the slope of that."""
    small = np.exp(-np.abs(rho))
    is_positive = rho > 0
    rising = np.where(is_positive, 1.0, small * small)
    falling = np.where(is_positive, small * small, 1.0)
    s_part, z_part, spread = (1 - rho) * a - b, rho * b - a, rho * (rho - 1) + 1
    value = s_part * rising - z_part * falling + c * spread * small
    slope = (s_part - a) * rising + (z_part - b) * falling + c * (2 * rho - 1) * small
    return value, slope - np.where(is_positive, value, -value)


def _measure_depth(log_step: Array, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
    """y·log(z/y) - x after a step along the axis, which is positive inside, and its slope."""
    step = np.exp(log_step)
    ratio = (z + step) / (y + step)
    return (y + step) * np.log(ratio) - x + step, step * (np.log(ratio) + 1 / ratio)
