"""The C-SVM."""

from dataclasses import dataclass
from typing import Self, Unpack

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed, SharedOptions, Tradeoff
from svmkit.risk.losses import Hinge
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import SquaredL2Norm


@dataclass(frozen=True, repr=False)
class SoftMargin(Composed):
    """The usual SVM classifier, or C-SVM, which trades a wide margin against errors.

    It is the QP

        min ½‖w‖² + C Σ sᵢ max(0, 1 - yᵢf(xᵢ)).

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
        >>> model = svmkit.fit(SoftMargin(C=1), X, y)
        >>> model.w.round(3), round(model.b, 3)
        (array([1.]), -2.0)
    """

    C: float = 1.0
    name = "soft-margin"

    def parts(self, totals: Array) -> Parts:
        return Parts(SquaredL2Norm(), Hinge(self.C))

    @classmethod
    def matching(cls, tradeoff: Tradeoff, **options: Unpack[SharedOptions]) -> Self:
        return cls(tradeoff.C, **options)
