"""Fits on very wide sparse rows run on the columns in use, so that memory follows the non-zeros."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import NotSeparableError
from svmkit.base.linalg.matrices import stack
from svmkit.base.types import Array, Matrix
from svmkit.data.dataset import LocalDataset
from svmkit.data.given.features import require_memory_for_features, subtract_centre
from svmkit.data.used_columns import UsedColumns
from svmkit.fitting.rewrites.base import Inputs, Rewrite, replace_throughout, with_kernel
from svmkit.kernels import Kernel, as_kernel
from svmkit.model.functions import KernelFunction, LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.multiclass import FittedModel
from svmkit.model.sharing import once_for_each
from svmkit.model.single import Model
from svmkit.risk.formulation import Configured, Formulation, ignores_empty_columns


@dataclass(frozen=True)
class Narrowing(Rewrite):
    """The fit is on the columns `used` of `whole`."""

    whole: LocalDataset
    used: UsedColumns
    keeps_distances = True

    @staticmethod
    def apply(formulations: Sequence[Formulation], inputs: Inputs) -> tuple[Rewrite, Inputs]:
        whole, start, held_out = inputs.dataset, inputs.start, inputs.held_out
        if isinstance(whole, LocalDataset) and sp.issparse(whole.X) and whole.columns is None:
            used = UsedColumns.if_few(whole.X if held_out is None else stack([whole.X, held_out]))
            if used is not None and all(map(ignores_empty_columns, formulations)):
                return Narrowing(whole, used), replace(
                    inputs,
                    encoded=replace(whole, X=used.narrow(whole.X), n_features=used.width),
                    start=None if start is None else _narrow_start(start, used),
                    held_out=None if held_out is None else used.narrow(held_out),
                )
        require_memory_for_features(whole.n_features)
        is_narrow = start is not None and start.schema.used is not None
        return Rewrite(), replace(inputs, start=None) if is_narrow else inputs

    def translate(self, formulation: Formulation) -> Formulation:
        """The formulation with its kernel's gamma fixed, since "scale" counts all the columns."""
        if (kernel := _get_kernel(formulation)) is None:
            return formulation
        return with_kernel(formulation, kernel.adapt_to(self.whole.X, self.whole.weight))

    def restore(self, model: FittedModel) -> FittedModel:
        d, kernel = self.whole.n_features, _get_kernel(model.formulation)
        if kernel is None or kernel.rotation_invariant:
            return replace_throughout(
                model.map_parts(_clear_spare_weight), schema=Schema(d, used=self.used)
            )
        # The spare column keeps only the length of a new row's other entries, which is too little
        # for this kernel. So the model reads the rows as they are.
        return replace_throughout(_widen_landmarks(model, self.used, d), schema=Schema(d))

    def restore_proof(self, error: NotSeparableError) -> None:
        if error.point is not None:
            error.point = self.used.widen(error.point, self.whole.n_features)


def _narrow_start(start: FittedModel, used: UsedColumns) -> FittedModel | None:
    """The start on the narrow columns, or None if it was fitted on others."""
    own = start.schema.used
    if own is None or start.schema.scaling or not np.array_equal(own.numbers, used.numbers):
        return None
    return replace_throughout(start, schema=Schema(used.width))


def _get_kernel(formulation: object) -> Kernel | None:
    has_kernel = isinstance(formulation, Configured) and formulation.has_kernel
    return as_kernel(getattr(formulation, "kernel", None)) if has_kernel else None


def _clear_spare_weight(model: Model) -> Model:
    """With no penalty, a solver may leave any weight on the empty column."""
    function, rule = model.function, model.rule
    # A sum of training rows has no weight there.
    if not isinstance(function, LinearFunction) or function.pooled is not None:
        return model
    w = function.w.copy()
    w[-1] = 0.0
    # `values` then shows the model's own w, which has all the columns.
    values = {name: value for name, value in model.named_values.items() if name != "w"}
    rule = rule and replace(rule, w=w)  # type: ignore[type-var]
    return replace(model, function=replace(function, weights=w), rule=rule, named_values=values)


def _widen_landmarks(model: FittedModel, used: UsedColumns, d: int) -> FittedModel:
    """The landmarks stay sparse, and shared. They take in the centre, which would be dense."""

    @once_for_each
    def widen_pool(pool: Matrix, centre: Array | None) -> Matrix:
        shift = None if centre is None else -centre
        return used.widen(sp.csr_array(subtract_centre(pool, shift)), d)

    def widen(part: Model) -> Model:
        function = part.function
        assert isinstance(function, KernelFunction)
        pool = widen_pool(function.pool, function.centre)
        return replace(part, function=replace(function, pool=pool, centre=None))

    return model.map_parts(widen)
