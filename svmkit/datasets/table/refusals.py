"""Why a column that must hold numbers does not, and what would mend that."""

import re

import numpy as np

from svmkit.base.errors import Message
from svmkit.datasets.formats.frames import FrameCells
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import ReadOptions
from svmkit.datasets.table.grid import Grid
from svmkit.datasets.table.words import GROUPED_NUMBER, holds_words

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
    faulty = [name for name in grid.list_imperfect(names) if np.isinf(grid.numbers(name)).any()]
    if not faulty:
        return
    name = next((name for name in faulty if not grid.is_text(name)), faulty[0])
    text, is_number = np.isinf(grid.numbers(name)), np.isfinite(grid.numbers(name))
    i = int(text.argmax())
    value = grid.text(name)[i]
    is_file = not isinstance(grid.cells, FrameCells)
    is_near_top = is_file and grid.rows_before + i < _MOST_HEADING_ROWS
    if GROUPED_NUMBER.fullmatch(value):
        other = "," if options.decimal == "." else "."
        remedy = Message(
            f"If {other!r} is the decimal mark, pass ",
            spell_options(decimal=other),
            ". Numbers must be saved without thousands separators.",
        )
    elif (
        is_file
        and re.search(r"\d[;\t| ]+[+-]?\d", value)
        and options.sep is None
        and not grid.has_header
    ):
        remedy = Message(
            "Name the separator with ",
            spell_options(sep=...),
            ", and a decimal comma with ",
            spell_options(decimal=","),
            ".",
        )
    elif can_encode and holds_words(grid, name):
        words = ",".join(each for each in faulty if holds_words(grid, each))
        remedy = Message(
            "Encode text with ",
            spell_options(one_hot=words),
            " (or all of it with ",
            spell_options(one_hot="text"),
            "), leave it out with ",
            spell_options(drop=...),
            ", or name it as the label with ",
            spell_options(label=...),
            ".",
        )
    elif is_near_top and not is_number[:i].any() and len(faulty) > 1:
        line = grid.line(np.flatnonzero(text[: is_number.argmax() or None])[-1])
        remedy = Message(
            f"If line {line} is the header, leave out what is above it with ",
            spell_options(skip=line - 1),
            ". If it holds units, delete it.",
        )
    elif value == name:
        remedy = Message("That line repeats the header, as where files were joined: delete it.")
    else:
        dropping = {} if fills_gaps else {"drop_missing": True}
        remedy = Message(
            "Mend it, or if it marks a missing value, pass ",
            spell_options(missing=value[:40], **dropping),
            ".",
        )
    raise OptionError(
        f"Column {name!r} holds {value[:40]!r} in {grid.place(i)}, which is not a finite number. ",
        remedy,
    )
