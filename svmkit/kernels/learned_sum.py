"""A sum of kernels whose weights a fit learns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmkit.base.checks import check_number, use_python_numbers
from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import Combination, Kernel, Multiple, Sum


@dataclass(frozen=True)
class LearnedSum(Combination):
    """Σ dₘKₘ, with weights d ≥ 0 and ‖d‖ₚ ≤ 1 that are learned with the model.

    It suits `SoftMargin` and the other formulations with the penalty ½‖w‖² and a QP dual. The
    problem is convex, and `model.values["kernel_weights"]` is d. A kernel with larger values is
    favoured, so give them like sizes.

    Kloft, Brefeld, Sonnenburg and Zien, "lp-norm multiple kernel learning" (2011).

    Args:
        kernels: A list of kernels.
        p: 1 or more, or infinite. With 1, most weights tend to be 0. A larger p evens them out.

    Raises:
        DataError: If `kernels` is empty or holds anything but plain kernels, or p is below 1.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> from svmkit.kernels import LearnedSum, Linear, OnColumns
        >>> kernel = LearnedSum([OnColumns(Linear(), [0]), OnColumns(Linear(), [1])])
        >>> X, y = [[0, 1], [1, 0], [3, 1], [4, 0]], [0, 0, 1, 1]
        >>> svmkit.fit(SoftMargin(kernel=kernel), X, y).values["kernel_weights"].round(3)
        array([1., 0.])
    """

    kernels: Sequence[Kernel]
    p: float = 1.0
    name = "learned-sum"

    def __post_init__(self) -> None:
        use_python_numbers(self)
        if isinstance(self.kernels, str) or not np.iterable(self.kernels):
            raise DataError(f"LearnedSum takes a list of kernels, not {self.kernels!r:.60}.")
        object.__setattr__(self, "kernels", tuple(self.kernels))
        if not self.kernels:
            raise DataError("LearnedSum needs at least one kernel.")
        if self.p != math.inf:
            check_number("p, unless infinite,", self.p, low=1.0, closed=True)
        super().__post_init__()
        if any(each.draws_landmarks for each in self.kernels):
            raise DataError("LearnedSum takes no low-rank kernel, such as Nystroem or Basis.")

    @property
    def _parts(self) -> list[Kernel]:
        return list(self.kernels)

    def _map_parts(self, change: Callable[[Kernel], Kernel]) -> Self:
        return replace(self, kernels=tuple(map(change, self.kernels)))

    @property
    def unknown_weights(self) -> tuple[int, float]:
        return len(self.kernels), float(self.p)

    def with_weights(self, weights: Array) -> Kernel:
        pairs = zip(weights.tolist(), self.kernels, strict=True)
        return _add([each if d == 1 else Multiple(d, each) for d, each in pairs if d > 0])

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        raise UnsupportedProblemError(
            "LearnedSum has no values until a fit has learned its weights. The fitted kernel is "
            "model.function.kernel."
        )


def _add(terms: list[Kernel]) -> Kernel:
    """In halves, so that hundreds of terms do not nest hundreds deep."""
    half = len(terms) // 2
    return Sum(_add(terms[:half]), _add(terms[half:])) if half else terms[0]
