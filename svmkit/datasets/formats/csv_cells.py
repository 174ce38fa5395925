"""A delimited file as a rectangle of cells, each as text and as a number."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.base.wording import count_noun
from svmkit.datasets.findings import Occurrences
from svmkit.datasets.formats.csv_records import (
    Record,
    allowing_long_cells,
    choose_separator,
    find_usual_width,
    normalise_accents,
    sample_records,
    split_records,
)
from svmkit.datasets.formats.lines import Line, peek
from svmkit.datasets.numbers import has_leading_zero
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import ReadOptions
from svmkit.model.inputs.values import mark_gaps, parse_numbers

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# Cells are packed into arrays in blocks, since a Python string takes four times the room.
_BLOCK_CELLS = 2**16
# A run of rows has at most this many cells, unless that leaves too few rows to find a header by.
_RUN_CELLS, _FEWEST_RUN_ROWS = 2**19, 200


@dataclass(frozen=True, eq=False)
class Cells:
    """Every row from the first that has the table's width. `numbers` may hold GAP and TEXT.

    `lines` has the line on which each row starts, and `above` the narrower or wider records
    before the first. `spanning` lists the rows with a quoted cell that runs over a line end.
    `verbatim` has all cells as they were written, if any column is to be kept. `empty` counts
    the lines of bare separators in all of the file that has been read.
    """

    texts: Array
    numbers: Array
    lines: Array
    above: list[Record]
    spanning: Array
    verbatim: list[str]
    empty: Occurrences

    def text(self, column: int) -> Array:
        return np.array(normalise_accents(self.texts[:, column].tolist()), dtype=object)

    def values(self, column: int) -> Array:
        return self.text(column)

    def copy(self, column: int) -> Array:
        return np.array(self.verbatim[column :: self.numbers.shape[1]], dtype=object)

    def is_category(self, column: int) -> bool:
        return False

    def is_boolean(self, column: int) -> bool:
        return False

    def holds_codes(self, column: int, first_row: int) -> bool:
        is_number = np.isfinite(self.numbers[first_row:, column])
        return has_leading_zero(self.texts[first_row:, column][is_number])

    def list_order(self, column: int) -> None:
        return None

    def place(self, i: int, number: int) -> str:
        return f"row {number} (line {self.lines[i]})"

    def row(self, i: int) -> list[str]:
        return normalise_accents(self.texts[i].tolist())


def limit_run(most_rows: int, width: int) -> int:
    """How many rows of this width to hold at a time."""
    return max(min(most_rows, _RUN_CELLS // max(width, 1)), _FEWEST_RUN_ROWS)


def read_cells(
    lines: Iterable[Line], options: ReadOptions, most_rows: int | None = None
) -> Iterator[Cells]:
    """The table in runs of about `most_rows` rows, or in one."""
    empty = Occurrences()
    sample, lines = peek(_skip_empty_rows(lines, empty))
    if not sample:
        raise DataError("The table has no rows.")
    with allowing_long_cells():
        sep = options.sep or choose_separator(sample, options.decimal)
        sep = _SEPARATOR_NAMES.get(sep, sep)
        width = find_usual_width(sample_records(sample, sep))
        records = split_records(lines, sep, empty, keeps_blanks=options.keep != ())
        above: list[Record] = []
        for record in records:
            if _fits(record.cells, width):
                records = chain([record], records)
                break
            above.append(record)
        else:
            raise DataError("The table has no rows.")
    size = most_rows and limit_run(most_rows, width)
    while True:
        with allowing_long_cells():
            cells = _pack(islice(records, size), width, sep, above, empty, options)
        if not len(cells.lines):
            return
        yield cells


def _skip_empty_rows(lines: Iterable[Line], empty: Occurrences) -> Iterator[Line]:
    """A spreadsheet saves an empty row as bare separators, and pandas quotes a lone empty cell."""
    for line in lines:
        if line[1].strip(",;\t \n") not in ("", '""'):
            yield line
        else:
            empty.add(np.array([line[0]]))


def _fits(cells: list[str], width: int) -> bool:
    """Trailing separators do no harm."""
    return len(cells) >= width and not any(cells[width:])


def _trim(record: Record, width: int, sep: str) -> None:
    if not _fits(record.cells, width):
        raise OptionError(
            f"Line {record.line}, {sep.join(record.cells)[:50]!r}, has "
            f"{count_noun(len(record.cells), 'field')}, which does not fit a table of "
            f"{count_noun(width, 'column')} separated by {sep!r}. Mend the line, name the "
            "separator with ",
            spell_options(sep=...),
            ", or leave out a title with ",
            spell_options(skip=...),
            ".",
        )
    del record.cells[width:]


def _pack(
    rows: Iterable[Record],
    width: int,
    sep: str,
    above: list[Record],
    empty: Occurrences,
    options: ReadOptions,
) -> Cells:
    missing, keeps = options.gap_marks, options.keep != ()
    verbatim: list[str] = []
    texts, numbers, lines, spanning = [], array("d"), array("q"), array("q")
    block: list[str] = []

    def store_block() -> None:
        texts.append(np.array(block, dtype=np.dtypes.StringDType()))
        numbers.fromlist(parse_numbers(block, options.decimal, missing))
        block.clear()

    for row in rows:
        if len(row.cells) != width:
            _trim(row, width, sep)
        if row.spans:
            spanning.append(len(lines))
        if keeps:
            verbatim += row.verbatim[:width]
        lines.append(row.line)
        block.extend(row.cells)
        if len(block) >= _BLOCK_CELLS:
            store_block()
    store_block()
    return Cells(
        np.concatenate(texts).reshape(-1, width),
        mark_gaps(np.asarray(numbers), missing, options.decimal).reshape(-1, width),
        np.asarray(lines),
        above,
        np.asarray(spanning),
        verbatim,
        empty,
    )
