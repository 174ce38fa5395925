"""A penalty plus a loss is recognised in any spelling, and a near miss never is."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.fitting import driver
from svmkit.kernels import RBF
from svmkit.study.tuning import search
from tests.support import assert_near, close

N, D = 40, 3


def draw(seed, task):
    random = np.random.default_rng(seed)
    X = random.normal(size=(N, D)) + random.normal(size=D)
    f = (X - X.mean(axis=0)) @ random.normal(size=D) + random.normal(size=N)
    return X, np.sign(f) if task == "classification" else f + 3, float(random.uniform(0.3, 3))


def margins(X, y, w, b):
    return cp.multiply(y, X @ w + b)


def hinge(X, y, w, b):
    return cp.pos(1 - margins(X, y, w, b))


def with_slack(cost, limits, **attributes):
    def spell(X, y, w, b):
        xi = cp.Variable(len(y), name="xi", **attributes)
        return cost(xi), limits(X @ w + b, y, xi)

    return spell


def on_margins(loss):
    return lambda X, y, w, b: (cp.sum(loss(margins(X, y, w, b))), [])


def on_errors(loss):
    return lambda X, y, w, b: (cp.sum(loss(y - X @ w - b)), [])


def plain(loss):
    return lambda *given: (loss(*given), [])


def two_slacks(X, y, w, b):
    up, down, f = cp.Variable(N, nonneg=True), cp.Variable(N, nonneg=True), X @ w + b
    return cp.sum(up + down), [y - f <= 0.2 + up, f - y <= 0.2 + down]


def reaches(f, y, xi):
    return [cp.multiply(y, f) >= 1 - xi]


def row_by_row(f, y, xi):
    return [y[i] * f[i] >= 1 - xi[i] for i in range(len(y))]


def in_a_loop(X, y, w, b):
    xi, rows = cp.Variable(len(y), name="xi"), []
    for i in range(len(y)):
        rows += [y[i] * (X[i] @ w + b) >= 1 - xi[i], xi[i] >= 0]
    return sum(xi[i] for i in range(len(y))), rows


def loop_by_class(X, y, w, b):
    xi = cp.Variable(len(y), nonneg=True)
    rows = [
        w.T @ x + b >= 1 - xi[i] if y[i] > 0 else w.T @ x + b <= xi[i] - 1 for i, x in enumerate(X)
    ]
    return cp.sum_squares(xi), rows


def list_hinges(X, y, w, b):
    return [cp.pos(1 - label * (x @ w + b)) for x, label in zip(X, y, strict=True)]


def paired(charge, residual=lambda f, y: 1 - cp.multiply(y, f), sign=1, **attributes):
    def spell(X, y, w, b):
        u, v = (cp.Variable(len(y), name=name, **attributes) for name in "uv")
        cost, floors = charge(u, v)
        return cost, [residual(X @ w + b, y) == u - sign * v, *floors]

    return spell


def limited(limits):
    return lambda X, y, w, b: (cp.sum(hinge(X, y, w, b)), limits(w, b))


COSTS = np.arange(N) % 4
ON_LABELS = {
    "pos": plain(lambda *given: cp.sum(hinge(*given))),
    "mean": plain(lambda *given: 7 * cp.mean(hinge(*given))),
    "norm1": plain(lambda *given: cp.norm1(hinge(*given))),
    "neg": on_margins(lambda m: cp.neg(m - 1)),
    "minimum": on_margins(lambda m: -cp.minimum(m - 1, 0)),
    "abs": on_margins(lambda m: (cp.abs(1 - m) + 1 - m) / 2),
    "other level": on_margins(lambda m: cp.pos(3 - 2 * m)),
    "pinball": on_margins(lambda m: cp.maximum(1 - m, -0.3 * (1 - m))),
    "pinball by a line": on_margins(lambda m: 1.3 * cp.pos(1 - m) - 0.3 * (1 - m)),
    "scalene": on_margins(lambda m: cp.scalene(1 - m, 1, 0.3)),
    "reject": on_margins(lambda m: cp.maximum(0, 1 - m, 1 - 3 * m)),
    "idle line": on_margins(lambda m: cp.maximum(0, 1 - m, 0.2 - 0.5 * m)),
    "stacked": on_margins(lambda m: cp.max(cp.vstack([1 - m, 0.5 * (m - 2), 0 * m]), axis=0)),
    "square": on_margins(lambda m: cp.square(cp.pos(1 - m))),
    "sum of squares": plain(lambda *given: cp.sum_squares(2 * hinge(*given))),
    "squared norm": plain(lambda *given: cp.norm(hinge(*given)) ** 2),
    "least squares": on_margins(lambda m: (1 - m) ** 2),
    "huber": on_margins(lambda m: cp.huber(2 * cp.pos(1 - m), 0.7)),
    "hinge and square": on_margins(lambda m: cp.pos(1 - m) + cp.pos(0.5 - m) ** 2),
    "logistic": on_margins(lambda m: cp.logistic(-m)),
    "scores against labels": plain(lambda X, y, w, b: cp.sum_squares(X @ w + b - y)),
    "diagonal labels": plain(lambda X, y, w, b: cp.sum(cp.pos(1 - np.diag(y) @ (X @ w + b)))),
    "columns": plain(
        lambda X, y, w, b: cp.sum(hinge(X, y[:, None], cp.reshape(w, (-1, 1), order="F"), b))
    ),
    "signed rows": plain(lambda X, y, w, b: cp.sum(cp.pos(1 - (y[:, None] * X) @ w - y * b))),
    "transposed": plain(lambda X, y, w, b: cp.sum(cp.pos(1 - cp.multiply(w @ X.T + b, y)))),
    "minus b": plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, -b))),
    "no b": plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, 0))),
    "costs": plain(lambda *given: COSTS @ hinge(*given)),
    "costs inside": on_margins(lambda m: cp.pos(cp.multiply(COSTS, 1 - m))),
    "by class": plain(
        lambda X, y, w, b: (
            3 * cp.sum(cp.pos(1 - X[y > 0] @ w - b)) + cp.sum(cp.pos(1 + X[y < 0] @ w + b))
        )
    ),
    "picked": plain(lambda *given: cp.sum(hinge(*given)[::2]) + 2 * cp.sum(hinge(*given)[5:])),
    "slack": with_slack(cp.sum, reaches, nonneg=True),
    "slack with a limit": with_slack(cp.sum, lambda f, y, xi: [*reaches(f, y, 2 * xi), xi >= 0]),
    "free squared slack": with_slack(cp.sum_squares, reaches),
    "equal slack": with_slack(cp.sum_squares, lambda f, y, xi: [cp.multiply(y, f) == 1 - xi]),
    "constant": plain(lambda *given: 7 + cp.sum(hinge(*given) - COSTS)),
    "floor": on_margins(lambda m: cp.maximum(1 - m, 0.5)),
    "lowered": on_margins(lambda m: cp.maximum(-m, -1, 0.5 * m - 3)),
    "slack with a low floor": with_slack(cp.sum, lambda f, y, xi: [*reaches(f, y, xi), xi >= -1]),
    "loop": in_a_loop,
    "loop on scores": with_slack(cp.sum, row_by_row, nonneg=True),
    "loop by class": loop_by_class,
    "sum in a loop": plain(
        lambda *g: sum(c * h for c, h in zip(COSTS, list_hinges(*g), strict=True))
    ),
    "stack from a loop": plain(lambda *given: cp.sum(cp.hstack(list_hinges(*given)))),
    "stack of two": plain(lambda *g: np.arange(2 * N) @ cp.hstack(2 * [hinge(*g)])),
    "slack by class": with_slack(
        cp.sum, lambda f, y, xi: [f[y > 0] >= 1 - xi[y > 0], f[y < 0] <= xi[y < 0] - 1], nonneg=True
    ),
    "surplus": paired(lambda u, v: (cp.sum(u), []), nonneg=True),
}
ON_TARGETS = {
    "tube": on_errors(lambda r: cp.pos(cp.abs(r) - 0.3)),
    "absolute": on_errors(cp.abs),
    "quantile": on_errors(lambda r: cp.maximum(0.8 * r, -0.2 * r)),
    "ridge": on_errors(cp.square),
    "squared tube": on_errors(lambda r: cp.pos(cp.abs(r) - 0.3) ** 2),
    "huber error": on_errors(lambda r: cp.huber(r, 0.5)),
    "two slacks": two_slacks,
    "slack above abs": with_slack(
        cp.sum, lambda f, y, xi: [cp.abs(f - y) <= xi + 0.1], nonneg=True
    ),
    "two parts": paired(
        lambda u, v: (cp.sum(0.8 * u + 0.2 * v), [u >= 0, v >= 0]), lambda f, y: y - f
    ),
    "two squared parts": paired(
        lambda u, v: (cp.sum_squares(u) + 3 * cp.sum_squares(v), []),
        lambda f, y: y - f,
        nonneg=True,
    ),
    "tube in a loop": with_slack(
        cp.sum,
        lambda f, y, xi: [r <= 0.2 + xi[i] for i in range(N) for r in (y[i] - f[i], f[i] - y[i])],
        nonneg=True,
    ),
    "raised tube": on_errors(lambda r: cp.maximum(cp.abs(r), 0.3)),
}
PENALTIES = [
    lambda w: cp.sum_squares(w) / 2,
    lambda w: 0.3 * cp.norm(w) ** 2,
    lambda w: cp.sum(cp.square(w)),
    lambda w: cp.quad_form(w, 2 * np.eye(w.size)),
    lambda w: cp.norm(w),
    lambda w: (cp.norm(w) / 2) ** 2 + cp.sum_squares(3 * w),
    lambda w: 2 * cp.norm1(w),
    lambda w: cp.sum(cp.abs(w)) + cp.sum_squares(w),
]
RADIAL = 6
SPELLINGS = [("classification", name) for name in ON_LABELS] + [
    ("regression", name) for name in ON_TARGETS
]


def formulate(task, loss, penalty=PENALTIES[0], C=1.0, maximise=False):
    def state(X, y, w, b):
        cost, constraints = loss(X, y, w, b)
        cost = penalty(w) + C * cost
        return cp.Problem(cp.Maximize(-cost) if maximise else cp.Minimize(cost), constraints)

    return state, svmkit.from_cvxpy(state, task=task)


def solve_plainly(state, X, y):
    return state(X, y, cp.Variable(X.shape[1]), cp.Variable()).solve(cp.SCS, eps=1e-9)


def factor(kernel, X):
    return np.linalg.cholesky(kernel(X, X))


@pytest.mark.filterwarnings("ignore::svmkit.ZeroWeightsWarning")
@pytest.mark.parametrize("kernel", [None, RBF(0.4)], ids=["linear", "rbf"])
@pytest.mark.parametrize(("task", "name"), SPELLINGS)
def test_a_spelling_has_the_optimum_of_plain_cvxpy(task, name, kernel):
    seed = SPELLINGS.index((task, name))
    X, y, C = draw(seed, task)
    penalty = PENALTIES[seed % (RADIAL if kernel else len(PENALTIES))]
    state, kind = formulate(task, (ON_LABELS | ON_TARGETS)[name], penalty, C, seed % 3 == 0)
    model = svmkit.fit(kind(kernel=kernel), X, y)
    assert model.route[0] == "recognised"
    features = X if kernel is None else factor(kernel, X)
    assert model.objective == close(solve_plainly(state, features, y))
    assert model.certificate.passed
    assert model.certificate.rests_on == "duality bound"


def coupled(X, y, w, b):
    m = margins(X, y, w, b)
    return cp.sum(cp.pos(2 - m[1:] - m[:-1])), []


def shared_slack(X, y, w, b):
    xi = cp.Variable(nonneg=True)
    return xi, [margins(X, y, w, b) >= 1 - xi]


def bounded_by(limits, shape=D):
    def spell(X, y, w, b):
        s = cp.Variable(shape, name="s")
        return cp.sum(hinge(X, y, w, b)) + cp.sum(s), limits(s, w)

    return spell


NEAR_MISSES = {
    "coupled rows": (coupled, "couples the scores of two rows"),
    "shared slack": (shared_slack, "constraint 0"),
    "largest loss": (plain(lambda *given: cp.max(hinge(*given))), "neither a known penalty"),
    "norm of losses": (plain(lambda *given: cp.norm(hinge(*given))), "neither a known penalty"),
    "square of the sum": (plain(lambda *g: cp.sum(hinge(*g)) ** 2), "neither a known penalty"),
    "cube": (on_margins(lambda m: cp.pos(1 - m) ** 3), "neither a known penalty"),
    "own margins": (on_margins(lambda m: cp.pos(1 + COSTS - m)), "differ by more than a weight"),
    "two losses": (
        on_margins(lambda m: cp.pos(1 - m) + cp.multiply(COSTS, cp.pos(-m))),
        "differ by more than a weight",
    ),
    "squared constants": (
        on_margins(lambda m: cp.pos(1 - cp.multiply(COSTS > 0, m)) ** 2),
        "constant",
    ),
    "constant in the score": (
        plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, b + 5))),
        "differ by more than a weight",
    ),
    "mirrored": (on_margins(lambda m: cp.pos(1 + m)), "does not fall"),
    "twice b": (plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, 2 * b))), "b is not added"),
    "penalised b": (plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, b)) + b**2), "charges for b"),
    "other rows": (
        plain(lambda X, y, w, b: cp.sum(hinge(X[::-1], y, w, b))),
        "other than the rows",
    ),
    "squared kinks": (on_margins(lambda m: cp.maximum(0, 1 - m, 1 - 3 * m) ** 2), "kinks above 0"),
    "capped slack": (
        with_slack(cp.sum, lambda f, y, xi: [*reaches(f, y, xi), xi <= 1.5], nonneg=True),
        "constraint 1",
    ),
    "slack that gains by rising": (
        with_slack(lambda xi: cp.sum(10 * (xi - 1) ** 2 + xi), reaches, nonneg=True),
        "gain by rising",
    ),
    "free slack in two terms": (
        with_slack(lambda xi: cp.sum(xi**2 + cp.pos(xi + 1)), reaches),
        "gain by rising",
    ),
    "falling logistic": (
        with_slack(
            lambda xi: cp.sum(cp.logistic(5 - xi)) + cp.sum_squares(xi) / 100,
            lambda f, y, xi: [xi >= cp.multiply(y, f) + 5],
        ),
        "logistic",
    ),
    "domain": (
        lambda X, y, w, b: (cp.sum(hinge(X, y, w, b)), [cp.Variable() >= cp.square(w[1])]),
        "neither a known penalty",
    ),
    "bounded b": (limited(lambda w, b: [b >= 1]), "constraint 0"),
    "w against b": (limited(lambda w, b: [w >= -1, w[0] <= b - 3]), "constraint 1"),
    "ball": (limited(lambda w, b: [cp.norm(w) <= 0.1]), "neither a margin nor a linear limit"),
    "diamond": (limited(lambda w, b: [cp.norm1(w) <= 0.1]), "neither a margin nor a linear limit"),
    "cone": (limited(lambda w, b: [cp.SOC(w[0], w[1:])]), "is a cone"),
    "hard and soft": (
        lambda *given: (cp.sum(hinge(*given)), [margins(*given) >= -0.5]),
        "hard margin",
    ),
    "loop that skips a row": (
        with_slack(cp.sum, lambda f, y, xi: row_by_row(f, y, xi)[1:], nonneg=True),
        "xi is not a slack",
    ),
    "loop that shares slacks": (
        with_slack(cp.sum, lambda f, y, xi: row_by_row(f, y, xi[np.arange(N) // 2]), nonneg=True),
        "xi is not a slack",
    ),
    "loop over neighbours": (
        with_slack(
            cp.sum,
            lambda f, y, xi: [y[i] * f[i] >= f[i - 1] / 9 + 1 - xi[i] for i in range(N)],
            nonneg=True,
        ),
        "couples the scores",
    ),
    "loop with other powers": (
        plain(lambda *g: sum(h ** (2 + i % 2) for i, h in enumerate(list_hinges(*g)))),
        "other than the rows",
    ),
    "pair with a free slack": (
        paired(lambda u, v: (cp.sum_squares(u) + cp.sum(v), [v >= 0])),
        "not a slack",
    ),
    "pair with a raised floor": (
        paired(lambda u, v: (cp.sum(u + v), [u >= 0, v >= 0.5])),
        "not a slack",
    ),
    "pair with a gain": (
        paired(lambda u, v: (2 * cp.sum(u) - cp.sum(v) / 9, [u >= 0, v >= 0])),
        "neither a known penalty",
    ),
    "sum of two slacks": (
        paired(lambda u, v: (cp.sum(u + v), [u >= 0, v >= 0]), sign=-1),
        "does not define a slack",
    ),
    "largest weight": (bounded_by(lambda s, w: [-s <= w, w <= s], shape=()), "constraint 0"),
    "one side of w": (bounded_by(lambda s, w: [s >= 0, w <= s]), "for either sign"),
    "uneven sides of w": (bounded_by(lambda s, w: [-s <= 2 * w, w <= s]), "for either sign"),
    "moved w": (bounded_by(lambda s, w: [-s <= w - 1, w - 1 <= s]), "adds something to w"),
    "line in w": (plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, b)) + cp.sum(w)), "either sign"),
    "huber of w": (
        plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, b)) + cp.sum(cp.huber(w, 0.1))),
        "other than a norm",
    ),
    "one more weight": (plain(lambda X, y, w, b: cp.sum(hinge(X, y, w, b)) + w[0] ** 2), "w"),
}


@pytest.mark.filterwarnings("ignore::svmkit.ZeroWeightsWarning")
@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_named_and_solved_as_a_program(name):
    (loss, reason), (X, y, C) = NEAR_MISSES[name], draw(1, "classification")
    state, kind = formulate("classification", loss, C=C)
    assert reason in " ".join(str(svmkit.plan(kind(), X, y)).split("not a penalty")[1].split())
    model = svmkit.fit(kind(), X, y)
    assert "recognised" not in model.route
    assert model.objective == close(solve_plainly(state, X, y))


@pytest.mark.parametrize(
    "weigh",
    [
        lambda X: (X**2).sum(axis=1),
        lambda X: np.full(N, 1 / np.linalg.matrix_rank(X)),
        lambda X: np.exp(-np.linalg.norm(X - X.mean(axis=0), axis=1)),
        lambda X: 1.0 + (np.linalg.norm(X - X[0], axis=1) > 1),
    ],
    ids=["lengths", "rank", "distances", "threshold"],
)
def test_weights_that_come_from_a_kernels_features_are_not_recognised(weigh):
    X, y, _ = draw(2, "classification")
    _, kind = formulate("classification", plain(lambda X, *rest: weigh(X) @ hinge(X, *rest)))
    assert svmkit.fit(kind(), X, y).route[0] == "recognised"
    assert svmkit.fit(kind(kernel=RBF(0.4)), X, y).route[0] == "factored"


@pytest.mark.parametrize("n", [N, 150])
def test_a_kernel_is_still_refused_where_only_later_features_are_named(n):
    def later(X, y, w, b):
        X[:, 20:] = 0
        return cp.sum(hinge(X, y, w, b)), []

    with pytest.raises(svmkit.UnsupportedProblemError, match="rotated"):
        svmkit.fit(
            formulate("classification", later)[1](kernel="rbf"), *svmkit.datasets.correlated(n, 5)
        )


@pytest.mark.parametrize("shift", [0.0, 1e5])
def test_far_targets_hide_no_constant_and_change_no_tube(shift):
    X, y, _ = draw(2, "regression")
    tube = on_errors(lambda r: cp.pos(cp.abs(r) - 0.1234549))
    model = svmkit.fit(formulate("regression", tube)[1](), X, y + shift)
    assert model.route[0] == "recognised"
    assert model.objective == close(svmkit.fit(F.EpsilonSVR(1, 0.1234549), X, y).objective)
    lowered = formulate("regression", tube, lambda w: cp.sum_squares(w) / 2 - 5)[1]()
    assert svmkit.fit(lowered, X, y + shift).certificate.bound == close(model.objective - 5)


@svmkit.from_cvxpy
def Soft(X, y, w, b, sample_weight, C=1.0):
    xi = cp.Variable(len(y), nonneg=True, name="xi")
    cost = cp.sum_squares(w) + 2 * C * sample_weight @ xi
    return cp.Problem(cp.Minimize(cost), reaches(X @ w + b, y, xi))


@pytest.mark.parametrize("backend", ["auto", "coordinate", "osqp"])
@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize("as_given", [np.asarray, sp.csr_array])
def test_it_is_the_built_in_model_on_the_users_scale(backend, kernel, as_given):
    X, y, C = draw(3, "classification")
    options = {"backend": backend, "sample_weight": COSTS, "tol": 1e-9}
    own, built_in = (
        svmkit.fit(kind(C=C, kernel=kernel), as_given(X), y, **options)
        for kind in (Soft, F.SoftMargin)
    )
    assert own.route == ("recognised", *built_in.route)
    assert own.objective == close(2 * built_in.objective)
    assert_near(own.decision_function(X), built_in.decision_function(X))
    assert_near(own.alpha, 2 * built_in.alpha)
    assert_near(own.values["xi"], built_in.slack[COSTS > 0])
    assert own.support.tolist() == built_in.support.tolist()
    assert np.linalg.norm(own.values["w"]) == close(1 / built_in.margin)


def test_the_plan_says_what_was_recognised():
    X, y, _ = draw(4, "classification")
    _, kind = formulate("classification", ON_LABELS["reject"])
    plan = svmkit.plan(kind(), X, y)
    assert "SquaredL2Norm() and the loss 1 max(0, r) + 2 max(0, r - 1)" in " ".join(
        str(plan).split()
    )
    assert {route[0] for route in plan.routes} == {"recognised"}


def test_raw_hands_over_the_problem_as_it_was_stated():
    X, y, _ = draw(4, "classification")
    assert svmkit.fit(Soft(), X, y, "clarabel", raw=True).route == ("raw",)


def test_a_wrong_reading_is_caught_by_the_users_own_expression(monkeypatch):
    X, y, _ = draw(5, "classification")
    expected, find = svmkit.fit(Soft(), X, y), Soft.find_parts

    def misread(formulation, examples):
        return find(formulation, examples)._replace(parts=F.SoftMargin(0.5).parts(None))

    monkeypatch.setattr(Soft, "find_parts", misread)
    model = svmkit.fit(Soft(), X, y)
    assert "recognised" not in model.route
    assert model.objective == close(expected.objective)


@pytest.mark.parametrize("n", [100, 101, 4000])
def test_a_kernel_has_no_limit_on_the_rows(n):
    X, y = svmkit.datasets.correlated(n, 10)
    own, built_in = (svmkit.fit(kind(kernel="rbf"), X, y) for kind in (Soft, F.SoftMargin))
    assert own.route[0] == "recognised"
    assert own.objective == close(2 * built_in.objective)


def test_many_classes_are_saved_and_loaded(tmp_path):
    X, y = draw(6, "regression")[0], np.arange(N) % 3
    model = svmkit.fit(Soft(kernel="rbf"), X, y, scale="standard")
    assert {part.route[0] for part in model.parts} == {"recognised"}
    model.save(tmp_path / "model.svm")
    loaded = svmkit.load(tmp_path / "model.svm")
    expected = svmkit.fit(F.SoftMargin(kernel="rbf"), X, y, scale="standard")
    assert_near(loaded.decision_function(X), expected.decision_function(X))


@svmkit.from_cvxpy
def Costly(X, y, w, b, cost, C=1.0, tau=0.5):
    r = 1 - margins(X, y, w, b)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cost @ cp.maximum(r, -tau * r)))


@pytest.mark.filterwarnings("ignore::svmkit.GridEdgeWarning")
@pytest.mark.parametrize(("cost", "is_swept"), [(np.ones(N), True), (1.0 + COSTS, False)])
def test_a_grid_is_swept_and_has_the_scores_of_single_fits(cost, is_swept, monkeypatch):
    (X, y, _), fits, fit_binary = draw(7, "classification"), [], driver.fit_binary
    grid = {"C": [0.1, 1, 10], "tau": [0.2, 0.6], "gamma": [0.1, 1]}
    options = {"backend": "coordinate", "cv": 2, "side": {"cost": cost}, "scoring": "roc_auc"}
    monkeypatch.setattr(driver, "fit_binary", lambda *given: fits.append(1) or fit_binary(*given))
    swept = svmkit.tune(Costly(kernel="rbf"), X, y, grid, **options)
    assert len(fits) == (1 if is_swept else 25)
    monkeypatch.setattr(search, "choose_sweep_method", lambda *given: None)
    alone = svmkit.tune(Costly(kernel="rbf"), X, y, grid, **options)
    assert_near(swept.fold_scores.to_numpy(), alone.fold_scores.to_numpy())
