"""The C-SVM on points that may have moved."""

from dataclasses import dataclass

from svmkit.base.checks import check_choice, check_number
from svmkit.base.types import Array
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import Hinge
from svmkit.risk.objective import Parts
from svmkit.risk.parts.margins import UncertainMargin, UnitMargin
from svmkit.risk.penalties import SquaredL2Norm


@dataclass(frozen=True, repr=False)
class UncertainSoftMargin(Composed):
    """The soft-margin classifier for rows whose features are known only to within a radius.

    It solves

        min ½‖w‖₂² + C Σ sᵢ max(0, 1 - yᵢf(xᵢ) + radius · ‖w‖).

    That charges for the worst move of each point within a ball (the last norm is ‖w‖₂, an SOCP) or
    a box (‖w‖₁, a QP): Calafiore and El Ghaoui's robust classification.

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        radius: How far a row may lie from where it was measured; 0 or more.
        shape: "ball" if the radius bounds the length of the move, or "box" if it bounds the move of
            each feature.
        kernel: A kernel or its name, for a ball only. The ball then lies in its feature space.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import UncertainSoftMargin
        >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
        >>> svmkit.fit(UncertainSoftMargin(C=10, radius=0.5), X, y).w.round(3)
        array([2.])
    """

    C: float = 1.0
    radius: float = 0.1
    shape: str = "ball"
    name = "uncertain-soft-margin"

    def parts(self, totals: Array) -> Parts:
        check_number("radius", self.radius, closed=True)
        check_choice("shape", self.shape, ("ball", "box"))
        margin = UncertainMargin(self.radius, 2 if self.shape == "ball" else 1)
        return Parts(SquaredL2Norm(), Hinge(self.C), margin if self.radius else UnitMargin())
