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
from svmkit.kernels.learned_sum import LearnedSum as LearnedSum
from svmkit.kernels.low_rank import Basis as Basis
from svmkit.kernels.low_rank import Nystroem as Nystroem
from svmkit.kernels.monomials import Monomials as Monomials
from svmkit.kernels.on_columns import OnColumns as OnColumns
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
        Nystroem,
        Basis,
    )
}
"""The class of each kernel that can be given by its name."""

# The sign in 1e+3 joins nothing, and those within brackets are read later.
_PLUS = re.compile(r"(?<!\de)\+(?![^(]*\))")
_TIMES = re.compile(r"\*(?![^(]*\))")
_ON_COLUMNS = re.compile(r"(.+)\[([^][]*)\]")
_COLUMN_RANGE = re.compile(r"(\d{1,7})(?:-(\d{1,7}))?")
_LOW_RANK = re.compile(r"(nystroem|basis)\(([^()]+)\)")


def as_kernel(kernel: object) -> Kernel | None:
    """Turn what a formulation takes as its `kernel` into a `Kernel`.

    Args:
        kernel: A `Kernel`, None, a function for `Custom`, or a text. A text is a name in `KERNELS`
            or "poly", or sums and products of names, such as "0.5*rbf + linear". In it,
            "rbf[0-2 5]" is on the columns 0, 1, 2 and 5, and "nystroem(laplacian)" and
            "basis(laplacian)" have that base.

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
        return _parse_sum(kernel)
    return _make_named(kernel)


def _parse_sum(text: str) -> Kernel:
    return reduce(Sum, map(_parse_product, _PLUS.split(text)))


def _parse_product(text: str) -> Kernel:
    """From names joined by *, perhaps after a number, as in "0.5*rbf*linear"."""
    words = [word.strip() for word in _TIMES.split(text)]
    try:
        factor = float(words[0]) if len(words) > 1 else None
    except ValueError:
        factor = None
    product = reduce(Product, map(_make_named, words if factor is None else words[1:]))
    return product if factor is None else Multiple(factor, product)


def _parse_columns(text: str) -> list[int]:
    ranges = [_COLUMN_RANGE.fullmatch(word) for word in text.split()]
    spans = [range(int(each[1]), int(each[2] or each[1]) + 1) if each else () for each in ranges]
    if not (spans and all(spans)):
        raise DataError(f"Write columns as positions and ranges, as in rbf[0-2 5], not [{text}].")
    return [column for span in spans for column in span]


def _make_named(kernel: object) -> Kernel:
    if isinstance(kernel, str) and (found := _ON_COLUMNS.fullmatch(kernel)):
        return OnColumns(_make_named(found[1]), _parse_columns(found[2]))
    if isinstance(kernel, str) and (found := _LOW_RANK.fullmatch(kernel)):
        return (Nystroem if found[1] == "nystroem" else Basis)(_parse_sum(found[2]))
    if isinstance(kernel, str) and kernel.lower() in ("sigmoid", "tanh"):
        raise DataError(
            "The sigmoid kernel is indefinite, so its problem is not convex and no answer can be "
            'certified. Use kernel="rbf".'
        )
    check_choice("kernel", kernel, [*KERNELS, "poly"])
    return KERNELS.get(str(kernel), Polynomial)()
