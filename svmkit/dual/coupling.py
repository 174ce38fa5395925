"""What joins the variables of a dual besides the kernel: its features, and its shared equalities.

Those equalities overlap the tied groups, so a step in two variables cannot keep them. An augmented
Lagrangian does: each has a price, which tends to its multiplier, and a penalty on its excess. That
penalty is one more feature, with a weight of its own.
"""

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import group_max, max_abs, scale_matrix
from svmkit.base.linalg.products import multiply_columns
from svmkit.base.types import EPS, Array
from svmkit.dual.problem import DualProblem
from svmkit.dual.squares import add_outer_product

# The penalty on an excess that does not fall grows by this factor, up to a limit.
_STIFFENING, _MOST_STIFFENING = 4.0, 1e9
# Columns that are filled to this share are multiplied sooner as a dense array.
_DENSE_SHARE = 0.03


class Coupling:
    """The term Σ price · sums + ½ Σ weight · sums², where sums = x @ `matrix` + offset.

    The features come first, with the price 0 and the weight 1. `stiffness` is an equality's first
    weight, as a share of a variable's own curvature.
    """

    def __init__(self, dual: DualProblem, stiffness: float) -> None:
        parts = [part for part in (dual.features, dual.shared) if part is not None]
        self.matrix = sp.hstack([part.matrix for part in parts], format="csr")
        self._offset = np.concatenate([part.offset for part in parts])
        self.shared = slice(0 if dual.features is None else len(dual.features.offset), None)
        self._reach = group_max(self.matrix.indices, np.abs(self.matrix.data), len(self._offset))
        self.sums, self.price = self._offset.copy(), np.zeros(len(self._offset))
        self.weight = np.ones(len(self._offset))
        self.weight[self.shared] = stiffness * _guess_curvature(dual)
        self.weight[self.shared] /= self._reach[self.shared] ** 2
        self._most_weight = _MOST_STIFFENING * self.weight

    @property
    def values(self) -> Array:
        """The primal's variables: v, and then the multipliers of the equalities."""
        return np.asarray(self.price + self.weight * self.sums)

    @property
    def cost(self) -> float:
        """½‖v‖²."""
        v = self.sums[: self.shared.start]
        return float(v @ v / 2)

    @property
    def misses(self) -> Array:
        """How far a renewal of each price would move the gradient."""
        return np.asarray(np.abs(self.weight * self.sums * self._reach)[self.shared])

    @property
    def gap(self) -> float:
        """What the equalities' excess adds to the duality gap."""
        return float(np.abs(self.values * self.sums)[self.shared].sum())

    def measure_noise(self, x: Array) -> float:
        """The rounding in its part of the gradient."""
        return EPS * max_abs(x) * max_abs(self.weight * self._reach**2)

    def move_to(self, x: Array) -> None:
        self.sums = x @ self.matrix + self._offset

    def renew_prices(self) -> None:
        self.price[self.shared] = self.values[self.shared]

    def renew_from(self, values: Array) -> float:
        """Renew the prices at these `values`, which follow. Gives the largest miss before that."""
        change = (values - self.price)[self.shared]
        self.price[self.shared] = values[self.shared]
        values[self.shared] += change
        return max_abs(change * self._reach[self.shared])

    def stiffen(self, is_stuck: Array) -> None:
        """Raise the weights of these equalities, and leave `values` as they are."""
        values, weight = self.values, self.weight[self.shared]
        raised = np.minimum(_STIFFENING * weight, self._most_weight[self.shared])
        weight[is_stuck] = raised[is_stuck]
        self.price[self.shared] = (values - self.weight * self.sums)[self.shared]

    def add_square(self, Q: Array, index: Array) -> None:
        """Add its second derivative in these variables to Q."""
        M = scale_matrix(self.matrix[index], np.ones(len(index)), np.sqrt(self.weight))
        used = np.flatnonzero(np.bincount(M.indices, minlength=M.shape[1]))
        if M.nnz < _DENSE_SHARE * len(index) * len(used):
            Q += multiply_columns(sp.csr_array(M.T))
        else:
            add_outer_product(Q, M[:, used].toarray())


def _guess_curvature(dual: DualProblem) -> float:
    """Variables are scaled to a curvature of 1, and one with a narrow range acts as if stiffer."""
    ranges = dual.high - dual.low
    narrowness = dual.unit / np.median(ranges[ranges > 0]) if ranges.any() else 0.0
    return float(max(1 + np.median(dual.softness), narrowness))
