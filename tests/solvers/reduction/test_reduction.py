"""Row reduction gives the plain fit's model, on awkward data too, in little memory."""

import itertools
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
import psutil
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import svmkit
from svmkit import formulations as F
from tests.support import (
    BACKENDS,
    FIVE,
    HARD,
    SOFT,
    TOL,
    Recording,
    assert_certified,
    assert_near,
    assert_same_model,
    blobs,
    blobs_for,
    close,
    each,
    each_backend,
    fit,
    seeds,
)

COMPOSED = [
    F.L1SoftMargin(),
    F.NuSoftMargin(0.7),
    F.OneClass(0.2),
    F.EpsilonSVR(epsilon=0.5),
    F.UncertainSoftMargin(shape="box"),
    F.SoftMargin(constraints=[F.Bounds(-0.1, 0.5)]),
    F.SoftMargin(intercept=False),
    F.Regularized(F.ElasticNet(0.5), F.SquaredHinge()),
    F.Regularized(F.L2Norm(), F.Pinball(tau=0.3)),
]


@each(FIVE + COMPOSED)
@given(n=st.integers(100, 300), d=st.integers(1, 5), seed=seeds, backend=st.sampled_from(BACKENDS))
def test_reduced_and_plain_fits_agree(formulation, n, d, seed, backend):
    X, y = blobs_for(formulation, n, d, seed)
    X, weight = X + 2, np.random.default_rng(seed).uniform(0.5, 2, n)
    reduced = fit(formulation, X, y, backend, sample_weight=weight, reduce=True)
    plain = fit(formulation, X, y, sample_weight=weight, reduce=False)
    assert "reduced" in reduced.route
    assert "reduced" not in plain.route
    assert reduced.objective == close(plain.objective)
    if formulation in FIVE:
        assert_same_model(reduced, plain, X)


def duplicates(X, y, random):
    rows = random.integers(0, 60, len(y))
    return X[rows], y[rows]


def sorted_by_class(X, y, random):
    order = np.lexsort((X[:, 0], y))
    return X[order], y[order]


def imbalanced(X, y, random):
    kept = (y < 0) | (np.arange(len(y)) < 10)
    return X[kept], y[kept]


def heavy_tails(X, y, random):
    return X * (1 + random.pareto(0.8, (len(y), 1))), y


def unscaled(X, y, random):
    return X * [1e-3, 1, 1e2, 1e4] + [0, 1e3, 0, 1e7], y


def ties_on_the_margin(X, y, random):
    return np.round(X), y


def empty_sparse_rows(X, y, random):
    return sp.csr_array(X * (random.random(X.shape) < 0.2)), y


AWKWARD = [duplicates, sorted_by_class, imbalanced, heavy_tails, unscaled]


@pytest.mark.parametrize(
    ("formulation", "change"),
    [(f, change) for f in FIVE for change in AWKWARD]
    + [(f, change) for f in SOFT for change in (ties_on_the_margin, empty_sparse_rows)],
    ids=lambda value: getattr(value, "__name__", repr(value)),
)
def test_awkward_data(formulation, change):
    X, y = change(*blobs_for(formulation, n=1500, d=4), np.random.default_rng(0))
    model = fit(formulation, X, y)
    assert "reduced" in model.route
    assert_certified(formulation, model, X, y)
    assert_same_model(model, fit(formulation, X, y, reduce=False), X)


@each_backend
@each(FIVE)
def test_the_named_backend_solves_the_reduced_problem(formulation, backend):
    X, y = blobs_for(formulation, n=10_000, d=8)
    model = svmkit.fit(formulation, X, y, backend)
    assert "reduced" in model.route
    assert {attempt.backend for attempt in model.attempts} == {model.backend} == {backend}
    assert_certified(formulation, model, X, y)
    assert model.objective == close(svmkit.fit(formulation, X, y).objective)


@each(FIVE + COMPOSED)
def test_the_backend_sees_few_of_the_rows(formulation):
    X, y = blobs_for(formulation, n=20_000, d=5)
    backend = Recording()
    fit(formulation, X + 2, y, backend)
    assert max(len(problem.b) for problem in backend.problems) < len(y) / 4


@each_backend
@each([F.GammaSoftMargin(1e-5), F.L1SoftMargin(1e-5)])
def test_w_is_exactly_zero_when_the_penalty_wins(formulation, backend):
    X, y = blobs(n=5001)
    with pytest.warns(svmkit.ZeroWeightsWarning):
        model = svmkit.fit(formulation, X, y, backend)
    assert not model.w.any()
    assert model.objective == close(1e-5 * 2 * 2500, TOL)


def test_merged_rows_get_their_share_of_the_multipliers():
    X, y = blobs(n=5000)
    weight = np.arange(5000) % 3
    model = svmkit.fit(F.SoftMargin(C=0.5), X, y, sample_weight=weight)
    margins = y * model.decision_function(X)
    assert_near(model.alpha * y @ X, model.w)
    assert_near(model.alpha[margins < 0.99], 0.5 * weight[margins < 0.99])
    assert_near(model.alpha[margins > 1.01], 0 * weight[margins > 1.01], floor=1.0)
    assert_near(model.slack, np.maximum(1 - margins, 0), TOL)


def test_results_are_repeatable():
    X, y = blobs(n=100_000, d=12)
    first, second = (svmkit.fit(F.SoftMargin(), X, y) for _ in range(2))
    assert_array_equal([*first.w, first.b], [*second.w, second.b])


def test_small_data_is_not_reduced_by_default():
    assert "reduced" not in svmkit.fit(F.SoftMargin(), *blobs()).route


def with_peak(call):
    """The call's result, and the most bytes that it held at once."""
    svmkit.fit(F.SoftMargin(), *blobs())
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_large_input_is_not_copied(tmp_path):
    X, y = blobs(n=400_000, d=50)
    np.save(tmp_path / "X.npy", X)
    for stored in (X.astype(np.float32), np.load(tmp_path / "X.npy", mmap_mode="r")):
        model, peak = with_peak(partial(svmkit.fit, F.SoftMargin(), stored, y))
        assert peak < stored.nbytes, stored.dtype
        assert_certified(F.SoftMargin(), model, stored, y)


def test_tall_sparse_data_stays_sparse():
    random = np.random.default_rng(0)
    X = sp.random_array((100_000, 200), density=0.02, format="csr", rng=random)
    y = np.where(X @ random.normal(size=200) + random.normal(size=100_000) > 0, 1, -1)
    model, peak = with_peak(lambda: svmkit.fit(F.SoftMargin(), X, y))
    assert peak < 8 * np.prod(X.shape) / 2
    assert_certified(F.SoftMargin(), model, X, y)


@each(FIVE)
def test_wide_sparse_data_forms_no_square_matrix(formulation):
    random = np.random.default_rng(0)
    X = sp.random_array((100, 10_000), density=0.003, format="csr", rng=random)
    y = np.resize([1, -1], 100)
    model, peak = with_peak(lambda: svmkit.fit(formulation, X, y))
    assert peak < 8 * 10_000**2 / 8
    assert_certified(formulation, model, X, y)


def test_a_huge_plain_solve_is_refused_with_its_size_and_the_way_out(monkeypatch):
    memory = psutil.virtual_memory()._replace(total=2**29, available=2**29)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    backend = Recording()
    with pytest.raises(svmkit.TooLargeError, match=r"GB.*reduce"):
        svmkit.fit(F.SoftMargin(), *blobs(n=200_000, d=20), backend, reduce=False)
    assert not backend.problems


@each([HARD[0], F.SoftMargin()])
def test_a_huge_feature_index_costs_nothing(formulation):
    X = sp.csr_array(([1.0, 1.0], ([0, 1], [0, 10**12])))
    assert svmkit.fit(formulation, X, [0, 1]).decision_function(X) == close([-1, 1])


@pytest.mark.parametrize("progress", [None, False, True])
def test_off_a_terminal_progress_shows_only_on_request(progress, capfd):
    svmkit.fit(F.SoftMargin(), *blobs(n=5000), progress=progress)
    out, err = capfd.readouterr()
    assert (out, bool(err)) == ("", bool(progress))


def test_a_long_fit_shows_progress_on_a_terminal(capsys, monkeypatch):
    minutes = itertools.count(step=60)
    monkeypatch.setattr(time, "monotonic", lambda: next(minutes))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    svmkit.fit(F.SoftMargin(), *blobs(n=5000))
    assert capsys.readouterr().err


@pytest.mark.parametrize(
    "formulation", [F.SoftMargin(), F.L1SoftMargin(), F.EpsilonSVR()], ids=repr
)
def test_cauchy_features_end_on_a_small_band(formulation):
    random = np.random.default_rng(3)
    signal = random.normal(size=(20_000, 8))
    y = np.sign(signal.sum(axis=1) + 2 * random.normal(size=len(signal)))
    X, backend = signal + random.standard_cauchy(signal.shape), Recording()
    assert svmkit.fit(formulation, X, y, backend).certificate.gap <= TOL
    assert max(len(problem.b) for problem in backend.problems) < len(X) / 10
