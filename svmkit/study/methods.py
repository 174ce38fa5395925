"""The methods of a study, which are formulations and scikit-learn estimators, and their data."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeAlias, TypeGuard, TypeVar

from svmkit.base.errors import DataError
from svmkit.base.types import Targets
from svmkit.data.dask.collections import is_distributed
from svmkit.data.dataset import local_dataset
from svmkit.data.given.targets import Task
from svmkit.fitting.options import GivenData
from svmkit.fitting.rewrites.objects import reads_objects
from svmkit.kernels.supplied import has_precomputed_kernel
from svmkit.model.inputs.preparation import Preparation
from svmkit.risk.formulation import Formulation, adapt_to_labels, check_formulation, task_of
from svmkit.study.baselines import Estimator, describe_estimator, is_estimator, seed_estimator
from svmkit.study.names.formulations import name_formulation, parse_formulation
from svmkit.study.rows import StudyRows, check_training_rows

T = TypeVar("T")
Choices: TypeAlias = T | str | Iterable[T | str] | Mapping[str, T | str]
StudyMethod: TypeAlias = Formulation | Estimator


def name_methods(what: str, items: Choices[StudyMethod], seed: int) -> dict[str, StudyMethod]:
    # A pipeline or an ensemble can be iterated over, but is one method.
    listed: Choices[StudyMethod] = [items] if is_estimator(items) else items
    named: dict[str, StudyMethod] = name_choices(what, listed, _as_method, _name_method)
    return {
        name: seed_estimator(method, seed) if is_estimator(method) else method
        for name, method in named.items()
    }


def name_choices(
    what: str, items: Choices[T], convert: Callable[[T | str], T], name: Callable[[T], str]
) -> dict[str, T]:
    named: dict[str, T] = {}
    if isinstance(items, Mapping):
        named = {str(key): convert(item) for key, item in items.items()}
        if len(named) < len(items):
            raise DataError(f"Two names in {what} read alike: {list(items)!r:.200}.")
    else:
        if isinstance(items, str) or not isinstance(items, Iterable):
            items = [items]
        for item in map(convert, items):
            key = name(item)
            named[f"{key} #{len(named) + 1}" if key in named else key] = item
    if not named:
        raise DataError(f"{what} is empty; give at least one.")
    return named


def _as_method(item: StudyMethod | str) -> StudyMethod:
    if isinstance(item, str):
        return parse_formulation(item)
    if not is_estimator(item):
        check_formulation(item)
    return item


def _name_method(method: StudyMethod) -> str:
    return name_formulation(method) if is_formulation(method) else " ".join(repr(method).split())


def is_formulation(method: StudyMethod) -> TypeGuard[Formulation]:
    return not is_estimator(method)


def adapt_method(method: StudyMethod, y: Targets) -> StudyMethod:
    return adapt_to_labels(method, y) if is_formulation(method) else method


def find_common_task(methods: Iterable[StudyMethod]) -> tuple[Task, bool]:
    """The task, and whether X is a precomputed kernel matrix."""
    kinds = {
        describe_estimator(method)
        if is_estimator(method)
        else (task_of(method), has_precomputed_kernel(method))
        for method in methods
    }
    if len(kinds) > 1:
        raise DataError(
            "These formulations cannot share their data: classification, regression, one-class "
            "and precomputed kernels each need a comparison of their own."
        )
    return kinds.pop()


def read_study_rows(
    methods: Collection[StudyMethod], given: GivenData, preparation: Preparation
) -> StudyRows:
    """The checked rows, in memory. A fault in them shows here, and not in every fit."""
    X, y, sample_weight, class_weight, side, groups = given
    if is_distributed(X):
        raise DataError("Cross-validation needs the rows in memory. Call .compute() on X.")
    task, is_gram = find_common_task(methods)
    formulations = [method for method in methods if is_formulation(method)]
    for formulation in formulations:
        preparation.check(formulation, X)
    are_objects = reads_objects(formulations, X)
    if are_objects and not preparation.is_empty:
        raise DataError("X holds objects, which have no features to scale or to impute.")
    # A method that tunes itself may also impute for itself.
    has_gaps = bool(preparation.impute) or all(getattr(f, "impute", None) for f in methods)
    rows = check_training_rows(
        task, X, y, sample_weight, is_gram, side, groups, are_objects=are_objects, has_gaps=has_gaps
    )
    # Only the classes and their weights are left to check.
    local_dataset(task, rows.X, rows.y, rows.weight, class_weight, n_objects=rows.X.shape[0])
    return rows
