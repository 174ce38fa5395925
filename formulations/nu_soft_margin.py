"""The ν-SVM."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import Self, Unpack

from svmkit.base.checks import check_number
from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.data.rows import Point
from svmkit.risk.formulation import Composed, SharedOptions, Tradeoff
from svmkit.risk.losses import Hinge
from svmkit.risk.objective import Parts
from svmkit.risk.parts.constraints import as_constraints
from svmkit.risk.parts.margins import FreeMargin
from svmkit.risk.penalties import SquaredL2Norm

# The totals are sums of weights, so a ν at its limit may exceed the computed one by this share.
_ROUNDING_IN_TOTALS = 1e-14


@dataclass(frozen=True)
class _Normalised(FreeMargin):
    def decision(self, point: Point) -> tuple[float, float]:
        return 1 / point.level if point.level > 0 else 1.0, 0.0


@dataclass(frozen=True, repr=False)
class NuSoftMargin(Composed):
    """The ν-SVM, a classifier whose parameter bounds the share of rows inside the margin.

    With S = Σ sᵢ, it is the QP

        min ½‖w‖² - νSρ + Σ sᵢ max(0, ρ - yᵢf(xᵢ)).

    At most a share ν of the rows lies inside the margin, and at least ν are support vectors. As in
    LIBSVM, the model is the optimum divided by ρ, so that its margin lies at ±1.

    Args:
        nu: ν, in (0, 1]. With an intercept, `fit` refuses one above twice the smaller class's share
            of the weight.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`, whose sides are 0 or infinite.

    Raises:
        DataError: If ν is out of its range, or a constraint has another side.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import NuSoftMargin
        >>> X, y = svmkit.datasets.overlapping()
        >>> model = svmkit.fit(NuSoftMargin(nu=0.2), X, y)
        >>> len(model.support) / len(X)
        0.205
    """

    nu: float = 0.5
    name = "nu-soft-margin"

    def parts(self, totals: Array) -> Parts:
        check_number("nu", self.nu, high=1.0)
        most = 2 * totals.min() / totals.sum()
        if self.intercept and self.nu > most * (1 + _ROUNDING_IN_TOTALS):
            # Rounded down, so that the limit as printed is allowed.
            limit = Context(6, ROUND_FLOOR).create_decimal(
                repr(float(most * (1 + _ROUNDING_IN_TOTALS / 2)))
            )
            raise DataError(
                f"nu = {self.nu} is infeasible for these classes: it must lie in (0, "
                f"{float(limit):g}], up to twice the smaller class's share of the weight."
            )
        if not all(each.is_homogeneous for each in as_constraints(self.constraints)):
            raise DataError(
                "The ν model is rescaled after solving, so the sides of its constraints must be 0 "
                "or infinite. Use SoftMargin for others."
            )
        return Parts(SquaredL2Norm(), Hinge(1.0), _Normalised("rho", self.nu * totals.sum()))

    @classmethod
    def matching(cls, tradeoff: Tradeoff, **options: Unpack[SharedOptions]) -> Self:
        return cls(min(tradeoff.nu, 1.0), **options)
