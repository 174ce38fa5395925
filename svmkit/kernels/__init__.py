"""Kernels."""

from collections.abc import Callable
from typing import TypeAlias

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.types import Matrix
from svmkit.kernels.base import Kernel as Kernel
from svmkit.kernels.dot_product import Linear as Linear
from svmkit.kernels.dot_product import Polynomial as Polynomial
from svmkit.kernels.rbf import RBF as RBF
from svmkit.kernels.strings import SpectrumKernel as SpectrumKernel
from svmkit.kernels.supplied import Custom as Custom
from svmkit.kernels.supplied import Precomputed as Precomputed

KernelLike: TypeAlias = Kernel | str | Callable[[Matrix, Matrix], Matrix] | None

KERNELS: dict[str, type[Kernel]] = {
    kind.name: kind for kind in (Linear, Polynomial, Precomputed, RBF, SpectrumKernel)
}


def as_kernel(kernel: object) -> Kernel | None:
    """A kernel from what is `KernelLike`, checked; None stays None."""
    if kernel is None or isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel)
    if isinstance(kernel, str) and kernel.lower() in ("sigmoid", "tanh"):
        raise DataError(
            "The sigmoid kernel is indefinite, so its problem is not convex and no answer can be "
            'certified. Use kernel="rbf".'
        )
    check_choice("kernel", kernel, [*KERNELS, "poly"])
    return KERNELS.get(str(kernel), Polynomial)()
