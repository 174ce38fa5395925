"""A scikit-learn estimator as a method of a study, on the same rows, weights and folds."""

import time
from dataclasses import dataclass, replace
from inspect import signature
from typing import Protocol, Self, TypeGuard

import numpy as np
import pandas as pd
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Features, Matrix, Targets
from svmkit.data.dask.collections import is_distributed
from svmkit.data.dataset import local_dataset
from svmkit.data.given.targets import Task
from svmkit.model.inputs.schema import Schema
from svmkit.model.scores import combine_tallies, tally_rows
from svmkit.study.rows import StudyRows

BASELINE_BACKEND = "scikit-learn"
"""What a baseline has in the column `backend`."""

_TASKS: dict[str | None, Task] = {
    "classifier": "classification",
    "regressor": "regression",
    "outlier_detector": "one-class",
}
_RESPONSES = ("decision_function", "predict_proba", "predict_log_proba")


class Estimator(Protocol):
    def fit(self, X: Matrix, y: Array, /, **weights: Array) -> object: ...
    def predict(self, X: Matrix, /) -> Array: ...
    def get_params(self, deep: bool = True) -> dict[str, object]: ...
    def set_params(self, **params: object) -> Self: ...


def is_estimator(method: object) -> TypeGuard[Estimator]:
    is_object = not isinstance(method, type) and not hasattr(method, "build")
    return is_object and hasattr(method, "fit") and hasattr(method, "get_params")


def describe_estimator(estimator: Estimator) -> tuple[Task, bool]:
    """Its task, and whether it takes a kernel matrix."""
    from sklearn.utils import get_tags

    tags = get_tags(estimator)
    if tags.estimator_type not in _TASKS:
        raise DataError(
            f"{estimator!r:.80} is no classifier, regressor or outlier detector. If it is your "
            "own, derive it from (ClassifierMixin, BaseEstimator) or its like, in that order."
        )
    return _TASKS[tags.estimator_type], tags.input_tags.pairwise


def seed_estimator(estimator: Estimator, seed: int) -> Estimator:
    """An unfitted copy that has `seed` wherever it had no seed, so that its scores recur."""
    from sklearn.base import clone

    copy: Estimator = clone(estimator)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unseeded, seed))


@dataclass(frozen=True, eq=False)
class BaselineModel:
    """A fitted `estimator`, taking rows as they were before they were imputed and scaled."""

    estimator: Estimator
    schema: Schema
    classes: Array | None
    is_sparse: bool
    """Whether it was fitted on sparse rows."""

    def predict(self, X: Features) -> Array:
        return self.estimator.predict(self._prepare(X))

    def score(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> float:
        """Accuracy or R², as for every other method, whatever the estimator's own `score` is."""
        predicted = np.ravel(self.predict(X))
        weight = np.ones(len(predicted)) if sample_weight is None else np.asarray(sample_weight)
        tally = tally_rows(self.classes, predicted, np.asarray(y), weight)
        return combine_tallies([tally], regression=self.classes is None)

    def widened(self, d: int) -> Self:
        """An estimator cannot be widened, so `_prepare` cuts off features that it never saw."""
        return self

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        member = getattr(self.estimator, name)
        if name not in _RESPONSES:
            return member

        def respond(X: Features) -> object:
            return member(self._prepare(X))

        # scikit-learn's scorers go by the name.
        respond.__name__ = name
        return respond

    def _prepare(self, X: Matrix) -> Matrix:
        if sp.issparse(X):
            X = sp.csr_array(X)[:, : self.schema.n_features]
        return _present(self.schema.prepare(X), self.schema, self.is_sparse)


def fit_baseline(
    estimator: Estimator, train: StudyRows, X: Matrix, schema: Schema, class_weight: object
) -> tuple[BaselineModel, float]:
    """The model, and the seconds that it took. X is the training rows as `schema` prepares them."""
    from sklearn.base import clone
    from sklearn.utils import get_tags

    if is_distributed(X):
        raise DataError("A scikit-learn estimator needs the rows in memory. Call .compute() on X.")
    task, estimator = describe_estimator(estimator)[0], clone(estimator)
    dataset = local_dataset(task, X, train.y, train.weight, class_weight)  # type: ignore[arg-type]
    keywords = {_name_weights(estimator): dataset.weight} if (dataset.weight != 1).any() else {}
    if train.groups is not None and (name := _name_groups(estimator)):
        keywords[name] = train.groups
    is_sparse = sp.issparse(X) and get_tags(estimator).input_tags.sparse
    rows, start = _present(X, schema, is_sparse), time.perf_counter()
    estimator.fit(rows, None if task == "one-class" else train.y, **keywords)  # type: ignore[arg-type]
    model = BaselineModel(estimator, schema, dataset.classes, is_sparse)
    if task == "classification":
        model = replace(model, classes=np.asarray(getattr(estimator, "classes_", model.classes)))
    return model, time.perf_counter() - start


def inspect_estimator(
    fitted: Estimator, seconds: float
) -> tuple[dict[str, object], float, int | None]:
    """What a search chose, its share of the fit's `seconds`, and an SVM's count of support vectors.

    Only a search that says how long its final fit took can be told from that fit.
    """
    last = _find_last_step(fitted)[1]
    search_time = seconds - getattr(last, "refit_time_", seconds)
    final = _find_last_step(getattr(last, "best_estimator_", last))[1]
    count = int(np.sum(final.n_support_)) if hasattr(final, "n_support_") else None
    return getattr(last, "best_params_", {}), search_time, count


def _find_last_step(estimator: Estimator) -> tuple[str, Estimator]:
    """A pipeline's last step, and the prefix of its keywords. Any other estimator is its own."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline

    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return "" if get_config()["enable_metadata_routing"] else prefix, estimator


def _name_groups(estimator: Estimator) -> str | None:
    """The keyword for the groups, if the estimator has folds of its own that need them."""
    from sklearn.utils.metadata_routing import get_routing_for_object
    from sklearn.utils.validation import has_fit_parameter

    prefix, last = _find_last_step(estimator)
    splitter = get_routing_for_object(getattr(last, "cv", None))
    takes_groups = splitter.consumes("split", ["groups"]) or has_fit_parameter(last, "groups")
    return f"{prefix}groups" if takes_groups else None


def _name_weights(estimator: Estimator) -> str:
    """The keyword under which the weights reach the estimator in any pipeline or search."""
    from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

    prefix, estimator = _find_last_step(estimator)
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return prefix + _name_weights(estimator.estimator)
    parameters = signature(estimator.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
        raise DataError(
            f"{type(estimator).__name__} takes no sample_weight, so it cannot be fitted with "
            "weights as the other methods are. Leave out the weights, or this estimator."
        )
    return f"{prefix}sample_weight"


def _present(X: Matrix, schema: Schema, is_sparse: bool) -> Matrix:
    """The rows in the form that an estimator takes."""
    if is_sparse:
        X = sp.csr_matrix(X)
        # Made anew, it has 32-bit indices where they suffice. LIBSVM takes no others.
        return sp.csr_matrix((X.data, X.indices, X.indptr), X.shape)
    if sp.issparse(X):
        what = "This estimator takes no sparse rows, and a dense copy"
        require_memory(8.0 * X.shape[0] * X.shape[1], what, "Choose one that takes them.")
        X = X.toarray()
    # A pipeline may pick columns by name. It gets a copy, which it is free to change.
    return pd.DataFrame(X, columns=list(schema.columns), copy=True) if schema.columns else X.copy()
