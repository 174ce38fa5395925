"""The caller's labels, targets and weights, checked and encoded."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from svmkit.core.checks import as_floats, check_number
from svmkit.core.errors import DataError
from svmkit.core.types import Array

_MOST_NUMERIC_CLASSES = 500


def as_column(name: str, values: Any, n: int) -> Array:
    """One value for each of n rows."""
    if values is None:
        raise DataError(f"{name} is missing: it needs one value for each row of X.")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"{name} must hold one value for each row: {error}") from error
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{name} must hold one value for each row, but has shape {array.shape}.")
    if len(array) != n:
        raise DataError(f"X has {n} rows but {name} has {len(array)}.")
    return array


def as_reals(name: str, values: Any, n: int) -> Array:
    column = as_column(name, values, n)
    if column.dtype.kind in "OU":
        import pandas as pd

        text = pd.isna(pd.to_numeric(column.astype(object), errors="coerce"))
        if text.any():
            row = int(text.argmax())
            raise DataError(
                f"{name} holds no number in row {row}: {column[row : row + 1].tolist()[0]!r}."
            )
    return as_floats(name, column)


def as_weights(sample_weight: Any, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    weight = as_reals("sample_weight", sample_weight, n)
    if (weight < 0).any():
        row = int(np.argmax(weight < 0))
        raise DataError(f"sample_weight is negative in row {row}: {weight[row]}.")
    return weight


def as_labels(y: Any, n: int) -> Array:
    """Labels with none missing."""
    labels = as_column("y", y, n)
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        # NumPy would turn a NaN or a number among strings into text.
        labels = np.asarray(y, dtype=object).ravel()
    if labels.dtype.kind == "O":
        import pandas as pd

        missing = pd.isna(labels)
    else:
        missing = ~np.isfinite(labels) if labels.dtype.kind in "fmM" else np.ma.getmask(y)
    if np.any(missing):
        row = int(np.argmax(missing))
        raise DataError(f"y has a missing label in row {row}.")
    return labels


def distinct(labels: Array) -> tuple[Array, Array]:
    """The sorted distinct labels, and each row's position among them."""
    if labels.dtype.kind in "biuf" and len(labels):
        low, high = labels.min(), labels.max()
        is_high = labels == high
        if low != high and (is_high | (labels == low)).all():
            return np.array([low, high]), is_high.astype(np.intp)
    if labels.dtype.kind != "O":
        return np.unique(labels, return_inverse=True)
    import pandas as pd

    try:
        codes, values = pd.factorize(labels)
        order = np.argsort(values)
    except TypeError as error:
        raise DataError(f"y mixes kinds of label that cannot be sorted: {error}.") from error
    return np.array(values[order].tolist()), np.argsort(order)[codes]


def check_classes(labels: Array, counts: Array, totals: Array) -> None:
    """Refuse one class, or a continuous target. `totals` is the weight of each label."""
    present = labels[totals > 0]
    if not len(present):
        raise DataError("Every row has weight zero: sample_weight or class_weight leaves no data.")
    if len(present) == 1:
        among = " among the rows of positive weight" * (len(labels) > 1)
        raise DataError(
            f"y has only one class{among}, {present.tolist()[0]!r}; a classifier needs two or more."
        )
    k = len(present)
    if k > 2 and labels.dtype.kind in "iuf":
        fractional = labels.dtype.kind == "f" and (present != np.round(present)).any()
        if fractional or k > _MOST_NUMERIC_CLASSES or (k > 20 and (counts == 1).sum() > k / 3):
            raise DataError(
                f"y looks continuous: {k:,} distinct numbers in {counts.sum():,} rows. For "
                "regression use EpsilonSVR; if they really are classes, pass them as strings."
            )


def class_factors(class_weight: Any, labels: Array, totals: Array) -> Array:
    """The factor of each label. "balanced" gives every class the same total weight."""
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        share = totals.sum() / max(np.count_nonzero(totals), 1)
        return np.asarray(np.divide(share, totals, out=np.zeros(len(labels)), where=totals > 0))
    if not isinstance(class_weight, Mapping):
        raise DataError(f'class_weight must be a dict or "balanced", not {class_weight!r}.')
    known = labels.tolist()
    for label, factor in class_weight.items():
        check_number(f"class_weight[{label!r}]", factor, closed=True)
        # A subset, such as a fold, may lack a class; a misspelt label leaves a real one unnamed.
        if label not in known and not all(name in class_weight for name in known):
            raise DataError(f"class_weight names {label!r}, which is not a label in y: {known}.")
    return np.array([class_weight.get(label, 1.0) for label in known], dtype=np.float64)
