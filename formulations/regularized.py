"""Any penalty with any loss."""

from dataclasses import dataclass

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.data.given.targets import Task
from svmkit.kernels import KernelLike
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import Loss
from svmkit.risk.objective import Parts
from svmkit.risk.parts.constraints import ConstraintsLike
from svmkit.risk.penalties import Penalty


@dataclass(frozen=True, repr=False, init=False)
class Regularized(Composed):
    """A formulation composed of any penalty and any loss.

    It solves

        min penalty(w) + Σ sᵢ loss(rᵢ),

    subject to the constraints on w. The loss decides whether that is classification or regression.

    Args:
        penalty: What keeps w small, such as `L1Norm()`.
        loss: What each row's error costs, such as `SquaredHinge(C=1)`.
        constraints: Limits on w, as described under `Composed`.
        intercept: Whether b is fitted. If not, it is 0.
        kernel: A kernel or its name, if the penalty depends on ‖w‖₂ alone. None gives a linear
            model.

    Raises:
        DataError: If a part is of the wrong type, or the kernel has no meaning with the others.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import L1Norm, Regularized, SquaredHinge
        >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
        >>> svmkit.fit(Regularized(L1Norm(), SquaredHinge(C=1)), X, y).w.round(3)
        array([0.75])
    """

    penalty: Penalty
    loss: Loss

    def __init__(
        self,
        penalty: Penalty,
        loss: Loss,
        constraints: ConstraintsLike = (),
        intercept: bool = True,
        *,
        kernel: KernelLike = None,
    ) -> None:
        # Written out, so that the shared keywords may also be given by position.
        object.__setattr__(self, "penalty", penalty)
        object.__setattr__(self, "loss", loss)
        super().__init__(kernel=kernel, constraints=constraints, intercept=intercept)

    @property
    def task(self) -> Task:
        return self.loss.task

    def parts(self, totals: Array) -> Parts:
        for name, part, kind in (("penalty", self.penalty, Penalty), ("loss", self.loss, Loss)):
            if not isinstance(part, kind):
                raise DataError(f"{name} must be a {kind.__name__} object, not {part!r}.")
        return Parts(self.penalty, self.loss)
