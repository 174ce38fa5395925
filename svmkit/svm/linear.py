"""`LinearSVC` and `LinearSVR`. They predict from `coef_` and `intercept_`, which may be changed."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils import compute_class_weight
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmkit.base.errors import DataError
from svmkit.base.types import Array, ClassWeight, Features, Matrix, Targets
from svmkit.data.features import check_container
from svmkit.data.labels import label_list
from svmkit.data.used_columns import UsedColumns, to_lazy_array
from svmkit.estimators import undoing_failed_fit
from svmkit.formulations import (
    EpsilonSVR,
    L1Norm,
    Regularized,
    SoftMargin,
    SquaredHinge,
    SquaredL2Norm,
)
from svmkit.formulations.crammer_singer import CrammerSinger
from svmkit.kernels.geometry import products
from svmkit.model import Model, MulticlassModel
from svmkit.risk.formulation import Formulation
from svmkit.svm.base import BaseSVM, as_sparse, count_iterations, read_weights
from svmkit.svm.constant_feature import add_constant, fold_constant
from svmkit.svm.losses import SquaredEpsilonInsensitive

# The values of `dual` for which LIBLINEAR has a solver, by penalty and loss.
_DUALS = {
    ("l2", "hinge"): (True,),
    ("l2", "squared_hinge"): (True, False),
    ("l1", "squared_hinge"): (False,),
    ("l2", "epsilon_insensitive"): (True,),
    ("l2", "squared_epsilon_insensitive"): (True, False),
}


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
        check_container(X)
        rows, targets = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        return add_constant(rows, self.intercept_scaling) if self.fit_intercept else rows, targets

    def _solve(self, formulation: Formulation, X: Matrix, y: Array, weight: Array) -> Model:
        model = self._fit_model(formulation, X, y, weight)
        assert isinstance(model, Model)
        return fold_constant(model, self.intercept_scaling) if self.fit_intercept else model

    def _keep_model(self, model: Model | MulticlassModel) -> None:
        super()._keep_model(model)
        self._keep_weights(np.array(model.w) if model.schema.used is None else model.sparse_w)
        self.intercept_ = np.array(model.b, ndmin=1) if self.fit_intercept else 0.0
        self.n_iter_ = int(count_iterations(model).max())

    def _keep_weights(self, w: Matrix) -> None:
        """Those of hashed features come sparse, and stay so until `coef_` is read."""
        for name in ("coef_", "_sparse_coef"):
            self.__dict__.pop(name, None)
        setattr(self, "_sparse_coef" if sp.issparse(w) else "coef_", w)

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
        state = dict(super().__getstate__())
        if "_sparse_coef" in state and isinstance(state.get("coef_"), np.ndarray):
            state["_sparse_coef"] = sp.csr_array(np.atleast_2d(state.pop("coef_")))
        return state

    def _evaluate(self, X: Features) -> Array:
        """A column for each row of `coef_`."""
        check_is_fitted(self)
        check_container(X)
        X, w = validate_data(self, X, accept_sparse="csr", reset=False), self._weights
        if sp.issparse(w) and sp.issparse(X):
            return np.asarray(products(X, w) + self.intercept_)
        w = w if sp.issparse(w) else np.atleast_2d(w)
        if (used := UsedColumns.if_few(X)) is not None:
            # The product would copy all of w.
            X, w = used.narrow(X)[:, :-1], w[:, used.numbers]
        return np.asarray(safe_sparse_dot(X, w.T, dense_output=True) + self.intercept_)


@dataclass(eq=False, repr=False)
class LinearSVC(ClassifierMixin, _LinearSVM):  # type: ignore[misc]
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
        dual: Has no effect, but is checked against the penalty and the loss as in scikit-learn.
        random_state: Has no effect.
        max_iter: Has no effect.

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
        formulation = self._state()
        with undoing_failed_fit(self):
            X, y = self._read_training_data(X, y)
            check_classification_targets(y)
            weight = read_weights(sample_weight, len(y))
            classes, codes = np.unique(y, return_inverse=True)
            present = np.bincount(codes, weight) > 0
            kept = present[codes]
            factors = np.ones(len(classes))
            factors[present] = compute_class_weight(
                self.class_weight, classes=classes[present], y=y[kept], sample_weight=weight[kept]
            )
            weighted = weight * factors[codes]
            model: Model | MulticlassModel
            if present.sum() <= 2 or formulation.is_joint:
                model = self._solve(formulation, X, y, weighted)
            else:
                model = self._solve_each_class(formulation, X, y, weight, weighted)
        self._keep_model(model)
        self.classes_ = np.asarray(model.classes, dtype=classes.dtype)
        w = self._weights if sp.issparse(self._weights) else np.atleast_2d(self._weights)
        has_both = w.shape[0] == len(self.classes_) == 2
        self._keep_weights(w[1:] - w[:1] if has_both else w)
        if has_both:
            self.intercept_ = np.diff(self.intercept_) if self.fit_intercept else 0.0
        return self

    def _state(self) -> Formulation:
        if self.multi_class == "crammer_singer":
            return CrammerSinger(self.C, intercept=False)
        self._check_combination(self.penalty, self.loss)
        if self.loss == "hinge":
            return SoftMargin(self.C, intercept=False)
        penalty = L1Norm() if self.penalty == "l1" else SquaredL2Norm()
        return Regularized(penalty, SquaredHinge(self.C), intercept=False)

    def _solve_each_class(
        self, formulation: Formulation, X: Matrix, y: Array, weight: Array, weighted: Array
    ) -> MulticlassModel:
        """In LIBLINEAR a class has its factor only in its own problem, and not among the rest."""
        classes = np.unique(y[weighted > 0])
        parts = [
            self._solve(formulation, X, y == label, np.where(y == label, weighted, weight))
            for label in classes
        ]
        models = dict(zip(label_list(classes), parts, strict=True))
        return MulticlassModel(parts[0].formulation, parts[0].schema, classes, "ovr", models)

    def decision_function(self, X: Features) -> Array:
        """Positive for `classes_[1]`; with more than two classes, one column for each."""
        scores = self._evaluate(X)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Features) -> Array:
        """The label of each of the m rows of X, in shape (m,)."""
        scores = self.decision_function(X)
        positions = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        return np.asarray(self.classes_[positions])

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


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVR(RegressorMixin, _LinearSVM):  # type: ignore[misc]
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
        formulation = self._state()
        with undoing_failed_fit(self):
            X, y = self._read_training_data(X, y)
            self._keep_model(self._solve(formulation, X, y, read_weights(sample_weight, len(y))))
        return self

    def _state(self) -> Formulation:
        self._check_combination("l2", self.loss)
        if self.loss == "epsilon_insensitive":
            return EpsilonSVR(self.C, self.epsilon, intercept=False)
        loss = SquaredEpsilonInsensitive(self.C, self.epsilon)
        return Regularized(SquaredL2Norm(), loss, intercept=False)

    def predict(self, X: Features) -> Array:
        """The predicted target of each of the m rows of X, in shape (m,)."""
        return self._evaluate(X).ravel()
