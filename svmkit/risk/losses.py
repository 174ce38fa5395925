"""Losses on the rows. Each is a sum of ramps, which is all that fitting needs to know of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from svmkit.base.checks import check_number, use_python_numbers
from svmkit.base.errors import DataError
from svmkit.data.targets import Task
from svmkit.risk.curves import Reciprocal, Softplus
from svmkit.risk.ramps import Ramp


def check_loss_weight(name: str, value: float) -> None:
    if isinstance(value, Real) and value == np.inf:
        raise DataError(
            f"{name} must be finite. For a classifier that allows no margin error, use "
            "HardMargin(); otherwise choose a large value, such as 1e6."
        )
    check_number(name, value)


class Loss(ABC):
    """A convex function of the residual: r = 1 - y f(x), or y - f(x) for regression."""

    task: ClassVar[Task] = "classification"

    @abstractmethod
    def ramps(self) -> tuple[Ramp, ...]: ...


@dataclass(frozen=True)
class _Weighted(Loss):
    C: float = 1.0

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_loss_weight("C", self.C)


@dataclass(frozen=True)
class Hinge(_Weighted):
    """C max(0, r)."""

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(self.C),)


@dataclass(frozen=True)
class SquaredHinge(_Weighted):
    """C max(0, r)²."""

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(np.inf, softness=1 / (2 * self.C)),)


@dataclass(frozen=True)
class Pinball(_Weighted):
    """C max(r, -τr)."""

    tau: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("tau", self.tau, closed=True)

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(self.C), Ramp(self.tau * self.C, sign=-1.0))[: 2 if self.tau else 1]


@dataclass(frozen=True)
class EpsilonInsensitive(_Weighted):
    """C max(0, |y - f(x)| - ε), for regression."""

    epsilon: float = 0.1
    task = "regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("epsilon", self.epsilon, closed=True)

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(self.C, sign=sign, offset=self.epsilon) for sign in (1.0, -1.0))


@dataclass(frozen=True)
class Logistic(_Weighted):
    """C log(1 + exp(-y f(x)))."""

    def ramps(self) -> tuple[Ramp, ...]:
        return (Softplus.with_cap(self.C),)


@dataclass(frozen=True)
class InverseMargin(_Weighted):
    """The least 1/(m + ξ) + Cξ over ξ ≥ 0, where m = y f(x)."""

    def ramps(self) -> tuple[Ramp, ...]:
        return (Reciprocal.with_cap(self.C),)


@dataclass(frozen=True)
class HuberHinge(_Weighted):
    """C h²/2δ up to h = δ, and C(h - δ/2) beyond, where h = max(0, r)."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("delta", self.delta)

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(self.C, softness=self.delta / self.C),)


@dataclass(frozen=True)
class Quantile(_Weighted):
    """C max(τr, (τ - 1)r), for regression on the τ-quantile of y."""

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
    """C r²/2 up to |r| = δ, and Cδ(|r| - δ/2) beyond, for regression."""

    delta: float = 1.0
    task = "regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("delta", self.delta)

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(self.C * self.delta, 1 / self.C, sign) for sign in (1.0, -1.0))


@dataclass(frozen=True)
class SquaredError(_Weighted):
    """C r²/2, for regression."""

    task: ClassVar[Task] = "regression"

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(np.inf, 1 / self.C, sign) for sign in (1.0, -1.0))


@dataclass(frozen=True)
class Separation(Loss):
    """The constraint r ≤ 0 on every row."""

    def ramps(self) -> tuple[Ramp, ...]:
        return (Ramp(np.inf),)
