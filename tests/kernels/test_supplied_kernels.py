"""Precomputed and callable kernels: the certificate is for the matrix as given."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import svmkit
from svmkit import formulations as F
from tests.support import TOL, assert_near, blobs, close, each, each_backend, slow, standardised

PRECOMPUTED = F.SoftMargin(kernel="precomputed")


def objective_on(K, y, model, C):
    """From the model's own predictions: ‖w‖² is β·(f - b) on the landmarks."""
    f, function = model.decision_function(K), model.function
    squared = function.coefficients @ (f[function.landmarks] - model.b)
    return squared / 2 + C * np.maximum(1 - y * f, 0).sum()


def as_callable(K):
    """The kernel of rows that hold their own numbers."""
    return lambda A, B: K[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))]


@pytest.mark.parametrize("C", [1, slow(100)])
def test_float32_rounding_that_changes_the_model_is_refused(C):
    X, y = load_breast_cancer(return_X_y=True)
    K = X.astype(np.float32) @ X.astype(np.float32).T
    with pytest.raises(svmkit.SvmkitError, match="Form the matrix in float64"):
        svmkit.fit(replace(PRECOMPUTED, C=C), K, y)


@pytest.mark.parametrize(
    ("n", "d", "C", "kernel"),
    [
        (569, 30, 1, rbf_kernel),
        (300, 2, 1, rbf_kernel),
        slow(1200, 2, 10, rbf_kernel),
        (3100, 3, 1, rbf_kernel),
        (300, 5, 1, lambda X: X @ X.T),
        (900, 5, 1, lambda X: X @ X.T),
    ],
)
def test_a_float32_matrix_of_standardised_data_fits(n, d, C, kernel):
    X, y = blobs(n, d)
    K = kernel(standardised(X).astype(np.float32))
    model = svmkit.fit(replace(PRECOMPUTED, C=C), K, y)
    assert K.dtype == np.float32
    assert model.objective == close(objective_on(K, y, model, C), 1e-10)
    assert model.slack == pytest.approx(np.maximum(1 - y * model.decision_function(K), 0), abs=1e-9)
    exact = svmkit.fit(replace(PRECOMPUTED, C=C), kernel(standardised(X)), y)
    assert model.objective == close(exact.objective, 1e-4)


@pytest.mark.parametrize("supplied", ["matrix", "callable"])
@pytest.mark.parametrize(
    ("n", "entries", "cause"),
    [
        (600, (50, 50), "semidefinite"),
        slow(3001, (50, 50), "semidefinite"),
        (3001, (1.5, 1.5), "semidefinite"),
        slow(3001, (-1, -1), "semidefinite"),
        (3001, (50, 0), "not symmetric"),
    ],
)
def test_one_wrong_pair_is_found_in_a_large_matrix(n, entries, cause, supplied):
    X, y = blobs(n, d=5)
    K = rbf_kernel(X)
    K[123, 456], K[456, 123] = entries
    kernel, X = ("precomputed", K) if supplied == "matrix" else (as_callable(K), np.c_[:n])
    with pytest.raises(svmkit.DataError, match=cause):
        svmkit.fit(F.SoftMargin(kernel=kernel), X, y)


def test_one_wrong_pair_is_found_in_a_function_too_large_to_store():
    X, y = blobs(6100, d=2)

    def kernel(A, B):
        first, second = ((M[:, :1] == X[[1234, 2345], 0]).astype(float) for M in (A, B))
        return A @ B.T + 50 * first @ second[:, ::-1].T

    with pytest.raises(svmkit.DataError, match="semidefinite"):
        svmkit.fit(F.SoftMargin(kernel=kernel), X, y)


@each_backend
def test_the_negative_distance_fits_as_in_libsvm(backend):
    X, y = blobs(120)
    K = -cdist(X, X)
    model = svmkit.fit(PRECOMPUTED, K, y, backend)
    peer = SVC(kernel="precomputed", tol=1e-9).fit(K, y)
    assert_near(model.decision_function(K), peer.decision_function(K))
    assert model.objective == close(objective_on(K, y, model, 1), TOL)


@each(
    [
        F.SoftMargin(),
        F.HardMargin(),
        F.RobustDiscrimination(),
        F.GammaSoftMargin(),
        F.NuSoftMargin(),
        F.EpsilonSVR(),
        F.UncertainSoftMargin(),
    ]
)
@pytest.mark.parametrize("constant", [100, -100, 1e5])
def test_with_an_intercept_a_constant_in_the_kernel_changes_nothing(formulation, constant):
    X, y = blobs(80)
    plain = svmkit.fit(replace(formulation, kernel="precomputed"), -cdist(X, X), y)
    model = svmkit.fit(replace(formulation, kernel=lambda A, B: constant - cdist(A, B)), X, y)
    assert model.objective == close(plain.objective)
    assert_near(model.decision_function(X + 0.1), plain.decision_function(-cdist(X + 0.1, X)))


@pytest.mark.parametrize(
    ("power", "n"), [(1, 60), (1, 700), slow(1, 3100), (2, 60), (2, 700), (2, 3100)]
)
def test_conditionally_definite_kernels_on_every_route(power, n):
    X, y = blobs(n)
    K = -(cdist(X, X) ** power) / power
    # The kernel that puts the origin of the feature space at x = 0; for the square it is x·z.
    lengths = np.linalg.norm(X, axis=1) ** power / power
    expected = svmkit.fit(PRECOMPUTED, K + lengths + lengths[:, None], y)
    model = svmkit.fit(PRECOMPUTED, K, y)
    assert model.objective == close(expected.objective)
    assert model.objective == close(objective_on(K, y, model, 1), TOL)


def test_the_dual_of_a_conditionally_definite_kernel_builds():
    X, y = blobs()
    K = -cdist(X, X)
    solution = svmkit.solve(F.Dual(PRECOMPUTED).build(K, y))
    assert solution.objective == close(svmkit.fit(PRECOMPUTED, K, y).objective)


@each([replace(PRECOMPUTED, intercept=False), F.OneClass(kernel="precomputed")])
def test_without_an_intercept_the_matrix_itself_must_be_semidefinite(formulation):
    X, y = blobs()
    with pytest.raises(svmkit.DataError, match="semidefinite"):
        svmkit.fit(formulation, -cdist(X, X), y)
