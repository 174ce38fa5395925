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
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import TINY, Array, Matrix
from svmkit.kernels import Kernel
from svmkit.kernels.geometry import squared_lengths

# The share of its terms by which a squared distance may be off, the fit's own rounding included.
_DISTANCE_ROUNDING = 5e-13
# Stands in for ‖w‖ = 0, and leaves room to square a distance without overflow.
_SHORTEST_W = TINY**0.25


class Rule(ABC):
    """How a model turns its function f(x) = w·x + b into the scores that it predicts by.

    A function under `from_cvxpy` may return one beside its problem, and `model.rule` then holds it
    with the solved values.

    Attributes:
        w: The weights, of shape (d,) for d features, or (d, K) with a column for each class.
        b: The intercept: one number, or one for each column of w.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Ordinal
        >>> model = svmkit.fit(Ordinal(C=10), [[0], [2], [4]], [1, 2, 3])
        >>> type(model.rule).__name__, model.rule.thresholds.round(2)
        ('Thresholds', array([1., 3.]))
    """

    w: Array
    b: Array

    takes_kernel: ClassVar[bool] = True
    """Whether the rule has a meaning in a kernel's feature space."""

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
    """The usual rule: the score is w·x + b.

    Two classes are told apart by its sign, and more by the largest column. For regression it is the
    prediction.

    Args:
        w: The weights, of shape (d,), or (d, K) with a column for each class.
        b: The intercept, or one for each class. By default it is 0.

    Examples:
        >>> import svmkit
        >>> import cvxpy as cp
        >>> @svmkit.from_cvxpy
        ... def Cautious(X, y, w, b):
        ...     problem = cp.Problem(cp.Minimize(cp.norm(w)), [cp.multiply(y, X @ w + b) >= 1])
        ...     return problem, svmkit.rules.Linear(w, b - 0.5)
        >>> svmkit.fit(Cautious(), [[0], [2]], [0, 1]).decision_function([[0], [2]]).round(2)
        array([-1.5,  0.5])
    """

    w: Array
    b: Array = field(default_factory=lambda: np.zeros(()))

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return f

    def find_fault(self) -> str | None:
        return None


@dataclass(frozen=True, eq=False)
class NearestPlane(Rule):
    """Predicts the class k whose plane wₖ·x + bₖ = 0 is nearest. A score is minus the distance.

    Args:
        w: The planes' normals, of shape (d, K) with a column for each class.
        b: Their intercepts, of shape (K,). By default they are 0.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> rule, X = svmkit.rules.NearestPlane(np.eye(2)), np.array([[1.0, 3.0]])
        >>> rule.score(X @ rule.w + rule.b, X, kernel=None)
        array([[-1., -3.]])
    """

    w: Array
    b: Array = field(default_factory=lambda: np.zeros(()))

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.asarray(-np.abs(f) / self.lengths)

    def bound_error(self, error: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.asarray(error / self.lengths[self.w.any(axis=0)].min(initial=np.inf))

    def find_fault(self) -> str | None:
        return None if self.w.ndim == 2 else "w must have a column for each class"

    @property
    def lengths(self) -> Array:
        """Each ‖wₖ‖. With wₖ = 0 there is no plane, and every row is very far from it."""
        return np.asarray(np.maximum(np.linalg.norm(self.w, axis=0), _SHORTEST_W))


@dataclass(frozen=True, eq=False)
class Thresholds(Rule):
    """For ordered classes: predicts the one whose rank is the number of thresholds below w·x.

    A class's score is how far w·x lies inside its interval, so only the predicted one is positive.

    Args:
        w: The weights, of shape (d,).
        thresholds: The cuts between K classes, of shape (K - 1,).
        ranks: Each class's rank from 0, of shape (K,). None means the order of the sorted labels.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> rule = svmkit.rules.Thresholds(np.ones(1), thresholds=np.array([1.0, 3.0]))
        >>> X = np.array([[2.5]])
        >>> rule.score(X @ rule.w, X, kernel=None)
        array([[-1.5,  0.5, -0.5]])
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
    """Scores by radius² - ‖x - w‖², which is positive inside the ball whose centre is w.

    With a kernel, k(x, x) stands for ‖x‖², and of `w` only the length is used.

    Args:
        w: The centre, of shape (d,).
        radius: One number.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> rule = svmkit.rules.Ball(np.zeros(2), radius=np.array(2.0))
        >>> X = np.array([[1.0, 0.0], [3.0, 0.0]])
        >>> rule.score(X @ rule.w, X, kernel=None)
        array([ 3., -5.])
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
            return np.full(len(X), _DISTANCE_ROUNDING * size)
        terms = self.radius**2 + self.w @ self.w + np.abs(_square(X, kernel))
        return np.asarray(2 * error + _DISTANCE_ROUNDING * terms)

    def find_fault(self) -> str | None:
        return "radius must be one number" if self.radius.size != 1 else super().find_fault()

    def move(self, centre: Array) -> Self:
        return replace(self, w=self.w + centre)


def _square(X: Matrix, kernel: Kernel | None) -> Array:
    return squared_lengths(X) if kernel is None else kernel.diagonal(X, X)


@dataclass(frozen=True, eq=False)
class Quadratic(Rule):
    """Scores by xᵀQx + w·x + b, for a curved boundary or regression. It takes no kernel.

    Args:
        Q: A matrix of shape (d, d).
        w: The weights, of shape (d,).
        b: The intercept. By default it is 0.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> rule = svmkit.rules.Quadratic(np.eye(2), np.zeros(2), np.array(-4.0))
        >>> X = np.array([[1.0, 0.0], [3.0, 0.0]])
        >>> rule.score(X @ rule.w + rule.b, X, kernel=None)
        array([-3.,  5.])
    """

    Q: Array
    w: Array
    b: Array = field(default_factory=lambda: np.zeros(()))

    takes_kernel = False

    def score(self, f: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.asarray(f + _apply_form(self.Q, X))

    def bound_error(self, error: Array, X: Matrix, kernel: Kernel | None) -> Array:
        return np.asarray(error + _DISTANCE_ROUNDING * _apply_form(np.abs(self.Q), abs(X)))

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
    """Scores by a function of your own. It takes no kernel, and its model cannot be saved.

    Under `from_cvxpy`, return the function itself, and svmkit makes this rule of it.

    Args:
        function: From rows of shape (m, d) to scores of shape (m,), or (m, K) for K classes.
        w: The weights that the model reports.
        b: The intercept that the model reports.

    Examples:
        >>> import svmkit
        >>> import cvxpy as cp
        >>> @svmkit.from_cvxpy(task="regression")
        ... def NeverNegative(X, y, w, b):
        ...     problem = cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y) + cp.norm1(w)))
        ...     return problem, lambda rows: (rows @ w.value + b.value).clip(0)
        >>> svmkit.fit(NeverNegative(), [[0], [1]], [0.0, 3.0]).predict([[-5], [1]]).round(2)
        array([0. , 2.5])
    """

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
"""The class of each rule that a model file can hold, by its name."""
