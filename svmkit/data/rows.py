"""Weighted rows, and a linear function on them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmkit.base.linalg.matrices import distinct_rows, stack
from svmkit.base.types import Array, Matrix


class Point(NamedTuple):
    """f(x) = w·x + b, and the level that y f(x) should reach: 1 unless the formulation moves it."""

    w: Array
    b: float
    level: float

    def move(self, step: "Point", length: float = 1.0) -> "Point":
        return Point(
            self.w + length * step.w, self.b + length * step.b, self.level + length * step.level
        )

    def scale(self, factor: float) -> "Point":
        return Point(factor * self.w, factor * self.b, factor * self.level)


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

    def merge_equal(self) -> tuple["Rows", Array, Array]:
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
        return row_residuals(self.y, scores + b, level, self.signed)


def row_residuals(y: Array, f: Array | float, level: float, signed: bool) -> Array:
    if not signed:
        return y - f
    r = y * f
    return np.subtract(level, r, out=r)


def join_rows(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    y, weight = np.concatenate([p.y for p in parts]), np.concatenate([p.weight for p in parts])
    return Rows(stack([part.X for part in parts]), y, weight, parts[0].signed)
