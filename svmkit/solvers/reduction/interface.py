"""What row reduction needs of a problem. The structured problem supplies it, and so do matrices.

The objective is a small *frame*, such as a penalty with its constraints, plus many *terms*, such as
the rows' losses. Each term is convex, and made of pieces that meet at kinks. Smoothing the kinks
over a *width* lets Newton's method run. The terms on a smoothed part are the *zone*. A *band* keeps
the terms near a kink and merges all the others, which stay on one piece.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from operator import add
from typing import Generic, Protocol, Self, TypeVar

from svmkit.base.types import Array

FIRST_WIDTH = 3
"""In units. So wide a zone holds nearly every term, and the first Newton steps are then safe."""
HARD_STIFFNESS = 100
"""Smoothed constraints start this many times as curved as the frame, so that they hold it."""
LEAST_UNIT_SHARE = 1e-3
"""`Frame.unit_at` is at least this share of `Frame.unit`, since it may vanish near the origin."""
# An optimum has about d terms on a kink. A band of this many times d, and so many more, is ample.
_BAND_PER_VARIABLE, _FURTHER_IN_BAND = 10, 200


class Movable(Protocol):
    """A point, or a step from one to another."""

    def move(self, step: Self, length: float = 1.0) -> Self: ...


P = TypeVar("P", bound=Movable)


@dataclass(frozen=True)
class Derivatives:
    """The value and the derivatives of the smoothed terms at one point.

    The zone has `count` terms, with total curvature `stiffness`. `drift` is the gradient's
    derivative in log(width) while the zone stays the same.
    """

    value: float
    gradient: Array
    hessian: Array
    drift: Array
    count: int
    stiffness: float

    def __add__(self, other: "Derivatives") -> "Derivatives":
        return Derivatives(*map(add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class QuadraticModel(Generic[P]):
    """A quadratic model of the terms near `point`. `size` is the magnitude of the objective."""

    point: P
    hessian: Array
    gradient: Array
    size: float


class Terms(ABC, Generic[P]):
    """n terms: all of a problem's, a sample of them, or a band."""

    n: int
    is_local: bool = True
    """Whether the terms are in this process's memory."""
    has_rare_features: bool = False
    """Whether some variables occur in so few terms that a sample misses their curvature."""
    is_computed: bool = False
    """Whether each pass computes the terms afresh, in this process."""
    has_exact_bands: bool = False
    """Whether a band's derivatives, at the point and width of its cut, are those of all terms."""

    @abstractmethod
    def differentiate(self, point: P, width: float, most: int) -> Derivatives:
        """Where the zone holds many more than `most` terms, the Hessian comes from a sample."""

    @abstractmethod
    def slope_along(self, point: P, step: P, width: float) -> Callable[[float], float]:
        """The derivative of the smoothed terms at point + length · step, for lengths in [0, 1]."""

    @abstractmethod
    def sample(self, size: int) -> "Terms[P]":
        """About so many terms, weighted to stand for all."""

    @abstractmethod
    def cut_band(self, point: P, width: float) -> "TermBand[P]":
        """Keep the terms within `width` of a kink."""


class TermBand(ABC, Generic[P]):
    """A band that was cut from some terms at `point` and `width`."""

    point: P
    width: float
    terms: Terms[P]

    @abstractmethod
    def movement(self, origin: P, point: P) -> float:
        """How far the kept terms move from one point to another, as a share of the width."""

    @abstractmethod
    def find_crossings(self, point: P) -> Array:
        """The numbers of the merged terms that leave their piece first on the way to a point."""

    @abstractmethod
    def grown(self, numbers: Array) -> Self:
        """The band that keeps these too."""


class Frame(ABC, Generic[P]):
    """The part of the objective that involves no term. The terms depend on d of its variables."""

    d: int
    unit: float
    """The typical distance of a term from its kink."""
    origin: P
    """A feasible point, where a continuation begins if it has no start."""
    first_width: float
    needs_backend: bool
    """Whether a step takes a call of the backend, and not merely a linear system."""
    narrowest_bend: float = 0.0
    """A width up to this changes no term, since all are smooth already."""
    is_smooth: bool = False
    is_hard: bool = False
    """Whether the terms are constraints. The width is then the softness of their penalty."""

    @abstractmethod
    def value(self, point: P) -> float: ...

    @abstractmethod
    def step(self, model: QuadraticModel[P]) -> P:
        """The step to the minimum of the frame plus the model. It need not be accurate."""

    @abstractmethod
    def flatten(self, point: P) -> Array:
        """The point as a vector, in the order of the terms' derivatives."""

    @abstractmethod
    def damp(self, hessian: Array, curvature: float) -> None:
        """Add, in place, the Hessian of one typical term of this curvature."""

    @abstractmethod
    def guess_curvature(self, width: float) -> float:
        """The curvature that a typical term would have in the zone, for when that is empty."""

    @abstractmethod
    def unit_at(self, point: P) -> float:
        """`unit`, as it turns out near a point."""


@dataclass(frozen=True)
class Guess(Generic[P]):
    """`count` terms lie in the zone of the given width around the kinks."""

    point: P
    width: float
    count: int = 0


def size_largest_band(d: int) -> int:
    """The most distinct terms that a first band keeps; further ties are merged."""
    return _BAND_PER_VARIABLE * d + _FURTHER_IN_BAND
