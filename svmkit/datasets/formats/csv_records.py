"""The lines of a delimited file as records, through the standard `csv` module."""

import csv
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from svmkit.base.errors import DataError
from svmkit.datasets.findings import Occurrences
from svmkit.datasets.formats.lines import Line
from svmkit.model.inputs.values import parse_numbers

_SEPARATORS = ",;\t|"
# Stands in for a separator of several characters, which `csv` does not take.
_UNIT_SEPARATOR = "\x1f"
# The most that `csv` accepts on every platform. Its default refuses a cell of 128 kB.
_LONGEST_CELL = 2**31 - 1
# Enough of a record to tell a right split from a wrong one.
_CELLS_JUDGED = 100


class OpenQuoteError(DataError):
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


@contextmanager
def allowing_long_cells() -> Iterator[None]:
    usual = csv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def split_records(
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
            raise OpenQuoteError(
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


def sample_records(sample: list[Line], sep: str) -> list[Record]:
    """The whole records in a file's first lines, which may end inside a quoted cell."""
    records: list[Record] = []
    with suppress(OpenQuoteError):
        for record in split_records(sample, sep, Occurrences()):
            records.append(record)
    return records


def find_usual_width(records: list[Record]) -> int:
    """The commonest number of cells. A single cell is more likely a title than a row."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    # The rows may end in a separator that the header lacks.
    trails = not any(record.cells[-1] for record in records if len(record.cells) == width)
    return width - 1 if trails and widths[width - 1] else width


def choose_separator(sample: list[Line], decimal: str) -> str:
    """The separator that gives the most rows of one width, and then the most numbers.

    `csv.Sniffer` will not do: it takes letters for separators, and fails on a title.
    """
    text = "".join(line for _, line in sample)
    candidates = [sep for sep in _SEPARATORS if sep in text and (sep != decimal or '"' in text)]
    # R's write.table puts blanks between quoted names.
    if '" "' in sample[0][1]:
        candidates.append(" ")

    def merit(sep: str) -> tuple[int, float, int]:
        records = sample_records(sample, sep)
        width = find_usual_width(records)
        rows = [record.cells for record in records if len(record.cells) == width > 1]
        cells = [cell.replace(",", ".") for row in rows for cell in row[:_CELLS_JUDGED]]
        numbers = sum(map(math.isfinite, parse_numbers(cells)))
        return len(rows), numbers / max(len(cells), 1), width

    return max(candidates, key=merit, default=";")


def normalise_accents(cells: Iterable[str]) -> list[str]:
    """The cells with each accented letter in one spelling."""
    return [unicodedata.normalize("NFC", cell) for cell in cells]
