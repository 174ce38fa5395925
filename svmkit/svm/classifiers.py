"""`SVC` and `NuSVC`."""

import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from svmkit.base.errors import DataError, NotCertifiedError
from svmkit.base.types import Array, ClassWeight, Features, Matrix, Targets
from svmkit.fitting.options import Options
from svmkit.formulations import HardMargin, NuSoftMargin, SoftMargin
from svmkit.kernels import Kernel
from svmkit.model import Model, MulticlassModel
from svmkit.model.export.by_class import ByClass, arrange_by_class
from svmkit.risk.formulation import Formulation
from svmkit.svm.base import count_iterations, list_parts, warn_of_zero_weights
from svmkit.svm.kernel_svm import KernelSVM, read_multipliers
from svmkit.svm.pairs import Pairs
from svmkit.svm.probabilities import calibrate

# It means False, which scikit-learn spells "deprecated" from 1.9 on.
_DEFAULT_PROBABILITY: bool | str = sklearn.svm.SVC().probability
# The usual tolerance, taken as absolute since the objective at w = 0 is 0.
_NO_GAIN = 1e-6
_ONE_CLASS_LEFT = "Invalid input - all samples with positive weights belong to the same class"


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(ClassifierMixin, KernelSVM):  # type: ignore[misc]
    probability: bool | str = _DEFAULT_PROBABILITY
    class_weight: ClassWeight = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: int | np.random.RandomState | None = None

    def _weigh_rows(self, weight: Array, codes: Array) -> Array:
        """The weights to fit with, given each row's position among two or more classes."""
        raise NotImplementedError

    def _solve(
        self, formulation: Formulation, X: Matrix, y: Array, weight: Array
    ) -> Model | MulticlassModel:
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise DataError("The number of classes has to be greater than one; got 1 class.")
        # "balanced" counts the rows here, whatever their weights.
        self.class_weight_ = compute_class_weight(self.class_weight, classes=classes, y=y)
        weight = self._weigh_rows(weight, codes)
        model = self._fit_model(formulation, X, y, weight)
        if self._wants_probabilities():
            options = Options.checked(self.backend, progress=bool(self.verbose))
            model = calibrate(model, X, y, weight, options, self.random_state, self._accept_miss)
        self.classes_ = classes[np.bincount(codes, weight) > 0]
        self._pairs = Pairs(model)
        return model

    def _arrange_support(self, y: Array) -> ByClass:
        """LIBSVM's coefficient is α for a pair's first class, and -α for its second."""
        entries = []
        firsts = (first for first, _ in combinations(self.classes_, 2))
        for pair, (first, part) in enumerate(zip(firsts, list_parts(self.model_), strict=True)):
            rows, alpha = read_multipliers(part)
            entries.append(
                (np.where(y[rows] == first, alpha, -alpha), rows, np.full_like(rows, pair))
            )
        values, rows, pairs = map(np.concatenate, zip(*entries, strict=True))
        coefficients = sp.coo_array((values, (rows, pairs)), shape=(len(y), len(entries)))
        vectors = arrange_by_class(coefficients, len(self.classes_))
        return vectors._replace(coefficients=-self._sign * vectors.coefficients)

    @property
    def _sign(self) -> float:
        """With more than two classes, scikit-learn's values are positive for a pair's first."""
        return 1.0 if len(self.classes_) == 2 else -1.0

    @property
    def n_iter_(self) -> Array:
        check_is_fitted(self)
        return count_iterations(self.model_)

    def decision_function(self, X: Features) -> Array:
        """Positive for `classes_[1]`. With more classes, a column for each class or each pair."""
        rows = self._read_rows(X)
        if len(self.classes_) == 2:
            return self._pairs.evaluate(rows).ravel()
        if self.decision_function_shape == "ovo":
            return -self._pairs.evaluate(rows)
        return self._pairs.score_classes(rows)

    def predict(self, X: Features) -> Array:
        """The class with the most votes, whatever `probability` is."""
        check_is_fitted(self)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise DataError("break_ties must be False when decision_function_shape is 'ovo'.")
        if self.break_ties and len(self.classes_) > 2:
            positions = self.decision_function(X).argmax(axis=1)
        else:
            positions = self._pairs.vote(self._read_rows(X))
        return np.asarray(self.classes_[positions])

    @property
    def probA_(self) -> Array:
        """A of each pair. LIBSVM's value v gives its first class the odds exp(-A v - B)."""
        check_is_fitted(self)
        return np.asarray(-self.model_.calibration.slopes if self.model_.calibration else [])

    @property
    def probB_(self) -> Array:
        """B of each pair."""
        check_is_fitted(self)
        return np.array(self.model_.calibration.intercepts if self.model_.calibration else [])

    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    def _check_probability(self) -> bool:
        if not self._wants_probabilities():
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_check_probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Features) -> Array:
        """A column for each class. The largest may not be that of `predict`."""
        rows = self._read_rows(X)
        if self.model_.calibration is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return np.asarray(self.model_.predict_proba(rows))

    @available_if(_check_probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Features) -> Array:
        return np.asarray(np.log(self.predict_proba(X)))


@dataclass(kw_only=True, eq=False, repr=False)
class SVC(_Classifier):
    """`sklearn.svm.SVC`, fitted as `SoftMargin`, or as `HardMargin` if C is infinite."""

    C: float = 1.0
    _peer = sklearn.svm.SVC

    def _state(self, kernel: Kernel | None) -> Formulation:
        return HardMargin(kernel=kernel) if np.isinf(self.C) else SoftMargin(self.C, kernel=kernel)

    def _weigh_rows(self, weight: Array, codes: Array) -> Array:
        weight = weight * self.class_weight_[codes]
        if np.count_nonzero(np.bincount(codes, weight)) < 2:
            raise DataError(f"{_ONE_CLASS_LEFT}.")
        return weight


def _is_settled(part: Model) -> bool:
    certificate = part.certificate
    return certificate.passed or certificate.bound >= -_NO_GAIN


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVC(_Classifier):
    """`sklearn.svm.NuSVC`, fitted as `NuSoftMargin`."""

    nu: float = 0.5
    _peer = sklearn.svm.NuSVC

    def _state(self, kernel: Kernel | None) -> Formulation:
        return NuSoftMargin(self.nu, kernel=kernel)

    def fit(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> Self:
        """As `SVC.fit`, but a ν that is too small for the data gives w = 0 and a warning."""
        super().fit(X, y, sample_weight)
        warn_of_zero_weights(self.model_)
        return self

    def _accept_miss(self, error: NotCertifiedError) -> Model | MulticlassModel:
        """Between a ν whose optimum is w = 0 and one with a margin, no relative gap can be shown.

        A search over ν passes through there, so it gets the best model if the bound is all but 0.
        """
        model: Model | MulticlassModel | None = error.model
        if model is None or not all(map(_is_settled, list_parts(model))):
            raise error
        return model

    def _weigh_rows(self, weight: Array, codes: Array) -> Array:
        if np.count_nonzero(np.bincount(codes, weight)) < 2:
            raise DataError(f"{_ONE_CLASS_LEFT}, so the specified nu is infeasible.")
        if np.ptp(self.class_weight_):
            warnings.warn(
                "class_weight has no effect on NuSVC, here as in scikit-learn: it multiplies C, "
                "which this problem does not have. Pass sample_weight to fit instead.",
                stacklevel=4,
            )
        return weight
