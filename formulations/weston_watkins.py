"""The multiclass SVM that charges each row for every rival."""

from dataclasses import dataclass

import numpy as np

from svmkit.base.parallel.threads import abandonable
from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.joint_scores import JointScores
from svmkit.risk.losses import check_loss_weight
from svmkit.risk.program import BuiltProgram, Examples, Program, Programmed


@dataclass(frozen=True, repr=False)
class WestonWatkins(Programmed):
    """A classifier for all classes at once, which charges each row for every rival class.

    Each class k has a function fₖ(x) = wₖ·x + bₖ, and the largest wins. It is the QP

        min ½ Σₖ‖wₖ‖² + C Σ sᵢ Σ_{k ≠ yᵢ} max(0, 1 + fₖ(xᵢ) - f_yᵢ(xᵢ))  s.t.  Σ bₖ = 0.

    Weston and Watkins, "Support vector machines for multi-class pattern recognition", ESANN 1999.

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether the bₖ are fitted. If not, they are 0.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import WestonWatkins
        >>> model = svmkit.fit(WestonWatkins(), [[0, 0], [4, 0], [0, 4]], ["a", "b", "c"])
        >>> model.w.shape, model.predict([[1, 5]]).tolist()
        ((3, 2), ['c'])
    """

    C: float = 1.0
    name = "weston-watkins"
    is_joint = absorbs_shift = sees_only_scores = ignores_empty_columns = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_loss_weight("C", self.C)

    @abandonable
    def state(self, examples: Examples) -> Program:
        builder = ProblemBuilder()
        scores = JointScores(builder, examples, self.intercept)
        builder.quadratic_cost("w", 1.0)
        costs = self.C * examples.weight[scores.rows]
        builder.linear_cost(builder.variable("slack", len(costs), lb=0.0), costs)
        builder.at_least("margin", scores.select_leads() | {"slack": 1.0}, np.ones(len(costs)))
        if self.intercept:
            builder.equal("balance", {"b": np.ones((1, scores.count))}, 0.0)
        return BuiltProgram(builder.build(), examples.X, scores.read_largest)
