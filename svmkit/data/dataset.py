"""The caller's training data, checked and encoded."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.parallel.threads import map_in_runs
from svmkit.base.types import Array, ClassWeight, Features, Matrix, Targets
from svmkit.data.chunks import ChunkedData, LocalData, row_view
from svmkit.data.given.classes import encode_targets, weigh_classes
from svmkit.data.given.features import Columns, as_features, check_finite, column_names, row_blocks
from svmkit.data.given.objects import OBJECT_COLUMNS, number_rows
from svmkit.data.given.pairing import pair_targets
from svmkit.data.given.side import Side, SideLike, as_side, take_side
from svmkit.data.given.targets import Task
from svmkit.data.rows import Rows


@dataclass(frozen=True)
class TrainingSet:
    """The data of one problem. `totals` is the weight of each class, or of all rows.

    If it holds only some of the caller's `n` rows, `numbers` says which.
    """

    data: ChunkedData
    totals: Array
    columns: Columns
    classes: Array | None
    numbers: Array | None = None
    n: int = 0
    side: Side = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset(ABC):
    """`classes` holds the labels of positive weight, and `totals` their weights."""

    task: Task
    n_features: int
    columns: Columns
    classes: Array | None
    totals: Array
    side: Side = field(default_factory=dict, kw_only=True)
    is_local: ClassVar[bool] = False

    @abstractmethod
    def data(self, signs: Array | None) -> ChunkedData:
        """All rows. `signs` gives each class's y: 1, -1, or 0 to leave the class out."""

    @property
    def binary_signs(self) -> Array | None:
        return np.array([-1.0, 1.0]) if self.task == "classification" else None

    def whole(self) -> TrainingSet:
        return self._with_signs(self.binary_signs, self.totals, self.classes)

    def one_against_rest(self, k: int) -> TrainingSet:
        signs = np.where(np.arange(len(self.totals)) == k, 1.0, -1.0)
        totals = np.array([self.totals[signs < 0].sum(), self.totals[k]])
        return self._with_signs(signs, totals, np.array([False, True]))

    def pair(self, first: int, second: int) -> TrainingSet:
        """Two classes."""
        assert self.classes is not None
        both, signs = [first, second], np.zeros(len(self.totals))
        signs[both] = -1.0, 1.0
        return self._with_signs(signs, self.totals[both], self.classes[both])

    def joint(self) -> TrainingSet:
        """All the classes at once, with y as each row's position among them."""
        raise UnsupportedProblemError(
            "A problem over all classes at once needs the rows in memory. Call .compute() on the "
            "data."
        )

    def _with_signs(self, signs: Array | None, totals: Array, classes: Array | None) -> TrainingSet:
        return TrainingSet(self.data(signs), totals, self.columns, classes, side=self.side)


@dataclass(frozen=True)
class LocalDataset(Dataset):
    """For classification, `y` holds positions in `classes`, and -1 for a class of no weight."""

    X: Matrix
    y: Array
    weight: Array
    is_local = True

    def data(self, signs: Array | None) -> LocalData:
        y = self.y if signs is None else np.append(signs, 0.0).take(self.y)
        weight = self.weight if signs is None or signs.all() else self.weight * (y != 0)
        return LocalData(Rows(self.X, y, weight, signed=self.task != "regression"))

    def pair(self, first: int, second: int) -> TrainingSet:
        index = np.flatnonzero((self.y == first) | (self.y == second))
        part = replace(self, X=self.X[index], y=self.y[index], weight=self.weight[index])
        part = replace(part, side=take_side(self.side, index))
        return replace(Dataset.pair(part, first, second), numbers=index, n=len(self.y))

    def joint(self) -> TrainingSet:
        data = LocalData(Rows(self.X, self.y.astype(np.float64), self.weight, signed=False))
        return TrainingSet(data, self.totals, self.columns, self.classes, side=self.side)


def local_dataset(
    task: Task,
    X: Features,
    y: Targets,
    sample_weight: Targets,
    class_weight: ClassWeight,
    side: SideLike = None,
    *,
    n_objects: int | None = None,
) -> LocalDataset:
    """If X holds `n_objects` objects, their numbers are the rows."""
    columns: Columns
    if n_objects is None:
        columns, matrix = column_names(X), as_features(X)
    else:
        columns, matrix = OBJECT_COLUMNS, number_rows(0, n_objects)
    n, d = matrix.shape
    targets, weight = pair_targets(task, X, n, y, sample_weight)
    targets, found = encode_targets(task, targets, weight)
    classes, totals, factors = weigh_classes(task, found, class_weight)
    if class_weight is not None:
        weight = weight * factors[targets]
    if not factors.all():
        present = factors > 0
        targets = np.where(present, np.cumsum(present) - 1, -1)[targets]
    blocks = row_blocks(matrix)
    map_in_runs(lambda span: check_finite(row_view(matrix, span), columns, span.start), blocks)
    checked = as_side(side, X, n)
    return LocalDataset(task, d, columns, classes, totals, matrix, targets, weight, side=checked)
