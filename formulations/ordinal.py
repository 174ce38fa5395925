"""Ordinal regression: one direction, cut by a threshold between each two neighbouring classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import Meaningless
from svmkit.base.linalg.matrices import scale_matrix
from svmkit.base.parallel.threads import abandonable
from svmkit.base.types import Array, Label, Matrix, Targets
from svmkit.conic.builder import ProblemBuilder
from svmkit.data.given.ranks import as_order, find_category_order, rank_classes
from svmkit.risk.intercept import find_best_interval
from svmkit.risk.joint_scores import select_entries
from svmkit.risk.losses import Hinge, check_loss_weight
from svmkit.risk.program import BuiltProgram, Examples, Program, Programmed, Reading
from svmkit.rules import Thresholds

# The middle of a narrower range is on a row's kink, which the certified threshold may clear.
_NARROWEST_RANGE = 1e-6


@dataclass(frozen=True, repr=False)
class Ordinal(Programmed):
    """A classifier for classes that have an order, such as grades.

    It has one direction w, cut by a threshold θₖ between each two neighbouring classes. With σᵢₖ =
    1 if yᵢ is above threshold k, and -1 if not, it is the QP

        min ½‖w‖² + C Σᵢ sᵢ Σₖ max(0, 1 - σᵢₖ(w·xᵢ - θₖ)).

    Chu and Keerthi, "Support vector ordinal regression", Neural Computation 19, 2007: the form with
    implicit constraints, whose thresholds come out in order.

    Args:
        C: The positive cost of errors. A larger one fits the training rows more closely.
        order: The labels from lowest to highest. It is needed unless y holds numbers or is an
            ordered category.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Must be True, since the thresholds are the intercepts.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import Ordinal
        >>> grades = ["low", "mid", "high"]
        >>> model = svmkit.fit(Ordinal(C=10, order=grades), [[0], [2], [4]], grades)
        >>> model.values["thresholds"].round(2), model.predict([[2.5]]).tolist()
        (array([1., 3.]), ['mid'])
    """

    C: float = 1.0
    order: Sequence[Label] | None = None
    name = "ordinal"
    is_joint = absorbs_shift = sees_only_scores = ignores_empty_columns = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_loss_weight("C", self.C)
        object.__setattr__(self, "order", as_order(self.order))
        if not self.intercept:
            raise Meaningless("Ordinal cannot do without intercepts: they are its thresholds.")

    def for_labels(self, y: Targets) -> Self:
        return self if self.order else replace(self, order=find_category_order(y))

    @abandonable
    def state(self, examples: Examples) -> Program:
        assert examples.classes is not None
        X, weight, ranks = examples.X, examples.weight, rank_classes(examples.classes, self.order)
        count = len(ranks) - 1
        signs = np.where(ranks[examples.y.astype(np.intp), None] > np.arange(count), 1.0, -1.0)
        rows, cuts = np.indices(signs.shape).reshape(2, -1)
        builder = ProblemBuilder()
        builder.quadratic_cost(builder.variable("w", X.shape[1]), 1.0)
        builder.variable("thresholds", count)
        builder.linear_cost(builder.variable("slack", len(rows), lb=0.0), self.C * weight[rows])
        terms = {
            "w": scale_matrix(sp.csr_array(X)[rows], signs.ravel()),
            "thresholds": scale_matrix(select_entries(cuts, count), -signs.ravel()),
            "slack": 1.0,
        }
        builder.at_least("margin", terms, np.ones(len(rows)))

        def read(X: Matrix, values: dict[str, Array]) -> Reading:
            # Where a range of thresholds is optimal its middle is taken, so that backends agree.
            f, ramps = X @ values["w"], Hinge(self.C).ramps()
            ends = [find_best_interval(ramps, 1 - sign * f, sign, weight) for sign in signs.T]
            is_range = np.ptp(ends, axis=1) > _NARROWEST_RANGE
            thresholds = np.where(is_range, -np.mean(ends, axis=1), values["thresholds"])
            short = 1 - signs * (f[:, None] - thresholds)
            values = values | {"thresholds": thresholds, "slack": np.maximum(short, 0.0)}
            rule = Thresholds(values["w"], thresholds, ranks)
            return Reading(rule, values, short.max(axis=1), level=1.0)

        return BuiltProgram(builder.build(), examples.X, read)
