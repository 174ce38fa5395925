"""Kernels that depend on x·z."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmkit.base.checks import check_number, check_whole_number
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import LARGEST_RATIO, Kernel
from svmkit.kernels.geometry import check_gamma, choose_gamma, products, read_gamma, squared_lengths
from svmkit.kernels.monomials import Monomials

# Features commonly differ by this much, so it counts as resolved at any degree.
_ORDINARY_RATIO = 100


@dataclass(frozen=True)
class Linear(Kernel):
    """The kernel x·z. The model is the one without a kernel, and has `w`.

    Examples:
        >>> import numpy as np
        >>> from svmkit.kernels import Linear
        >>> Linear()(np.array([[1.0, 2.0]]), np.array([[3.0, 4.0]]))
        array([[11.]])
    """

    name = "linear"
    rotation_invariant = True
    always_semidefinite = True

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return products(X, landmarks)

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return squared_lengths(X)

    def value_cost(self, X: Matrix) -> float:
        # A product goes through w, and computes no values.
        return 0.0

    def apply(self, X: Matrix, landmarks: Matrix, coefficients: Array) -> Array:
        return np.asarray(X @ (landmarks.T @ coefficients))


@dataclass(frozen=True)
class Polynomial(Kernel):
    """The kernel `(gamma x·z + coef0) ** degree`.

    Args:
        degree: A whole number, 1 or more.
        gamma: A positive number, or "scale" or "auto" as for `RBF`.
        coef0: The constant. A positive one brings in the terms of every lower degree.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import numpy as np
        >>> from svmkit.kernels import Polynomial
        >>> Polynomial(degree=2, gamma=1.0, coef0=1.0)(np.array([[2.0]]), np.array([[3.0]]))
        array([[49.]])
    """

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    name = "polynomial"
    rotation_invariant = True

    def __post_init__(self) -> None:
        check_whole_number("degree", self.degree, least=1)
        check_gamma(self.gamma)
        check_number("coef0", self.coef0, low=-np.inf)

    @property
    def always_semidefinite(self) -> bool:
        return self.coef0 >= 0

    def resolves(self, ratio: float) -> bool:
        return bool(ratio <= max(LARGEST_RATIO ** (1 / self.degree), _ORDINARY_RATIO))

    def adapt_to(self, X: Matrix, weight: Array) -> Self:
        return replace(self, gamma=choose_gamma(self.gamma, X, weight))

    def feature_map(self) -> Monomials | None:
        # A subclass may have other values.
        if self.coef0 < 0 or type(self) is not Polynomial:
            return None
        return Monomials(self.degree, float(self.gamma), self.coef0)

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return self._raise_to_degree(read_gamma(self.gamma, X) * products(X, landmarks))

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        if type(self) is not Polynomial:
            return super().diagonal(X, landmarks)
        return self._raise_to_degree(read_gamma(self.gamma, X) * squared_lengths(X))

    def _raise_to_degree(self, scaled_products: Array) -> Array:
        base = scaled_products + self.coef0
        with np.errstate(over="ignore"):
            # pow() on a negative base is many times slower.
            K: Array = np.abs(base) ** self.degree
        if not max_abs(K) < np.inf:
            raise DataError(f"{self} overflows on this data. Scale the features, or lower gamma.")
        return np.copysign(K, base, out=K) if self.degree % 2 else K
