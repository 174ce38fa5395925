"""The SVM that counts its margin errors."""

from dataclasses import dataclass

import numpy as np

from svmkit.base.errors import TooLargeError
from svmkit.base.linalg.matrices import as_dense, scale_matrix
from svmkit.base.types import Array, Matrix
from svmkit.conic.builder import ProblemBuilder
from svmkit.risk.losses import check_loss_weight
from svmkit.risk.program import (
    BuiltProgram,
    Examples,
    Program,
    Programmed,
    Reading,
    add_intercepts,
)
from svmkit.rules import Linear

# Each row's M takes its distances to all others, and no search ends on nearly so many rows.
_MOST_ROWS = 5000
# Rows on the margin end this far beyond it, so that rounding cannot turn them into errors.
_CLEARANCE = 1e-10


@dataclass(frozen=True, repr=False)
class ZeroOne(Programmed):
    """A classifier for which each row inside the margin costs the same, however far inside it is.

    It is the QP with integers

        min ½‖w‖² + C Σ sᵢzᵢ  s.t.  yᵢf(xᵢ) ≥ 1 - Mᵢzᵢ,  zᵢ ∈ {0, 1},

    with each Mᵢ proved large enough. It needs SCIP or a commercial solver, and a hundred rows may
    take hours, so give `fit` a `time_limit`. `model.values["errors"]` is z.

    Brooks, "Support vector machines with the ramp loss and the hard margin loss" (2011).

    Args:
        C: The positive cost of an error.
        kernel: A kernel or its name, such as "rbf". None gives a linear model.
        intercept: Whether b is fitted. If not, it is 0.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> from svmkit.formulations import ZeroOne
        >>> ZeroOne(C=1).build([[0], [2], [1]], [0, 1, 1]).n_integers
        3
    """

    C: float = 1.0
    name = "zero-one"
    absorbs_shift = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_loss_weight("C", self.C)

    def state(self, examples: Examples) -> Program:
        X, y, weight, *_ = examples
        if len(y) > _MOST_ROWS:
            raise TooLargeError(
                f"ZeroOne takes at most {_MOST_ROWS:,} rows, not {len(y):,}. For a loss that "
                "levels off on more, use Regularized with Truncated."
            )
        builder = ProblemBuilder()
        builder.quadratic_cost(builder.variable("w", X.shape[1]), 1.0)
        add_intercepts(builder, 1, are_free=self.intercept)
        errors = builder.variable("errors", len(y), lb=0.0, ub=1.0, integer=True)
        builder.linear_cost(errors, self.C * weight)
        big_m = _bound_shortfalls(as_dense(X), y, self.C * weight, self.intercept)
        builder.at_least(
            "margin", {"w": scale_matrix(X, y), "b": y, errors: big_m}, np.ones(len(y))
        )

        def read(X: Matrix, values: dict[str, Array]) -> Reading:
            w, b, z = values["w"], values["b"][0], np.rint(values[errors])
            margins = y * (X @ w + b)
            least = margins[z == 0].min(initial=np.inf)
            factor = max((1 + _CLEARANCE) / least, 1.0) if least > 0 else 1.0
            rule = Linear(factor * w, np.asarray(factor * b))
            return Reading(rule, {errors: z}, 1 - factor * margins, level=1.0)

        return _CountingErrors(builder.build(), X, read)


class _CountingErrors(BuiltProgram):
    def improve(self, x: Array) -> Array | None:
        """A search that was cut short may leave a row counted that meets its margin."""
        span, shortfall = self.problem.variable("errors").span, self.read(x, x).shortfall
        assert shortfall is not None
        better = x.copy()
        better[span] *= shortfall > 0
        return None if np.array_equal(better, x) else better


def _bound_shortfalls(X: Array, y: Array, cost: Array, intercept: bool) -> Array:
    """For each row, a value that 1 - y f(x) does not exceed in some optimal model.

    A constant model costs U, so at an optimum ‖w‖ ≤ √(2(U - the cost of its errors)). Without an
    intercept that bounds f. With one, take the nearest row of the same class that is no error: f
    differs from there by at most ‖w‖ times the distance, and all nearer rows are errors. If the
    whole class is in error, a constant f = ±1 is optimal, and falls short by 2.
    """
    if not intercept:
        lengths = np.sqrt(2 * np.maximum(cost.sum() - cost, 0.0))
        return np.asarray(1 + lengths * np.linalg.norm(X, axis=1))
    constant, bounds = min(cost[y < 0].sum(), cost[y > 0].sum()), np.empty(len(y))
    for members in (np.flatnonzero(y < 0), np.flatnonzero(y > 0)):
        rows = X[members]
        for i in members:
            distances = np.linalg.norm(rows - X[i], axis=1)
            order = np.argsort(distances)
            spent = np.cumsum(cost[members][order]) - cost[members][order]
            bounds[i] = (np.sqrt(2 * np.maximum(constant - spent, 0.0)) * distances[order]).max()
    return np.maximum(bounds, 2.0)
