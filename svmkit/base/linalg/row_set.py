"""Finding given rows in a matrix."""

import numpy as np

from svmkit.base.linalg.matrices import are_equal_rows, row_keys
from svmkit.base.types import Array, Matrix


class RowSet:
    """The rows of `members`, to be looked up by their values."""

    def __init__(self, members: Matrix) -> None:
        self._members = members
        keys = row_keys(members)
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def find(self, M: Matrix) -> tuple[Array, Array]:
        """The positions of the rows of M that equal a member, and that member's number for each."""
        keys = row_keys(M)
        start, end = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        member = np.full(len(keys), -1)
        # Unequal rows share a key only where rounding hides their difference.
        while len(rows := np.flatnonzero((member < 0) & (start < end))):
            tried = self._order[start[rows]]
            member[rows] = np.where(are_equal_rows(M[rows], self._members[tried]), tried, -1)
            start[rows] += 1
        found = np.flatnonzero(member >= 0)
        return found, member[found]
