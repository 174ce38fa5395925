"""Hard inputs that the crossed tests do not reach: other formulations, and larger or wider data."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import make_regression

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF
from svmkit.svm import SVR, NuSVR
from tests.fitting.acceptance.paths import read
from tests.support import TOL, blobs, close


@pytest.mark.parametrize("gamma", [1e6, 1e9])
def test_a_huge_gamma_does_not_multiply_the_drift_of_running_scores(gamma):
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 20))
    y = np.sign(X[:, 0] + random.normal(size=700))
    model = svmkit.fit(F.GammaSoftMargin(gamma, kernel=RBF(1e-3)), X, y)
    outcome = read(model, X)
    loss = np.maximum(1 - y * outcome.f, 0).sum()
    assert model.route == ("pairwise",)
    assert model.objective == close(outcome.squared_length**0.5 + gamma * loss, TOL)


@svmkit.from_cvxpy
def Unpenalised(X, y, w, b):
    h, q = cp.Variable(), cp.Variable(len(y), nonneg=True)
    margins = cp.multiply(y, X @ w + b) + q
    return cp.Problem(cp.Minimize(h + cp.sum(q)), [margins >= 1, margins <= h])


def test_a_kernel_with_no_penalty_is_right_or_refused():
    """The smaller gamma is, the more the coefficients of such a function cancel."""
    random, fitted = np.random.default_rng(0), []
    X, y = random.normal(size=(40, 2)), random.choice([-1.0, 1.0], 40)
    for gamma in (10, 1, 0.1, 1e-4):
        try:
            model = svmkit.fit(Unpenalised(kernel=RBF(gamma)), X, y)
        except svmkit.NotCertifiedError as error:
            fitted.append("a sum of kernel values" not in str(error) and str(error))
            continue
        margins = y * model.decision_function(X)
        q = np.maximum(1 - margins, 0)
        assert model.objective == close((margins + q).max() + q.sum(), TOL)
        fitted.append(True)
    assert (fitted[0], fitted[-1]) == (True, False)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("C", [1e9, 1e12])
def test_a_huge_C_gives_the_svr_that_allows_no_error(C, kernel):
    X, y = make_regression(40, 60, random_state=42)
    model, expected = (SVR(C=each, kernel=kernel).fit(X, y).model_ for each in (C, np.inf))
    assert model.objective == close(expected.objective)
    assert np.abs(model.predict(X) - y).max() <= 0.1 + 1e-9


def test_a_huge_C_closes_the_tube_of_the_nu_svr():
    X, y = make_regression(random_state=42)
    assert NuSVR(C=1e9).fit(X, y).predict(X) == pytest.approx(y, abs=1e-8)


@pytest.mark.parametrize("seed", [8, 9, 10])
def test_repeated_wide_rows_under_a_smooth_loss(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(100, 520))
    X[70:] = X[:30]
    y, formulation = (
        X[:, 0] + 3 * random.normal(size=100),
        F.Regularized(F.SquaredL2Norm(), F.Huber(1)),
    )
    model, expected = svmkit.fit(formulation, X, y), svmkit.fit(formulation, X, y, "clarabel")
    assert model.predict(X) == pytest.approx(expected.predict(X), abs=1e-2)


def test_an_unaided_call_is_judged_without_a_far_target_too():
    X, y = make_regression(40, 3, noise=1, random_state=0)
    y[0] = 1e7
    with pytest.raises(svmkit.NotCertifiedError, match=r"from the median.*Bring them nearer"):
        svmkit.fit(F.EpsilonSVR(), X, y, "cvxopt", raw=True)


@pytest.mark.parametrize("seed", range(3))
def test_ordered_classes_under_weights_of_any_size(seed):
    random = np.random.default_rng(seed)
    X, weight = random.normal(size=(40, 3)), 10 ** random.uniform(-4, 6, 40)
    y = np.digitize(X[:, 0] + random.normal(size=40), [-0.5, 0.5])
    model = svmkit.fit(F.Ordinal(1e5, kernel=RBF(0.1)), X, y, sample_weight=weight)
    signs = np.where(y[:, None] > np.arange(2), 1.0, -1.0)
    shortfall = 1 - signs * (model.function(X)[:, None] - model.rule.thresholds)
    loss = 1e5 * weight @ np.maximum(shortfall, 0).sum(axis=1)
    assert model.objective == close(read(model, X).squared_length / 2 + loss, TOL)


def test_a_rounding_error_is_paid_for_by_the_cheapest_slack():
    """Positive privileged features make each of their weights a slack, and some a costly one."""
    X, y = blobs()
    privileged = np.c_[np.geomspace(1e-9, 1, len(y)), np.abs(X)]
    model = svmkit.fit(F.SVMPlus(1e4, kernel=RBF(1)), X, y, side={"privileged": privileged})
    assert model.objective == close(svmkit.fit(F.HardMargin(kernel=RBF(1)), X, y).objective)
