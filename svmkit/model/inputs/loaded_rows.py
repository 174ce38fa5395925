"""Sparse rows from `datasets.load`, whose type says what the pair (X, y) has no room for."""

import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.types import Features
from svmkit.model.inputs.serial_layout import SerialLayout


class CutRows(sp.csr_array):  # type: ignore[misc]
    """Test rows without the features that the training file lacks. A slice keeps this type."""


class SerialRows(sp.csr_array):  # type: ignore[misc]
    """A kernel matrix with its file's serial numbers. A slice has other rows, and no `layout`."""

    layout: SerialLayout | None = None


def get_serial_layout(X: Features) -> SerialLayout | None:
    return X.layout if isinstance(X, SerialRows) else None


def refuse_cut_rows(width: int | None = None) -> DataError:
    """The error for a model whose scores depend on the features that were cut off."""
    d = width or "D"
    return DataError(
        "The test file has features that the training data lacks, and leaving them out would "
        f"change this model's scores. Load it with n_features={d}"
        + ", where D is the width that load's warning gave," * (width is None)
        + f" and predict with model.widened({d}), or load both files so and fit again."
    )
