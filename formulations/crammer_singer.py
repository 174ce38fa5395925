"""The multiclass SVM that charges each row for its strongest rival."""

from dataclasses import dataclass

import numpy as np

from svmkit.base.parallel.threads import abandonable
from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.joint_scores import JointScores, select_entries
from svmkit.risk.losses import check_loss_weight
from svmkit.risk.program import BuiltProgram, Examples, Program, Programmed


@dataclass(frozen=True, repr=False)
class CrammerSinger(Programmed):
    """A classifier for all classes at once, which charges each row for its strongest rival.

    Each class k has a function fₖ(x) = wₖ·x + bₖ, and the largest wins. It is the QP

        min ½ Σₖ‖wₖ‖² + C Σ sᵢ maxₖ([k ≠ yᵢ] + fₖ(xᵢ) - f_yᵢ(xᵢ))  s.t.  Σ bₖ = 0.

    Crammer and Singer, "On the algorithmic implementation of multiclass kernel-based vector
    machines", JMLR 2, 2001. Theirs has no intercepts, as with `intercept=False`.

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether the bₖ are fitted. If not, they are 0.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import CrammerSinger
        >>> model = svmkit.fit(CrammerSinger(), [[0, 0], [4, 0], [0, 4]], ["a", "b", "c"])
        >>> model.w.shape, model.predict([[5, 1]]).tolist()
        ((3, 2), ['b'])
    """

    C: float = 1.0
    name = "crammer-singer"
    is_joint = absorbs_shift = sees_only_scores = ignores_empty_columns = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_loss_weight("C", self.C)

    @abandonable
    def state(self, examples: Examples) -> Program:
        builder, n = ProblemBuilder(), len(examples.y)
        scores = JointScores(builder, examples, self.intercept)
        builder.quadratic_cost("w", 1.0)
        builder.linear_cost(builder.variable("slack", n, lb=0.0), self.C * examples.weight)
        terms = scores.select_leads() | {"slack": select_entries(scores.rows, n)}
        builder.at_least("margin", terms, np.ones(len(scores.rows)))
        if self.intercept:
            builder.equal("balance", {"b": np.ones((1, scores.count))}, 0.0)
        return BuiltProgram(builder.build(), examples.X, scores.read_largest)
