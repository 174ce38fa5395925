"""The least-squares SVM."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import SquaredError
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import SquaredL2Norm


@dataclass(frozen=True)
class _SquaredShortfall(SquaredError):
    task = "classification"


@dataclass(frozen=True, repr=False)
class LeastSquares(Composed):
    """min ½‖w‖² + ½C Σ sᵢ(1 - yᵢf(xᵢ))². A QP: ridge regression on the labels ±1.

    Suykens and Vandewalle, "Least squares support vector machine classifiers" (1999).
    """

    C: float = 1.0
    name = "least-squares"

    def parts(self, totals: Array) -> Parts:
        return Parts(SquaredL2Norm(), _SquaredShortfall(self.C))
