"""Which row of a table, if any, names its columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmkit.base.types import Array
from svmkit.base.wording import quote_all
from svmkit.datasets.formats.cells import Cells
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.table.ids import FEWEST_COUNTED_ROWS, are_row_numbers
from svmkit.model.inputs.values import TEXT, parse_numbers, spell_values

# So many rows, from all over a table, show which of its columns hold numbers.
_ROWS_JUDGED = 5000


class Header(NamedTuple):
    """The names on `line`, one for each column. The data starts at `first_row` of the cells."""

    names: list[str]
    line: int
    first_row: int


def find_header(cells: Cells, stated: bool | None, expected: Sequence[str]) -> Header | None:
    """`stated` is what the user said, and `expected` holds names that prove a header to be one."""
    if stated is False:
        return None
    top = cells.row(0)
    is_expected = bool(expected) and set(expected) <= set(top)
    if not is_expected and _has_short_header(cells):
        return Header(["", *spell_values(cells.above[-1].cells)], cells.above[-1].line, 0)
    if stated or is_expected or _starts_with_header(cells, top):
        return Header(top, int(cells.lines[0]), 1)
    return None


def _has_short_header(cells: Cells) -> bool:
    """R's write.table gives the row names no field in the header."""
    if not cells.above or len(cells.above[-1].cells) != cells.numbers.shape[1] - 1:
        return False
    names = spell_values(cells.above[-1].cells)
    are_names = set(parse_numbers(names)) <= {TEXT} or _count_from_zero(names)
    is_word = np.isinf(cells.numbers[[0, -1]])
    is_data = not is_word[0].all() and not (is_word[0] & ~is_word[-1]).any()
    return are_names and is_data and _could_name_rows(cells, 0)


def _could_name_rows(cells: Cells, first_row: int) -> bool:
    """Whether the first column tells the rows apart, by words or by whole numbers."""
    numbers = cells.numbers[first_row:, 0]
    if np.isinf(numbers).any():
        return len(_list_texts(cells, 0, first_row)) == len(numbers)
    return are_row_numbers(numbers)


def _list_texts(cells: Cells, column: int, first_row: int) -> Array:
    return cells.factorize(column, np.arange(first_row, len(cells.lines))).values


def _count_from_zero(names: list[str]) -> bool:
    """pandas names unnamed columns 0, 1, 2..."""
    return bool(names) and names == [str(k) for k in range(len(names))]


def _starts_with_header(cells: Cells, top: list[str]) -> bool:
    """Words above columns of numbers are a header. A guess that may cost a row is refused."""
    first, below = cells.numbers[0], cells.numbers[1:]
    spread = below[:: max(len(below) // _ROWS_JUDGED, 1)]
    numeric = np.isfinite(spread).sum(axis=0) > np.isinf(spread).sum(axis=0)
    numbers = [top[j] for j in np.flatnonzero(np.isfinite(first))]
    counting = len(numbers) > 1 and _count_from_zero(numbers)
    has_corner = not top[0] and len(below) > 0 and _could_name_rows(cells, 1)
    if has_corner and _count_from_zero(numbers):
        header, doubtful = True, False
    elif np.isinf(first[numeric]).any():
        header = True
        doubtful = not counting and 2 * np.isfinite(first[numeric]).sum() >= numeric.sum()
    elif numeric.any() or (numbers and not len(below)):
        header, doubtful = False, counting and len(numbers) > 3
        if len(below) >= FEWEST_COUNTED_ROWS:
            over_fractions = counting and not (np.round(below[:, 0]) == below[:, 0]).any()
            doubtful = doubtful or has_corner or over_fractions
    else:
        recurring = sum(
            bool(name) and name in _list_texts(cells, j, 1) for j, name in enumerate(top)
        )
        header, doubtful = True, 2 * (recurring + len(numbers)) >= len(top)
    if doubtful:
        raise describe_doubtful_header(cells)
    return header


def describe_doubtful_header(cells: Cells) -> OptionError:
    return OptionError(
        f"Line {cells.lines[0]}, {quote_all(cells.row(0), 5)}, could be the header or a row of "
        "data. Say which with ",
        spell_options(header=True),
        " or ",
        spell_options(header=False),
        ".",
    )
