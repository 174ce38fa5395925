"""The CSV reader: a delimited file as a rectangle of cells.

pyarrow reads each block of lines in which every line is one row. Python's `csv` takes a second look
at any other, such as one with a title, an empty row, a cell of several lines, or a fault.
"""

import csv
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, dropwhile, islice, takewhile

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.wording import count_noun
from svmkit.datasets.findings import Occurrences
from svmkit.datasets.formats.cells import (
    Cells,
    Record,
    limit_run,
    pack_records,
    parse_cells,
    regroup_rows,
    split_cells,
)
from svmkit.datasets.formats.lines import Block, Line, peek, split_lines
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import ReadOptions
from svmkit.model.inputs.values import parse_numbers

_SEPARATORS = ",;\t|"
# Stands in for a separator of several bytes, which the libraries do not take.
_UNIT_SEPARATOR = "\x1f"
# The most that `csv` accepts on every platform. Its default refuses a cell of 128 kB.
_LONGEST_CELL = 2**31 - 1
# Enough of a record to tell a right split from a wrong one.
_CELLS_JUDGED = 100
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# Records are packed so many at a time, since Python's strings take several times the room.
_RECORDS_PACKED = 2**12
# One thread decodes the text for all the others, and cannot feed more than these.
_MOST_THREADS = 6
# Prose may have one number where a row would, as in a date at the end of a line.
_FEWEST_SWALLOWED_NUMBERS = 2


class _OpenQuoteError(DataError):
    """The lines end inside a quoted cell."""


def read_cells(
    blocks: Iterator[Block], options: ReadOptions, most_rows: int | None = None
) -> Iterator[Cells]:
    """The table from the first row that has its width, in runs of about `most_rows`, or in one."""
    sample, blocks = peek(blocks, _has_cells)
    with _allowing_long_cells():
        sep = options.sep or _choose_separator(sample, options.decimal)
        sep = _SEPARATOR_NAMES.get(sep, sep)
        records = _sample_records(sample, sep)
    width, empty = _find_usual_width(records), Occurrences()
    above = list(takewhile(lambda record: not _fits(record, width), records))
    pieces = _read_pieces(blocks, sep, width, above, empty, options)
    if (first := next(pieces, None)) is None:
        raise DataError("The table has no rows.")
    for run in regroup_rows(chain([first], pieces), most_rows and limit_run(most_rows, width)):
        yield replace(run, above=above, empty=empty)


def _read_pieces(
    blocks: Iterator[Block],
    sep: str,
    width: int,
    above: list[Record],
    empty: Occurrences,
    options: ReadOptions,
) -> Iterator[Cells]:
    read = partial(_read_regular_block, sep=sep, width=width, options=options)
    tried = _try_ahead(read, blocks)
    for block, cells in tried:
        if cells is not None:
            yield cells
            continue
        # A quoted cell may run on into later blocks, and then they were tried in vain.
        onwards = chain([block], (later for later, _ in tried))
        parts = (_skip_empty_rows(split_lines([each]), empty) for each in onwards)
        records = _split_records(parts, sep, empty, keeps_blanks=options.keep != ())
        records = dropwhile(lambda record: above and record.line <= above[-1].line, records)
        while rows := _take_rows(records, width, sep):
            yield pack_records(rows, width, options)


def _try_ahead(
    read: Callable[[Block], Cells | None], blocks: Iterator[Block]
) -> Iterator[tuple[Block, Cells | None]]:
    """Each block with its cells. Threads work a few blocks ahead, which keeps memory bounded."""
    import pyarrow as pa  # type: ignore[import-untyped]

    n_threads = min(pa.cpu_count(), _MOST_THREADS)
    pending: deque[tuple[Block, Future[Cells | None]]] = deque()
    with ThreadPoolExecutor(n_threads, thread_name_prefix="svmkit") as pool:
        for block in blocks:
            pending.append((block, pool.submit(read, block)))
            if len(pending) > n_threads + 1:
                oldest, cells = pending.popleft()
                yield oldest, cells.result()
        yield from ((block, cells.result()) for block, cells in pending)


def _read_regular_block(block: Block, sep: str, width: int, options: ReadOptions) -> Cells | None:
    """None unless each line is one row that pyarrow splits as `_split_records` would."""
    text, delimiter = block.text, _choose_delimiter(sep)
    if sep == " " or delimiter != sep:
        text = "".join(_translate(line, sep) for _, line in split_lines([block])).encode()
    has_quotes = b'"' in text
    if width == 1 or (has_quotes and (delimiter != sep or _has_blank_before_quote(text, sep))):
        return None
    texts = split_cells(text, delimiter, width)
    if texts is None:
        # The rows may end in a separator that the header lacks.
        texts = split_cells(text.replace(delimiter.encode() + b"\n", b"\n"), delimiter, width)
    # An empty line at the end moves no row.
    n = block.n_lines - block.text.endswith(b"\n\n")
    if texts is None or len(texts) != n or "\n" in texts.column(width - 1)[-1].as_py():
        return None
    numbers = parse_cells(texts, options)
    # A row without any value may be a line of bare separators.
    if np.isnan(numbers[np.isnan(numbers[:, 0])]).all(axis=1).any():
        return None
    return Cells(texts, numbers, block.line + np.arange(n), np.zeros(n, dtype=bool))


def _has_blank_before_quote(text: bytes, sep: str) -> bool:
    """pyarrow sees a quote only at the very start of a cell."""
    pattern = rb'[\n%s] +"' % re.escape(sep.encode())
    return b' "' in text and re.search(pattern, b"\n" + text) is not None


def _choose_delimiter(sep: str) -> str:
    return sep if len(sep.encode()) == 1 else _UNIT_SEPARATOR


def _translate(line: str, sep: str) -> str:
    """The line with one delimiter between its cells."""
    return (
        " ".join(line.split()) + "\n" if sep == " " else line.replace(sep, _choose_delimiter(sep))
    )


def _has_cells(line: Line) -> bool:
    """A spreadsheet saves an empty row as bare separators, and pandas quotes a lone empty cell."""
    return line[1].strip(",;\t \n") not in ("", '""')


def _skip_empty_rows(lines: Iterable[Line], empty: Occurrences) -> Iterator[Line]:
    for line in lines:
        if _has_cells(line):
            yield line
        else:
            empty.add(np.array([line[0]]))


def _fits(record: Record, width: int) -> bool:
    """Trailing separators do no harm."""
    return len(record.cells) >= width and not "".join(record.cells[width:]).strip()


def _take_rows(records: Iterator[Record], width: int, sep: str) -> list[Record]:
    """The next few records, which must fit the table."""
    rows = []
    with _allowing_long_cells():
        for record in islice(records, limit_run(_RECORDS_PACKED, width)):
            if not _fits(record, width):
                raise OptionError(
                    f"Line {record.line}, {sep.join(map(str.strip, record.cells))[:50]!r}, has "
                    f"{count_noun(len(record.cells), 'field')}, which does not fit a table of "
                    f"{count_noun(width, 'column')} separated by {sep!r}. Mend the line, name the "
                    "separator with ",
                    spell_options(sep=...),
                    ", or leave out a title with ",
                    spell_options(skip=...),
                    ".",
                )
            rows.append(record)
    return rows


@contextmanager
def _allowing_long_cells() -> Iterator[None]:
    usual = csv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _split_records(
    parts: Iterable[Iterable[Line]], sep: str, empty: Occurrences, *, keeps_blanks: bool = False
) -> Iterator[Record]:
    """The records of the first part, and of as many more as it takes to end between two records.

    Those with nothing in them are counted in `empty`. Leading blanks go, unless `keeps_blanks`.
    """
    delimiter = _choose_delimiter(sep)
    numbers: list[int] = []
    texts: list[str] = []

    def feed() -> Iterator[str]:
        for lines in parts:
            for number, text in lines:
                numbers.append(number)
                texts.append(_translate(text, sep))
                yield texts[-1]
            # `csv` asks for another line in mid-record only if a quote is open.
            if not numbers:
                return
        raise _OpenQuoteError(
            f"A quote in the row on line {numbers[0]} is never closed. Close or remove it."
        )

    for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True):
        if len(texts) > 1 and _are_rows(texts, cells, delimiter):
            raise DataError(
                f"A quoted cell runs from line {numbers[0]} to line {numbers[-1]}, yet each of "
                "those lines is a whole row. If the quotes are stray, remove them. If it is one "
                "cell, give the table as Parquet or as a data frame."
            )
        if keeps_blanks:
            cells = _restore_blanks(cells, "".join(texts), delimiter)
        if delimiter != sep:
            cells = [cell.replace(delimiter, sep) for cell in cells]
        if any(map(str.strip, cells)):
            yield Record(numbers[0], cells, len(numbers) > 1)
        else:
            empty.add(np.array(numbers[:1]))
        numbers.clear()
        texts.clear()


def _are_rows(lines: list[str], cells: list[str], delimiter: str) -> bool:
    """Whether each line of a record has its width, and numbers wherever its `cells` are numbers."""
    rows = [line.split(delimiter) for line in lines]
    if any(len(row) != len(cells) for row in rows):
        return False
    texts = [cell.strip().replace(",", ".") for row in (cells, *rows) for cell in row]
    of_record, *of_lines = np.isfinite(parse_numbers(texts)).reshape(-1, len(cells))
    swallowed = (len(lines) - 1) * of_record.sum()
    return bool(swallowed >= _FEWEST_SWALLOWED_NUMBERS and np.array(of_lines)[:, of_record].all())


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
        for record in _split_records([sample], sep, Occurrences()):
            records.append(record)
    return records


def _find_usual_width(records: list[Record]) -> int:
    """The commonest number of cells. A single cell is more likely a title than a row."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    # The rows may end in a separator that the header lacks.
    trails = not any(record.cells[-1].strip() for record in records if len(record.cells) == width)
    return width - 1 if trails and widths[width - 1] else width


def _choose_separator(sample: list[Line], decimal: str) -> str:
    """The separator that gives the most rows of one width, and then the most numbers.

    `csv.Sniffer` will not do: it takes letters for separators, and fails on a title.
    """
    text = "".join(line for _, line in sample)
    candidates = [sep for sep in _SEPARATORS if sep in text and (sep != decimal or '"' in text)]
    # R's write.table puts blanks between quoted names.
    if '" "' in text.partition("\n")[0]:
        candidates.append(" ")

    def merit(sep: str) -> tuple[int, float, int]:
        records = _sample_records(sample, sep)
        width = _find_usual_width(records)
        rows = [record.cells for record in records if len(record.cells) == width > 1]
        cells = [cell.strip().replace(",", ".") for row in rows for cell in row[:_CELLS_JUDGED]]
        numbers = sum(map(math.isfinite, parse_numbers(cells)))
        return len(rows), numbers / max(len(cells), 1), width

    return candidates[0] if len(candidates) == 1 else max(candidates, key=merit, default=";")
