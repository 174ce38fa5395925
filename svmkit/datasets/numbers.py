"""Labels that are numbers: whole ones, and those that only their spelling tells apart."""

import re
from collections.abc import Iterable

import numpy as np

from svmkit.base.types import Array

# How programs vary in printing one number: +1, 1.0 and -0, or 1.000e+00.
_DECORATION = re.compile(r"^\+|^-(?=0([.,]0*)?$)|[.,]0*$")
_SCIENTIFIC = re.compile(r"[+-]?\d[.,]\d+[eE][+-]\d+")
# With more distinct numbers than this, labels are measurements, where 1.1 is 1.10.
_MOST_CLASSES = 20


def are_measurements(values: Array) -> bool:
    """Whether these labels are too many fractions to be classes, so that no spelling matters."""
    return bool((values != np.floor(values)).any()) and len(np.unique(values)) > _MOST_CLASSES


def find_collision(labels: Iterable[str], values: Array) -> tuple[str, str] | None:
    """Two labels that a person tells apart but that are one number, such as 1.1 and 1.10."""
    if are_measurements(values):
        return None
    first_of: dict[float, str] = {}
    for label, value in dict(zip(labels, values.tolist(), strict=True)).items():
        if not _SCIENTIFIC.fullmatch(label):
            first = first_of.setdefault(value, label)
            if _DECORATION.sub("", first) != _DECORATION.sub("", label):
                return first, label
    return None


def has_leading_zero(texts: Iterable[str]) -> bool:
    """Whether any is a code such as 007."""
    return any(text.startswith("0") and text[1:].isdecimal() for text in texts)


def cast_if_whole(y: Array) -> Array:
    """Integers if every value is one, so that the label 1 is not shown as 1.0."""
    return y.astype(np.int64) if ((y == np.round(y)) & (np.abs(y) < 2**53)).all() else y
