"""X as a list of any objects, such as strings or graphs, which only a kernel can compare."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from svmkit.base.arrays import as_object_array
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features
from svmkit.data.frames import as_pandas, is_pandas

OBJECT_COLUMNS = ("<object>",)
"""The columns of data, and of a model, whose rows are the numbers of objects."""


def holds_objects(X: Features) -> bool:
    """Whether X is a list, Series or array of things, and not a matrix written as rows."""
    if isinstance(X, np.ndarray):
        return X.ndim > 2 or (X.ndim == 1 and X.dtype.kind in "OUST")
    return _is_series(X) or (isinstance(X, list | tuple) and not _is_matrix(X))


def _is_series(X: object) -> bool:
    """Of pandas or polars, or an index or a pandas array."""
    return len(getattr(X, "shape", ())) == 1 and hasattr(X, "to_numpy")


def _is_matrix(rows: Sequence[object]) -> bool:
    # NumPy would unpack anything that has a length and items, such as a graph.
    if not all(isinstance(row, Sequence | np.ndarray) or is_pandas(row) for row in rows):
        return False
    try:
        return np.asarray(rows, dtype=np.float64).ndim == 2
    except (TypeError, ValueError, OverflowError):
        return False


def as_objects(X: Features) -> Array:
    """A 1-D array of the objects themselves. A table of one column counts as that column."""
    items = list(cast(Iterable[object], X)) if _is_series(X) else as_pandas(X)
    if is_pandas(items):
        items = items.to_numpy(dtype=object)
    if isinstance(items, np.ndarray):
        is_column = items.shape[1:] == (1,) and items.dtype.kind in "OUST"
        items = items[:, 0] if is_column else items
        items = items.tolist() if items.ndim < 2 else list(items)
    if not isinstance(items, list | tuple):
        raise DataError(
            f"X must be a list with one object for each sample, not a {type(X).__name__}. For "
            "one sample, use [x]."
        )
    if not items:
        raise DataError("X has no rows.")
    return as_object_array(items)


def number_rows(start: int, count: int) -> Array:
    """The rows that stand for `count` objects of a table, from its position `start`."""
    return np.arange(start, start + count, dtype=np.float64)[:, None]
