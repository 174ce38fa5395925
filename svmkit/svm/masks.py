"""scikit-learn's checks drop a mask, and would so use the values that it hides."""

import numpy as np

from svmkit.base.checks import RowError
from svmkit.base.types import Features, Targets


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
