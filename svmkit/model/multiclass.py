"""More than two classes, from binary models."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import stack
from svmkit.base.solver_work import SolverWork, join_work
from svmkit.base.types import Array, Matrix
from svmkit.data.given.labels import label_list
from svmkit.model.decisions import Decider, round_ties
from svmkit.model.evaluation import SideBySide, make_evaluator
from svmkit.model.inputs.schema import Schema
from svmkit.model.merging import FunctionGroup, merge_functions
from svmkit.model.predictor import Predictor
from svmkit.model.scheme import SCHEMES, OneVsOne, Scheme, SchemeName
from svmkit.model.single import Model, pack_models
from svmkit.model.storage.pickling import unpack
from svmkit.model.storage.statement import FormulationStub
from svmkit.risk.certificate.certificate import Certificate
from svmkit.risk.formulation import Formulation

# Sparse weights are gathered from so many binary models at a time, as a dense block.
_GATHERED_MODELS = 32


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassModel(Predictor):
    """A model of more than two classes, made of binary ones. It has the methods of `Predictor`.

    Attributes:
        classes: The sorted labels, of shape (K,).
        multiclass: "ovo" if each pair of classes has a binary model, or "ovr" if each class has one
            against the rest.
        models: A dict from each pair of labels, or each label, to its `Model`.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> model = svmkit.fit(SoftMargin(), [[0], [2], [4]], ["a", "b", "c"], "clarabel")
        >>> list(model.models), model.w.shape
        ([('a', 'b'), ('a', 'c'), ('b', 'c')], (3, 1))
        >>> model.predict([[2.2]]).tolist()
        ['b']
    """

    classes: Array
    multiclass: SchemeName
    models: dict[Hashable, Model]

    @property
    def parts(self) -> tuple[Model, ...]:
        return tuple(self.models.values())

    @property
    def keyed_parts(self) -> Mapping[Hashable, Model]:
        return self.models

    def map_parts(self, change: Callable[[Model], Model]) -> Self:
        return replace(self, models={key: change(part) for key, part in self.models.items()})

    @cached_property
    def scheme(self) -> Scheme:
        return SCHEMES[self.multiclass](len(self.classes))

    @property
    def certificate(self) -> Certificate:
        """The worst of the binary models' certificates."""
        return max((model.certificate for model in self.parts), key=lambda c: c.error)

    @property
    def objective(self) -> float:
        """The sum of the binary models' objectives."""
        return sum(model.objective for model in self.parts)

    @property
    def history(self) -> tuple[float, ...]:
        """The sum of the binary models' histories. One that has ended keeps its last objective."""
        steps = range(max(len(model.history) for model in self.parts))
        histories = [model.history or (model.objective,) for model in self.parts]
        return tuple(sum(each[min(k, len(each) - 1)] for each in histories) for k in steps)

    @property
    def margin(self) -> float | None:
        """The narrowest of the binary models' margins, or None if one of them is unknown."""
        known = [model.margin for model in self.parts if model.margin is not None]
        return min(known) if len(known) == len(self.models) else None

    @property
    def w(self) -> Array:
        """The weights, of shape (len(models), d). A kernel model has none."""
        return np.asarray(self.schema.widen(_stack_own_weights(self.parts)))

    @property
    def sparse_w(self) -> Matrix:
        """`w` as a CSR array, which is small for hashed features."""
        parts, size = self.parts, _GATHERED_MODELS
        blocks = (_stack_own_weights(parts[k : k + size]) for k in range(0, len(parts), size))
        return self.schema.widen(stack(list(map(sp.csr_array, blocks))))

    @property
    def b(self) -> Array:
        """The intercepts, of shape (len(models),)."""
        return np.array([model.b for model in self.parts])

    @property
    def values(self) -> dict[str, tuple[Array, ...]]:
        """For each named variable, its value in each binary model."""
        parts = [model.values for model in self.parts]
        return {name: tuple(part[name] for part in parts if name in part) for name in parts[0]}

    @property
    def support(self) -> Array | None:
        """The rows that support any binary model, or None if one's support is unknown."""
        parts = [model.rows for model in self.parts]
        masks = [rows.is_support for rows in parts if rows.is_support is not None]
        if len(masks) < len(parts):
            return None
        if parts[0].index is None:
            return np.flatnonzero(reduce(np.logical_or, masks))
        union = np.zeros(parts[0].n, dtype=bool)
        for rows, mask in zip(parts, masks, strict=True):
            union[rows.index] |= mask
        return np.flatnonzero(union)

    @property
    def backend(self) -> str:
        """The names of the backends that solved the binary problems, joined by commas."""
        return ", ".join(dict.fromkeys(model.backend for model in self.parts))

    @property
    def route(self) -> tuple[str, ...]:
        """The scheme, followed by each step that any of the binary fits took."""
        steps = (step for model in self.parts for step in model.route)
        return (self.multiclass, *dict.fromkeys(steps))

    @property
    def solver_work(self) -> SolverWork:
        return join_work(model.solver_work for model in self.parts)

    def for_prediction(self) -> Self:
        # With many small classes, these figures of each pair would outweigh its coefficients.
        return self.map_parts(
            lambda part: replace(
                part.for_prediction(), b_interval=None, tradeoff=None, measured_solver_gap=None
            )
        )

    @cached_property
    def _groups(self) -> list[FunctionGroup]:
        return merge_functions([model.function for model in self.parts])

    @property
    def _decider(self) -> Decider:
        return self.scheme.decide if self.labelling == "svmkit" else round_ties(self.scheme.decide)

    @property
    def _label_decider(self) -> Decider:
        if self.labelling != "svc":
            return super()._label_decider
        assert isinstance(self.scheme, OneVsOne)
        return round_ties(self.scheme.decide_as_libsvm)

    @property
    def _n_functions(self) -> int:
        return len(self.models)

    @property
    def _evaluator(self) -> SideBySide:
        return SideBySide(
            [make_evaluator(part.function) for part in self._groups],
            [part.columns for part in self._groups],
        )

    def __getstate__(self) -> dict[str, Any]:
        """Without what a prediction has worked out, or what follows from the scheme."""
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return own | {"models": pack_models([replace(part, classes=None) for part in self.parts])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        splits, labels = self.scheme.list_splits(), label_list(self.classes)
        vars(self)["models"] = {
            split.get_key(labels): replace(part, classes=split.take_classes(self.classes))
            for split, part in zip(splits, unpack(state["models"], len(splits)), strict=True)
        }

    def __repr__(self) -> str:
        return (
            f"MulticlassModel({self.formulation!r}, {self.multiclass}, "
            f"{len(self.classes)} classes, backend={self.backend!r}, "
            f"gap={self.certificate.gap:.1e})"
        )


def _stack_own_weights(parts: Iterable[Model]) -> Array:
    return np.array([part._get_own_weights() for part in parts])


FittedModel: TypeAlias = Model | MulticlassModel
"""A model of either kind. Its `parts` serve code that works on both."""


def join_parts(
    formulation: Formulation | FormulationStub,
    schema: Schema,
    classes: Array,
    scheme: Scheme,
    parts: Iterable[Model],
) -> MulticlassModel:
    """The model that has these parts, which come in the order of the scheme's splits."""
    labels = label_list(classes)
    keys = (split.get_key(labels) for split in scheme.list_splits())
    models = dict(zip(keys, parts, strict=True))
    return MulticlassModel(formulation, schema, classes, scheme.name, models)
