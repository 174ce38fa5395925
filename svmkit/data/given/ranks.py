"""The order of ordinal classes."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from numbers import Number

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Label, Targets
from svmkit.data.frames import list_ordered_categories
from svmkit.data.given.labels import label_array, label_key, label_list, look_up

_SEPARATOR = "<"


def as_order(order: object) -> tuple[Label, ...] | None:
    """Labels from lowest to highest. One text, such as "low<mid<high", stands for its parts."""
    if order is None:
        return None
    if isinstance(order, str):
        order = [part.strip() for part in order.split(_SEPARATOR)]
    is_sequence = isinstance(order, Iterable) and not isinstance(order, set | frozenset)
    labels = tuple(map(label_key, order)) if is_sequence else ()  # type: ignore[call-overload]
    if len(set(labels)) < max(len(labels), 2):
        raise DataError(
            f"order must list two or more labels once each, lowest first, not {order!r:.200}."
        )
    return labels


def find_category_order(y: Targets) -> tuple[Label, ...] | None:
    """The categories of y from lowest to highest, if y is an ordered category."""
    categories = list_ordered_categories(y)
    return None if categories is None or len(categories) < 2 else tuple(categories)


def rank_classes(classes: Array, order: Sequence[Label] | None) -> Array:
    """Each class's rank among the sorted `classes`. `order` may name labels that no row has."""
    labels = label_list(classes)
    if order is None:
        if all(isinstance(label, Number | date | timedelta) for label in labels):
            return np.arange(len(labels))
        raise DataError.with_remedy(
            f"Ordinal needs the order of the labels, and text such as {labels[0]!r} has none. ",
            'Pass Ordinal(order=["low", "mid", "high"]), or make y an ordered pandas.Categorical.',
            'Give it as in -f "ordinal:order=low<mid<high".',
        )
    places = look_up(label_array(order), labels)
    if -1 in places:
        missing = labels[places.index(-1)]
        raise DataError(f"y holds the label {missing!r}, which order lacks: {list(order)!r:.200}.")
    return np.argsort(np.argsort(places))
