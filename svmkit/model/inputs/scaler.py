"""Feature scaling that the user asked for. Unlike conditioning, it changes the problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.matrices import as_dense
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Features, Matrix
from svmkit.data.features import (
    as_features,
    check_finite,
    column_names,
    require_memory_for_features,
    row_blocks,
)

SCALINGS = ("standard", "range", "maxabs")


@dataclass(frozen=True, eq=False)
class Scaling:
    """x ↦ (x - shift) / spread, column by column."""

    kind: str
    shift: Array
    spread: Array

    @classmethod
    def fitted(
        cls, kind: str, X: Features, weight: Array | None = None, *, unscaled: Sequence[int] = ()
    ) -> Self:
        """The map that standardises X, maps it onto [-1, 1], or divides it by its largest size.

        Only "maxabs" keeps sparse data sparse. A row of weight k counts as k copies. The columns at
        the positions `unscaled` stay as they are. That is for one-hot columns: divided by its
        small spread, a rare category would outweigh every other feature.
        """
        check_choice("scale", kind, SCALINGS)
        columns, X = column_names(X), as_features(X)
        check_finite(X, columns)
        require_memory_for_features(X.shape[1])
        kept = _as_positions(unscaled, X.shape[1])
        weight = np.ones(X.shape[0]) if weight is None else weight
        if not weight.all():
            X, weight = X[weight > 0], weight[weight > 0]
        low, high = (as_dense(end).ravel().astype(float) for end in (X.min(axis=0), X.max(axis=0)))
        if kind == "maxabs":
            shift, spread = np.zeros(len(low)), np.maximum(-low, high)
        elif kind == "range":
            shift, spread = (low + high) / 2, (high - low) / 2
        else:
            _check_room(X)
            share, blocks = weight / weight.sum(), row_blocks(X)
            # Measured from `low`, a constant column has a spread of exactly 0, not of rounding.
            shift = low + sum(share[rows] @ (as_dense(X[rows]) - low) for rows in blocks)
            spread = np.sqrt(sum(share[rows] @ (as_dense(X[rows]) - shift) ** 2 for rows in blocks))
        shift[kept], spread[kept] = 0.0, 1.0
        return cls(kind, shift, np.where(spread > 0, spread, 1.0))

    def __call__(self, X: Features) -> Matrix:
        X = as_features(X)
        if sp.issparse(X) and not self.shift.any():
            # Divided as dense rows are, so that both round alike.
            return sp.csr_array((X.data / self.spread[X.indices], X.indices, X.indptr), X.shape)
        _check_room(X)
        result = np.subtract(as_dense(X), self.shift, dtype=np.float64)
        result /= self.spread
        return result

    def widened(self, d: int) -> Self:
        """The same map on d columns, which leaves the new ones as they are."""
        require_memory_for_features(d)
        extra = (0, d - len(self.shift))
        spread = np.pad(self.spread, extra, constant_values=1.0)
        return replace(self, shift=np.pad(self.shift, extra), spread=spread)


def _as_positions(unscaled: Sequence[int], d: int) -> Array:
    """The checked positions of the columns that are not to be scaled."""
    positions = np.ravel(unscaled)
    if positions.size and not (
        positions.dtype.kind in "iu" and positions.min() >= 0 and positions.max() < d
    ):
        raise DataError(
            f"unscaled takes positions of columns, from 0 to {d - 1}, not {unscaled!r:.60}."
        )
    return positions.astype(np.intp)


def _check_room(X: Matrix) -> None:
    if sp.issparse(X):
        n, d = X.shape
        require_memory(
            16.0 * n * d,
            f"Shifting the columns makes this sparse {n:,} x {d:,} matrix dense, which",
            'The scaling "maxabs" keeps it sparse.',
        )
