"""`from_cvxpy(local=True)`, against plain loops in cvxpy and against the same SVMs as parts."""

import pickle
import runpy
from pathlib import Path
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest

import svmkit
from svmkit.formulations import Concave, Hinge, Regularized, Rescaled, SoftMargin, Truncated
from svmkit.notation.tangents import list_arguments, majorise
from tests.fitting.outer.test_parts import (
    RIDGE,
    SAME_POINT,
    C,
    X,
    Y,
    assert_stationary,
    hinge,
    solve_hinge,
)
from tests.support import close, fit

gallery = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "examples/gallery.py")))
POINTS = np.random.default_rng(5).normal(size=(30, 5))


@svmkit.from_cvxpy(local=True)
def Of(X, y, w, b, cost=None, sense=cp.Minimize):
    value = cost(w, 1 - cp.multiply(y, X @ w + b))
    return cp.Problem(sense(value if sense is cp.Minimize else -value))


def with_ridge(loss):
    return lambda w, r: cp.sum_squares(w) / 2 + C * cp.sum(loss(cp.pos(r)))


@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize(
    ("loss", "part"),
    [
        (lambda h: cp.minimum(h, 2), Truncated(Hinge(C))),
        (lambda h: 1 - cp.exp(-h), Rescaled(Hinge(C))),
        (cp.log1p, Concave(Hinge(C), np.log1p, lambda h: 1 / (1 + h))),
    ],
)
def test_a_concave_loss_gives_the_model_of_its_part(loss, part, kernel):
    model = svmkit.fit(Of(with_ridge(loss), kernel=kernel), X, Y)
    origin = fit(Of(lambda w, r: cp.sum_squares(w), kernel=kernel, intercept=False), X, Y)
    expected = svmkit.fit(Regularized(RIDGE, part, kernel=kernel), X, Y, start=origin)
    assert_stationary(model)
    assert model.objective == close(expected.objective, SAME_POINT)
    assert model.route[:2] == ("majorised", "recognised")
    assert set(model.values) <= {"w", "b"}


def follow(step, measure):
    """The objective at which a plain loop from w = 0 and b = 0 comes to rest."""
    w, b, history = np.zeros(5), 0.0, [np.inf]
    while len(history) < 3 or history[-2] - history[-1] > 1e-7 * history[-1]:
        variables = cp.Variable(5), cp.Variable()
        step(*variables, w, b).solve(cp.CLARABEL)
        w, b = (each.value for each in variables)
        history.append(measure(w, b))
    return history[-1]


def base(w, b, rows=slice(None)):
    return cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - cp.multiply(Y[rows], X[rows] @ w + b)))


def test_a_difference_of_hinges_follows_a_plain_loop():
    def step(w, b, w0, b0):
        is_far = hinge(X, Y, w0, b0) > 2
        return cp.Problem(cp.Minimize(base(w, b) + (is_far * Y) @ (X @ w + b)))

    model = svmkit.fit(
        Of(lambda w, r: cp.sum_squares(w) / 2 + cp.sum(cp.pos(r) - cp.pos(r - 2))), X, Y
    )
    assert_stationary(model)
    expected = follow(step, lambda w, b: w @ w / 2 + np.minimum(hinge(X, Y, w, b), 2).sum())
    assert model.objective == close(expected, SAME_POINT)


def test_a_capped_l1_penalty_follows_a_plain_loop():
    def cost(w, r):
        return 4 * cp.sum(cp.minimum(cp.abs(w), 0.3)) + C * cp.sum(cp.pos(r))

    model, w = svmkit.fit(Of(cost), X, Y), np.zeros(5)
    for _ in range(6):
        _, w, b = solve_hinge(X, Y, np.ones(90), 4.0 * (np.abs(w) <= 0.3))
    expected = 4 * np.minimum(np.abs(w), 0.3).sum() + C * hinge(X, Y, w, b).sum()
    assert model.objective == close(expected, SAME_POINT)
    with pytest.raises(svmkit.DataError, match="kernel has no meaning"):
        svmkit.fit(Of(cost, kernel="rbf"), X, Y)


def test_the_transductive_svm_follows_a_plain_loop():
    def step(w, b, w0, b0):
        f = POINTS @ w + b
        guessed = cp.sum(cp.pos(1 - cp.multiply(np.sign(POINTS @ w0 + b0), f)))
        return cp.Problem(cp.Minimize(base(w, b) + guessed / 2), [cp.mean(f) == Y.mean()])

    def measure(w, b):
        return base(w, b).value + np.maximum(1 - np.abs(POINTS @ w + b), 0).sum() / 2

    model = svmkit.fit(gallery.Transductive(POINTS), X, Y)
    assert_stationary(model)
    assert model.objective == close(follow(step, measure), SAME_POINT)
    # The same problem, on features that are a rotation of these.
    kernel = svmkit.kernels.Polynomial(1, 1.0, 0.0)
    on_kernel = svmkit.fit(gallery.Transductive(POINTS, kernel=kernel), X, Y)
    assert on_kernel.objective == close(model.objective, SAME_POINT)
    again = svmkit.fit(gallery.Transductive(POINTS, kernel=kernel), X, Y, start=on_kernel)
    assert list(again.history) == [close(model.objective, SAME_POINT)]


def test_the_multiple_instance_svm_follows_a_plain_loop():
    bag = np.arange(90) // 3
    labels = np.sign(X[:, 0].reshape(30, 3).max(axis=1) - 0.8)

    def step(w, b, w0, b0):
        f, best = X @ w + b, (X @ w0).reshape(30, 3).argmax(axis=1)
        margins = [f[3 * k + best[k]] if labels[k] > 0 else -cp.max(f[bag == k]) for k in range(30)]
        return cp.Problem(
            cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - cp.hstack(margins))))
        )

    def measure(w, b):
        return w @ w / 2 + np.maximum(1 - labels * (X @ w + b).reshape(30, 3).max(axis=1), 0).sum()

    model = svmkit.fit(gallery.MultipleInstance(), X, labels[bag], side={"bag": bag})
    assert_stationary(model)
    assert model.objective == close(follow(step, measure), SAME_POINT)
    assert model.objective == close(measure(model.w, model.b), 1e-9)


def test_the_ramp_loss_takes_many_classes_a_start_and_a_pickle():
    ramp, parts = gallery.RampLoss(C), Regularized(RIDGE, Truncated(Hinge(C)))
    y = np.where(X[:, 2] > 0.7, 2.0, Y)
    assert svmkit.fit(ramp, X, y).objective == close(svmkit.fit(parts, X, y).objective)
    start = svmkit.fit(SoftMargin(), 3 * X + 1, -Y, scale="standard")
    own, expected = (svmkit.fit(each, X, Y, start=start).history for each in (ramp, parts))
    assert list(own) == close(list(expected), 1e-5)
    assert pickle.loads(pickle.dumps(Of(base))) == Of(base)
    assert "[majorised]" in str(svmkit.plan(ramp, X, Y))


def test_a_maximum_is_reached_from_below():
    cost = with_ridge(lambda h: cp.minimum(h, 2))
    low, high = (svmkit.fit(Of(cost, sense), X, Y) for sense in (cp.Minimize, cp.Maximize))
    assert list(high.history) == close([-value for value in low.history])
    assert (high.certificate.bound, high.certificate.passed) == (np.inf, True)


def test_a_convex_problem_keeps_its_optimum():
    model = svmkit.fit(Of(with_ridge(lambda h: h)), X, Y)
    assert (model.certificate.rests_on, model.history) == ("duality bound", ())
    assert model.objective == close(svmkit.fit(SoftMargin(C), X, Y).objective)


@pytest.mark.parametrize(
    "state",
    [
        lambda x: cp.sum(cp.square(cp.minimum(cp.abs(x), 1))),
        lambda x: cp.sum(cp.square(cp.abs(cp.sum(x)) + cp.log1p(cp.abs(x)))),
        lambda x: cp.sum(cp.multiply(np.array([[1, -2, 3], [-1, 0, 2]]), cp.exp(x))),
        lambda x: cp.norm1(x) - cp.norm(x, "fro"),
        lambda x: cp.sum(cp.min(cp.square(x - 1), axis=0)) - cp.sum_largest(cp.abs(x), 2),
        lambda x: cp.sum(cp.pos(1 - cp.max(x, axis=1))) + cp.sum(cp.minimum(x, cp.square(x))),
    ],
)
def test_a_majorant_is_convex_touches_and_lies_above(state):
    x, random = cp.Variable((2, 3)), np.random.default_rng(0)
    objective, x.value = state(x), random.normal(size=(2, 3))
    point = {name: each.value for name, each in list_arguments(objective).items()}
    bound = majorise(cp.Problem(cp.Minimize(objective)), point).objective
    assert bound.is_dcp()
    assert bound.value == close(objective.value, 1e-12)
    for _ in range(30):
        x.value = 2 * random.normal(size=(2, 3))
        assert bound.value >= objective.value - 1e-12


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        (lambda w, r: w[0] * w[1] + cp.sum(cp.pos(r)), r"w\[0\] . w\[1\], which is neither"),
        (lambda w, r: cp.sum(cp.abs(cp.square(r) - 1)), r"abs\(.*both rises and falls"),
        (lambda w, r: cp.sum(cp.sqrt(cp.abs(w))) + cp.sum(cp.pos(r)), "no finite slope"),
    ],
)
def test_a_term_without_a_bound_is_refused_by_name(cost, message):
    with pytest.raises(svmkit.DataError, match=message):
        svmkit.fit(Of(cost), X, Y)


def test_without_the_flag_the_error_names_it():
    with pytest.raises(svmkit.DataError, match=r"local=True"):
        svmkit.fit(svmkit.from_cvxpy(gallery.RampLoss.function)(), X, Y)


def test_the_constraints_must_be_convex():
    @svmkit.from_cvxpy(local=True)
    def Outside(X, y, w, b):
        return cp.Problem(
            cp.Minimize(cp.sum(cp.minimum(cp.abs(X @ w + b - y), 2))), [cp.norm(w) >= 1]
        )

    with pytest.raises(svmkit.DataError, match="Constraint 0 is not convex"):
        svmkit.fit(Outside(), X, Y)
