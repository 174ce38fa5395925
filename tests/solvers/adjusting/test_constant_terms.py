"""A term that no model near the optimum can change does not loosen the certificate."""

import dask.array as da
import numpy as np
import pytest

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF
from tests.formulations.test_user_defined import Huber
from tests.support import TOL, blobs, close, each_backend, slow

each_kernel = pytest.mark.parametrize("kernel", [None, "rbf"])


def line(n=200):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, 3))
    return X, X @ [1, 2, 3] + 0.3 * random.normal(size=n)


def with_targets(y, *values):
    return np.concatenate([values, y[len(values) :]])


def svr_objective(model, X, y, weight=1.0):
    loss = np.sum(weight * np.maximum(np.abs(y - model.predict(X)) - 0.1, 0))
    return 1 / model.margin**2 / 2 + loss


@each_kernel
@pytest.mark.parametrize("n", [200, 900])
@pytest.mark.parametrize("far", [1e10, -1e20, 9.97e36])
def test_a_far_target_acts_like_a_moderate_one(far, n, kernel):
    X, y = line(n)
    formulation = F.EpsilonSVR(kernel=kernel)
    expected = svmkit.fit(formulation, X, with_targets(y, 50 * np.sign(far)))
    y = with_targets(y, far)
    model = svmkit.fit(formulation, X, y)
    assert model.predict(X) == pytest.approx(expected.predict(X), abs=1e-4)
    assert model.objective == close(svr_objective(model, X, y), 1e-12)
    assert model.slack[0] == close(abs(y[0] - model.predict(X)[0]) - 0.1, 1e-12)
    assert model.support.tolist() == expected.support.tolist()


@each_backend
@each_kernel
def test_many_far_targets_on_both_sides_with_weights_and_a_smooth_loss(kernel, backend):
    X, y = line()
    weight, signs = 1 + np.arange(200) % 3, np.resize([1.0, 1, -1], 60)
    formulation = F.Regularized(F.SquaredL2Norm(), Huber(), kernel=kernel)
    expected, model = (
        svmkit.fit(formulation, X, with_targets(y, *size * signs), backend, sample_weight=weight)
        for size in (40, 1e12)
    )
    assert model.predict(X) == pytest.approx(expected.predict(X), abs=1e-4)


def test_a_far_target_that_the_model_can_reach_is_fitted():
    X, y = line()
    X[0], y[0] = 1e7, 6e7
    model = svmkit.fit(F.EpsilonSVR(), X, y)
    assert model.predict(X[:1])[0] == pytest.approx(6e7, abs=0.2)
    assert model.objective == close(svr_objective(model, X, y))


def test_a_far_target_in_dask_data():
    X, y = line(900)
    expected = svmkit.fit(F.EpsilonSVR(), X + 1e3, with_targets(y, 50) + 1e3)
    y = with_targets(y, 1e20) + 1e3
    model = svmkit.fit(F.EpsilonSVR(), da.from_array(X + 1e3, (300, 3)), da.from_array(y, 300))
    assert model.w == pytest.approx(expected.w, abs=1e-6)
    assert model.slack.compute() == pytest.approx(with_targets(expected.slack, 1e20), abs=1e-5)


def test_the_net_gap_is_saved(tmp_path):
    X, y = line()
    model = svmkit.fit(F.EpsilonSVR(kernel="rbf"), X, with_targets(y, 1e20))
    model.save(tmp_path / "model.svm")
    assert svmkit.load(tmp_path / "model.svm").certificate == model.certificate


def conflicting(n, weights):
    X, y = blobs(n)
    X[:2] = 0.0
    return X, y, with_targets(np.ones(n), *weights)


@pytest.mark.parametrize(
    "formulation",
    [F.SoftMargin(), F.SoftMargin(kernel=RBF(1)), F.SoftMargin(intercept=False), F.L1SoftMargin()],
    ids=repr,
)
@pytest.mark.parametrize("n", [100, 420])
@pytest.mark.parametrize("weights", [(1e7, 1e7), (1e14, 1e14), (2e9, 1e9)])
def test_heavy_equal_rows_with_opposite_labels_act_like_light_ones(weights, n, formulation):
    X, y, light = conflicting(n, np.divide(weights, weights[1] / 300))
    expected = svmkit.fit(formulation, X, y, sample_weight=light)
    X, y, weight = conflicting(n, weights)
    model = svmkit.fit(formulation, X, y, sample_weight=weight)
    assert model.decision_function(X) == pytest.approx(expected.decision_function(X), abs=1e-4)
    penalty = expected.objective - light @ expected.slack
    assert model.objective == close(penalty + weight @ model.slack, TOL)
    assert (model.alpha <= weight * (1 + 1e-12)).all()
    assert model.alpha[:2] == close(min(weights) if formulation.intercept else weights, 1e-4)


def test_data_that_is_nothing_but_a_conflict_fits():
    with pytest.warns(svmkit.ZeroWeightsWarning):
        model = svmkit.fit(F.SoftMargin(), [[1.0], [1.0]], [0, 1])
    assert model.objective == 2


@pytest.mark.parametrize("kernel", [None, RBF(1)])
def test_heavy_equal_rows_with_different_targets(kernel):
    X, y = line()
    X[:2], y[:2] = 0.0, (-1.0, 1.0)
    expected, model = (
        svmkit.fit(F.EpsilonSVR(kernel=kernel), X, y, sample_weight=with_targets(y * 0 + 1, s, s))
        for s in (100, 1e12)
    )
    assert model.predict(X) == pytest.approx(expected.predict(X), abs=1e-4)


def with_pairs(n_pairs, weights, n=200):
    """Noisy classes, and both labels at each of `n_pairs` further places near the boundary."""
    X, y = line(n)
    places = np.random.default_rng(1).normal(size=(n_pairs, 3)) / 20
    X, y = np.r_[X, places, places], np.r_[np.sign(y), np.ones(n_pairs), -np.ones(n_pairs)]
    return X, y, np.r_[np.ones(n), np.tile(np.resize(weights, n_pairs), 2)]


@each_kernel
@pytest.mark.parametrize("weights", [[1e9], [1e14, 1e8, 1]])
@pytest.mark.parametrize("n_pairs", [40, 300])
def test_many_heavy_conflicts_act_like_light_ones(n_pairs, weights, kernel):
    X, y, weight = with_pairs(n_pairs, weights)
    expected, model = (
        svmkit.fit(F.SoftMargin(kernel=kernel and RBF(0.3)), X, y, sample_weight=weight)
        for weight in (np.minimum(weight, 300), weight)
    )
    assert model.decision_function(X) == pytest.approx(expected.decision_function(X), abs=1e-3)
    assert model.objective == close(0.5 / model.margin**2 + weight @ model.slack)


@each_kernel
@pytest.mark.parametrize("heavy", [1e7, 1e12])
def test_heavy_conflicts_on_top_of_ordinary_rows(heavy, kernel):
    X, y, weight = with_pairs(40, [heavy])
    X[200:] = np.r_[X[:40], X[:40]]
    expected, model = (
        svmkit.fit(F.SoftMargin(kernel=kernel and RBF(0.3)), X, y, sample_weight=weight)
        for weight in (np.minimum(weight, 300), weight)
    )
    assert model.decision_function(X) == pytest.approx(expected.decision_function(X), abs=1e-3)
    assert (model.alpha <= weight * (1 + 1e-12)).all()


@pytest.mark.parametrize("n", [200, 6000])
@pytest.mark.parametrize("n_pairs", [1, 50])
def test_heavy_conflicts_across_dask_partitions(n_pairs, n):
    X, y, weight = with_pairs(n_pairs, [1e10], n)
    expected = svmkit.fit(F.SoftMargin(), X, y, sample_weight=np.minimum(weight, 1000))
    lazy = da.from_array(X + 100, chunks=((n // 2, n // 2 + n_pairs, n_pairs), 3))
    model = svmkit.fit(F.SoftMargin(), lazy, y, sample_weight=weight)
    assert model.w == pytest.approx(expected.w, abs=1e-4)
    alpha = model.alpha.compute()
    assert (alpha <= weight * (1 + 1e-12)).all()
    assert alpha[n:] == close(weight[n:], 1e-6)


@each_backend
@pytest.mark.parametrize("weight", [1.0, 1e12])
def test_an_objective_that_is_nothing_but_the_floor_is_certified(weight, backend):
    X, y = np.repeat([[0.0], [1.0]], 50, axis=0), np.repeat([0, 1], 50)
    y[0] = 1
    weights = with_targets(np.ones(100), weight, weight)
    model = svmkit.fit(F.SlackLP(), X, y, backend, sample_weight=weights)
    assert model.objective == close(2 * weight)
    assert model.predict([[0.0], [1.0]]).tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("formulation", [F.SlackLP(), F.SoftMargin(C=1e6)], ids=repr)
def test_binary_tables_with_noisy_labels_reach_their_floor(formulation, seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, 2, (200, 1 + seed % 3))
    is_flipped = random.random(200) < 0.1
    model = svmkit.fit(formulation, X, X[:, 0] ^ is_flipped)
    assert model.slack.sum() == close(2 * is_flipped.sum())


@pytest.mark.parametrize("seed", [0, *map(slow, range(1, 4))])
@pytest.mark.parametrize("orders", [3, 6])
def test_a_conflict_stays_at_its_floor_while_the_kinks_are_cleared(orders, seed):
    """Wide rows in mixed units are separable at a tiny ‖w‖, which the conflict would hide."""
    X, y = blobs(30, 510, seed)
    X = X * 10 ** np.random.default_rng(seed).uniform(-orders, orders, 510)
    X[1] = X[0]
    model, expected = (svmkit.fit(F.SoftMargin(C), X, y) for C in (1e3, 1.0))
    assert model.margin == close(expected.margin, 1e-3)
