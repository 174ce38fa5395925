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
    """The least-squares classifier, which is ridge regression on the labels ±1.

    It is the QP

        min ½‖w‖² + ½C Σ sᵢ(1 - yᵢf(xᵢ))².

    Suykens and Vandewalle, "Least squares support vector machine classifiers" (1999).

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import LeastSquares
        >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
        >>> svmkit.fit(LeastSquares(C=1), X, y).w.round(3)
        array([0.545])
    """

    C: float = 1.0
    name = "least-squares"

    def parts(self, totals: Array) -> Parts:
        return Parts(SquaredL2Norm(), _SquaredShortfall(self.C))
