"""A polynomial kernel on few features is fitted on its monomials."""

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit.formulations import (
    EpsilonSVR,
    GammaSoftMargin,
    HardMargin,
    NuSoftMargin,
    OneClass,
    SoftMargin,
)
from svmkit.kernels import Polynomial


@pytest.mark.parametrize("coef0", [0.0, 0.5, 3.0])
@pytest.mark.parametrize("degree", [1, 2, 3, 6])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_their_inner_product_is_the_kernel(degree, coef0, store):
    X, kernel = np.random.default_rng(0).normal(size=(9, 3)), Polynomial(degree, 0.7, coef0)
    features = kernel.feature_map()
    values = features(store(X), features.list_landmarks(3))
    assert values.shape == (9, features.count(3))
    K = kernel(X, X)
    sizes = np.sqrt(np.outer(K.diagonal(), K.diagonal()))
    assert (np.abs(values @ values.T - K) <= 1e-14 * sizes).all()


@pytest.mark.parametrize("backend", ["auto", "clarabel", "coordinate"])
@pytest.mark.parametrize(
    "form", [SoftMargin, GammaSoftMargin, NuSoftMargin, EpsilonSVR, OneClass], ids=repr
)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.usefixtures("unbatched")
def test_the_model_is_that_of_the_kernel_matrix(form, backend, intercept):
    random, kernel = np.random.default_rng(0), Polynomial(2, 0.5, 1.0)
    X, weight = random.normal(size=(60, 2)), np.arange(60) % 4
    t = X[:, 0] ** 2 - X[:, 1] - 1 + 0.5 * random.normal(size=60)
    y = {"classification": t > 0, "regression": t, "one-class": None}[form().task]
    options = {} if form is OneClass else {"intercept": intercept}
    model = svmkit.fit(form(kernel=kernel, **options), X, y, backend, sample_weight=weight)
    K = kernel(X, X)
    expected = svmkit.fit(form(kernel="precomputed", **options), K, y, sample_weight=weight)
    assert model.route[0] == "monomials"
    assert model.objective == pytest.approx(expected.objective, rel=2e-6)
    assert model.decision_function(X) == pytest.approx(expected.decision_function(K), abs=1e-4)
    assert model.slack == pytest.approx(expected.slack, abs=1e-4)


@pytest.mark.parametrize("kernel", ["poly", Polynomial(coef0=1), Polynomial(4, coef0=1)], ids=repr)
def test_regression_on_years(kernel, tmp_path):
    years = np.arange(1990.0, 2021)[:, None]
    y = 0.3 * (years[:, 0] - 1990) + np.random.default_rng(0).normal(size=31)
    svmkit.fit(EpsilonSVR(kernel=kernel), years, y).save(tmp_path / "model.svm")
    model = svmkit.load(tmp_path / "model.svm")
    loss = np.maximum(np.abs(y - model.predict(years)) - 0.1, 0).sum()
    assert loss + 0.5 / model.margin**2 == pytest.approx(model.objective, rel=1e-6)


@pytest.mark.parametrize(("n", "d"), [(4000, 2), (300, 5)])
def test_rows_far_from_the_origin(n, d):
    random = np.random.default_rng(0)
    X = random.normal(100, 1, (n, d))
    y = X[:, 0] - X[:, 1] + random.normal(size=n) > 0
    model = svmkit.fit(SoftMargin(kernel="poly"), X, y)
    loss = np.maximum(1 - np.where(y, 1, -1) * model.decision_function(X), 0).sum()
    assert loss + 0.5 / model.margin**2 == pytest.approx(model.objective, rel=1e-6)


def test_inseparable_classes_have_a_proof():
    X, y = np.arange(8.0)[:, None], np.arange(8) % 2
    kernel = Polynomial(2, 1.0, 1.0)
    with pytest.raises(svmkit.NotSeparableError, match="with the kernel Polynomial") as caught:
        svmkit.fit(HardMargin(kernel=kernel), X, y)
    assert kernel(X, X) @ (caught.value.weights * (2 * y - 1)) == pytest.approx(0, abs=1e-6)


def test_the_features_are_no_kernel_to_ask_for():
    with pytest.raises(svmkit.DataError, match="kernel"):
        SoftMargin(kernel="monomials")
