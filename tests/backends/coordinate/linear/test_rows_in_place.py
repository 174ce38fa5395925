"""Descent and feature generation on dense rows that they may not copy."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import svmkit
from svmkit import formulations as F
from svmkit.backends.coordinate.linear import feature_model, row_order
from svmkit.backends.coordinate.linear.packed import pack
from svmkit.data import chunks
from svmkit.data.centred_view import CentredView
from tests.support import assert_certified, close, each

LASSO = F.Regularized(F.L1Norm(), F.SquaredHinge(0.01))
# All end as float32 or float64, since each further type has the loops compiled again.
STORAGES = {
    "float32": lambda X: X.astype(np.float32),
    "by column": np.asfortranarray,
    "float32 by column": lambda X: np.asfortranarray(X, np.float32),
    "off centre": lambda X: X + 1e6,
    "part of a table": lambda X: np.hstack([X, X])[:, : X.shape[1]],
}


def counts(n=60, d=600):
    random = np.random.default_rng(0)
    X = random.integers(-9, 10, (n, d)).astype(np.float64)
    return X, np.where(X[:, :10].sum(axis=1) + 5 * random.normal(size=n) > 0, 1, -1)


@pytest.fixture
def nothing_is_small(monkeypatch):
    monkeypatch.setattr(chunks, "_MOST_COPIED_ENTRIES", 0)
    monkeypatch.setattr(chunks, "_MOST_GATHERED_ENTRIES", 0)
    monkeypatch.setattr(row_order, "_SMALL_BYTES", 0)


@pytest.mark.parametrize("storage", STORAGES)
@each([F.SoftMargin(1e-4), F.GammaSoftMargin(1e-3), F.HardMargin(), LASSO, F.L1SoftMargin(0.01)])
def test_the_optimum_is_that_of_a_copy(formulation, storage, nothing_is_small):
    X, y = counts(100)
    weight = np.arange(100) % 7
    expected = svmkit.fit(formulation, X, y, sample_weight=weight)
    model = svmkit.fit(formulation, STORAGES[storage](X), y, sample_weight=weight)
    assert model.route == expected.route
    assert model.objective == close(expected.objective)


@pytest.mark.parametrize("unit", [0.1, 1e-60, 1e60])
def test_a_rounded_copy_does_not_limit_the_accuracy(unit, nothing_is_small):
    X, y = counts()
    X, formulation = np.asfortranarray(unit * X), F.SoftMargin(1 / unit**2)
    model = svmkit.fit(formulation, X, y, "coordinate", tol=1e-11)
    assert model.certificate.error <= 1e-11
    assert_certified(formulation, model, X, y)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", ">f8", "g"])
@pytest.mark.parametrize("part", [np.s_[:, :], np.s_[::2, 1::3], np.s_[::-1, ::-1]])
def test_a_view_and_its_packed_form_have_the_centred_entries(order, dtype, part):
    raw = (np.arange(63).reshape(7, 9) % 5).astype(dtype, order=order)[part]
    n, d = raw.shape
    view = CentredView(raw, np.linspace(1, 2, d))
    expected, packed = raw.astype(float) - view.centre, pack(view)
    assert_allclose(view @ np.arange(d), expected @ np.arange(d))
    assert_allclose(np.arange(n) @ view, np.arange(n) @ expected)
    places = int(packed.row_step) * np.arange(n)[:, None] + int(packed.column_step) * np.arange(d)
    assert_allclose(packed.values[places] - packed.centre, expected)


@each([LASSO, F.Regularized(F.SquaredL2Norm(), F.Logistic())])
def test_rounded_columns_lead_to_the_same_optimum(formulation, monkeypatch):
    X, y = counts(300, 40)
    expected = svmkit.fit(formulation, X, y, "clarabel")
    monkeypatch.setattr(feature_model, "_COLUMNS_SHARE", 0)
    assert svmkit.fit(formulation, X, y, "coordinate").objective == close(expected.objective)


@pytest.mark.parametrize("storage", ["float32", "by column", "off centre"])
def test_wide_rows_take_less_memory_than_a_copy_would(storage):
    X, y = counts(300, 16_000)
    X, formulation = STORAGES[storage](X), F.SoftMargin(1e-6)
    svmkit.fit(formulation, X, y)
    tracemalloc.start()
    try:
        model, peak = svmkit.fit(formulation, X, y), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.route == ("dual descent",)
    assert peak < 8 * X.size
