"""A data frame, or a run of a Parquet file's rows, as a rectangle of cells like a text file's."""

from collections.abc import Sequence

import numpy as np

from svmkit.base.arrays import as_object_array
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Tabular
from svmkit.data.frames import list_ordered_categories
from svmkit.data.given.features import column_names
from svmkit.datasets.findings import Occurrences
from svmkit.datasets.numbers import has_leading_zero
from svmkit.model.inputs.spelling import spell_labels
from svmkit.model.inputs.values import (
    Factors,
    factorize,
    find_short_float,
    list_values,
    mark_gaps,
    read_numbers,
    spell_values,
)

STORED_RANGE = "svmkit.stored_range"
"""The key in a frame's `attrs` for a column whose values were counted out, and not read."""


class FrameCells:
    """As `Cells`, for a pandas frame. A cell is spelt out only when its text is asked for."""

    def __init__(self, frame: Tabular, missing: Sequence[str]) -> None:
        if frame.empty:
            raise DataError(f"The table has no {'columns' if len(frame) else 'rows'}.")
        names = column_names(frame)
        self.names = None if names is None else spell_values(names)
        self._frame, self._types = frame.reset_index(drop=True), frame.dtypes.tolist()
        self.numbers = self._read_numbers(missing)
        label = frame.attrs.get(STORED_RANGE)
        self.stored_range = None if label is None else frame.columns.get_loc(label)
        self.empty = Occurrences()
        self.lines = np.arange(1, len(frame) + 1)
        self.spans = np.zeros(len(frame), dtype=bool)

    def _read_numbers(self, missing: Sequence[str]) -> Array:
        """NumPy's numbers go all at once, since pandas is slow to hand out a column."""
        # A mark needs the digits with which a short float is printed.
        is_plain = np.array(
            [
                isinstance(dtype, np.dtype)
                and dtype.kind in "biuf"
                and not (missing and find_short_float(dtype))
                for dtype in self._types
            ]
        )
        columns = np.empty(self._frame.shape[::-1])
        plain = self._frame if is_plain.all() else self._frame.iloc[:, is_plain]
        columns[is_plain] = mark_gaps(plain.to_numpy(np.float64).T, missing)
        for column in np.flatnonzero(~is_plain).tolist():
            columns[column] = read_numbers(self.copy(column), missing)
        return columns.T

    def factorize(self, column: int, rows: Array) -> Factors:
        return factorize(list_values(self.copy(column))[rows])

    def copy(self, column: int) -> Tabular:
        return self._frame.iloc[:, column]

    def is_category(self, column: int) -> bool:
        import pandas as pd

        return self._types[column].type is pd.CategoricalDtype.type

    def is_boolean(self, column: int) -> bool:
        from pandas.api.types import infer_dtype

        return bool(infer_dtype(self.copy(column)) == "boolean")

    def holds_codes(self, column: int, first_row: int) -> bool:
        """Whether these are strings of digits alone, or have one with a leading zero."""
        if self._types[column].kind in "biufmM":
            return False
        given = self.factorize(column, np.flatnonzero(~np.isnan(self.numbers[:, column]))).values
        digits = [text for text in given if isinstance(text, str) and text.strip().isdecimal()]
        if digits and len(digits) == len(given):
            return True
        return has_leading_zero(spell_values(digits))

    def list_order(self, column: int) -> list[str] | None:
        order = list_ordered_categories(self.copy(column))
        if order is None:
            return None
        return list(map(str, spell_labels(as_object_array(order), None)))

    def place(self, i: int, number: int) -> str:
        return f"row {number}"

    def row(self, i: int) -> list[str]:
        return spell_values(column.iloc[i] for _, column in self._frame.items())
