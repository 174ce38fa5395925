"""SVM+: the slacks are a function of privileged features, which only the training rows have."""

from dataclasses import dataclass

import numpy as np

from svmkit.base.checks import check_number
from svmkit.base.linalg.matrices import scale_matrix
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Matrix
from svmkit.conic.builder import ProblemBuilder
from svmkit.data.given.side import as_side_features
from svmkit.risk.losses import check_loss_weight
from svmkit.risk.program import BuiltProgram, Examples, Program, Programmed, Reading, add_intercepts
from svmkit.rules import Linear


@dataclass(frozen=True, repr=False)
class SVMPlus(Programmed):
    """A classifier that also learns from privileged features, which only training rows have.

    The privileged features zᵢ explain each row's error ξᵢ, in the QP

        min ½‖w‖² + ½γ‖v‖² + C Σ sᵢξᵢ  s.t.  yᵢf(xᵢ) ≥ 1 - ξᵢ,  ξᵢ = v·zᵢ + c ≥ 0.

    Pass them to `fit` as `side={"privileged": Z}`, where Z has a row for each row of X.

    Vapnik and Vashist, "A new learning paradigm: learning using privileged information", Neural
    Networks 22, 2009.

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        gamma: γ, the positive weight of the penalty on v.
        kernel: A kernel or its name. It applies to x alone. None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SVMPlus
        >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
        >>> model = svmkit.fit(SVMPlus(), X, y, side={"privileged": [[0], [1], [1], [0]]})
        >>> model.predict([[0.5], [3.5]])
        array([0, 1])
    """

    C: float = 1.0
    gamma: float = 1.0
    name = "svm-plus"
    absorbs_shift = sees_only_scores = ignores_empty_columns = True
    side_names = ("privileged",)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_loss_weight("C", self.C)
        check_number("gamma", self.gamma)

    @abandonable
    def state(self, examples: Examples) -> Program:
        X, y, weight = examples.X, examples.y, examples.weight
        Z = as_side_features("privileged", examples.require_side("privileged", "SVMPlus"))
        builder = ProblemBuilder()
        builder.quadratic_cost(builder.variable("w", X.shape[1]), 1.0)
        add_intercepts(builder, 1, are_free=self.intercept)
        builder.quadratic_cost(builder.variable("v", Z.shape[1]), self.gamma)
        builder.linear_cost("v", self.C * (weight @ Z))
        builder.linear_cost(builder.variable("c"), self.C * weight.sum())
        slack = {"v": Z, "c": 1.0}
        builder.at_least("margin", {"w": scale_matrix(X, y), "b": y, **slack}, np.ones(len(y)))
        builder.at_least("slack", slack, np.zeros(len(y)))

        def read(X: Matrix, values: dict[str, Array]) -> Reading:
            w, b, c = values["w"], values["b"].reshape(()), values["c"].reshape(())
            return Reading(Linear(w, b), values | {"b": b, "c": c}, 1 - y * (X @ w + b), level=1.0)

        return BuiltProgram(builder.build(), examples.X, read)
