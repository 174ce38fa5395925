"""The cells of a table as named columns of data rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmkit.core.errors import DataError
from svmkit.core.types import Array
from svmkit.datasets.cells import Cells
from svmkit.datasets.data import Column, count, several
from svmkit.model.layout import listed


@dataclass(frozen=True, eq=False)
class Grid:
    """`columns` and `rows` give the positions in `cells` of all that holds data."""

    cells: Cells
    columns: dict[str, int]
    rows: Array
    has_header: bool
    notes: list[str]

    def numbers(self, name: str) -> Array:
        """NaN for a gap, and infinite for text."""
        return np.asarray(self.cells.numbers[self.rows, self.columns[name]])

    def text(self, name: str) -> Array:
        return np.asarray(self.cells.text(self.columns[name])[self.rows])

    def is_text(self, name: str) -> bool:
        """Whether text outnumbers the numbers in a column."""
        values = self.numbers(name)
        return bool(np.isinf(values).sum() > np.isfinite(values).sum())

    def place(self, i: int) -> str:
        return f"row {i + 1} (line {self.cells.lines[self.rows[i]]})"

    def lookup(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it just by case."""
        if name in self.columns:
            return name
        alike = [own for own in self.columns if own.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def find(self, option: str, column: Column) -> str:
        """The column that an option gives by name, or by number from 1."""
        if isinstance(column, str) and (name := self.lookup(column.strip())):
            return name
        for name, j in self.columns.items():
            if str(column).strip() == str(j + 1):
                return name
        raise DataError(
            f"{option} {column!r} is not a column. Give a number from 1, or one of "
            f"{listed(self.columns, 40)}.{self.header_hint(str(column))}"
        )

    def header_hint(self, name: str) -> str:
        """The way out when a name is missing because a title was taken for the header."""
        for i in self.rows[:10]:
            if name in self.cells.row(i) and not name.isdigit():
                line = self.cells.lines[i]
                return f" If line {line} is the header, pass --skip {line - 1} --header."
        return ""

    def find_all(self, option: str, columns: Column | Sequence[Column]) -> list[str]:
        """As `find`, for an option that is repeated or lists its columns with commas."""
        found = []
        for column in several(columns):
            parts = (
                column.split(",")
                if isinstance(column, str) and not self.lookup(column)
                else [column]
            )
            found += [self.find(option, part) for part in parts]
        return found


def as_grid(cells: Cells, header: bool | None, expected: Sequence[str] = ()) -> Grid:
    """`expected` holds names that prove a header to be one."""
    gaps = np.isnan(cells.numbers)
    rows = np.flatnonzero(cells.filled())
    if not len(rows):
        raise DataError("The table has no rows.")
    top, line, notes = cells.row(rows[0]), cells.lines[rows[0]], []
    if header is None:
        is_expected = bool(expected) and set(expected) <= set(top)
        header = is_expected or _confirmed_header(cells, rows, top)
    if cells.above and not header:
        raise DataError(
            f"The lines above line {line} do not have its {count(len(top), 'field')}. If they are "
            f"a title, leave them out with --skip {cells.above}; otherwise mend the odd line."
        )
    if cells.above:
        notes.append(f"Skipped the text above the header, which is on line {line}.")
    names, rows = (top, rows[1:]) if header else ([""] * len(top), rows)
    if not len(rows):
        raise DataError(f"The table has a header, {listed(top, 5)}, but no rows.")
    if len(spanning := np.intersect1d(cells.spanning, rows)):
        notes.append(
            f"A quoted cell runs over several lines in {count(len(spanning), 'row')}, first from "
            f"line {cells.lines[spanning[0]]}. If that is a stray quote, it has swallowed rows."
        )
    # A trailing separator makes a column with neither a name nor a value.
    kept = [j for j, name in enumerate(names) if name or not gaps[rows, j].all()]
    columns = [names[j] or f"column{j + 1}" for j in kept]
    if repeated := [name for name, times in Counter(columns).items() if times > 1]:
        raise DataError(
            f"The header on line {line} has {listed(repeated)} more than once. Rename the columns, "
            f"or if the real header is further down, pass --skip {line}."
        )
    if header and (unnamed := [j + 1 for j in kept if not names[j]]):
        notes.append(
            f"Column {listed(unnamed)} has no name on line {line}. "
            "If it numbers the rows, --drop it."
        )
    return Grid(cells, dict(zip(columns, kept, strict=True)), rows, header, notes)


def _confirmed_header(cells: Cells, rows: Array, top: list[str]) -> bool:
    """DuckDB's verdict, unless it would cost a row of data, as a stray word in the first can."""
    first, below = cells.numbers[rows[0]], cells.numbers[rows[1:]]
    numeric = np.isfinite(below).sum(axis=0) > np.isinf(below).sum(axis=0)
    numbers = [top[j] for j in np.flatnonzero(np.isfinite(first))]
    # pandas names unnamed columns 0, 1, 2...
    counting = len(numbers) > 1 and numbers == [str(k) for k in range(len(numbers))]
    if not cells.has_header:
        header, doubtful = False, counting and len(numbers) > 3
    elif numeric.any():
        # DuckDB takes numbers with spaces round them for text, and then assumes a header.
        header = bool(np.isinf(first[numeric]).any())
        doubtful = (
            header and not counting and 2 * np.isfinite(first[numeric]).sum() >= numeric.sum()
        )
    else:
        recurring = sum(
            bool(name) and name in cells.text(j)[rows[1:]] for j, name in enumerate(top)
        )
        header, doubtful = True, 2 * (recurring + len(numbers)) >= len(top)
    if doubtful:
        raise DataError(
            f"Line {cells.lines[rows[0]]}, {listed(top, 5)}, could be the header or a row of data. "
            "Say which with --header or --no-header."
        )
    return header
