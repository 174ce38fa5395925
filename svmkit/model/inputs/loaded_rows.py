"""Sparse rows from `datasets.load`, whose type says what the pair (X, y) has no room for."""

from dataclasses import dataclass

import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.types import Features
from svmkit.model.inputs.layout import SvmlightLayout


@dataclass(frozen=True)
class SerialLayout(SvmlightLayout):
    """Index 0 holds a row's serial number, and index s its kernel value with the row numbered s.

    `serials` are the numbers of the training rows, and so the indices that become X's columns.
    """

    serials: tuple[int, ...]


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
