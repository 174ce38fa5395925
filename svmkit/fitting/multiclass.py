"""One binary fit for each pair of classes, or for each class against the rest."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from svmkit.base.errors import DataError, NotCertifiedError, NotSeparableError, SvmkitError
from svmkit.base.jobs import run_jobs
from svmkit.base.progress import Progress
from svmkit.base.types import Array
from svmkit.data.dataset import Dataset, TrainingSet
from svmkit.data.labels import label_list
from svmkit.fitting.binary import fit_binary, plan_binary
from svmkit.fitting.options import Options
from svmkit.fitting.plan import Plan, describe_help
from svmkit.fitting.starts import Start, Unusable, start_for
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.model.inputs.schema import Schema
from svmkit.model.multiclass import MulticlassModel
from svmkit.model.single import Model
from svmkit.risk.formulation import Configured, Formulation, has_parts


@dataclass(frozen=True)
class _Split:
    """One binary problem. Its rows are cut out only when they are needed."""

    key: Hashable
    name: str
    totals: Array
    training_set: Callable[[], TrainingSet]


def fit_multiclass(
    formulation: Formulation, dataset: Dataset, options: Options, start: Start | None
) -> MulticlassModel:
    assert dataset.classes is not None
    splits, quiet = _splits(formulation, dataset, options), replace(options, progress=Progress())
    jobs = (
        partial(_fit, formulation, workspace, quiet, start_for(start, split.key), split.name)
        for split, workspace in zip(splits, _workspaces(formulation, dataset, splits), strict=True)
    )
    # Distributed data is already read in parallel, by tasks that need the caller's client.
    results = run_jobs(jobs, options.n_jobs) if dataset.is_local else (job() for job in jobs)
    models, misses = {}, []
    for split, result in zip(splits, results, strict=True):
        if isinstance(result, NotCertifiedError):
            misses.append(result)
        models[split.key] = result.model if isinstance(result, NotCertifiedError) else result
        options.progress.update(f"Fitted {len(models)} of {len(splits)} binary models")
    schema = Schema(dataset.n_features, dataset.columns)
    model = MulticlassModel(formulation, schema, dataset.classes, options.multiclass, models)
    if misses:
        raise NotCertifiedError(misses[0].message, model, model.solver_work)
    return model


def plan_multiclass(
    formulation: Formulation, dataset: Dataset, options: Options, start: Start | None
) -> Plan:
    splits, parts = _splits(formulation, dataset, options), []
    for split, workspace in zip(splits, _workspaces(formulation, dataset, splits), strict=True):
        part = plan_binary(formulation, workspace, options, start_for(start, split.key))
        parts.append(replace(part, name=split.name))
    return Plan(
        formulation, options.backend, tuple(parts), options.multiclass, describe_help(options)
    )


def _splits(formulation: Formulation, dataset: Dataset, options: Options) -> list[_Split]:
    assert dataset.classes is not None
    labels, totals, splits = label_list(dataset.classes), dataset.totals, []
    if options.multiclass == "ovo":
        for i, j in combinations(range(len(labels)), 2):
            key, name = (labels[i], labels[j]), f"Classes {labels[i]!r} and {labels[j]!r}"
            splits.append(_Split(key, name, totals[[i, j]], partial(dataset.pair, i, j)))
    else:
        for k, label in enumerate(labels):
            name = f"Class {label!r} against the rest"
            sides = np.array([totals.sum() - totals[k], totals[k]])
            splits.append(_Split(label, name, sides, partial(dataset.one_against_rest, k)))
    if has_parts(formulation):
        # A limit on a parameter, such as that on ν, is tightest where the sides are most unequal.
        tightest = min(splits, key=lambda split: split.totals.min() / split.totals.sum())
        try:
            formulation.parts(tightest.totals)
        except DataError as error:
            raise DataError(f"{tightest.name}: {error}") from None
    return splits


def _workspaces(
    formulation: Formulation, dataset: Dataset, splits: list[_Split]
) -> Iterator[Workspace]:
    kernel = None
    if isinstance(formulation, Configured) and formulation.has_kernel:
        kernel = FixedKernel.on(dataset.one_against_rest(0), formulation)  # type: ignore[arg-type]
    return (Workspace(split.training_set(), kernel) for split in splits)


def _fit(
    formulation: Formulation,
    workspace: Workspace,
    options: Options,
    start: Model | Unusable | None,
    name: str,
) -> Model | NotCertifiedError:
    """An uncertified model is returned within its error, so that the others can still be fitted."""
    training_set = workspace.training_set
    try:
        return fit_binary(formulation, workspace, options, start)
    except SvmkitError as error:
        error.prepend(f"{name}: ")
        if isinstance(error, NotCertifiedError):
            if error.model is not None and not options.deadline.passed:
                return error
            # One binary model is of no use without the others.
            raise NotCertifiedError(
                error.message.without_mentions(), None, error.solver_work
            ) from None
        if isinstance(error, NotSeparableError) and training_set.numbers is not None:
            raise error.renumber(training_set.numbers, training_set.n) from None
        raise
