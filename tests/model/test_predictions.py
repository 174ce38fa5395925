"""Labels on a boundary, and the memory that predicting takes."""

import tracemalloc
from dataclasses import replace
from itertools import combinations, product

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF, Polynomial
from svmkit.model import MulticlassModel
from svmkit.model.functions import KernelFunction, LinearFunction
from svmkit.model.inputs.schema import Schema
from tests.support import blobs, close, each_backend, fit, seeds, slow

KERNELS = {
    "linear": None,
    "rbf": RBF(0.3),
    "polynomial": Polynomial(3, 0.5, 1.0),
    "callable": lambda A, B: A @ B.T,
}
each_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
GRID = np.array(list(product([-0.7, 0.0, 0.1, 0.7], repeat=4)), dtype=np.float32).astype(float)


def symmetric(seed, n_classes):
    """Each class is the one before with its first columns rotated, so many GRID rows tie."""
    base = np.random.default_rng(seed).normal(size=(5, 4)) + np.array([2.0, 0, 0, 0])
    orders = [[*np.roll(range(n_classes), k), *range(n_classes, 4)] for k in range(n_classes)]
    return np.vstack([base[:, order] for order in orders]), np.repeat(range(n_classes), 5)


def where_labels_change(model, X):
    """Pairs of rows, a last digit apart, that the model labels differently."""
    labels = model.predict(X)
    changes = np.flatnonzero(labels[:-1] != labels[1:])[:8]
    if not len(changes):
        return X[:0]
    low, high = X[changes], X[changes + 1]
    for _ in range(60):
        middle = (low + high) / 2
        same = (model.predict(middle) == labels[changes])[:, None]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return np.vstack([low, high])


def labels_by_rule(model, scores):
    if scores.ndim == 2:
        return model.classes[scores.argmax(axis=1)]
    return model.classes[(scores >= 0 if model.task == "one-class" else scores > 0).astype(int)]


@pytest.mark.parametrize(
    ("kind", "kernel"),
    [
        slow(kind, kernel, unless=name == "linear" or k == j, id=f"{kind}-{name}")
        for k, kind in enumerate(["ovr", "ovo", "one class", "two classes"])
        for j, (name, kernel) in enumerate(KERNELS.items())
    ],
)
@given(seed=seeds)
def test_a_rows_label_does_not_depend_on_the_rows_that_came_with_it(kind, kernel, seed):
    random = np.random.default_rng(seed)
    if kind == "one class":
        model = fit(F.OneClass(0.2, kernel=kernel), GRID[random.integers(128, 256, 40)])
    elif kind == "two classes":
        model = fit(F.SoftMargin(kernel=kernel), *symmetric(seed, 2))
    else:
        model = fit(F.SoftMargin(kernel=kernel), *symmetric(seed, 3), multiclass=kind)
    grid = random.permutation(GRID)[:60]
    X = np.vstack([grid, where_labels_change(model, grid)])
    alone = np.concatenate([model.predict(row[None]) for row in X])

    for batch in (X, np.asfortranarray(X), sp.csr_array(X)):
        assert_array_equal(model.predict(batch), alone)
        assert_array_equal(labels_by_rule(model, model.decision_function(batch)), alone)
    assert_array_equal(model.predict(grid.astype(np.float32)), alone[: len(grid)])
    picked = random.integers(0, len(X), 301)
    assert_array_equal(model.predict(np.vstack([X[picked], 1e3 * grid]))[:301], alone[picked])


@each_kernel
@pytest.mark.parametrize("n_classes", [2, 3])
def test_dask_partitions_change_no_label(kernel, n_classes):
    model = fit(F.SoftMargin(kernel=kernel), *symmetric(0, n_classes))
    lazy = model.predict(da.from_array(GRID, chunks=((1, 2, 7, 246), 4)))
    assert_array_equal(lazy.compute(), model.predict(GRID))


def test_the_batch_changes_no_label_of_a_precomputed_kernel():
    X, y = symmetric(0, 3)
    model, K = fit(F.SoftMargin(kernel="precomputed"), X @ X.T, y), GRID @ X.T
    assert_array_equal(model.predict(K), [model.predict(row[None])[0] for row in K])


@each_backend
@each_kernel
@pytest.mark.parametrize("weighted", [False, True])
def test_at_most_a_share_nu_of_discrete_rows_are_outliers(backend, kernel, weighted):
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (400, 3)) + 0.1
    weight = random.uniform(0.5, 2, 400) if weighted else np.ones(400)
    model = fit(F.OneClass(0.01, kernel=kernel), X, None, backend, sample_weight=weight)
    assert np.average(model.predict(X) == -1, weights=weight) <= 0.01


def one_hot_rows(n):
    random = np.random.default_rng(0)
    return np.hstack([np.eye(k)[random.integers(0, k, n)] for k in (3, 5, 9, 11, 7)])


@pytest.mark.parametrize("nu", [0.05, 0.7])
@pytest.mark.parametrize("lazy", [False, True])
def test_row_reduction_leaves_no_crowd_just_outside_the_boundary(nu, lazy, tmp_path):
    X = one_hot_rows(20_000)
    weight = np.random.default_rng(1).uniform(0.5, 2, len(X))
    given_X = da.from_array(X, chunks=(7000, -1)) if lazy else X
    model = fit(F.OneClass(nu), given_X, sample_weight=weight)
    scores = model.decision_function(X)
    assert np.average(scores < 0, weights=weight) <= nu
    loss = weight @ np.maximum(-scores, 0)
    assert model.objective == close(
        model.w @ model.w / 2 + nu * weight.sum() * model.b + loss, 1e-12
    )
    model.save(tmp_path / "model.svm")
    assert_array_equal(svmkit.load(tmp_path / "model.svm").decision_function(X), scores)


def test_with_no_weights_every_row_is_an_inlier():
    X = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])
    assert_array_equal(fit(F.OneClass(0.5), X).predict(X), 1)


def test_outliers_far_from_the_origin_stay_outliers():
    X = np.random.default_rng(0).normal(size=(200, 3)) + 1e11
    assert 18 <= (fit(F.OneClass(0.1), X).predict(X) == -1).sum() <= 20


@pytest.fixture(scope="module")
def binary():
    return svmkit.fit(F.SoftMargin(), *blobs(d=2))


def test_a_small_value_is_kept_beside_large_ones(binary):
    model = replace(binary, function=LinearFunction(np.array([1e12, 1e-12]), 0.0))
    X = np.array([[0, 1e-9], [0, -1e-9], [1e9, 0]])
    assert_array_equal(model.decision_function(X), X @ model.w)
    assert_array_equal(model.predict(X), [1, -1, 1])


def test_a_far_row_keeps_the_sign_of_its_tiny_kernel_values():
    model = fit(F.SoftMargin(kernel=RBF(1.0), intercept=False), [[-1.0], [1.0]], [0, 1])
    assert_array_equal(model.predict([[-15.0], [15.0]]), [0, 1])


def many_classes(binary, k, scheme, kernel, per_class=20):
    """A model of k classes with random coefficients, which is quicker to make than to fit."""
    random = np.random.default_rng(0)
    points, models = random.normal(size=(k, per_class, 2)), {}
    for key in combinations(range(k), 2) if scheme == "ovo" else range(k):
        own = points[np.array(key)].reshape(-1, 2)
        function = (
            LinearFunction(random.normal(size=2), random.normal(), own.mean(axis=0))
            if kernel is None
            else KernelFunction(kernel, own, random.normal(size=len(own)), random.normal())
        )
        models[key] = replace(binary, function=function)
    return MulticlassModel(binary.formulation, Schema(2), np.arange(k), scheme, models)


def votes_pair_by_pair(model, X):
    votes, confidence = np.zeros((2, len(X), len(model.classes)))
    for (first, second), part in model.models.items():
        f = part.decision_function(X)
        votes[:, [first, second]] += np.column_stack([f <= 0, f > 0])
        confidence[:, [first, second]] += np.column_stack([-f, f])
    return votes + confidence / (3 * (np.abs(confidence) + 1))


@each_kernel
@pytest.mark.parametrize("k", [4, 40])
def test_merged_pairs_score_as_the_pairs_do(binary, kernel, k):
    model = many_classes(binary, k, "ovo", F.SoftMargin(kernel=kernel).kernel, per_class=100)
    X = np.random.default_rng(1).normal(size=(30, 2))
    assert_allclose(model.decision_function(X), votes_pair_by_pair(model, X), atol=1e-10)


def test_a_far_class_costs_the_near_ones_no_digits():
    X = np.array([[1e9], [1e9 + 1], [0], [1e-9], [3e-9], [4e-9]])
    model, near = fit(F.HardMargin(), X, [0, 0, 1, 1, 2, 2]), np.array([[1.9e-9], [2.1e-9]])
    assert_array_equal(model.predict(near), [1, 2])
    assert_allclose(model.decision_function(near), votes_pair_by_pair(model, near))


def peak_megabytes(action):
    with threadpool_limits(1):
        tracemalloc.start()
        try:
            action()
            return tracemalloc.get_traced_memory()[1] / 1e6
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("kernel", [None, RBF(0.3), Polynomial(2, 0.5)], ids=str)
@pytest.mark.parametrize(("scheme", "k", "n"), [("ovo", 100, 3000), ("ovr", 1000, 15_000)])
def test_working_memory_does_not_grow_with_rows_times_models(binary, kernel, scheme, k, n):
    model = many_classes(binary, k, scheme, kernel, per_class=30 if scheme == "ovo" else 1)
    X = np.random.default_rng(1).normal(size=(n, 2))
    # The values of all models on all rows would take 120 MB, as would dense coefficients of pairs.
    assert peak_megabytes(lambda: model.predict(X)) < 70


def test_the_support_of_many_pairs_takes_one_mask(binary):
    model, n = many_classes(binary, 30, "ovo", None), 10**6
    models = {
        key: replace(part, rows=replace(part.rows, is_support=[True, False], index=[*key], n=n))
        for key, part in model.models.items()
    }
    model = replace(model, models=models)
    assert peak_megabytes(lambda: model.support) < 2
    assert_array_equal(model.support, range(29))
