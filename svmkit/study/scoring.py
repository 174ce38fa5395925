"""Scores on held-out rows: a model's own, any of scikit-learn's, or a user's function."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import Parameter, isfunction, signature
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeAlias, cast

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, Message, Remedy, SvmkitError
from svmkit.base.types import Array, Matrix
from svmkit.data.dask.collections import is_distributed
from svmkit.data.given.labels import class_positions, label_list
from svmkit.data.given.side import refuse_misspelt_side
from svmkit.data.given.targets import Task
from svmkit.study.baselines import BaselineModel
from svmkit.study.methods import name_choices
from svmkit.study.names.user_files import describe_exception, load_object, split_reference
from svmkit.study.rows import StudyRows

if TYPE_CHECKING:
    from sklearn.utils import Tags

OneScoring: TypeAlias = str | Callable[..., float] | None
Scoring: TypeAlias = OneScoring | Iterable[OneScoring] | Mapping[str, OneScoring]
_NEED_EVERY_CLASS = ("roc_auc_ov", "top_k_accuracy")
# The scorers that judge one class of two.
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
    """`scoring` is a scorer's name, a function of (estimator, X, y), or None for `model.score`.

    A function's further arguments name side data. A text such as "my_file.py:name" loads one.
    """

    scoring: OneScoring = None

    def __post_init__(self) -> None:
        if isinstance(self.scoring, str) and (reference := split_reference(self.scoring)):
            if not callable(function := load_object(*reference)):
                raise DataError(f"The scoring {self.scoring} is no function of (model, X, y).")
            object.__setattr__(self, "scoring", function)
        if isfunction(self.scoring) and "y_true" in signature(self.scoring).parameters:
            name = self.scoring.__name__
            raise DataError(
                f"{name} is a metric of (y_true, y_pred), and scoring takes a scorer of "
                f"(estimator, X, y). Pass sklearn.metrics.make_scorer({name})."
            )
        if self.scoring is None or callable(self.scoring):
            return
        from sklearn.metrics import get_scorer_names

        if not (isinstance(self.scoring, str) and self.scoring in get_scorer_names()):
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
        return not (self.is_own_function or self.needs_probabilities)

    @property
    def is_own_function(self) -> bool:
        """Whether it is a user's function, and none of scikit-learn's scorers."""
        return callable(self.scoring) and not hasattr(self.scoring, "_response_method")

    def name_for(self, task: Task) -> str:
        if callable(self.scoring):
            name = getattr(self.scoring, "__name__", "")
            return name if name.isidentifier() else "score"
        return self.scoring or ("r2" if task == "regression" else "accuracy")

    @cached_property
    def side_arguments(self) -> list[Parameter]:
        """Those after the model, X and y, but for the weights and what `partial` has bound."""
        if not callable(self.scoring):
            return []
        given = {"sample_weight", *getattr(self.scoring, "keywords", ())}
        return [
            each
            for each in list(signature(self.scoring).parameters.values())[3:]
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
            and each.name not in given
        ]

    def __call__(self, model: Scored, rows: StudyRows, name: str) -> float:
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
        name = "The score" if name == "score" else name
        is_named = isinstance(self.scoring, str) and self.scoring.startswith(_NEED_EVERY_CLASS)
        if is_named and _lacks_a_class(model, rows):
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
        names = (each.name for each in self.side_arguments)
        X, y, keywords = rows.X, rows.y, {key: rows.side[key] for key in names if key in rows.side}
        if rows.weight is not None:
            keywords["sample_weight"] = rows.weight
        if self.is_own_function:
            # It may change what it gets, and the next score is taken on the same rows.
            X, y, keywords = X.copy(), y.copy(), {key: keywords[key].copy() for key in keywords}
        try:
            return float(scorer(_Estimator(model), X, y, **keywords))
        except (AttributeError, TypeError, ValueError) as error:
            if isinstance(model, BaselineModel):
                # What one estimator lacks, such as probabilities, must not cost the others' rows.
                raise UndefinedScoreError(f"This estimator cannot be scored so: {error}") from error
            raise DataError(
                f"scoring = {self.scoring!r} cannot score these models: {error}"
            ) from error


class Scores(NamedTuple):
    """A value for each scorer, or NaN with the reason in `note`."""

    values: tuple[float, ...]
    note: Message = Message()
    has_crashed: bool = False
    """Whether a scorer raised an exception of its own."""


@dataclass(frozen=True)
class Scorers:
    """The scorers of one call, by name. They judge the same model, and the first chooses and ranks.

    If it `keeps_going`, whatever a later one raises costs only its own score.
    """

    named: Mapping[str, Scorer]
    keeps_going: bool = False

    @classmethod
    def of(cls, scoring: Scoring, task: Task) -> Self:
        if isinstance(scoring, set | frozenset):
            raise DataError("The first score chooses and ranks, so give a list, and not a set.")
        items: Any = scoring
        convert = cast(Callable[[object], Scorer], Scorer)
        return cls(name_choices("scoring", items, convert, lambda each: each.name_for(task)))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.named)

    @property
    def unscored(self) -> tuple[float, ...]:
        return (math.nan,) * len(self.named)

    @property
    def needs_probabilities(self) -> bool:
        return any(each.needs_probabilities for each in self.named.values())

    @property
    def reads_only_decisions(self) -> bool:
        return all(each.reads_only_decisions for each in self.named.values())

    @property
    def side_names(self) -> list[str]:
        return [each.name for scorer in self.named.values() for each in scorer.side_arguments]

    def keep_first(self) -> Self:
        return replace(self, named={self.names[0]: self.named[self.names[0]]})

    def check_side(self, rows: StudyRows, *, is_test: bool = False) -> None:
        """Refuse, before any fit, rows that lack the side data of a scorer."""
        unused = [key for key in rows.side if key not in self.side_names]
        for name, scorer in self.named.items():
            for each in (each for each in scorer.side_arguments if each.name not in rows.side):
                if each.default is each.empty:
                    side = f"{{{each.name!r}: values}}"
                    raise DataError.with_remedy(
                        f"The scorer {name} takes the side data {each.name!r}, but has none. ",
                        f"Pass test=(X, y, {side})." if is_test else f"Give {side} as side.",
                        f"Pass --side {each.name}=COLUMN.",
                    )
                refuse_misspelt_side(f"the scorer {name}", each.name, unused)

    def __call__(self, model: Scored, rows: StudyRows) -> Scores:
        values, has_crashed = list(self.unscored), False
        notes: dict[Message, None] = {}
        for k, (name, scorer) in enumerate(self.named.items()):
            try:
                values[k] = scorer(model, rows, name)
            except UndefinedScoreError as error:
                notes[error.message] = None
            # A user's scorer may raise anything.
            except Exception as error:
                if not (k and self.keeps_going):
                    raise
                notes[explain_error(error)], has_crashed = None, True
        return Scores(tuple(values), join_notes(*notes), has_crashed)


def explain_error(error: Exception) -> Message:
    return error.message if isinstance(error, SvmkitError) else Message(describe_exception(error))


def join_notes(*notes: str) -> Message:
    """The sentences that are not empty, with their remedies still wordable for the command line."""
    return Message(*[part for note in filter(None, notes) for part in (" ", note)][1:])


def name_columns(prefix: str, names: Iterable[str]) -> list[str]:
    """A frame's column for each score: `prefix` for the first, and as in cv_mean_f1 for others."""
    return [f"{prefix}_{name}" if k else prefix for k, name in enumerate(names)]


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
        raise DataError.with_remedy(
            f"{scoring} judges one class of two, but there are {len(labels)} classes. ",
            f"For the mean over them, pass scoring={mean!r}.",
            f"For the mean over them, pass --scoring {mean}.",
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
