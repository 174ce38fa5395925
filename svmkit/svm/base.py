"""What all the classes share: scikit-learn's checks, and the way to a certified model."""

import warnings
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from inspect import signature
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, compute_class_weight
from sklearn.utils.validation import check_is_fitted

from svmkit.backends.base import Backend
from svmkit.base.errors import DataError, NotCertifiedError, ZeroWeightsWarning
from svmkit.base.types import Array, ClassWeight, Matrix, Targets
from svmkit.fitting.advice.zero_weights import zero_note
from svmkit.fitting.driver import fit_series
from svmkit.fitting.options import GivenData, Options
from svmkit.fitting.rewrites.base import Inputs
from svmkit.model import FittedModel
from svmkit.risk.formulation import Formulation
from svmkit.svm.inputs import refuse_masks, restore_labels, spell_labels

# scikit-learn's tol bounds a gradient, and its default would be a poor gap.
_LARGEST_GAP = 1e-6


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVM(BaseEstimator):  # type: ignore[misc]
    """The fields are the parameters. Those of `_peer` mean what they mean there."""

    tol: float = 1e-3
    verbose: int = False
    max_iter: int = -1
    backend: str | Backend = "auto"
    time_limit: float | None = None

    _peer: ClassVar[type[BaseEstimator]]

    def _check_parameters(self) -> None:
        """Refuse what scikit-learn's class refuses, with the same error."""
        kinds: tuple[Any, Any] = type(self), self._peer
        shared = {name: getattr(self, name) for name in _list_shared_names(*kinds)}
        is_plain = all(isinstance(value, float | int | str | None) for value in shared.values())
        (_check_plain_values if is_plain else _check_values)(kinds[1], **shared)

    def _read_options(self) -> Options:
        """The time limit starts now, and all the fits that `fit` makes share it."""
        return Options.checked(
            self.backend, tol=_LARGEST_GAP, time_limit=self.time_limit, progress=bool(self.verbose)
        )

    def _fit_model(
        self, formulation: Formulation, X: Matrix, y: Array, weight: Array, options: Options
    ) -> FittedModel:
        """As in scikit-learn, a `tol` that cannot be reached is a warning."""
        if self.tol < _LARGEST_GAP:
            tighter = replace(options, tol=float(self.tol))
            try:
                return _fit_quietly(formulation, X, y, weight, tighter)
            except NotCertifiedError:
                if options.deadline.passed:
                    raise
        try:
            model = _fit_quietly(formulation, X, y, weight, options)
        except NotCertifiedError as error:
            if options.deadline.passed:
                raise
            model = self._accept_miss(error)
            warnings.warn(str(error.message.without_mentions()), ConvergenceWarning, stacklevel=2)
            return model
        if self.tol < _LARGEST_GAP:
            warnings.warn(
                f"tol={self.tol:g} could not be certified. The model has a gap "
                f"of {model.certificate.gap:.1e}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return model

    def _accept_miss(self, error: NotCertifiedError) -> FittedModel:
        """The error's model, if this class returns such a one although it is not certified."""
        raise error

    def _keep_model(self, model: FittedModel) -> None:
        names = tuple(getattr(self, "feature_names_in_", ()))
        self._model = model.with_input(columns=names) if names else model

    # Its kind depends on the labels, and callers should not have to cast.
    @property
    def model_(self) -> Any:
        """The svmkit model. It predicts as the estimator does, also once saved or exported."""
        check_is_fitted(self)
        return self._follow_changes()

    def _follow_changes(self) -> FittedModel:
        """The fitted model, with what the caller has changed since and predictions depend on."""
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@cache
def _list_shared_names(kind: type[BaseEstimator], peer: type[BaseEstimator]) -> set[str]:
    """Reading a signature takes a tenth of a small fit's time."""
    return set(kind._get_param_names()) & signature(peer).parameters.keys()


def _check_values(peer: type[BaseEstimator], **values: object) -> None:
    peer(**values)._validate_params()


# That takes a tenth of a small fit's time too, and the folds of a search have the same values.
_check_plain_values = lru_cache(maxsize=256, typed=True)(_check_values)


def _fit_quietly(
    formulation: Formulation, X: Matrix, y: Array, weight: Array, options: Options
) -> FittedModel:
    """scikit-learn does not warn of w = 0 where it finds that too. `advice` still explains it."""

    def fit(targets: Array | None) -> FittedModel:
        return fit_series(formulation, Inputs(GivenData(X, targets, weight)), options)[-1]

    with warnings.catch_warnings(action="ignore", category=ZeroWeightsWarning):
        if formulation.task != "classification":
            return fit(y if formulation.task == "regression" else None)
        classes = np.unique(y[weight > 0])
        try:
            model = fit(spell_labels(y, weight) if len(classes) > 2 else y)
        except NotCertifiedError as error:
            if error.model is not None:
                error.model = restore_labels(error.model, classes)
            raise
    return restore_labels(model, classes)


def warn_of_zero_weights(model: FittedModel) -> None:
    """For the ν forms. LIBSVM stops short of w = 0, and so gives a model that is not constant."""
    if note := zero_note(model):
        warnings.warn(
            f"{note} scikit-learn stops short of this optimum, at a model that depends on its tol.",
            ZeroWeightsWarning,
            stacklevel=3,
        )


def read_weights(sample_weight: Targets | None, n: int) -> Array:
    """A weight for each row. As in scikit-learn, a negative one leaves its row out."""
    if sample_weight is None:
        return np.ones(n)
    refuse_masks(sample_weight=sample_weight)
    given = np.full(n, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weight = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weight.shape != (n,):
        raise DataError(f"sample_weight has the shape {weight.shape}, but X has {n} rows.")
    if not (weight > 0).any():
        raise DataError("Invalid input - all samples have zero or negative weights.")
    return np.asarray(np.maximum(weight, 0.0))


def weigh_labels(class_weight: ClassWeight, classes: Array, y: Array, **weights: Array) -> Array:
    """scikit-learn's `compute_class_weight`, whose checks would slow a small fit without any."""
    if class_weight is None:
        return np.ones(len(classes))
    return np.asarray(compute_class_weight(class_weight, classes=classes, y=y, **weights))


def count_iterations(model: FittedModel) -> Array:
    """The backend's own for each problem. scikit-learn's contract asks for at least 1."""
    return np.array(
        [sum(a.iterations or 0 for a in part.attempts) or 1 for part in model.parts], np.int32
    )


def as_sparse(M: Matrix) -> Matrix:
    """Of the sparse class that scikit-learn is set to return."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sp.csr_array(M) if wants_array else sp.csr_matrix(M)
