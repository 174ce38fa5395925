"""The compiled loops give the Gaussian kernel's values to rounding."""

from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit.base.types import EPS
from svmkit.formulations import OneClass
from svmkit.kernels import RBF
from svmkit.kernels.tile_loops import exponentiate


def test_the_exponential_is_accurate_to_rounding():
    random = np.random.default_rng(0)
    halves = -np.log(2) * (np.arange(40) + 0.5)
    x = np.concatenate(
        [[0, 1e-13, -700], -np.geomspace(1e-18, 700, 500), -random.random(500), halves]
    )
    values = x.copy()
    exponentiate(values, -700.0)
    errors = [Decimal(value) / Decimal(at).exp() - 1 for at, value in zip(x, values, strict=True)]
    assert max(map(abs, errors)) < 1.5 * EPS


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("outlier", [0.0, 1e3, 1e9])
def test_products_and_blocks_match_the_differences(store, outlier):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 30)) * (random.random((600, 30)) < 0.2)
    X[:3, 0] += outlier
    expected = np.exp(-0.1 * ((X[:, None] - X) ** 2).sum(axis=2))
    kernel, weights, K = RBF(0.1).compile(), random.normal(size=600), np.empty((600, 600))
    kernel.fill(K, store(X), store(X))
    assert np.abs(K - expected).max() < 1e-14
    for each in (kernel, RBF(0.1)):
        assert each.apply(store(X), store(X), weights) == pytest.approx(
            expected @ weights, abs=1e-12
        )


def test_a_large_prediction_has_the_labels_of_single_rows():
    X = np.random.default_rng(0).integers(0, 4, (3000, 6))
    model = svmkit.fit(OneClass(nu=0.4, kernel="rbf"), X)
    labels, on_boundary = model.predict(X), np.flatnonzero(model.decision_function(X) == 0)
    assert len(on_boundary)
    assert all(model.predict(X[[i]]) == labels[i] for i in on_boundary[:50])
