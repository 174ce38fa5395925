"""Which of a second table's columns are those of the training data."""

from dataclasses import replace

import numpy as np

from svmkit.base.errors import DataError, Message
from svmkit.base.types import Array
from svmkit.base.wording import count_noun, quote_all
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import Column, Purpose, ReadOptions
from svmkit.datasets.table.grid import Grid
from svmkit.datasets.table.ids import (
    FEWEST_COUNTED_ROWS,
    could_be_ids,
    describe_ids,
    find_counters,
    is_named_counter,
)
from svmkit.datasets.table.roles import note_row_names
from svmkit.model.inputs.layout import TableLayout
from svmkit.model.inputs.spelling import find_codes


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
        if stated is None:
            _check_label_position(grid, like, source, purpose)
            _refuse_extra_id(grid, like, source, options, purpose)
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
    surplus = len(grid.columns) - len(left_out) - len(like.columns)
    if surplus > 0:
        left_out |= kept
    elif surplus == 0 and options.label is False and like.label is not None:
        # A kept column of fractions may as well be a feature, in a table whose labels are ignored.
        extra = {name for name in kept if str(grid.number_of(name)) not in ignored}
        ids = {name for name in extra if not _holds_fractions(grid, name)}
        left_out |= ids if len(ids) == 1 else set()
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


def _list_readings(like: TableLayout, width: int) -> list[tuple[str, ...]]:
    """The columns that a table may have, as it may lack the label, and weights or side data."""
    lacking = [(), (like.label,), like.training_only, (like.label, *like.training_only)]
    lists = (tuple(name for name in like.columns if name not in absent) for absent in lacking)
    return list(dict.fromkeys(names for names in lists if len(names) == width))


def _choose_columns(
    like: TableLayout, options: ReadOptions, width: int, label: str | None
) -> tuple[str, ...] | None:
    """The training columns that a table of this width has, or None if no choice of them fits."""
    fitting = _list_readings(like, width)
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
        values, codes = grid.factorize(label, given)
        return find_codes(purpose.classes.astype(str).tolist(), values)[codes] >= 0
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


def _holds_fractions(grid: Grid, name: str) -> bool:
    numbers = grid.numbers(name)
    return bool((numbers[np.isfinite(numbers)] % 1).any())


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
    return (
        {first} - _find_wanted(grid, options) if find_counters([grid.numbers(first)])[0] else set()
    )


def _check_label_position(
    grid: Grid, like: TableLayout, source: dict[str, str], purpose: Purpose
) -> None:
    """Refuse a table that has none of the classes in the label's place."""
    if like.label not in source or purpose.classes is None:
        return
    label = source[like.label]
    is_class = _match_classes(grid, label, like, purpose)
    if is_class.any() or not len(is_class):
        return
    number, example = grid.number_of(label), grid.text(label)[~np.isnan(grid.numbers(label))][0]
    raise OptionError(
        f"By position, column {number} is the label, but none of its values, such as "
        f"{example[:40]!r}, is one of the model's classes, {quote_all(purpose.classes.tolist())}. "
        "If the table has no labels and one column too many, such as an id in front, delete that "
        "column or leave it out, as with ",
        spell_options(drop=1),
        f". If column {number} is the label after all, pass ",
        spell_options(label=number),
        ".",
    )


def _refuse_extra_id(
    grid: Grid, like: TableLayout, source: dict[str, str], options: ReadOptions, purpose: Purpose
) -> None:
    """Refuse a table that may be `id,a,b,c` and not `a,b,c,label`, which is just as wide."""
    label = source.get(like.label or "")
    kept, first = grid.list_all("keep", options.keep), next(iter(grid.columns))
    features = {source[name] for name in like.inputs} - _find_wanted(grid, options)
    is_class = _match_classes(grid, label, like, purpose) if label else np.zeros(0, dtype=bool)
    # In a few rows any whole measurement could be an id, so there the classes decide.
    is_confirmed = 0 < len(is_class) < FEWEST_COUNTED_ROWS and is_class.all()
    for name in dict.fromkeys(kept if is_confirmed else [first, *kept]):
        if name not in features or not _reads_without(grid, like, source, name):
            continue
        values, number = grid.numbers(name), grid.number_of(name)
        if could_be_ids(values) or is_named_counter(name, values):
            cause = describe_ids(values)
        elif name in kept and options.label is False and label:
            cause = "is to be kept, and the table is a column too wide to have no label"
        else:
            continue
        confirming = Message()
        if label and options.label is None:
            naming = spell_options(label=grid.number_of(label))
            confirming = Message(" (to predict, ", naming, " does too)")
        raise OptionError(
            f"By position, column {number} is a feature, but it {cause}. If it is one column too "
            "many, delete it or leave it out with ",
            spell_options(drop=number),
            ". If it is a feature, pass ",
            spell_options(use=number),
            confirming,
            ".",
        )


def _reads_without(grid: Grid, like: TableLayout, source: dict[str, str], column: str) -> bool:
    """Whether, without this column, each feature's place would have values of its kind."""
    others = [name for name in source.values() if name != column]

    def suits(feature: str, name: str) -> bool:
        if feature in like.categories:
            codes = find_codes(like.categories[feature], grid.categories(name).values)
            return bool((codes >= 0).any())
        return not grid.is_text(name)

    readings = (
        dict(zip(names, others, strict=True)) for names in _list_readings(like, len(others))
    )
    return any(all(suits(name, reading[name]) for name in like.inputs) for reading in readings)
