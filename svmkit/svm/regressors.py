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
from svmkit.svm.inputs import UnmaskedScoreMixin
from svmkit.svm.kernel_svm import KernelSVM
from svmkit.svm.losses import WithinTube


class _Regressor(UnmaskedScoreMixin, RegressorMixin, KernelSVM):  # type: ignore[misc]
    def predict(self, X: Features) -> Array:
        """The predicted target of each of the m rows of X, in shape (m,)."""
        rows = self._read_rows(X)
        return np.asarray(self.model_.predict(rows))


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(_Regressor):
    """A replacement for `sklearn.svm.SVR`, support vector regression, with certified answers.

    It is fitted as `EpsilonSVR`. It has the attributes of `SVC` that do not concern classes, for
    one function.

    Args:
        C: The positive cost of errors. If it is infinite, no error may exceed `epsilon`.
        epsilon: The largest error that costs nothing, in the units of y.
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

    Examples:
        >>> from svmkit.svm import SVR
        >>> SVR(kernel="linear", C=10).fit([[0], [1], [2]], [1.0, 3.0, 5.0]).coef_.round(3)
        array([[1.9]])
    """

    C: float = 1.0
    epsilon: float = 0.1
    _peer = sklearn.svm.SVR

    def _state(self, kernel: Kernel | None) -> Formulation:
        if np.isinf(self.C):
            return Regularized(SquaredL2Norm(), WithinTube(self.epsilon), kernel=kernel)
        return EpsilonSVR(self.C, self.epsilon, kernel=kernel)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(_Regressor):
    """A replacement for `sklearn.svm.NuSVR`, a regression that chooses its own epsilon.

    It is fitted as the formulation `NuSVR`, and has the methods and attributes of `SVR`.

    Args:
        nu: In (0, 1]. At most this share of the rows has an error above epsilon, and at least this
            share are support vectors.
        C: The positive cost of errors.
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

    Examples:
        >>> from svmkit.svm import NuSVR
        >>> NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [1.0, 3.0, 5.0]).coef_.round(3)
        array([[2.]])
    """

    nu: float = 0.5
    C: float = 1.0
    _peer = sklearn.svm.NuSVR

    def _state(self, kernel: Kernel | None) -> Formulation:
        return formulations.NuSVR(self.C, self.nu, kernel=kernel)
