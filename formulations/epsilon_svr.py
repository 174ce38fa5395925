"""Support vector regression."""

from dataclasses import dataclass

from svmkit.core.types import Array
from svmkit.formulations.base import Composed
from svmkit.formulations.composite import Parts
from svmkit.formulations.losses import EpsilonInsensitive, Task
from svmkit.formulations.penalties import (
    SquaredL2Norm,
)


@dataclass(frozen=True, repr=False)
class EpsilonSVR(Composed):
    """min ½‖w‖² + C Σ sᵢ max(0, |yᵢ - f(xᵢ)| - ε). A QP."""

    C: float = 1.0
    epsilon: float = 0.1
    name = "epsilon-svr"

    @property
    def task(self) -> Task:
        return "regression"

    def parts(self, totals: Array) -> Parts:
        return Parts(SquaredL2Norm(), EpsilonInsensitive(self.C, self.epsilon))
