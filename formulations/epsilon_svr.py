"""Support vector regression."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.risk.formulation import Composed
from svmkit.risk.losses import EpsilonInsensitive
from svmkit.risk.objective import Parts
from svmkit.risk.penalties import SquaredL2Norm


@dataclass(frozen=True, repr=False)
class EpsilonSVR(Composed):
    """Support vector regression, which ignores errors of up to ε.

    It is the QP

        min ½‖w‖² + C Σ sᵢ max(0, |yᵢ - f(xᵢ)| - ε).

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        epsilon: ε, the largest error that costs nothing, in the units of y; 0 or more.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.
        constraints: Limits on w, as described under `Composed`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import EpsilonSVR
        >>> model = svmkit.fit(EpsilonSVR(C=10, epsilon=0.1), [[0], [1], [2]], [1.0, 3.0, 5.0])
        >>> model.predict([[0], [1], [2]]).round(2)
        array([1.1, 3. , 4.9])
    """

    C: float = 1.0
    epsilon: float = 0.1
    name = "epsilon-svr"
    task = "regression"

    def parts(self, totals: Array) -> Parts:
        return Parts(SquaredL2Norm(), EpsilonInsensitive(self.C, self.epsilon))
