"""The hard-margin SVM."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import Separation
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import SquaredL2Norm


@dataclass(frozen=True, repr=False)
class HardMargin(Composed):
    """The classifier with the widest margin that no row enters.

    It is the QP

        min ½‖w‖²  s.t.  yᵢf(xᵢ) ≥ 1.

    `fit` raises `NotSeparableError` if the classes cannot be separated.

    Args:
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import HardMargin
        >>> model = svmkit.fit(HardMargin(), [[0], [1], [5], [6]], [0, 0, 1, 1])
        >>> round(model.margin, 3), model.support
        (2.0, array([1, 2]))
    """

    name = "hard-margin"

    def parts(self, totals: Array) -> Parts:
        return Parts(SquaredL2Norm(), Separation())
