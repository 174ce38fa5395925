"""Labels that svmkit would refuse as measurements, but that scikit-learn takes as classes.

Those are whole numbers of which most are rare. They are fitted as texts, and then put back.
"""

from collections.abc import Hashable
from dataclasses import replace
from itertools import combinations

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.data.given.classes import check_classes
from svmkit.model import Model, MulticlassModel


def spell_labels(y: Array, weight: Array) -> Array:
    """y itself, or if svmkit would take it for measurements, texts that sort as it does."""
    classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    totals = np.bincount(codes, weight)
    if np.count_nonzero(totals) <= 2:
        return y
    try:
        check_classes(classes, counts, totals)
    except DataError:
        return np.array([f"#{k:09} ({label})" for k, label in enumerate(classes)])[codes]
    return y


def restore_labels(model: Model | MulticlassModel, classes: Array) -> Model | MulticlassModel:
    """The model of all classes, or of their pairs, with the caller's classes in their own type."""
    if isinstance(model, Model):
        return replace(model, classes=classes)
    pairs = zip(combinations(classes.tolist(), 2), model.models.values(), strict=True)
    models: dict[Hashable, Model] = {
        pair: replace(part, classes=np.array(pair, classes.dtype)) for pair, part in pairs
    }
    return replace(model, classes=classes, models=models)
