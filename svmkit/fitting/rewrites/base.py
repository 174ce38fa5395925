"""What the rewrites of a fit share: a new kernel going in, and a changed model coming out."""

import copy
from typing import TypeVar

from svmkit.kernels import Kernel

F = TypeVar("F")


def with_kernel(formulation: F, kernel: Kernel) -> F:
    """A copy with this kernel. `replace` would fail where the kernel is that of a wrapped one."""
    changed = copy.copy(formulation)
    object.__setattr__(changed, "kernel", kernel)
    return changed
