"""The multiclass SVM that charges each row for its strongest rival."""

from dataclasses import dataclass

import numpy as np

from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.joint import JointScores, select_entries
from svmkit.risk.losses import check_loss_weight
from svmkit.risk.program import BuiltProgram, Examples, Program, Programmed


@dataclass(frozen=True, repr=False)
class CrammerSinger(Programmed):
    """min ½ Σₖ‖wₖ‖² + C Σ sᵢ maxₖ([k ≠ yᵢ] + fₖ(xᵢ) - f_yᵢ(xᵢ)), with Σ bₖ = 0. A QP.

    Crammer and Singer, "On the algorithmic implementation of multiclass kernel-based vector
    machines", JMLR 2, 2001. Theirs has no intercepts, as with `intercept=False`.
    """

    C: float = 1.0
    name = "crammer-singer"
    is_joint = absorbs_shift = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_loss_weight("C", self.C)

    def state(self, examples: Examples) -> Program:
        builder, n = ProblemBuilder(), len(examples.y)
        scores = JointScores(builder, examples, self.intercept)
        builder.quadratic_cost("w", 1.0)
        builder.linear_cost(builder.variable("slack", n, lb=0.0), self.C * examples.weight)
        terms = scores.select_leads() | {"slack": select_entries(scores.rows, n)}
        builder.at_least("margin", terms, np.ones(len(scores.rows)))
        if self.intercept:
            builder.equal("balance", {"b": np.ones((1, scores.count))}, 0.0)
        return BuiltProgram(builder.build(), scores.read_largest)
