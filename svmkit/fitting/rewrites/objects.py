"""A fit on objects as a fit on their numbers, and the way back. See `OnObjects`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from svmkit.base.errors import DataError
from svmkit.base.types import Features
from svmkit.data.dask.collections import is_distributed
from svmkit.data.given.objects import as_objects, holds_objects
from svmkit.fitting.rewrites.base import with_kernel
from svmkit.fitting.starts import Start
from svmkit.kernels import Kernel
from svmkit.kernels.on_objects import OnObjects
from svmkit.model.functions import KernelFunction
from svmkit.model.objects import keep_landmark_objects
from svmkit.model.single import Model
from svmkit.risk.formulation import Formulation


def reads_objects(formulations: Iterable[Formulation], X: Features) -> bool:
    """Whether any of these formulations takes X as objects, and not as a matrix."""
    if is_distributed(X):
        return False
    kernels = [kernel for kernel in map(_get_kernel, formulations) if kernel is not None]
    return any(
        kernel.takes_objects and (not kernel.takes_rows or holds_objects(X)) for kernel in kernels
    )


def _get_kernel(formulation: Formulation) -> Kernel | None:
    kernel = getattr(formulation, "kernel", None)
    return kernel if isinstance(kernel, Kernel) else None


@dataclass(frozen=True)
class Numbering:
    """The training objects in the order of their numbers, or None if X is a matrix."""

    objects: tuple[object, ...] | None

    @staticmethod
    def of(formulations: Iterable[Formulation], X: Features) -> "Numbering":
        return Numbering(tuple(as_objects(X)) if reads_objects(formulations, X) else None)

    def translate(self, formulation: Formulation) -> Formulation:
        """The formulation with a kernel that takes the objects' numbers."""
        if self.objects is None:
            return formulation
        kernel = _get_kernel(formulation)
        if kernel is None or not kernel.takes_objects:
            raise DataError(f"X holds objects, but {formulation!r} has no kernel that takes them.")
        kernel.check_input(list(self.objects))
        return with_kernel(formulation, OnObjects(kernel, self.objects))

    def translate_start(self, start: Start | None) -> Start | None:
        """The start, taking the numbers of these objects. Its own objects come after them."""
        if start is None:
            return None
        if (objects := self.objects) is None:
            if start.schema.takes_objects:
                raise DataError("The start was fitted on objects, but X is a matrix.")
            return start

        def renumber(model: Model) -> Model:
            function = model.function
            if not (
                isinstance(function, KernelFunction) and isinstance(function.kernel, OnObjects)
            ):
                raise DataError("The start was fitted on a matrix, but X holds objects.")
            kernel = OnObjects(function.kernel.kernel, objects + function.kernel.objects)
            function = function.with_landmarks(function.landmarks + len(objects))
            return replace(model, function=replace(function, kernel=kernel))

        return start.map_parts(renumber)

    def restore(self, model: Start, formulation: Formulation) -> Start:
        """The model of the translated formulation, as one of the formulation that was stated."""
        if self.objects is None:
            return model

        def restate(part: Model) -> Model:
            function = keep_landmark_objects(part.function)
            return replace(part, formulation=formulation, function=function)

        return replace(model.map_parts(restate), formulation=formulation)
