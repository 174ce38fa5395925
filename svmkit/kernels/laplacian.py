"""The Laplacian kernel."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmkit.base.types import Array, Matrix
from svmkit.kernels.base import Kernel
from svmkit.kernels.feature_sums import FeatureSum, decay
from svmkit.kernels.geometry import check_gamma, choose_gamma, read_gamma


def _measure_dense(X: Array, Z: Array, out: Array) -> None:
    # Imported here, since it is slow to load and few fits need it.
    from scipy.spatial.distance import cdist

    cdist(X, Z, "cityblock", out=out)


_l1_distances = FeatureSum(lambda x, z: np.abs(x - z), _measure_dense)


@dataclass(frozen=True)
class Laplacian(Kernel):
    """The kernel exp(-gamma ‖x - z‖₁).

    Args:
        gamma: A positive number, or "scale" or "auto" as for `RBF`. The default is 1/d, as in
            scikit-learn's `laplacian_kernel`.

    Raises:
        DataError: If a parameter is out of its range.

    Examples:
        >>> import numpy as np
        >>> from svmkit.kernels import Laplacian
        >>> Laplacian(gamma=0.5)(np.array([[0.0, 0.0]]), np.array([[1.0, 1.0]])).round(3)
        array([[0.368]])
    """

    gamma: float | str = "auto"
    name = "laplacian"
    always_semidefinite = shift_invariant = strictly_definite = ignores_empty_columns = True

    def __post_init__(self) -> None:
        check_gamma(self.gamma)

    def adapt_to(self, X: Matrix, weight: Array) -> Self:
        return replace(self, gamma=choose_gamma(self.gamma, X, weight))

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return decay(_l1_distances(X, landmarks), read_gamma(self.gamma, X))

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return np.ones(X.shape[0])
