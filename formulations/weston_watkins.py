"""The multiclass SVM that charges each row for every rival."""

from dataclasses import dataclass

import numpy as np

from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.joint import JointScores
from svmkit.risk.losses import check_loss_weight
from svmkit.risk.program import BuiltProgram, Examples, Program, Programmed


@dataclass(frozen=True, repr=False)
class WestonWatkins(Programmed):
    """min ½ Σₖ‖wₖ‖² + C Σ sᵢ Σ_{k ≠ yᵢ} max(0, 1 + fₖ(xᵢ) - f_yᵢ(xᵢ)), with Σ bₖ = 0. A QP.

    Weston and Watkins, "Support vector machines for multi-class pattern recognition", ESANN 1999.
    """

    C: float = 1.0
    name = "weston-watkins"
    is_joint = absorbs_shift = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_loss_weight("C", self.C)

    def state(self, examples: Examples) -> Program:
        builder = ProblemBuilder()
        scores = JointScores(builder, examples, self.intercept)
        builder.quadratic_cost("w", 1.0)
        costs = self.C * examples.weight[scores.rows]
        builder.linear_cost(builder.variable("slack", len(costs), lb=0.0), costs)
        builder.at_least("margin", scores.select_leads() | {"slack": 1.0}, np.ones(len(costs)))
        if self.intercept:
            builder.equal("balance", {"b": np.ones((1, scores.count))}, 0.0)
        return BuiltProgram(builder.build(), scores.read_largest)
