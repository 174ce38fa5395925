"""One binary fit for each pair of classes, or for each class against the rest."""

import os
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmkit.backends.together import sharing_work
from svmkit.base.errors import DataError, NotCertifiedError, NotSeparableError, SvmkitError
from svmkit.base.parallel.jobs import run_jobs
from svmkit.base.parallel.threads import abandonable, thread_map
from svmkit.base.progress import Progress
from svmkit.data.dataset import Dataset, LocalDataset, TrainingSet
from svmkit.data.given.labels import label_list
from svmkit.fitting.advice.refusal import stopping_at
from svmkit.fitting.binary import fit_binary, plan_binary
from svmkit.fitting.many.batches import BatchFitter
from svmkit.fitting.options import Options
from svmkit.fitting.planner.descent import count_fits_in_memory
from svmkit.fitting.planner.pairs import choose_batching
from svmkit.fitting.planner.plan import Plan, describe_help
from svmkit.fitting.planner.structured import descends_side_by_side
from svmkit.fitting.starts import Start, Unusable, start_for
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.model.inputs.schema import Schema
from svmkit.model.merging import share_landmarks
from svmkit.model.multiclass import MulticlassModel
from svmkit.model.scheme import SCHEMES
from svmkit.model.single import Model
from svmkit.risk.formulation import Configured, Formulation, has_parts

# Progress is shown after so many fits on threads.
_THREADED_FITS = 64


@dataclass(frozen=True)
class _Split:
    """One binary problem. Its rows are cut out only when they are needed.

    `sides` are the positions of its negative class, or -1 for the rest, and of its positive one.
    """

    sides: tuple[int, int]
    key: Hashable
    name: str
    totals: tuple[float, float]
    training_set: Callable[[], TrainingSet]


def fit_multiclass(
    formulation: Formulation, dataset: Dataset, options: Options, start: Start | None
) -> MulticlassModel:
    assert dataset.classes is not None
    with stopping_at(options.deadline, "splitting the classes"):
        splits, kernel = _splits(formulation, dataset, options), _fix_kernel(formulation, dataset)
    batched = {}
    if batching := choose_batching(formulation, dataset, options):
        assert isinstance(dataset, LocalDataset)
        batched = BatchFitter(dataset, kernel, batching, options).fit()
    left = [split for split in splits if split.sides not in batched]
    with sharing_work():
        alone, misses = _fit_alone(formulation, dataset, kernel, left, options, start, len(splits))
    fitted = batched | alone
    models = {split.key: fitted[split.sides] for split in splits}
    schema = Schema(dataset.n_features, dataset.columns)
    model = MulticlassModel(formulation, schema, dataset.classes, options.multiclass, models)
    if misses:
        raise NotCertifiedError(misses[0].message, model, model.solver_work)
    return model


def _fit_alone(
    formulation: Formulation,
    dataset: Dataset,
    kernel: FixedKernel | None,
    splits: list[_Split],
    options: Options,
    start: Start | None,
    n_fits: int,
) -> tuple[dict[tuple[int, int], Model], list[NotCertifiedError]]:
    """The model of each split, by its `sides`, and the errors of those that are not certified."""
    quiet = replace(options, progress=Progress())
    # One class against the rest has the same rows as any other.
    is_alike = options.multiclass == "ovr" and dataset.is_local
    alike = Workspace(dataset.one_against_rest(0)) if is_alike else None
    count = _count_threaded(formulation, dataset, splits, options, alike)
    # Jobs for other processes would each carry it along.
    alike = alike if count else None

    def make_job(split: _Split) -> Callable[[], Model | NotCertifiedError]:
        workspace = Workspace(split.training_set(), kernel, alike=alike)
        own_start = start_for(start, split.key)
        return partial(_fit, formulation, workspace, quiet, own_start, split.name, n_fits)

    results: Iterable[Model | NotCertifiedError]
    if count:
        runs = (splits[k : k + count] for k in range(0, len(splits), count))
        results = (each for run in runs for each in thread_map(lambda s: make_job(s)(), run))
    elif dataset.is_local:
        numbered = run_jobs(map(make_job, splits), options.n_jobs, in_order=True)
        results = (result for _, result in numbered)
    else:
        # Distributed data is already read in parallel, by tasks that need the caller's client.
        results = (make_job(split)() for split in splits)
    models, misses = {}, []
    for split, result in zip(splits, results, strict=True):
        if isinstance(result, NotCertifiedError):
            misses.append(result)
        models[split.sides] = result.model if isinstance(result, NotCertifiedError) else result
        options.progress.update(f"Fitted {len(models)} of {len(splits)} binary models")
    functions = share_landmarks([model.function for model in models.values()])
    for (sides, model), function in zip(models.items(), functions, strict=True):
        models[sides] = replace(model, function=function)
    return models, misses


def _count_threaded(
    formulation: Formulation,
    dataset: Dataset,
    splits: list[_Split],
    options: Options,
    alike: Workspace | None,
) -> int:
    """How many fits go to the threads together, or 0 if none do. The largest split decides."""
    if not (splits and has_parts(formulation) and isinstance(dataset, LocalDataset)):
        return 0
    if formulation.has_kernel:
        return 0
    workspace = alike or Workspace(max(splits, key=lambda each: sum(each.totals)).training_set())
    problem = workspace.state_problem(formulation)
    if not descends_side_by_side(problem, options, as_dual=formulation.solves_dual):
        return 0
    room = count_fits_in_memory(dataset.X, problem.data.n)
    # No more run at once than there are cores.
    return _THREADED_FITS if room >= (os.cpu_count() or 1) else max(int(room), 1)


def plan_multiclass(
    formulation: Formulation, dataset: Dataset, options: Options, start: Start | None
) -> Plan:
    splits, parts = _splits(formulation, dataset, options), []
    kernel = _fix_kernel(formulation, dataset)
    batching = choose_batching(formulation, dataset, options)
    for split in splits:
        workspace = Workspace(split.training_set(), kernel)
        part = plan_binary(
            formulation, workspace, options, start_for(start, split.key), len(splits)
        )
        if batching and batching.takes(split.sides, split.totals):
            part = replace(part, step=batching.precede(part.step))
        parts.append(replace(part, name=split.name))
    return Plan(
        formulation, options.backend, tuple(parts), options.multiclass, describe_help(options)
    )


@abandonable
def _splits(formulation: Formulation, dataset: Dataset, options: Options) -> list[_Split]:
    assert dataset.classes is not None
    labels, totals = label_list(dataset.classes), dataset.totals.tolist()
    scheme = SCHEMES[options.multiclass](len(labels))
    splits = [
        _Split(
            s, s.get_key(labels), s.describe(labels), s.weigh(totals), partial(s.take_rows, dataset)
        )
        for s in scheme.list_splits()
    ]
    if has_parts(formulation):
        # A limit on a parameter, such as that on ν, is tightest where the sides are most unequal.
        tightest = scheme.find_most_uneven(totals)
        try:
            formulation.parts(np.array(tightest.weigh(totals)))
        except DataError as error:
            error.prepend(f"{tightest.describe(labels)}: ")
            raise
    return splits


def _fix_kernel(formulation: Formulation, dataset: Dataset) -> FixedKernel | None:
    if isinstance(formulation, Configured) and formulation.has_kernel:
        return FixedKernel.on(dataset.one_against_rest(0), formulation)
    return None


def _fit(
    formulation: Formulation,
    workspace: Workspace,
    options: Options,
    start: Model | Unusable | None,
    name: str,
    n_fits: int,
) -> Model | NotCertifiedError:
    """An uncertified model is returned within its error, so that the others can still be fitted."""
    training_set = workspace.training_set
    try:
        return fit_binary(formulation, workspace, options, start, n_fits)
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
