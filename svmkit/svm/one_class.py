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
    """`sklearn.svm.OneClassSVM`, fitted as `OneClass`."""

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
        """Positive for an inlier, and negative for an outlier."""
        rows = self._read_rows(X)
        values = self.model_.decision_function(rows)
        # LIBSVM calls a row on the boundary an outlier, and scikit-learn's contract gives an
        # outlier a negative value. This is the least one that shows in `score_samples`.
        return np.asarray(np.where(values == 0, -np.spacing(np.abs(self.offset_)), values))

    def score_samples(self, X: Features) -> Array:
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Features) -> Array:
        """1 for an inlier, and -1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1).astype(np.intp)
