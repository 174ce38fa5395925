"""Accuracy and R² from sums over runs of rows, so that Dask data can stay where it lies."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmkit.core.errors import DataError
from svmkit.core.targets import as_labels, as_reals, as_weights
from svmkit.core.types import Array
from svmkit.model.layout import listed


class Tally(NamedTuple):
    """Weighted sums over some rows. `mean` is that of y, and `scatter` is Σ s (y - mean)²."""

    rows: int
    weight: float
    error: float
    mean: float = 0.0
    scatter: float = 0.0


def tally(classes: Array | None, predicted: Array, y: Any, sample_weight: Any) -> Tally:
    """The error is the weight of the wrong labels, or without classes the squared residuals."""
    n = len(predicted)
    weight = as_weights(sample_weight, n)
    total = weight.sum()
    if classes is None:
        y = as_reals("y", y, n)
        # Measured from one of its values, a constant y has a scatter of exactly 0.
        origin = y[weight.argmax()]
        mean = origin + weight @ (y - origin) / (total or 1.0)
        return Tally(n, total, weight @ (y - predicted) ** 2, mean, weight @ (y - mean) ** 2)
    labels = as_labels(y, n)
    if isinstance(labels[0], str) != isinstance(predicted[0], str):
        raise DataError(
            f"y holds labels such as {labels[:1].tolist()[0]!r}, but the model's classes are "
            f"[{listed(classes.tolist())}]."
        )
    return Tally(n, total, weight[predicted != labels].sum())


def overall(tallies: Sequence[Tally], regression: bool) -> float:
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
    return float(1 - error.sum() / spread if spread else not error.any())
