"""A sweep's values on the held-out rows, in the form in which scorers ask for them."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from svmkit.base.types import Array, Features
from svmkit.data.given.targets import Task
from svmkit.model.decisions import pick_labels
from svmkit.model.evaluation import Estimate
from svmkit.model.scheme import SCHEMES, Scheme
from svmkit.model.scores import combine_tallies, tally_rows


@cache
def _make_scheme(name: str, n_classes: int) -> Scheme:
    """Kept, since a scheme sets up a sparse matrix, which takes longer than counting votes."""
    return SCHEMES[name](n_classes)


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
        exact = Estimate(values, np.zeros(values.shape[1]))
        return cls(task, classes, _make_scheme(multiclass, len(classes)).decide(exact).scores)

    def decision_function(self, X: Features) -> Array:
        return self.scores

    def predict(self, X: Features) -> Array:
        return pick_labels(self.classes, self.scores, is_zero_positive=self.task == "one-class")

    def score(self, X: Features, y: Array, sample_weight: Array | None = None) -> float:
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        tally = tally_rows(self.classes, self.predict(X), y, weight)
        return combine_tallies([tally], regression=self.classes is None)

    def widened(self, d: int) -> Self:
        return self
