"""`SVR` and `NuSVR`."""

from dataclasses import dataclass

import numpy as np
import sklearn.svm
from sklearn.base import RegressorMixin

from svmkit import formulations
from svmkit.base.types import Array, Features
from svmkit.formulations import EpsilonSVR, Regularized, SquaredL2Norm
from svmkit.kernels import Kernel
from svmkit.risk.formulation import Formulation
from svmkit.svm.kernel_svm import KernelSVM
from svmkit.svm.losses import WithinTube


class _Regressor(RegressorMixin, KernelSVM):  # type: ignore[misc]
    def predict(self, X: Features) -> Array:
        rows = self._read_rows(X)
        return np.asarray(self.model_.predict(rows))


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(_Regressor):
    """`sklearn.svm.SVR`, fitted as `EpsilonSVR`."""

    C: float = 1.0
    epsilon: float = 0.1
    _peer = sklearn.svm.SVR

    def _state(self, kernel: Kernel | None) -> Formulation:
        if np.isinf(self.C):
            return Regularized(SquaredL2Norm(), WithinTube(self.epsilon), kernel=kernel)
        return EpsilonSVR(self.C, self.epsilon, kernel=kernel)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(_Regressor):
    """`sklearn.svm.NuSVR`, fitted as the formulation of that name."""

    nu: float = 0.5
    C: float = 1.0
    _peer = sklearn.svm.NuSVR

    def _state(self, kernel: Kernel | None) -> Formulation:
        return formulations.NuSVR(self.C, self.nu, kernel=kernel)
