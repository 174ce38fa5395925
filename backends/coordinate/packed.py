"""A matrix in the one layout that the compiled loops read, so that each is compiled only once."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Array, Matrix


class Packed(NamedTuple):
    """Row i holds `values[starts[i]:starts[i + 1]]`. Dense rows have no `columns`.

    The indices are unsigned, which spares each access a test for a negative one.
    """

    starts: Array
    columns: Array
    values: Array


def pack(X: Matrix) -> Packed:
    """The rows of an array or a CSR array. The values are not copied if they are in row order."""
    n, d = X.shape
    if sp.issparse(X):
        is_narrow = X.indices.dtype == np.int32
        starts, values = X.indptr, X.data
        columns = X.indices.view(np.uint32) if is_narrow else X.indices
    else:
        starts, columns, values = d * np.arange(n + 1), np.empty(0), X
    return Packed(
        _read_only(starts, np.uint64),
        _read_only(columns, np.uint32),
        _read_only(values, np.float64),
    )


def _read_only(values: Array, dtype: type) -> Array:
    """To Numba a read-only array is another type, and the caller's X may be one."""
    flat: Array = np.ascontiguousarray(values, dtype).reshape(-1).view()
    flat.flags.writeable = False
    return flat
