"""The hard-margin SVM."""

from dataclasses import dataclass

from svmkit.core.types import Array
from svmkit.formulations.base import Composed
from svmkit.formulations.composite import Parts
from svmkit.formulations.losses import Separation
from svmkit.formulations.penalties import (
    SquaredL2Norm,
)


@dataclass(frozen=True, repr=False)
class HardMargin(Composed):
    """min ½‖w‖² s.t. yᵢf(xᵢ) ≥ 1. A QP, feasible only if the classes can be separated."""

    name = "hard-margin"

    def parts(self, totals: Array) -> Parts:
        return Parts(SquaredL2Norm(), Separation())
