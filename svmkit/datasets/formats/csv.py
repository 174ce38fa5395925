"""The CSV reader: a delimited file as a rectangle of cells, each as text and as a number."""

import csv
import math
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.base.wording import count_noun
from svmkit.datasets.findings import Occurrences
from svmkit.datasets.formats.lines import Line, peek
from svmkit.datasets.numbers import has_leading_zero
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import ReadOptions
from svmkit.model.inputs.values import mark_gaps, parse_numbers

_SEPARATORS = ",;\t|"
# Stands in for a separator of several characters, which `csv` does not take.
_UNIT_SEPARATOR = "\x1f"
# The most that `csv` accepts on every platform. Its default refuses a cell of 128 kB.
_LONGEST_CELL = 2**31 - 1
# Enough of a record to tell a right split from a wrong one.
_CELLS_JUDGED = 100
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# Cells are packed into arrays in blocks, since a Python string takes four times the room.
_BLOCK_CELLS = 2**16
# A run of rows has at most this many cells, unless that leaves too few rows to find a header by.
_RUN_CELLS, _FEWEST_RUN_ROWS = 2**19, 200


class _OpenQuoteError(DataError):
    """The lines end inside a quoted cell."""


@dataclass(slots=True)
class Record:
    """A row that starts on `line`. `spans` says that a quoted cell runs over a line end.

    `verbatim` has the cells with the spaces round them.
    """

    line: int
    cells: list[str]
    spans: bool
    verbatim: list[str]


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
    with _allowing_long_cells():
        sep = options.sep or _choose_separator(sample, options.decimal)
        sep = _SEPARATOR_NAMES.get(sep, sep)
        width = _find_usual_width(_sample_records(sample, sep))
        records = _split_records(lines, sep, empty, keeps_blanks=options.keep != ())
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
        with _allowing_long_cells():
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


@contextmanager
def _allowing_long_cells() -> Iterator[None]:
    usual = csv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _split_records(
    lines: Iterable[Line], sep: str, empty: Occurrences, *, keeps_blanks: bool = False
) -> Iterator[Record]:
    """The records that have anything in them, without the spaces round their cells.

    The others are counted in `empty`. Only with `keeps_blanks` has `verbatim` the leading blanks.
    """
    delimiter = sep if len(sep) == 1 else _UNIT_SEPARATOR
    numbers: list[int] = []
    texts: list[str] = []

    def feed() -> Iterator[str]:
        for number, text in lines:
            numbers.append(number)
            if sep == " ":
                text = " ".join(text.split()) + "\n"
            texts.append(text if delimiter == sep else text.replace(sep, delimiter))
            yield texts[-1]
        # `csv` asks for a line beyond the last in mid-record only if a quote is open.
        if numbers:
            raise _OpenQuoteError(
                f"A quote in the row on line {numbers[0]} is never closed. Close or remove it."
            )

    for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True):
        if keeps_blanks:
            cells = _restore_blanks(cells, "".join(texts), delimiter)
        if delimiter != sep:
            cells = [cell.replace(delimiter, sep) for cell in cells]
        stripped = list(map(str.strip, cells))
        if any(stripped):
            yield Record(numbers[0], stripped, len(numbers) > 1, cells)
        else:
            empty.add(np.array(numbers[:1]))
        numbers.clear()
        texts.clear()


def _restore_blanks(cells: list[str], text: str, delimiter: str) -> list[str]:
    """`csv` must skip the blanks before a cell to see a quote there, but then skips them all."""
    if delimiter == " " or not (text.startswith(" ") or f"{delimiter} " in text):
        return cells
    end = re.escape(delimiter)
    fields = re.findall(rf'( *)("(?:[^"]|"")*+")?[^{end}]*{end}?', text)
    pairs = zip(cells, fields, strict=False)
    return [cell if quoted else blanks + cell for cell, (blanks, quoted) in pairs]


def _sample_records(sample: list[Line], sep: str) -> list[Record]:
    """The whole records in a file's first lines, which may end inside a quoted cell."""
    records: list[Record] = []
    with suppress(_OpenQuoteError):
        for record in _split_records(sample, sep, Occurrences()):
            records.append(record)
    return records


def _find_usual_width(records: list[Record]) -> int:
    """The commonest number of cells. A single cell is more likely a title than a row."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    # The rows may end in a separator that the header lacks.
    trails = not any(record.cells[-1] for record in records if len(record.cells) == width)
    return width - 1 if trails and widths[width - 1] else width


def _choose_separator(sample: list[Line], decimal: str) -> str:
    """The separator that gives the most rows of one width, and then the most numbers.

    `csv.Sniffer` will not do: it takes letters for separators, and fails on a title.
    """
    text = "".join(line for _, line in sample)
    candidates = [sep for sep in _SEPARATORS if sep in text and (sep != decimal or '"' in text)]
    # R's write.table puts blanks between quoted names.
    if '" "' in sample[0][1]:
        candidates.append(" ")

    def merit(sep: str) -> tuple[int, float, int]:
        records = _sample_records(sample, sep)
        width = _find_usual_width(records)
        rows = [record.cells for record in records if len(record.cells) == width > 1]
        cells = [cell.replace(",", ".") for row in rows for cell in row[:_CELLS_JUDGED]]
        numbers = sum(map(math.isfinite, parse_numbers(cells)))
        return len(rows), numbers / max(len(cells), 1), width

    return max(candidates, key=merit, default=";")


def normalise_accents(cells: Iterable[str]) -> list[str]:
    """The cells with each accented letter in one spelling."""
    return [unicodedata.normalize("NFC", cell) for cell in cells]
