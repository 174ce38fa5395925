"""`LinearSVC` and `LinearSVR`. They and their models follow changes to the coefficients."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils.validation import check_is_fitted, validate_data

from svmkit.base.errors import DataError, NotCertifiedError
from svmkit.base.linalg.matrices import are_equal
from svmkit.base.types import Array, ClassWeight, Features, Matrix, Targets
from svmkit.data.given.features import check_container
from svmkit.data.used_columns import UsedColumns, to_lazy_array
from svmkit.estimators import undoing_failed_fit
from svmkit.fitting.options import Options
from svmkit.formulations import (
    EpsilonSVR,
    L1Norm,
    Regularized,
    SoftMargin,
    SquaredHinge,
    SquaredL2Norm,
)
from svmkit.formulations.crammer_singer import CrammerSinger
from svmkit.model import FittedModel, Model
from svmkit.model.functions import LinearFunction
from svmkit.model.multiclass import join_parts
from svmkit.model.scheme import OneVsRest
from svmkit.model.single import RowValues
from svmkit.risk.formulation import Formulation
from svmkit.svm.base import BaseSVM, as_sparse, count_iterations, read_weights, weigh_labels
from svmkit.svm.coefficients import (
    add_constant,
    fold_constant,
    read_coefficients,
    replace_coefficients,
)
from svmkit.svm.inputs import UnmaskedScoreMixin, read_classes, read_training_rows, refuse_masks
from svmkit.svm.losses import SquaredEpsilonInsensitive

# The values of `dual` for which LIBLINEAR has a solver, by penalty and loss.
_DUALS = {
    ("l2", "hinge"): (True,),
    ("l2", "squared_hinge"): (True, False),
    ("l1", "squared_hinge"): (False,),
    ("l2", "epsilon_insensitive"): (True,),
    ("l2", "squared_epsilon_insensitive"): (True, False),
}


@contextmanager
def _withholding_model() -> Iterator[None]:
    """The best model of one class is of no use without the others."""
    try:
        yield
    except NotCertifiedError as error:
        raise NotCertifiedError(error.message.without_mentions(), None, error.solver_work) from None


@dataclass(kw_only=True, eq=False, repr=False)
class _LinearSVM(BaseSVM):
    C: float = 1.0
    dual: bool | str = "auto"
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-4
    verbose: int = 0
    max_iter: int = 1000

    def _check_combination(self, penalty: str, loss: str) -> None:
        duals = _DUALS.get((penalty, loss), ())
        if not duals or self.dual not in ("auto", *duals):
            remedy = 'Use dual="auto".' if duals else 'Use loss="squared_hinge".'
            raise DataError(
                f"Unsupported set of arguments: penalty={penalty!r}, loss={loss!r}, "
                f"dual={self.dual!r}. {remedy}"
            )

    def _read_training_data(self, X: Features, y: Targets) -> tuple[Matrix, Array]:
        """X gains a constant feature, whose weight is the intercept and is penalised."""
        refuse_masks(X=X, y=y)
        rows, targets = read_training_rows(self, X, y)
        return add_constant(rows, self.intercept_scaling) if self.fit_intercept else rows, targets

    def _solve(
        self, formulation: Formulation, X: Matrix, y: Array, weight: Array, options: Options
    ) -> FittedModel:
        model = self._fit_model(formulation, X, y, weight, replace(options, multiclass="ovr"))
        return fold_constant(model, self.intercept_scaling) if self.fit_intercept else model

    def _fit_model(
        self, formulation: Formulation, X: Matrix, y: Array, weight: Array, options: Options
    ) -> FittedModel:
        """An error's best model takes the caller's rows, which have no constant feature."""
        try:
            return super()._fit_model(formulation, X, y, weight, options)
        except NotCertifiedError as error:
            if error.model is not None and self.fit_intercept:
                error.model = fold_constant(error.model, self.intercept_scaling)
            raise

    def _keep_model(self, model: FittedModel) -> None:
        super()._keep_model(model)
        for name in ("coef_", "_sparse_coef"):
            self.__dict__.pop(name, None)
        w, b = read_coefficients(model)
        self._keep_weights(w)
        self.intercept_ = b if self.fit_intercept else 0.0
        self.n_iter_ = int(count_iterations(model).max())

    def _keep_weights(self, w: Matrix) -> None:
        if sp.issparse(w):
            # Those of hashed features stay sparse until `coef_` is read.
            self._sparse_coef = w
        else:
            self.coef_ = w[0] if is_regressor(self) else w

    @cached_property
    def coef_(self) -> Matrix:
        """For hashed features, the array takes memory only where it holds a weight."""
        check_is_fitted(self)
        coef = to_lazy_array(self._sparse_coef)
        return coef[0] if is_regressor(self) else coef

    @property
    def _weights(self) -> Matrix:
        """`coef_` if anyone may have changed it, and otherwise its sparse form."""
        return self.coef_ if "coef_" in vars(self) else self._sparse_coef

    def __getstate__(self) -> dict[str, object]:
        """Without a second copy of the model's weights."""
        state = dict(super().__getstate__())
        if not isinstance(coef := state.get("coef_"), np.ndarray) or "_model" not in state:
            return state
        if "_sparse_coef" in state:
            state["_sparse_coef"] = sp.csr_array(np.atleast_2d(state.pop("coef_")))
            return state
        w = read_coefficients(self._model)[0]
        if coef.dtype == w.dtype and np.array_equal(coef, w[0] if is_regressor(self) else w):
            del state["coef_"]
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if "_model" in state and not state.keys() & {"coef_", "_sparse_coef"}:
            self._keep_weights(read_coefficients(self._model)[0])

    def _follow_changes(self, X: Matrix | None = None) -> FittedModel:
        """With X, the model need only be right for those rows."""
        w = self._weights if sp.issparse(self._weights) else np.atleast_2d(self._weights)
        b = np.broadcast_to(self.intercept_, w.shape[:1])
        fitted_w, fitted_b = read_coefficients(self._model)
        compared = w, fitted_w
        if X is not None and not sp.issparse(w) and (used := UsedColumns.if_few(X)):
            # Hashed features are too many to read at each prediction.
            compared = w[:, used.numbers], used.narrow(fitted_w)[:, :-1]
        if np.array_equal(b, fitted_b) and are_equal(*compared):
            return self._model
        return replace_coefficients(self._model, w, b)

    def _read_rows(self, X: Features) -> Matrix:
        check_is_fitted(self)
        check_container(X)
        refuse_masks(X=X)
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def predict(self, X: Features) -> Array:
        """The label or target of each of the m rows of X, in shape (m,)."""
        rows = self._read_rows(X)
        return np.asarray(self._follow_changes(rows).predict(rows))


@dataclass(eq=False, repr=False)
class LinearSVC(UnmaskedScoreMixin, ClassifierMixin, _LinearSVM):  # type: ignore[misc]
    """A replacement for `sklearn.svm.LinearSVC`, a linear classifier, with certified answers.

    As there, the intercept is penalised: it comes from the weight of a constant feature.

    Args:
        penalty: "l2" for ½‖w‖², or "l1" for ‖w‖₁, which needs the squared hinge.
        loss: "squared_hinge" or "hinge".
        C: The positive cost of errors.
        multi_class: "ovr" fits each class against the rest. "crammer_singer" fits all at once, and
            ignores `penalty`, `loss` and `dual`.
        fit_intercept: Whether there is an intercept.
        intercept_scaling: The value of the constant feature. A larger one penalises the intercept
            less.
        class_weight: As in `SVC`.
        tol: As in `SVC`.
        verbose: As in `SVC`.
        backend: As in `SVC`.
        time_limit: As in `SVC`.
        dual: Has no effect, but is checked against the penalty and the loss as in scikit-learn.
        random_state: Has no effect.
        max_iter: Has no effect; use `time_limit`.

    Attributes:
        model_: The svmkit model, which has the `certificate` and can be saved.
        classes_: The sorted labels, of shape (K,).
        coef_: The weights, of shape (1, d) for two classes, and (K, d) for more.
        intercept_: One for each row of `coef_`, or 0.0 without `fit_intercept`.
        n_iter_: The backend's own count of iterations, in the problem that took the most.

    Examples:
        >>> from svmkit.svm import LinearSVC
        >>> LinearSVC(C=1).fit([[-1], [1]], [0, 1]).coef_.round(3)
        array([[0.8]])
    """

    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: KW_ONLY
    multi_class: str = "ovr"
    class_weight: ClassWeight = None
    intercept_scaling: float = 1
    _peer = sklearn.svm.LinearSVC

    def fit(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> Self:
        """Fit `model_` as `SVC.fit` does, to rows of shape (n, d) and labels of shape (n,)."""
        self._check_parameters()
        formulation, options = self._state(), self._read_options()
        with undoing_failed_fit(self):
            X, y = self._read_training_data(X, y)
            classes, codes = read_classes(y)
            weight = read_weights(sample_weight, len(y))
            present = np.bincount(codes, weight) > 0
            kept = present[codes]
            factors = np.ones(len(classes))
            factors[present] = weigh_labels(
                self.class_weight, classes[present], y[kept], sample_weight=weight[kept]
            )
            weighted = weight * factors[codes]
            if present.sum() <= 2 or formulation.is_joint or (factors == 1).all():
                model = self._solve(formulation, X, y, weighted, options)
            else:
                model = self._solve_each_class(formulation, X, y, weight, weighted, options)
        self._keep_model(model)
        self.classes_ = np.array(model.classes)
        return self

    def _state(self) -> Formulation:
        if self.multi_class == "crammer_singer":
            return CrammerSinger(self.C, intercept=False)
        self._check_combination(self.penalty, self.loss)
        if self.loss == "hinge":
            return SoftMargin(self.C, intercept=False)
        penalty = L1Norm() if self.penalty == "l1" else SquaredL2Norm()
        return Regularized(penalty, SquaredHinge(self.C), intercept=False)

    @_withholding_model()
    def _solve_each_class(
        self,
        formulation: Formulation,
        X: Matrix,
        y: Array,
        weight: Array,
        weighted: Array,
        options: Options,
    ) -> FittedModel:
        """In LIBLINEAR a class has its factor only in its own problem, and not among the rest."""
        classes = np.unique(y[weighted > 0])
        if len(classes) < 2:
            raise DataError("class_weight must be positive for at least two of the classes.")
        parts = [
            self._solve(formulation, X, own, np.where(own, weighted, weight), options).parts[0]
            for own in (y == label for label in classes)
        ]
        if len(classes) == 2:
            return _subtract_models(*parts, classes=classes)
        scheme = OneVsRest(len(classes))
        return join_parts(parts[0].formulation, parts[0].schema, classes, scheme, parts)

    def decision_function(self, X: Features) -> Array:
        """Positive for `classes_[1]`; with more than two classes, one column for each."""
        rows = self._read_rows(X)
        return np.asarray(self._follow_changes(rows).decision_function(rows))

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_ = as_sparse(self._weights)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array."""
        check_is_fitted(self)
        if sp.issparse(self.coef_):
            is_hashed = hasattr(self, "_sparse_coef")
            self.coef_ = to_lazy_array(self.coef_) if is_hashed else self.coef_.toarray()
        return self


def _subtract_models(first: Model, second: Model, *, classes: Array) -> Model:
    """One score for two classes that each have a model. Its certificate is the worse of theirs."""
    f, g = first.function, second.function
    assert isinstance(f, LinearFunction)
    assert isinstance(g, LinearFunction)
    return replace(
        max(first, second, key=lambda part: part.certificate.error),
        classes=classes,
        function=LinearFunction(g.w - f.w, g.b - f.b),
        margin=None,
        tradeoff=None,
        rows=RowValues(None, None, None),
    )


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVR(UnmaskedScoreMixin, RegressorMixin, _LinearSVM):  # type: ignore[misc]
    """A replacement for `sklearn.svm.LinearSVR`, a linear regression, with certified answers.

    As there, the intercept is penalised: it comes from the weight of a constant feature.

    Args:
        epsilon: The largest error that costs nothing, in the units of y.
        loss: "epsilon_insensitive" charges for the error beyond that, and
            "squared_epsilon_insensitive" for its square.
        C: As in `LinearSVC`.
        fit_intercept: As in `LinearSVC`.
        intercept_scaling: As in `LinearSVC`.
        dual: As in `LinearSVC`.
        random_state: As in `LinearSVC`.
        max_iter: As in `LinearSVC`.
        tol: As in `SVC`.
        verbose: As in `SVC`.
        backend: As in `SVC`.
        time_limit: As in `SVC`.

    Attributes:
        model_: The svmkit model, which has the `certificate` and can be saved.
        coef_: The weights, of shape (d,).
        intercept_: The intercept, of shape (1,), or 0.0 without `fit_intercept`.
        n_iter_: The backend's own count of iterations.

    Examples:
        >>> from svmkit.svm import LinearSVR
        >>> LinearSVR(C=10).fit([[0], [1], [2]], [1.0, 3.0, 5.0]).predict([[3]]).round(3)
        array([7.])
    """

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"
    _peer = sklearn.svm.LinearSVR

    def fit(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> Self:
        """Fit `model_` as `SVC.fit` does, to rows of shape (n, d) and targets of shape (n,)."""
        self._check_parameters()
        formulation, options = self._state(), self._read_options()
        with undoing_failed_fit(self):
            X, y = self._read_training_data(X, y)
            weight = read_weights(sample_weight, len(y))
            self._keep_model(self._solve(formulation, X, y, weight, options))
        return self

    def _state(self) -> Formulation:
        self._check_combination("l2", self.loss)
        if self.loss == "epsilon_insensitive":
            return EpsilonSVR(self.C, self.epsilon, intercept=False)
        loss = SquaredEpsilonInsensitive(self.C, self.epsilon)
        return Regularized(SquaredL2Norm(), loss, intercept=False)
