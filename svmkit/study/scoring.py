"""Scores on held-out rows: a model's own, or any of scikit-learn's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from inspect import isfunction, signature
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, Message, Remedy, SvmkitError
from svmkit.base.types import Array, Matrix
from svmkit.data.dask.collections import is_distributed
from svmkit.data.given.labels import class_positions, label_list
from svmkit.data.given.targets import Task
from svmkit.study.baselines import BaselineModel
from svmkit.study.rows import StudyRows

if TYPE_CHECKING:
    from sklearn.utils import Tags

Scoring = str | Callable[..., float] | None
# The scorers that judge one class of two.
_NEED_EVERY_CLASS = ("roc_auc_ov", "top_k_accuracy")
_BINARY_SCORES = ("precision", "recall", "f1", "jaccard", "average_precision")
_PROBABILITY_LOSSES = ("neg_log_loss", "neg_brier_score")


class Scored(Protocol):
    """A model, a baseline's model, or what stands for one on held-out rows."""

    @property
    def classes(self) -> Array | None: ...
    def score(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> float: ...
    def widened(self, d: int) -> "Scored": ...


class UndefinedScoreError(SvmkitError):
    """These rows have no score, although others may."""


@dataclass(frozen=True)
class Scorer:
    """`scoring` is a scorer's name, a function of (estimator, X, y), or None for `model.score`."""

    scoring: Scoring = None

    def __post_init__(self) -> None:
        if isfunction(self.scoring) and "y_true" in signature(self.scoring).parameters:
            name = self.scoring.__name__
            raise DataError(
                f"{name} is a metric of (y_true, y_pred), and scoring takes a scorer of "
                f"(estimator, X, y). Pass sklearn.metrics.make_scorer({name})."
            )
        if self.scoring is None or callable(self.scoring):
            return
        from sklearn.metrics import get_scorer_names

        if self.scoring not in get_scorer_names():
            raise DataError(
                f"Unknown scoring {self.scoring!r}. Valid: {', '.join(get_scorer_names())}."
            )

    @property
    def needs_probabilities(self) -> bool:
        """Whether it is one of scikit-learn's scorers that can judge nothing else."""
        if self.scoring is None:
            return False
        from sklearn.metrics import get_scorer

        # A scorer shows the methods that it may call nowhere but in this attribute and its repr.
        methods = getattr(get_scorer(self.scoring), "_response_method", ())
        return methods in ("predict_proba", ("predict_proba",), ["predict_proba"])

    @property
    def reads_only_decisions(self) -> bool:
        """Whether it asks a model for nothing but labels or decision values on the rows given."""
        is_function = callable(self.scoring) and not hasattr(self.scoring, "_response_method")
        return not (is_function or self.needs_probabilities)

    def name_for(self, task: Task) -> str:
        if callable(self.scoring):
            return "score"
        return self.scoring or ("r2" if task == "regression" else "accuracy")

    def __call__(self, model: Scored, rows: StudyRows) -> float:
        """Raises UndefinedScoreError, also for an UndefinedMetricWarning that is an error."""
        from sklearn.exceptions import UndefinedMetricWarning

        is_regression = model.classes is None
        other = "neg_mean_absolute_error" if is_regression else "accuracy"
        advice = "Hold out other rows, or choose another score, as with"
        remedy = Remedy(f"{advice} scoring={other!r}.", f"{advice} --scoring {other!r}.")
        if rows.weight is not None and not rows.weight.any():
            raise UndefinedScoreError("Every held-out row has weight zero. Hold out other rows.")
        if is_regression and self.scoring in (None, "r2") and (where := _explain_no_spread(rows)):
            raise UndefinedScoreError(Message(f"R² is undefined {where}. ", remedy))
        name = self.scoring if isinstance(self.scoring, str) else "The score"
        if name.startswith(_NEED_EVERY_CLASS) and _lacks_a_class(model, rows):
            raise UndefinedScoreError(Message(f"{name} needs every class in these rows. ", remedy))
        try:
            score = self._compute(model, rows)
        except UndefinedMetricWarning as warning:
            # Its further sentences name arguments that `compare` does not have.
            cause = str(warning).partition(". ")[0].rstrip(".")
            raise UndefinedScoreError(
                Message(f"{name} is undefined on these rows (scikit-learn: {cause}). ", remedy)
            ) from warning
        if not math.isfinite(score):
            raise UndefinedScoreError(
                Message(f"{name} is undefined ({score}) on these rows. ", remedy)
            )
        return score

    def _compute(self, model: Scored, rows: StudyRows) -> float:
        if sp.issparse(rows.X):
            model = model.widened(rows.X.shape[1])
        if self.scoring is None or (self.scoring == "accuracy" and model.classes is not None):
            return float(model.score(rows.X, rows.y, rows.weight))
        scorer = _choose_scorer(self.scoring, model.classes)
        weights = {} if rows.weight is None else {"sample_weight": rows.weight}
        try:
            return float(scorer(_Estimator(model), rows.X, rows.y, **weights))
        except (AttributeError, TypeError, ValueError) as error:
            if isinstance(model, BaselineModel):
                # What one estimator lacks, such as probabilities, must not cost the others' rows.
                raise UndefinedScoreError(f"This estimator cannot be scored so: {error}") from error
            raise DataError(
                f"scoring = {self.scoring!r} cannot score these models: {error}"
            ) from error


def _choose_scorer(
    scoring: str | Callable[..., float], classes: Array | None
) -> Callable[..., float]:
    """scikit-learn's scorer. It judges the label 1, so with no such label it is told the class."""
    from sklearn import metrics

    labels = [] if classes is None else classes.tolist()
    scorer: Callable[..., float] = metrics.get_scorer(scoring)
    if scoring in _PROBABILITY_LOSSES:
        return _make_probability_scorer(str(scoring))
    if scoring not in _BINARY_SCORES:
        return scorer
    ranks = scoring == "average_precision"
    if len(labels) > 2 and not ranks:
        mean = f"{scoring}_macro"
        raise DataError(
            Message(
                f"{scoring} judges one class of two, but there are {len(labels)} classes. ",
                Remedy(
                    f"For the mean over them, pass scoring={mean!r}.",
                    f"For the mean over them, pass --scoring {mean}.",
                ),
            )
        )
    if len(labels) == 2 and 1 not in labels:
        scorer = metrics.make_scorer(
            getattr(metrics, f"{scoring}_score"),
            response_method="decision_function" if ranks else "predict",
            pos_label=labels[1],
        )
    return scorer


def _make_probability_scorer(name: str) -> Callable[..., float]:
    """scikit-learn's own fails where the held-out rows lack a class, or labels are not 0 and 1."""
    from sklearn import metrics

    def score(estimator: "_Estimator", X: Matrix, y: Array, **weights: Array) -> float:
        probabilities, classes = np.asarray(estimator.predict_proba(X)), estimator.classes_
        assert classes is not None
        k, positions = len(classes), class_positions(classes, np.asarray(y))
        if (positions < 0).any():
            label = label_list(np.asarray(y)[positions < 0])[0]
            raise UndefinedScoreError(f"The model has no class {label!r} to give a probability.")
        if name == "neg_log_loss":
            return -float(metrics.log_loss(positions, probabilities, labels=range(k), **weights))
        # As scikit-learn defines it: summed over the classes, and halved if there are two.
        error = metrics.mean_squared_error(np.eye(k)[positions], probabilities, **weights)
        return -float(error) * (k if k > 2 else 1)

    return score


def _lacks_a_class(model: Scored, rows: StudyRows) -> bool:
    if model.classes is None or is_distributed(rows.y):
        return False
    return not set(range(len(model.classes))) <= set(class_positions(model.classes, rows.y))


def _explain_no_spread(rows: StudyRows) -> str | None:
    """Why the targets have no variance for R² to divide by. Dask's rows are not read for this."""
    if is_distributed(rows.y):
        return None
    y = np.asarray(rows.y if rows.weight is None else rows.y[rows.weight > 0])
    if len(y) == 1:
        return "on one row"
    return "where all targets are equal" if (y == y[0]).all() else None


class _Estimator:
    """A fitted model with what scikit-learn's scorers ask of an estimator."""

    def __init__(self, model: Scored) -> None:
        self.model, self.classes_ = model, model.classes

    def __getattr__(self, name: str) -> Any:
        # A scorer that can use either takes probabilities if it finds the method.
        if name == "predict_proba" and getattr(self.model, "calibration", True) is None:
            raise AttributeError(name)
        return getattr(self.model, name)

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self.classes_ is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))
