"""Which of a training table's columns are the features, and which is the label."""

from svmkit.base.errors import Message
from svmkit.base.wording import quote_all
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import Column, Purpose, ReadOptions
from svmkit.datasets.table.categories import find_text_columns, split_one_hot
from svmkit.datasets.table.grid import Grid
from svmkit.datasets.table.ids import (
    FEWEST_COUNTED_ROWS,
    FEWEST_TELLING_ROWS,
    are_dates,
    could_be_ids,
    describe_ids,
    find_counters,
    is_named_counter,
)
from svmkit.datasets.table.labels import holds_names, refuse_gap_marks
from svmkit.model.inputs.layout import TableLayout


def assign_roles(grid: Grid, options: ReadOptions, purpose: Purpose) -> TableLayout:
    """The layout of a training table, with the values of its categories yet to be filled in."""
    dropped = grid.find_all("drop", options.drop)
    encoded, encodes_text = split_one_hot(grid, options)
    training_only = _find_training_only(grid, options)
    used = grid.find_all("use", options.use)
    if both := dropped & used:
        raise OptionError(
            spell_options(drop=...),
            " and ",
            spell_options(use=...),
            f" both name {quote_all(sorted(both))}. Keep one of them.",
        )
    names = [name for name in grid.columns if name not in dropped | training_only]
    label = _find_label(grid, names, options, purpose)
    for option, column in _get_single_columns(options).items():
        if label == grid.resolve(column):
            raise OptionError(
                spell_options(label=...),
                " and ",
                spell_options(**{option: ...}),
                f" both name {label!r}. Keep one of them.",
            )
    features = [name for name in names if name != label]
    takes_text = options.one_hot or purpose.takes_strings
    if len(grid.columns) == 1 and (not features or (grid.is_text(features[0]) and not takes_text)):
        raise OptionError(
            f"Only one column was found, starting with {grid.cells.row(0)[0][:50]!r}. Name the "
            "separator with ",
            spell_options(sep=...),
            " (such as ';' or space), close any open quote, or leave out a title with ",
            spell_options(skip=...),
            ".",
        )
    if not features:
        raise OptionError(
            spell_options(drop=...),
            " and ",
            spell_options(label=...),
            " leave no column to be a feature.",
        )
    row_names = _settle_unnamed(grid, set(features), encoded | used)
    inputs = tuple(name for name in features if name not in row_names)
    as_text = label in encoded
    if label is not None and not as_text and (as_text := holds_names(grid, label, purpose)):
        refuse_gap_marks(grid, label, classes=None)
    if purpose.takes_strings:
        _require_one_input(grid, inputs)
        encoded = set()
    else:
        if encodes_text:
            encoded |= find_text_columns(grid, inputs, encoded, used)
        _refuse_typed_categories(grid, [name for name in inputs if name not in encoded | used])
    categories = {name: () for name in inputs if name in encoded}
    columns = tuple(name for name in grid.columns if name not in row_names)
    extras = tuple(name for name in columns if name in training_only - {label})
    return TableLayout(
        columns, inputs, label, categories, grid.has_header, as_text, extras, options.gap_marks
    )


def _get_single_columns(options: ReadOptions) -> dict[str, Column]:
    given = {"weight": options.weight, "groups": options.groups}
    return {option: column for option, column in given.items() if column is not None}


def _find_training_only(grid: Grid, options: ReadOptions) -> set[str]:
    names = {grid.find(option, column) for option, column in _get_single_columns(options).items()}
    return names.union(*(grid.find_all("side", each) for each in options.side_columns.values()))


def _require_one_input(grid: Grid, inputs: tuple[str, ...]) -> None:
    if len(inputs) > 1:
        longest = max(inputs, key=lambda name: sum(map(len, grid.text(name))))
        raise OptionError(
            f"This kernel compares one column of strings, but the table has {quote_all(inputs)}. "
            f"If the strings are in {longest!r}, pass ",
            spell_options(drop=",".join(name for name in inputs if name != longest)),
            ".",
        )


def _refuse_typed_categories(grid: Grid, names: list[str]) -> None:
    """Categories that are coded as numbers would pass for quantities."""
    for name in names:
        if grid.is_category(name) and not grid.is_text(name):
            raise OptionError(
                f"Column {name!r} holds categories, which are not quantities. Encode it with ",
                spell_options(one_hot="text"),
                ", or to take its numbers as they are, pass ",
                spell_options(use=name),
                ".",
            )


def _find_label(grid: Grid, names: list[str], options: ReadOptions, purpose: Purpose) -> str | None:
    if options.label is None:
        return names[-1] if names and purpose.task != "one-class" else None
    return None if options.label is False else grid.find("label", options.label)


def _settle_unnamed(grid: Grid, features: set[str], wanted: set[str]) -> set[str]:
    """The row names to leave out. Every unnamed column that was not `wanted` gets a note."""
    unasked = (features & set(grid.unnamed)) - wanted
    row_names = unasked.intersection(grid.row_names)
    if row_names == features:
        row_names = set()
    if row_names:
        note_row_names(grid, row_names)
    if others := sorted(map(grid.number_of, unasked - row_names)):
        grid.notes.append(
            Message(
                f"Column {quote_all(others)} has no name in the header. If it numbers the "
                "rows, leave it out with ",
                spell_options(drop=...),
                ".",
            )
        )
    return row_names


def note_row_names(grid: Grid, names: set[str]) -> None:
    numbers = sorted(map(grid.number_of, names))
    subject = "Column {} has no name, so it was"
    if len(numbers) > 1:
        subject = "Columns {} have no name, so they were"
    grid.notes.append(
        Message(
            f"{subject.format(quote_all(numbers))} left out as row names. To make a feature of "
            "row names, pass ",
            spell_options(use=numbers[0]),
            ".",
        )
    )


def refuse_counters(grid: Grid, layout: TableLayout, options: ReadOptions) -> None:
    """Refuse a feature that is a row number or an id, unless it is alone or was asked for."""
    asked = grid.find_all("use", options.use) | set(layout.categories)
    names = [name for name in layout.inputs if name not in asked]
    columns, unnamed = list(map(grid.numbers, names)), set(grid.unnamed)
    if len(layout.inputs) == 1 or not names or len(grid) < FEWEST_COUNTED_ROWS:
        return
    for name, values, counts in zip(names, columns, find_counters(columns), strict=True):
        is_nameless = name in unnamed or (not grid.has_header and grid.number_of(name) == 1)
        is_id = is_nameless and len(values) >= FEWEST_TELLING_ROWS and could_be_ids(values)
        if counts or is_named_counter(name, values) or (is_id and not are_dates(values)):
            column = name if grid.has_header else grid.number_of(name)
            raise OptionError(
                f"Column {name!r} {describe_ids(values)} ({', '.join(grid.text(name)[:3])}, ...). "
                "What a model learns from it says nothing about new rows. Leave it out with ",
                spell_options(drop=column),
                ", or if it is a real feature, pass ",
                spell_options(use=column),
                ".",
            )
