"""Which columns `one_hot` encodes."""

from collections.abc import Sequence

import numpy as np

from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import ReadOptions
from svmkit.datasets.table.grid import Grid
from svmkit.datasets.table.ids import FEWEST_REPEATED_IDS, is_id_name, recur_like_ids
from svmkit.datasets.table.words import find_measurement, holds_words

_ALL_TEXT = "text"
# In fewer rows, every row may well have a category of its own.
_FEWEST_UNIQUE_IDS = 6


def split_one_hot(grid: Grid, options: ReadOptions) -> tuple[set[str], bool]:
    """The columns that are named, and whether all text is meant. One may itself be named "text"."""
    given = grid.split(options.one_hot)
    keywords = [column for column in given if str(column).strip() == _ALL_TEXT]
    named = [column for column in given if column not in keywords or grid.resolve(column)]
    return grid.find_all("one_hot", named), bool(keywords)


def find_text_columns(
    grid: Grid, inputs: Sequence[str], named: set[str], used: set[str]
) -> set[str]:
    """The inputs that hold categories. Ids and measurements must have been asked for."""
    found = [
        name
        for name in inputs
        if grid.is_category(name) or holds_words(grid, name) or grid.holds_codes(name)
    ]
    asked = used | (named - {grid.lookup(_ALL_TEXT)})
    for name in found:
        if name not in asked and not grid.is_category(name):
            _refuse_measurements(grid, name)
        given = np.flatnonzero(~np.isnan(grid.numbers(name)))
        if name not in asked and _looks_like_id(
            name, len(texts := grid.list_texts(name, given)), len(given)
        ):
            raise OptionError(
                f"Column {name!r} looks like an id: it has {len(texts):,} different values, such "
                f"as {texts[0][:40]!r}, in {len(given):,} rows. A feature for each would say "
                f"nothing about new rows. Leave it out with ",
                spell_options(drop=name),
                ", or to encode it all the same, pass ",
                spell_options(use=name),
                ".",
            )
    return set(found)


def _refuse_measurements(grid: Grid, name: str) -> None:
    if example := find_measurement(grid, name):
        raise OptionError(
            f"Column {name!r} holds numbers with a unit, such as {example[:40]!r}, and as "
            "categories they would lose their order. Remove the unit, or if they are categories, "
            "pass ",
            spell_options(one_hot=f"{_ALL_TEXT},{name}"),
            ".",
        )


def _looks_like_id(name: str, distinct: int, n: int) -> bool:
    if distinct == n:
        return n >= _FEWEST_UNIQUE_IDS or (n > 1 and is_id_name(name))
    if is_id_name(name):
        return recur_like_ids(distinct, n)
    return distinct >= FEWEST_REPEATED_IDS and n < 2 * distinct
