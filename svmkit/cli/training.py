"""The training and test files of a command that fits, and what it refuses before fitting."""

from collections.abc import Sequence

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.base.wording import count_noun, quote_all
from svmkit.cli.census import report_reading
from svmkit.cli.output import say
from svmkit.data.given.side import Side, take_side
from svmkit.datasets.data import Data
from svmkit.datasets.loading import read
from svmkit.kernels.supplied import takes_only_objects
from svmkit.model.inputs.layout import TableLayout
from svmkit.risk.formulation import Formulation, is_stated_by_parts, task_of
from svmkit.risk.program import list_side_names


def read_training(
    source: str,
    formulations: list[Formulation],
    reading: dict[str, object],
    *,
    scored: Sequence[str] = (),
    stderr: bool = False,
) -> Data:
    """Read and describe the data for these formulations. The first decides how it is read.

    `scored` names the side data that the scorers take.
    """
    first = formulations[0]
    if len(set(map(takes_only_objects, formulations))) > 1:
        raise DataError("Only some of these kernels take strings. Give each kind a run of its own.")
    data = read(source, None, formulation=first, **reading)
    if takes_only_objects(first) and data.X.dtype != object:
        raise DataError(f"This kernel takes a table with a column of strings, unlike {source}.")
    report_reading(source, data, classes=task_of(first) == "classification", stderr=stderr)
    check_targets(source, data, task_of(first))
    taken = {
        name
        for each in formulations
        if not is_stated_by_parts(each)
        for name in list_side_names(each)
    }
    if unused := [name for name in data.side if name not in {*taken, *scored}]:
        say(f"No formulation takes the side data {quote_all(unused)}.", stderr=stderr)
    return data


def read_test(
    source: str,
    training: Data,
    formulations: list[Formulation],
    reading: dict[str, object],
    *,
    stderr: bool = False,
) -> tuple[Matrix, Array]:
    """(X, y) of the file given as --test, with the training data's columns."""
    first = formulations[0]
    # The layout has the label's name; its number may differ in the second file.
    rows = read(source, training, formulation=first, **{**reading, "label": None})
    report_reading(source, rows, classes=task_of(first) == "classification", stderr=stderr)
    if isinstance(training.layout, TableLayout) and training.layout.label is None:
        raise DataError("--test needs labels. Name their column, in both files, with --label.")
    if rows.y is None or (rows.labelled is not None and "drop_missing" not in reading):
        can_drop = rows.y is not None and isinstance(rows.layout, TableLayout)
        remedy = " To leave out the others, pass --drop-missing." * can_drop
        raise DataError(f"{source}: --test needs a label in every row.{remedy}")
    if rows.labelled is None:
        return rows.X, rows.y
    say(f"Dropped {count_noun(len(rows.rows) - len(rows.y), 'row')} with no label.", stderr=stderr)
    return rows.X[rows.labelled], rows.y


def read_test_side(
    source: str,
    training: Data,
    formulation: Formulation,
    reading: dict[str, object],
    scored: Sequence[str],
) -> Side:
    """The side data of the rows that `read_test` gives, if the scorers take any."""
    if not training.side.keys() & scored:
        return {}
    # Only a training file is read with its side data.
    options = {name: reading[name] for name in reading if name not in ("weight", "groups")}
    rows = read(source, training, formulation=formulation, **options | {"label": None})
    label = getattr(training.layout, "label", None)
    whole = read(source, None, formulation=formulation, **options | {"label": label})
    numbers = rows.rows if rows.labelled is None else rows.rows[rows.labelled]
    if len(lacking := np.setdiff1d(numbers, whole.rows)):
        raise DataError(f"{source}: Row {lacking[0]} lacks the side data to be scored with.")
    return take_side(whole.side, np.searchsorted(whole.rows, numbers))


def get_imputation(reading: dict[str, object]) -> str | None:
    """The value of --impute, which both the reader and each fit need."""
    return str(reading["impute"]) if "impute" in reading else None


def check_targets(source: str, data: Data, task: str) -> None:
    """Refuse data without the labels that the task needs, or with text in the place of numbers."""
    if data.y is None and task != "one-class":
        raise DataError(f"{source}: No labels were read, and only -f one-class fits without them.")
    if task == "regression" and data.y is not None and data.y.dtype.kind == "U":
        raise DataError(
            f"{source}: Regression needs numbers, but the label column holds text such as "
            f"{quote_all(data.y[:1].tolist())}. Name another column with --label."
        )
