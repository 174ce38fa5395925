"""Inputs that scikit-learn's checks and svmkit's treat differently: labels, and masks.

Whole numbers of which most are rare are classes to scikit-learn, and measurements to svmkit. They
are fitted as texts, and then put back. scikit-learn's checks drop a mask, and would so use the
values that it hides.
"""

from dataclasses import replace

import numpy as np

from svmkit.base.checks import RowError
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Targets
from svmkit.data.given.classes import check_classes
from svmkit.model import FittedModel
from svmkit.model.multiclass import join_parts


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


def restore_labels(model: FittedModel, classes: Array) -> FittedModel:
    """The model of all classes, or of their splits, with the caller's classes in their own type."""
    assert model.classes is not None
    if model.classes.dtype == classes.dtype and (model.classes == classes).all():
        return model
    if model.scheme is None:
        return replace(model, classes=classes)
    parts = (
        replace(part, classes=split.take_classes(classes))
        for split, part in zip(model.scheme.list_splits(), model.parts, strict=True)
    )
    return join_parts(model.formulation, model.schema, classes, model.scheme, parts)


def refuse_masks(**inputs: object) -> None:
    """Raise for an array with a masked value, or a list of such rows. Each goes by its name."""
    for name, values in inputs.items():
        if isinstance(values, list | tuple) or _hides_values(values):
            for row, item in enumerate(values):  # type: ignore[arg-type,var-annotated]
                if _hides_values(item):
                    remedy = ". Drop the row or fill in a value."
                    raise RowError(f"{name} holds a masked value in row ", row, remedy)


def _hides_values(values: object) -> bool:
    return isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))


class UnmaskedScoreMixin:
    """It goes before scikit-learn's `ClassifierMixin` or `RegressorMixin`."""

    def score(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> float:
        """The accuracy of the predictions for X against y, or for a regressor their R²."""
        refuse_masks(y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))  # type: ignore[misc]
