"""Which cells of text are words, and not misspelt numbers or missing values."""

import re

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
