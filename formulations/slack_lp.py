"""The least total slack."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import Hinge
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import NoPenalty


@dataclass(frozen=True, repr=False)
class SlackLP(Composed):
    """The classifier whose rows fall least short of the margin, with no penalty on w.

    It is the LP

        min Σ sᵢ max(0, 1 - yᵢf(xᵢ)),

    whose optimum is 0 exactly when the classes can be separated.

    Args:
        kernel: Must be None, since a kernel needs a penalty on ‖w‖₂.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If it is given a kernel.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SlackLP
        >>> round(svmkit.fit(SlackLP(), *svmkit.datasets.overlapping()).objective, 2)
        8.67
    """

    name = "slack-lp"

    def parts(self, totals: Array) -> Parts:
        return Parts(NoPenalty(), Hinge(1.0))
