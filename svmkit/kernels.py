"""Kernels, and their products in tiles that fit the processor's cache."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from svmkit.core.checks import check_choice, check_number
from svmkit.core.errors import DataError
from svmkit.core.matrices import dense, largest
from svmkit.core.threads import thread_map
from svmkit.core.types import Array, Matrix

_TILE_ENTRIES, _TILE_COLUMNS, _TASK_ENTRIES = 2**16, 512, 2**20
_MOST_DENSE_ENTRIES = 2**23


class Kernel(ABC):
    """k(x, z). Calling it on m rows and on n landmarks gives the m x n matrix."""

    name: ClassVar[str]
    shift_invariant: ClassVar[bool] = False
    strictly_definite: ClassVar[bool] = False
    """Whether any distinct points can be separated."""

    @abstractmethod
    def __call__(self, X: Matrix, landmarks: Matrix) -> Array: ...

    @property
    def always_semidefinite(self) -> bool:
        return False

    def resolved(self, X: Matrix, weight: Array) -> Self:
        """The kernel with its data-dependent settings fixed."""
        return self

    def landmarks(self, X: Matrix, numbers: Array) -> Matrix:
        """What stands in later calls for the training rows X, which have these row numbers."""
        return X

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        """k(x, x) for each training row."""
        parts = (slice(i, i + 128) for i in range(0, X.shape[0], 128))
        return np.concatenate([self(X[part], landmarks[part]).diagonal() for part in parts])

    def apply(self, X: Matrix, landmarks: Matrix, coefficients: Array) -> Array:
        """k(X, landmarks) @ coefficients, in bounded memory."""
        m, n = X.shape[0], landmarks.shape[0]
        if not (m and n):
            return np.zeros((m, *coefficients.shape[1:]))
        product = self._product(landmarks, coefficients)
        # An even number of equal tasks, each of at most a thousand rows or so.
        count = 1 if m * n < _TASK_ENTRIES / 4 else 2 * -(-m // max(2 * _TASK_ENTRIES // n, 2048))
        spans = [slice(m * k // count, m * (k + 1) // count) for k in range(min(count, m))]
        return np.concatenate(
            thread_map(lambda span: product(X[span]), spans if m >= count else [slice(m)])
        )

    def _product(self, landmarks: Matrix, coefficients: Array) -> Callable[[Matrix], Array]:
        parts = [slice(j, j + 2048) for j in range(0, len(coefficients), 2048)]
        pairs = [(landmarks[part], coefficients[part]) for part in parts]
        return lambda X: np.asarray(sum(self(X, Z) @ weights for Z, weights in pairs))


def _is_very_sparse(X: Matrix) -> bool:
    """Whether a sparse product is faster than making these rows dense."""
    return bool(sp.issparse(X) and X.nnz < 0.08 * X.shape[0] * X.shape[1])


def _products(X: Matrix, Z: Matrix) -> Array:
    X, Z = (M if _is_very_sparse(M) else dense(M) for M in (X, Z))
    return dense(X @ Z.T)


def _squared_lengths(X: Matrix) -> Array:
    return np.asarray(X.multiply(X).sum(axis=1) if sp.issparse(X) else np.einsum("ij,ij->i", X, X))


def _check_gamma(gamma: float | str) -> None:
    if isinstance(gamma, str):
        check_choice("gamma", gamma, ("scale", "auto"))
    else:
        check_number("gamma", gamma)


def _gamma(gamma: float | str, X: Matrix, weight: Array) -> float:
    """ "auto" is 1/d, and "scale" is 1/(d · the weighted variance of all entries)."""
    if not isinstance(gamma, str):
        return float(gamma)
    d, share = X.shape[1], weight / weight.sum()
    if gamma == "auto":
        return float(1 / d)
    mean = (share @ X).sum() / d
    if sp.issparse(X):
        counts = np.diff(X.indptr)
        total = np.repeat(share, counts) @ (X.data - mean) ** 2 + share @ (d - counts) * mean**2
    else:
        total = share @ _squared_lengths(X - mean)
    return float(1 / total) if total > 0 else 1.0


@dataclass(frozen=True)
class Linear(Kernel):
    """x·z. The model is the one without a kernel, and has `w`."""

    name = "linear"

    @property
    def always_semidefinite(self) -> bool:
        return True

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return _products(X, landmarks)

    def apply(self, X: Matrix, landmarks: Matrix, coefficients: Array) -> Array:
        return np.asarray(X @ (landmarks.T @ coefficients))


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma x·z + coef0) ** degree."""

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    name = "polynomial"

    def __post_init__(self) -> None:
        if (
            not isinstance(self.degree, Integral)
            or isinstance(self.degree, bool)
            or self.degree < 1
        ):
            raise DataError(f"degree must be a whole number of at least 1, not {self.degree!r}.")
        _check_gamma(self.gamma)
        check_number("coef0", self.coef0, low=-np.inf)

    @property
    def always_semidefinite(self) -> bool:
        return self.coef0 >= 0

    def resolved(self, X: Matrix, weight: Array) -> Self:
        return replace(self, gamma=_gamma(self.gamma, X, weight))

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        base = float(self.gamma) * _products(X, landmarks) + self.coef0
        with np.errstate(over="ignore"):
            # pow() on a negative base is many times slower.
            K: Array = np.abs(base) ** self.degree
        if not largest(K) < np.inf:
            raise DataError(f"{self} overflows on this data. Scale the features, or lower gamma.")
        return np.copysign(K, base, out=K) if self.degree % 2 else K


@dataclass(frozen=True)
class RBF(Kernel):
    """exp(-gamma ‖x - z‖²)."""

    gamma: float | str = "scale"
    name = "rbf"
    shift_invariant = strictly_definite = True

    def __post_init__(self) -> None:
        _check_gamma(self.gamma)

    @property
    def always_semidefinite(self) -> bool:
        return True

    def resolved(self, X: Matrix, weight: Array) -> Self:
        return replace(self, gamma=_gamma(self.gamma, X, weight))

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        gamma = float(self.gamma)
        left, right = gamma * _squared_lengths(X), gamma * _squared_lengths(landmarks)
        exponent = _products(X, landmarks) * (2 * gamma)
        exponent -= left[:, None]
        exponent -= right
        if self._cancels(left, right):
            rows, columns = np.nonzero(exponent > -50 - 1e-14 * (left[:, None] + right))
            step = _TASK_ENTRIES // min(X.shape[1], 4096)
            for k in range(0, len(rows), step):
                i, j = rows[k : k + step], columns[k : k + step]
                exponent[i, j] = -gamma * _squared_lengths(X[i] - landmarks[j])
        return np.asarray(np.exp(np.maximum(exponent, -700.0, out=exponent), out=exponent))

    def diagonal(self, X: Matrix, landmarks: Matrix) -> Array:
        return np.ones(X.shape[0])

    @staticmethod
    def _cancels(left: Array, right: Array) -> bool:
        """Whether ‖x‖² + ‖z‖² - 2x·z loses digits, so that near pairs need their differences."""
        return min(largest(left), largest(right)) > 1e3

    def _product(self, landmarks: Matrix, coefficients: Array) -> Callable[[Matrix], Array]:
        n, d = landmarks.shape
        if sp.issparse(landmarks) and (d > 2000 or n * d > _MOST_DENSE_ENTRIES):
            return super()._product(landmarks, coefficients)
        Z, gamma = dense(landmarks), float(self.gamma)
        careful, right = super()._product(landmarks, coefficients), gamma * _squared_lengths(Z)
        # With two more columns, one matrix product gives the whole exponent.
        B = np.vstack([2 * gamma * Z.T, np.full(len(Z), -1.0), -right])
        parts = [slice(j, j + _TILE_COLUMNS) for j in range(0, len(Z), _TILE_COLUMNS)]
        tiles = [(np.ascontiguousarray(B[:, part]), coefficients[part]) for part in parts]
        height = _TILE_ENTRIES // min(len(Z), _TILE_COLUMNS)

        def product(X: Matrix) -> Array:
            X = X if _is_very_sparse(X) else dense(X)
            left = gamma * _squared_lengths(X)
            if self._cancels(left, right):
                return careful(X)
            m, extra = len(left), np.column_stack([left, np.ones(len(left))])
            A = (
                sp.hstack([X, sp.csr_array(extra)], format="csr")
                if sp.issparse(X)
                else np.hstack([X, extra])
            )
            # exp() is slow where it underflows.
            underflows = (largest(left) ** 0.5 + largest(right) ** 0.5) ** 2 > 700
            result, buffer = np.zeros((m, *coefficients.shape[1:])), np.empty(_TILE_ENTRIES)
            for i in range(0, m, height):
                rows = A[i : i + height]
                for columns, weights in tiles:
                    out = buffer[: rows.shape[0] * len(weights)].reshape(-1, len(weights))
                    tile = (
                        rows @ columns if sp.issparse(rows) else np.matmul(rows, columns, out=out)
                    )
                    if underflows:
                        np.maximum(tile, -700.0, out=tile)
                    result[i : i + height] += np.dot(np.exp(tile, out=tile), weights)
            return result

        return product


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the kernel matrix: n x n to fit, and m x n, against the training rows, to predict."""

    name = "precomputed"

    def resolved(self, X: Matrix, weight: Array) -> Self:
        check_square(X)
        return self

    def landmarks(self, X: Matrix, numbers: Array) -> Matrix:
        return numbers

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        return dense(X[:, landmarks]).astype(np.float64, copy=False)


def check_square(K: Matrix) -> None:
    if K.shape[0] != K.shape[1]:
        raise DataError(f"With a precomputed kernel X must be square, but has shape {K.shape}.")


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's function of two matrices of rows."""

    function: Callable[[Matrix, Matrix], Any]
    name = "custom"

    def __call__(self, X: Matrix, landmarks: Matrix) -> Array:
        K, shape = (
            dense(self.function(X.copy(), landmarks.copy())),
            (X.shape[0], landmarks.shape[0]),
        )
        if K.shape != shape:
            raise DataError(
                f"The kernel must take two matrices of rows and return shape {shape}, not "
                f"{K.shape}."
            )
        if not np.isfinite(K).all():
            raise DataError("The kernel returned NaN or infinity.")
        return K.astype(np.float64)


KERNELS: dict[str, type[Kernel]] = {
    kind.name: kind for kind in (Linear, Polynomial, Precomputed, RBF)
}


def as_kernel(kernel: Any) -> Kernel | None:
    """A kernel from a `Kernel`, its name or a callable; None stays None."""
    if kernel is None or isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel)
    check_choice("kernel", kernel, [*KERNELS, "poly"])
    return KERNELS.get(kernel, Polynomial)()
