"""Weighted rows, and a linear function on them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmkit.core.matrices import distinct_rows
from svmkit.core.types import Array, Matrix


class Point(NamedTuple):
    """f(x) = w·x + b, and the level that y f(x) should reach: 1 unless the formulation moves it."""

    w: Array
    b: float
    level: float

    def moved(self, step: "Point", length: float = 1.0) -> "Point":
        return Point(
            self.w + length * step.w, self.b + length * step.b, self.level + length * step.level
        )


@dataclass(frozen=True)
class Rows:
    """Rows in float64. If `signed`, y is ±1; otherwise it is a real target.

    The residual r, on which every loss acts, is level - y f(x) if signed and y - f(x) if not.
    """

    X: Matrix
    y: Array
    weight: Array
    signed: bool = True

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Array | slice) -> "Rows":
        return Rows(self.X[index], self.y[index], self.weight[index], self.signed)

    def distinct(self) -> tuple["Rows", Array, Array]:
        """Equal rows as one with their summed weight; one copy of each; and each row's place."""
        first, group = distinct_rows(self.X, self.y)
        if len(first) == len(self):
            return self, first, group
        return replace(self[first], weight=np.bincount(group, self.weight)), first, group

    @property
    def sign(self) -> Array | float:
        """-∂r/∂f."""
        return self.y if self.signed else 1.0

    def scores(self, w: Array) -> Array:
        scores: Array = self.X @ w
        return scores

    def residual(self, point: Point) -> Array:
        return self.residual_of(self.scores(point.w), point.b, point.level)

    def residual_of(self, scores: Array | float, b: float, level: float) -> Array:
        return level - self.y * (scores + b) if self.signed else self.y - (scores + b)
