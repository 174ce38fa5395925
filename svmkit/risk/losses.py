"""Losses on the rows. Each is a sum of ramps, which is all that fitting needs to know of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from svmkit.base.checks import check_number, use_python_numbers
from svmkit.base.errors import DataError
from svmkit.data.given.targets import Task
from svmkit.risk.parts.curves import Reciprocal, Softplus
from svmkit.risk.parts.ramps import Ramp


def check_loss_weight(name: str, value: float) -> None:
    if isinstance(value, Real) and value == np.inf:
        raise DataError(
            f"{name} must be finite. For a classifier that allows no margin error, use "
            "HardMargin(); otherwise choose a large value, such as 1e6."
        )
    check_number(name, value)


class Loss(ABC):
    """What a row's error costs. Pass one to `Regularized`.

    A loss is a convex function of the row's residual r, which is 1 - y f(x) for classes and y -
    f(x) for regression. To write one, subclass this and state it as a sum of `Ramp` terms.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Loss, Ramp, Regularized, SquaredL2Norm
        >>> class Absolute(Loss):
        ...     task = "regression"
        ...     def ramps(self):
        ...         return Ramp(1.0), Ramp(1.0, sign=-1.0)
        >>> formulation = Regularized(SquaredL2Norm(), Absolute())
        >>> svmkit.fit(formulation, [[0], [1], [2]], [0.0, 1.0, 2.0]).w.round(3)
        array([1.])
    """

    task: ClassVar[Task] = "classification"
    """What it is for: "classification" or "regression"."""

    is_convex: ClassVar[bool] = True
    """False for the losses that a fit reaches through convex ones, such as `Truncated`."""

    @abstractmethod
    def ramps(self) -> tuple[Ramp, ...]:
        """Give the terms whose sum is the loss."""


@dataclass(frozen=True)
class _Weighted(Loss):
    C: float = 1.0

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_loss_weight("C", self.C)


@dataclass(frozen=True)
class Hinge(_Weighted):
    """The usual SVM loss, C max(0, 1 - y f(x)), which is 0 for a row beyond the margin.

    Args:
        C: The positive weight of the loss against the penalty.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Hinge, Regularized, SquaredL2Norm
        >>> formulation = Regularized(SquaredL2Norm(), Hinge(C=0.25))
        >>> svmkit.fit(formulation, [[0], [2]], [0, 1]).w.round(3)
        array([0.5])
    """

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(self.C),)


@dataclass(frozen=True)
class SquaredHinge(_Weighted):
    """A smooth loss for classes, C max(0, 1 - y f(x))², which charges more for large errors.

    Args:
        C: The positive weight of the loss against the penalty.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Regularized, SquaredHinge, SquaredL2Norm
        >>> formulation = Regularized(SquaredL2Norm(), SquaredHinge(C=1))
        >>> svmkit.fit(formulation, [[0], [2]], [0, 1]).w.round(3)
        array([0.8])
    """

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(np.inf, softness=1 / (2 * self.C)),)


@dataclass(frozen=True)
class Pinball(_Weighted):
    """A loss for classes that also charges a little for rows beyond the margin.

    It is C max(r, -τr), with r = 1 - y f(x).

    Args:
        C: The positive weight of the loss against the penalty.
        tau: τ, the slope beyond the margin; 0 or more. With 0 this is `Hinge`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Pinball, Regularized, SquaredL2Norm
        >>> formulation = Regularized(SquaredL2Norm(), Pinball(tau=0.5))
        >>> svmkit.fit(formulation, [[0], [1], [3], [4]], [0, 0, 1, 1]).w.round(3)
        array([0.5])
    """

    tau: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("tau", self.tau, closed=True)

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(self.C), Ramp(self.tau * self.C, sign=-1.0))[: 2 if self.tau else 1]


@dataclass(frozen=True)
class EpsilonInsensitive(_Weighted):
    """A loss for regression that ignores small errors: C max(0, |y - f(x)| - ε).

    Args:
        C: The positive weight of the loss against the penalty.
        epsilon: ε, the largest error that costs nothing, in the units of y; 0 or more.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import EpsilonInsensitive, L1Norm, Regularized
        >>> formulation = Regularized(L1Norm(), EpsilonInsensitive(C=10, epsilon=0.5))
        >>> svmkit.fit(formulation, [[0], [2]], [0.0, 4.0]).w.round(3)
        array([1.5])
    """

    epsilon: float = 0.1
    task = "regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("epsilon", self.epsilon, closed=True)

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(self.C, sign=sign, offset=self.epsilon) for sign in (1.0, -1.0))


@dataclass(frozen=True)
class Logistic(_Weighted):
    """The loss of logistic regression, C log(1 + exp(-y f(x))), which makes f(x) a log-odds.

    Args:
        C: The positive weight of the loss against the penalty.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Logistic, Regularized, SquaredL2Norm
        >>> formulation = Regularized(SquaredL2Norm(), Logistic(C=1))
        >>> svmkit.fit(formulation, [[0], [2]], [0, 1]).w.round(2)
        array([0.67])
    """

    def ramps(self) -> tuple[Ramp, ...]:
        return (Softplus.with_cap(self.C),)


@dataclass(frozen=True)
class InverseMargin(_Weighted):
    """The least 1/(m + ξ) + Cξ over ξ ≥ 0, where m = y f(x)."""

    def ramps(self) -> tuple[Ramp, ...]:
        return (Reciprocal.with_cap(self.C),)


@dataclass(frozen=True)
class HuberHinge(_Weighted):
    """The hinge loss with its corner rounded, for classes.

    With h = max(0, 1 - y f(x)), it is C h²/2δ up to h = δ, and C(h - δ/2) beyond.

    Args:
        C: The positive weight of the loss against the penalty.
        delta: δ, the positive width of the rounded part.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import HuberHinge, Regularized, SquaredL2Norm
        >>> formulation = Regularized(SquaredL2Norm(), HuberHinge(delta=0.5))
        >>> svmkit.fit(formulation, [[0], [2]], [0, 1]).w.round(3)
        array([0.8])
    """

    delta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("delta", self.delta)

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(self.C, softness=self.delta / self.C),)


@dataclass(frozen=True)
class Quantile(_Weighted):
    """A loss for regression on a quantile of y: C max(τr, (τ - 1)r), with r = y - f(x).

    Args:
        C: The positive weight of the loss against the penalty.
        tau: τ, the quantile, in (0, 1). The default gives the median.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Quantile, Regularized, SquaredL2Norm
        >>> X, y = [[0], [0], [0], [1], [1], [1]], [1.0, 2.0, 3.0, 2.0, 4.0, 6.0]
        >>> formulation = Regularized(SquaredL2Norm(), Quantile(C=100, tau=0.9))
        >>> svmkit.fit(formulation, X, y).predict([[0], [1]]).round(2)
        array([3., 6.])
    """

    tau: float = 0.5
    task = "regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.tau, Real) and 0 < float(self.tau) < 1):
            raise DataError(f"tau must be a number in (0, 1), not {self.tau!r}.")

    def ramps(self) -> tuple[Ramp, ...]:
        return Ramp(self.tau * self.C), Ramp((1 - self.tau) * self.C, sign=-1.0)


@dataclass(frozen=True)
class Huber(_Weighted):
    """A loss for regression that is squared for small errors, and resists outliers.

    With r = y - f(x), it is C r²/2 up to |r| = δ, and Cδ(|r| - δ/2) beyond.

    Args:
        C: The positive weight of the loss against the penalty.
        delta: δ, the positive error at which it turns straight, in the units of y.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Huber, Regularized, SquaredL2Norm
        >>> X, y = [[0], [1], [2], [3], [4]], [0.0, 1.0, 50.0, 3.0, 4.0]
        >>> formulation = Regularized(SquaredL2Norm(), Huber(C=100, delta=0.1))
        >>> svmkit.fit(formulation, X, y).predict([[2]]).round(1)
        array([2.])
    """

    delta: float = 1.0
    task = "regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("delta", self.delta)

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(self.C * self.delta, 1 / self.C, sign) for sign in (1.0, -1.0))


@dataclass(frozen=True)
class SquaredError(_Weighted):
    """The loss of least-squares regression, C (y - f(x))²/2.

    Args:
        C: The positive weight of the loss against the penalty.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Regularized, SquaredError, SquaredL2Norm
        >>> ridge = Regularized(SquaredL2Norm(), SquaredError(C=1))
        >>> svmkit.fit(ridge, [[0], [1], [2]], [0.0, 3.0, 6.0]).w.round(3)
        array([2.])
    """

    task: ClassVar[Task] = "regression"

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(np.inf, 1 / self.C, sign) for sign in (1.0, -1.0))


@dataclass(frozen=True)
class Separation(Loss):
    """The constraint r ≤ 0 on every row."""

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(np.inf),)
