"""Kernels: measures of likeness between rows, with which an SVM learns a curved boundary."""

import re
from collections.abc import Callable
from functools import reduce
from typing import TypeAlias

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.types import Matrix
from svmkit.kernels.base import Kernel as Kernel
from svmkit.kernels.base import Multiple as Multiple
from svmkit.kernels.base import Product as Product
from svmkit.kernels.base import Sum as Sum
from svmkit.kernels.dot_product import Linear as Linear
from svmkit.kernels.dot_product import Polynomial as Polynomial
from svmkit.kernels.histograms import ChiSquared as ChiSquared
from svmkit.kernels.histograms import HistogramIntersection as HistogramIntersection
from svmkit.kernels.laplacian import Laplacian as Laplacian
from svmkit.kernels.monomials import Monomials as Monomials
from svmkit.kernels.rbf import RBF as RBF
from svmkit.kernels.strings import SpectrumKernel as SpectrumKernel
from svmkit.kernels.supplied import Custom as Custom
from svmkit.kernels.supplied import Precomputed as Precomputed

KernelLike: TypeAlias = Kernel | str | Callable[[Matrix, Matrix], Matrix] | None
"""What a formulation takes as its `kernel`. `as_kernel` describes each form."""

KERNELS: dict[str, type[Kernel]] = {
    kind.name: kind
    for kind in (
        Linear,
        Polynomial,
        Precomputed,
        RBF,
        Laplacian,
        ChiSquared,
        HistogramIntersection,
        SpectrumKernel,
    )
}
"""The class of each kernel that can be given by its name."""

# The sign in 1e+3 joins nothing.
_PLUS = re.compile(r"(?<!\de)\+")


def as_kernel(kernel: object) -> Kernel | None:
    """Turn what a formulation takes as its `kernel` into a `Kernel`.

    Args:
        kernel: A `Kernel`, None, a function for `Custom`, or a text. A text is a name in `KERNELS`
            or "poly", or sums and products of names, such as "0.5*rbf + linear".

    Returns:
        The kernel. One that was named has its default parameters, and None stays None.

    Raises:
        DataError: For anything else, and for the sigmoid kernel, whose problem is not convex.

    Examples:
        >>> from svmkit.kernels import as_kernel
        >>> as_kernel("0.5*rbf + linear")
        Sum(left=Multiple(factor=0.5, base=RBF(gamma='scale')), right=Linear())
    """
    if kernel is None or isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel)
    if isinstance(kernel, str) and ("+" in kernel or "*" in kernel):
        return reduce(Sum, map(_parse_product, _PLUS.split(kernel)))
    return _make_named(kernel)


def _parse_product(text: str) -> Kernel:
    """From names joined by *, perhaps after a number, as in "0.5*rbf*linear"."""
    words = [word.strip() for word in text.split("*")]
    try:
        factor = float(words[0]) if len(words) > 1 else None
    except ValueError:
        factor = None
    product = reduce(Product, map(_make_named, words if factor is None else words[1:]))
    return product if factor is None else Multiple(factor, product)


def _make_named(kernel: object) -> Kernel:
    if isinstance(kernel, str) and kernel.lower() in ("sigmoid", "tanh"):
        raise DataError(
            "The sigmoid kernel is indefinite, so its problem is not convex and no answer can be "
            'certified. Use kernel="rbf".'
        )
    check_choice("kernel", kernel, [*KERNELS, "poly"])
    return KERNELS.get(str(kernel), Polynomial)()
