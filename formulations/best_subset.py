"""The SVM on the best few features."""

import math
from dataclasses import dataclass

import numpy as np

from svmkit.base.checks import check_whole_number
from svmkit.base.errors import DataError, Meaningless
from svmkit.base.types import Array, Matrix
from svmkit.data.rows import Rows
from svmkit.formulations.soft_margin import SoftMargin
from svmkit.risk.losses import check_loss_weight
from svmkit.risk.program import BuiltProgram, Examples, Program, Programmed, Reading
from svmkit.rules import Linear


@dataclass(frozen=True, repr=False)
class BestSubset(Programmed):
    """The C-SVM that uses at most k features, and is the best of all such.

    It solves

        min ½‖w‖² + C Σ sᵢ max(0, 1 - yᵢf(xᵢ))  s.t.  at most k of the wⱼ are not 0.

    `fit` uses svmkit's own search, which needs no solver for integers, and proves its own bound.
    The time can grow very fast with k, so `fit` may need a `time_limit`. `build`, and `fit` with
    `raw=True`, state the problem with an integer for each feature.

    Args:
        k: The most features that the model may use, from 1 to their number.
        C: The positive cost of errors.
        kernel: Must be None.
        intercept: Whether b is fitted. If not, it is 0.

    Raises:
        DataError: If a parameter is out of its range, or it is given a kernel.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import BestSubset
        >>> X, y = [[0, 0], [1, 1], [2, 3], [3, 4]], [0, 0, 1, 1]
        >>> svmkit.fit(BestSubset(1), X, y).w.round(3)
        array([0., 1.])
    """

    k: int
    C: float = 1.0
    name = "best-subset"
    absorbs_shift = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole_number("k", self.k, 1)
        check_loss_weight("C", self.C)
        if self.has_kernel:
            raise Meaningless("BestSubset chooses among the features, so it takes no kernel.")

    @property
    def on_subset(self) -> SoftMargin:
        """The formulation on any one subset of the features."""
        return SoftMargin(self.C, intercept=self.intercept)

    def count_chosen(self, d: int) -> int:
        """k, if X has that many features. Raises `DataError` if it has only these d."""
        if self.k > d:
            raise DataError(f"k must be from 1 to the number of features, {d:,}, not {self.k:,}.")
        return self.k

    def state(self, examples: Examples) -> Program:
        X, y, weight, *_ = examples
        d, totals = X.shape[1], np.bincount(y > 0, weight, 2)
        risk = self.on_subset.compose(d, totals)
        builder = risk.frame()
        chosen = builder.variable("chosen", d, lb=0.0, ub=1.0, integer=True)
        # At an optimum, ½‖w‖² is at most the objective of the best constant.
        big_m = math.sqrt(2 * self.C * (2 * totals.min() if self.intercept else totals.sum()))
        for side, sign in (("upper", 1.0), ("lower", -1.0)):
            builder.at_most(side, {"w": sign, chosen: -big_m}, np.zeros(d))
        builder.at_most("count", {chosen: np.ones((1, d))}, self.count_chosen(d))

        def read(X: Matrix, values: dict[str, Array]) -> Reading:
            w, b = values["w"] * np.rint(values[chosen]), values["b"][0]
            return Reading(Linear(w, np.asarray(b)), {}, 1 - y * (X @ w + b), level=1.0)

        return BuiltProgram(risk.build(Rows(X, y, weight), builder), X, read)
