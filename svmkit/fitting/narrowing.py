"""Fits on very wide sparse rows run on the columns in use, so that memory follows the non-zeros."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import NotCertifiedError, NotSeparableError
from svmkit.data.dataset import Dataset, LocalDataset
from svmkit.data.features import require_memory_for_features
from svmkit.data.used_columns import UsedColumns
from svmkit.fitting.objects import map_binary
from svmkit.fitting.starts import Start
from svmkit.kernels import as_kernel
from svmkit.model.functions import LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.single import Model
from svmkit.risk.formulation import Formulation, has_parts

# With fewer columns, or more entries for each, the vectors as long as w are a small part of a fit.
_FEWEST_COLUMNS, _ENTRIES_PER_COLUMN = 2**17, 8


@dataclass(frozen=True)
class Narrowing:
    """`dataset` is what to fit: the columns `used` of `whole`, or all of it if that is None."""

    whole: Dataset
    dataset: Dataset
    used: UsedColumns | None = None

    @staticmethod
    def of(formulations: Sequence[Formulation], whole: Dataset) -> "Narrowing":
        d = whole.n_features
        if isinstance(whole, LocalDataset) and sp.issparse(whole.X) and whole.columns is None:
            is_wide = d >= max(_FEWEST_COLUMNS, whole.X.nnz / _ENTRIES_PER_COLUMN)
            if is_wide and all(map(_ignores_empty_columns, formulations)):
                used = UsedColumns.of(whole.X)
                if 2 * used.width <= d:
                    narrow = replace(whole, X=used.narrow(whole.X), n_features=used.width)
                    return Narrowing(whole, narrow, used)
        require_memory_for_features(d)
        return Narrowing(whole, whole)

    def translate(self, formulation: Formulation) -> Formulation:
        """The formulation with its kernel's gamma fixed, since "scale" counts all the columns."""
        if self.used is None or not (has_parts(formulation) and formulation.has_kernel):
            return formulation
        kernel, whole = as_kernel(formulation.kernel), self.whole
        assert kernel is not None
        assert isinstance(whole, LocalDataset)
        # Not `replace`, since a formulation may take its kernel from one that it wraps.
        translated = copy.copy(formulation)
        object.__setattr__(translated, "kernel", kernel.adapt_to(whole.X, whole.weight))
        return translated

    def translate_start(self, start: Start | None) -> Start | None:
        """The start on the narrow columns, or None if it was fitted on others."""
        if start is None or (self.used is None and start.schema.used is None):
            return start
        own = start.schema.used
        if own is None or self.used is None or start.schema.scaling:
            return None
        if not np.array_equal(own.numbers, self.used.numbers):
            return None
        schema = Schema(self.used.width)
        return replace(map_binary(lambda part: replace(part, schema=schema), start), schema=schema)

    def restore(self, model: Start, formulation: Formulation) -> Start:
        """The model of the narrow rows, as one that takes the caller's."""
        if self.used is None:
            return model
        schema = Schema(self.whole.n_features, used=self.used)

        def restate(part: Model) -> Model:
            function = part.function
            if isinstance(function, LinearFunction):
                # With no penalty, a solver may leave any weight on the empty column.
                function = replace(function, w=np.append(function.w[:-1], 0.0))
            return replace(part, formulation=formulation, schema=schema, function=function)

        return replace(map_binary(restate, model), formulation=formulation, schema=schema)

    @contextmanager
    def restoring_errors(self, formulation: Formulation) -> Iterator[None]:
        """The model or the proof in an error has the caller's columns too."""
        try:
            yield
        except NotCertifiedError as error:
            if error.model is not None:
                error.model = self.restore(error.model, formulation)
            raise
        except NotSeparableError as error:
            if self.used is not None and error.point is not None:
                error.point = self.used.widen(error.point, self.whole.n_features)
            raise


def _ignores_empty_columns(formulation: Formulation) -> bool:
    """Whether it names no column, and so has the same optimum without those that are empty."""
    if not has_parts(formulation) or formulation.constraints:
        return False
    if (kernel := as_kernel(formulation.kernel)) is not None and not kernel.rotation_invariant:
        return False
    penalty = formulation.parts(np.ones(2)).penalty
    terms = penalty.split()
    return penalty.ridge(1.0) is not None or (terms is not None and not np.ndim(terms.l1))
