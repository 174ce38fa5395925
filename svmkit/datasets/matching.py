"""Which of a second table's columns are those of the training data."""

import math
from dataclasses import replace

import numpy as np

from svmkit.base.errors import DataError, Message
from svmkit.base.types import Array
from svmkit.base.wording import count_noun, quote_all
from svmkit.datasets.counters import are_row_numbers, find_counters, is_named_counter
from svmkit.datasets.grid import Grid
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import Column, ReadOptions
from svmkit.datasets.purpose import Purpose
from svmkit.datasets.readings import Readings, doubt_by_model, doubt_by_training_rows
from svmkit.datasets.roles import note_row_names
from svmkit.model.inputs.layout import TableLayout
from svmkit.model.inputs.spelling import find_codes

# Enough rows to tell two readings apart, and few enough to predict twice at no cost.
_MOST_COMPARED_ROWS = 200


def match_columns(
    grid: Grid, like: TableLayout, options: ReadOptions, purpose: Purpose
) -> tuple[Grid, str | None]:
    """The grid with its columns named as in `like`, and the name of its label if it has one."""
    stated = None
    if options.label is not None and options.label is not False:
        stated = grid.find("label", options.label)
    if grid.has_header and like.has_header:
        source = _match_by_name(grid, like, options)
    else:
        source = _match_by_position(grid, like, options, stated, purpose)
        if stated is None and like.label in source:
            _check_label_position(grid, like, source, options, purpose)
    columns = {name: grid.columns[source[name]] for name in like.inputs}
    found = None if options.label is False else stated or source.get(like.label or "")
    if found is None:
        return replace(grid, columns=columns), None
    label = like.label or found
    if grid.columns[found] in columns.values() or label in columns:
        raise OptionError(spell_options(label=options.label), " is one of the model's features.")
    return replace(grid, columns={**columns, label: grid.columns[found]}), label


def _match_by_name(grid: Grid, like: TableLayout, options: ReadOptions) -> dict[str, str]:
    source = {name: found for name in like.inputs if (found := grid.lookup(name))}
    if missing := [name for name in like.inputs if name not in source]:
        raise OptionError(
            f"The model needs the columns {quote_all(missing)}, but the table has "
            f"{quote_all(grid.columns)}.",
            grid.suggest_header(missing[0]),
        )
    features = set(source.values())
    if len(features) < len(source):
        raise DataError(
            f"The model's columns differ only by case, so spell them as {quote_all(like.inputs)}."
        )
    if len(features) > 1 and (row_names := features & _find_unwanted_row_names(grid, options)):
        numbers = quote_all(sorted(map(grid.number_of, row_names)))
        grid.notes.append(
            f"Column {numbers} has no name, but the model takes it as a feature. If it only "
            "numbers the rows, fit the model again without it."
        )
    if like.label and (found := grid.lookup(like.label)) and found not in features:
        source[like.label] = found
    return source


def _match_by_position(
    grid: Grid, like: TableLayout, options: ReadOptions, label: str | None, purpose: Purpose
) -> dict[str, str]:
    ignored = _list_ignored_columns(like)
    # The options of the training table may be given again, and those columns are accounted for.
    further = [column for column in grid.split(options.drop) if _fold(column) not in ignored]
    left_out = grid.find_all("drop", further)
    if label and like.label is None:
        left_out.add(label)
    # An id that is kept need not have been in the training table.
    kept = grid.find_all("keep", options.keep) - left_out
    if len(grid.columns) - len(left_out) > len(like.columns):
        left_out |= kept
    if "1" not in ignored:
        row_names = _find_unwanted_row_names(grid, options) - left_out - {label}
        if len(grid.columns) - len(left_out) > len(like.columns) and not row_names:
            row_names = _find_leading_counter(grid, options) - left_out - {label}
        if row_names and len(grid.columns) - len(left_out | row_names) >= len(like.inputs):
            if not (left_out or label) and len(grid.columns) == len(like.columns):
                _refuse_two_readings(grid, like, purpose)
            note_row_names(grid, row_names)
            left_out |= row_names
    own = [name for name in grid.columns if name not in left_out]
    if grid.has_header or like.has_header:
        lacking = "training data" if grid.has_header else "table"
        grid.notes.append(f"The {lacking} has no header, so columns were matched by position.")
    if len(own) < len(like.columns):
        _refuse_empty_feature(grid, like)
    unlabelled = tuple(name for name in like.columns if name != like.label)
    if names := _choose_columns(like, options, len(own), label):
        return dict(zip(names, own, strict=True))
    is_wider = len(own) > len(like.columns)
    raise OptionError(
        f"Without a header columns are matched by position, but the table has "
        f"{count_noun(len(own), 'column')} and the training data had {len(like.columns)}"
        + f", or {len(unlabelled)} without the label" * (like.label is not None)
        + ".",
        Message(" Leave out the others with ", spell_options(drop=...), ".") if is_wider else "",
    )


def _choose_columns(
    like: TableLayout, options: ReadOptions, width: int, label: str | None
) -> tuple[str, ...] | None:
    """The training columns that a table has, if it may lack the label, and weights or side data."""
    lacking = [(), (like.label,), like.training_only, (like.label, *like.training_only)]
    lists = (tuple(name for name in like.columns if name not in absent) for absent in lacking)
    fitting = list(dict.fromkeys(names for names in lists if len(names) == width))
    if len(fitting) < 2:
        return next(iter(fitting), None)
    unlabelled, labelled = fitting
    if label is not None:
        return labelled
    if options.label is False or all(
        labelled.index(name) == unlabelled.index(name) for name in like.inputs
    ):
        return unlabelled
    number = labelled.index(like.label or "") + 1
    raise OptionError(
        "Without a header columns are matched by position, but the table has one column fewer "
        "than the training data. If it lacks the label, pass ",
        spell_options(label=False),
        f". If it lacks {like.training_only[0]!r}, pass ",
        spell_options(label=number),
        ".",
    )


def _refuse_two_readings(grid: Grid, like: TableLayout, purpose: Purpose) -> None:
    """Refuse to leave out row names if, with them as a feature, the labels fall into place."""
    if like.label is None:
        return
    label = list(grid.columns)[like.columns.index(like.label)]
    is_class = _match_classes(grid, label, like, purpose)
    if is_class.any() and is_class.all() and label not in grid.row_names:
        raise OptionError(
            f"Column 1 has no name. If it holds row names, and {label!r} is a feature, pass ",
            spell_options(drop=1),
            f". If the model was fitted with it, and {label!r} is the label, pass ",
            spell_options(use=1),
            ".",
        )


def _match_classes(grid: Grid, label: str, like: TableLayout, purpose: Purpose) -> Array:
    """For each value that a column holds, whether it is known to be one of the classes."""
    given = ~np.isnan(grid.numbers(label))
    if purpose.classes is None:
        return np.zeros(given.sum(), dtype=bool)
    if like.text_labels:
        return find_codes(purpose.classes.astype(str).tolist(), grid.values(label)[given]) >= 0
    return np.isin(grid.numbers(label)[given], purpose.classes)


def _refuse_empty_feature(grid: Grid, like: TableLayout) -> None:
    """The grid omits an empty column, so the label would move up into a feature's place."""
    present, inputs = set(grid.columns.values()), set(like.inputs)
    for j, name in enumerate(like.columns[: max(present)]):
        # Made-up names keep the places that the columns had in the training file.
        if j not in present and (name if like.has_header else f"column{j + 1}") in inputs:
            raise DataError(
                f"Column {j + 1} has no value in any row. Fill it in, or if it is no feature, "
                "delete it."
            )


def _fold(column: Column) -> str:
    return str(column).strip().casefold()


def _list_ignored_columns(like: TableLayout) -> set[str]:
    """The names and the numbers of the columns that the training data left out."""
    used = {*like.inputs, like.label}
    ignored = [pair for pair in enumerate(like.columns, 1) if pair[1] not in used]
    return {_fold(column) for pair in ignored for column in pair}


def _find_wanted(grid: Grid, options: ReadOptions) -> set[str | None]:
    return set(map(grid.resolve, grid.split(options.use) + grid.split(options.one_hot)))


def _find_unwanted_row_names(grid: Grid, options: ReadOptions) -> set[str]:
    return set(grid.row_names) - _find_wanted(grid, options)


def _find_leading_counter(grid: Grid, options: ReadOptions) -> set[str]:
    """The first column, if it counts the rows and was not asked for."""
    first = next(iter(grid.columns))
    return {first} - _find_wanted(grid, options) if find_counters(grid.block([first]))[0] else set()


def _check_label_position(
    grid: Grid, like: TableLayout, source: dict[str, str], options: ReadOptions, purpose: Purpose
) -> None:
    """Refuse a table that may have an identifier in the place of a label, as both fit its width."""
    assert like.label is not None
    label = source[like.label]
    is_class = _match_classes(grid, label, like, purpose)
    if is_class.all():
        return
    number = grid.number_of(label)
    if purpose.classes is not None and not is_class.any():
        example = grid.text(label)[~np.isnan(grid.numbers(label))][0]
        cause = (
            f"none of its values, such as {example[:40]!r}, is one of the "
            f"model's classes, {quote_all(purpose.classes.tolist())}"
        )
    elif doubt := _doubt_first_feature(grid, like, source, options, purpose):
        cause = f"column 1, which would be a feature, {doubt}"
    else:
        return
    raise OptionError(
        f"By position, column {number} is the label, but {cause}. If the table has no labels and "
        "one column too many, such as an id in front, delete that column or leave it out, as "
        f"with ",
        spell_options(drop=1),
        f". If column {number} is the label after all, pass ",
        spell_options(label=number),
        ".",
    )


def _doubt_first_feature(
    grid: Grid, like: TableLayout, source: dict[str, str], options: ReadOptions, purpose: Purpose
) -> str | None:
    """Why the table's first column, in the place of a feature, seems to be an identifier."""
    first = next(iter(grid.columns))
    if first != source[like.inputs[0]] or first in _find_wanted(grid, options):
        return None
    values = grid.numbers(first)
    is_counter = len(like.inputs) > 1 and (
        bool(_find_leading_counter(grid, options)) or is_named_counter(first, values)
    )
    if are_row_numbers(values):
        if purpose.regressor is not None and (readings := _read_both_ways(grid, like, source)):
            return doubt_by_model(purpose.regressor, readings, is_counter)
        is_quantity = like.inputs[0] not in like.categories
        if purpose.training_rows is not None and is_quantity and not is_counter:
            return doubt_by_training_rows(purpose.training_rows[:, 0], values)
    return "only numbers the rows" if is_counter else None


def _read_both_ways(grid: Grid, like: TableLayout, source: dict[str, str]) -> Readings | None:
    """A sample of the complete rows, or None if only one of the readings gives any."""
    first, *others = source.values()
    unlabelled = [name for name in source if name != like.label]
    shifted, label = dict(zip(unlabelled, others, strict=True)), source[like.label or ""]
    numeric = [name for name in like.inputs if name not in like.categories]
    needed = {label, *(reading[name] for reading in (source, shifted) for name in numeric)}
    rows = np.flatnonzero(np.isfinite(grid.block(list(needed))).all(axis=1))
    if not len(rows):
        return None
    rows = rows[:: math.ceil(len(rows) / _MOST_COMPARED_ROWS)]

    def encode(reading: dict[str, str]) -> Array:
        columns = {name: grid.numbers(reading[name])[rows] for name in numeric}
        columns |= {name: grid.text(reading[name])[rows] for name in like.categories}
        return like.encode(columns, grid.place).X

    try:
        X, other = encode(source), encode(shifted)
    except DataError:
        # A value that is none of a column's categories.
        return None
    return Readings(grid.numbers(first)[rows], X, grid.numbers(label)[rows], other)
