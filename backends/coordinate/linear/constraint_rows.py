"""The constraints on w as a dual descent sees them: a box, and further rows of features.

With v = Σ direction · a · x, the best w in a box is v clipped to it, so bounds need no multipliers.
Each finite side of any other constraint reads direction · (x·w) ≥ gain for a row x of A. That is a
row under a hard margin, but one that takes no part in the balance or the mass.
"""

import numpy as np
import scipy.sparse as sp

from svmkit.backends.coordinate.linear.packed import pack
from svmkit.base.types import Array
from svmkit.risk.parts.constraints import Polyhedron


class ConstraintRows:
    """`row`, `direction` and `gain` have an entry for each such side.

    The directions give every row this `squared_length`, so that gradients compare with the data's.
    """

    def __init__(self, constraints: Polyhedron, squared_length: float) -> None:
        self.constraints = constraints
        self.row, self.direction, self.gain = np.empty(0, int), np.empty(0), np.empty(0)
        self.packed = _NO_ROWS
        if not len(constraints):
            return
        A, lb, ub = constraints.A, constraints.lb, constraints.ub
        is_sum = constraints.is_sum
        lower, upper = (np.flatnonzero(is_sum & np.isfinite(side)) for side in (lb, ub))
        self.packed, self.row = pack(A), np.concatenate([lower, upper])
        signs = np.repeat([1.0, -1.0], [len(lower), len(upper)])
        self.direction = signs * np.sqrt(squared_length) / sp.linalg.norm(A[self.row], axis=1)
        # A side near the largest float stands for no limit, and must stay finite.
        with np.errstate(over="ignore"):
            self.gain = np.nan_to_num(self.direction * np.concatenate([lb[lower], ub[upper]]))

    def __len__(self) -> int:
        return len(self.row)

    def read_multipliers(self, a: Array, clipped_off: Array) -> Array:
        """μ of all the constraints, from the sides' multipliers and from v - w."""
        mu = self.constraints.charge_to_bounds(clipped_off)
        return mu - np.bincount(self.row, self.direction * a, len(mu))


_NO_ROWS = pack(np.empty((0, 0)))
