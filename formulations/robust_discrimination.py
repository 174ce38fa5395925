"""Robust linear discrimination: the thickest slab between the classes."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.data.rows import Point
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import Separation
from svmkit.risk.objective import Parts
from svmkit.risk.parts.margins import FreeMargin
from svmkit.risk.penalties import UnitBall


@dataclass(frozen=True)
class _Thickness(FreeMargin):
    def width(self, point: Point) -> float:
        return point.level


@dataclass(frozen=True, repr=False)
class RobustDiscrimination(Composed):
    """The classifier that puts the thickest empty slab between the classes.

    It is the SOCP

        max t  s.t.  yᵢf(xᵢ) ≥ t,  ‖w‖₂ ≤ 1.

    The hyperplane is that of `HardMargin`, scaled so that f(x) is the signed distance from it.
    `fit` raises `NotSeparableError` if the classes cannot be separated.

    Args:
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import RobustDiscrimination
        >>> model = svmkit.fit(RobustDiscrimination(), [[0], [1], [5], [6]], [0, 0, 1, 1])
        >>> print(round(model.objective, 3), model.w.round(3))
        2.0 [1.]
    """

    name = "max-t"

    def parts(self, totals: Array) -> Parts:
        return Parts(UnitBall(), Separation(), _Thickness("t", 1.0), sense="max")
