"""The feature space of a polynomial kernel, written out."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import scipy

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import FeatureMap


@dataclass(frozen=True)
class Monomials(FeatureMap):
    """The features whose inner product is `(gamma x·z + coef0) ** degree`.

    `Polynomial.feature_map` returns one, so that a fit can work on the features themselves. It is
    no kernel to fit with. A landmark is a row e of exponents, and its feature is a constant times
    the product of all `x[j] ** e[j]`.

    Args:
        degree: The polynomial's degree.
        gamma: Its gamma, as a number.
        coef0: Its constant, 0 or more.

    Examples:
        >>> import numpy as np
        >>> from svmkit.kernels import Monomials
        >>> features = Monomials(degree=2, gamma=1.0, coef0=0.0)
        >>> features(np.array([[1.0, 3.0]]), features.list_landmarks(2)).round(3)
        array([[1.   , 4.243, 9.   ]])
    """

    degree: int
    gamma: float
    coef0: float
    name = "monomials"

    def count(self, d: int) -> int:
        return math.comb(d + self.degree - (not self.coef0), self.degree)

    def list_landmarks(self, d: int) -> Array:
        # With coef0, a further feature that is constant takes up the rest of the degree.
        factors = combinations_with_replacement(range(d + bool(self.coef0)), self.degree)
        return np.array([np.bincount(each, minlength=d)[:d] for each in factors], np.float64)

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        exponents = as_dense(landmarks)
        rest = self.degree - exponents.sum(axis=1)
        log_multinomial = scipy.special.gammaln(self.degree + 1) - scipy.special.gammaln(rest + 1)
        log_multinomial -= scipy.special.gammaln(exponents + 1).sum(axis=1)
        used = np.flatnonzero(exponents.any(axis=0))
        columns = np.ascontiguousarray(as_dense(X[:, used]).T * math.sqrt(self.gamma))
        with np.errstate(over="ignore", invalid="ignore"):
            constants = np.exp((log_multinomial + scipy.special.xlogy(rest, self.coef0)) / 2)
            values = np.repeat(constants[:, None], X.shape[0], axis=1)
            for column, own in zip(columns, exponents.T[used], strict=True):
                for exponent in np.unique(own[own > 0]):
                    # pow() on a negative base is many times slower.
                    power = np.abs(column) ** exponent
                    values[own == exponent] *= np.copysign(power, column) if exponent % 2 else power
        if not max_abs(values) < np.inf:
            raise DataError(
                "The polynomial kernel overflows on this data. Scale the features, or lower gamma."
            )
        return values.T
