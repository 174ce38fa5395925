"""Penalties Ω(w)."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import as_floats, check_number, use_python_numbers
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder

# Stands in for a length of 0, and leaves room to multiply its reciprocal without overflow.
LEAST_LENGTH = 1e-100


class FeatureTerms(NamedTuple):
    """Ω(w) = Σ l1ⱼ|wⱼ| + ½ridge‖w‖². `l1` is one number for all features, or one for each."""

    l1: Array | float
    ridge: float


class Penalty(ABC):
    """What keeps the weights small: a convex function Ω(w) that is least at w = 0.

    Pass one to `Regularized`. To write one, subclass this and define `value`, `add_to` and
    `conjugate`. The vectors w and v have shape (d,), for d features.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Hinge, Penalty, Regularized
        >>> class Doubled(Penalty):
        ...     def value(self, w):
        ...         return w @ w
        ...     def add_to(self, builder):
        ...         builder.quadratic_cost("w", 2.0)
        ...     def conjugate(self, v):
        ...         return 1.0, v @ v / 4
        >>> svmkit.fit(Regularized(Doubled(), Hinge(C=0.5)), [[0], [2]], [0, 1]).w.round(3)
        array([0.5])
    """

    is_convex: ClassVar[bool] = True
    """False for the penalties that a fit reaches through convex ones, such as `SCAD`."""

    @abstractmethod
    def value(self, w: Array) -> float:
        """Ω(w), from which the certificate takes its objective."""

    @abstractmethod
    def add_to(self, builder: ProblemBuilder) -> None:
        """Add Ω of the block "w" to the objective."""

    @abstractmethod
    def conjugate(self, v: Array) -> tuple[float, float]:
        """Describe the convex conjugate, from which the certificate takes its bound.

        Args:
            v: Where to evaluate `Ω*(v)`, the largest v·w - Ω(w) over all w.

        Returns:
            The largest k ≤ 1 at which `Ω*(kv)` is finite, and `Ω*(kv)` itself.
        """

    def ridge(self, length: float) -> float | None:
        """If Ω depends on ‖w‖₂ alone: the λ for which λ‖w‖²/2 acts like it at ‖w‖₂ = length.

        Such a penalty gets kernels, and a faster first guess on large data.
        """
        return None

    def check_features(self, d: int) -> None:
        """Raise a `DataError` if Ω has no meaning for d features."""
        return

    def find_unpenalised(self, d: int) -> Array:
        """The features that Ω ignores. Ω*(v) is finite only if v is 0 on them."""
        return np.empty(0, np.intp)

    def split(self) -> FeatureTerms | None:
        """Ω as a sum over the features, if it is one of that form."""
        return None

    def pressure(self, v: Array) -> Array | None:
        """For each feature, |v| as a multiple of the most that leaves its weight at 0.

        It is None if Ω holds no weight at 0. With it, a fit on many features can begin with a few,
        and add those whose pressure exceeds 1.
        """
        terms = self.split()
        if terms is None or not self.is_sparse:
            return None
        pressure = np.full(len(v), np.inf)
        np.divide(np.abs(v), terms.l1, out=pressure, where=terms.l1 > 0)
        return pressure

    def majorise(self, w: Array) -> "Penalty":
        """A convex penalty that, up to a constant, lies above Ω and touches it at w."""
        return self

    def restrict(self, features: Array) -> "Penalty":
        """Ω of the weights of these features, while all others are 0."""
        return self

    @property
    def is_sparse(self) -> bool:
        """Whether optimal weights are often exactly 0, so that rounding noise is cleared."""
        return False

    @property
    def radius(self) -> float:
        """The largest ‖w‖₂ that Ω allows."""
        return np.inf


def limit_l1(builder: ProblemBuilder, name: str) -> str:
    """Add a block of variables `name` ≥ |w|."""
    zeros = np.zeros(builder.size("w"))
    builder.variable(name, len(zeros))
    builder.at_most(f"{name} upper", {"w": 1.0, name: -1.0}, zeros)
    builder.at_most(f"{name} lower", {"w": -1.0, name: -1.0}, zeros)
    return name


def limit_l2(builder: ProblemBuilder, name: str) -> str:
    """Add a variable `name` ≥ ‖w‖₂."""
    builder.norm_at_most(f"{name} cone", {"w": 1.0}, {builder.variable(name): 1.0})
    return name


@dataclass(frozen=True)
class SquaredL2Norm(Penalty):
    """The usual SVM penalty, ½‖w‖². It takes a kernel.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import SquaredL2Norm
        >>> SquaredL2Norm().value(np.array([3.0, -4.0]))
        12.5
    """

    def value(self, w: Array) -> float:
        return float(w @ w) / 2

    def add_to(self, builder: ProblemBuilder) -> None:
        builder.quadratic_cost("w", 1.0)

    def conjugate(self, v: Array) -> tuple[float, float]:
        return 1.0, self.value(v)

    def split(self) -> FeatureTerms:
        return FeatureTerms(0.0, 1.0)

    def ridge(self, length: float) -> float:
        return 1.0


@dataclass(frozen=True)
class L2Norm(Penalty):
    """The penalty ‖w‖₂, not squared. It takes a kernel.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import L2Norm
        >>> L2Norm().value(np.array([3.0, -4.0]))
        5.0
    """

    def value(self, w: Array) -> float:
        return float(np.linalg.norm(w))

    def add_to(self, builder: ProblemBuilder) -> None:
        builder.linear_cost(limit_l2(builder, "norm"), 1.0)

    def conjugate(self, v: Array) -> tuple[float, float]:
        return 1 / max(self.value(v), 1.0), 0.0

    def ridge(self, length: float) -> float:
        return 1 / max(length, LEAST_LENGTH)


@dataclass(frozen=True, repr=False)
class L1Norm(Penalty):
    """The penalty ‖w‖₁ = Σ |wⱼ|, which sets many weights to exactly 0.

    Args:
        weights: Factors u of shape (d,), which make it Σ uⱼ|wⱼ|. A 0 leaves its feature
            unpenalised. None gives each feature the factor 1.

    Raises:
        DataError: If the factors are not a vector of finite numbers, each 0 or more.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import L1Norm
        >>> w = np.array([3.0, -4.0])
        >>> L1Norm().value(w), L1Norm(weights=[0, 2]).value(w)
        (7.0, 8.0)
    """

    weights: Sequence[float] | Array | None = None
    is_sparse = True

    def __post_init__(self) -> None:
        if self.weights is None:
            return
        u = as_floats("L1Norm's weights", self.weights)
        if u.ndim != 1 or not len(u):
            raise DataError(
                f"L1Norm's weights must be one number for each feature, not of shape {u.shape}."
            )
        if u.min() < 0:
            raise DataError(f"L1Norm's weights must be 0 or more; entry {u.argmin()} is {u.min()}.")
        # A tuple can be compared, hashed and saved.
        object.__setattr__(self, "weights", tuple(u.tolist()))

    @cached_property
    def _u(self) -> Array:
        return np.asarray(1.0 if self.weights is None else self.weights)

    def check_features(self, d: int) -> None:
        if self.weights is not None and len(self.weights) != d:
            raise DataError(f"L1Norm has {len(self.weights)} weights, but X has {d} columns.")

    def find_unpenalised(self, d: int) -> Array:
        return np.flatnonzero(self._u == 0)

    def split(self) -> FeatureTerms:
        return FeatureTerms(self._u, 0.0)

    def restrict(self, features: Array) -> "L1Norm":
        return self if self.weights is None else L1Norm(self._u[features])

    def value(self, w: Array) -> float:
        return float(np.abs(self._u * w).sum())

    def add_to(self, builder: ProblemBuilder) -> None:
        if self.weights is None:
            builder.linear_cost(limit_l1(builder, "magnitude"), 1.0)
        elif len(used := np.flatnonzero(self._u)):
            # A magnitude that costs nothing would drift off, so those features get none.
            pick, zeros = sp.eye_array(len(self._u), format="csr")[used], np.zeros(len(used))
            builder.linear_cost(builder.variable("magnitude", len(used)), self._u[used])
            builder.at_most("magnitude upper", {"w": pick, "magnitude": -1.0}, zeros)
            builder.at_most("magnitude lower", {"w": -pick, "magnitude": -1.0}, zeros)

    def conjugate(self, v: Array) -> tuple[float, float]:
        if v[self.find_unpenalised(len(v))].any():
            return 0.0, 0.0
        return 1 / max(max_abs(v / np.where(self._u > 0, self._u, 1.0)), 1.0), 0.0

    def __repr__(self) -> str:
        return f"L1Norm({'' if self.weights is None else f'weights={reprlib.repr(self.weights)}'})"


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """A blend of the two usual penalties: ρ‖w‖₁ + ½(1 - ρ)‖w‖².

    Args:
        l1_ratio: ρ, in [0, 1]. With 0 this is `SquaredL2Norm`, and with 1 it is `L1Norm`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import ElasticNet
        >>> ElasticNet(l1_ratio=0.5).value(np.array([3.0, -4.0]))
        9.75
    """

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_number("l1_ratio", self.l1_ratio, high=1.0, closed=True)

    def value(self, w: Array) -> float:
        return float(self.l1_ratio * np.abs(w).sum() + (1 - self.l1_ratio) / 2 * (w @ w))

    def add_to(self, builder: ProblemBuilder) -> None:
        builder.quadratic_cost("w", 1 - self.l1_ratio)
        if self.l1_ratio:
            builder.linear_cost(limit_l1(builder, "magnitude"), self.l1_ratio)

    def conjugate(self, v: Array) -> tuple[float, float]:
        if self.l1_ratio == 1:
            return L1Norm().conjugate(v)
        beyond = np.maximum(np.abs(v) - self.l1_ratio, 0.0)
        return 1.0, float(beyond @ beyond) / (2 * (1 - self.l1_ratio))

    def ridge(self, length: float) -> float | None:
        return None if self.l1_ratio else 1.0

    def split(self) -> FeatureTerms:
        return FeatureTerms(self.l1_ratio, 1 - self.l1_ratio)

    @property
    def is_sparse(self) -> bool:
        return self.l1_ratio > 0


@dataclass(frozen=True)
class NoPenalty(Penalty):
    """Ω(w) = 0."""

    def value(self, w: Array) -> float:
        return 0.0

    def add_to(self, builder: ProblemBuilder) -> None:
        return

    def conjugate(self, v: Array) -> tuple[float, float]:
        return float(not v.any()), 0.0

    def find_unpenalised(self, d: int) -> Array:
        return np.arange(d)

    def ridge(self, length: float) -> float:
        return 0.0


@dataclass(frozen=True)
class UnitBall(Penalty):
    """The constraint ‖w‖₂ ≤ 1."""

    radius = 1.0

    def value(self, w: Array) -> float:
        return 0.0

    def add_to(self, builder: ProblemBuilder) -> None:
        builder.norm_at_most("norm", {"w": 1.0}, radius=1.0)

    def conjugate(self, v: Array) -> tuple[float, float]:
        return 1.0, float(np.linalg.norm(v))

    def ridge(self, length: float) -> float:
        # Every λ gives the same direction, and the length is then set to the radius.
        return 1.0
