"""The caller's X as a matrix that svmkit can read, without copying or changing it."""

from collections.abc import Iterator, Mapping, MappingView, Sequence, Set
from itertools import pairwise
from os import PathLike

import numpy as np
import scipy.sparse as sp

from svmkit.base.arrays import as_array, check_real
from svmkit.base.checks import RowError
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import count_entries, find_rows
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Features, Matrix, Tabular
from svmkit.data.frames import as_pandas, check_column_types, frame_columns, is_pandas

Columns = tuple[str, ...] | None

# Squares of larger values, summed and multiplied by a parameter, would overflow.
LARGEST_VALUE = 1e100
# A fit holds about twenty vectors as long as w.
BYTES_PER_FEATURE = 160.0
# What a kernel may compare, and no reshaping makes numbers of.
_OBJECTS = (str, set, frozenset, dict)
# A block of this size stays in the processor's cache.
_ROW_BLOCK_ENTRIES, _BLOCK_ROWS = 2**19, 2**16


def column_names(X: Features) -> Columns:
    """The names of a table's columns. A default index 0, 1, 2... names nothing."""
    names = frame_columns(X) or []
    return None if names == list(range(len(names))) else tuple(map(str, names))


def as_features(X: Features) -> Matrix:
    """A 2-D array of any real dtype, or a CSR array. Its values are checked by `check_finite`."""
    check_container(X)
    given = as_pandas(X)
    if sp.issparse(given):
        matrix = _from_sparse(given)
    elif is_pandas(given) and given.ndim == 2:
        matrix = _from_frame(given)
    elif is_pandas(given) and not isinstance(next(iter(given), 0), _OBJECTS):
        raise DataError(
            "X must be 2-D, one row for each sample, but is a Series. Use X.to_frame() for one "
            "feature, or X.to_frame().T for one row."
        )
    else:
        matrix = _from_array(given)
    _check_shape(matrix.shape)
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"X must hold real numbers, not {matrix.dtype}.")
    return matrix


def check_container(X: object) -> None:
    """Refuse what NumPy would take for a single object, or for a list of them, by what it is."""
    # A sparse matrix in the DOK format is a dict too.
    if isinstance(X, Mapping) and not sp.issparse(X):
        raise DataError(
            "X is a dict, and not a table. Pass pandas.DataFrame([X]) if it is one row, or "
            "pandas.DataFrame(X) if it holds columns."
        )
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        raise DataError(
            "The rows of X are dicts. Pass pandas.DataFrame(X), or to compare them as objects, fit "
            "with a kernel that is a function."
        )
    if isinstance(X, str | PathLike):
        raise DataError(f"X is {X!r:.60}, and not rows. Read a file with svmkit.datasets.load.")
    if isinstance(X, Iterator | Set | MappingView):
        raise DataError(f"X is a {type(X).__name__}, and not a matrix. Pass a list of rows.")


def check_finite(X: Matrix, columns: Columns = None, first_row: int = 0) -> None:
    """Raise for the first NaN, infinity or overflowing value, naming its row and column."""
    values = X.data if sp.issparse(X) else X
    if values.dtype.kind != "f" or not values.size:
        return
    flat = values.ravel("K")
    with np.errstate(all="ignore"):
        if float(np.dot(flat, flat)) < LARGEST_VALUE**2:
            return
    bad = np.argwhere(~(np.abs(values.astype(np.float64)) <= LARGEST_VALUE))
    if not len(bad):
        return
    value = values[tuple(bad[0])]
    if sp.issparse(X):
        row, column = int(find_rows(X, bad[0, 0])), X.indices[bad[0, 0]]
    else:
        row, column = bad[0]
    what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
    remedy = (
        f"Values must be within ±{LARGEST_VALUE:g}."
        if np.isfinite(value)
        else "Drop the row or impute a value."
    )
    raise RowError(
        f"X holds {what} in row ", first_row + row, f", column {_label(columns, column)}. {remedy}"
    )


def check_unmasked(X: Array) -> None:
    if np.ma.is_masked(X):
        row, column = np.argwhere(np.ma.getmaskarray(X).reshape(len(X), -1))[0]
        raise RowError(
            "X holds a masked value in row ",
            row,
            f", column {column}. Drop the row or impute a value.",
        )


def require_memory_for_features(d: int) -> None:
    require_memory(
        BYTES_PER_FEATURE * d,
        f"X has {d:,} columns, and a model with a weight for each",
        "Renumber the features so that the unused indices disappear.",
    )


def row_blocks(X: Matrix) -> list[slice]:
    """Runs of rows of about equal length, each small enough to stay in the processor's cache."""
    n = X.shape[0]
    count = max(min(-(-count_entries(X) // _ROW_BLOCK_ENTRIES), n), -(-n // _BLOCK_ROWS), 1)
    edges = [n * k // count for k in range(count + 1)]
    return [slice(*pair) for pair in pairwise(edges)]


def subtract_centre(X: Matrix, centre: Array | None) -> Matrix:
    """X - centre in float64. Sparse data stays sparse: only columns with a centre fill in."""
    if centre is None:
        return X.astype(np.float64, copy=False)
    if not sp.issparse(X):
        return np.subtract(X, centre, dtype=np.float64)
    ones = sp.csr_array(np.ones((X.shape[0], 1)))
    return X - ones @ sp.csr_array(centre[None])


def _label(columns: Sequence[str] | None, column: int) -> str:
    return str(column) if columns is None else repr(columns[column])


def _check_shape(shape: tuple[int, ...]) -> None:
    if shape[:1] == (0,):
        raise DataError("X has no rows.")
    if len(shape) != 2:
        raise DataError(
            f"X must be 2-D, one row for each sample, but has shape {shape}. Use "
            "np.array(X).reshape(-1, 1) for one feature, or np.array(X).reshape(1, -1) for one row."
        )
    if not shape[1]:
        raise DataError("X has no columns.")


def _from_sparse(X: Matrix) -> Matrix:
    _check_shape(X.shape)
    X = sp.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _from_frame(frame: Tabular) -> Matrix:
    dtypes = frame.dtypes.tolist()
    distinct = set(dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in distinct):
        return frame.to_numpy(dtype=None if len(distinct) == 1 else np.float64)
    check_column_types(frame.columns, dtypes)
    if all(hasattr(dtype, "fill_value") and dtype.fill_value == 0 for dtype in distinct):
        return sp.csr_array(frame.sparse.to_coo())
    return _from_objects(frame.astype(object).to_numpy(na_value=np.nan), column_names(frame))


def _from_array(X: Matrix) -> Array:
    try:
        array = as_array(X)
    except ValueError as error:
        widths = [np.size(row) for row in X]
        row = next((i for i, width in enumerate(widths) if width != widths[0]), 0)
        raise DataError(
            f"Row {row} of X has {widths[row]} values, but row 0 has {widths[0]}."
        ) from error
    if array.ndim == 1 and array.size and isinstance(array[0], _OBJECTS):
        raise DataError(
            f"X must be 2-D, with rows of numbers, but holds {array.item(0)!r:.60}. Only a kernel "
            'that is a function, or "spectrum" for strings, takes a list of objects.'
        )
    if array.ndim != 2:
        return array
    check_unmasked(array)
    return _from_objects(array, None) if array.dtype.kind in "OUST" else array


def _from_objects(array: Array, columns: Columns) -> Array:
    for column in range(array.shape[1]):
        check_real(f"Column {_label(columns, column)} of X", array[:, column])
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        for (row, column), value in np.ndenumerate(array.astype(object)):
            try:
                float(value)
            except (TypeError, ValueError, OverflowError):
                raise RowError(
                    f"X holds {value!r} in row ",
                    row,
                    f", column {_label(columns, column)}, which is not a number. Encode the "
                    "column or drop it.",
                ) from error
        raise
