"""What a rewrite of a fit is: other inputs going in, and the caller's model coming out."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from svmkit.base.errors import NotSeparableError
from svmkit.base.types import Matrix
from svmkit.data.dataset import Dataset
from svmkit.fitting.options import GivenData
from svmkit.kernels import Kernel
from svmkit.model.inputs.layout import Layout
from svmkit.model.inputs.preparation import Preparation
from svmkit.model.multiclass import FittedModel
from svmkit.risk.formulation import Formulation

F = TypeVar("F")


@dataclass(frozen=True)
class Inputs:
    """What a fit is given, besides its formulation and its options."""

    given: GivenData
    start: FittedModel | None = None
    preparation: Preparation = field(default_factory=Preparation)
    layout: Layout | None = None
    held_out: Matrix | None = None
    """Prepared rows that a sweep scores without a model. Their columns change as those of X do."""
    encoded: Dataset | None = None
    """What takes the place of `given`, from the rewrite `Encoding` on."""

    @property
    def dataset(self) -> Dataset:
        assert self.encoded is not None, "this rewrite must come after Encoding"
        return self.encoded


class Rewrite:
    """A change to a fit, with its way back. This one changes nothing; a subclass overrides a part.

    The model is certified before it is restored, so `restore` must keep its scores.
    """

    @staticmethod
    def apply(formulations: Sequence[Formulation], inputs: Inputs) -> tuple["Rewrite", Inputs]:
        """The rewrite that suits all these formulations as they were stated, and the new inputs."""
        return Rewrite(), inputs

    @property
    def keeps_distances(self) -> bool:
        """Whether the rows are as far apart as before, so that a grid's folds may share that."""
        return type(self) is Rewrite

    def translate(self, formulation: Formulation) -> Formulation:
        """The formulation to fit on the new inputs."""
        return formulation

    def restore(self, model: FittedModel) -> FittedModel:
        """A model of the new inputs, as one of the old."""
        return model

    def restore_proof(self, error: NotSeparableError) -> None:
        """Likewise for the proof that the classes overlap, which is changed in place."""


def with_kernel(formulation: F, kernel: Kernel) -> F:
    """A copy with this kernel. `replace` would fail where the kernel is that of a wrapped one."""
    changed = copy.copy(formulation)
    object.__setattr__(changed, "kernel", kernel)
    return changed


def replace_throughout(model: FittedModel, **fields: Any) -> FittedModel:
    """A copy with these fields, which each of its parts has too."""
    return replace(model.map_parts(lambda part: replace(part, **fields)), **fields)
