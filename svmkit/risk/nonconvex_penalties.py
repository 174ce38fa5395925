"""Penalties that are concave in each |wⱼ|, so that their tangents are weighted L1 norms."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from svmkit.base.checks import check_number, use_python_numbers
from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.types import Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.penalties import L1Norm, Penalty


@dataclass(frozen=True)
class _FoldedConcave(Penalty):
    """Σ p(|wⱼ|), where p is concave, begins with the slope `lam`, and levels off."""

    lam: float = 1.0
    is_convex = False

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_number("lam", self.lam)

    @abstractmethod
    def _differentiate(self, size: Array) -> Array:
        """p'."""

    def majorise(self, w: Array) -> Penalty:
        return L1Norm(self._differentiate(np.abs(w)))

    def add_to(self, builder: ProblemBuilder) -> None:
        raise UnsupportedProblemError(f"{self!r} is not convex, so no conic problem holds it.")

    def conjugate(self, v: Array) -> tuple[float, float]:
        # It is bounded, so only v = 0 leaves the conjugate finite.
        return float(not v.any()), 0.0


@dataclass(frozen=True)
class SCAD(_FoldedConcave):
    """A penalty that selects features, and does not shrink large weights. It is not convex.

    Its slope in |wⱼ| is λ up to λ, and then falls in a straight line to 0 at aλ.

    Args:
        lam: λ, which is positive.
        a: Where it levels off, in units of λ; more than 1.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import SCAD
        >>> SCAD(lam=1, a=3).value(np.array([0.5, -100.0]))
        2.5
    """

    a: float = 3.7

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("a", self.a, low=1.0)

    def value(self, w: Array) -> float:
        size = np.minimum(np.abs(w), self.a * self.lam)
        beyond = np.maximum(size - self.lam, 0.0)
        return float(self.lam * size.sum() - beyond @ beyond / (2 * (self.a - 1)))

    def _differentiate(self, size: Array) -> Array:
        return np.asarray(np.clip((self.a * self.lam - size) / (self.a - 1), 0.0, self.lam))


@dataclass(frozen=True)
class MCP(_FoldedConcave):
    """The minimax concave penalty, which selects features as `SCAD` does. It is not convex.

    Its slope in |wⱼ| falls in a straight line from λ at 0 to 0 at aλ.

    Args:
        lam: λ, which is positive.
        a: Where it levels off, in units of λ; positive.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import numpy as np
        >>> from svmkit.formulations import MCP
        >>> MCP(lam=1, a=2).value(np.array([1.0, -100.0]))
        1.75
    """

    a: float = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("a", self.a)

    def value(self, w: Array) -> float:
        size = np.minimum(np.abs(w), self.a * self.lam)
        return float(self.lam * size.sum() - size @ size / (2 * self.a))

    def _differentiate(self, size: Array) -> Array:
        return np.asarray(np.maximum(self.lam - size / self.a, 0.0))
