"""The columns of a training table that are no features or labels: weights, groups, side data."""

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.datasets.numbers import cast_if_whole
from svmkit.datasets.options import Purpose, ReadOptions
from svmkit.datasets.table.grid import Grid
from svmkit.datasets.table.labels import holds_names
from svmkit.datasets.table.refusals import refuse_text

# Whether 1.1 and 1.10 differ is a question only for classes.
_FOR_NUMBERS = Purpose("regression", is_gram=False, classes=None)


def read_weights(grid: Grid, rows: Array, options: ReadOptions) -> Array | None:
    if options.weight is None:
        return None
    name = grid.find("weight", options.weight)
    refuse_text(grid, [name], options)
    weights = grid.numbers(name)[rows]
    if (weights < 0).any():
        i = rows[np.argmax(weights < 0)]
        raise DataError(
            f"Column {name!r} holds {grid.text(name)[i]} in {grid.place(i)}, but a weight cannot "
            "be negative. Mend it, or write 0 to leave the row out."
        )
    if not weights.any():
        raise DataError(f"Column {name!r} is 0 in every row, so as weights it leaves no data.")
    return weights


def read_groups(grid: Grid, rows: Array, options: ReadOptions) -> Array | None:
    if options.groups is None:
        return None
    return _read_column(grid, grid.find("groups", options.groups), options)[rows]


def read_side(grid: Grid, rows: Array, options: ReadOptions) -> dict[str, Array]:
    """One column is a vector, and several are a matrix. Text stays text."""
    side = {}
    for name, given in options.side_columns.items():
        columns = [_read_column(grid, each, options)[rows] for each in grid.list_all("side", given)]
        if len({column.dtype.kind == "U" for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        side[name] = columns[0] if len(columns) == 1 else np.column_stack(columns)
    return side


def _read_column(grid: Grid, name: str, options: ReadOptions) -> Array:
    if holds_names(grid, name, _FOR_NUMBERS) and not _holds_truth_values(grid, name):
        return grid.text(name).astype(str)
    refuse_text(grid, [name], options)
    # The rows with a missing value are not among those that are read.
    return cast_if_whole(np.nan_to_num(grid.numbers(name)))


def _holds_truth_values(grid: Grid, name: str) -> bool:
    given = ~np.isnan(grid.numbers(name))
    return {text.casefold() for text in grid.list_texts(name, given)} <= {"true", "false"}
