"""Dense rows that are read as float64 and centred, without ever being held so."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array
from svmkit.data.given.features import row_blocks, subtract_centre


@dataclass(frozen=True, eq=False)
class CentredView:
    """The matrix `raw` - `centre`, as far as products with vectors and parts of it go.

    `raw` has any real type and any order.
    """

    raw: Array
    centre: Array | None

    __array_ufunc__ = None
    """NumPy then leaves `vector @ view` to `__rmatmul__`."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw.shape

    @property
    def size(self) -> int:
        return self.raw.size

    @property
    def nbytes(self) -> int:
        return self.raw.nbytes

    def __getitem__(self, index: Any) -> Array:
        """An array of some rows, or of some rows and columns."""
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        centre = None if self.centre is None else self.centre[columns]
        return np.asarray(subtract_centre(self.raw[rows, columns], centre))

    def __matmul__(self, w: Array) -> Array:
        if self.is_by_column:
            return sum((self[:, span] @ w[span] for span in row_blocks(self.raw.T)), np.zeros(1))
        return np.concatenate(thread_map(lambda span: self[span] @ w, row_blocks(self.raw)))

    def __rmatmul__(self, factors: Array) -> Array:
        if self.is_by_column:
            spans = row_blocks(self.raw.T)
            return np.concatenate(thread_map(lambda span: factors @ self[:, span], spans))
        return sum((factors[span] @ self[span] for span in row_blocks(self.raw)), np.zeros(1))

    @property
    def is_by_column(self) -> bool:
        return abs(self.raw.strides[0]) < abs(self.raw.strides[1])
