"""Whether a table's labels are numbers or names, and which names mark missing values."""

import re
import unicodedata

import numpy as np

from svmkit.base.errors import Message
from svmkit.base.types import Array
from svmkit.datasets.formats.frames import FrameCells
from svmkit.datasets.numbers import are_measurements, cast_if_whole, find_collision
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import Purpose, ReadOptions
from svmkit.datasets.table.grid import Grid
from svmkit.datasets.table.refusals import refuse_text
from svmkit.datasets.table.words import GAP_MARK, GROUPED_NUMBER
from svmkit.model.inputs.spelling import spell_labels
from svmkit.model.inputs.values import parse_numbers, spell_values

# In fewer rows, a class with a single row is no surprise.
_FEWEST_ROWS_TO_RECUR = 6
# Codes: 007, more digits than a float holds, 1_11, 0x1F, another script's digits, TRUE.
_CODE = re.compile(
    r"[+-]?(0\d+|\d{16,}|\d+(_\d+)+|0x[\da-f]+)|\d*[^\D0-9]\d*|true|false", re.IGNORECASE
)


def holds_names(grid: Grid, label: str, purpose: Purpose) -> bool:
    """Whether the labels are to be kept as text."""
    if grid.is_boolean(label):
        return False
    numbers = grid.numbers(label).copy()
    if grid.is_text(label):
        # Numbers with the wrong decimal mark are to be refused as numbers, not taken for classes.
        return not all(map(GROUPED_NUMBER.fullmatch, grid.list_texts(label, np.isinf(numbers))))
    # Every code is a whole number, or text.
    rows = np.flatnonzero(numbers == np.floor(numbers))
    if any(map(_CODE.fullmatch, grid.list_texts(label, rows))):
        return True
    given = np.isfinite(numbers)
    if purpose.task == "regression" or np.isinf(numbers).any() or are_measurements(numbers[given]):
        return False
    labels, codes = grid.factorize(label, given)
    values = np.empty(len(labels))
    values[codes] = numbers[given]
    if pair := find_collision(spell_values(labels), values):
        grid.notes.append(
            f"Column {label!r} has both {pair[0]!r} and {pair[1]!r}, so its labels were kept as "
            "text. If these are one value, spell them alike."
        )
    return pair is not None


def refuse_gap_marks(grid: Grid, label: str, classes: Array | None) -> None:
    """Refuse a label such as ? or N/A, unless it is one of the training data's `classes`."""
    given = ~np.isnan(grid.numbers(label))
    known = set() if classes is None else set(map(str, classes))
    if not (marks := _find_gap_marks({*grid.list_texts(label, given), *known}) - known):
        return
    texts = grid.text(label)
    i = next(i for i, text in enumerate(texts) if text in marks)
    if classes is None:
        remedy = Message(
            "To leave out such rows, pass ",
            spell_options(missing=sorted(marks), drop_missing=True),
            ". To keep it as a class, pass ",
            spell_options(one_hot=label),
            ".",
        )
    else:
        remedy = Message(
            "Pass ", spell_options(missing=sorted(marks)), " to read such rows as having no label."
        )
    raise OptionError(
        f"Column {label!r} holds {texts[i]!r} in {grid.place(i)}, which usually marks a missing "
        "label. ",
        remedy,
    )


def _find_gap_marks(labels: set[str]) -> set[str]:
    marks = set(filter(GAP_MARK.fullmatch, labels))
    # "-" is a class beside "+", and so is "None" beside "Mild" and "Severe".
    if "-" in labels and not any(label.startswith("+") for label in labels):
        marks.add("-")
    if "None" in labels and not any(label.istitle() for label in labels - {"None"}):
        marks.add("None")
    return marks


def read_numeric_labels(
    grid: Grid, name: str, rows: Array, options: ReadOptions, purpose: Purpose, *, is_training: bool
) -> Array:
    """Truth values stay such if the column's type or the training data's classes are."""
    try:
        # A row to predict needs no label, so it need not be dropped for lacking one.
        refuse_text(grid, [name], options, fills_gaps=not is_training)
    except OptionError as error:
        if not is_training:
            raise
        raise OptionError(
            error.message,
            " To fit with the labels as text, pass ",
            spell_options(one_hot=name),
            ".",
        ) from None
    y = cast_if_whole(grid.numbers(name)[rows])
    if purpose.task == "regression":
        return y
    if y.dtype.kind == "f" and isinstance(grid.cells, FrameCells):
        # The class 0.1 is the same in 32 bits as in a text file.
        values, codes = grid.factorize(name, rows)
        return np.asarray(values.astype(np.float64)[codes])
    classes = purpose.classes
    is_boolean = grid.is_boolean(name) if classes is None else classes.dtype.kind == "b"
    return y.astype(bool) if is_boolean and np.isin(y, (0, 1)).all() else y


def read_text_labels(grid: Grid, name: str, rows: Array, classes: Array | None) -> Array:
    """Spelt as the training data's `classes` are, where those are known."""
    values, codes = grid.factorize(name, rows)
    texts = spell_labels(values, classes)
    note_near_duplicates(grid, name, sorted(set(texts.tolist())))
    labels: Array = texts[codes]
    could_be_header = (
        not (grid.has_header or grid.rows_before) and len(labels) >= _FEWEST_ROWS_TO_RECUR
    )
    if could_be_header and (labels == labels[0]).sum() == 1:
        finding = f"Only the first row has the label {str(labels[0])!r}. If it is a header, pass "
        grid.notes.append(Message(finding, spell_options(header=True), "."))
    return labels


def note_near_duplicates(grid: Grid, name: str, values: list[str]) -> None:
    seen: dict[str, str] = {}
    for value in values:
        key = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
        if seen.setdefault(key, value) != value:
            grid.notes.append(
                f"Column {name!r} has both {seen[key]!r} and {value!r}, "
                "which count as different values."
            )
            return


def read_order(grid: Grid, name: str, as_text: bool) -> Array | None:
    """The labels in their order, if the column's type gives them one."""
    if (order := grid.cells.list_order(grid.columns[name])) is None:
        return None
    if as_text:
        return np.array(order)
    numbers = np.array(parse_numbers(order))
    return cast_if_whole(numbers[np.isfinite(numbers)])
