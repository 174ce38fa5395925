"""Accuracy and R² from sums over runs of rows, so that Dask data can stay where it lies."""

import math
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.base.wording import quote_all
from svmkit.data.given.labels import class_positions, label_key, label_list

# A label of one of these types equals none of any other type.
_LABEL_TYPES = (str, bytes, tuple, date, timedelta)


class Tally(NamedTuple):
    """Weighted sums over some rows. `mean` is that of y, and `scatter` is Σ s (y - mean)²."""

    rows: int
    weight: float
    error: float
    mean: float = 0.0
    scatter: float = 0.0


def tally_rows(classes: Array | None, predicted: Array, y: Array, weight: Array) -> Tally:
    """The error is the weight of the wrong labels, or without classes the squared residuals."""
    n, total = len(predicted), weight.sum()
    if classes is None:
        # Measured from one of its values, a constant y has a scatter of exactly 0.
        origin = y[weight.argmax()]
        mean = origin + weight @ (y - origin) / (total or 1.0)
        return Tally(n, total, weight @ (y - predicted) ** 2, mean, weight @ (y - mean) ** 2)
    if _find_label_type(y[0]) != _find_label_type(classes[0]):
        raise DataError(
            f"y holds labels such as {label_list(y[:1])[0]!r}, but the model's classes are "
            f"[{quote_all(label_list(classes))}]."
        )
    return Tally(n, total, weight[_is_wrong(classes, predicted, y)].sum())


def _find_label_type(label: object) -> type | None:
    return next((kind for kind in _LABEL_TYPES if isinstance(label_key(label), kind)), None)


def _is_wrong(classes: Array, predicted: Array, labels: Array) -> Array:
    # Across kinds NumPy compares after a cast, which is exact only for text.
    if predicted.dtype.kind == "U" or labels.dtype.kind == predicted.dtype.kind != "O":
        return np.asarray(predicted != labels)
    positions = class_positions(classes, labels)
    return np.asarray((positions < 0) | (classes[positions] != predicted))


def combine_tallies(tallies: Sequence[Tally], regression: bool) -> float:
    """The score of all the rows. R² is as in scikit-learn: NaN of one row, 0 or 1 of a constant."""
    rows, weight, error, mean, scatter = np.array(tallies, dtype=np.float64).T
    total = weight.sum()
    if not total:
        raise DataError("sample_weight is zero in every row.")
    if not regression:
        return float((total - error.sum()) / total)
    if rows.sum() < 2:
        return math.nan
    offset = mean - mean[weight.argmax()]
    spread = scatter.sum() + weight @ (offset - weight @ offset / total) ** 2
    if not spread:
        return 0.0 if error.any() else 1.0
    return float(1 - error.sum() / spread)
