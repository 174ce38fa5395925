"""The list of binary problems that one data set gives, and what they share."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.data.dataset import Dataset, TrainingSet
from svmkit.data.given.labels import label_list
from svmkit.fitting.workspace import FixedKernel, Workspace
from svmkit.kernels import Kernel
from svmkit.model.scheme import SCHEMES, Scheme, SchemeName, Split
from svmkit.risk.formulation import Composed, Configured, Formulation, has_parts

# Stands for the one problem of data that has at most two classes.
_UNSPLIT = Split(0, 1)


@dataclass(frozen=True, eq=False)
class BinaryProblems:
    """A problem is named by its `Split`. Its rows are cut out only when they are needed."""

    dataset: Dataset
    multiclass: SchemeName

    @cached_property
    def scheme(self) -> Scheme:
        return SCHEMES[self.multiclass](len(self.dataset.totals))

    @cached_property
    def splits(self) -> list[Split]:
        """In the order of a multiclass model's parts."""
        return self.scheme.list_splits() if self._is_split else [_UNSPLIT]

    @cached_property
    def sides(self) -> Array:
        """The splits as an array, with a row for each."""
        return np.fromiter(chain.from_iterable(self.splits), np.intp).reshape(-1, 2)

    @cached_property
    def labels(self) -> list[Hashable]:
        assert self.dataset.classes is not None
        return label_list(self.dataset.classes)

    @cached_property
    def totals(self) -> list[float]:
        """The weight of each class."""
        return list(self.dataset.totals.tolist())

    @cached_property
    def all_rows(self) -> TrainingSet:
        """A problem that has every row. What all problems share is measured on it."""
        return self.dataset.one_against_rest(0) if self._is_split else self.dataset.whole()

    @property
    def _is_split(self) -> bool:
        return len(self.dataset.totals) > 2

    def take_rows(self, split: Split) -> TrainingSet:
        return split.take_rows(self.dataset) if self._is_split else self.all_rows

    def fix_kernel(self, formulation: Formulation) -> FixedKernel | None:
        if isinstance(formulation, Configured) and formulation.has_kernel:
            return FixedKernel.on(self.all_rows, formulation)
        return None

    def fix_matrix(self, formulation: Composed) -> tuple[Kernel, Array | None]:
        """One kernel and one centre for the functions of all problems."""
        return Workspace(self.all_rows).fix_matrix(formulation)

    def check_limits(self, formulation: Formulation) -> None:
        """A limit on a parameter, such as that on ν, is tightest where the sides differ most."""
        if not has_parts(formulation):
            return
        tightest = self.scheme.find_most_uneven(self.totals)
        try:
            formulation.parts(np.array(tightest.weigh(self.totals)))
        except DataError as error:
            error.prepend(f"{tightest.describe(self.labels)}: ")
            raise
