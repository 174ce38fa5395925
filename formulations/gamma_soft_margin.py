"""The soft margin with an unsquared norm."""

from dataclasses import dataclass
from typing import Self, Unpack

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed, SharedOptions, Tradeoff
from svmkit.risk.losses import Hinge, check_loss_weight
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import L2Norm


@dataclass(frozen=True, repr=False)
class GammaSoftMargin(Composed):
    """The soft-margin classifier with the norm of w in place of its square.

    It is the SOCP

        min ‖w‖₂ + γ Σ sᵢ max(0, 1 - yᵢf(xᵢ)).

    A small γ gives w = 0 exactly. Otherwise the optimum is that of `SoftMargin` with C = γ‖w‖.

    Args:
        gamma: γ, the positive cost of errors. It has nothing to do with a kernel's gamma.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import GammaSoftMargin
        >>> X, y = svmkit.datasets.overlapping()
        >>> round(svmkit.fit(GammaSoftMargin(gamma=0.4), X, y).objective, 3)
        6.354
    """

    gamma: float = 1.0
    name = "gamma-soft-margin"

    def parts(self, totals: Array) -> Parts:
        check_loss_weight("gamma", self.gamma)
        return Parts(L2Norm(), Hinge(self.gamma))

    @classmethod
    def matching(cls, tradeoff: Tradeoff, **options: Unpack[SharedOptions]) -> Self:
        return cls(tradeoff.C / tradeoff.length, **options)
