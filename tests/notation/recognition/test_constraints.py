"""Hard margins, limits on w, constants and a penalty through slacks keep a problem recognised."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.kernels import RBF
from svmkit.notation.recognition import constraints
from svmkit.risk.program import Examples, NotRecognised
from tests.notation.recognition.test_spellings import (
    D,
    bounded_by,
    draw,
    factor,
    formulate,
    hinge,
    limited,
    margins,
    plain,
    solve_plainly,
)
from tests.support import assert_near, close


def draw_separable():
    X = draw(1, "classification")[0]
    f = X @ [1, -2, 0.5]
    y = np.sign(f - np.median(f))
    return X + 0.2 * y[:, None] * [1, -2, 0.5], y


def assert_recognised(state, kind, X, y, kernel=None):
    model = svmkit.fit(kind(kernel=kernel), X, y)
    assert model.route[0] == "recognised"
    assert model.objective == close(solve_plainly(state, factor(kernel, X) if kernel else X, y))
    return model


def hard(limits):
    return lambda *given: (0, limits(*given))


HARD_MARGINS = {
    "whole": lambda *given: [margins(*given) >= 1],
    "scaled": lambda *given: [3 - 3 * margins(*given) <= 0],
    "by class": lambda X, y, w, b: [X[y > 0] @ w - b >= 1, X[y < 0] @ w - b <= -1],
    "loop": lambda X, y, w, b: [y[i] * (w @ X[i] + b) >= 1 for i in range(len(y))],
}


@pytest.mark.parametrize("kernel", [None, RBF(0.4), RBF(40.0)], ids=repr)
@pytest.mark.parametrize("name", HARD_MARGINS)
def test_a_hard_margin_is_the_built_in_one(name, kernel):
    X, y = draw_separable()
    model = assert_recognised(*formulate("classification", hard(HARD_MARGINS[name])), X, y, kernel)
    built_in = svmkit.fit(F.HardMargin(kernel=kernel), X, y)
    assert_near(model.decision_function(X), built_in.decision_function(X))
    assert model.support.tolist() == built_in.support.tolist()


@pytest.mark.parametrize("penalty", [cp.norm, cp.norm1])
def test_a_hard_margin_takes_other_penalties_and_limits(penalty):
    limits = hard(lambda X, y, w, b: [margins(X, y, w, b) >= 1, w[0] >= 4])
    assert_recognised(*formulate("classification", limits, penalty), *draw_separable())


@pytest.mark.parametrize(
    "limits",
    [
        lambda *given: [margins(*given) >= 2],
        lambda *given: [margins(*given)[1:] >= 1],
        lambda X, y, w, b: [X[y > 0] @ w + b >= 1, X[y < 0] @ w + b <= 0],
        lambda *given: [margins(*given) >= 1, margins(*given) <= 500],
        lambda *given: [margins(*given) >= 1 + np.arange(40) % 2],
    ],
    ids=["wider", "not all rows", "uneven", "two sides", "own margins"],
)
def test_other_hard_margins_are_programs(limits):
    (X, y), (state, kind) = draw_separable(), formulate("classification", hard(limits))
    ruled = svmkit.from_cvxpy(lambda X, y, w, b: (state(X, y, w, b), svmkit.rules.Linear(w, b)))
    with pytest.raises(NotRecognised, match=r"hard margin|differ"):
        kind().find_parts(Examples(X, y, np.ones(len(y)), {}, np.arange(2)))
    assert svmkit.fit(ruled(), X, y).objective == close(solve_plainly(state, X, y))


@pytest.mark.parametrize(("name", "named"), [("whole", "constraint 0"), ("loop", "39 like it")])
def test_overlapping_classes_are_proved_so_and_the_margin_is_named(name, named):
    X, y, _ = draw(1, "classification")
    with pytest.raises(svmkit.NotSeparableError, match=f"infeasible.*{named}") as caught:
        svmkit.fit(formulate("classification", hard(HARD_MARGINS[name]))[1](), X, y)
    assert_near((caught.value.weights * y) @ X, np.zeros(D), floor=1.0)


def test_a_wrongly_read_margin_is_caught_by_the_users_own_constraint(monkeypatch):
    X, y = draw_separable()
    _, kind = formulate("classification", hard(HARD_MARGINS["whole"]))
    find = kind.find_parts

    def misread(formulation, examples):
        return find(formulation, examples)._replace(parts=F.SoftMargin(1e-8).parts(None))

    monkeypatch.setattr(kind, "find_parts", misread)
    assert (y * svmkit.fit(kind(), X, y).decision_function(X)).min() == close(1)


LIMITS = {
    "sign": lambda w, b: [w >= 0],
    "box": lambda w, b: [w <= [0.1, 0.2, 50], 2 * w >= -0.3],
    "magnitude": lambda w, b: [cp.abs(w - 0.1) <= 0.2],
    "scaled magnitude": lambda w, b: [cp.abs(cp.sum(w)) / 4 + w[0] <= 0.05],
    "largest": lambda w, b: [cp.norm(w, "inf") <= 0.2],
    "some": lambda w, b: [w[0] >= 1, w[2] >= 0.5, w[1] == 0],
    "simplex": lambda w, b: [cp.sum(w) == 1, w >= 0],
    "order": lambda w, b: [cp.diff(w) <= 0],
    "loop": lambda w, b: [w[j] <= w[j + 1] for j in range(D - 1)],
    "matrix": lambda w, b: [np.tri(D) @ w <= -0.1, cp.abs(np.ones(D) @ w) <= 0.5],
}


@pytest.mark.filterwarnings("ignore::svmkit.ZeroWeightsWarning")
@pytest.mark.parametrize("name", LIMITS)
def test_linear_limits_on_w_are_kept(name):
    X, y, C = draw(3, "classification")
    model = assert_recognised(*formulate("classification", limited(LIMITS[name]), C=C), X, y)
    w = cp.Variable(D, value=model.w)
    assert max(np.max(each.violation()) for each in LIMITS[name](w, None)) < 1e-12


def test_limits_that_contradict_each_other_are_named():
    X, y, _ = draw(3, "classification")
    for second in (lambda w: w <= -1, lambda w: cp.sum(w) <= -1):
        limits = limited(lambda w, b, second=second: [w[0] <= 9, w >= 0, second(w)])
        with pytest.raises(svmkit.DataError, match=r"these: constraint 1.*constraint 2"):
            svmkit.fit(formulate("classification", limits)[1](), X, y)


def test_a_limit_on_w_still_has_no_meaning_with_a_kernel():
    X, y, _ = draw(3, "classification")
    _, kind = formulate("classification", limited(LIMITS["sign"]))
    assert svmkit.fit(kind(kernel="linear"), X, y).route[0] == "recognised"
    with pytest.raises(svmkit.UnsupportedProblemError, match="rotated"):
        svmkit.fit(kind(kernel="rbf"), X, y)


def test_limits_too_many_to_hold_densely_stay_in_a_program(monkeypatch):
    monkeypatch.setattr(constraints, "_MOST_LIMIT_ENTRIES", 5)
    X, y, _ = draw(3, "classification")
    for name, is_recognised in (("box", True), ("matrix", False)):
        model = svmkit.fit(formulate("classification", limited(LIMITS[name]))[1](), X, y)
        assert ("recognised" in model.route) == is_recognised


def in_two_parts(X, y, w, b):
    u, v = (cp.Variable(X.shape[1], nonneg=True, name=name) for name in "uv")
    return cp.sum(hinge(X, y, w, b)) + cp.sum(u + v), [w == u - v]


@pytest.mark.parametrize("as_given", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "spell",
    [
        bounded_by(lambda s, w: [-s <= w, w <= s]),
        bounded_by(lambda s, w: [cp.abs(w) <= s]),
        bounded_by(lambda s, w: [c for j in range(D) for c in (w[j] <= s[j], -w[j] <= s[j])]),
        in_two_parts,
        plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, b)) + cp.sum(cp.pos(w) + cp.neg(w))),
    ],
    ids=["two sides", "abs", "loop", "two parts", "pos and neg"],
)
def test_the_one_norm_through_slacks_is_the_built_in_one(spell, as_given):
    X, y, _ = draw(4, "classification")
    model = svmkit.fit(formulate("classification", spell, lambda w: 0)[1](), as_given(X), y)
    assert model.route[0] == "recognised"
    assert model.objective == close(svmkit.fit(F.L1SoftMargin(C=1), X, y).objective)


def test_a_loop_over_sparse_and_equal_rows_is_recognised():
    def spell(X, y, w, b):
        xi = cp.Variable(len(y), nonneg=True, name="xi")
        return cp.sum(xi), [y[i] * (X[[i]] @ w + b) >= 1 - xi[i] for i in range(len(y))]

    X, y, _ = draw(5, "classification")
    X[1::2] = X[::2]
    model = svmkit.fit(formulate("classification", spell)[1](), sp.csr_array(X), y)
    assert model.route[0] == "recognised"
    assert_near(model.values["xi"], svmkit.fit(F.SoftMargin(), X, y).slack)


@pytest.mark.parametrize("share", [-0.999, -2, 1e9])
def test_a_constant_neither_hides_a_gap_nor_costs_the_route(share):
    X, y = svmkit.datasets.correlated(1500, 5)
    built_in = svmkit.fit(F.SoftMargin(kernel="rbf"), X, y, tol=1e-10)
    constant, tol = share * built_in.objective, 1e-3
    _, kind = formulate("classification", plain(lambda *given: cp.sum(hinge(*given)) + constant))
    model = svmkit.fit(kind(kernel="rbf"), X, y, "coordinate", tol=tol)
    assert (model.route[0], model.certificate.tol) == ("recognised", tol)
    assert model.objective == close(built_in.objective + constant, tol)
    assert model.certificate.bound <= built_in.objective + constant
    assert model.certificate.gap >= (model.objective - constant) / built_in.objective - 1 - 1e-6


def test_a_constant_that_comes_from_a_kernels_features_is_not_recognised():
    X, y, _ = draw(2, "classification")
    spell = plain(lambda X, *rest: cp.sum(hinge(X, *rest)) + (X**2).sum())
    model = svmkit.fit(formulate("classification", spell)[1](kernel="rbf"), X, y)
    assert model.objective == close(svmkit.fit(F.SoftMargin(kernel="rbf"), X, y).objective + len(y))


@svmkit.from_cvxpy
def Capped(X, y, w, b, C=1.0):
    cost = cp.sum_squares(w) / 2 + C * cp.sum(hinge(X, y, w, b))
    return cp.Problem(cp.Minimize(cost), [cp.abs(w) <= 0.3])


@pytest.mark.filterwarnings("ignore::svmkit.GridEdgeWarning")
@pytest.mark.parametrize("backend", ["auto", "coordinate"])
def test_limits_hold_in_paths_grids_and_many_classes(backend, tmp_path):
    (X, y, _), twin = draw(3, "classification"), F.SoftMargin(constraints=F.Bounds(-0.3, 0.3))
    labels, values = (y > 0) * (1 + (X[:, 0] > np.median(X[:, 0]))), [0.5, 2]
    own, other = (
        svmkit.regularization_path(each, X, labels, values=values, backend=backend).models[-1]
        for each in (Capped(), twin)
    )
    assert own.objective == close(other.objective, 2e-6)
    own.save(tmp_path / "model.svm")
    assert np.abs(svmkit.load(tmp_path / "model.svm").parts[0].w).max() == close(0.3)
    own, other = (
        svmkit.tune(each, X, y, {"C": values}, backend=backend, cv=2, scoring="roc_auc")
        for each in (Capped(), twin)
    )
    assert_near(own.fold_scores.to_numpy(), other.fold_scores.to_numpy())
