"""Read the caller's data once, and fit one formulation on it, or several in turn."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from svmkit.base.errors import ZeroWeightsWarning
from svmkit.base.memory import reporting_exhausted_memory
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.data.dask.collections import is_distributed
from svmkit.data.dataset import Dataset, local_dataset
from svmkit.data.distributed import distributed_dataset
from svmkit.fitting.advice.zero_weights import zero_note
from svmkit.fitting.binary import fit_binary
from svmkit.fitting.many.multiclass import fit_multiclass
from svmkit.fitting.options import GivenData, Options
from svmkit.fitting.rewrites.empty_columns import Narrowing
from svmkit.fitting.rewrites.objects import Numbering
from svmkit.fitting.starts import Start, check_start, start_for
from svmkit.fitting.workspace import Workspace
from svmkit.model.multiclass import FittedModel
from svmkit.risk.formulation import (
    Formulation,
    adapt_to_labels,
    check_formulation,
    is_joint,
    task_of,
)


def fit_in_turn(
    formulations: Sequence[Formulation], given: GivenData, start: Start | None, options: Options
) -> list[FittedModel]:
    """Fit formulations of one kind on the same data, each with the model before it as its start."""
    models: list[FittedModel] = []
    reading = read_given(formulations, given, start)
    with closing(options.progress), reading as (narrowing, numbering):
        dataset = narrowing.dataset
        workspace = take_whole(formulations[0], dataset)
        start = narrowing.translate_start(numbering.translate_start(start))
        for stated in formulations:
            adapted = adapt_to_labels(stated, given.y)
            formulation = narrowing.translate(numbering.translate(adapted))
            with narrowing.restoring_errors(adapted):
                if workspace is None:
                    start = fit_multiclass(formulation, dataset, options, start)
                else:
                    start = fit_binary(formulation, workspace, options, start_for(start))
            if note := zero_note(start, named=True):
                warnings.warn(note, ZeroWeightsWarning, stacklevel=3)
            models.append(numbering.restore(narrowing.restore(start, adapted), adapted))
    return models


def take_whole(formulation: Formulation, dataset: Dataset) -> Workspace | None:
    """The workspace of all rows, or None if the classes must be split into binary problems."""
    if is_joint(formulation):
        return Workspace(dataset.joint())
    return Workspace(dataset.whole()) if len(dataset.totals) <= 2 else None


@contextmanager
def read_given(
    formulations: Sequence[Formulation], given: GivenData, start: Start | None
) -> Iterator[tuple[Narrowing, Numbering]]:
    """The checked data, within the limits on threads and memory that its use keeps to."""
    for formulation in formulations:
        check_formulation(formulation)
    task, (X, y, sample_weight, class_weight, side, _) = task_of(formulations[0]), given
    with single_blas_thread(), reporting_exhausted_memory("The fit"):
        numbering = Numbering.of(formulations, X)
        # Only formulations that need the rows in memory take side data.
        if is_distributed(X):
            dataset: Dataset = distributed_dataset(task, X, y, sample_weight, class_weight)
        else:
            count = None if numbering.objects is None else len(numbering.objects)
            dataset = local_dataset(task, X, y, sample_weight, class_weight, side, n_objects=count)
        if start is not None:
            check_start(start, formulations[0], dataset)
        yield Narrowing.of(formulations, dataset), numbering
