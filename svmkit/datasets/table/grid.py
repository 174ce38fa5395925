"""The cells of a table as named columns of data rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from svmkit.base.errors import DataError, Message
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array, Tabular
from svmkit.base.wording import count_noun, quote_all
from svmkit.data.given.features import row_blocks
from svmkit.datasets.formats.cells import Cells
from svmkit.datasets.formats.frames import FrameCells
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import Column, as_list
from svmkit.datasets.table.header import find_header
from svmkit.model.inputs.layout import GAP_CATEGORY
from svmkit.model.inputs.values import TEXT, Factors, spell_values

# Empty, or what pandas puts in the place of an empty name when it reads and saves a table again.
# pandas and Dask store an index that has no name under the last two.
_NO_NAME = re.compile(r"(Unnamed: [\d.]+|__index_level_\d+__|__null_dask_index__)?")
# A header that was missed is looked for in this many rows.
_MOST_TITLE_ROWS = 10
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")


@dataclass(frozen=True, eq=False)
class Grid:
    """`columns` gives each column's position in `cells`, where the data starts at `first_row`.

    `unnamed` lists the columns that the header gives no name. `rows_before` counts the data
    rows of the table that came in earlier runs.
    """

    cells: Cells | FrameCells
    columns: dict[str, int]
    first_row: int
    has_header: bool
    unnamed: tuple[str, ...]
    notes: list[str]
    rows_before: int = 0

    def __len__(self) -> int:
        return len(self.cells.lines) - self.first_row

    @property
    def row_names(self) -> list[str]:
        """The unnamed columns at the front, where pandas and R write their index."""
        return list(takewhile(set(self.unnamed).__contains__, self.columns))

    def numbers(self, name: str) -> Array:
        """NaN for a missing value, and infinite for text."""
        return self.cells.numbers[self.first_row :, self.columns[name]]

    def block(self, names: Sequence[str], rows: Array | None = None) -> Array:
        """As `numbers`, for several columns. With `rows`, which rise, it has only those."""
        numbers = self.cells.numbers[self.first_row :]
        if rows is not None and len(rows) < len(numbers):
            numbers = numbers[rows]
        places = [self.columns[name] for name in names]
        # Neighbouring columns, the usual case, are copied twice as fast as a slice.
        are_neighbours = places and places == list(range(places[0], places[-1] + 1))
        chosen = slice(places[0], places[-1] + 1) if are_neighbours else np.array(places, int)
        block = np.empty((len(numbers), len(places)))
        thread_map(lambda part: np.copyto(block[part], numbers[part, chosen]), row_blocks(block))
        return block

    @cached_property
    def _is_finite(self) -> Array:
        # The quickest pass. A sum that overflows only costs its column the checks.
        with np.errstate(all="ignore"):
            return np.asarray(np.isfinite(np.einsum("ij->j", self.cells.numbers[self.first_row :])))

    def list_imperfect(self, names: Sequence[str]) -> list[str]:
        """Those of the columns that have text or a gap. Most have neither, and need no checks."""
        return [name for name in names if not self._is_finite[self.columns[name]]]

    def factorize(self, name: str, rows: Array | slice = slice(None)) -> Factors:
        """These rows' values as Python's objects, which in a text file are the texts."""
        positions = np.arange(self.first_row, len(self.cells.lines))[rows]
        return self.cells.factorize(self.columns[name], positions)

    def list_texts(self, name: str, rows: Array) -> list[str]:
        """The different texts in these rows."""
        return list(dict.fromkeys(spell_values(self.factorize(name, rows).values)))

    def text(self, name: str) -> Array:
        values, codes = self.factorize(name)
        return np.asarray(np.array(spell_values(values), dtype=object)[codes])

    def categories(self, name: str, rows: Array | slice = slice(None)) -> Factors:
        """The values to encode, in which all missing values are one category."""
        values, codes = self.factorize(name, rows)
        values[codes[np.isnan(self.numbers(name)[rows])]] = GAP_CATEGORY
        return Factors(values, codes)

    def take_as_text(self, name: str, words: Collection[str]) -> None:
        """From now on these words are text in this column, and no missing values."""
        numbers = self.numbers(name)
        if words and len(gaps := np.flatnonzero(np.isnan(numbers))):
            values, codes = self.factorize(name, gaps)
            numbers[gaps[np.array([value in words for value in values])[codes]]] = TEXT

    def copy(self, name: str) -> Tabular:
        """The column exactly as it was given, as a pandas Series."""
        import pandas as pd

        column = self.cells.copy(self.columns[name])
        return pd.Series(column, dtype=column.dtype).iloc[self.first_row :]

    def is_category(self, name: str) -> bool:
        """Whether the column's own type says so, which in a text file it cannot."""
        return self.cells.is_category(self.columns[name])

    def is_boolean(self, name: str) -> bool:
        """As `is_category`, by the column's own type."""
        return self.cells.is_boolean(self.columns[name])

    def holds_codes(self, name: str) -> bool:
        """Whether its spelling or its type shows that a column's numbers are no quantities."""
        return self.cells.holds_codes(self.columns[name], self.first_row)

    def is_text(self, name: str) -> bool:
        """Whether text outnumbers the numbers in a column."""
        values = self.numbers(name)
        return bool(np.isinf(values).sum() > np.isfinite(values).sum())

    def line(self, i: int) -> int:
        return int(self.cells.lines[self.first_row + i])

    def place(self, i: int) -> str:
        return self.cells.place(self.first_row + i, self.rows_before + i + 1)

    def number_of(self, name: str) -> int:
        """A column's number in the file, from 1."""
        return self.columns[name] + 1

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for name in self.columns:
            alike[name.casefold()].append(name)
        return alike

    @cached_property
    def _by_number(self) -> dict[str, str]:
        return {str(self.number_of(name)): name for name in self.columns}

    def lookup(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it just by case."""
        if name in self.columns:
            return name
        alike = self._by_folded_name.get(name.casefold(), [])
        return alike[0] if len(alike) == 1 else None

    def resolve(self, column: Column) -> str | None:
        """The column with this name, or this number from 1."""
        named = self.lookup(column.strip()) if isinstance(column, str) else None
        return named or self._by_number.get(str(column).strip())

    def find(self, option: str, column: Column) -> str:
        """As `resolve`, for a column that must be there."""
        if name := self.resolve(column):
            return name
        raise OptionError(
            spell_options(**{option: column}),
            f" is not a column. Give a number from 1, or one of {quote_all(self.columns, 40)}.",
            self.suggest_header(str(column)),
        )

    def suggest_header(self, name: str) -> str:
        """The way out when a name is missing because a title was taken for the header."""
        if isinstance(self.cells, FrameCells):
            return ""
        top = self.cells.lines[self.first_row :][:_MOST_TITLE_ROWS]
        for i, line in enumerate(map(int, top), self.first_row):
            if name in self.cells.row(i) and not name.isdigit():
                return Message(
                    f" If line {line} is the header, pass ",
                    spell_options(skip=line - 1, header=True),
                    ".",
                )
        return ""

    def split(self, columns: Column | Sequence[Column]) -> list[Column]:
        """The columns of an option that is repeated, or lists them with commas."""
        parts: list[Column] = []
        for column in as_list(columns):
            if isinstance(column, str) and not self.lookup(column):
                parts += [each for part in column.split(",") for each in self._expand(part)]
            else:
                parts.append(column)
        return parts

    def _expand(self, part: str) -> list[str]:
        """The columns of a range such as 3-7, or else the part itself."""
        ends = None if self.lookup(part.strip()) else _RANGE.fullmatch(part.strip())
        if ends is None or int(ends[1]) > int(ends[2]):
            return [part]
        if absent := [end for end in ends.groups() if end not in self._by_number]:
            return absent
        return [name for name, j in self.columns.items() if int(ends[1]) <= j + 1 <= int(ends[2])]

    def find_all(self, option: str, columns: Column | Sequence[Column]) -> set[str]:
        return set(self.list_all(option, columns))

    def list_all(self, option: str, columns: Column | Sequence[Column]) -> list[str]:
        """Each of the columns once, in the order given."""
        return list(dict.fromkeys(self.find(option, column) for column in self.split(columns)))


def as_grid(
    cells: Cells | FrameCells,
    has_header: bool | None,
    expected: Sequence[str] = (),
    least_width: int = 0,
) -> Grid:
    """`expected` holds names that prove a header to be one.

    The first `least_width` columns count even if they have neither a name nor a value.
    """
    if isinstance(cells, FrameCells):
        return _name_frame_columns(cells)
    header, width, notes = find_header(cells, has_header, expected), cells.numbers.shape[1], []
    names, line, first_row = header or ([""] * width, int(cells.lines[0]), 0)
    if cells.above and not header:
        raise OptionError(
            f"The lines above line {line} do not have its {count_noun(width, 'field')}. If they "
            f"are a title, leave them out with ",
            spell_options(skip=line - 1),
            "; otherwise mend the odd line.",
        )
    if cells.above and cells.above[0].line < line:
        notes.append(f"Skipped the text above the header, which is on line {line}.")
    if first_row == len(cells.lines):
        raise DataError(f"The table has a header, {quote_all(names, 5)}, but no rows.")
    # A trailing separator makes a column with neither a name nor a value.
    kept = [
        j
        for j, name in enumerate(names)
        if name or j < least_width or _has_text(cells, j, first_row)
    ]
    columns = [names[j] or f"column{j + 1}" for j in kept]
    if repeated := [name for name, times in Counter(columns).items() if times > 1]:
        raise OptionError(
            f"The header on line {line} has {quote_all(repeated)} more than once. Rename the "
            f"columns, or if the real header is further down, pass ",
            spell_options(skip=line),
            ".",
        )
    positions = dict(zip(columns, kept, strict=True))
    unnamed = [name for name, j in positions.items() if header and _NO_NAME.fullmatch(names[j])]
    return Grid(cells, positions, first_row, header is not None, tuple(unnamed), notes)


def _has_text(cells: Cells, column: int, first_row: int) -> bool:
    numbers = cells.numbers[first_row:, column]
    if not np.isnan(numbers[0]) or not np.isnan(numbers).all():
        return True
    return any(cells.factorize(column, np.arange(first_row, len(cells.lines))).values)


def _name_frame_columns(cells: FrameCells) -> Grid:
    given = cells.names or [""] * cells.numbers.shape[1]
    columns = [name or f"column{j + 1}" for j, name in enumerate(given)]
    if repeated := [name for name, times in Counter(columns).items() if times > 1]:
        raise DataError(f"Several columns have the name {quote_all(repeated)}. Rename them.")
    unnamed = [columns[j] for j, name in enumerate(cells.names or ()) if _NO_NAME.fullmatch(name)]
    positions = {name: j for j, name in enumerate(columns)}
    return Grid(cells, positions, 0, cells.names is not None, tuple(unnamed), [])
