"""The terms that a loss is a sum of. Each gives its value, its conjugate and its conic form."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from svmkit.base.checks import check_number, use_python_numbers
from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder


@dataclass(frozen=True)
class Ramp:
    """One term of a `Loss`: a function that is 0 up to some point, and then rises.

    For the residual r, let u = sign·r - offset. The term is the largest of a·u - softness·a²/2 over
    0 ≤ a ≤ cap, and the best a is the row's multiplier. With no softness that is cap·max(0, u), or
    the constraint u ≤ 0 if the cap is infinite. With softness it starts as the parabola u²/(2
    softness), and goes on straight once its slope reaches the cap.

    Args:
        cap: The steepest slope; 0 or more, or infinite.
        softness: How much the corner is rounded; 0 or more.
        sign: 1 to rise with r, or -1 to rise with -r.
        offset: The value of sign·r at which it begins to rise.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import Ramp
        >>> Ramp(cap=2.0, offset=1.0).value(np.array([0.0, 1.0, 4.0]))
        array([0., 0., 6.])
    """

    cap: float
    softness: float = 0.0
    sign: float = 1.0
    offset: float = 0.0
    is_quadratic: ClassVar[bool] = True
    """Whether it is made of lines and a parabola, so that it and its dual are QPs."""

    def __post_init__(self) -> None:
        use_python_numbers(self)
        if self.cap != np.inf:
            check_number("A Ramp's cap, unless infinite,", self.cap, closed=True)
        check_number("A Ramp's softness", self.softness, closed=True)
        check_number("A Ramp's offset", self.offset, low=-np.inf)
        if self.sign not in (1, -1):
            raise DataError(
                f"A Ramp's sign must be 1 or -1, not {self.sign!r}; cap sets its slope."
            )

    @property
    def is_hard(self) -> bool:
        """Whether it is the constraint u ≤ 0."""
        return self.cap == np.inf and not self.softness

    @property
    def bend(self) -> float:
        """The length of u over which a soft ramp's slope rises from 0 to the cap."""
        return self.cap * self.softness if self.is_quadratic else np.inf

    def lifted(self, amount: float) -> Self:
        """The ramp whose u is larger by this amount. A diverged guess may make that infinite."""
        # Every Newton step makes a few, and this is far quicker than `replace` or `copy`.
        ramp = object.__new__(type(self))
        vars(ramp).update(vars(self), offset=self.offset - amount)
        return ramp

    def smoothed(self, width: float) -> "Ramp":
        """With a parabola of this width for its kink or bend. A hard ramp gets this softness."""
        if self.is_hard:
            return Ramp(self.cap, width, self.sign).lifted(-self.offset)
        middle = self.offset + self.bend / 2
        return Ramp(self.cap, width / self.cap, self.sign).lifted(width / 2 - middle)

    def excess(self, r: Array) -> Array:
        """u for each of the residuals r."""
        u = r if self.sign > 0 else -r
        return u - self.offset if self.offset else u

    def slope(self, u: Array) -> Array:
        """The best a of a soft ramp."""
        return np.asarray(np.clip(u / self.softness, 0.0, self.cap))

    def curvature(self, u: Array) -> Array:
        """The derivative of `slope`."""
        return np.asarray(((u > 0) & (u < self.bend)) / self.softness)

    def value(self, r: Array) -> Array:
        """The loss of each row; a hard ramp costs nothing."""
        u = self.excess(r)
        if self.softness:
            a = self.slope(u)
            return np.asarray(a * (u - self.softness / 2 * a))
        return np.zeros(len(r)) if self.is_hard else self.cap * np.maximum(u, 0.0)

    def total(self, r: Array, weight: Array) -> float:
        """The weighted sum over rows."""
        return float(weight @ self.value(r))

    def price(self, a: Array) -> Array:
        """The conjugate: the loss is the largest a·u - price(a) over 0 ≤ a ≤ cap."""
        return self.softness / 2 * a * a

    def add_slacks(self, builder: ProblemBuilder, k: int, weight: Array) -> list[str]:
        """Charge for blocks, one entry to a row, whose sum the caller holds at u or more.

        This is the loss's ramp number k.
        """
        slacks = []
        if self.cap < np.inf:
            slacks.append(builder.variable(name_block("slack", k), len(weight), lb=0.0))
            builder.linear_cost(slacks[-1], self.cap * weight)
        if self.softness:
            slacks.append(builder.variable(name_block("soft slack", k), len(weight)))
            builder.quadratic_cost(slacks[-1], weight / self.softness)
        return slacks


def name_block(name: str, k: int) -> str:
    """The name of a block that belongs to ramp k."""
    return f"{name} {k + 1}" if k else name
