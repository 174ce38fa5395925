"""One binary fit for each pair of classes, or for each class against the rest."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from svmkit.backends.together import sharing_work
from svmkit.base.errors import NotCertifiedError, NotSeparableError, SvmkitError
from svmkit.base.parallel.jobs import run_jobs
from svmkit.base.parallel.threads import abandonable, thread_map
from svmkit.base.progress import Progress
from svmkit.data.dataset import Dataset, LocalDataset
from svmkit.fitting.advice.refusal import stopping_at
from svmkit.fitting.binary import fit_binary, plan_binary
from svmkit.fitting.many.batches import BatchFitter
from svmkit.fitting.many.problems import BinaryProblems
from svmkit.fitting.many.row_sums import express_by_rows, has_row_sums
from svmkit.fitting.options import Options
from svmkit.fitting.planner.plan import Plan, describe_help
from svmkit.fitting.programs.recognition import recognise
from svmkit.fitting.starts import Unusable, start_for
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.model.inputs.schema import Schema
from svmkit.model.multiclass import FittedModel, MulticlassModel, join_parts
from svmkit.model.scheme import Split
from svmkit.model.sharing import share_functions
from svmkit.model.single import Model
from svmkit.risk.formulation import Formulation, has_parts
from svmkit.risk.program import NotRecognised, may_have_parts

# Progress is shown after so many fits on threads.
_THREADED_FITS = 64
# To list more takes so long that it has to heed the deadline.
_MOST_QUICK_SPLITS = 100_000


def fit_multiclass(
    formulation: Formulation, dataset: Dataset, options: Options, start: FittedModel | None
) -> MulticlassModel:
    assert dataset.classes is not None
    with stopping_at(options.deadline, "splitting the classes"):
        problems = _list_problems(formulation, dataset, options)
        batches = BatchFitter.of(formulation, problems, options)
        fitted = batches.fit() if batches else {}
        left = [split for split in problems.splits if split not in fitted]
        kernel = problems.fix_kernel(formulation) if left else None
    with sharing_work():
        alone, misses = _fit_alone(formulation, problems, kernel, left, options, start)
    parts = list(map((fitted | alone).__getitem__, problems.splits))
    if alone:
        functions = share_functions(express_by_rows(formulation, problems, parts))
        parts = [replace(part, function=f) for part, f in zip(parts, functions, strict=True)]
    schema = Schema(dataset.n_features, dataset.columns)
    model = join_parts(formulation, schema, dataset.classes, problems.scheme, parts)
    if misses:
        raise NotCertifiedError(misses[0].message, model, model.solver_work)
    return model


def _fit_alone(
    formulation: Formulation,
    problems: BinaryProblems,
    kernel: FixedKernel | None,
    splits: list[Split],
    options: Options,
    start: FittedModel | None,
) -> tuple[dict[Split, Model], list[NotCertifiedError]]:
    """The model of each of these splits, and the errors of those that are not certified."""
    if not splits:
        return {}, []
    dataset, labels, n_fits = problems.dataset, problems.labels, len(problems.splits)
    quiet = replace(options, progress=Progress(), sums_rows=has_row_sums(formulation, problems))
    # One class against the rest has the same rows as any other.
    is_alike = options.multiclass == "ovr" and dataset.is_local
    alike = Workspace(problems.all_rows) if is_alike else None
    count = _count_threaded(formulation, problems, splits, options, alike)
    # Jobs for other processes would each carry it along.
    alike = alike if count else None

    def make_job(split: Split) -> Callable[[], Model | NotCertifiedError]:
        workspace = Workspace(problems.take_rows(split), kernel, alike=alike)
        own_start, name = start_for(start, split.get_key(labels)), split.describe(labels)
        return partial(_fit, formulation, workspace, quiet, own_start, name, n_fits)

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
        models[split] = result.model if isinstance(result, NotCertifiedError) else result
        options.progress.update(f"Fitted {len(models)} of {len(splits)} binary models")
    return models, misses


def _count_threaded(
    formulation: Formulation,
    problems: BinaryProblems,
    splits: list[Split],
    options: Options,
    alike: Workspace | None,
) -> int:
    """How many fits go to the threads together, or 0 if none do. The largest split decides."""
    from svmkit.fitting.planner.descent import count_fits_in_memory
    from svmkit.fitting.planner.structured import descends_side_by_side

    dataset = problems.dataset
    if not (has_parts(formulation) or may_have_parts(formulation)) or formulation.has_kernel:
        return 0
    if not isinstance(dataset, LocalDataset):
        return 0
    largest = max(splits, key=lambda split: sum(split.weigh(problems.totals)))
    workspace = alike or Workspace(problems.take_rows(largest))
    if not has_parts(formulation):
        try:
            formulation = recognise(formulation, workspace.training_set).formulation
        except NotRecognised:
            return 0
    problem = workspace.state_problem(formulation)
    if not descends_side_by_side(problem, options, as_dual=formulation.solves_dual):
        return 0
    room = count_fits_in_memory(dataset.X, problem.data.n)
    # No more run at once than there are cores.
    return _THREADED_FITS if room >= (os.cpu_count() or 1) else max(int(room), 1)


def plan_multiclass(
    formulation: Formulation, dataset: Dataset, options: Options, start: FittedModel | None
) -> Plan:
    problems, parts = _list_problems(formulation, dataset, options), []
    labels, n_fits = problems.labels, len(problems.splits)
    kernel = problems.fix_kernel(formulation)
    batches = BatchFitter.of(formulation, problems, options)
    for split in problems.splits:
        workspace = Workspace(problems.take_rows(split), kernel)
        own_start = start_for(start, split.get_key(labels))
        part = plan_binary(formulation, workspace, options, own_start, n_fits)
        if batches and batches.takes(split):
            part = replace(part, step=batches.pairs.precede(batches.batching, part.step))
        parts.append(replace(part, name=split.describe(labels)))
    return Plan(
        formulation, options.backend, tuple(parts), options.multiclass, describe_help(options)
    )


def _list_problems(formulation: Formulation, dataset: Dataset, options: Options) -> BinaryProblems:
    problems = BinaryProblems(dataset, options.multiclass)
    if problems.scheme.n_splits > _MOST_QUICK_SPLITS:
        abandonable(lambda: problems.sides)()
    problems.check_limits(formulation)
    return problems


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
