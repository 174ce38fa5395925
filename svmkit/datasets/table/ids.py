"""Columns that only number or name the rows.

As features they let a model learn the order of the file, which is often that of the classes.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from svmkit.base.types import Array
from svmkit.base.wording import count_noun

# In a table short enough to type, a measurement often runs 1, 2, 3.
FEWEST_COUNTED_ROWS = 10
# In fewer rows, a measurement rises from row to row, or never repeats, by chance.
FEWEST_TELLING_ROWS = 20
# Ids repeat where a row was entered twice or a patient came back, but seldom.
_SMALLEST_SHARE_OF_DISTINCT_IDS = 0.9
# With this many values, a column that is named as an id is one if its values recur as rarely as a
# customer's or a patient's do.
FEWEST_REPEATED_IDS, _MOST_ROWS_PER_NAMED_ID = 20, 10
# A filter that leaves gaps in the row numbers still keeps about this share of them.
_SMALLEST_SHARE_KEPT = 0.1
# A sorted measurement that steps by one this often has about as many ties, and a counter has none
# but for a row that was pasted twice.
_SMALLEST_SHARE_OF_UNIT_STEPS, _LARGEST_SHARE_OF_REPEATS = 0.75, 0.05
# In a sorted measurement at most two of three close steps are 1 and not 0, so this many without a
# tie come by chance in one column of 3,000.
_FEWEST_UNIT_STEPS = 20
# So many steps rule out most measurements, which spares several passes over each.
_STEPS_JUDGED = 251
# The first row that a filter keeps is among this many.
_LATEST_START = 10
# A row for each year, month or day is ordinary data: 2024, 202401, 20240131.
_DATE = re.compile(r"(18|19|20)\d\d((0[1-9]|1[0-2])([0-2]\d|3[01])?)?")
# The names that pandas, R, databases and people give to identifiers.
_INDEX_NAME = re.compile(
    r"(?i:index|idx|(.*[ ._-])?id|id[ ._-].*|row[ ._]?(id|names?|no\.?|num|number)?|level_\d+"
    r"|unnamed: [\d.]+|\.\.\.\d+|__index_level_\d+__|#|№|(s[lr]?\.? ?)?n[or]\.)|.*[a-z]I[dD]"
)
# Names of row numbers that a measurement may have too. X is R's for a column with no name.
_COUNTER_NAME = re.compile(
    r"X(\.?\d)?|V1|(?i:n|obs|case|record|sample|seq|serial|(.*[ ._-])?(no|nr|num|number|#)\.?)"
)


def find_counters(columns: Sequence[Array]) -> Array:
    """Which columns number the rows, up or down and perhaps with gaps, beyond what chance does."""
    n, d = len(columns[0]), len(columns)
    found = np.zeros(d, dtype=bool)
    # Among more columns than the rows have orders, some will count by chance.
    for j in range(1 if math.lgamma(n) < math.log(max(d, 1)) else d):
        found[j] = _counts_rows(columns[j])
    return found


def _counts_rows(column: Array) -> bool:
    if len(column) < FEWEST_COUNTED_ROWS or not _may_be_whole(column[0]):
        return False
    if _wanders(column):
        return False
    values = column[np.isfinite(column)]
    n, steps = len(values), np.diff(values)
    unit_steps = max(np.count_nonzero(steps == 1), np.count_nonzero(steps == -1))
    if unit_steps < FEWEST_COUNTED_ROWS - 1 or (values % 1).any():
        return False
    if are_dates(values):
        return False
    if unit_steps >= _SMALLEST_SHARE_OF_UNIT_STEPS * (n - 1):
        return len(np.unique(values)) >= (1 - _LARGEST_SHARE_OF_REPEATS) * n
    is_from_top = values.min() <= _LATEST_START
    return bool(unit_steps >= _FEWEST_UNIT_STEPS and is_from_top and _run_in_order(values))


def _wanders(column: Array) -> bool:
    """Whether steps from all over a long column go both ways, and are mostly neither 1 nor -1."""
    if (stride := len(column) // _STEPS_JUDGED) < 2:
        return False
    before, after = column[:-1:stride], column[1::stride]
    is_given = np.isfinite(before) & np.isfinite(after)
    steps = after[is_given] - before[is_given]
    unit_steps = max(np.count_nonzero(steps == 1), np.count_nonzero(steps == -1))
    return bool(2 * unit_steps < len(steps) and steps.min() <= 0 <= steps.max())


def _may_be_whole(value: float) -> bool:
    """One cell rules out most columns, which spares a pass over each."""
    return not math.isfinite(value) or float(value).is_integer()


def _run_in_order(values: Array) -> bool:
    """Whether these rise or fall throughout, and are dense enough for what a filter leaves."""
    steps = np.diff(values)
    is_ordered = (steps > 0).all() or (steps < 0).all()
    return bool(is_ordered and len(values) >= _SMALLEST_SHARE_KEPT * values.max())


def are_dates(values: Array) -> bool:
    return all(_DATE.fullmatch(f"{end:.0f}") for end in (np.nanmin(values), np.nanmax(values)))


def could_be_ids(column: Array) -> bool:
    """Whether it holds only whole numbers, at least nine in ten of them different."""
    distinct, n = _count_whole_numbers(column)
    return n > 0 and distinct >= _SMALLEST_SHARE_OF_DISTINCT_IDS * n


def is_named_counter(name: str, column: Array) -> bool:
    """Whether the name and the values together show an identifier or a row number."""
    if is_id_name(name):
        return could_be_ids(column) or recur_like_ids(*_count_whole_numbers(column))
    if not _COUNTER_NAME.fullmatch(name):
        return False
    # A grid such as X = 0, 5, 10 has no neighbours.
    return _show_row_order(column) and bool((np.diff(np.sort(column)) == 1).any())


def is_id_name(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name))


def recur_like_ids(distinct: int, n: int) -> bool:
    """For a column that is named as an id, and has this many different values in n rows."""
    return distinct >= FEWEST_REPEATED_IDS and n < _MOST_ROWS_PER_NAMED_ID * distinct


def describe_ids(column: Array) -> str:
    """What a column that seems to be no feature was found to hold."""
    if _counts_rows(column) or _show_row_order(column):
        return "only numbers the rows"
    distinct, n = _count_whole_numbers(column)
    found = count_noun(distinct, "different whole number")
    return f"looks like an id, with {found} in {count_noun(n, 'row')}"


def _count_whole_numbers(column: Array) -> tuple[int, int]:
    """How many differ and how many there are, gaps aside; or 0 and 0 if it holds anything else."""
    values = column[~np.isnan(column)]
    if np.isinf(values).any() or (values % 1).any():
        return 0, 0
    return len(np.unique(values)), len(values)


def are_row_numbers(values: Array) -> bool:
    """Whether these could be the numbers of rows that were then filtered or shuffled."""
    is_whole = np.isfinite(values).all() and (values % 1 == 0).all() and (values >= 0).all()
    return bool(is_whole) and len(np.unique(values)) == len(values)


def _show_row_order(values: Array) -> bool:
    """Whether these are row numbers beyond doubt: all of them shuffled, or some in order."""
    n = len(values)
    if n < FEWEST_TELLING_ROWS or not are_row_numbers(values):
        return False
    return _run_in_order(values) or bool(values.max() <= n)
