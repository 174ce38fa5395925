"""What the multiclass SVMs share: fₖ(x) = wₖ·x + bₖ for each class k, all in one problem."""

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import check_deadline
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Matrix
from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.program import Examples, Reading, add_intercepts
from svmkit.rules import Linear

# Building and solving hold each entry of the constraints about this many bytes' worth.
_BYTES_PER_CONSTRAINT_ENTRY = 100.0


class JointScores:
    """Adds the blocks "w", with the weights of one class after another, and "b" to a builder.

    `rows` and `rivals` list every pair of a row and a class other than its own, row by row.
    """

    def __init__(self, builder: ProblemBuilder, examples: Examples, intercept: bool) -> None:
        assert examples.classes is not None
        self.X, self.own = sp.csr_array(examples.X), examples.y.astype(np.intp)
        (n, self.d), self.count = self.X.shape, len(examples.classes)
        require_memory(
            _BYTES_PER_CONSTRAINT_ENTRY * self.count * (2 * self.X.nnz + self.d),
            f"One problem over {self.count:,} classes and {n:,} rows",
            "Use a sample, or SoftMargin, which fits the classes in pairs.",
        )
        builder.variable("w", self.count * self.d)
        add_intercepts(builder, self.count, are_free=intercept)
        self.rows, self.rivals = np.nonzero(self.own[:, None] != np.arange(self.count))

    def select(self, rows: Array, classes: Array) -> dict[str, Matrix]:
        """The terms of fₖ(xᵢ), for each of these i with its k."""
        check_deadline()
        X, count = self.X[rows], len(rows)
        index_type = sp.get_index_dtype(X.indices, maxval=self.count * self.d)
        columns = X.indices + np.repeat((self.d * classes).astype(index_type), np.diff(X.indptr))
        return {
            "w": sp.csr_array((X.data, columns, X.indptr), shape=(count, self.count * self.d)),
            "b": select_entries(classes, self.count),
        }

    def select_leads(self) -> dict[str, Matrix]:
        """The terms of how far each row's own class scores above each rival."""
        own, rival = (
            self.select(self.rows, self.own[self.rows]),
            self.select(self.rows, self.rivals),
        )
        return {name: own[name] - rival[name] for name in own}

    def shape_weights(self, values: dict[str, Array]) -> Array:
        """w with a column for each class."""
        return values["w"].reshape(self.count, -1).T

    def read_largest(self, X: Matrix, values: dict[str, Array]) -> Reading:
        """The model that picks the largest fₖ, whose own class should lead by 1."""
        rule = Linear(self.shape_weights(values), values["b"])
        f = X @ rule.w + rule.b
        lead = f[self.rows, self.own[self.rows]] - f[self.rows, self.rivals]
        shortfall = 1 - lead.reshape(len(f), -1).min(axis=1)
        return Reading(rule, values | {"w": rule.w}, shortfall, level=1.0)


def select_entries(index: Array, size: int) -> Matrix:
    """The matrix whose product with a vector of this size is `vector[index]`."""
    count = len(index)
    return sp.csr_array((np.ones(count), index, np.arange(count + 1)), shape=(count, size))
