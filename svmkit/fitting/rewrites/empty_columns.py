"""Fits on very wide sparse rows run on the columns in use, so that memory follows the non-zeros."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import NotCertifiedError, NotSeparableError
from svmkit.base.linalg.matrices import stack
from svmkit.base.types import Matrix
from svmkit.data.dataset import Dataset, LocalDataset
from svmkit.data.given.features import require_memory_for_features, subtract_centre
from svmkit.data.used_columns import UsedColumns
from svmkit.fitting.rewrites.base import with_kernel
from svmkit.fitting.starts import Start
from svmkit.kernels import Kernel, as_kernel
from svmkit.model.functions import KernelFunction, LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.single import Model
from svmkit.risk.formulation import Configured, Formulation, ignores_empty_columns

F = TypeVar("F", bound=Formulation)


@dataclass(frozen=True)
class Narrowing:
    """`dataset` is what to fit: the columns `used` of `whole`, or all of it if that is None."""

    whole: Dataset
    dataset: Dataset
    used: UsedColumns | None = None

    @staticmethod
    def of(
        formulations: Sequence[Formulation], whole: Dataset, others: Matrix | None = None
    ) -> "Narrowing":
        """The columns that the rows `others` use are kept too."""
        if isinstance(whole, LocalDataset) and sp.issparse(whole.X) and whole.columns is None:
            rows = whole.X if others is None else stack([whole.X, others])
            used = UsedColumns.if_few(rows)
            if used is not None and all(map(ignores_empty_columns, formulations)):
                narrow = replace(whole, X=used.narrow(whole.X), n_features=used.width)
                return Narrowing(whole, narrow, used)
        require_memory_for_features(whole.n_features)
        return Narrowing(whole, whole)

    def translate(self, formulation: F) -> F:
        """The formulation with its kernel's gamma fixed, since "scale" counts all the columns."""
        kernel, whole = _get_kernel(formulation), self.whole
        if self.used is None or kernel is None:
            return formulation
        assert isinstance(whole, LocalDataset)
        return with_kernel(formulation, kernel.adapt_to(whole.X, whole.weight))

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
        return replace(start.map_parts(lambda part: replace(part, schema=schema)), schema=schema)

    def restore(self, model: Start, formulation: Formulation) -> Start:
        """The model of the narrow rows, as one that takes the caller's."""
        if self.used is None:
            return model
        d, kernel = self.whole.n_features, _get_kernel(formulation)
        if kernel is None or kernel.rotation_invariant:
            model, schema = model.map_parts(_clear_spare_weight), Schema(d, used=self.used)
        else:
            # The spare column keeps only the length of a new row's other entries, which is too
            # little for this kernel. So the model reads the rows as they are.
            model, schema = _widen_landmarks(model, self.used, d), Schema(d)

        def restate(part: Model) -> Model:
            return replace(part, formulation=formulation, schema=schema)

        return replace(model.map_parts(restate), formulation=formulation, schema=schema)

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


def _get_kernel(formulation: Formulation) -> Kernel | None:
    has_kernel = isinstance(formulation, Configured) and formulation.has_kernel
    return as_kernel(getattr(formulation, "kernel", None)) if has_kernel else None


def _clear_spare_weight(model: Model) -> Model:
    """With no penalty, a solver may leave any weight on the empty column."""
    function, rule = model.function, model.rule
    if not isinstance(function, LinearFunction):
        return model
    w = function.w.copy()
    w[-1] = 0.0
    # `values` then shows the model's own w, which has all the columns.
    values = {name: value for name, value in model.named_values.items() if name != "w"}
    rule = rule and replace(rule, w=w)  # type: ignore[type-var]
    return replace(model, function=replace(function, w=w), rule=rule, named_values=values)


def _widen_landmarks(model: Start, used: UsedColumns, d: int) -> Start:
    """The landmarks stay sparse, and shared. They take in the centre, which would be dense."""
    pools: dict[int, Matrix] = {}

    def widen(part: Model) -> Model:
        function = part.function
        assert isinstance(function, KernelFunction)
        pool = function.pool
        if id(pool) not in pools:
            shift = None if function.centre is None else -function.centre
            pools[id(pool)] = used.widen(sp.csr_array(subtract_centre(pool, shift)), d)
        return replace(part, function=replace(function, pool=pools[id(pool)], centre=None))

    return model.map_parts(widen)
