"""The one-class SVM."""

from dataclasses import dataclass, field

from svmkit.base.checks import check_number
from svmkit.base.types import Array
from svmkit.data.rows import Point
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import Hinge
from svmkit.risk.objective import Parts
from svmkit.risk.parts.margins import FreeMargin
from svmkit.risk.penalties import SquaredL2Norm


@dataclass(frozen=True)
class _Threshold(FreeMargin):
    def decision(self, point: Point) -> tuple[float, float]:
        return 1.0, -point.level


@dataclass(frozen=True, repr=False)
class OneClass(Composed):
    """The one-class SVM, which finds outliers by separating the rows from the origin.

    It needs no y. With S = Σ sᵢ, it is the QP

        min ½‖w‖² - νSρ + Σ sᵢ max(0, ρ - w·xᵢ).

    The decision value is w·x - ρ, scaled as in LIBSVM. `predict` gives 1 for inliers and -1 for
    outliers.

    Args:
        nu: ν, in (0, 1]. At most this share of the training rows are outliers.
        kernel: A kernel or its name, usually "rbf". None gives a linear model.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import OneClass
        >>> X, _ = svmkit.datasets.two_blobs()
        >>> svmkit.fit(OneClass(nu=0.1, kernel="rbf"), X).predict([[2, 2], [9, -9]])
        array([ 1, -1])
    """

    nu: float = 0.5
    # ρ already is the offset.
    intercept: bool = field(default=False, init=False, kw_only=True)
    name = "one-class"
    task = "one-class"

    def parts(self, totals: Array) -> Parts:
        check_number("nu", self.nu, high=1.0)
        return Parts(SquaredL2Norm(), Hinge(1.0), _Threshold("rho", self.nu * totals.sum()))
