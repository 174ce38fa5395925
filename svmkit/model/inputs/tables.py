"""New rows whose values have names: a data frame, a dict, or a list of dicts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.arrays import as_object_array
from svmkit.base.checks import RowError
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Tabular
from svmkit.base.wording import quote_all
from svmkit.data.frames import check_column_types
from svmkit.model.inputs.layout import GAP_CATEGORY, TableLayout
from svmkit.model.inputs.values import (
    Factors,
    factorize,
    find_short_float,
    list_values,
    mark_gaps,
    parse_numbers,
    read_numbers,
    spell_values,
)

# Up to this many rows, making an object of each cell costs less than asking pandas for each column.
_MOST_ROWS_AS_OBJECTS = 100
# Of None, pandas' NA and NaT, and NumPy's masked. They are named, since pandas may be absent.
_NULL_TYPES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


class NamedRows(NamedTuple):
    """`cells` holds Python's objects, with a column for each of the `names` and "" for a null."""

    names: tuple[str, ...]
    cells: Array


def read_dicts(X: Features) -> NamedRows | None:
    """A dict as one row, or a list of dicts as rows. None for anything else."""
    # A sparse matrix in the DOK format is a dict too.
    rows = [X] if isinstance(X, Mapping) and not sp.issparse(X) else X
    if not (isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping)):
        return None
    keys = rows[0].keys()
    for i, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise RowError("X has dicts, but its row ", i, f" is a {type(row).__name__}.")
        # A key that is absent may be misspelt, so it is not taken for a missing value.
        if row.keys() != keys:
            odd = quote_all(sorted(map(str, row.keys() ^ keys)))
            raise RowError(
                "X has other keys in row ",
                i,
                f" than in its first row: {odd}. Give None for a missing value.",
            )
    cells = as_object_array([_blank_null(row[key]) for row in rows for key in keys])
    if (
        rows is not X
        and keys
        and all(isinstance(cell, list | tuple | np.ndarray) for cell in cells)
    ):
        raise DataError(
            "X is a dict, which is one row, but all its values are lists. Pass pandas.DataFrame(X) "
            "if they are columns."
        )
    return NamedRows(tuple(map(str, keys)), cells.reshape(len(rows), len(keys)))


def _blank_null(value: object) -> object:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return "" if np.isnat(value) else value
    return "" if type(value).__name__ in _NULL_TYPES else value


def read_inputs(
    layout: TableLayout, table: NamedRows | Tabular
) -> tuple[Array, dict[str, Factors]]:
    """What `layout.encode` takes, from named rows or a pandas frame."""
    numeric = layout.numeric
    if isinstance(table, NamedRows):
        position, cells = locate_columns(table.names, layout.inputs), table.cells
    else:
        position = locate_columns(table.columns.tolist(), layout.inputs)
        dtypes = table.dtypes.tolist()
        check_column_types(numeric, [dtypes[position[name]] for name in numeric])
        if len(table) > _MOST_ROWS_AS_OBJECTS or any(map(find_short_float, dtypes)):
            return _read_by_column(layout, {name: table.iloc[:, j] for name, j in position.items()})
        cells = _list_cells(table)
    numbers = read_cells(cells[:, [position[name] for name in numeric]], numeric, layout.missing)
    values = {name: factorize(cells[:, position[name]]) for name in layout.categories}
    return numbers, _merge_gaps(values, layout.missing)


def _list_cells(frame: Tabular) -> Array:
    import pandas as pd

    cells: Array = frame.to_numpy(dtype=object, copy=True)
    cells[pd.isna(cells)] = ""
    return cells


def locate_columns(given: Sequence[object], wanted: Sequence[str]) -> dict[str, int]:
    """The position of each wanted name among those given."""
    names = spell_values(given)
    counts, position = Counter(names), {name: j for j, name in enumerate(names)}
    if unmatched := [name for name in wanted if counts[name] != 1]:
        raise DataError(f"X must have one column of each of these names: {quote_all(unmatched)}.")
    return {name: position[name] for name in wanted}


def read_cells(cells: Array, names: Sequence[str], missing: Sequence[str] = ()) -> Array:
    """A matrix of objects as numbers, with NaN for each missing value. Text is refused."""
    if set(map(type, cells.flat)) <= {float, int, bool}:
        # An int may be too large, and is then refused below.
        with suppress(OverflowError):
            return mark_gaps(cells.astype(np.float64), missing)
    numbers = np.reshape(parse_numbers(spell_values(cells.flat), missing=missing), cells.shape)
    for i, j in np.argwhere(np.isinf(numbers)):
        raise _describe_non_number(cells[i, j], i, names[j])
    return mark_gaps(numbers, missing)


def _read_by_column(
    layout: TableLayout, columns: dict[str, Tabular]
) -> tuple[Array, dict[str, Factors]]:
    numeric = layout.numeric
    numbers = np.empty((len(columns[layout.inputs[0]]), len(numeric)))
    for j, name in enumerate(numeric):
        numbers[:, j] = read_numbers(columns[name], layout.missing)
        if columns[name].dtype.kind not in "biuf":
            for i in np.flatnonzero(np.isinf(numbers[:, j])).tolist():
                raise _describe_non_number(columns[name].iloc[i], i, name)
    values = {name: factorize(list_values(columns[name])) for name in layout.categories}
    return numbers, _merge_gaps(values, layout.missing)


def _merge_gaps(factors: dict[str, Factors], missing: Sequence[str]) -> dict[str, Factors]:
    """Make one category of each column's missing values. One call parses those of all columns."""
    texts = spell_values(value for each in factors.values() for value in each.values)
    is_gap = np.isnan(mark_gaps(np.array(parse_numbers(texts, missing=missing)), missing))
    for values, _ in factors.values():
        values[is_gap[: len(values)]] = GAP_CATEGORY
        is_gap = is_gap[len(values) :]
    return factors


def _describe_non_number(value: object, row: int, name: str) -> RowError:
    return RowError(
        f"X holds {value!r:.60} in row ", int(row), f", column {name!r}, which is not a number."
    )
