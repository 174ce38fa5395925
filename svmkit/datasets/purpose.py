"""What the data is read for, as far as that changes how a file is understood."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svmkit.base.types import Array
from svmkit.data.given.targets import Task
from svmkit.datasets.data import Data
from svmkit.kernels.supplied import has_precomputed_kernel, takes_only_objects
from svmkit.model.multiclass import list_parts
from svmkit.model.predictor import Predictor

# Where the task is unknown, integer labels with this many rows for each value are classes.
_ROWS_PER_CLASS = 10


@dataclass(frozen=True, eq=False)
class Purpose:
    """`task` and the training data's `classes` are None where they are not known.

    `is_gram` says that the rows are those of a precomputed kernel matrix, and `imputes` that they
    are for a model that fills missing values. With `takes_strings`, X is one column of text, for a
    kernel to compare.
    """

    task: Task | None
    is_gram: bool
    classes: Array | None
    imputes: bool = False
    takes_strings: bool = False

    @classmethod
    def of(cls, formulation: object, like: Data | Predictor | None) -> Self:
        if isinstance(like, Predictor):
            classes = like.classes if like.task == "classification" else None
            imputes = like.schema.imputation is not None
            # The function is asked, since a user's formulation is saved only as its description.
            is_gram = has_precomputed_kernel(list_parts(like)[0].function)
            return cls(like.task, is_gram, classes, imputes, like.schema.takes_objects)
        task = getattr(formulation, "task", None)
        classes = None if like is None else _find_classes(like.y, task)
        strings = takes_only_objects(formulation) if like is None else like.X.dtype == object
        return cls(task, has_precomputed_kernel(formulation), classes, takes_strings=strings)


def _find_classes(y: Array | None, task: Task | None) -> Array | None:
    if y is None or task not in (None, "classification"):
        return None
    values = np.unique(y)
    recur = y.dtype.kind == "i" and len(y) >= _ROWS_PER_CLASS * len(values)
    return values if task or y.dtype.kind in "Ub" or recur or len(values) == 2 else None
