"""What every model can do with new rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmkit.core.distributed import is_distributed, map_rows
from svmkit.core.errors import DataError
from svmkit.core.targets import as_labels, as_reals, as_weights
from svmkit.core.types import Array, Matrix
from svmkit.formulations.losses import Task
from svmkit.model.schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(ABC):
    """`classes` holds the sorted labels, or None for regression."""

    formulation: Any
    schema: Schema
    classes: Array | None

    @property
    def task(self) -> Task:
        return getattr(self.formulation, "task", "classification")

    @abstractmethod
    def _scores(self, X: Matrix) -> Array:
        """Decision values of checked features."""

    def decision_function(self, X: Any) -> Array:
        """f(x) for each row; with more than two classes, one column for each class."""
        if is_distributed(X):
            return map_rows(self.for_prediction().decision_function, X)
        return self._scores(self.schema.features(X))

    def predict(self, X: Any) -> Array:
        """Labels, or for regression the fitted values."""
        if is_distributed(X):
            return map_rows(self.for_prediction().predict, X)
        scores = self.decision_function(X)
        if self.classes is None:
            return scores
        return np.asarray(self.classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or for regression R²."""
        predicted = np.asarray(self.predict(X))
        n = len(predicted)
        weight = as_weights(sample_weight, n)
        if not weight.any():
            raise DataError("sample_weight is zero in every row.")
        if self.classes is None:
            from sklearn.metrics import r2_score

            return float(r2_score(as_reals("y", y, n), predicted, sample_weight=weight))
        labels = as_labels(y, n)
        if isinstance(labels[0], str) != isinstance(predicted[0], str):
            raise DataError(f"y holds labels such as {labels[:1].tolist()[0]!r}, but the model's classes are {self.classes.tolist()}.")
        return float(np.average(predicted == labels, weights=weight))

    @abstractmethod
    def for_prediction(self) -> "Predictor":
        """The same model without its values for the training rows, small enough to send around."""
