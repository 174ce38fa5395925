"""Penalties and losses that are not convex, against plain loops in cvxpy and their gradients."""

import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit

import svmkit
from svmkit.fitting.outer import majorisation, of_parts
from svmkit.formulations import (
    MCP,
    SCAD,
    Bounds,
    Concave,
    Dual,
    EpsilonInsensitive,
    Hinge,
    L1Norm,
    Logistic,
    Regularized,
    Rescaled,
    Smooth,
    SoftMargin,
    SquaredError,
    SquaredHinge,
    SquaredL2Norm,
    Truncated,
)
from svmkit.kernels import RBF, Nystroem
from tests.support import AGREE, BACKENDS, TOL, assert_near, close, fit, noisy_plane, standardised

X, Y, WEIGHT = noisy_plane("classification", n=90, d=5, seed=1)
Y = np.where(np.arange(90) % 9 == 0, -Y, Y)
RIDGE, C = SquaredL2Norm(), 0.7
RAMP = Regularized(RIDGE, Truncated(Hinge(C)))
# Steps that each gain up to the tolerance add up to more.
SAME_POINT = 50 * TOL

# Each loss with its φ and φ'.
LOSSES = {
    "truncated": (Truncated(Hinge(C)), lambda h: np.minimum(h, 2), lambda h: 1.0 * (h <= 2)),
    "rescaled": (
        Rescaled(Hinge(C), 0.5),
        lambda h: 2 - 2 * np.exp(-h / 2),
        lambda h: np.exp(-h / 2),
    ),
    "concave": (
        Concave(Hinge(C), np.log1p, lambda h: 1 / (1 + h)),
        np.log1p,
        lambda h: 1 / (1 + h),
    ),
}
each_loss = pytest.mark.parametrize("name", LOSSES)


def welsch(curvature=2.0):
    return Smooth(lambda r: 1 - np.exp(-r * r), lambda r: 2 * r * np.exp(-r * r), curvature, C)


def solve_hinge(X, y, weight, l1=None):
    """The optimum and its w and b, under a ridge or else this weighted L1 norm."""
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    penalty = cp.sum_squares(w) / 2 if l1 is None else l1 @ cp.abs(w)
    loss = C * weight @ cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(penalty + loss)).solve(cp.CLARABEL), w.value, b.value


def hinge(X, y, w, b):
    return np.maximum(1 - y * (X @ w + b), 0)


def loop_plainly(X, y, weight, value, slope, factor=1.0):
    history = []
    while len(history) < 2 or history[-2] - history[-1] > TOL / 10 * history[-1]:
        _, w, b = solve_hinge(X, y, weight * factor)
        factor = slope(hinge(X, y, w, b))
        history.append(w @ w / 2 + C * weight @ value(hinge(X, y, w, b)))
    return history


def assert_stationary(model):
    certificate = model.certificate
    assert (certificate.rests_on, certificate.passed) == ("stationarity", True)
    assert certificate.bound == -np.inf
    assert model.history[-1] == close(model.objective, 1e-12)
    assert (np.diff(model.history) <= 1e-9 * model.objective).all()


@each_loss
def test_a_concave_loss_follows_a_plain_loop(name):
    loss, value, slope = LOSSES[name]
    model = svmkit.fit(Regularized(RIDGE, loss), X, Y, sample_weight=WEIGHT)
    expected = loop_plainly(X, Y, WEIGHT, value, slope)
    assert_stationary(model)
    assert list(model.history[:2]) == close(expected[:2], 1e-5)
    assert model.objective == close(expected[-1], SAME_POINT)
    assert model.objective < 0.99 * model.history[0]
    h = hinge(X, Y, model.w, model.b)
    assert model.objective == close(model.w @ model.w / 2 + C * WEIGHT @ value(h), 1e-12)
    assert model.route in svmkit.plan(Regularized(RIDGE, loss), X, Y, sample_weight=WEIGHT).routes


@pytest.mark.parametrize("name", ["truncated", "rescaled"])
@pytest.mark.parametrize("leaps", [False, True])
def test_the_convex_problem_at_the_model_does_not_improve_on_it(name, leaps, monkeypatch):
    monkeypatch.setattr(of_parts, "_FEWEST_LEAPING_ROWS", 0 if leaps else 10**6)
    X, y, weight = noisy_plane("classification", n=400, d=4, seed=2)
    loss, _, slope = LOSSES[name]
    model = svmkit.fit(Regularized(RIDGE, loss), X, y, sample_weight=weight)
    assert_stationary(model)
    h = hinge(X, y, model.w, model.b)
    at_model = model.w @ model.w / 2 + C * (weight * slope(h)) @ h
    assert solve_hinge(X, y, weight * slope(h))[0] == close(at_model, 1.1 * TOL)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("kind", ["plain", "far and dependent", "sparse without b"])
def test_on_many_rows_one_long_leap_takes_the_place_of_many_steps(name, kind):
    X, y, weight = noisy_plane("classification", n=2500, d=4, seed=2)
    if kind == "far and dependent":
        X = np.column_stack([X, X[:, 0]]) * [1e3, 1, 1e-2, 1, 1e3] + 1e6
    (loss, _, slope), intercept = LOSSES[name], kind != "sparse without b"
    X = X if intercept else sp.csr_array(X * (np.abs(X) > 0.3))
    model = svmkit.fit(Regularized(RIDGE, loss, intercept=intercept), X, y, sample_weight=weight)
    assert_stationary(model)
    assert len(model.history) <= 6
    h = np.maximum(1 - y * model.decision_function(X), 0)
    step = svmkit.fit(SoftMargin(C, intercept=intercept), X, y, sample_weight=weight * slope(h))
    assert step.objective == close(model.w @ model.w / 2 + C * (weight * slope(h)) @ h, AGREE)


@pytest.mark.parametrize("inner", [Hinge(0.001), SquaredHinge(0.001), Logistic(0.001)])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_class_may_be_left_out_of_many_rows_too(inner, intercept):
    X, y = noisy_plane("classification", n=1500, d=3)[0] + 5, np.arange(1500) % 50 == 0
    model = fit(Regularized(RIDGE, Truncated(inner, 1.5), intercept=intercept), X, y)
    assert_stationary(model)
    assert not model.predict(X).any()
    if intercept:
        assert model.objective == close(30 * 0.001 * 1.5)


@pytest.mark.parametrize("backend", [*BACKENDS, "coordinate"])
def test_every_backend_takes_the_steps(backend):
    model = svmkit.fit(RAMP, X, Y, backend)
    assert_stationary(model)
    assert model.objective == close(svmkit.fit(RAMP, X, Y).objective, SAME_POINT)
    assert {attempt.backend for attempt in model.attempts} == {backend}


@pytest.mark.parametrize(
    ("penalty", "value", "slope"),
    [
        (
            SCAD(0.4, a=3),
            lambda t: np.select(
                [t <= 0.4, t <= 1.2], [0.4 * t, (2.4 * t - t * t - 0.16) / 4], 0.32
            ),
            lambda t: np.where(t <= 0.4, 0.4, np.maximum(1.2 - t, 0) / 2),
        ),
        (
            MCP(2.0, a=0.5),
            lambda t: np.where(t <= 1, 2 * t - t * t, 1.0),
            lambda t: np.maximum(2 - 2 * t, 0),
        ),
    ],
)
def test_a_concave_penalty_follows_a_plain_loop(penalty, value, slope):
    model, w = svmkit.fit(Regularized(penalty, Hinge(C)), X, Y), np.zeros(5)
    for _ in range(len(model.history) + 2):
        _, w, b = solve_hinge(X, Y, np.ones(90), slope(np.abs(w)))
    assert_stationary(model)
    assert model.objective == close(value(np.abs(w)).sum() + C * hinge(X, Y, w, b).sum(), 1e-5)
    np.testing.assert_array_equal(model.w != 0, np.abs(w) > 1e-6)


@pytest.mark.parametrize("leaps", [False, True])
def test_a_kernel_keeps_the_gamma_of_the_given_weights(leaps, monkeypatch):
    monkeypatch.setattr(of_parts, "_FEWEST_LEAPING_ROWS", 0 if leaps else 10**6)
    loss, value, slope = LOSSES["rescaled"]
    model = svmkit.fit(Regularized(RIDGE, loss, kernel="rbf"), X, Y)
    kernel = svmkit.fit(SoftMargin(kernel="rbf"), X, Y).function.kernel
    assert model.function.kernel == kernel
    L = np.linalg.cholesky(kernel(X, X))
    assert_stationary(model)
    assert model.objective == close(loop_plainly(L, Y, np.ones(90), value, slope)[-1], SAME_POINT)


@pytest.mark.parametrize("kind", ["plain", "weights", "equal rows", "regression"])
@pytest.mark.parametrize("narrows", [False, True])
def test_a_descent_on_the_near_rows_ends_stationary_on_all(kind, narrows, monkeypatch):
    random, n, kernel = np.random.default_rng(0), 120, RBF(0.2)
    X = random.normal(size=(n, 2))[np.arange(n) % (70 if kind == "equal rows" else n)]
    weight = np.ones(n) if kind == "plain" else random.uniform(0.5, 2, n) * (np.arange(n) % 7 > 0)
    is_wrong, is_regression = np.arange(n) % 20 == 1, kind == "regression"
    if is_regression:
        inner, y = EpsilonInsensitive(3, 0.5), np.sin(X[:, 0]) + 100 + 3 * is_wrong
    else:
        inner, y = Hinge(3), np.sign(X[:, 0]) * (1 - 2 * is_wrong)
    descents, descend_on = [], of_parts._OfParts._descend_on

    def record(self, near, point):
        descents.append(descend_on(self, near, point))
        return descents[-1]

    monkeypatch.setattr(of_parts._OfParts, "_descend_on", record)
    monkeypatch.setattr(of_parts, "_FEWEST_NARROWED_ROWS", 100 if narrows else n + 1)
    formulation = Regularized(RIDGE, Rescaled(inner), kernel=kernel)
    model = svmkit.fit(formulation, X, y, sample_weight=weight)
    assert_stationary(model)
    assert [found.objective in model.history for found in descents] == [True] * narrows

    # The objective and the majorant at the model, from its predictions and in plain cvxpy.
    f = model.predict(X) if is_regression else model.decision_function(X)
    h = np.maximum(np.abs(y - f) - 0.5 if is_regression else 1 - y * f, 0)
    beta = model.alpha * (1 if is_regression else y)
    penalty, factor = beta @ kernel(X, X) @ beta / 2, 3 * weight * np.exp(-h)
    assert model.objective == close(penalty + 3 * weight @ (1 - np.exp(-h)), 1e-9)
    values, vectors = np.linalg.eigh(kernel(X, X))
    L = vectors[:, values > 1e-12] * np.sqrt(values[values > 1e-12])
    w, b = cp.Variable(L.shape[1]), cp.Variable()
    excess = cp.abs(y - L @ w - b) - 0.5 if is_regression else 1 - cp.multiply(y, L @ w + b)
    majorant = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + factor @ cp.pos(excess)))
    assert majorant.solve(cp.CLARABEL) == close(penalty + factor @ h, 1.1 * TOL)


@pytest.mark.parametrize("loss", [SquaredError(), Logistic(10)])
def test_weights_that_cost_no_more_may_remove_all_the_loss(loss):
    rows = X[:12, :3]
    y = rows @ [1, 2, 0] if loss.task == "regression" else rows[:, 0] > np.median(rows[:, 0])
    model = svmkit.fit(Regularized(MCP(0.1, a=3), loss), rows, y, "clarabel")
    assert_stationary(model)
    np.testing.assert_allclose(model.predict(rows), y, atol=1e-6)
    assert model.objective == close(0.015 * np.count_nonzero(np.abs(model.w) > 0.3))


def test_a_low_rank_kernel_of_full_rank_gives_the_kernels_model():
    kernels = RBF(0.2), Nystroem(RBF(0.2), rank=90)
    whole, low = (svmkit.fit(replace(RAMP, kernel=kernel), X, Y) for kernel in kernels)
    assert low.objective == close(whole.objective, SAME_POINT)


def test_scaling_is_that_of_the_given_weights():
    model = svmkit.fit(RAMP, X * [1, 10, 100, 1, 1] + 50, Y, scale="standard")
    assert_near(model.w, svmkit.fit(RAMP, standardised(X), Y).w)


def test_sparse_and_dask_rows_give_the_same_model():
    array = pytest.importorskip("dask.array")
    for formulation in (
        RAMP,
        Regularized(RIDGE, Smooth(np.tanh, lambda r: np.cosh(r) ** -2.0, 0.8)),
    ):
        tol = TOL if formulation is RAMP else 0.05
        expected = svmkit.fit(formulation, X, Y, tol=tol)
        for rows in (sp.csr_array(X), array.from_array(X, chunks=(45, 5))):
            model = svmkit.fit(formulation, rows, Y, tol=tol)
            assert model.objective == close(expected.objective, max(tol, SAME_POINT))
            np.testing.assert_allclose(
                np.asarray(model.slack), hinge(X, Y, model.w, model.b), atol=1e-9
            )


def test_each_pair_of_classes_has_weights_of_its_own():
    y = np.where(X[:, 2] > 0.7, 2.0, Y)
    model = svmkit.fit(RAMP, X, y)
    for pair, part in model.models.items():
        rows = np.isin(y, pair)
        assert part.objective == close(svmkit.fit(RAMP, X[rows], y[rows]).objective)
    assert_stationary(model)


def test_a_truncated_regression_ignores_outliers():
    y = X @ [1, 2, 3, 4, 5] + 1000 + 30 * (np.arange(90) % 10 == 0)
    model = svmkit.fit(Regularized(RIDGE, Rescaled(EpsilonInsensitive(100, 0.01))), X, y)
    assert_stationary(model)
    np.testing.assert_allclose(model.w, [1, 2, 3, 4, 5], atol=0.02)


def test_constraints_hold_in_every_step():
    model = svmkit.fit(replace(RAMP, constraints=Bounds(lb=0.1)), X, Y)
    assert_stationary(model)
    assert model.w.min() == pytest.approx(0.1)


@pytest.mark.parametrize("curvature", [2.0, 1e9])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_smooth_loss_ends_where_the_gradient_vanishes(curvature, intercept):
    loss = welsch(curvature)
    model = svmkit.fit(Regularized(RIDGE, loss, intercept=intercept), X, Y, sample_weight=WEIGHT)
    r = 1 - Y * model.decision_function(X)
    pull = C * WEIGHT * loss.slope(r)
    assert_stationary(model)
    assert model.objective == close(model.w @ model.w / 2 + C * WEIGHT @ loss.value(r), 1e-12)
    assert_near((pull * Y) @ X, model.w, 1e-3)
    assert abs(pull @ Y) * intercept < 1e-4
    assert_near(model.alpha, pull, 1e-4)


def test_steps_that_are_too_short_do_not_pass_for_stationary(monkeypatch):
    monkeypatch.setattr(Smooth, "tighten", lambda self: self)
    monkeypatch.setattr(majorisation, "_MOST_STEPS", 4)
    with pytest.raises(svmkit.NotCertifiedError, match="not shown to be stationary") as caught:
        svmkit.fit(Regularized(RIDGE, welsch(1e7)), X, Y)
    assert not caught.value.model.certificate.passed


def test_a_smooth_loss_that_is_convex_reaches_the_optimum():
    softplus = Smooth(lambda r: np.logaddexp(0, r - 1), lambda r: expit(r - 1), 0.25, C)
    for penalty, kernel in ((L1Norm(), None), (RIDGE, "rbf")):
        logistic = Regularized(penalty, Logistic(C), kernel=kernel)
        model = svmkit.fit(replace(logistic, loss=softplus), X, Y)
        assert model.objective == close(svmkit.fit(logistic, X, Y).objective)


@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize(
    ("loss", "positives", "objective"),
    [(Truncated(Hinge(0.01), 1.5), 4, 0.06), (Truncated(SquaredHinge(0.01), 1e-6), 45, None)],
)
def test_a_step_may_leave_out_a_whole_class_or_every_row(loss, positives, objective, kernel):
    y = np.arange(90) < positives
    with pytest.warns(svmkit.ZeroWeightsWarning, match="stationary point"):
        model = svmkit.fit(Regularized(RIDGE, loss, kernel=kernel), X, y)
    assert_stationary(model)
    assert np.ptp(model.decision_function(X)) == 0
    assert model.objective == close(objective or 90 * 0.01 * 1e-6)


def test_a_start_decides_where_it_begins_however_poor():
    start = svmkit.fit(SoftMargin(C), X, -Y)
    model = svmkit.fit(RAMP, X, Y, start=start)
    _, value, slope = LOSSES["truncated"]
    first = slope(hinge(X, Y, start.w, start.b))
    assert model.history[0] == close(loop_plainly(X, Y, np.ones(90), value, slope, first)[0], 1e-5)
    assert model.history[0] != close(svmkit.fit(RAMP, X, Y).history[0], 1e-2)
    with pytest.raises(svmkit.DataError, match="only one of the two has a kernel"):
        svmkit.fit(replace(RAMP, kernel="rbf"), X, Y, start=start)


def test_the_order_of_a_path_or_a_grid_changes_nothing():
    values = [0.3, 2.0, 0.8]
    path = svmkit.regularization_path(RAMP, X, Y, "loss.at", values=values)
    for at, model in zip(values, path.models, strict=True):
        assert (
            model.history == svmkit.fit(replace(RAMP, loss=Truncated(Hinge(C), at)), X, Y).history
        )
    options = {"cv": 2, "scoring": "roc_auc"}
    together = svmkit.tune(RAMP, X, Y, {"loss.at": [0.3, 2.0]}, **options).frame
    alone = svmkit.tune(RAMP, X, Y, {"loss.at": [2.0]}, **options).frame
    assert together["cv_mean"].iloc[1] == alone["cv_mean"].iloc[0]
    assert set(together["status"]) == {"stationary"}


def test_at_the_time_limit_the_error_has_the_last_model(monkeypatch):
    step = of_parts._OfParts.step

    def run_out(self, point):
        monkeypatch.setattr(self.context.deadline, "_end", 0.0)
        return step(self, point)

    monkeypatch.setattr(of_parts._OfParts, "step", run_out)
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit") as caught:
        svmkit.fit(RAMP, X, Y, time_limit=1000)
    model = caught.value.model
    assert (model.certificate.rests_on, model.certificate.passed) == ("stationarity", False)
    assert model.formulation == RAMP


def test_a_file_and_a_pickle_keep_the_evidence(tmp_path):
    for y in (Y, np.where(X[:, 2] > 0.7, 2.0, Y)):
        model = svmkit.fit(Regularized(SCAD(0.5), Truncated(Hinge(C), 1.5)), X, y)
        model.save(tmp_path / "model")
        for copy in (svmkit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
            assert copy.certificate == model.certificate
            assert (copy.history, copy.formulation) == (model.history, model.formulation)


def test_compare_says_stationary_and_allows_backends_to_differ():
    result = svmkit.compare(X, Y, {"hinge": SoftMargin(), "ramp": RAMP}, ["clarabel", "osqp"])
    assert result.frame["status"].tolist() == ["optimal", "optimal", "stationary", "stationary"]
    assert "2 certified, 2 stationary" in str(result)
    assert "different stationary" not in str(result)
    result.models["ramp", "osqp"] = svmkit.fit(replace(RAMP, loss=Truncated(at=1)), X, Y)
    assert result.agreement["agree"].all()
    assert "different stationary points" in str(result)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (Concave(Hinge(), np.square, lambda h: 2 * h), "not concave: its slope rises"),
        (Concave(Hinge(), np.log1p, lambda h: 2 / (1 + h)), "slope disagrees with its value"),
        (Concave(Hinge(), np.negative, lambda h: -1.0), "must rise"),
        (Concave(Hinge(), np.sqrt, lambda h: 0.5 / np.sqrt(h)), "must be finite, but at 0"),
        (Concave(Hinge(), lambda h: min(h, 2), lambda h: 1.0), "must take an array"),
        (Smooth(np.tanh, np.cos, 1.0), "slope disagrees with its value"),
        (welsch(0.1), "curvature of 0.1 is too small"),
    ],
)
def test_a_bad_function_is_named(loss, message):
    with pytest.raises(svmkit.DataError, match=message):
        svmkit.fit(Regularized(RIDGE, loss), X, Y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Truncated(Truncated()), "takes a convex loss"),
        (lambda: Truncated(at=0), "at must be"),
        (lambda: Rescaled(eta=-1), "eta must be"),
        (lambda: SCAD(1, a=1), "a must be"),
        (lambda: Smooth(1, 2, 3), "must be a function"),
        (lambda: Regularized(SCAD(), Hinge(), kernel="rbf"), "kernel has no meaning"),
        (lambda: Dual(RAMP), "Dual takes a QP"),
        (lambda: RAMP.build(X, Y), "is not convex"),
    ],
)
def test_bad_parts_are_refused(make, message):
    with pytest.raises(svmkit.SvmkitError, match=message):
        make()
