"""Distance-weighted discrimination."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import InverseMargin
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import UnitBall


@dataclass(frozen=True, repr=False)
class DWD(Composed):
    """min Σ sᵢ(1/rᵢ + Cξᵢ) s.t. rᵢ = yᵢf(xᵢ) + ξᵢ > 0, ξ ≥ 0, ‖w‖₂ ≤ 1. An SOCP.

    Every row pulls on the hyperplane, so rows do not pile up on the margin when features outnumber
    them. The best ξᵢ lifts rᵢ to 1/√C, which leaves a smooth loss.

    Marron, Todd and Ahn, "Distance-weighted discrimination" (2007).
    """

    C: float = 1.0
    name = "dwd"

    def parts(self, totals: Array) -> Parts:
        return Parts(UnitBall(), InverseMargin(self.C))
