"""Feature scaling that the user asked for. Unlike conditioning, it changes the problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Features, Matrix
from svmkit.data.given.features import (
    as_features,
    check_finite,
    column_names,
    require_memory_for_features,
    row_blocks,
)
from svmkit.data.used_columns import UsedColumns

SCALINGS = ("standard", "range", "maxabs")


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map (x - shift) / spread of each column. Call it on rows of shape (m, d).

    A fit with `scale` keeps one as `model.schema.scaling`, and `fitted` makes one.

    Attributes:
        kind: "standard", "range" or "maxabs".
        shift: What is subtracted, of shape (d,).
        spread: What is divided by, of shape (d,). It is 1 where it would be 0.
        used: None, unless X had very many empty columns, as hashed features have. Then `shift` and
            `spread` have an entry for each column in `used.numbers`, and a last one for the rest.
        n_columns: With `used`, the number of all columns.

    Examples:
        >>> from svmkit.model import Scaling
        >>> scaling = Scaling.fitted("range", [[0], [10]])
        >>> scaling([[7.5]])
        array([[0.5]])
    """

    kind: str
    shift: Array
    spread: Array
    used: UsedColumns | None = None
    n_columns: int | None = None

    @property
    def n_features(self) -> int:
        """d, the number of columns that it takes."""
        return self.n_columns or len(self.shift)

    @classmethod
    def fitted(
        cls, kind: str, X: Features, weight: Array | None = None, *, unscaled: Sequence[int] = ()
    ) -> Self:
        """Learn the scaling from training rows.

        Args:
            kind: "standard" for mean 0 and deviation 1, "range" to map onto [-1, 1], or "maxabs" to
                divide by the largest size. Only "maxabs" keeps sparse data sparse.
            X: The rows, of shape (n, d).
            weight: An array of shape (n,). A row of weight k counts as k copies.
            unscaled: The positions of columns that stay as they are. That is for one-hot columns:
                divided by its small spread, a rare category would outweigh every other feature.

        Returns:
            The scaling.

        Raises:
            DataError: If the kind is unknown, X is not finite, or a position is out of range.
            TooLargeError: If sparse rows would not fit in memory once they are dense.
        """
        check_choice("scale", kind, SCALINGS)
        columns, X = column_names(X), as_features(X)
        check_finite(X, columns)
        kept = _as_positions(unscaled, X.shape[1])
        weight = np.ones(X.shape[0]) if weight is None else weight
        if not weight.all():
            X, weight = X[weight > 0], weight[weight > 0]
        if (used := UsedColumns.if_few(X)) is not None:
            if kind == "maxabs":
                narrow = cls.fitted(kind, used.narrow(X), unscaled=used.locate(kept).tolist())
                return replace(narrow, used=used, n_columns=X.shape[1])
            _check_room(X)
        require_memory_for_features(X.shape[1])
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
            places = X.indices if self.used is None else self.used.locate(X.indices)
            return sp.csr_array((X.data / self.spread[places], X.indices, X.indptr), X.shape)
        _check_room(X)
        whole = self.on_all_columns()
        result = np.subtract(as_dense(X), whole.shift, dtype=np.float64)
        result /= whole.spread
        return result

    def on_all_columns(self) -> Self:
        """The same map, with a shift and a spread for each column."""
        if self.used is None:
            return self
        places = self.used.locate(np.arange(self.n_features))
        return type(self)(self.kind, self.shift[places], self.spread[places])

    def widened(self, d: int) -> Self:
        """The same map on d columns, which leaves the new ones as they are."""
        if self.used is not None:
            return replace(self, n_columns=d)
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
