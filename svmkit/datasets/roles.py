"""Which of a table's columns are the features, and which is the label."""

import re
from dataclasses import replace

import numpy as np

from svmkit.core.errors import DataError
from svmkit.datasets.data import ReadOptions, count
from svmkit.datasets.grid import Grid
from svmkit.model.layout import TableLayout, listed

# Read as numbers, these would come back changed: 007, TRUE, or more digits than a float holds.
_NOT_QUANTITIES = re.compile(r"0\d+|\d{16,}|true|false", re.IGNORECASE)


def assign_roles(grid: Grid, options: ReadOptions) -> TableLayout:
    """The layout of a training table, with the values of its categories yet to be filled in."""
    dropped, encoded = (
        grid.find_all("--drop", options.drop),
        grid.find_all("--one-hot", options.one_hot),
    )
    names = [name for name in grid.columns if name not in dropped]
    label = None
    if options.label is None:
        label = names[-1] if names else None
    elif options.label is not False:
        label = grid.find("--label", options.label)
    inputs = tuple(name for name in names if name != label)
    if len(grid.columns) == 1 and not inputs:
        raise DataError(
            f"Only one column was found, starting with {grid.cells.row(0)[0][:50]!r}. Name the "
            "separator with --sep (such as ';' or space), close any open quote, or leave out a "
            "title with --skip."
        )
    if not inputs:
        raise DataError("--drop and --label leave no column to be a feature.")
    as_text = label is not None and (label in encoded or _holds_names(grid, label))
    categories = {name: () for name in inputs if name in encoded}
    return TableLayout(tuple(grid.columns), inputs, label, categories, grid.has_header, as_text)


def _holds_names(grid: Grid, label: str) -> bool:
    if not grid.is_text(label):
        return any(map(_NOT_QUANTITIES.fullmatch, set(grid.text(label))))
    # Numbers with the wrong decimal mark are to be refused as numbers, not taken for classes.
    words = set(grid.text(label)[np.isinf(grid.numbers(label))])
    return not all(re.fullmatch(r"[+-]?\d+([.,]\d+)+", word) for word in words)


def match_roles(grid: Grid, like: TableLayout, options: ReadOptions) -> Grid:
    """The grid with its columns named as in `like`."""
    own = list(grid.columns)
    if grid.has_header and like.has_header:
        source = {name: grid.lookup(name) for name in like.inputs}
        if missing := [name for name, found in source.items() if found is None]:
            raise DataError(
                f"The model needs the columns {listed(missing)}, but the table has {listed(own)}."
                + grid.header_hint(missing[0])
            )
        if len(set(source.values())) < len(source):
            raise DataError(
                f"The model's columns differ only by case, so spell them as {listed(like.inputs)}."
            )
        if like.label is not None and grid.lookup(like.label) not in source.values():
            source[like.label] = grid.lookup(like.label)
    else:
        source = dict(zip(_by_position(like, len(own)), own, strict=True))
        if grid.has_header or like.has_header:
            lacking = "training data" if grid.has_header else "table"
            grid.notes.append(f"The {lacking} has no header, so columns were matched by position.")
    if like.label is not None and options.label is not None:
        source[like.label] = None if options.label is False else grid.find("--label", options.label)
    if like.label and source.get(like.label) in [source[name] for name in like.inputs]:
        raise DataError(f"--label {options.label!r} is one of the model's features.")
    return replace(
        grid, columns={name: grid.columns[found] for name, found in source.items() if found}
    )


def _by_position(like: TableLayout, width: int) -> tuple[str, ...]:
    unlabelled = tuple(name for name in like.columns if name != like.label)
    for names in (like.columns, unlabelled):
        if len(names) == width:
            return names
    raise DataError(
        f"Without a header columns are matched by position, but the table has "
        f"{count(width, 'column')} and the training data had {len(like.columns)}, "
        f"or {len(unlabelled)} without the label."
    )
