"""Which cells of text are words, and not misspelt numbers or missing values."""

import re

import numpy as np

from svmkit.datasets.table.grid import Grid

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
    if not np.isinf(numbers).any():
        return False
    texts = grid.text(name)[np.isinf(numbers)]
    grouped = {text for text in set(texts) if GROUPED_NUMBER.fullmatch(text)}
    words = {text for text in set(texts) - grouped if not GAP_MARK.fullmatch(text)}
    n_numbers = np.isfinite(numbers).sum() + sum(text in grouped for text in texts)
    return bool(sum(text in words for text in texts) > n_numbers)
