"""The columns that a model was fitted on, and how new data is matched to them."""

from dataclasses import dataclass

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Features, Matrix, Tabular
from svmkit.base.wording import quote_all
from svmkit.data.frames import as_pandas, is_pandas
from svmkit.data.given.features import Columns, as_features, check_finite, column_names, row_blocks
from svmkit.data.given.objects import OBJECT_COLUMNS, as_objects
from svmkit.data.used_columns import UsedColumns
from svmkit.kernels.on_objects import lend_rows
from svmkit.model.inputs.imputer import Imputation, zero_gaps
from svmkit.model.inputs.layout import Layout, TableLayout, Unknown, check_unknown
from svmkit.model.inputs.scaler import Scaling
from svmkit.model.inputs.tables import (
    NamedRows,
    locate_columns,
    read_cells,
    read_dicts,
    read_inputs,
)
from svmkit.model.inputs.values import spell_values


@dataclass(frozen=True)
class Schema:
    """New rows are encoded by `layout`, matched to `columns`, imputed, and then scaled.

    With `used`, the decision function then sees only those columns.
    """

    n_features: int
    columns: Columns = None
    scaling: Scaling | None = None
    layout: Layout | None = None
    imputation: Imputation | None = None
    used: UsedColumns | None = None

    @property
    def examples(self) -> dict[str, str]:
        """One known value of each column of categories."""
        categories = self.layout.categories if isinstance(self.layout, TableLayout) else {}
        return {name: values[0] for name, values in categories.items()}

    @property
    def takes_objects(self) -> bool:
        """Whether the model was fitted on a list of objects, and not on a matrix."""
        return self.columns == OBJECT_COLUMNS

    def prepare(self, X: Features, unknown: Unknown = "error") -> Matrix:
        """X checked, and in the form that the model was fitted on."""
        check_unknown(unknown)
        if self.takes_objects:
            return lend_rows(as_objects(self._select_strings(X)))
        names = order = None
        if not isinstance(X, np.ndarray):
            X, names, order = self._match_table(read_dicts(X) or as_pandas(X), unknown)
        X = as_features(X)
        if X.shape[1] != self.n_features:
            raise DataError(
                f"X has {X.shape[1]} columns, but the model was fitted on {self.n_features}."
            )
        for rows in row_blocks(X):
            check_finite(zero_gaps(X[rows]) if self.imputation else X[rows], names, rows.start)
        X = X if order is None else X[:, order]
        X = X if self.imputation is None else self.imputation(X)
        X = X if self.scaling is None else self.scaling(X)
        return X if self.used is None else self.used.narrow(X)

    @property
    def width(self) -> int:
        """The number of columns that the decision function sees."""
        return self.n_features if self.used is None else self.used.width

    def widen(self, M: Matrix) -> Matrix:
        """The function's weights or landmarks, with a column for each feature."""
        return M if self.used is None else self.used.widen(M, self.n_features)

    def _select_strings(self, X: Features) -> Features:
        """Of a table like the training table, its column of strings. All else is unchanged."""
        if not isinstance(self.layout, TableLayout):
            return X
        if rows := read_dicts(X):
            (j,) = locate_columns(rows.names, self.layout.inputs).values()
            return [text or None for text in spell_values(rows.cells[:, j])]
        names = spell_values(column_names(X) or ())
        if names.count(self.layout.inputs[0]) != 1:
            return X
        column = as_pandas(X).iloc[:, names.index(self.layout.inputs[0])]
        return column.tolist() if column.isna().any() else spell_values(column)

    def _match_table(
        self, X: Features, unknown: Unknown
    ) -> tuple[Features, Columns, list[int] | None]:
        """X encoded, the names of its columns, and their order in training if that is another."""
        names = X.names if isinstance(X, NamedRows) else column_names(X)
        if isinstance(self.layout, TableLayout) and self._is_raw_table(X, names):
            encoded = self.layout.encode(
                *read_inputs(self.layout, X),
                "row {}".format,
                allows_gaps=self.imputation is not None,
                allows_unknown=unknown == "ignore",
            )
            return encoded.X, self.columns, None
        if isinstance(X, NamedRows):
            if self.columns is None:
                raise DataError(
                    "X has dicts, but the model was fitted without column names. Pass a list of "
                    "rows, or name the columns with model.with_input(columns=names)."
                )
            return read_cells(X.cells, X.names), names, self._find_order(names)
        return X, names, self._find_order(names) if is_pandas(X) or names else None

    def _find_order(self, names: Columns) -> list[int] | None:
        if names == self.columns:
            return None
        if names is not None and self.columns is not None:
            return _match_names(names, self.columns)
        # The default names 0, 1, 2... count as names only beside a reordering of themselves.
        default = tuple(map(str, range(self.n_features)))
        given, fitted = names or default, self.columns or default
        return _match_names(given, fitted) if sorted(given) == sorted(fitted) else None

    def _is_raw_table(self, table: NamedRows | Tabular, names: Columns) -> bool:
        """Whether these are the training table's columns, and not the features made of them."""
        is_table = isinstance(table, NamedRows) or is_pandas(table)
        if not is_table or names is None or not isinstance(self.layout, TableLayout):
            return False
        if set(names) != set(self.columns or ()):
            return True
        # Without categories the two are one, and plain numbers need not go column by column.
        if self.layout.categories:
            return False
        if self.layout.missing or isinstance(table, NamedRows):
            return True
        return any(dtype.kind not in "biuf" for dtype in set(table.dtypes.tolist()))


def _match_names(names: tuple[str, ...], fitted: tuple[str, ...]) -> list[int]:
    position, known = {name: j for j, name in enumerate(names)}, set(fitted)
    missing = [name for name in fitted if name not in position]
    unknown = [name for name in names if name not in known]
    if missing or unknown:
        raise DataError(
            "X has other columns than the model was fitted on. "
            f"Missing: [{quote_all(missing)}]. Unexpected: [{quote_all(unknown)}]."
        )
    if len(position) < len(names) or len(known) < len(fitted):
        raise DataError("X has its columns in another order, and repeated names cannot be matched.")
    return [position[name] for name in fitted]
