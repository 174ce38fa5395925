"""The columns that a model was fitted on, and how new data is matched to them."""

from dataclasses import dataclass
from typing import Any

from svmkit.core.errors import DataError
from svmkit.core.features import Columns, as_features, check_finite, column_names, row_blocks
from svmkit.core.types import Matrix


@dataclass(frozen=True)
class Schema:
    n_features: int
    columns: Columns = None

    def features(self, X: Any) -> Matrix:
        """X checked, with named columns put in the fitted order."""
        names = column_names(X)
        order = None if self.columns is None or names in (None, self.columns) else self._order(names)
        X = as_features(X)
        if X.shape[1] != self.n_features:
            raise DataError(f"X has {X.shape[1]} columns, but the model was fitted on {self.n_features}.")
        for rows in row_blocks(X):
            check_finite(X[rows], names, rows.start)
        return X if order is None else X[:, order]

    def _order(self, names: Columns) -> list[int]:
        assert names is not None and self.columns is not None
        position, fitted = {name: j for j, name in enumerate(names)}, set(self.columns)
        missing = [name for name in self.columns if name not in position]
        unknown = [name for name in names if name not in fitted]
        if missing or unknown:
            raise DataError(f"X has other columns than the model was fitted on. Missing: {missing}. Unexpected: {unknown}.")
        if len(position) < len(names) or len(fitted) < len(self.columns):
            raise DataError("X has its columns in another order, and repeated names cannot be matched.")
        return [position[name] for name in self.columns]
