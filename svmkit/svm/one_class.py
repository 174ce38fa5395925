"""`OneClassSVM`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import sklearn.svm
from sklearn.base import OutlierMixin
from sklearn.utils.validation import _num_samples

from svmkit.base.types import Array, Features, Targets
from svmkit.formulations import OneClass
from svmkit.kernels import Kernel
from svmkit.risk.formulation import Formulation
from svmkit.svm.base import warn_of_zero_weights
from svmkit.svm.kernel_svm import KernelSVM


@dataclass(kw_only=True, eq=False, repr=False)
class OneClassSVM(OutlierMixin, KernelSVM):  # type: ignore[misc]
    """A replacement for `sklearn.svm.OneClassSVM`, which finds outliers without labels.

    It is fitted as `OneClass`, and has the attributes of `SVR`.

    Args:
        nu: In (0, 1]. At most this share of the training rows lies outside the boundary. Unlike
            in scikit-learn, a row on the boundary is an inlier.
        kernel: As in `SVC`.
        degree: As in `SVC`.
        gamma: As in `SVC`.
        coef0: As in `SVC`.
        tol: As in `SVC`.
        verbose: As in `SVC`.
        backend: As in `SVC`.
        time_limit: As in `SVC`.
        shrinking: As in `SVC`.
        cache_size: As in `SVC`.
        max_iter: As in `SVC`.

    Attributes:
        offset_: `score_samples` minus `decision_function`, of shape (1,).

    Examples:
        >>> from svmkit.svm import OneClassSVM
        >>> OneClassSVM(nu=0.5, gamma=0.1).fit([[0], [1], [2], [3]]).predict([[1.5], [9]])
        array([ 1, -1])
    """

    nu: float = 0.5
    _peer = sklearn.svm.OneClassSVM

    def _state(self, kernel: Kernel | None) -> Formulation:
        return OneClass(self.nu, kernel=kernel)

    def fit(
        self, X: Features, y: Targets | None = None, sample_weight: Targets | None = None
    ) -> Self:
        """Fit `model_`, a certified svmkit model. y is ignored."""
        super().fit(X, np.ones(_num_samples(X)), sample_weight)
        self.offset_ = -self.intercept_
        warn_of_zero_weights(self.model_)
        return self

    def decision_function(self, X: Features) -> Array:
        """Negative for an outlier. It is 0 on the boundary, and within rounding of it."""
        rows = self._read_rows(X)
        return np.asarray(self.model_.decision_function(rows))

    def score_samples(self, X: Features) -> Array:
        """Each row's score before `offset_` is taken off. A lower one is more unusual."""
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Features) -> Array:
        """1 for an inlier, and -1 for an outlier."""
        rows = self._read_rows(X)
        return np.asarray(self.model_.predict(rows))
