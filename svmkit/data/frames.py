"""Data frames of any library. pandas and narwhals are imported only once one is given."""

import re
from collections.abc import Iterable
from typing import TypeGuard

import numpy as np
import scipy.sparse as sp

from svmkit.base.arrays import as_object_array
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Tabular, Targets

# What pandas and Dask call an index with no name when they store it in Arrow or Parquet.
_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def is_pandas(values: object) -> TypeGuard[Tabular]:
    """Whether this is a DataFrame or a Series with pandas' interface, such as an index."""
    # Asked of the type, because a Dask `Delayed` answers to any attribute.
    return hasattr(type(values), "loc") and hasattr(type(values), "index")


def frame_columns(X: Features) -> list[object] | None:
    """The column labels of a data frame, and None for anything else."""
    if is_pandas(X):
        return X.columns.tolist() if X.ndim == 2 else None
    frame = _foreign_frame(X)
    return None if frame is None else list(frame.columns)


def as_pandas(X: Features) -> Tabular:
    """Another library's data frame as one of pandas, with its categories. All else is unchanged."""
    frame = _foreign_frame(X)
    if frame is None:
        return X
    import narwhals as nw
    import pandas as pd

    columns = {}
    for name, dtype in frame.schema.items():
        column = frame.get_column(name)
        if dtype in (nw.Categorical, nw.Enum):
            columns[name] = pd.Series(column.to_list(), dtype="category")
        else:
            columns[name] = pd.Series(_values(column))
    return pd.DataFrame(columns, copy=False)


def foreign_column(values: Targets) -> Array | None:
    """The values of a series, or a frame's only column, of a library other than pandas, or None."""
    if _is_native(values):
        return None
    import narwhals as nw

    found = _wrap(values)
    if isinstance(found, nw.DataFrame) and len(found.columns) == 1:
        found = found.get_column(found.columns[0])
    return _values(found) if isinstance(found, nw.Series) else None


def list_ordered_categories(values: Targets) -> list[object] | None:
    """The categories of a column whose type gives them an order, and None for any other."""
    if is_pandas(values) and values.ndim == 2 and values.shape[1] == 1:
        values = values.iloc[:, 0]
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "ordered", False):
        return list(dtype.categories)  # type: ignore[union-attr]
    if values is None or _is_native(values):
        return None
    import narwhals as nw

    column = _wrap(values)
    is_ordered = isinstance(column, nw.Series) and nw.is_ordered_categorical(column)
    return list(column.cat.get_categories().to_list()) if is_ordered else None


def check_column_types(names: Iterable[object], dtypes: Iterable[Tabular]) -> None:
    """Refuse the columns of a pandas frame whose values would be misread as quantities."""
    import pandas as pd

    for name, dtype in zip(names, dtypes, strict=True):
        # An Arrow dictionary has this type too.
        if dtype.type is pd.CategoricalDtype.type:
            raise DataError(
                f"Column {name!r} of X holds categories, which are not quantities. Encode it, as "
                'with svmkit.datasets.read(frame, one_hot="text"), pandas.get_dummies or '
                "OneHotEncoder, drop it, or cast it to a numeric type."
            )
        if dtype.kind in "mMc":
            raise DataError(f"Column {name!r} of X has type {dtype}; convert it to real numbers.")


def _values(column: Tabular) -> Array:
    """Of a narwhals series. Arrow's own conversion turns a missing category into a present one."""
    import narwhals as nw

    dtype = column.dtype
    if column.null_count() or dtype.is_nested() or dtype in (nw.Int128, nw.UInt128):
        return as_object_array(column.to_list())
    return np.asarray(column.to_numpy())


def _foreign_frame(X: Features) -> Tabular:
    """A narwhals view of a frame such as polars' or pyarrow's, and None for anything else."""
    if _is_native(X):
        return None
    import narwhals as nw

    try:
        frame = _wrap(X)
    except nw.exceptions.DuplicateError as error:
        raise DataError("X has several columns of one name. Rename them.") from error
    if isinstance(frame, nw.LazyFrame):
        raise DataError(
            f"X is a {type(X).__name__}, a query that has not run. Collect its rows first."
        )
    return frame if isinstance(frame, nw.DataFrame) else None


def _is_native(values: object) -> bool:
    """Whether svmkit reads these without narwhals."""
    return (
        isinstance(values, np.ndarray | list | tuple | dict)
        or is_pandas(values)
        or sp.issparse(values)
    )


def _wrap(values: Tabular) -> Tabular:
    """narwhals' view of a frame or a series, without a stored index. All else is unchanged."""
    import narwhals as nw

    arrow = nw.dependencies.get_pyarrow()
    if arrow and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    elif arrow and isinstance(values, arrow.RecordBatch):
        values = arrow.table(values)
    found = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame) and (index := _find_stored_index(found)):
        return found.drop(index)
    return found


def _find_stored_index(frame: Tabular) -> list[str]:
    """The columns that hold the index of the pandas frame that this one was made from."""
    import narwhals as nw

    listed = []
    if nw.dependencies.is_pyarrow_table(table := frame.to_native()):
        listed = (table.schema.pandas_metadata or {}).get("index_columns", [])
    # Other libraries lose Arrow's metadata, so there only the reserved names tell.
    return [name for name in frame.columns if name in listed or _STORED_INDEX.fullmatch(str(name))]
