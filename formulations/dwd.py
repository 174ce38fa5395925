"""Distance-weighted discrimination."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import InverseMargin
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import UnitBall


@dataclass(frozen=True, repr=False)
class DWD(Composed):
    """Distance-weighted discrimination, a classifier for more features than rows.

    It is the SOCP

        min Σ sᵢ(1/rᵢ + Cξᵢ)  s.t.  rᵢ = yᵢf(xᵢ) + ξᵢ > 0,  ξ ≥ 0,  ‖w‖₂ ≤ 1.

    Every row bears on the hyperplane, so rows do not pile up on the margin when features outnumber
    them. The best ξᵢ lifts rᵢ to 1/√C, which leaves a smooth loss.

    Marron, Todd and Ahn, "Distance-weighted discrimination" (2007).

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import DWD
        >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
        >>> svmkit.fit(DWD(C=10), X, y).decision_function(X).round(2)
        array([-2., -1.,  1.,  2.])
    """

    C: float = 1.0
    name = "dwd"

    def parts(self, totals: Array) -> Parts:
        return Parts(UnitBall(), InverseMargin(self.C))
