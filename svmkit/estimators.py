"""Any formulation and backend as a scikit-learn estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from inspect import getattr_static
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmkit.backends.base import Backend
from svmkit.base.arrays import as_array, check_real
from svmkit.base.errors import DataError
from svmkit.base.types import TINY, Array, ClassWeight, Features, Targets
from svmkit.data.dask.collections import is_distributed
from svmkit.data.frames import as_pandas, check_column_types, is_pandas
from svmkit.data.given.features import check_container, check_unmasked
from svmkit.data.given.side import SideLike
from svmkit.data.given.targets import Task, as_given
from svmkit.fitting.api import fit
from svmkit.fitting.options import Reduce, SchemeName
from svmkit.fitting.rewrites.objects import reads_objects
from svmkit.formulations.epsilon_svr import EpsilonSVR
from svmkit.formulations.soft_margin import SoftMargin
from svmkit.kernels.supplied import has_precomputed_kernel
from svmkit.risk.formulation import Formulation, adapt_to_labels, check_formulation, task_of
from svmkit.risk.parameters import list_parameters, with_parameters
from svmkit.risk.program import list_side_names

if TYPE_CHECKING:
    from pandas import Series

_PREFIX = "formulation__"


@contextmanager
def undoing_failed_fit(estimator: BaseEstimator) -> Iterator[None]:
    """scikit-learn's checks note the new columns at once, which would not suit the old model."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


@dataclass(eq=False, repr=False)
class _SVM(BaseEstimator):  # type: ignore[misc]
    """Every parameter but `formulation` is the argument of `svmkit.fit` with that name."""

    formulation: Formulation | None = None
    backend: str | Backend = "auto"
    _: KW_ONLY
    tol: float = 1e-6
    time_limit: float | None = None
    reduce: Reduce = "auto"
    progress: bool | None = False

    _default: ClassVar[Formulation]
    _task: ClassVar[Task]
    # With metadata routing, the groups of a search reach the estimator's own folds too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    @property
    def _formulation(self) -> Formulation:
        return self._default if self.formulation is None else self.formulation

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """With `deep`, also the formulation's, such as `formulation__kernel__gamma`."""
        params: dict[str, object] = super().get_params(deep)
        nested = list_parameters(self._formulation) if deep else {}
        return params | {_PREFIX + key: value for key, value in nested.items()}

    def set_params(self, **params: object) -> Self:
        """A formulation is frozen, so a change to one of its parameters replaces it."""
        own = {key: value for key, value in params.items() if not key.startswith(_PREFIX)}
        nested = {key.removeprefix(_PREFIX): params[key] for key in params if key not in own}
        if nested:
            base = own.get("formulation", self.formulation)
            own["formulation"] = with_parameters(self._default if base is None else base, nested)
        super().set_params(**own)
        return self

    def fit(
        self,
        X: Features,
        y: Targets,
        sample_weight: Targets | None = None,
        *,
        side: SideLike = None,
        groups: Targets | None = None,
        **named_side: object,
    ) -> Self:
        """Fit `model_`, a certified svmkit model. A fit that fails leaves the estimator as it was.

        Args:
            X: The rows, of shape (n, d).
            y: The labels or targets, of shape (n,). They are paired with the rows by position.
            sample_weight: As in `svmkit.fit`.
            side: As in `svmkit.fit`.
            groups: As in `svmkit.fit`, unless the formulation takes side data of this name and
                `side` does not have it.
            **named_side: Side data by its own name. scikit-learn's searches need this form, since
                they cut an array to each fold but not a dict.

        Returns:
            The estimator.

        Raises:
            ValueError: If scikit-learn's checks refuse the data, or the formulation is for another
                task.
            SvmkitError: As `svmkit.fit` does.
        """
        formulation = self._formulation
        check_formulation(formulation)
        if (task := task_of(formulation)) != self._task:
            raise DataError(
                f"{type(self).__name__} needs a formulation for {self._task}, such as "
                f"{self._default!r}, but {formulation!r} is for {task}."
            )
        if unknown := named_side.keys() - list_side_names(formulation):
            raise TypeError(f"fit() got an unexpected keyword argument {min(unknown)!r}")
        if groups is not None and "groups" in {*list_side_names(formulation)} - {*(side or ())}:
            named_side["groups"], groups = groups, None
        if named_side:
            side = {**(side or {}), **named_side}
        formulation = adapt_to_labels(formulation, y)
        y, sample_weight, groups = map(_drop_index, (y, sample_weight, groups))
        # scikit-learn's checks would gather Dask data on this machine.
        lazy = is_distributed(X)
        with undoing_failed_fit(self):
            if reads_objects([formulation], X):
                # Objects have no features to count or to name.
                for name in vars(self).keys() & {"n_features_in_", "feature_names_in_"}:
                    delattr(self, name)
            elif not lazy:
                X, y = self._validate_training_data(X, y)
            options = super().get_params(deep=False) | {"formulation": formulation}
            self.model_ = fit(
                X=X, y=y, sample_weight=sample_weight, side=side, groups=groups, **options
            )
        if lazy:
            self._note_columns(self.model_.schema.n_features, self.model_.schema.columns)
        elif hasattr(self, "feature_names_in_"):
            # The checks left an array, but a saved model must still match a frame by its names.
            self.model_ = self.model_.with_input(columns=tuple(self.feature_names_in_))
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """The formulation needs its side data, so that is requested by default."""
        request = super().get_metadata_routing()
        for name in list_side_names(self._formulation):
            if name not in request.fit.requests:
                request.fit.add_request(param=name, alias=True)
        return request

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        # scikit-learn makes this method for each class, with the names in the signature of `fit`.
        # Those of side data depend on the formulation, which a search may yet replace.
        getattr_static(cls, "set_fit_request").validate_keys = False

    def _validate_training_data(self, X: Features, y: Targets) -> tuple[Features, Targets]:
        _check_before_cast(X)
        if _needs_own_checks(y):
            return validate_data(self, as_pandas(X), accept_sparse="csr"), y
        numeric = self._task == "regression"
        X, y = validate_data(self, as_pandas(X), y, accept_sparse="csr", y_numeric=numeric)
        if not numeric:
            check_classification_targets(y)
        return X, y

    def predict(self, X: Features) -> Array:
        """The label or target of each of the m rows of X, in shape (m,)."""
        X = self._validate_features(X)
        predicted: Array = self.model_.predict(X)
        return predicted

    @property
    def intercept_(self) -> Array:
        """b, with an entry for each fitted function."""
        check_is_fitted(self)
        return np.atleast_1d(self.model_.b)

    @property
    def support_(self) -> Array:
        """The numbers of the support vectors among the training rows, in increasing order."""
        check_is_fitted(self)
        support: Array = self.model_.support
        return support

    def _score(self, X: Features, y: Targets, sample_weight: Targets | None) -> float:
        X = self._validate_features(X)
        return float(self.model_.score(X, _drop_index(y), _drop_index(sample_weight)))

    def _note_columns(self, count: int, names: tuple[str, ...] | None) -> None:
        self.n_features_in_ = count
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _validate_features(self, X: Features) -> Features:
        check_is_fitted(self)
        if self.model_.schema.takes_objects:
            return X
        if not is_distributed(X):
            _check_before_cast(X)
            return validate_data(self, as_pandas(X), accept_sparse="csr", reset=False)
        # The model may have been fitted on a bare array, and then cannot compare names itself.
        names = list(getattr(self, "feature_names_in_", ()))
        given = list(getattr(X, "columns", names))
        if names and list(map(str, given)) != names:
            raise DataError(f"X has the columns {given}, but was fitted on {names}.")
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        # Tells cross-validation to cut the columns of a kernel matrix along with its rows.
        tags.input_tags.pairwise = has_precomputed_kernel(self.formulation)
        return tags


def _drop_index(values: Targets | None) -> Targets | None:
    """y or the weights without an index, since scikit-learn pairs rows by position alone."""
    if not is_distributed(values):
        return values if values is None or sp.issparse(values) else as_given(values)
    if not is_pandas(values):
        return values
    # It stays a frame, to share the shuffles of X.
    series: Series = values
    blank: Targets = series.clear_divisions().map_partitions(_with_blank_index)
    return blank


def _with_blank_index(rows: "Series") -> "Series":
    return rows.set_axis(np.zeros(len(rows), dtype=np.int64))


def _needs_own_checks(y: Targets) -> bool:
    """Whether scikit-learn would drop the mask of y, or cast or refuse its values."""
    return isinstance(y, np.ndarray) and (np.ma.is_masked(y) or y.dtype.kind in "OSmM")


def _check_before_cast(X: Features) -> None:
    """Refuse what scikit-learn would silently cast to numbers: masks, categories and times."""
    check_container(X)
    X = as_pandas(X)
    if is_pandas(X) and X.ndim == 2:
        check_column_types(X.columns, X.dtypes)
        X = X.loc[:, (X.dtypes == np.dtype(object)).to_numpy()]
    if sp.issparse(X):
        return
    array = as_array(X)
    check_unmasked(array)
    # Complex numbers are left to scikit-learn, whose contract fixes that message.
    if array.dtype.kind != "c":
        check_real("X", array)


@dataclass(kw_only=True, eq=False, repr=False)
class SVMClassifier(ClassifierMixin, _SVM):  # type: ignore[misc]
    """Any formulation and backend as a scikit-learn classifier, for pipelines and searches.

    The formulation's parameters are nested ones, such as `formulation__C`.

    Args:
        formulation: A formulation for classes, or a `Tuned` one. None means `SoftMargin()`.
        backend: As in `svmkit.fit`.
        tol: As in `svmkit.fit`.
        time_limit: As in `svmkit.fit`.
        class_weight: As in `svmkit.fit`.
        probability: As in `svmkit.fit`.
        reduce: As in `svmkit.fit`.
        multiclass: As in `svmkit.fit`.
        n_jobs: As in `svmkit.fit`.
        progress: As in `svmkit.fit`, but off by default.

    Attributes:
        model_: The fitted svmkit model, with its `certificate`.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import L1SoftMargin
        >>> classifier = svmkit.SVMClassifier(L1SoftMargin()).set_params(formulation__C=10)
        >>> classifier.fit([[0], [4]], ["a", "b"]).coef_.round(3)
        array([[0.5]])
        >>> classifier.predict([[3]]).tolist()
        ['b']
    """

    class_weight: ClassWeight = None
    probability: bool = False
    multiclass: SchemeName = "ovo"
    n_jobs: int | None = None

    _default = SoftMargin()
    _task = "classification"

    def decision_function(self, X: Features) -> Array:
        """Positive for `classes_[1]`; with more than two classes, one column for each.

        scikit-learn requires these to agree with `predict`. So with `probability` they are the
        log-odds, or the logarithms of the probabilities, and `model_` has the SVM's own values.
        """
        X = self._validate_features(X)
        if self.model_.calibration is None:
            scores: Array = self.model_.decision_function(X)
            return scores
        logs: Array = np.log(self.model_.predict_proba(X) + TINY)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def _has_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("Probabilities need probability=True.")
        return True

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Features) -> Array:
        """With `probability`: each row's probabilities, with a column for each of `classes_`."""
        X = self._validate_features(X)
        probabilities: Array = self.model_.predict_proba(X)
        return probabilities

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Features) -> Array:
        """The logarithms of `predict_proba`."""
        logs: Array = np.log(self.predict_proba(X) + TINY)
        return logs

    def score(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> float:
        """The share of the rows of X, by weight, whose label in y is predicted."""
        return self._score(X, y, sample_weight)

    @property
    def classes_(self) -> Array:
        """The sorted labels, of shape (K,)."""
        check_is_fitted(self)
        classes: Array = self.model_.classes
        return classes

    @property
    def coef_(self) -> Array:
        """w, with d columns and a row for each fitted function. A kernel model has none."""
        check_is_fitted(self)
        return np.atleast_2d(self.model_.w)


class SVMRegressor(RegressorMixin, _SVM):  # type: ignore[misc]
    """Any formulation and backend as a scikit-learn regressor, for pipelines and searches.

    The formulation's parameters are nested ones, such as `formulation__epsilon`.

    Args:
        formulation: A formulation for regression, or a `Tuned` one. None means `EpsilonSVR()`.
        backend: As in `svmkit.fit`.
        tol: As in `svmkit.fit`.
        time_limit: As in `svmkit.fit`.
        reduce: As in `svmkit.fit`.
        progress: As in `svmkit.fit`, but off by default.

    Attributes:
        model_: The fitted svmkit model, with its `certificate`.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import EpsilonSVR
        >>> regressor = svmkit.SVMRegressor(EpsilonSVR(C=10, epsilon=0))
        >>> regressor.fit([[0], [1], [2]], [1.0, 3.0, 5.0]).predict([[3]]).round(3)
        array([7.])
    """

    _default = EpsilonSVR()
    _task = "regression"

    def score(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> float:
        """R² of the predictions for X against the targets y."""
        return self._score(X, y, sample_weight)

    @property
    def coef_(self) -> Array:
        """w, of shape (d,). A kernel model has none."""
        check_is_fitted(self)
        w: Array = self.model_.w
        return w
