"""Support vector data description: the smallest ball that holds most of the rows."""

from dataclasses import dataclass, field

from svmkit.base.checks import check_number
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Targets
from svmkit.conic.problem import Problem
from svmkit.kernels import Precomputed
from svmkit.risk.formulation import Composed, read_rows
from svmkit.risk.losses import Hinge
from svmkit.risk.objective import Parts
from svmkit.risk.parts.margins import Sphere, with_sphere_targets
from svmkit.risk.penalties import SquaredL2Norm


@dataclass(frozen=True, repr=False)
class SVDD(Composed):
    """Support vector data description: outliers lie outside a small ball around the rows.

    It needs no y. With S = Σ sᵢ, and φ(x) the row or its image under the kernel, it solves

        min R² + Σ sᵢ max(0, ‖φ(xᵢ) - c‖² - R²) / νS.

    With w = c and ρ = (‖c‖² - R²)/2, that is twice the objective of the QP

        min ½‖w‖² - ρ + Σ sᵢ max(0, k(xᵢ, xᵢ)/2 - w·φ(xᵢ) + ρ) / νS.

    The decision value is R² - ‖φ(x) - c‖². `predict` gives 1 for inliers and -1 for outliers.

    Tax and Duin, "Support vector data description" (2004).

    Args:
        nu: ν, in (0, 1]. At most this share of the training rows are outliers.
        kernel: A kernel or its name. With None, `model.w` is the centre.
        constraints: Limits on the centre, as described under `Composed`.

    Raises:
        DataError: If ν is out of its range, or the kernel is precomputed.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SVDD
        >>> model = svmkit.fit(SVDD(nu=0.1), [[0], [1], [6]])
        >>> model.w.round(2), model.values["radius"].round(2).item()
        (array([3.]), 3.0)
    """

    nu: float = 0.5
    # A ball has no intercept besides its radius.
    intercept: bool = field(default=False, init=False, kw_only=True)
    name = "svdd"
    task = "one-class"

    def parts(self, totals: Array) -> Parts:
        check_number("nu", self.nu, high=1.0)
        if self.kernel == Precomputed():
            raise DataError(
                "SVDD scores a new row by k(x, x), which a precomputed matrix does not hold. Give "
                "the kernel as a function. If k(x, x) is constant, OneClass has the same boundary."
            )
        loss = Hinge(1 / (self.nu * float(totals.sum())))
        return Parts(SquaredL2Norm(), loss, Sphere("rho", reward=1.0), scale=2.0)

    def build(self, X: Features, y: Targets = None, sample_weight: Targets = None) -> Problem:
        if self.has_kernel:
            return super().build(X, y, sample_weight)
        rows, totals = read_rows(self.task, X, y, sample_weight)
        risk = self.compose(rows.X.shape[1], totals)
        return risk.as_stated(risk.build(with_sphere_targets(None, rows)))
