"""Support vector regression that finds the width of its own tube."""

from collections.abc import Mapping
from dataclasses import dataclass

from svmkit.base.checks import check_number
from svmkit.base.types import Array
from svmkit.data.rows import Point
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import EpsilonInsensitive
from svmkit.risk.objective import Parts
from svmkit.risk.parts.margins import FreeTube
from svmkit.risk.penalties import SquaredL2Norm


@dataclass(frozen=True)
class _Tube(FreeTube):
    def name_values(self, point: Point) -> dict[str, float]:
        return {"epsilon": max(0.0, -point.level)}

    def read_level(self, w: Array, values: Mapping[str, Array]) -> float | None:
        return -float(values["epsilon"]) if "epsilon" in values else None


@dataclass(frozen=True, repr=False)
class NuSVR(Composed):
    """Support vector regression that chooses ε, the largest error that costs nothing.

    Over w, b and ε ≥ 0, it is the QP

        min ½‖w‖² + C Σ sᵢ(νε + max(0, |yᵢ - f(xᵢ)| - ε)).

    At most a share ν of the rows has an error above ε, and at least ν are support vectors. With ν ≤
    1 a negative ε gains nothing, so the problem leaves it free.

    Schölkopf, Smola, Williamson and Bartlett, "New support vector algorithms" (2000).

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        nu: ν, in (0, 1].
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import NuSVR
        >>> X, y = [[0], [1], [2], [3]], [0.0, 2.0, 2.0, 4.0]
        >>> svmkit.fit(NuSVR(C=10, nu=0.3), X, y).values["epsilon"].round(2).item()
        0.5
    """

    C: float = 1.0
    nu: float = 0.5
    name = "nu-svr"
    task = "regression"

    def parts(self, totals: Array) -> Parts:
        check_number("nu", self.nu, high=1.0)
        loss = EpsilonInsensitive(self.C, epsilon=0.0)
        return Parts(SquaredL2Norm(), loss, _Tube("minus epsilon", self.C * self.nu * totals.sum()))
