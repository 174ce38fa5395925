"""What the exponential and power cones share: three rows, and a boundary found by a root.

A point v outside both the dual cone and -K splits into orthogonal parts, z - s, with z on the
boundary of the dual cone and s on that of K. The projection is z. Its Jacobian has the eigenvalue
1 along z and 0 along s; the third lies between, and grows with the boundary's curvature.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Array
from svmkit.conic.cones import Cone, Eigenpairs

# Bisection alone would narrow any of the brackets to rounding in fewer steps.
_MOST_STEPS = 100
# After a Newton step this short, the error is about its square.
_LAST_STEP = 1e-9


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


def find_roots(
    evaluate: Callable[..., tuple[Array, Array]], low: Array, high: Array, *data: Array
) -> Array:
    """Where each of many functions turns from negative to positive, or else an end of its bracket.

    `evaluate(t, *data)` gives their values and slopes. A Newton step that leaves the bracket, or
    is not half as long as the step before last, gives way to bisection or, before the sign has
    changed, to the bracket's far end. SciPy's `find_root` takes no slopes, and several times as
    long, which refinement would pay in each line search.
    """
    t = np.where((low < 0) & (high > 0), 0.0, (low + high) / 2)
    roots = t.copy()
    open_: Array = np.arange(len(t))
    last = before_last = 2 * (high - low)
    is_bracketed = np.zeros(len(t), bool)
    for count in range(_MOST_STEPS):
        if not len(open_):
            break
        value, slope = evaluate(t, *data)
        is_below = value < 0
        if not count:
            began_below = is_below
        is_bracketed = is_bracketed | (is_below != began_below)
        low, high = np.where(is_below, t, low), np.where(is_below, high, t)
        step = np.where(value == 0, 0.0, -value / slope)
        rounding = 2 * EPS * np.maximum(np.abs(t), 1.0)
        is_sound = (low - rounding <= t + step) & (t + step <= high + rounding)
        is_sound &= np.abs(step) <= before_last / 2
        fallback = np.where(is_bracketed, (low + high) / 2, np.where(is_below, high, low))
        t = np.where(is_sound, np.clip(t + step, low, high), fallback)
        last, before_last = np.where(is_sound, np.abs(step), high - low), last
        roots[open_] = t
        goes_on = last > np.where(is_sound, np.maximum(_LAST_STEP, rounding), 2 * rounding)
        if not goes_on.all():
            parts = (open_, t, low, high, last, before_last, is_bracketed, began_below, *data)
            open_, t, low, high, last, before_last, is_bracketed, began_below, *rest = (
                part[goes_on] for part in parts
            )
            data = tuple(rest)
    return roots
