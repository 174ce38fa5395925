"""`SVC` and `NuSVC`."""

import warnings
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import sklearn.svm
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError, NotCertifiedError
from svmkit.base.types import EPS, Array, ClassWeight, Features, Matrix, Targets
from svmkit.fitting.options import Options
from svmkit.formulations import HardMargin, NuSoftMargin, SoftMargin
from svmkit.kernels import Kernel
from svmkit.model import FittedModel, Model
from svmkit.model.decisions import Labelling
from svmkit.model.export.by_class import ByClass, arrange_entries
from svmkit.model.scheme import OneVsOne
from svmkit.risk.formulation import Formulation
from svmkit.svm.base import count_iterations, warn_of_zero_weights, weigh_labels
from svmkit.svm.inputs import UnmaskedScoreMixin, read_classes
from svmkit.svm.kernel_svm import KernelSVM, read_multipliers
from svmkit.svm.probabilities import calibrate

# It means False, which scikit-learn spells "deprecated" from 1.9 on, until 1.11 drops it.
_DEFAULT_PROBABILITY: bool | str = getattr(sklearn.svm.SVC(), "probability", False)
# The usual tolerance, taken as absolute since the objective at w = 0 is 0.
_NO_GAIN = 1e-6
# A fit takes its offset from margins at ±1, so one this small is the rounding of 0.
_OFFSET_ROUNDING = 16 * EPS
_ONE_CLASS_LEFT = "Invalid input - all samples with positive weights belong to the same class"


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(UnmaskedScoreMixin, ClassifierMixin, KernelSVM):  # type: ignore[misc]
    probability: bool | str = _DEFAULT_PROBABILITY
    class_weight: ClassWeight = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: int | np.random.RandomState | None = None

    # With metadata routing, the groups of a search reach the calibration too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("probability", self.probability, (True, False, _DEFAULT_PROBABILITY))

    def _weigh_rows(self, weight: Array, codes: Array) -> Array:
        """The weights to fit with, given each row's position among two or more classes."""
        raise NotImplementedError

    def fit(
        self,
        X: Features,
        y: Targets,
        sample_weight: Targets | None = None,
        *,
        groups: Targets | None = None,
    ) -> Self:
        """As `SVR.fit`. With `probability`, rows with one label in `groups` stay in one fold."""
        return self._fit(X, y, sample_weight, groups)

    def _solve(
        self,
        formulation: Formulation,
        X: Matrix,
        y: Array,
        weight: Array,
        groups: Targets | None,
        options: Options,
    ) -> FittedModel:
        classes, codes = read_classes(y)
        if len(classes) < 2:
            raise DataError("The number of classes has to be greater than one; got 1 class.")
        # "balanced" counts the rows here, whatever their weights.
        self.class_weight_ = weigh_labels(self.class_weight, classes, y)
        weight = self._weigh_rows(weight, codes)
        model = self._fit_model(formulation, X, y, weight, options)
        if self._wants_probabilities():
            model = calibrate(
                model, X, y, weight, groups, options, self.random_state, self._accept_miss
            )
        self.classes_ = classes[np.bincount(codes, weight) > 0]
        return replace(model.map_parts(_round_offset), labelling=self._labelling)

    @property
    def _labelling(self) -> Labelling:
        return "svc-break-ties" if self.break_ties and len(self.classes_) > 2 else "svc"

    def _follow_changes(self) -> FittedModel:
        """As in scikit-learn, `break_ties` may be set after the fit."""
        if self._model.labelling == self._labelling:
            return self._model
        return replace(self._model, labelling=self._labelling)

    def _arrange_support(self, y: Array) -> ByClass:
        """LIBSVM's coefficient is α for a pair's first class, and -α for its second."""
        rows, alpha, pairs = read_multipliers(self._model)
        firsts = self.classes_[OneVsOne(len(self.classes_)).sides[0]]
        values = np.where(y[rows] == firsts[pairs], alpha, -alpha)
        vectors = arrange_entries(rows, pairs, values, len(self.classes_))
        return vectors._replace(coefficients=-self._sign * vectors.coefficients)

    @property
    def _sign(self) -> float:
        """With more than two classes, scikit-learn's values are positive for a pair's first."""
        return 1.0 if len(self.classes_) == 2 else -1.0

    @property
    def n_iter_(self) -> Array:
        """The backend's own count of iterations for each pair of classes, at least 1."""
        check_is_fitted(self)
        return count_iterations(self.model_)

    def decision_function(self, X: Features) -> Array:
        """Positive for `classes_[1]`. With more classes, a column for each class or each pair."""
        rows = self._read_rows(X)
        if len(self.classes_) > 2 and self.decision_function_shape == "ovo":
            return -self._model.evaluate_functions(rows)
        return np.asarray(self._model.decision_function(rows))

    def predict(self, X: Features) -> Array:
        """The class with the most votes, whatever `probability` is."""
        check_is_fitted(self)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise DataError("break_ties must be False when decision_function_shape is 'ovo'.")
        return np.asarray(self.model_.predict(self._read_rows(X)))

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
        """With `probability`: each row's probabilities, with a column for each of `classes_`.

        The largest may not be that of `predict`.
        """
        rows = self._read_rows(X)
        if self.model_.calibration is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return np.asarray(self.model_.predict_proba(rows))

    @available_if(_check_probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Features) -> Array:
        """The logarithms of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))


def _round_offset(model: Model) -> Model:
    """Far from all support vectors the offset alone decides, and on symmetric data it is 0."""
    if abs(float(model.function.offset)) >= _OFFSET_ROUNDING:
        return model
    return replace(model, function=replace(model.function, offset=0.0))


@dataclass(kw_only=True, eq=False, repr=False)
class SVC(_Classifier):
    """A replacement for `sklearn.svm.SVC`, the usual SVM classifier, with certified answers.

    It is fitted as `SoftMargin`. Below, the training data has d features and K classes, which make
    P = K(K - 1)/2 pairs, and the model has S support vectors.

    Args:
        C: The positive cost of errors. If it is infinite, `HardMargin` is fitted.
        kernel: "rbf", "linear", "poly", "precomputed", or a function that returns the kernel's
            matrix. "sigmoid" is refused, since its problem is not convex.
        degree: The degree of the "poly" kernel.
        gamma: The factor in the "rbf" and "poly" kernels: a number, "auto" for 1/d, or "scale" for
            1/(d · the variance of all entries of X).
        coef0: The constant of the "poly" kernel.
        probability: Whether to calibrate `predict_proba`, on five folds. By default it is off.
        class_weight: A dict from labels to factors on C, or "balanced".
        decision_function_shape: With more than two classes, "ovr" gives a score for each class, and
            "ovo" one for each pair.
        break_ties: Whether the scores decide between classes with equal votes. If not, the first
            class wins.
        random_state: Draws the folds for `probability`. With None they are the same each time.
        tol: The relative gap to certify, if that is below 1e-6; otherwise the gap is 1e-6. If a
            smaller one cannot be certified, the fit gives a `ConvergenceWarning`.
        verbose: Whether to show progress.
        backend: As in `svmkit.fit`.
        time_limit: Seconds for all of `fit`, which then raises `NotCertifiedError`, or None for no
            limit.
        shrinking: Has no effect.
        cache_size: Has no effect.
        max_iter: Has no effect; use `time_limit`.

    Attributes:
        model_: The svmkit model, which has the `certificate` and can be saved.
        classes_: The sorted labels, of shape (K,).
        class_weight_: The factor of each class, of shape (K,).
        support_: The row numbers of the support vectors, of shape (S,), class by class.
        support_vectors_: Those rows, of shape (S, d). It is empty for a precomputed or callable
            kernel.
        n_support_: How many each class has, of shape (K,).
        dual_coef_: Their signed multipliers, of shape (K - 1, S), in scikit-learn's layout.
        intercept_: The intercepts, of shape (P,).
        shape_fit_: The shape of the training data.
        fit_status_: 0 if the model is certified, and otherwise 1.

    Examples:
        >>> from svmkit.svm import SVC
        >>> svc = SVC(kernel="linear").fit([[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> svc.coef_.round(3), svc.support_.tolist(), svc.model_.certificate.passed
        (array([[1.]]), [1, 2], True)
    """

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
    """A replacement for `sklearn.svm.NuSVC`, whose parameter bounds the share of margin errors.

    It is fitted as `NuSoftMargin`, and has the methods and attributes of `SVC`.

    Args:
        nu: In (0, 1]. At most this share of the rows lies inside the margin, and at least this
            share are support vectors.
        kernel: As in `SVC`.
        degree: As in `SVC`.
        gamma: As in `SVC`.
        coef0: As in `SVC`.
        probability: As in `SVC`.
        class_weight: Has no effect, as in scikit-learn, and gives a warning. Pass `sample_weight`
            to `fit`.
        decision_function_shape: As in `SVC`.
        break_ties: As in `SVC`.
        random_state: As in `SVC`.
        tol: As in `SVC`.
        verbose: As in `SVC`.
        backend: As in `SVC`.
        time_limit: As in `SVC`.
        shrinking: As in `SVC`.
        cache_size: As in `SVC`.
        max_iter: As in `SVC`.

    Examples:
        >>> from svmkit.svm import NuSVC
        >>> NuSVC(nu=0.5).fit([[0], [1], [3], [4]], [0, 0, 1, 1]).predict([[0.5], [3.5]])
        array([0, 1])
    """

    nu: float = 0.5
    _peer = sklearn.svm.NuSVC

    def _state(self, kernel: Kernel | None) -> Formulation:
        return NuSoftMargin(self.nu, kernel=kernel)

    def fit(
        self,
        X: Features,
        y: Targets,
        sample_weight: Targets | None = None,
        *,
        groups: Targets | None = None,
    ) -> Self:
        """As `SVC.fit`, but a ν that is too small for the data gives w = 0 and a warning."""
        super().fit(X, y, sample_weight, groups=groups)
        warn_of_zero_weights(self.model_)
        return self

    def _accept_miss(self, error: NotCertifiedError) -> FittedModel:
        """Between a ν whose optimum is w = 0 and one with a margin, no relative gap can be shown.

        A search over ν passes through there, so it gets the best model if the bound is all but 0.
        """
        model: FittedModel | None = error.model
        if model is None or not all(map(_is_settled, model.parts)):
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
