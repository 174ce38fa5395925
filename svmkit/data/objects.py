"""X as a list of any objects, such as strings or graphs, which only a kernel can compare."""

from collections.abc import Sequence

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features
from svmkit.data.frames import as_pandas, is_pandas

OBJECT_COLUMNS = ("<object>",)
"""The columns of data, and of a model, whose rows are the numbers of objects."""


def holds_objects(X: Features) -> bool:
    """Whether X is a list, Series or 1-D array of things, and not a matrix written as rows."""
    X = as_pandas(X)
    if isinstance(X, np.ndarray):
        return X.ndim == 1 and X.dtype.kind in "OUST"
    if is_pandas(X):
        return bool(X.ndim == 1)
    return isinstance(X, list | tuple) and not _is_matrix(X)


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
    X = as_pandas(X)
    if is_pandas(X):
        X = X.to_numpy(dtype=object)
    if isinstance(X, np.ndarray):
        is_column = X.shape[1:] == (1,) and X.dtype.kind in "OUST"
        X = X[:, 0] if is_column else X
        X = X.tolist() if X.ndim < 2 else list(X)
    if not isinstance(X, list | tuple):
        raise DataError(
            f"X must be a list with one object for each sample, not a {type(X).__name__}. For "
            "one sample, use [x]."
        )
    if not X:
        raise DataError("X has no rows.")
    return np.fromiter(X, dtype=object, count=len(X))


def number_rows(start: int, count: int) -> Array:
    """The rows that stand for `count` objects of a table, from its position `start`."""
    return np.arange(start, start + count, dtype=np.float64)[:, None]
