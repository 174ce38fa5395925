"""Losses that are not convex. Each gives a convex loss that lies above it and touches it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from svmkit.base.checks import check_number, use_python_numbers
from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Array
from svmkit.data.given.targets import Task
from svmkit.risk.losses import Hinge, Loss, check_loss_weight
from svmkit.risk.parts.ramps import Ramp

Curve = Callable[[Array], Array]

# A row whose factor is this share of the largest possible one is lost in the rounding of the rest.
_NEGLIGIBLE_FACTOR = 64 * EPS
# A user's slope is compared with a central difference of this width, to this share of its size.
_DIFFERENCE, _SAME_SLOPE = 1e-6, 1e-4
# Where that is done. The ends are no round numbers, so that no point falls on a kink.
_PROBED_LOSSES = np.geomspace(0.00123, 45.6, 200)
_PROBED_RESIDUALS = np.linspace(-4.321, 6.543, 200)
# With a curvature this many times what is seen there, the steps would be needlessly short.
_LOOSE_CURVATURE = 10.0


class Majorant(NamedTuple):
    """For each row, the convex loss `factor` · ramps(r - `shift`), up to a constant."""

    factor: Array | float = 1.0
    shift: Array | float = 0.0


class NonConvexLoss(Loss):
    """Its `ramps` are not the loss itself, but what each of its majorants is made of."""

    is_convex = False
    moves_targets = False
    """Whether its majorants differ in `shift`. If not, they differ in `factor`."""

    @abstractmethod
    def measure(self, r: Array) -> Array:
        """The loss of each row, before its weight."""

    @abstractmethod
    def majorise(self, r: Array) -> Majorant:
        """The majorant that touches the loss at these residuals."""

    @abstractmethod
    def smooth(self, r: Array, width: float) -> tuple[Array, Array]:
        """The loss and its derivative, with any kink of its ramps rounded over this width."""

    def check(self) -> None:
        """Raise a `DataError` if functions of the user's are plainly not what they must be."""
        return

    def tighten(self) -> "NonConvexLoss":
        """The same loss, with closer majorants that are likely to hold, if it has any."""
        return self

    @abstractmethod
    def explain_excess(self, touching: float, above: float) -> str:
        """Why the loss at the residual `above` exceeds the majorant from `touching`."""

    def add_ramps(self, r: Array) -> Array:
        """The sum of the `ramps` for each row."""
        return np.asarray(sum(ramp.value(r) for ramp in self.ramps() if ramp.cap))


@dataclass(frozen=True)
class OfConvexLoss(NonConvexLoss):
    """C φ(ℓ) for a rising, concave φ. Its tangent at ℓ weighs the row by φ'(ℓ)."""

    loss: Loss = field(default=Hinge())

    def __post_init__(self) -> None:
        use_python_numbers(self)
        inner = self.loss
        if not (isinstance(inner, Loss) and inner.is_convex):
            raise DataError(
                f"{type(self).__name__} takes a convex loss such as Hinge(C=1), not {inner!r:.80}."
            )
        if any(ramp.is_hard for ramp in inner.ramps()):
            raise DataError(f"{inner!r} allows no error, so it has no value to bound.")

    @property
    def task(self) -> Task:  # type: ignore[override]
        return self.loss.task

    @property
    def _cost(self) -> float:
        return float(getattr(self.loss, "C", 1.0))

    @abstractmethod
    def _transform(self, inner: Array) -> Array:
        """φ."""

    @abstractmethod
    def _differentiate(self, inner: Array) -> Array:
        """φ'."""

    def ramps(self) -> tuple[Ramp, ...]:
        return self.loss.ramps()

    def measure(self, r: Array) -> Array:
        return self._cost * self._transform(self.add_ramps(r) / self._cost)

    def majorise(self, r: Array) -> Majorant:
        factor = self._differentiate(self.add_ramps(r) / self._cost)
        least = _NEGLIGIBLE_FACTOR * self._differentiate(np.zeros(1))
        return Majorant(factor=np.where(factor > least, factor, 0.0))

    def round_off(self, width: float) -> list[Ramp]:
        """Its ramps, with each kink rounded over this width."""
        return [
            ramp if ramp.softness else ramp.smoothed(width) for ramp in self.ramps() if ramp.cap
        ]

    def smooth(self, r: Array, width: float) -> tuple[Array, Array]:
        ramps = self.round_off(width)
        inner = np.asarray(sum(ramp.value(r) for ramp in ramps) / self._cost)
        slope = sum(ramp.sign * ramp.slope(ramp.excess(r)) for ramp in ramps)
        return self._cost * self._transform(inner), slope * self._differentiate(inner)

    def explain_excess(self, touching: float, above: float) -> str:
        first, second = self.add_ramps(np.array([touching, above])) / self._cost
        return (
            f"{type(self).__name__}'s value is not concave: at {second:.6g} it lies above its "
            f"tangent at {first:.6g}."
        )


@dataclass(frozen=True)
class Truncated(OfConvexLoss):
    """A loss that stops rising, so that no outlier costs much: C min(ℓ, at). It is not convex.

    Here ℓ is the inner loss at C = 1, and C is the inner loss's. On the hinge this is the ramp
    loss. Each step leaves out the rows with ℓ > at, and keeps those with ℓ = at.

    Args:
        loss: The convex inner loss.
        at: The positive value of ℓ beyond which a row costs no more.

    Raises:
        DataError: If the inner loss is not convex, or `at` is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Hinge, Regularized, SquaredL2Norm, Truncated
        >>> X, y = [[0], [1], [2], [4], [5], [6], [5.5]], [0, 0, 0, 1, 1, 1, 0]
        >>> model = svmkit.fit(Regularized(SquaredL2Norm(), Truncated(Hinge(C=1))), X, y)
        >>> model.w.round(3), model.certificate.rests_on
        (array([1.]), 'stationarity')
    """

    at: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("at", self.at)

    def _transform(self, inner: Array) -> Array:
        return np.minimum(inner, self.at)

    def _differentiate(self, inner: Array) -> Array:
        return (inner <= self.at).astype(np.float64)


@dataclass(frozen=True)
class Rescaled(OfConvexLoss):
    """A loss that levels off smoothly: C (1 - exp(-ηℓ)) / η. It is not convex.

    Here ℓ is the inner loss at C = 1, and C is the inner loss's.

    Args:
        loss: The convex inner loss.
        eta: η, which is positive. No row costs more than C/η, and a small η gives the inner loss.

    Raises:
        DataError: If the inner loss is not convex, or `eta` is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Hinge, Regularized, Rescaled, SquaredL2Norm
        >>> X, y = [[0], [1], [2], [4], [5], [6], [5.5]], [0, 0, 0, 1, 1, 1, 0]
        >>> svmkit.fit(Regularized(SquaredL2Norm(), Rescaled(Hinge(C=1))), X, y).w.round(2)
        array([1.])
    """

    eta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("eta", self.eta)

    def _transform(self, inner: Array) -> Array:
        return np.asarray(-np.expm1(-self.eta * inner) / self.eta)

    def _differentiate(self, inner: Array) -> Array:
        return np.asarray(np.exp(-self.eta * inner))


@dataclass(frozen=True)
class Concave(OfConvexLoss):
    """C φ(ℓ), for a rising and concave φ of your own. It is not convex.

    Here ℓ is the inner loss at C = 1, and C is the inner loss's.

    Args:
        loss: The convex inner loss.
        value: φ, as a function of an array of numbers that are 0 or more.
        slope: Its derivative, likewise. It must be finite at 0.

    Raises:
        DataError: If the inner loss is not convex. `fit` raises it if φ falls, is not concave, or
            disagrees with its slope.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> from svmkit.formulations import Concave, Hinge, Regularized, SquaredL2Norm
        >>> loss = Concave(Hinge(C=1), np.log1p, lambda h: 1 / (1 + h))
        >>> svmkit.fit(Regularized(SquaredL2Norm(), loss), [[0], [2]], [0, 1]).w.round(3)
        array([1.])
    """

    # Without a default, since the two functions follow it.
    loss: Loss = field()
    value: Curve
    slope: Curve

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_functions(self, self.value, self.slope)

    def _transform(self, inner: Array) -> Array:
        return _call("Concave's value", self.value, inner)

    def _differentiate(self, inner: Array) -> Array:
        slope = _call("Concave's slope", self.slope, inner)
        if (slope < 0).any():
            raise DataError(
                f"Concave's value must rise, but its slope at {inner[slope.argmin()]:.6g} is "
                f"{slope.min():.6g}."
            )
        return slope

    def check(self) -> None:
        _compare_slope("Concave", self.value, self.slope, _PROBED_LOSSES)
        at = np.r_[0.0, _PROBED_LOSSES]
        slope = self._differentiate(at)
        if (rise := np.diff(slope)).max() > _SAME_SLOPE**2 * slope.max():
            k = rise.argmax()
            raise DataError(
                f"Concave's value is not concave: its slope rises from {slope[k]:.6g} at "
                f"{at[k]:.6g} to {slope[k + 1]:.6g} at {at[k + 1]:.6g}. Smooth takes such a loss."
            )


@dataclass(frozen=True)
class Smooth(NonConvexLoss):
    """C g(1 - y f(x)), for any g of your own whose second derivative has an upper bound.

    It is a loss for classes, and need not be convex. Each step is a least-squares fit, on the
    parabolas g(r₀) + g'(r₀)(r - r₀) + ½ curvature (r - r₀)².

    Args:
        value: g, as a function of an array.
        slope: Its derivative, likewise.
        curvature: A positive number that g'' never exceeds.
        C: The positive weight of the loss against the penalty.

    Raises:
        DataError: If a parameter is out of its range. `fit` raises it if g disagrees with its
            slope, or rises above one of the parabolas.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> from svmkit.formulations import Regularized, Smooth, SquaredL2Norm
        >>> welsch = Smooth(lambda r: 1 - np.exp(-r * r), lambda r: 2 * r * np.exp(-r * r), 2)
        >>> svmkit.fit(Regularized(SquaredL2Norm(), welsch), [[0], [2]], [0, 1]).w.round(2)
        array([0.79])
    """

    value: Curve
    slope: Curve
    curvature: float
    C: float = 1.0
    moves_targets = True

    def __post_init__(self) -> None:
        use_python_numbers(self)
        _check_functions(self, self.value, self.slope)
        check_number("curvature", self.curvature)
        check_loss_weight("C", self.C)

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(Ramp(np.inf, 1 / (self.C * self.curvature), sign) for sign in (1.0, -1.0))

    def measure(self, r: Array) -> Array:
        return self.C * _call("Smooth's value", self.value, r)

    def majorise(self, r: Array) -> Majorant:
        return Majorant(shift=r - _call("Smooth's slope", self.slope, r) / self.curvature)

    def smooth(self, r: Array, width: float) -> tuple[Array, Array]:
        return self.measure(r), self.C * _call("Smooth's slope", self.slope, r)

    def check(self) -> None:
        _compare_slope("Smooth", self.value, self.slope, _PROBED_RESIDUALS)

    def tighten(self) -> "Smooth":
        slope = _call("Smooth's slope", self.slope, _PROBED_RESIDUALS)
        seen = float(np.abs(np.diff(slope) / np.diff(_PROBED_RESIDUALS)).max())
        is_loose = 0 < _LOOSE_CURVATURE * seen < self.curvature
        return replace(self, curvature=2 * seen) if is_loose else self

    def explain_excess(self, touching: float, above: float) -> str:
        at, move = np.array([touching, above]), above - touching
        (first, second), slope = self.measure(at) / self.C, _call("slope", self.slope, at)[0]
        needed = 2 * (second - first - slope * move) / move**2
        return (
            f"Smooth's curvature of {self.curvature:g} is too small: from {touching:.6g} to "
            f"{above:.6g}, its value needs at least {needed:.6g}."
        )


def _check_functions(owner: Loss, value: object, slope: object) -> None:
    for name, given in (("value", value), ("slope", slope)):
        if not callable(given):
            raise DataError(
                f"{type(owner).__name__}'s {name} must be a function of an array, not "
                f"{given!r:.80}."
            )


def _call(name: str, function: Curve, at: Array) -> Array:
    try:
        with np.errstate(all="ignore"):
            # A copy, which the function is free to change.
            values = np.broadcast_to(np.asarray(function(at.copy()), dtype=np.float64), at.shape)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{name} must take an array and give a number for each entry, as NumPy's functions "
            f"do ({type(error).__name__}: {error})."
        ) from error
    for k in np.flatnonzero(~np.isfinite(values))[:1]:
        raise DataError(f"{name} must be finite, but at {at[k]:.6g} it is {values[k]}.")
    return values


def _compare_slope(owner: str, value: Curve, slope: Curve, at: Array) -> None:
    below, above = (_call(f"{owner}'s value", value, at + side * _DIFFERENCE) for side in (-1, 1))
    measured, stated = (above - below) / (2 * _DIFFERENCE), _call(f"{owner}'s slope", slope, at)
    allowed = _SAME_SLOPE * np.abs(measured).max() + 4 * EPS * np.abs(above).max() / _DIFFERENCE
    if (miss := np.abs(measured - stated)).max() > allowed:
        k = miss.argmax()
        raise DataError(
            f"{owner}'s slope disagrees with its value: at {at[k]:.6g} the slope is "
            f"{stated[k]:.6g}, but the value changes at the rate {measured[k]:.6g}."
        )
