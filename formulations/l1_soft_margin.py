"""The SVM that selects features."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import Hinge
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import L1Norm


@dataclass(frozen=True, repr=False)
class L1SoftMargin(Composed):
    """A classifier that selects features: those that it does not use get the weight 0 exactly.

    It is the LP

        min ‖w‖₁ + C Σ sᵢ max(0, 1 - yᵢf(xᵢ)).

    Args:
        C: The positive cost of errors. A smaller one tends to keep fewer features.
        kernel: Must be None, since a kernel needs a penalty on ‖w‖₂.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If C is out of its range, or it is given a kernel.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import L1SoftMargin
        >>> X, y = [[0, 1], [1, 0], [3, 1], [4, 0]], [0, 0, 1, 1]
        >>> svmkit.fit(L1SoftMargin(C=10), X, y).w.nonzero()
        (array([0]),)
    """

    C: float = 1.0
    name = "l1-soft-margin"

    def parts(self, totals: Array) -> Parts:
        return Parts(L1Norm(), Hinge(self.C))
