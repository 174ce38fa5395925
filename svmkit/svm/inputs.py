"""Inputs that scikit-learn's checks and svmkit's treat differently: labels, and masks.

Whole numbers of which most are rare are classes to scikit-learn, and measurements to svmkit. They
are fitted as texts, and then put back. scikit-learn's checks drop a mask, and would so use the
values that it hides.
"""

from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmkit.base.checks import RowError
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array, Features, Matrix, Targets
from svmkit.data.given.classes import check_classes
from svmkit.data.given.features import check_container
from svmkit.data.given.labels import encode_labels
from svmkit.model import FittedModel
from svmkit.model.multiclass import join_parts


def read_training_rows(
    estimator: BaseEstimator, X: Features, y: Targets, dtype: object = np.float64
) -> tuple[Matrix, Array]:
    """scikit-learn's `validate_data`, which on plain arrays takes as long as a small fit does."""
    if type(X) is np.ndarray and type(y) is np.ndarray and _are_plain(X, y):
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
        return X, y
    check_container(X)
    rows, targets = validate_data(estimator, X, y, accept_sparse="csr", dtype=dtype)
    return rows, targets


def _are_plain(X: Array, y: Array) -> bool:
    if not (X.dtype == np.float64 and X.ndim == 2 and X.size and y.shape == X.shape[:1]):
        return False
    is_finite = y.dtype.kind in "biuU" or (y.dtype.kind == "f" and np.isfinite(y).all())
    with np.errstate(all="ignore"):
        return bool(is_finite and np.isfinite(X.sum()))


def read_classes(y: Array) -> tuple[Array, Array]:
    """The classes and each row's position among them, after scikit-learn's check of y if needed."""
    if y.dtype.kind in "biufU":
        classes, codes = encode_labels(y)
        are_whole = y.dtype.kind != "f" or (max_abs(classes) < 2**53 and not (classes % 1).any())
        # scikit-learn warns if most rows are a class of their own.
        if are_whole and 2 * len(classes) <= len(y):
            return classes, codes
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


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
