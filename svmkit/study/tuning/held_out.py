"""A sweep's values on the held-out rows, in the form in which scorers ask for them."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from svmkit.base.types import Array, Features
from svmkit.data.given.targets import Task
from svmkit.model.evaluation import Estimate
from svmkit.model.scheme import OneVsOne
from svmkit.model.scores import combine_tallies, tally_rows

_pair_classes = cache(OneVsOne)


@dataclass(frozen=True, eq=False)
class HeldOutModel:
    """Answers as the model would for the held-out rows, which are all that it may be given."""

    task: Task
    classes: Array | None
    scores: Array
    calibration = None

    @classmethod
    def of(cls, task: Task, classes: Array | None, values: Array, multiclass: str) -> Self:
        """`values` has a column for each binary fit."""
        if values.shape[1] == 1:
            return cls(task, classes, values[:, 0])
        assert classes is not None
        if multiclass == "ovo":
            exact = Estimate(values, np.zeros(values.shape[1]))
            values = _pair_classes(len(classes)).decide(exact).scores
        return cls(task, classes, values)

    def decision_function(self, X: Features) -> Array:
        return self.scores

    def predict(self, X: Features) -> Array:
        scores = self.scores
        if self.classes is None:
            return scores
        if self.task == "one-class":
            return np.where(scores >= 0, 1, -1)
        positions = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        return np.asarray(self.classes[positions])

    def score(self, X: Features, y: Array, sample_weight: Array | None = None) -> float:
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        tally = tally_rows(self.classes, self.predict(X), y, weight)
        return combine_tallies([tally], regression=self.classes is None)

    def widened(self, d: int) -> Self:
        return self
