"""A fit on objects as a fit on their numbers, and the way back. See `OnObjects`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from svmkit.base.errors import DataError
from svmkit.base.types import Features
from svmkit.data.dask.collections import is_distributed
from svmkit.data.given.objects import OBJECT_COLUMNS, as_objects, holds_objects
from svmkit.fitting.rewrites.base import Inputs, Rewrite, with_kernel
from svmkit.kernels import Kernel
from svmkit.kernels.on_objects import OnObjects
from svmkit.model.functions import KernelFunction
from svmkit.model.multiclass import FittedModel
from svmkit.model.sharing import keep_landmark_objects
from svmkit.model.single import Model
from svmkit.risk.formulation import Formulation


def reads_objects(formulations: Iterable[Formulation], X: Features) -> bool:
    """Whether any of these formulations takes X as objects, and not as a matrix."""
    if is_distributed(X):
        return False
    kernels = [kernel for kernel in map(_get_kernel_object, formulations) if kernel is not None]
    return any(
        kernel.takes_objects and (not kernel.takes_rows or holds_objects(X)) for kernel in kernels
    )


def _get_kernel_object(formulation: Formulation) -> Kernel | None:
    kernel = getattr(formulation, "kernel", None)
    return kernel if isinstance(kernel, Kernel) else None


@dataclass(frozen=True)
class Numbering(Rewrite):
    """The training objects in the order of their numbers, which are the dataset's rows."""

    objects: tuple[object, ...]

    @staticmethod
    def apply(formulations: Sequence[Formulation], inputs: Inputs) -> tuple[Rewrite, Inputs]:
        has_objects, start = inputs.dataset.columns == OBJECT_COLUMNS, inputs.start
        if not has_objects:
            if start is not None and start.schema.takes_objects:
                raise DataError("The start was fitted on objects, but X is a matrix.")
            return Rewrite(), inputs
        numbering = Numbering(tuple(as_objects(inputs.given.X)))
        start = None if start is None else start.map_parts(numbering._renumber)
        return numbering, replace(inputs, start=start)

    def translate(self, formulation: Formulation) -> Formulation:
        """The formulation with a kernel that takes the objects' numbers."""
        kernel = _get_kernel_object(formulation)
        if kernel is None or not kernel.takes_objects:
            raise DataError(f"X holds objects, but {formulation!r} has no kernel that takes them.")
        kernel.check_input(list(self.objects))
        return with_kernel(formulation, OnObjects(kernel, self.objects))

    def restore(self, model: FittedModel) -> FittedModel:
        return model.map_parts(
            lambda part: replace(part, function=keep_landmark_objects(part.function))
        )

    def _renumber(self, start: Model) -> Model:
        """The start, taking the numbers of these objects. Its own objects come after them."""
        function = start.function
        if not (isinstance(function, KernelFunction) and isinstance(function.kernel, OnObjects)):
            raise DataError("The start was fitted on a matrix, but X holds objects.")
        kernel = OnObjects(function.kernel.kernel, self.objects + function.kernel.objects)
        function = function.with_landmarks(function.landmarks + len(self.objects))
        return replace(start, function=replace(function, kernel=kernel))
