"""A point of the structured problem, with its multipliers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from svmkit.base.types import Array, Matrix
from svmkit.data.chunks import Chunk
from svmkit.data.rows import Point, row_residuals
from svmkit.kernels import Kernel

PerRow: TypeAlias = Callable[[Chunk], Array]
"""One value for each row of a chunk. A function, since the rows may never all be in one place."""


@dataclass(frozen=True)
class Stored:
    """A `PerRow` of values that are in memory."""

    values: Array

    def __call__(self, chunk: Chunk) -> Array:
        return self.values[chunk.start : chunk.start + len(chunk.y)]


@dataclass(frozen=True)
class Reweighted:
    """A `PerRow` of a problem whose rows have other `weights`."""

    values: PerRow
    weights: PerRow

    def __call__(self, chunk: Chunk) -> Array:
        return self.values(replace(chunk, weight=self.weights(chunk)))


@dataclass(frozen=True)
class Expansion:
    """w = Σ coefficientⱼ φ(landmarkⱼ), and the `scores` w·φ(x) of the problem's rows."""

    landmarks: Matrix
    coefficients: Array
    scores: PerRow
    score_error: float = 0.0
    """How far `scores` may lie from those that another way of summing gives."""
    term_size: float = 0.0
    """The error in ‖w‖² for each unit of relative error in the kernel's values."""
    kernel: Kernel | None = None
    """If given, the landmarks name features, and this gives their values."""


@dataclass(frozen=True)
class RiskIterate:
    """With a kernel, `point.w` holds only the length of w, and `expansion` holds w itself."""

    point: Point
    a: Array | None = None
    """The multiplier of each ramp and row, where the rows are in memory."""
    mu: Array = field(default_factory=lambda: np.empty(0))
    """The multipliers of the constraints on w."""
    alpha: PerRow | None = None
    """Each row's net multiplier."""
    expansion: Expansion | None = None

    def scores(self, chunk: Chunk) -> Array:
        """w·φ(x) for each row."""
        return (
            chunk.scores(self.point.w) if self.expansion is None else self.expansion.scores(chunk)
        )

    def residuals(self, chunk: Chunk) -> Array:
        f = self.scores(chunk) + self.point.b
        return row_residuals(chunk.y, f, self.point.level, chunk.signed)
