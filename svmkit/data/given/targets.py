"""The caller's labels, targets and weights, checked."""

from decimal import Decimal
from typing import Literal

import numpy as np

from svmkit.base.arrays import as_array, check_real
from svmkit.base.checks import RowError, as_floats
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Targets
from svmkit.data.frames import foreign_column
from svmkit.data.given.labels import label_array

Task = Literal["classification", "regression", "one-class"]


def as_targets(task: str, y: Targets, n: int) -> Array:
    """Labels for classification, numbers for regression, and for one class a 1 in every row."""
    if task == "classification":
        return as_labels(y, n)
    return as_reals("y", y, n) if task == "regression" else np.ones(n)


def as_given(values: Targets) -> Array:
    """The values of a column, unchanged and with their mask. A tuple of several is one value."""
    if (column := foreign_column(values)) is not None:
        return column
    if not isinstance(values, list | tuple):
        return as_array(values)
    kinds = set(map(type, values))
    if any(issubclass(kind, np.ndarray) for kind in kinds):
        return as_array(values)
    if kinds and kinds <= {list, tuple} and set(map(len, values)) == {1}:
        return label_array([value for (value,) in values])[:, None]
    return as_array(values) if list in kinds else label_array(values)


def as_column(name: str, values: Targets, n: int) -> Array:
    """One value for each of n rows, with any mask that they have."""
    if values is None:
        raise DataError(f"{name} is missing: it needs one value for each row of X.")
    try:
        array = as_given(values)
    except ValueError as error:
        raise DataError(f"{name} must hold one value for each row: {error}") from error
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{name} must hold one value for each row, but has shape {array.shape}.")
    if len(array) != n:
        raise DataError(f"X has {n} rows but {name} has {len(array)}.")
    return array


def as_reals(name: str, values: Targets, n: int) -> Array:
    column = as_column(name, values, n)
    check_real(name, column)
    if column.dtype.kind in "OU" and not np.ma.is_masked(column):
        import pandas as pd

        text = pd.isna(pd.to_numeric(column.astype(object), errors="coerce"))
        if text.any():
            row = int(text.argmax())
            value = column[row : row + 1].tolist()[0]
            raise RowError(f"{name} holds no number in row ", row, f": {value!r}.")
    return as_floats(name, column)


def as_weights(sample_weight: Targets, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    weight = as_reals("sample_weight", sample_weight, n)
    if (weight < 0).any():
        row = int(np.argmax(weight < 0))
        raise RowError("sample_weight is negative in row ", row, f": {weight[row]}.")
    return weight


def as_labels(y: Targets, n: int) -> Array:
    """Labels with none missing."""
    labels = as_column("y", y, n)
    if np.ma.is_masked(labels):
        row = int(np.ma.getmaskarray(labels).argmax())
        raise RowError("y has a missing label in row ", row, ": it is masked. Drop the row.")
    missing = np.zeros(n, bool)
    if labels.dtype.kind in "OT":
        import pandas as pd

        objects = labels.astype(object, copy=False)
        missing = pd.isna(objects)
        if labels.dtype.kind == "O" and not missing.any():
            missing = _find_infinite(objects)
    elif labels.dtype.kind in "fmM":
        missing = ~np.isfinite(labels)
    if missing.any():
        raise RowError("y has a missing label in row ", int(np.argmax(missing)), ".")
    if labels.dtype.kind == "c":
        check_real("y", labels)
    return labels


def _find_infinite(labels: Array) -> Array:
    """Which of these objects are infinite numbers. Text alone is not looked at row by row."""
    inexact = float | np.floating | Decimal
    if not any(issubclass(kind, inexact) for kind in set(map(type, labels))):
        return np.zeros(len(labels), bool)
    return np.array([isinstance(label, inexact) and abs(label) == np.inf for label in labels])
