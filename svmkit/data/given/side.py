"""Side data: further values for each training row, which a formulation takes by name."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from svmkit.base.arrays import as_array
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Matrix
from svmkit.data.dask.collections import is_distributed
from svmkit.data.frames import as_pandas, foreign_column, frame_columns
from svmkit.data.given.features import as_features, check_finite
from svmkit.data.given.pairing import check_indexes

SideLike: TypeAlias = Mapping[str, object] | None
"""As the caller gives it: for each name, anything with one entry for each row on its first axis."""
Side: TypeAlias = Mapping[str, Matrix]
# Names this similar, by difflib's ratio, differ by a slip of the keys or by a plural.
_SIMILAR_NAMES = 0.7


def as_side(side: SideLike, X: Features, n: int) -> Side:
    """Arrays, or CSR arrays, for the n rows of X, which is as the caller gave it."""
    if side is None:
        return {}
    if not isinstance(side, Mapping) or not all(isinstance(name, str) for name in side):
        raise DataError(
            f'side must be a dict from names to arrays, such as {{"groups": g}}, not {side!r:.80}.'
        )
    return {name: _as_rows(f"side[{name!r}]", values, X, n) for name, values in side.items()}


def take_side(side: Side, rows: Array) -> Side:
    return {name: values[rows] for name, values in side.items()}


def refuse_misspelt_side(taker: str, argument: str, unused: Iterable[str]) -> None:
    """Side data may be meant for another taker, but hardly under almost this argument's name."""
    for name in unused:
        if get_close_matches(name.lower(), [argument.lower()], cutoff=_SIMILAR_NAMES):
            raise DataError(
                f"The side data has {name!r}, which {taker} does not take, and its argument "
                f"{argument!r} would keep its default. Call it {argument!r} if it is meant for "
                "that argument, and otherwise give it a name that differs more."
            )


def as_side_features(name: str, values: Matrix) -> Matrix:
    """Side data that must be a table of numbers, checked as X is. A vector is one column."""
    try:
        table = as_features(values[:, None] if values.ndim == 1 else values)
        check_finite(table)
    except DataError as error:
        error.prepend(f"The side data {name!r} is checked as X is: ")
        raise
    return table.astype(np.float64)


def _as_rows(name: str, values: object, X: Features, n: int) -> Matrix:
    if is_distributed(values):
        raise DataError(f"{name} must be in memory. Call .compute() on it.")
    check_indexes({"X": X, name: values})
    try:
        rows = _convert(values)
    except ValueError as error:
        raise DataError(f"{name} cannot be read as an array: {error}") from error
    if rows.shape[:1] != (n,):
        raise DataError(f"X has {n} rows, but {name} has the shape {rows.shape}.")
    return rows


def _convert(values: object) -> Matrix:
    if sp.issparse(values):
        return sp.csr_array(values)
    if frame_columns(values) is not None:
        return as_pandas(values).to_numpy()
    array = column if (column := foreign_column(values)) is not None else as_array(values)
    if np.ma.is_masked(array):
        raise ValueError("it holds masked values. Drop their rows, or impute them.")
    return array
