"""Which cells of text are words, and not misspelt numbers or missing values."""

import re
from collections import Counter

import numpy as np

from svmkit.datasets.table.grid import Grid
from svmkit.model.inputs.values import spell_values

# With a decimal mark that may be the wrong one, or with its thousands marked off: 1,5 or 1 200,5.
GROUPED_NUMBER = re.compile(
    r"[-+−]?([0-9]*[.,][0-9]+"
    r"|[0-9]{1,3}(?P<mark>[.,'’\s])([0-9]{2,3}(?P=mark))*[0-9]{3}([.,][0-9]+)?)([eE][-+]?[0-9][0-9]?)?"
)
# What people, spreadsheets and databases write for no value. "Na" is sodium, "none" a class.
GAP_MARK = re.compile(r"na|NaT|(?i:\?+|n/a|n\.a\.?|<na>|null|#n/?a|#[\w/]+[!?])|\\N|\.|--+|[–—]")

# A number with a currency before it or a unit after it: $12, 36.2 mm, 5%, 3 m/s2.
_WITH_UNIT = re.compile(r"([$€£¥]?)\s*[-+−]?[0-9][0-9.,]*\s*((?:[^\W\d_]|[%°$€£¥])[\w/%°]*)?")
# So few amounts, all with their unit, may well be levels, such as doses or the terms of a loan.
_MOST_LEVELS = 10


def holds_words(grid: Grid, name: str) -> bool:
    """Whether words outnumber numbers. Decimal commas and marks such as ? are to be mended."""
    numbers = grid.numbers(name)
    if not (grid.list_imperfect([name]) and np.isinf(numbers).any()):
        return False
    values, codes = grid.factorize(name, np.isinf(numbers))
    n_words, n_numbers = 0, np.isfinite(numbers).sum()
    for text, count in zip(spell_values(values), np.bincount(codes).tolist(), strict=True):
        if GROUPED_NUMBER.fullmatch(text):
            n_numbers += count
        elif not GAP_MARK.fullmatch(text):
            n_words += count
    return bool(n_words > n_numbers)


def find_measurement(grid: Grid, name: str) -> str | None:
    """A cell such as "36.2 mm", if most of the column is numbers with that unit or with none."""
    numbers = grid.numbers(name)
    if not np.isinf(numbers).any():
        return None
    values, codes = grid.factorize(name, np.isinf(numbers))
    uses, amounts = Counter[tuple[str, ...]](), dict[tuple[str, ...], list[str]]()
    for text, count in zip(spell_values(values), np.bincount(codes).tolist(), strict=True):
        if (match := _WITH_UNIT.fullmatch(text)) and any(unit := match.groups("")):
            uses[unit] += count
            amounts.setdefault(unit, []).append(text)
    n_bare = np.isfinite(numbers).sum()
    for unit, count in uses.most_common(1):
        is_most = 2 * (count + n_bare) > len(codes) + n_bare
        if is_most and (n_bare or len(amounts[unit]) > _MOST_LEVELS):
            return amounts[unit][0]
    return None
