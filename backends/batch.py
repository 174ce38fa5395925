"""Many small C-SVMs on one kernel matrix, which a method may solve in one call."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.kernels.matrix.gram import Gram


@dataclass(frozen=True)
class UnstoredMatrix:
    """The certificate reads only the diagonal. A method computes the rows it needs from `gram`."""

    gram: Gram

    def diagonal(self) -> Array:
        return self.gram.diagonal


@dataclass(frozen=True)
class Batch:
    """Problem p is min ½‖w‖² + Σ cap[p] · max(0, 1 - y[p] f(x)), on the rows `members[p]` of K.

    It has `sizes[p]` rows. Beyond those, the arrays are filled up with rows whose cap is 0.
    """

    K: Array | UnstoredMatrix
    members: Array
    sizes: Array
    y: Array
    cap: Array
    intercept: bool


@dataclass(frozen=True)
class BatchAnswer:
    """For each problem: β, which is y times the multipliers, Kβ, and the count of iterations."""

    beta: Array
    scores: Array
    iterations: Array
