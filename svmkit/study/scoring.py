"""Scores on held-out rows: a model's own, or any of scikit-learn's."""

from dataclasses import dataclass
from typing import Any

import scipy.sparse as sp

from svmkit.core.errors import DataError
from svmkit.study.samples import Sample


@dataclass(frozen=True)
class Scorer:
    """`scoring` is a scorer's name, a function of (estimator, X, y), or None for `model.score`."""

    scoring: Any = None

    def __post_init__(self) -> None:
        if self.scoring is None or callable(self.scoring):
            return
        from sklearn.metrics import get_scorer_names

        if self.scoring not in get_scorer_names():
            raise DataError(
                f"Unknown scoring {self.scoring!r}. Valid: {', '.join(get_scorer_names())}."
            )

    def __call__(self, model: Any, sample: Sample) -> float:
        if sp.issparse(sample.X):
            model = model.widened(sample.X.shape[1])
        if self.scoring is None:
            return float(model.score(sample.X, sample.y, sample.weight))
        from sklearn.metrics import get_scorer

        weights = {} if sample.weight is None else {"sample_weight": sample.weight}
        try:
            return float(get_scorer(self.scoring)(_Estimator(model), sample.X, sample.y, **weights))
        except (AttributeError, TypeError, ValueError) as error:
            raise DataError(
                f"scoring = {self.scoring!r} cannot score these models: {error}"
            ) from error


class _Estimator:
    """A fitted model with what scikit-learn's scorers ask of an estimator."""

    def __init__(self, model: Any) -> None:
        self.model, self.classes_ = model, model.classes

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self.classes_ is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))
