"""A problem in cvxpy notation takes the batches, and a pair with other parts does not."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit.fitting.many import multiclass
from svmkit.formulations import SoftMargin
from tests.fitting.many.test_batches import assert_same_models, make_classes
from tests.support import assert_near, close


@svmkit.from_cvxpy
def Stated(X, y, w, b, sample_weight, charge):
    xi = cp.Variable(len(y), nonneg=True, name="xi")
    cost = cp.sum_squares(w) + charge(xi, sample_weight, y)
    return cp.Problem(cp.Minimize(cost), [cp.multiply(y, X @ w + b) >= 1 - xi])


def differs_on_one_size(other):
    """Neither the smallest nor the largest pair has 19 rows."""
    return lambda xi, s, y: other(xi, s) if len(y) == 19 else s @ xi


CHARGES = {
    "sum": (lambda xi, s, y: 3 * s @ xi + 5, 0),
    "mean": (lambda xi, s, y: 30 * s @ xi / s.sum(), 0),
    "balanced": (
        lambda xi, s, y: 9 * (s / np.where(y > 0, s[y > 0].sum(), s[y < 0].sum())) @ xi,
        0,
    ),
    "other C": (differs_on_one_size(lambda xi, s: 1.000001 * s @ xi), 2),
    "other loss": (differs_on_one_size(lambda xi, s: s @ xi**2), 2),
    "squares": (lambda xi, s, y: s @ xi**2, 0),
}


@pytest.fixture
def fitted_alone(monkeypatch):
    fits, fit_binary = [], multiclass.fit_binary
    monkeypatch.setattr(
        multiclass, "fit_binary", lambda *given: fits.append(1) or fit_binary(*given)
    )
    return fits


@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize("name", CHARGES)
def test_a_batch_gives_the_models_of_single_fits(name, kernel, fitted_alone):
    (X, y), (charge, n_alone) = make_classes([4, 7, 12, 12, 30]), CHARGES[name]
    weight = np.random.default_rng(1).uniform(0.5, 2, len(y)) + 2 * (y > 0)
    weight[np.flatnonzero(y == 4)[:3]] = 0
    stated = Stated(charge=charge, kernel=kernel)
    options = {"sample_weight": weight, "tol": 1e-9}
    model = svmkit.fit(stated, X, y, "coordinate", **options)
    assert len(fitted_alone) == n_alone
    routes = svmkit.plan(stated, X, y, "coordinate", **options).routes
    expected = svmkit.fit(stated, X, y, "qpsolvers", **options)
    for own, other in zip(model.parts, expected.parts, strict=True):
        assert own.route[0] == "recognised"
        assert own.route in routes
        assert own.formulation == stated
        assert own.objective == pytest.approx(other.objective, rel=1e-8)
        assert_near(own.values["xi"], other.values["xi"], 1e-4, floor=1.0)
    if name not in ("other loss", "squares"):
        assert_same_models(model, expected, X)


def test_the_function_is_called_about_once_for_each_pair():
    calls, (X, y) = [], make_classes([10] * 12)
    stated = Stated(charge=lambda xi, s, y: calls.append(1) or s @ xi, kernel="rbf")
    model = svmkit.fit(stated, X, y, "coordinate")
    assert len(model.parts) < len(calls) < len(model.parts) + 10


def test_an_error_in_one_pair_is_reported_with_that_pair():
    stated = Stated(charge=differs_on_one_size(lambda xi, s: -s @ xi**2))
    with pytest.raises(svmkit.DataError, match=r"1.*2.*not convex"):
        svmkit.fit(stated, *make_classes([4, 7, 12, 12, 30]), "coordinate")


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_descents_share_the_threads_as_those_of_built_in_forms_do(scheme, monkeypatch):
    (X, y), runs, thread_map = make_classes([210] * 3, d=1200), [], multiclass.thread_map
    X = sp.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.02))
    monkeypatch.setattr(multiclass, "thread_map", lambda *both: runs.append(1) or thread_map(*both))
    own, built_in = (
        svmkit.fit(each, X, y, multiclass=scheme)
        for each in (Stated(charge=lambda xi, s, y: 2 * s @ xi), SoftMargin())
    )
    assert len(runs) == 2
    assert own.objective == close(2 * built_in.objective, 2e-6)
