"""The training values that fill the gaps in rows of numbers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Matrix
from svmkit.data.given.features import as_features, check_finite, column_names
from svmkit.model.functions import pad_columns

IMPUTATIONS = ("median", "mean")


@dataclass(frozen=True, eq=False)
class Imputation:
    """A NaN in column j becomes `values[j]`."""

    kind: str
    values: Array

    @classmethod
    def fitted(cls, kind: str, X: Features, weight: Array | None = None) -> Self:
        """Each column's median or mean, even if it has no gap yet. A weight of k is k copies."""
        check_choice("impute", kind, IMPUTATIONS)
        columns, X = column_names(X), as_features(X)
        if sp.issparse(X):
            raise DataError(
                "What a sparse matrix leaves out is 0, and not missing. Leave out impute, or "
                "pass a dense array with NaN for each missing value."
            )
        check_finite(zero_gaps(X), columns)
        weight = np.ones(len(X)) if weight is None else weight
        # A column without a value, as in a fold, becomes a constant that no model can use.
        values = np.zeros(X.shape[1])
        for j in range(len(values)):
            column = X[:, j].astype(np.float64)
            if (given := ~np.isnan(column) & (weight > 0)).any():
                find = _find_median if kind == "median" else _find_mean
                values[j] = find(column[given], weight[given])
        return cls(kind, values)

    def __call__(self, X: Features) -> Matrix:
        return _fill(as_features(X), self.values)

    def widened(self, d: int) -> Self:
        return replace(self, values=pad_columns(self.values, d))


def zero_gaps(X: Matrix) -> Matrix:
    """X with 0 for NaN, for the checks that its other values must still pass."""
    return _fill(X, np.zeros(X.shape[1]))


def _fill(X: Matrix, values: Array) -> Matrix:
    if X.dtype.kind != "f" or not (gaps := np.isnan(X.data if sp.issparse(X) else X)).any():
        return X
    if sp.issparse(X):
        filled = np.where(gaps, values[X.indices], X.data)
        return sp.csr_array((filled, X.indices, X.indptr), X.shape)
    return np.where(gaps, values, X)


def _find_mean(values: Array, weight: Array) -> float:
    # Measured from one of its values, a constant column gets exactly that value.
    return float(values[0] + np.average(values - values[0], weights=weight))


def _find_median(values: Array, weight: Array) -> float:
    if (weight == weight[0]).all():
        return float(np.median(values))
    # Only this method takes weights. It gives the lower middle value, and mirrored the upper.
    low, mirrored = (
        np.quantile(side, 0.5, weights=weight, method="inverted_cdf") for side in (values, -values)
    )
    return float((low - mirrored) / 2)
