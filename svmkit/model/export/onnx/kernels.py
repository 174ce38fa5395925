"""The built-in kernels on numbers, as parts of a graph. A subclass may have other values."""

from collections.abc import Callable

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense, max_abs
from svmkit.base.types import TINY, Array, Matrix
from svmkit.kernels import (
    RBF,
    ChiSquared,
    HistogramIntersection,
    Kernel,
    Laplacian,
    Linear,
    Monomials,
    Multiple,
    OnColumns,
    Polynomial,
    Precomputed,
    Product,
    Sum,
)
from svmkit.kernels.geometry import squared_lengths
from svmkit.kernels.low_rank import Embedding, WithLengths
from svmkit.kernels.rbf import LARGEST_EXPANDED
from svmkit.model.export.onnx.graph import Value

_KINDS = (
    *(Linear, Polynomial, Monomials, RBF, Laplacian, ChiSquared, HistogramIntersection),
    *(Precomputed, Sum, Product, Multiple, OnColumns, Embedding, WithLengths),
)


def add_kernel(kernel: Kernel, X: Value, landmarks: Matrix) -> Value:
    """k(X, landmarks), with a column for each landmark."""
    check_kernel(kernel)
    match kernel:
        case Sum(left, right):
            return add_kernel(left, X, landmarks) + add_kernel(right, X, landmarks)
        case Product(left, right):
            return add_kernel(left, X, landmarks) * add_kernel(right, X, landmarks)
        case Multiple(factor, base):
            return add_kernel(base, X, landmarks) * float(factor)
        case OnColumns(base, columns):
            return add_kernel(base, X.take(columns), landmarks[:, list(columns)])
        case WithLengths(embedding):
            return add_kernel(embedding.base, X, landmarks)
        case Embedding():
            return _embed(kernel, X).dot(kernel.embed(landmarks).T)
        case Precomputed():
            return X.take(landmarks)
    return _add_plain_kernel(kernel, X, landmarks.astype(np.float64, copy=False))


def check_kernel(kernel: Kernel) -> None:
    """Raise unless a graph can hold the kernel, given that it can hold its parts."""
    if type(kernel) not in _KINDS:
        raise DataError(
            f"An ONNX graph cannot hold the kernel {kernel!r:.80}, only svmkit's own kernels on "
            "numbers. Fit with one of those, or on the kernel's matrix with the precomputed one."
        )


def _add_plain_kernel(kernel: Kernel, X: Value, Z: Matrix) -> Value:
    if isinstance(kernel, ChiSquared | HistogramIntersection):
        is_negative = X.apply("ReduceMin", axes=[1]).apply("Less", 0.0)
        X += is_negative.fail_if(f"the {kernel.name} kernel takes no negative features")
    match kernel:
        case RBF(gamma):
            return _add_rbf_exponent(float(gamma), X, Z).apply("Exp")
        case Polynomial(degree, gamma, coef0):
            return (X.dot(float(gamma) * Z.T) + float(coef0)).apply("Pow", float(degree))
        case Monomials():
            return _add_monomials(kernel, X, as_dense(Z))
        case Laplacian(gamma):
            return (_sum_terms(X, Z, lambda x, Z: abs(x - Z)) * -float(gamma)).apply("Exp")
        case ChiSquared(gamma):
            return (_sum_terms(X, Z, _chi_squared) * -float(gamma)).apply("Exp")
        case HistogramIntersection():
            return _sum_terms(X, Z, lambda x, Z: x.apply("Min", Z))
    return X.dot(Z.T)


def _sum_terms(X: Value, Z: Matrix, list_terms: Callable[[Value, Array], Value]) -> Value:
    """`list_terms` takes one row and the landmarks to a term for each landmark and feature."""
    X.graph.check_room(Z.shape[0] * Z.shape[1])
    return X.map_rows(lambda x: list_terms(x, as_dense(Z)).sum(keep=False))


def _chi_squared(x: Value, Z: Array) -> Value:
    # With TINY in the denominator, 0/0 is 0.
    return _square(x - Z) / (x + (Z + TINY))


def _square(value: Value) -> Value:
    return value * value


def _add_rbf_exponent(gamma: float, X: Value, Z: Matrix) -> Value:
    lengths = gamma * squared_lengths(Z)
    # Only near pairs count, so it is the landmarks that decide whether the expansion loses digits.
    if max_abs(lengths) > LARGEST_EXPANDED:
        return _sum_terms(X, Z, lambda x, Z: _square(x - Z)) * -gamma
    return X.dot(2 * gamma * Z.T) - lengths - X.sum_squares() * gamma


def _add_monomials(kernel: Monomials, X: Value, exponents: Array) -> Value:
    """Each is a product of `degree` factors, from the features and a further column of ones."""
    n, d = exponents.shape
    counts = np.column_stack([exponents, kernel.degree - exponents.sum(axis=1)]).astype(int)
    factors = np.tile(np.arange(d + 1), n).repeat(counts.ravel()).reshape(n, kernel.degree)
    padded = X.join(fill_column(X, 1.0))
    values = padded.take(factors[:, 0]) * kernel(np.ones((1, d)), exponents)
    for column in factors.T[1:]:
        values *= padded.take(column)
    return values


def _embed(kernel: Embedding, X: Value) -> Value:
    values = add_kernel(kernel.base, X, kernel.rows)
    return values if kernel.transform is None else values.dot(kernel.transform)


def add_diagonal(kernel: Kernel, X: Value) -> Value:
    """k(x, x) of each row, as one column."""
    check_kernel(kernel)
    match kernel:
        case Sum(left, right):
            return add_diagonal(left, X) + add_diagonal(right, X)
        case Product(left, right):
            return add_diagonal(left, X) * add_diagonal(right, X)
        case Multiple(factor, base):
            return add_diagonal(base, X) * float(factor)
        case OnColumns(base, columns):
            return add_diagonal(base, X.take(columns))
        case WithLengths(embedding) | (Embedding() as embedding):
            return _embed(embedding, X).sum_squares()
        case Polynomial(degree, gamma, coef0):
            return (X.sum_squares() * float(gamma) + float(coef0)).apply("Pow", float(degree))
        case Linear():
            return X.sum_squares()
        case HistogramIntersection():
            return X.sum()
    assert isinstance(kernel, RBF | Laplacian | ChiSquared), "no ball is fitted with the others"
    return fill_column(X, 1.0)


def fill_column(X: Value, number: float) -> Value:
    """A column with this number for each row of X."""
    return X.take([0]) * 0.0 + number
