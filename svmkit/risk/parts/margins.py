"""The level that y f(x) should reach: fixed at 1, a variable, or growing with ‖w‖."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from svmkit.base.types import TINY, Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.data.chunks import Chunk, LocalData
from svmkit.data.rows import Point, Rows
from svmkit.kernels import Kernel
from svmkit.kernels.geometry import squared_lengths
from svmkit.risk.penalties import limit_l1, limit_l2


@dataclass(frozen=True)
class UnitMargin:
    """level = 1. The other margins override what differs."""

    base = 1.0
    """The constant part of the level."""
    reward = 0.0
    """If positive, the level is free and the objective holds -reward · level."""
    variable = ""
    """The block that holds level - base, if that is not always 0."""
    radius = 0.0
    """How far a row may move, which adds to the spread of every feature."""
    moves_kinks = False
    """Whether the rows have real targets, and the level is added to the u of every ramp."""
    encloses = False
    """Whether it is a sphere around w, so that the rows bring their own targets."""

    @property
    def sets_unit(self) -> bool:
        """Whether only the free level gives f a scale. The optimum is then negative, or 0."""
        return bool(self.reward) and not self.moves_kinks

    @property
    def is_sparse(self) -> bool:
        return False

    @property
    def is_radial(self) -> bool:
        """Whether it is unchanged by a rotation of w, as a kernel requires."""
        return True

    @property
    def depends_on_w(self) -> bool:
        return self.radius > 0

    def add_to(self, builder: ProblemBuilder) -> None:
        return

    def level(self, w: Array) -> float:
        """The level, unless it is free."""
        return self.base

    def shrink(self, v: Array, mass: float) -> Array:
        """What is left of v = Σαyx for the penalty to answer, where mass = Σα."""
        return v

    def decision(self, point: Point) -> tuple[float, float]:
        """(k, c) such that the model's decision value is k f(x) + c."""
        return 1.0, 0.0

    def name_values(self, point: Point) -> dict[str, float]:
        """What the level means to the user."""
        return {}

    def read_level(self, w: Array, values: Mapping[str, Array]) -> float | None:
        """The reverse of `name_values`, or None if these values do not show the level."""
        return None

    def width(self, point: Point) -> float:
        """The half-width of the slab."""
        length = float(np.linalg.norm(point.w))
        return (self.base or point.level) / length if length else np.inf


@dataclass(frozen=True)
class FreeMargin(UnitMargin):
    """The level is a variable, and each unit of it earns the reward."""

    variable: str
    reward: float
    base = 0.0

    def add_to(self, builder: ProblemBuilder) -> None:
        builder.linear_cost(builder.variable(self.variable), builder.sign * -self.reward)


@dataclass(frozen=True)
class FreeTube(FreeMargin):
    """A free level on rows with real targets: u = sign·r + level, for ramps with no softness."""

    moves_kinks = True

    def width(self, point: Point) -> float:
        return UnitMargin().width(point)


@dataclass(frozen=True)
class Sphere(FreeTube):
    """The sphere of radius R around w, as the level (‖w‖² - R²)/2.

    With the target k(x, x)/2, a row's u = r + level is then (‖φ(x) - w‖² - R²)/2.
    """

    encloses = True

    def width(self, point: Point) -> float:
        return float(np.sqrt(max(point.w @ point.w - 2 * point.level, 0.0)))

    def name_values(self, point: Point) -> dict[str, float]:
        return {"radius": self.width(point)}

    def read_level(self, w: Array, values: Mapping[str, Array]) -> float | None:
        return float(w @ w - values["radius"] ** 2) / 2 if "radius" in values else None


def sphere_targets(kernel: Kernel | None, chunk: Chunk) -> Array:
    """k(x, x)/2 for each row."""
    X = chunk.X
    return (squared_lengths(X) if kernel is None else kernel.diagonal(X, X)) / 2


def with_sphere_targets(kernel: Kernel | None, rows: Rows) -> Rows:
    return LocalData(rows).with_targets(partial(sphere_targets, kernel)).source


@dataclass(frozen=True)
class UncertainMargin(UnitMargin):
    """level = 1 + radius · ‖w‖, in the 2-norm or the 1-norm."""

    radius: float
    order: Literal[1, 2] = 2
    variable = "shift"

    @property
    def is_sparse(self) -> bool:
        return self.order == 1

    @property
    def is_radial(self) -> bool:
        return self.order == 2

    def add_to(self, builder: ProblemBuilder) -> None:
        limit = (limit_l1 if self.order == 1 else limit_l2)(builder, "reach")
        total = np.full((1, builder.size(limit)), self.radius)
        builder.equal("worst move", {limit: total, builder.variable(self.variable): -1.0}, 0.0)

    def level(self, w: Array) -> float:
        return 1 + self.radius * float(np.linalg.norm(w, self.order))

    def shrink(self, v: Array, mass: float) -> Array:
        length = np.abs(v) if self.order == 1 else np.linalg.norm(v)
        return np.asarray(v * np.maximum(1 - self.radius * mass / np.maximum(length, TINY), 0.0))
