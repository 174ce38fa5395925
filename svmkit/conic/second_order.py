"""The second-order cone: the points (t, u) with ‖u‖₂ ≤ t. It is its own dual."""

import numpy as np

from svmkit.base.types import Array
from svmkit.conic.cones import Cone, Eigenpairs


class SecondOrderCone(Cone):
    kind = "SOCP"
    is_cheap = True

    @property
    def axis(self) -> Array:
        axis = np.zeros(self.size)
        axis[0] = 1.0
        return axis

    def measure_room(self, slack: Array) -> Array:
        # A far limit's square would overflow.
        return np.asarray(slack[:, 0] - np.hypot.reduce(slack[:, 1:], axis=1, initial=0.0))

    def project_dual(self, v: Array) -> Array:
        if len(v) == 1:
            return _project_one(v[0])[None]
        t, length = v[:, 0], _measure_lengths(v)
        share = _find_kept_share(t, length)
        projection: Array = v * share[:, None]
        projection[:, 0] = np.maximum(t, share * length)
        return projection

    def differentiate(self, v: Array) -> Eigenpairs:
        """The eigenvectors are (1, ±u/‖u‖), with the eigenvalue 1 if t ± ‖u‖ is positive."""
        t, length = v[:, 0], _measure_lengths(v)
        vectors = np.empty((len(v), 2, self.size))
        vectors[:, 0] = v / np.where(length > 0, length, 1.0)[:, None]
        vectors[:, 1] = -vectors[:, 0]
        vectors[:, :, 0] = 1.0
        values = np.empty((len(v), 2))
        values[:, 1] = length <= t
        values[:, 0] = np.maximum(length > -t, values[:, 1])
        return Eigenpairs(values, vectors * 0.5**0.5, _find_kept_share(t, length))


def _measure_lengths(v: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", v[:, 1:], v[:, 1:])))


def _find_kept_share(t: Array, length: Array) -> Array:
    """The factor by which the projection multiplies u: 1 in the cone, and 0 opposite it."""
    share: Array = 1.0 * (length <= t)
    np.divide(t + length, 2 * length, out=share, where=length > np.abs(t))
    return share


def _project_one(v: Array) -> Array:
    """On scalars, since array calls would be much of the time of a small fit with one norm."""
    t, length = v[0], float(v[1:] @ v[1:]) ** 0.5
    if length <= t:
        return v
    if length <= -t:
        return np.zeros_like(v)
    projection: Array = v * ((t + length) / (2 * length))
    projection[0] = (t + length) / 2
    return projection
