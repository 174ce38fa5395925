"""The twin SVM: a plane for each class, near its own rows and away from the others."""

from dataclasses import dataclass

import numpy as np

from svmkit.base.checks import check_number
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix
from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.joint_scores import JointScores
from svmkit.risk.losses import check_loss_weight
from svmkit.risk.program import BuiltProgram, Examples, Program, Programmed, Reading
from svmkit.rules import NearestPlane


@dataclass(frozen=True, repr=False)
class TwinSVM(Programmed):
    """A classifier that lays a plane through each class, and predicts by the nearest plane.

    The plane of class k is fₖ(x) = wₖ·x + bₖ = 0. The objective is the sum over k of the QP

        min ½ ridge ‖wₖ‖² + ½ Σ_own sᵢ fₖ(xᵢ)² + C Σ_other sᵢ max(0, 1 + fₖ(xᵢ)).

    Jayadeva, Khemchandani and Chandra, "Twin support vector machines for pattern classification",
    IEEE TPAMI 29, 2007.

    Args:
        C: The positive cost of another class's rows that come near a plane.
        ridge: The weight of the penalty on each wₖ. It may be 0, unless there is a kernel.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether the bₖ are fitted. If not, they are 0.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import TwinSVM
        >>> X, y = [[0, 0], [4, 0], [0, 2], [4, 2]], ["low", "low", "high", "high"]
        >>> svmkit.fit(TwinSVM(), X, y).predict([[9, 0.5], [9, 1.5]]).tolist()
        ['low', 'high']
    """

    C: float = 1.0
    ridge: float = 1e-3
    name = "twin"
    is_joint = absorbs_shift = sees_only_scores = ignores_empty_columns = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_loss_weight("C", self.C)
        check_number("ridge", self.ridge, closed=not self.has_kernel)

    @abandonable
    def state(self, examples: Examples) -> Program:
        builder, n = ProblemBuilder(), len(examples.y)
        scores = JointScores(builder, examples, self.intercept)
        builder.quadratic_cost("w", self.ridge)
        builder.quadratic_cost(builder.variable("own score", n), examples.weight)
        own = scores.select(np.arange(n), scores.own)
        builder.equal("own plane", own | {"own score": -1.0}, np.zeros(n))
        costs = self.C * examples.weight[scores.rows]
        builder.linear_cost(builder.variable("slack", len(costs), lb=0.0), costs)
        others = scores.select(scores.rows, scores.rivals)
        builder.at_most("margin", others | {"slack": -1.0}, -np.ones(len(costs)))

        def read(X: Matrix, values: dict[str, Array]) -> Reading:
            rule = NearestPlane(scores.shape_weights(values), values["b"])
            f = (X @ rule.w + rule.b)[scores.rows, scores.rivals]
            shortfall = 1 + f.reshape(n, -1).max(axis=1)
            return Reading(rule, values | {"w": rule.w}, shortfall, level=1.0)

        return BuiltProgram(builder.build(), examples.X, read)
