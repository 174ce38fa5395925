"""What the classes that take a kernel share: its parameters, and the support vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.types import Array, Features, Matrix, Targets
from svmkit.data.given.features import as_features, check_container
from svmkit.estimators import undoing_failed_fit
from svmkit.fitting.options import Options
from svmkit.kernels import RBF, Kernel, Polynomial, Precomputed, as_kernel
from svmkit.kernels.geometry import choose_gamma
from svmkit.kernels.low_rank import draws_landmarks
from svmkit.model import FittedModel
from svmkit.model.export.by_class import ByClass
from svmkit.risk.formulation import Formulation
from svmkit.svm.base import BaseSVM, as_sparse, count_iterations, read_weights
from svmkit.svm.inputs import read_training_rows, refuse_masks
from svmkit.svm.support_vectors import keep_support_vectors

# A kernel matrix keeps its precision, which says how far from semidefinite rounding can take it.
_MATRIX_TYPES = (np.float64, np.float32)
# A multiplier below this share of the largest is the rounding of 0.
_ZERO_MULTIPLIER = 1e-14
# It stands for gamma = 0: the rows vanish in the rounding of a kernel value.
_LEAST_GAMMA = 1e-300


@dataclass(kw_only=True, eq=False, repr=False)
class KernelSVM(BaseSVM):
    """It keeps one function. The classifiers override that, with one for each pair of classes."""

    kernel: str | Callable[[Features, Features], Matrix] = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    cache_size: float = 200

    def _state(self, kernel: Kernel | None) -> Formulation:
        """The problem that scikit-learn's class solves."""
        raise NotImplementedError

    def fit(self, X: Features, y: Targets, sample_weight: Targets | None = None) -> Self:
        """Fit `model_`, a certified svmkit model. A fit that fails leaves the estimator as it was.

        Args:
            X: The rows, of shape (n, d), or for a precomputed kernel its matrix, of shape (n, n).
            y: The labels or targets, of shape (n,).
            sample_weight: Of shape (n,). A row whose weight is 0 or negative is left out.

        Returns:
            The estimator.

        Raises:
            ValueError: For a parameter or data that scikit-learn refuses, and for a kernel that is
                not positive semidefinite.
            SvmkitError: As `svmkit.fit` does.
        """
        return self._fit(X, y, sample_weight)

    def _fit(
        self, X: Features, y: Targets, sample_weight: Targets | None, groups: Targets | None = None
    ) -> Self:
        self._check_parameters()
        options = self._read_options()
        with undoing_failed_fit(self):
            rows, y = self._read_training_data(X, y)
            weight = read_weights(sample_weight, rows.shape[0])
            # After a product on its own threads, BLAS would keep them spinning during the fit.
            with single_blas_thread():
                formulation = self._state(self._choose_kernel(rows))
            model = self._solve(formulation, rows, y, weight, groups, options)
        self._keep_model(model)
        self._keep_support(rows, y)
        self._X_fit = X if callable(self.kernel) else None
        self.shape_fit_ = (
            getattr(X, "shape", rows.shape[:1]) if callable(self.kernel) else rows.shape
        )
        self.fit_status_ = int(not model.certificate.passed)
        return self

    def _solve(
        self,
        formulation: Formulation,
        X: Matrix,
        y: Array,
        weight: Array,
        groups: Targets | None,
        options: Options,
    ) -> FittedModel:
        return self._fit_model(formulation, X, y, weight, options)

    @property
    def _takes_matrix(self) -> bool:
        """As in scikit-learn, a callable kernel is called once, on X as the caller gave it."""
        return callable(self.kernel) or self.kernel == "precomputed"

    def _read_training_data(self, X: Features, y: Targets) -> tuple[Matrix, Array]:
        refuse_masks(X=X, y=y)
        if draws_landmarks(self.kernel):
            raise DataError(
                f"{type(self).__name__} calls a kernel on all pairs of rows, as scikit-learn does, "
                f"so it cannot take {type(self.kernel).__name__}. Give that kernel to a "
                "formulation, as in SoftMargin(kernel=...), and that to svmkit.fit, "
                "svmkit.SVMClassifier or svmkit.SVMRegressor."
            )
        if callable(self.kernel):
            check_consistent_length(X, y)
            self.__dict__.pop("feature_names_in_", None)
            return _check_matrix(self.kernel(X, X)), column_or_1d(y, warn=True)
        if self._takes_matrix and sp.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported. Pass X.toarray().")
        return read_training_rows(self, X, y, _MATRIX_TYPES if self._takes_matrix else np.float64)

    def _read_rows(self, X: Features) -> Matrix:
        check_is_fitted(self)
        refuse_masks(X=X)
        if callable(self.kernel):
            return _check_matrix(self.kernel(X, self._X_fit))
        check_container(X)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        if sp.issparse(X) and not self._sparse:
            raise DataError(
                f"cannot use sparse input in {type(self).__name__!r} trained on dense data. "
                "Pass X.toarray(), or call model_, which takes both."
            )
        return X

    def _choose_kernel(self, X: Matrix) -> Kernel | None:
        if self._takes_matrix:
            self._gamma = 0.0
            return Precomputed()
        # scikit-learn's "scale" ignores the weights. Its users read the result under this name.
        self._gamma = gamma = choose_gamma(self.gamma, as_features(X), np.ones(X.shape[0]))
        # Without gamma or a degree the kernel is a constant, which svmkit's kernels cannot state.
        if self.kernel == "rbf":
            return RBF(gamma or _LEAST_GAMMA)
        if self.kernel == "poly" and self.degree:
            return Polynomial(self.degree, gamma or _LEAST_GAMMA, self.coef0)
        if self.kernel == "poly":
            return RBF(_LEAST_GAMMA)
        return None if self.kernel == "linear" else as_kernel(self.kernel)

    def _keep_support(self, X: Matrix, y: Array) -> None:
        vectors = self._arrange_support(y)
        self.support_ = vectors.numbers.astype(np.int32)
        self.n_support_ = vectors.counts.astype(np.int32)
        self._sparse = sp.issparse(X)
        rows = np.empty((0, 0)) if self._takes_matrix else X[self.support_]
        self._support_vectors = keep_support_vectors(self._model, rows)
        self.__dict__.pop("support_vectors_", None)
        self.dual_coef_ = as_sparse(vectors.coefficients) if self._sparse else vectors.coefficients
        self.intercept_ = self._sign * np.atleast_1d(self._model.b) + 0.0

    @cached_property
    def support_vectors_(self) -> Matrix:
        """The training rows `support_`. The model has them too, so they are copied when read."""
        check_is_fitted(self)
        rows = self._support_vectors.rebuild(self._model)
        return as_sparse(rows) if self._sparse else rows

    def __getstate__(self) -> dict[str, object]:
        state = dict(super().__getstate__())
        state.pop("support_vectors_", None)
        if "_support_vectors" in state:
            state["_support_vectors"] = self._support_vectors.compress(self._model)
        return state

    def _arrange_support(self, y: Array) -> ByClass:
        rows, alpha, _ = read_multipliers(self._model)
        return ByClass(rows, np.array([len(rows)]), alpha[None])

    @property
    def _sign(self) -> float:
        """That of scikit-learn's decision values against svmkit's."""
        return 1.0

    @property
    def n_iter_(self) -> int | Array:
        """The backend's own count of iterations, which is at least 1."""
        check_is_fitted(self)
        return int(count_iterations(self.model_)[0])

    @property
    def coef_(self) -> Matrix:
        """w, with a row for each function. Only the linear kernel has it."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        if self._sparse:
            coef = as_sparse(self._sign * self.model_.sparse_w)
        else:
            coef = self._sign * np.atleast_2d(self.model_.w) + 0.0
        # It is a copy, so a change would be lost without a word.
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags


def read_multipliers(model: FittedModel) -> tuple[Array, Array, Array]:
    """Each part's support vectors, their α and its number, without a solver's noise on others."""
    parts = [part.rows for part in model.parts]
    alpha = np.concatenate([rows.alpha for rows in parts])
    sizes = np.abs(alpha) * np.concatenate([rows.is_support for rows in parts])
    counts = np.array([len(rows.alpha) for rows in parts])  # type: ignore[arg-type]
    owner = np.arange(len(parts)).repeat(counts)
    largest = np.maximum.reduceat(sizes, counts.cumsum() - counts)
    kept = (sizes > _ZERO_MULTIPLIER * largest[owner]).nonzero()[0]
    if parts[0].index is None:
        return kept, alpha[kept], owner[kept]
    return np.concatenate([rows.index for rows in parts])[kept], alpha[kept], owner[kept]


def _check_matrix(K: Matrix) -> Array:
    refuse_masks(**{"kernel(X, Y)": K})
    return np.asarray(check_array(as_dense(K), dtype=_MATRIX_TYPES, input_name="kernel(X, Y)"))
