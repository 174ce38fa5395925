"""What the exponential and power cones share: three rows, and a boundary found by a root.

A point v outside both the dual cone and -K splits into orthogonal parts, z - s, with z on the
boundary of the dual cone and s on that of K. The projection is z. Its Jacobian has the eigenvalue
1 along z and 0 along s; the third lies between, and grows with the boundary's curvature.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Array
from svmkit.conic.cones import Cone, Eigenpairs


class Split(NamedTuple):
    """The projection of each point, and its Jacobian, as the module's docstring describes them."""

    projection: Array
    """(count, 3)"""
    vectors: Array
    """(count, 3, 3). The Jacobian's eigenvectors."""
    values: Array
    """(count, 3). Their eigenvalues."""


class CurvedCone(Cone):
    def __post_init__(self) -> None:
        if self.size != 3:
            raise DataError(f"A {type(self).__name__} has 3 rows, not {self.size!r}.")

    @abstractmethod
    def _split(self, v: Array, with_jacobian: bool) -> Split:
        """For points whose largest entry is 1 or 0. The Jacobian is filled in only if asked for."""

    @abstractmethod
    def _find_room(self, slack: Array) -> Array:
        """`measure_room`, for points whose largest entry is 1 or 0."""

    def measure_room(self, slack: Array) -> Array:
        size = _measure_sizes(slack)
        with np.errstate(all="ignore"):
            room = self._find_room(slack / size[:, None])
        # Callers go by the sign, so a point on the boundary must have none.
        return np.asarray(np.where(np.abs(room) <= 4 * EPS, 0.0, room) * size)

    def project_dual(self, v: Array) -> Array:
        size = _measure_sizes(v)[:, None]
        with np.errstate(all="ignore"):
            return np.asarray(self._split(v / size, with_jacobian=False).projection * size)

    def differentiate(self, v: Array) -> Eigenpairs:
        with np.errstate(all="ignore"):
            split = self._split(v / _measure_sizes(v)[:, None], with_jacobian=True)
        return Eigenpairs(split.values, split.vectors, np.zeros(len(v)))


def split_by_rows(v: Array, is_kept: Array, with_jacobian: bool) -> Split:
    """The split of points whose projection keeps some entries and puts 0 for the others."""
    vectors = np.tile(np.eye(3), (len(v) if with_jacobian else 0, 1, 1))
    return Split(v * is_kept, vectors, 1.0 * is_kept)


def normalise(v: Array) -> Array:
    v = v / _measure_sizes(v)[:, None]
    return np.asarray(v / np.sqrt(np.einsum("ij,ij->i", v, v))[:, None])


def _measure_sizes(v: Array) -> Array:
    size = np.maximum(np.maximum(np.abs(v[:, 0]), np.abs(v[:, 1])), np.abs(v[:, 2]))
    return np.where(size > 0, size, 1.0)
