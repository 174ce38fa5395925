"""A weight of k is k copies of the row, and a weight of 0 is its absence."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF
from tests.support import (
    BACKENDS,
    FIVE,
    HARD,
    assert_near,
    assert_same_model,
    blobs,
    blobs_for,
    datasets,
    each,
    fit,
    seeds,
)


@each([*FIVE, F.SoftMargin(kernel=RBF()), F.Dual(F.SoftMargin()), F.EpsilonSVR(), F.OneClass(0.3)])
@given(data=st.data(), seed=seeds, backend=st.sampled_from(BACKENDS))
def test_weights_equal_copies(formulation, data, seed, backend):
    X, y = data.draw(datasets(formulation in HARD))
    # Away from the origin, which is where a linear one-class model has a w.
    X, counts = X + 3, np.r_[1, 1, np.random.default_rng(seed).integers(0, 4, len(y) - 2)]
    weighted = fit(formulation, X, y, backend, sample_weight=counts)
    copied = fit(formulation, np.repeat(X, counts, axis=0), np.repeat(y, counts), backend)
    assert_same_model(weighted, copied, X)


@each(FIVE)
@pytest.mark.parametrize("reduce", [False, True])
def test_row_numbers_stay_the_callers_and_an_absent_outlier_does_no_harm(formulation, reduce):
    X, y = blobs_for(formulation, n=200)
    plain = svmkit.fit(formulation, X, y)
    padded = np.r_[np.full((2, 3), 1e15), X], np.r_[1, -1, y]
    model = svmkit.fit(formulation, *padded, sample_weight=[0, 0] + [1] * 200, reduce=reduce)
    assert_same_model(model, plain, X)
    assert model.support.tolist() == (plain.support + 2).tolist()
    assert model.alpha.shape == model.slack.shape == (202,)
    assert not model.alpha[:2].any()
    assert_near(model.slack[2:], plain.slack, floor=1.0)


def test_class_weights_multiply_sample_weights():
    X, y = blobs()
    labels, weight = np.where(y > 0, "yes", "no"), np.linspace(0.5, 2, 40)
    model = svmkit.fit(F.SoftMargin(), X, labels, sample_weight=weight, class_weight={"yes": 3})
    by_row = svmkit.fit(F.SoftMargin(), X, labels, sample_weight=weight * np.where(y > 0, 3, 1))
    assert_same_model(model, by_row, X)


def test_balanced_counts_weight_and_not_rows():
    X, y = blobs()
    counts = np.where(y > 0, 1, 4)
    weighted = svmkit.fit(F.SoftMargin(), X, y, sample_weight=counts, class_weight="balanced")
    assert_same_model(weighted, svmkit.fit(F.SoftMargin(C=2.5), X, y), X)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_a_common_factor_acts_like_c(factor):
    X, y = blobs()
    model = svmkit.fit(F.SoftMargin(C=1 / factor), X, y, sample_weight=np.full(40, factor))
    assert_same_model(model, svmkit.fit(F.SoftMargin(), X, y), X)


@pytest.mark.parametrize("formulation", [F.SoftMargin(), F.HardMargin(), F.Dual(F.SoftMargin())])
def test_build_like_fit_ignores_a_class_of_no_weight(formulation):
    X, y = np.array([[-1.0], [1.0], [0.0]]), ["a", "c", "b"]
    with_third = svmkit.solve(formulation.build(X, y, [1, 1, 0]))
    assert with_third.objective == pytest.approx(0.5, abs=1e-6)
