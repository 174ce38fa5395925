"""Kernels for features that are never negative, such as counts and histograms."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import RowError, check_number
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import Kernel
from svmkit.kernels.feature_sums import FeatureSum, decay

# Added to a denominator, it makes 0/0 zero and changes no other term.
_SMALLEST_NORMAL = float(np.finfo(np.float64).tiny)


def _chi_squared_term(x: Array, z: Array) -> Array:
    terms: Array = x - z
    terms *= terms
    terms /= (x + _SMALLEST_NORMAL) + z
    return terms


_chi_squared_distances = FeatureSum(_chi_squared_term)
_intersections = FeatureSum(np.minimum)


class _OnHistograms(Kernel):
    always_semidefinite = ignores_empty_columns = True

    def adapt_to(self, X: Matrix, weight: Array) -> Self:
        if found := _find_negative(X):
            row, column, value = found
            raise RowError(f"X holds {value:g} in row ", row, f", column {column}{self._refusal}")
        return self

    def check_input(self, X: Matrix) -> None:
        # X is a block of the caller's rows, so the row's number would mislead.
        if found := _find_negative(X):
            _, column, value = found
            raise DataError(f"X holds {value:g} in column {column}{self._refusal}")

    @property
    def _refusal(self) -> str:
        return (
            f", but the {self.name} kernel takes no negative features. Give it counts or "
            "histograms, without a scaling that shifts them, or use the laplacian kernel."
        )


@dataclass(frozen=True)
class ChiSquared(_OnHistograms):
    """A kernel for counts and histograms: exp(-gamma Σₖ (xₖ - zₖ)² / (xₖ + zₖ)).

    It is scikit-learn's `chi2_kernel`, and 0/0 counts as 0.

    Args:
        gamma: A positive number.

    Raises:
        DataError: If gamma is out of its range or, when it is used, a feature is negative.

    Examples:
        >>> import numpy as np
        >>> from svmkit.kernels import ChiSquared
        >>> ChiSquared()(np.array([[1.0, 0.0]]), np.array([[3.0, 0.0]])).round(3)
        array([[0.368]])
    """

    gamma: float = 1.0
    name = "chi2"
    strictly_definite = True

    def __post_init__(self) -> None:
        check_number("gamma", self.gamma)

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        self.check_input(X)
        self.check_input(landmarks)
        return decay(_chi_squared_distances(X, landmarks), self.gamma)

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return np.ones(X.shape[0])


@dataclass(frozen=True)
class HistogramIntersection(_OnHistograms):
    """A kernel for counts and histograms: their overlap, Σₖ min(xₖ, zₖ).

    Raises:
        DataError: When it is used, if a feature is negative.

    Examples:
        >>> import numpy as np
        >>> from svmkit.kernels import HistogramIntersection
        >>> HistogramIntersection()(np.array([[1.0, 5.0]]), np.array([[3.0, 2.0]]))
        array([[3.]])
    """

    name = "intersection"

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        self.check_input(X)
        self.check_input(landmarks)
        return _intersections(X, landmarks)

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return np.asarray(X.sum(axis=1, dtype=np.float64)).ravel()


def _find_negative(X: Matrix) -> tuple[int, int, float] | None:
    """The row, column and value of the first negative entry."""
    X = sp.csr_array(X) if sp.issparse(X) else X
    if (X.data if sp.issparse(X) else X).min(initial=0) >= 0:
        return None
    row, column = (int(places[0]) for places in (X < 0).nonzero())
    return row, column, float(X[row, column])
