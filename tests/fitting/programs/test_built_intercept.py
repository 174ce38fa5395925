"""The intercept of a formulation with only `build` is found, absent or refused, never dropped."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

import svmkit
from svmkit import ProblemBuilder
from svmkit import formulations as F
from tests.support import assert_near, assert_same_model, blobs, close


@dataclass
class Stated(F.Formulation):
    """½‖w‖², and whatever each of `steps` adds."""

    steps: tuple[Callable, ...]
    task: str = "classification"

    def build(self, X, y):
        builder = ProblemBuilder()
        builder.quadratic_cost(builder.variable("w", X.shape[1]), 1.0)
        for step in self.steps:
            step(builder, X, y)
        return builder.build()


def shifted_blobs(d=3):
    X, y = blobs(41)
    return X[:, :d] + 3, y


def scores_from_w(builder, X, y):
    return {"w": y[:, None] * X}


def scores_from_parts(builder, X, y):
    for name in ("u", "v"):
        builder.variable(name, X.shape[1], lb=0)
    builder.equal("split", {"w": 1.0, "u": -1.0, "v": 1.0}, np.zeros(X.shape[1]))
    return {"u": y[:, None] * X, "v": -y[:, None] * X}


def scores_from_a_vector(builder, X, y):
    builder.equal("scores", {"w": X, builder.variable("f", len(y)): -1.0}, 0 * y)
    return {"f": y}


def scores_from_a_chain(builder, X, y):
    terms = scores_from_a_vector(builder, X, y)
    builder.equal("signed", {**terms, builder.variable("m", len(y)): -2.0}, 0 * y)
    return {"m": 2.0}


def scores_from_a_bound(builder, X, y):
    builder.at_least("bound", {"w": y[:, None] * X, builder.variable("g", len(y)): -1.0}, 0 * y)
    return {"g": 1.0}


def hinge(scores=scores_from_w, **intercepts):
    def step(builder, X, y):
        terms = scores(builder, X, y) | {"slack": 1.0}
        builder.linear_cost(builder.variable("slack", len(y), lb=0), 1.0)
        for name, factor in intercepts.items():
            terms[builder.variable(name)] = factor * y
        builder.at_least("margin", terms, np.ones(len(y)))

    return step


def nothing(builder, X, y):
    pass


def cap_on_the_mean(builder, X, y):
    builder.at_most("cap", {"w": X.mean(axis=0)[None]}, [1e3])


def ellipsoid(builder, X, y):
    builder.norm_at_most("ball", {"w": np.linalg.cholesky(X.T @ X).T}, radius=1e4)


def free_radius(builder, X, y):
    builder.norm_at_most("ball", {"w": X}, {builder.variable("radius"): 1.0})
    builder.at_most("largest", {"radius": 1.0}, [1e3])


def cap_on_each_row(builder, X, y):
    builder.at_most("caps", {"w": X}, np.full(len(y), 1e3))


def b_is_bias(builder, X, y):
    builder.equal("intercept", {builder.variable("b"): 1.0, "bias": -1.0}, [0.0])


def b_is_zero(builder, X, y):
    builder.variable("b", lb=0, ub=0)


FOLLOWED = [scores_from_w, scores_from_parts, scores_from_a_vector, scores_from_a_chain]


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("scores", FOLLOWED)
@pytest.mark.parametrize("extra", [nothing, cap_on_the_mean, ellipsoid])
@pytest.mark.parametrize("intercept", [{"bias": 1.0}, {"b": -2.0}], ids=str)
def test_the_intercept_is_found_however_the_scores_are_written(intercept, extra, scores, d):
    X, y = shifted_blobs(d)
    model = svmkit.fit(Stated((hinge(scores, **intercept), extra)), X, y)
    assert_same_model(model, svmkit.fit(F.SoftMargin(), X, y), X)


@pytest.mark.parametrize("scores", [*FOLLOWED, scores_from_a_bound])
@pytest.mark.parametrize("extra", [nothing, cap_on_the_mean, free_radius, cap_on_each_row])
def test_no_intercept_is_made_up(extra, scores):
    X, y = shifted_blobs()
    model = svmkit.fit(Stated((hinge(scores), extra)), X, y)
    assert_same_model(model, svmkit.fit(F.SoftMargin(intercept=False), X, y), X)


def level(builder, X, y):
    builder.linear_cost(builder.variable("t"), -10.0)
    builder.linear_cost(builder.variable("slack", len(y), lb=0), 1.0)
    builder.at_least("margin", {"w": y[:, None] * X, "slack": 1.0, "t": -1.0}, 0 * y)


def level_in_equations(builder, X, y):
    builder.linear_cost(builder.variable("t"), -1.0)
    builder.quadratic_cost(builder.variable("error", len(y)), 1.0)
    builder.equal("margin", {"w": y[:, None] * X, "error": 1.0, "t": -1.0}, 0 * y)


def slack_for_each_class(builder, X, y):
    builder.linear_cost(builder.variable("slack", 2, lb=0), 1.0)
    terms = {"w": y[:, None] * X, "slack": np.c_[y > 0, y < 0] * 1.0}
    builder.at_least("margin", terms, np.ones(len(y)))


def radius_in_the_margin(builder, X, y):
    builder.norm_at_most("ball", {"w": 1.0}, {builder.variable("radius"): 1.0})
    builder.linear_cost(builder.variable("slack", len(y), lb=0), 1.0)
    terms = {"w": y[:, None] * X, "slack": 1.0, "radius": -np.linspace(0, 0.2, len(y))}
    builder.at_least("margin", terms, np.ones(len(y)))


def tube(builder, X, y):
    builder.linear_cost(builder.variable("width"), 10.0)
    builder.at_least("above", {"w": X, "width": 1.0}, y)
    builder.at_most("below", {"w": X, "width": -1.0}, y)


def norm_of_the_errors(builder, X, y):
    builder.linear_cost(builder.variable("norm"), 10.0)
    builder.norm_at_most("fit", {"w": X}, {"norm": 1.0}, shift=-y)


def squared_errors(builder, X, y):
    builder.quadratic_cost(builder.variable("error", len(y)), 1.0)
    builder.equal("fit", {"w": X, "error": 1.0}, y)


def l1_budget(builder, X, y):
    scores_from_parts(builder, X, y)
    builder.linear_cost(builder.variable("budget"), 0.1)
    ones = np.ones((1, X.shape[1]))
    builder.equal("total", {"u": ones, "v": ones, "budget": -1.0}, [0.0])


@pytest.mark.parametrize("extra", [nothing, cap_on_the_mean, l1_budget])
@pytest.mark.parametrize(
    "loss",
    [
        level,
        level_in_equations,
        slack_for_each_class,
        radius_in_the_margin,
        tube,
        norm_of_the_errors,
        squared_errors,
    ],
)
def test_levels_slacks_radii_and_splits_are_no_intercepts(loss, extra):
    X, y = blobs(separable=True)
    formulation = Stated((loss, extra))
    model = svmkit.fit(formulation, X, y)
    assert model.b == 0
    assert model.objective == close(svmkit.solve(formulation.build(X, y)).objective)


@pytest.mark.parametrize(
    "steps",
    [(hinge(scores_from_a_bound, bias=1.0),), (hinge(bias=1.0), cap_on_each_row)],
    ids=["scores behind an inequality", "scores with and without it"],
)
def test_a_possible_intercept_is_refused_with_remedies_that_work(steps):
    X, y = shifted_blobs()
    with pytest.raises(svmkit.DataError, match="'bias' could be an intercept"):
        svmkit.fit(Stated(steps), X, y)
    model = svmkit.fit(Stated((*steps, b_is_bias)), X, y)
    assert_same_model(model, svmkit.fit(F.SoftMargin(), X, y), X)
    assert svmkit.fit(Stated((*steps, b_is_zero)), X, y).b == 0


@pytest.mark.parametrize("d", [1, 3])
def test_an_intercept_of_centred_rows_is_not_the_models(d):
    def centred(builder, X, y):
        hinge(bias=1.0)(builder, X - X.mean(axis=0), y)

    def uncentre(builder, X, y):
        terms = {builder.variable("b"): 1.0, "bias": -1.0, "w": X.mean(axis=0)[None]}
        builder.equal("intercept", terms, [0.0])

    X, y = shifted_blobs(d)
    with pytest.raises(svmkit.DataError, match="'bias' could be an intercept"):
        svmkit.fit(Stated((centred,)), X, y)
    model = svmkit.fit(Stated((centred, uncentre)), X, y)
    assert_same_model(model, svmkit.fit(F.SoftMargin(), X, y), X)


def test_a_b_beside_centred_rows_is_refused():
    def centred(builder, X, y):
        hinge(b=1.0)(builder, X - X.mean(axis=0), y)

    X, y = shifted_blobs()
    with pytest.raises(svmkit.DataError, match="rows that it has centred"):
        svmkit.fit(Stated((centred,)), X, y)
    assert svmkit.fit(Stated((centred,)), X, y, scale="standard").score(X, y) > 0.7


def tube(change, below=0.1, above=0.1):
    def step(builder, X, y):
        builder.linear_cost(builder.variable("slack", len(y), lb=0), 10.0)
        terms = {"w": X, builder.variable("b"): np.ones(len(y))}
        builder.at_least("below", terms | {"slack": 1.0}, change(y) - below)
        builder.at_most("above", terms | {"slack": -1.0}, change(y) + above)

    return Stated((step,), "regression")


@pytest.mark.parametrize(
    "moved",
    [
        tube(lambda y: y - y.mean()),
        tube(lambda y: y - y.mean(), 50.0, 50.0),
        tube(lambda y: (y - y.mean()) / y.std()),
        tube(lambda y: y - np.median(y)),
    ],
)
def test_targets_that_build_has_moved_are_refused(moved):
    X, _ = shifted_blobs()
    with pytest.raises(svmkit.DataError, match="targets that it has centred or moved"):
        svmkit.fit(moved, X, X @ [1.0, 2.0, 3.0])


def test_a_tube_may_be_wider_on_one_side():
    X, _ = shifted_blobs()
    y = X @ [1.0, 2.0, 3.0]
    assert np.abs(svmkit.fit(tube(lambda y: y, 0.1, 0.3), X, y).predict(X) - y).max() < 0.31


def test_a_threshold_for_each_class_is_refused():
    def slab(builder, X, y):
        for name, sign in (("upper", 1.0), ("lower", -1.0)):
            builder.linear_cost(builder.variable(name), -sign)
            terms = {"w": sign * X[y == sign], name: -sign}
            builder.at_least(f"{name} side", terms, np.zeros((y == sign).sum()))

    with pytest.raises(svmkit.DataError, match="'upper' could be an intercept"):
        svmkit.fit(Stated((slab,)), *blobs(separable=True))


def test_an_intercept_in_compressed_rows_must_be_named():
    def compressed(name):
        def step(builder, X, y):
            Q, R = np.linalg.qr(np.c_[X, np.ones(len(y))])
            builder.quadratic_cost(builder.variable("error", len(R)), 1.0)
            terms = {"w": R[:, :-1], builder.variable(name): R[:, -1], "error": 1.0}
            builder.equal("fit", terms, Q.T @ y)

        return Stated((step,), "regression")

    X, y = shifted_blobs()
    with pytest.raises(svmkit.DataError, match="'bias' could be an intercept"):
        svmkit.fit(compressed("bias"), X, y)
    Z = np.c_[X, np.ones(len(y))]
    expected = np.linalg.solve(Z.T @ Z + np.diag([1, 1, 1, 0]), Z.T @ y)
    assert_near(svmkit.fit(compressed("b"), X, y).predict(X), Z @ expected)
