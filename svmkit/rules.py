"""Decision rules: how a formulation's solved values score a new row.

A rule holds only data, so a model that has one can be saved. In a function under `from_cvxpy`, its
fields may be cvxpy expressions, which are evaluated at the solution. With a kernel, `w` holds
coordinates in the kernel's feature space.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.matrices import as_dense
from svmkit.base.types import TINY, Array, Matrix
from svmkit.kernels import Kernel
from svmkit.kernels.geometry import squared_lengths

# The share of its terms by which a squared distance may be off, the fit's own rounding included.
_ROUNDING = 5e-13


class Rule(ABC):
    """Turns f(x) = w·x + b into scores. `w` has a row for each feature, and may have columns."""

    w: Array
    b: Array

    takes_kernel: ClassVar[bool] = True

    @abstractmethod
    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        """From f on the rows X: one score for each row, or one for each row and class."""

    def bound_error(self, error: Array, X: Matrix, kernel: Kernel | None) -> Array:
        """How far each row's scores may be off, if each of its values of f is off by `error`."""
        return error

    def find_fault(self) -> str | None:
        """What is wrong with the shapes of its fields, if anything is."""
        return None if self.w.ndim == 1 else "w must be a vector"

    def move(self, centre: Array) -> Self:
        """This rule, which was fitted on X - centre, for X itself."""
        return replace(self, b=self.b - centre @ self.w)  # type: ignore[type-var]

    def widen(self, d: int) -> Self:
        """The rule for d features, of which the further ones have no weight."""
        return replace(self, w=_pad(self.w, d, axes=1))  # type: ignore[type-var]

    def list_fields(self) -> dict[str, Array]:
        """What the rule was made from, by name, without what was left at None."""
        given = {f.name: getattr(self, f.name) for f in fields(self)}  # type: ignore[arg-type]
        return {name: value for name, value in given.items() if value is not None}


def _pad(M: Array, d: int, axes: int) -> Array:
    return np.pad(M, [(0, d - len(M))] * axes + [(0, 0)] * (M.ndim - axes))


@dataclass(frozen=True, eq=False)
class Linear(Rule):
    """w·x + b: by its sign, as a value, or with a column for each class by the largest."""

    w: Array
    b: Array = field(default_factory=lambda: np.zeros(()))

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return f

    def find_fault(self) -> str | None:
        return None


@dataclass(frozen=True, eq=False)
class NearestPlane(Rule):
    """The class k whose plane wₖ·x + bₖ = 0 is nearest. Its score is minus the distance."""

    w: Array
    b: Array = field(default_factory=lambda: np.zeros(()))

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.asarray(-np.abs(f) / self._lengths)

    def bound_error(self, error: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.asarray(error / self._lengths[self.w.any(axis=0)].min(initial=np.inf))

    def find_fault(self) -> str | None:
        return None if self.w.ndim == 2 else "w must have a column for each class"

    @property
    def _lengths(self) -> Array:
        """With wₖ = 0 there is no plane, and every row is very far from it."""
        return np.asarray(np.maximum(np.linalg.norm(self.w, axis=0), TINY**0.25))


@dataclass(frozen=True, eq=False)
class Thresholds(Rule):
    """The class whose rank is the number of thresholds below w·x.

    A class's score is how far w·x lies inside its interval, so only the predicted one is positive.
    `ranks` has each class's rank, if that is not its position among the sorted labels.
    """

    w: Array
    thresholds: Array
    ranks: Array | None = None

    b = np.zeros(())

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        edges = np.concatenate([[-np.inf], np.sort(self.thresholds, axis=None), [np.inf]])
        scores = np.minimum(f[:, None] - edges[:-1], edges[1:] - f[:, None])
        return np.asarray(scores if self.ranks is None else scores[:, self.ranks.astype(np.intp)])

    def move(self, centre: Array) -> Self:
        return replace(self, thresholds=self.thresholds + centre @ self.w)


@dataclass(frozen=True, eq=False)
class Ball(Rule):
    """radius² - ‖x - w‖²: positive inside the ball whose centre is w.

    With a kernel, k(x, x) stands for ‖x‖², and of `w` only the length is used.
    """

    w: Array
    radius: Array

    b = np.zeros(())

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        if kernel is None and not sp.issparse(X):
            # The difference comes first, so that a far centre costs no digits.
            return np.asarray(self.radius**2 - squared_lengths(X - self.w))
        return np.asarray(self.radius**2 - self.w @ self.w + 2 * f - _square(X, kernel))

    def bound_error(self, error: Array, X: Matrix, kernel: Kernel | None) -> Array:
        if kernel is None and not sp.issparse(X):
            size = self.radius * (self.radius + np.linalg.norm(self.w))
            return np.full(len(X), _ROUNDING * size)
        terms = self.radius**2 + self.w @ self.w + np.abs(_square(X, kernel))
        return np.asarray(2 * error + _ROUNDING * terms)

    def find_fault(self) -> str | None:
        return "radius must be one number" if self.radius.size != 1 else super().find_fault()

    def move(self, centre: Array) -> Self:
        return replace(self, w=self.w + centre)


def _square(X: Matrix, kernel: Kernel | None) -> Array:
    return squared_lengths(X) if kernel is None else kernel.diagonal(X, X)


@dataclass(frozen=True, eq=False)
class Quadratic(Rule):
    """xᵀQx + w·x + b, by its sign or as a value."""

    Q: Array
    w: Array
    b: Array = field(default_factory=lambda: np.zeros(()))

    takes_kernel = False

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.asarray(f + _apply_form(self.Q, X))

    def bound_error(self, error: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.asarray(error + _ROUNDING * _apply_form(np.abs(self.Q), abs(X)))

    def find_fault(self) -> str | None:
        is_square = self.Q.shape == (len(self.w),) * 2
        return (
            super().find_fault() if is_square else "Q must have a row and a column for each feature"
        )

    def move(self, centre: Array) -> Self:
        w = self.w - (self.Q + self.Q.T) @ centre
        return replace(self, w=w, b=self.b - centre @ self.w + centre @ self.Q @ centre)

    def widen(self, d: int) -> Self:
        return replace(self, Q=_pad(self.Q, d, axes=2), w=_pad(self.w, d, axes=1))


def _apply_form(Q: Array, X: Matrix) -> Array:
    return np.asarray(np.einsum("ij,ij->i", X @ Q, as_dense(X)))


@dataclass(frozen=True, eq=False)
class Custom(Rule):
    """A user's function from rows to their scores. It is code, so it cannot be saved."""

    function: Callable[[Matrix], Array]
    w: Array
    b: Array

    takes_kernel = False

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.array(self.function(X.copy()), dtype=np.float64)

    def bound_error(self, error: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.zeros(X.shape[0])

    def find_fault(self) -> str | None:
        return None

    def widen(self, d: int) -> Self:
        raise DataError(f"A decision rule of your own takes {len(self.w)} features, not {d}.")


RULES: dict[str, type[Rule]] = {
    kind.__name__: kind for kind in (Linear, NearestPlane, Thresholds, Ball, Quadratic)
}
"""The rules that a model file can hold."""
