"""A matrix in the one layout that the compiled loops read, so that each is compiled only once.

Only a large X that is not float64 has them compiled again, for its own type.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import as_strided

from svmkit.base.types import Array, Matrix
from svmkit.data.centred_view import CentredView


class Packed(NamedTuple):
    """Row i holds `values[starts[i]:starts[i + 1]]`. Dense rows have no `columns`.

    Dense rows that are read in place have a `centre`. Their entry (i, j) is
    `values[i * row_step + j * column_step] - centre[j]`, and `starts` only counts the entries.

    The indices are unsigned, which spares each access a test for a negative one.
    """

    starts: Array
    columns: Array
    values: Array
    centre: Array
    row_step: np.uint64 = np.uint64(0)
    column_step: np.uint64 = np.uint64(0)


def pack(X: Matrix) -> Packed:
    """The rows of an array, a CSR array or a `CentredView`. Only an array may be copied."""
    n, d = X.shape
    if sp.issparse(X):
        is_narrow = X.indices.dtype == np.int32
        starts, columns = X.indptr, X.indices.view(np.uint32) if is_narrow else X.indices
    else:
        starts, columns = d * np.arange(n + 1), np.empty(0)
    indices = _read_only(starts, np.uint64), _read_only(columns, np.uint32)
    if not isinstance(X, CentredView):
        values = _read_only(X.data if sp.issparse(X) else X, np.float64)
        return Packed(*indices, values, _read_only(np.empty(0), np.float64))
    raw = _make_readable(X.raw)
    row_step, column_step = (stride // raw.itemsize for stride in raw.strides)
    extent = (n - 1) * row_step + (d - 1) * column_step + 1
    values = as_strided(raw, (extent,), (raw.itemsize,), writeable=False)
    centre = _read_only(np.zeros(d) if X.centre is None else X.centre, np.float64)
    return Packed(*indices, values, centre, np.uint64(row_step), np.uint64(column_step))


def _make_readable(raw: Array) -> Array:
    """`raw`, or a copy if Numba lacks its type or it does not run forwards in whole entries."""
    dtype = raw.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    runs_forwards = all(stride >= 0 and not stride % raw.itemsize for stride in raw.strides)
    if dtype == raw.dtype and runs_forwards and raw.flags.aligned:
        return raw
    return raw.astype(dtype, order="C")


def _read_only(values: Array, dtype: type) -> Array:
    """To Numba a read-only array is another type, and the caller's X may be one."""
    flat: Array = np.ascontiguousarray(values, dtype).reshape(-1).view()
    flat.flags.writeable = False
    return flat
