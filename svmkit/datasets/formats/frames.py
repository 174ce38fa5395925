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
from svmkit.model.inputs.values import Factors, factorize, list_values, read_numbers, spell_values

STORED_RANGE = "svmkit.stored_range"
"""The key in a frame's `attrs` for a column whose values were counted out, and not read."""


class FrameCells:
    """As `Cells`, for a pandas frame. A cell is spelt out only when its text is asked for."""

    def __init__(self, frame: Tabular, missing: Sequence[str]) -> None:
        if frame.empty:
            raise DataError(f"The table has no {'columns' if len(frame) else 'rows'}.")
        names = column_names(frame)
        self.names = None if names is None else spell_values(names)
        self._columns = [column.reset_index(drop=True) for _, column in frame.items()]
        self.numbers = np.column_stack([read_numbers(each, missing) for each in self._columns])
        label = frame.attrs.get(STORED_RANGE)
        self.stored_range = None if label is None else frame.columns.get_loc(label)
        self.empty = Occurrences()
        self.lines = np.arange(1, len(frame) + 1)
        self.spans = np.zeros(len(frame), dtype=bool)

    def factorize(self, column: int, rows: Array) -> Factors:
        return factorize(list_values(self._columns[column])[rows])

    def copy(self, column: int) -> Tabular:
        return self._columns[column]

    def is_category(self, column: int) -> bool:
        import pandas as pd

        return self._columns[column].dtype.type is pd.CategoricalDtype.type

    def is_boolean(self, column: int) -> bool:
        from pandas.api.types import infer_dtype

        return bool(infer_dtype(self._columns[column]) == "boolean")

    def holds_codes(self, column: int, first_row: int) -> bool:
        """Whether these are strings of digits alone, or have one with a leading zero."""
        if self._columns[column].dtype.kind in "biufmM":
            return False
        given = self.factorize(column, np.flatnonzero(~np.isnan(self.numbers[:, column]))).values
        digits = [text for text in given if isinstance(text, str) and text.strip().isdecimal()]
        if digits and len(digits) == len(given):
            return True
        return has_leading_zero(spell_values(digits))

    def list_order(self, column: int) -> list[str] | None:
        order = list_ordered_categories(self._columns[column])
        if order is None:
            return None
        return list(map(str, spell_labels(as_object_array(order), None)))

    def place(self, i: int, number: int) -> str:
        return f"row {number}"

    def row(self, i: int) -> list[str]:
        return spell_values(column.iloc[i] for column in self._columns)
