"""A rectangle of text cells, which pyarrow splits from CSV text and parses as numbers.

Arrays pass between NumPy and Arrow as buffers. pyarrow's own conversions import pandas, which takes
longer than reading most files.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array, Tabular
from svmkit.data.given.features import row_blocks
from svmkit.datasets.findings import Occurrences
from svmkit.datasets.numbers import has_leading_zero
from svmkit.datasets.options import ReadOptions
from svmkit.model.inputs.values import (
    TEXT,
    Factors,
    factorize,
    mark_gaps,
    parse_numbers,
    spell_values,
)

# A run of rows has at most this many cells, unless that leaves too few rows to find a header by.
_RUN_CELLS, _FEWEST_RUN_ROWS = 2**19, 200
_PLAIN_NUMBER = r"^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


@dataclass(slots=True)
class Record:
    """A row that starts on `line`. `spans` says that a quoted cell runs over a line end."""

    line: int
    cells: list[str]
    spans: bool = False


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows of one width: as written in `texts`, an Arrow table, and as `numbers`, GAP or TEXT.

    Each row has an entry in `lines` and `spans`, as in a `Record`. `above` has the narrower or
    wider records before the first row. `empty` counts the lines of bare separators in all of the
    file that has been read.
    """

    texts: Tabular
    numbers: Array
    lines: Array
    spans: Array
    above: Sequence[Record] = ()
    empty: Occurrences = field(default_factory=Occurrences)
    _factors: dict[int, Factors] = field(default_factory=dict, init=False)

    def factorize(self, column: int, rows: Array) -> Factors:
        """A column of which most is asked for will be asked for again, so its factors are kept."""
        if not len(rows):
            return factorize([])
        # An array of ordinary strings holds at most 2 GB.
        texts = self.texts.column(column).cast("large_string")
        if 2 * len(rows) < len(self.lines):
            return _spell_distinct(_take(texts, rows))
        if column not in self._factors:
            self._factors[column] = _spell_distinct(texts)
        values, codes = self._factors[column]
        codes = codes[rows]
        is_used = np.zeros(len(values), dtype=bool)
        is_used[codes] = True
        return Factors(values[is_used], (np.cumsum(is_used) - 1)[codes])

    def copy(self, column: int) -> Tabular:
        return self.texts.column(column).to_pandas().astype(object)

    def is_category(self, column: int) -> bool:
        return False

    def is_boolean(self, column: int) -> bool:
        return False

    @cached_property
    def _is_whole(self) -> Array:
        """Of all columns at once, since reading one column of `numbers` costs as much."""
        blocks = [self.numbers[rows] for rows in row_blocks(self.numbers)]
        return np.vstack(thread_map(lambda x: (x == np.floor(x)) & np.isfinite(x), blocks))

    def holds_codes(self, column: int, first_row: int) -> bool:
        whole = np.flatnonzero(self._is_whole[first_row:, column])
        return has_leading_zero(self.factorize(column, first_row + whole).values)

    def list_order(self, column: int) -> None:
        return None

    def place(self, i: int, number: int) -> str:
        return f"row {number} (line {self.lines[i]})"

    def row(self, i: int) -> list[str]:
        return spell_values(column[i].as_py() for column in self.texts.columns)

    def cut(self, rows: slice) -> "Cells":
        parts = (self.texts[rows], self.numbers[rows], self.lines[rows], self.spans[rows])
        return Cells(*parts)


def limit_run(most_rows: int, width: int) -> int:
    """How many rows of this width to hold at a time."""
    return max(min(most_rows, _RUN_CELLS // max(width, 1)), _FEWEST_RUN_ROWS)


def regroup_rows(pieces: Iterable[Cells], size: int | None) -> Iterator[Cells]:
    """The rows in runs of `size`, or in one."""
    held: list[Cells] = []
    for piece in pieces:
        held.append(piece)
        if size and (n := sum(len(each.lines) for each in held)) >= size:
            joined, rest = _join(held), n % size
            yield from (joined.cut(slice(i, i + size)) for i in range(0, n - rest, size))
            held = [joined.cut(slice(n - rest, n))] if rest else []
    if held:
        # The pieces are freed before X is made from the run.
        held = [_join(held)]
        yield held[0]


def _join(pieces: list[Cells]) -> Cells:
    import pyarrow as pa  # type: ignore[import-untyped]

    if len(pieces) == 1:
        return pieces[0]
    edges = np.cumsum([len(piece.lines) for piece in pieces])
    numbers = np.empty((edges[-1], pieces[0].numbers.shape[1]))
    parts = np.split(numbers, edges[:-1])
    thread_map(lambda k: np.copyto(parts[k], pieces[k].numbers), range(len(pieces)))
    return Cells(
        pa.concat_tables(piece.texts for piece in pieces),
        numbers,
        np.concatenate([piece.lines for piece in pieces]),
        np.concatenate([piece.spans for piece in pieces]),
    )


def split_cells(text: bytes, delimiter: str, width: int) -> Tabular | None:
    """An Arrow table of strings, or None unless each row of this UTF-8 text has `width` cells."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    names, has_quotes = list(map(str, range(width))), b'"' in text
    try:
        return arrow_csv.read_csv(
            pa.py_buffer(text),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            arrow_csv.ParseOptions(
                delimiter=delimiter, quote_char=has_quotes and '"', newlines_in_values=has_quotes
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        ).combine_chunks()
    except pa.ArrowInvalid:
        return None


def pack_records(records: Sequence[Record], width: int, options: ReadOptions) -> Cells:
    """The first `width` cells of each record, which are written as regular CSV and read again."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(record.cells[:width] for record in records)
    texts = split_cells(text.getvalue().encode(), ",", width)
    lines, spans = zip(*((record.line, record.spans) for record in records), strict=True)
    return Cells(texts, parse_cells(texts, options), np.array(lines), np.array(spans))


def parse_cells(texts: Tabular, options: ReadOptions) -> Array:
    """What `parse_numbers` gives for each cell of a table from `split_cells`.

    Arrow parses the plain numbers, and rounds them as Python does. All columns go as one array,
    since a call for each would be slow on a wide table.
    """
    import pyarrow as pa
    import pyarrow.compute as pc  # type: ignore[import-untyped]

    (n, d), (batch,) = texts.shape, texts.to_batches()
    cells = pa.concat_arrays(batch.columns)
    if b" " in cells.buffers()[2].to_pybytes():
        cells = pc.ascii_trim_whitespace(cells)
    _, offsets, data = cells.buffers()
    if options.decimal == ",":
        data = pa.py_buffer(data.to_pybytes().translate(_SWAP_MARKS))

    def select(is_chosen: Array) -> Tabular:
        bits = pa.py_buffer(np.packbits(is_chosen, bitorder="little"))
        return pa.StringArray.from_buffers(n * d, offsets, data, bits)

    # Arrow takes all the cells or none, so it is spared those that are likely to be no numbers:
    # any that does not end in a digit, a header, and the columns that end in text.
    is_plain = _end_in_digit(np.frombuffer(offsets, np.int32, n * d + 1), data)
    ends = _take(cells, np.r_[0 : n * d : n, n - 1 : n * d : n]).to_pylist()
    starts_in_text, ends_in_text = np.isinf(parse_numbers(ends, options.decimal)).reshape(2, d)
    is_plain[::n] &= ~starts_in_text
    is_plain.reshape(d, n)[ends_in_text] = False
    try:
        parsed = select(is_plain).cast(pa.float64())
    except pa.ArrowInvalid:
        is_plain &= _match(select(is_plain), _PLAIN_NUMBER)
        parsed = select(is_plain).cast(pa.float64())
    numbers, rest = _view(parsed, np.float64).reshape(d, n).T.copy(), np.flatnonzero(~is_plain)
    if len(rest):
        numbers.T.flat[rest] = _parse_rest(cells, rest, options)
    return mark_gaps(numbers, options.gap_marks, options.decimal)


def _end_in_digit(offsets: Array, data: Tabular) -> Array:
    is_filled = offsets[1:] > offsets[:-1]
    if not is_filled.any():
        return np.asarray(is_filled)
    last = np.frombuffer(data, np.uint8).take(offsets[1:] - 1, mode="clip")
    return np.asarray(is_filled & (last >= ord("0")) & (last <= ord("9")))


def _parse_rest(cells: Tabular, positions: Array, options: ReadOptions) -> Array:
    """Each different text is parsed once, unless it is plainly an id or a sentence."""
    import pyarrow.compute as pc

    encoded = _take(cells, positions).dictionary_encode()
    distinct = pc.utf8_trim_whitespace(encoded.dictionary)
    longest_word = max(map(len, ["false", *options.gap_marks]))
    could_count = _match(distinct, r"^[\d.,eE+−-]*$")
    could_count |= _view(pc.utf8_length(distinct), np.int32) <= longest_word
    chosen = _take(distinct, np.flatnonzero(could_count)).to_pylist()
    numbers = np.full(len(distinct), TEXT)
    numbers[could_count] = parse_numbers(chosen, options.decimal, options.gap_marks)
    return np.asarray(numbers[_view(encoded.indices, np.int32)])


def _spell_distinct(column: Tabular) -> Factors:
    """Cells that differ only in their blanks, or in the spelling of an accent, are one value."""
    encoded = column.dictionary_encode().combine_chunks()
    values, codes = factorize(spell_values(encoded.dictionary.to_pylist()))
    return Factors(values, codes[_view(encoded.indices, np.int32)])


def _take(cells: Tabular, positions: Array) -> Tabular:
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(positions, np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(positions), [None, buffer]))


def _match(cells: Tabular, pattern: str) -> Array:
    import pyarrow.compute as pc

    return _view(pc.match_substring_regex(cells, pattern).cast("uint8"), np.uint8).astype(bool)


def _view(array: Tabular, dtype: type[np.generic]) -> Array:
    return np.frombuffer(array.buffers()[1], dtype, len(array))
