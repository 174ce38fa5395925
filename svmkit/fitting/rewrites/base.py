"""What the rewrites of a fit share: a new kernel going in, and a changed model coming out."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from svmkit.kernels import Kernel
from svmkit.model.multiclass import MulticlassModel
from svmkit.model.single import Model

F = TypeVar("F")


def with_kernel(formulation: F, kernel: Kernel) -> F:
    """A copy with this kernel. `replace` would fail where the kernel is that of a wrapped one."""
    changed = copy.copy(formulation)
    object.__setattr__(changed, "kernel", kernel)
    return changed


def map_binary(
    change: Callable[[Model], Model], model: Model | MulticlassModel
) -> Model | MulticlassModel:
    if isinstance(model, Model):
        return change(model)
    return replace(model, models={key: change(part) for key, part in model.models.items()})
