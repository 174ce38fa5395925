"""Class labels of any sortable kind, told apart and looked up without changing their values."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from itertools import count

import numpy as np

from svmkit.base.arrays import as_object_array
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Label

_PLAIN_TYPES = (bool, int, float, str, bytes)


def label_array(labels: Sequence[Label]) -> Array:
    """An array of one of NumPy's own types if that holds every label exactly, else of objects.

    NumPy alone would round large integers, turn numbers into text, and drop trailing NULs.
    """
    kinds = set(map(type, labels))
    if len(kinds) == 1:
        (kind,) = kinds
        if issubclass(kind, np.generic):
            return np.array(labels)
        if kind in _PLAIN_TYPES:
            array = np.array(labels)
            is_rounded = kind is int and array.dtype.kind == "f"
            if not is_rounded and (kind not in (str, bytes) or array.tolist() == list(labels)):
                return array
    return as_object_array(labels)


def label_list(labels: Array) -> list[Label]:
    """The labels as Python objects. `tolist` would turn times in nanoseconds into integers."""
    values: list[Label] = labels.tolist()
    if labels.dtype.kind in "mM" and any(isinstance(value, int) for value in values):
        return [label_key(label) for label in labels]
    return values


def label_key(label: Label) -> Label:
    """The label in a form that hashes alike, however a date or a duration was given."""
    if not isinstance(label, date | timedelta | np.datetime64 | np.timedelta64):
        return _unwrap(label)
    import pandas as pd

    return pd.Timestamp(label) if isinstance(label, date | np.datetime64) else pd.Timedelta(label)


def encode_labels(labels: Array) -> tuple[Array, Array]:
    """The sorted distinct labels, and each row's position among them."""
    if labels.dtype.kind in "biuf" and len(labels):
        low, high = labels.min(), labels.max()
        is_high = labels == high
        if low != high and (is_high | (labels == low)).all():
            return np.array([low, high]), is_high.astype(np.intp)
    if labels.dtype.kind != "O":
        return np.unique(labels, return_inverse=True)
    # A dict, because pandas' hash tables end a string at its first NUL.
    seen: dict[Label, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(seen.__getitem__, labels.tolist()), np.intp, len(labels))
        values = list(map(_unwrap, seen))
        order = sorted(range(len(values)), key=values.__getitem__)
    except TypeError as error:
        raise DataError(
            f"y holds labels that cannot be sorted or told apart: {error}. Give them all one "
            "type, such as str."
        ) from error
    return label_array([values[k] for k in order]), np.argsort(order)[codes]


def join_values(arrays: Sequence[Array]) -> Array:
    """Concatenate without rounding integers to match floats, or turning numbers into text."""
    if len({array.dtype.kind for array in arrays}) > 1:
        arrays = [array.astype(object) for array in arrays]
    library = np.ma if any(map(np.ma.isMaskedArray, arrays)) else np
    joined: Array = library.concatenate(arrays)
    return joined


def class_positions(classes: Array, labels: Array) -> Array:
    """Each label's position among `classes`, or -1 if it is not one of them."""
    values, codes = encode_labels(labels)
    return np.array(look_up(classes, values), dtype=np.intp)[codes]


def look_up(classes: Array, labels: Iterable[Label]) -> list[int]:
    """`class_positions` for a few labels."""
    position = {label_key(label): k for k, label in enumerate(classes)}
    return [position.get(label_key(label), -1) for label in labels]


def _unwrap(label: Label) -> Label:
    """A NumPy number or string as Python's, which compares exactly."""
    return label.item() if isinstance(label, np.generic) and label.dtype.kind in "biufUS" else label
