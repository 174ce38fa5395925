"""Robust linear discrimination: the thickest slab between the classes."""

from dataclasses import dataclass

from svmkit.core.types import Array
from svmkit.formulations.base import Composed
from svmkit.formulations.composite import Parts
from svmkit.formulations.losses import Separation
from svmkit.formulations.margins import FreeMargin
from svmkit.formulations.penalties import (
    UnitBall,
)
from svmkit.formulations.rows import Point


@dataclass(frozen=True)
class _Thickness(FreeMargin):
    def width(self, point: Point) -> float:
        return point.level


@dataclass(frozen=True, repr=False)
class RobustDiscrimination(Composed):
    """max t s.t. yᵢf(xᵢ) ≥ t, ‖w‖₂ ≤ 1. An SOCP: the hard margin, scaled by t = 1/‖w‖."""

    name = "max-t"

    def parts(self, totals: Array) -> Parts:
        return Parts(UnitBall(), Separation(), _Thickness("t", 1.0), sense="max")
