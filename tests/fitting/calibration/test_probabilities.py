"""Calibrated probabilities."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit, logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold

import svmkit
from svmkit import DataError, fit
from svmkit.base.errors import SmallClassWarning
from svmkit.estimators import SVMClassifier
from svmkit.fitting.calibration import folds as calibration
from svmkit.fitting.calibration.folds import _make_folds
from svmkit.fitting.calibration.likelihood import HeldOut, fit_calibration
from svmkit.fitting.rewrites.preparing import Preparing
from svmkit.formulations import Dual, EpsilonSVR, NuSoftMargin, SoftMargin
from svmkit.formulations.crammer_singer import CrammerSinger
from svmkit.formulations.svm_plus import SVMPlus
from svmkit.kernels import RBF
from svmkit.model.calibration import Calibration

CENTRES = np.array([[0.0, 0.0], [2.0, 0.0], [0.0, 2.0]])


def blobs(n, k=2, seed=0):
    """Rows and labels."""
    y = np.arange(n) % k
    X = CENTRES[y] + np.random.default_rng(seed).normal(size=(n, 2))
    return X, np.array(["a", "b", "c"])[y]


@pytest.fixture
def folds(monkeypatch):
    """The formulation and the prepared data of each fit on a fold."""
    calls, real = [], calibration.fit_series

    def record(formulation, inputs, options):
        calls.append((formulation, Preparing.apply([formulation], inputs)[1].given))
        return real(formulation, inputs, options)

    monkeypatch.setattr(calibration, "fit_series", record)
    return calls


@pytest.mark.parametrize(
    ("formulation", "k", "scheme"),
    [
        (SoftMargin(), 2, "ovo"),
        (SoftMargin(C=1e-4), 2, "ovo"),
        (SoftMargin(), 3, "ovo"),
        (SoftMargin(), 3, "ovr"),
        (CrammerSinger(), 3, "ovo"),
    ],
)
def test_probabilities_are_accurate_and_survive_a_file(formulation, k, scheme, tmp_path):
    X, y = blobs(150, k)
    new, labels = blobs(1500, k, seed=1)
    model = fit(formulation, X, y, probability=True, multiclass=scheme)
    found = model.predict_proba(new)
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-12)
    # These classes follow a logistic model, so no method can do much better on as many rows.
    best = LogisticRegression().fit(X, y).predict_proba(new)
    assert log_loss(labels, found) < log_loss(labels, best) + 0.03
    assert (model.predict(new) == model.classes[found.argmax(axis=1)]).all()
    np.testing.assert_allclose(model.predict_proba(sp.csr_array(new)), found, atol=1e-12)
    model.save(tmp_path / "m.svm")
    np.testing.assert_array_equal(svmkit.load(tmp_path / "m.svm").predict_proba(new), found)


@pytest.mark.parametrize(
    ("method", "slopes"),
    [("softmax", [1.0]), ("sigmoid", [1.0, 1.0]), ("sigmoid", [np.nan]), ("sigmoid", [-1.0])],
)
def test_a_file_whose_calibration_does_not_fit_is_refused(method, slopes, tmp_path):
    wrong = Calibration(method, np.array(slopes), np.zeros(1))
    replace(fit(SoftMargin(), *blobs(20)), calibration=wrong).save(tmp_path / "m.svm")
    with pytest.raises(DataError, match="damaged"):
        svmkit.load(tmp_path / "m.svm")


def test_dask_rows_get_the_same_probabilities():
    X, y = blobs(30, 3)
    model, lazy = fit(SoftMargin(), X, y, probability=True), da.from_array(X, chunks=(11, 2))
    np.testing.assert_allclose(model.predict_proba(lazy).compute(), model.predict_proba(X))
    with pytest.raises(DataError, match="rows in memory"):
        fit(SoftMargin(), lazy, y, probability=True)


def test_scores_do_not_depend_on_the_calibration():
    X, y = blobs(60)
    plain, model = fit(SoftMargin(), X, y), fit(SoftMargin(), X, y, probability=True)
    grid = blobs(2000, seed=1)[0]
    np.testing.assert_array_equal(model.decision_function(grid), plain.decision_function(grid))
    assert (model.without_probabilities().predict(grid) == plain.predict(grid)).all()
    with pytest.raises(AttributeError, match="probability=True"):
        plain.predict_proba(X)


def test_the_sigmoid_is_that_of_scikit_learn():
    X, y = blobs(100)
    scorer = LogisticRegression().fit(X, y)
    theirs = CalibratedClassifierCV(FrozenEstimator(scorer)).fit(X, y).predict_proba(X)
    scores = scorer.decision_function(X)
    ours = fit_calibration(HeldOut("sigmoid", scores, (y == "b").astype(int), np.ones(100)))
    np.testing.assert_allclose(ours(scores), theirs, atol=1e-6)


def test_coupling_recovers_probabilities_from_their_pairs():
    p = np.random.default_rng(0).dirichlet(np.ones(5), size=20)
    first, second = np.triu_indices(5, 1)
    coupling = Calibration("coupling", np.ones(10), np.zeros(10))
    np.testing.assert_allclose(coupling(np.log(p[:, second] / p[:, first])), p, atol=1e-12)


@pytest.mark.parametrize("scores", [np.full(8, -1.0), np.array([1.0] * 6 + [-1.0] * 2)])
def test_scores_that_say_nothing_give_the_share_of_each_class(scores):
    found = fit_calibration(HeldOut("sigmoid", scores, np.array([0] * 6 + [1] * 2), np.ones(8)))
    assert found.slopes == 0
    assert expit(found.intercepts) == pytest.approx((6 * 1 / 8 + 2 * 3 / 4) / 8)


def test_a_model_that_memorises_noise_is_not_confident():
    X, y = np.random.default_rng(0).normal(size=(60, 100)), np.arange(60) % 2
    model = fit(SoftMargin(C=100), X, y, probability=True)
    assert model.without_probabilities().score(X, y) == 1
    assert model.predict_proba(X).max() < 0.8


def test_weights_and_class_weights_count():
    X, y = blobs(80)
    weight = np.where(y == "b", 5.0, 1.0)
    plain = fit(SoftMargin(), X, y, probability=True).predict_proba(X)
    by_class = fit(SoftMargin(), X, y, probability=True, class_weight={"b": 5}).predict_proba(X)
    assert np.mean(logit(by_class[:, 1]) - logit(plain[:, 1])) == pytest.approx(np.log(5), abs=0.5)
    # Rows of weight 0 are absent, and the unit of the weights can be moved into C.
    X0, y0, weight = np.vstack([X[:9] + 9, X]), np.append(["c"] * 9, y), np.append([0] * 9, weight)
    by_row = fit(SoftMargin(C=100), X0, y0, probability=True, sample_weight=weight / 100)
    np.testing.assert_allclose(by_row.predict_proba(X), by_class, atol=1e-5)


def test_a_nu_that_the_whole_allows_is_allowed_in_every_fold():
    X, y = blobs(30)[0], np.arange(30) < 6
    X[y] += 3
    model = fit(NuSoftMargin(nu=0.399, kernel=RBF(1.0)), X, y, probability=True)
    assert model.predict_proba(X).shape == (30, 2)


def test_a_kernel_matrix_gives_what_its_kernel_does(folds):
    X, y = blobs(40)
    X *= 3
    gamma = 1 / (2 * X.var())
    model = fit(Dual(SoftMargin(kernel="rbf")), X, y, probability=True)
    assert [formulation.kernel.gamma for formulation, _ in folds] == pytest.approx([gamma] * 5)
    K = rbf_kernel(X, gamma=gamma)
    matrix = fit(SoftMargin(kernel="precomputed"), K, y, probability=True)
    np.testing.assert_allclose(matrix.predict_proba(K), model.predict_proba(X), atol=1e-5)


def test_objects_are_calibrated():
    def count_shared(first, second):
        return np.array([[float(len(set(a) & set(b))) for b in second] for a in first])

    words = [stem + end for stem in ("ab", "xy") for end in "klmnop"]
    model = fit(SoftMargin(kernel=count_shared), words, [0] * 6 + [1] * 6, probability=True)
    np.testing.assert_allclose(model.predict_proba(["abz", "xyz"])[:, 1], [1 / 8, 7 / 8], atol=0.02)


def test_each_fold_has_its_own_side_data(folds):
    X, y = blobs(30)
    fit(SVMPlus(), X, y, probability=True, side={"privileged": X**2})
    assert len(folds) == 5
    for _, given in folds:
        np.testing.assert_array_equal(*given.side.values(), given.X**2)


def test_each_fold_imputes_and_scales_by_its_own_rows(folds):
    X, y = blobs(40)
    X[::4, 0] = np.nan
    frame = pd.DataFrame(X, columns=["p", "q"])
    model = fit(SoftMargin(), frame, y, probability=True, impute="mean", scale="standard")
    assert model.schema.imputation.values == pytest.approx(np.nanmean(X, axis=0))
    np.testing.assert_allclose(model.predict_proba(frame[["q", "p"]]), model.predict_proba(X))
    assert len(folds) == 5
    for _, given in folds:
        np.testing.assert_allclose(given.X.mean(axis=0), 0, atol=1e-12)
        assert np.isclose(given.X[:, 0], 0).sum() >= 5


def test_a_small_class_is_named():
    X, y = blobs(30)
    X[:2] += 9
    y[0] = "c"
    with pytest.raises(DataError, match="Class 'c' has only one row"):
        fit(SoftMargin(), X, y, probability=True)
    y[1] = "c"
    with pytest.warns(SmallClassWarning, match="Class 'c' has fewer than 5 rows"):
        assert fit(SoftMargin(), X, y, probability=True).predict_proba(X).shape == (30, 3)


def test_regression_has_no_probabilities():
    with pytest.raises(DataError, match="Leave out probability=True"):
        fit(EpsilonSVR(), [[0], [1]], [0, 1], probability=True)


def test_a_label_on_the_boundary_does_not_depend_on_the_batch():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 20))
    model = fit(SoftMargin(), X, X[:, 0] > 0, probability=True)
    level = -model.calibration.intercepts / model.calibration.slopes
    X -= np.outer(model.decision_function(X) - level, model.w) / (model.w @ model.w)
    assert model.predict(X).tolist() == [model.predict(row[None])[0] for row in X]


def test_the_estimator_agrees_with_itself():
    X, y = blobs(60)
    assert not hasattr(SVMClassifier(), "predict_proba")
    estimator, grid = SVMClassifier(probability=True).fit(X, y), blobs(2000, seed=1)[0]
    found = estimator.predict_proba(grid)
    np.testing.assert_allclose(expit(estimator.decision_function(grid)), found[:, 1])
    np.testing.assert_allclose(estimator.predict_log_proba(grid), np.log(found))
    assert (estimator.predict(grid) == np.where(found[:, 1] > 0.5, "b", "a")).all()


@pytest.mark.parametrize(
    ("scoring", "k", "measure"),
    [
        ("neg_log_loss", 3, lambda y, p: -log_loss(y, p, labels=["a", "b", "c"])),
        ("neg_brier_score", 2, lambda y, p: -np.mean((p[:, 1] - (y == "b")) ** 2)),
    ],
)
def test_compare_calibrates_for_a_scorer_of_probabilities(scoring, k, measure):
    (X, y), (new, labels) = blobs(30, k), blobs(40, seed=1)
    result = svmkit.compare(X, y, SoftMargin(), "auto", scoring=scoring, test=(new, labels))
    (model,) = result.models.values()
    assert result.frame["test_score"][0] == pytest.approx(measure(labels, model.predict_proba(new)))


@pytest.mark.parametrize("seed", range(4))
def test_the_folds_are_those_of_stratified_k_fold(seed):
    y = np.random.default_rng(seed).permutation(np.repeat([3, 0, 2, 1], [5, 9, 13, 31]))
    expected = StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y)
    for own, other in zip(_make_folds(y, np.arange(len(y)), seed), expected, strict=True):
        assert np.array_equal(own[1], other[1])


@pytest.mark.parametrize("apart", [-2.0, 0.0, 1.0, 50.0, 1e6])
def test_each_pairs_sigmoid_is_the_softmax_of_its_two_classes(apart):
    """Classes of very unlike size and weight, from reversed to far apart."""
    random, y = np.random.default_rng(0), np.repeat([0, 1, 2], [2, 9, 400])
    scores = apart * np.sign(y[:, None] - np.arange(3)) + random.standard_t(2, (len(y), 3))
    weight = random.uniform(0.1, 3, len(y))
    found = fit_calibration(HeldOut("coupling", scores, y, weight))
    for pair, (i, j) in enumerate([(0, 1), (0, 2), (1, 2)]):
        rows = np.flatnonzero((y == i) | (y == j))
        values = scores[rows, i + j - y[rows]]
        halves = HeldOut("softmax", np.outer(values, [-0.5, 0.5]), 1 * (y[rows] == j), weight[rows])
        own = expit(found.slopes[pair] * values + found.intercepts[pair])
        assert own == pytest.approx(fit_calibration(halves)(halves.scores)[:, 1], abs=1e-5)
