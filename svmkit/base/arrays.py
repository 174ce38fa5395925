"""The caller's values as a NumPy array, without the changes that NumPy would make silently."""

from collections.abc import Collection
from datetime import date, time, timedelta

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array

_DATES, _DURATIONS = (date, time, np.datetime64), (timedelta, np.timedelta64)


def as_array(values: object) -> Array:
    """`np.asarray`, but a mask that hides anything is kept, also one on the items of a list."""
    if isinstance(values, list | tuple) and any(
        issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, values))
    ):
        values = np.ma.stack(values)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return values
    return np.asarray(values)


def as_object_array(values: Collection[object]) -> Array:
    """One entry for each item, even where the items are tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def check_real(name: str, array: Array) -> None:
    """Refuse the values that NumPy would cast to floats although they are not real numbers."""
    is_mixed = array.dtype.kind == "O"
    for kind in set(map(type, array.flat)) if is_mixed else {array.dtype.type}:
        if issubclass(kind, _DATES):
            raise DataError(
                f"{name} holds dates or times, not real numbers. Count them from a start, in a "
                'unit of your choice: (values - start) / np.timedelta64(1, "D").'
            )
        if issubclass(kind, _DURATIONS):
            raise DataError(
                f"{name} holds durations, not real numbers. Count them in a unit of your choice: "
                'values / np.timedelta64(1, "s").'
            )
        if issubclass(kind, complex | np.complexfloating):
            raise DataError(
                f"{name} must hold real numbers, but they are complex. Take their real parts or "
                "their absolute values."
            )
