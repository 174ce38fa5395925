"""The caller's data as a checked `Dataset`. A model takes its classes, so nothing is undone."""

from collections.abc import Sequence
from dataclasses import replace

from svmkit.data.dask.collections import is_distributed
from svmkit.data.dataset import Dataset, local_dataset
from svmkit.data.distributed import distributed_dataset
from svmkit.data.given.objects import as_objects
from svmkit.fitting.rewrites.base import Inputs, Rewrite
from svmkit.fitting.rewrites.objects import reads_objects
from svmkit.fitting.starts import check_start
from svmkit.risk.formulation import Formulation, task_of


class Encoding(Rewrite):
    keeps_distances = True

    @staticmethod
    def apply(formulations: Sequence[Formulation], inputs: Inputs) -> tuple[Rewrite, Inputs]:
        task, (X, y, sample_weight, class_weight, side, _) = task_of(formulations[0]), inputs.given
        # Only formulations that need the rows in memory take side data.
        if is_distributed(X):
            dataset: Dataset = distributed_dataset(task, X, y, sample_weight, class_weight)
        else:
            count = len(as_objects(X)) if reads_objects(formulations, X) else None
            dataset = local_dataset(task, X, y, sample_weight, class_weight, side, n_objects=count)
        if inputs.start is not None:
            check_start(inputs.start, formulations[0], dataset)
        return Encoding(), replace(inputs, encoded=dataset)
