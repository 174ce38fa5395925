"""Why a column that must hold numbers does not, and what would mend that."""

import re
import shlex

import numpy as np

from svmkit.datasets.frames import FrameCells
from svmkit.datasets.grid import Grid
from svmkit.datasets.options import OptionError, ReadOptions
from svmkit.datasets.words import GROUPED_NUMBER, holds_words

# A title and a line of units stand within this many rows of the top.
_MOST_HEADING_ROWS = 5


def refuse_text(
    grid: Grid,
    names: list[str],
    options: ReadOptions,
    *,
    can_encode: bool = False,
    fills_gaps: bool = False,
) -> None:
    faulty = [names[j] for j in np.flatnonzero(np.isinf(grid.block(names)).any(axis=0))]
    if not faulty:
        return
    name = next((name for name in faulty if not grid.is_text(name)), faulty[0])
    text, is_number = np.isinf(grid.numbers(name)), np.isfinite(grid.numbers(name))
    i = int(text.argmax())
    value = grid.text(name)[i]
    is_file = not isinstance(grid.cells, FrameCells)
    is_near_top = is_file and grid.rows_before + i < _MOST_HEADING_ROWS
    if GROUPED_NUMBER.fullmatch(value):
        keywords = ["decimal"]
        other = "," if options.decimal == "." else "."
        remedy = (
            f"If {other!r} is the decimal mark, pass --decimal {other!r}. Numbers must be saved "
            "without thousands separators."
        )
    elif (
        is_file
        and re.search(r"\d[;\t| ]+[+-]?\d", value)
        and options.sep is None
        and not grid.has_header
    ):
        keywords = ["sep", "decimal"]
        remedy = "Name the separator with --sep, and a decimal comma with --decimal ','."
    elif can_encode and holds_words(grid, name):
        keywords = ["one_hot", "drop", "label"]
        words = shlex.quote(",".join(each for each in faulty if holds_words(grid, each)))
        remedy = (
            f"Encode text with --one-hot {words} (or all of it with --one-hot text), leave it out "
            "with --drop, or name it as the --label."
        )
    elif is_near_top and not is_number[:i].any() and len(faulty) > 1:
        keywords = ["skip"]
        line = grid.line(np.flatnonzero(text[: is_number.argmax() or None])[-1])
        remedy = (
            f"If line {line} is the header, leave out what is above it with --skip {line - 1}. If "
            "it holds units, delete it."
        )
    elif value == name:
        keywords = []
        remedy = "That line repeats the header, as where files were joined: delete it."
    else:
        keywords = ["missing"] if fills_gaps else ["missing", "drop_missing"]
        gap = shlex.quote(value[:40]) + " --drop-missing" * (not fills_gaps)
        remedy = f"Mend it, or if it marks a missing value, pass --missing {gap}."
    raise OptionError(
        f"Column {name!r} holds {value[:40]!r} in {grid.place(i)}, "
        f"which is not a finite number. {remedy}",
        options=keywords,
    )
