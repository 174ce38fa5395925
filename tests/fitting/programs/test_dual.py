"""Programs through their dual: each gives what plain cvxpy gives, or is turned down, and why."""

import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import svmkit
from svmkit import formulations as F
from svmkit import rules
from svmkit.dual.equalities import choose_tied
from svmkit.kernels import RBF, Polynomial
from tests.support import AGREE, blobs, seeds

pytestmark = pytest.mark.usefixtures("as_program")

N, KERNEL = 48, RBF(0.4)
X, Y = blobs(N, 3, seed=2)
NEW = np.random.default_rng(0).normal(size=(7, 3))
PLANNER = "svmkit.fitting.planner.program"


def find_features(kernel, rows):
    values, vectors = np.linalg.eigh(kernel(rows, rows))
    return vectors * np.sqrt(values.clip(0))


def margins(X, y, w, b):
    return cp.multiply(y, X @ w + b)


def with_slacks(m, constraints):
    slack = cp.Variable(m.size, nonneg=True)
    constraints.append(m >= 1 - slack)
    return cp.sum(slack)


def with_limited_slacks(m, constraints):
    slack = cp.Variable(m.size)
    constraints += [m >= 1 - slack, slack >= 0, slack <= 1.5]
    return cp.sum(slack)


def with_two_parts(m, constraints):
    above, below = cp.Variable(m.size, nonneg=True), cp.Variable(m.size, nonneg=True)
    constraints.append(1 - m == above - below)
    return cp.sum(above + 0.3 * below)


def with_defined_margins(m, constraints):
    own = cp.Variable(m.size)
    constraints.append(own == m)
    return cp.sum(cp.pos(1 - own))


LOSSES = {
    "hinge": lambda m, _: cp.sum(cp.pos(1 - m)),
    "squared hinge": lambda m, _: cp.sum_squares(cp.pos(1 - m)),
    "squares": lambda m, _: cp.sum_squares(1 - m),
    "huber": lambda m, _: cp.sum(cp.huber(1 - m, 0.5)),
    "reject": lambda m, _: cp.sum(cp.maximum(0, 1 - m, 1 - 3 * m)),
    "tube": lambda m, _: cp.sum(cp.pos(cp.abs(1 - m) - 0.2)),
    "worst row": lambda m, _: cp.max(1 - m) + 5,
    "ten worst rows": lambda m, _: cp.sum_largest(cp.pos(1 - m), 10),
    "hard": lambda m, constraints: constraints.append(m >= 1) or 0.0,
    "slacks": with_slacks,
    "limited slacks": with_limited_slacks,
    "two parts": with_two_parts,
    "defined": with_defined_margins,
}
RIDGES = {
    "sum": lambda w: cp.sum_squares(w) / 2,
    "norm": lambda w: 0.3 * cp.norm(w) ** 2,
    "scaled": lambda w: cp.sum_squares(2 * w),
}
# Each gives a cost and constraints, from the rows, the weights and some random numbers.
EXTRAS = {
    "none": lambda X, w, r: (0.0, []),
    "mean": lambda X, w, r: (0.0, [cp.abs(r / N @ X @ w) <= 0.01]),
    "equal scores": lambda X, w, r: (0.0, [X[[2]] @ w == X[[4]] @ w]),
    "limits": lambda X, w, r: (0.0, [X[:6] @ w <= 2.5, X[:6] @ w >= -2.5]),
    "pairs": lambda X, w, r: (cp.sum(cp.pos(0.3 - (X[:20] - X[20:40]) @ w)), []),
    "smoothness": lambda X, w, r: (cp.sum_squares((X[1:] - X[:-1]) @ w) / 20, []),
    "reward": lambda X, w, r: (r @ X @ w / 5, []),
}


@svmkit.from_cvxpy
def Mixed(X, y, w, b, loss="hinge", ridge="sum", extra="none", C=1.0, seed=0):
    cost, constraints = EXTRAS[extra](X, w, np.random.default_rng(seed).normal(size=len(y)))
    cost = cost + RIDGES[ridge](w) + C * LOSSES[loss](margins(X, y, w, b), constraints)
    return cp.Problem(cp.Minimize(cost), constraints)


def solve_plainly(formulation, rows, y):
    """The objective, and w·x on the rows."""
    w, b = cp.Variable(rows.shape[1]), cp.Variable() if formulation.intercept else 0.0
    names = ("loss", "ridge", "extra", "C", "seed")
    problem = Mixed.function(rows, y, w, b, *(getattr(formulation, name) for name in names))
    return problem.solve(cp.CLARABEL), rows @ w.value


def assert_is_plain_optimum(formulation, rows, features, y, backend, step):
    model = svmkit.fit(formulation, rows, y, backend)
    objective, scores = solve_plainly(formulation, features, y)
    assert step in model.route
    assert model.certificate.residual is None
    assert model.objective == pytest.approx(objective, rel=AGREE, abs=1e-7)
    assert_allclose(model.decision_function(rows) - model.function.b, scores, atol=5e-3)


@pytest.fixture
def _always_dual(monkeypatch):
    for name in ("MOST_UNLIFTED_ROWS", "FEWEST_CELLS", "FEWEST_DUAL_WEIGHTS"):
        monkeypatch.setattr(f"{PLANNER}.{name}", 0)


@pytest.fixture
def _small_blocks(monkeypatch):
    monkeypatch.setattr("svmkit.backends.coordinate.kernel.pairwise_blocks._FEWEST_NEW", 12)
    monkeypatch.setattr("svmkit.backends.coordinate.kernel.kernel_rows._MOST_WHOLE_ROWS", 10)
    monkeypatch.setattr(f"{PLANNER}.MOST_WHOLE_DUAL", 30)


@pytest.mark.usefixtures("_always_dual")
@pytest.mark.parametrize("backend", ["coordinate", "clarabel"])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_with_a_kernel(loss, backend):
    formulation = Mixed(loss, extra="mean", kernel=KERNEL)
    assert_is_plain_optimum(formulation, X, find_features(KERNEL, X), Y, backend, "lifted")


@pytest.mark.usefixtures("_always_dual", "_small_blocks")
@pytest.mark.parametrize("backend", ["coordinate", "clarabel"])
@pytest.mark.parametrize("extra", EXTRAS)
def test_each_further_term_in_small_blocks(extra, backend):
    formulation = Mixed("reject", extra=extra, kernel=KERNEL)
    assert_is_plain_optimum(formulation, X, find_features(KERNEL, X), Y, backend, "lifted")


@given(
    st.sampled_from(sorted(LOSSES)),
    st.sampled_from(sorted(RIDGES)),
    st.sampled_from(sorted(set(EXTRAS) - {"equal scores", "limits"})),
    st.sampled_from([0.05, 1.0, 20.0]),
    seeds,
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("kernel", [RBF(1.5), Polynomial(6, 0.1, 1.0), None], ids=str)
def test_random_problems(kernel, loss, ridge, extra, C, seed, intercept):
    random = np.random.default_rng(seed)
    y = np.resize([1.0, -1.0], N)
    if kernel is None:
        rows = features = sp.random_array((N, 150), density=0.1, format="csr", rng=random)
        ridge, step = "sum", "dual descent"
    else:
        rows, step = random.normal(size=(N, 6)), "lifted"
        features = find_features(kernel, rows)
    formulation = Mixed(loss, ridge, extra, C, seed, kernel=kernel, intercept=intercept)
    assert_is_plain_optimum(formulation, rows, features, y, "coordinate", step)


@pytest.mark.parametrize("loss", ["hinge", "ten worst rows", "defined"])
def test_a_reward_that_outweighs_the_loss_does_not_mirror_the_score(loss):
    rewards = np.random.default_rng(3).normal(size=N)
    # The reward pushes two rows in three to their wrong side.
    y = np.sign(rewards) * np.resize([1, 1, -1], N)
    formulation = Mixed(loss, extra="reward", C=0.005, seed=3, intercept=False)
    model = svmkit.fit(formulation, np.eye(N), y)
    assert y @ model.w < 0
    assert_allclose(model.w, model.values["w"])


@svmkit.from_cvxpy
def Limited(X, y, w, b):
    cost = cp.sum_squares(w) / 2 + cp.norm1(w) / 10 + cp.sum(cp.pos(1 - margins(X, y, w, b)))
    return cp.Problem(cp.Minimize(cost), [w >= -0.05, w[:20] <= 0.1, cp.sum(w) == 1])


@pytest.mark.parametrize(("backend", "step"), [("auto", "dual descent"), ("clarabel", "dual")])
def test_wide_rows_take_any_linear_constraint_on_w(backend, step, monkeypatch):
    monkeypatch.setattr(f"{PLANNER}.FEWEST_CELLS", 0)
    monkeypatch.setattr(f"{PLANNER}.MOST_REDUCED_FEATURES", 250)
    rows = np.random.default_rng(0).normal(size=(N, 260)) / 8
    model = svmkit.fit(Limited(), rows, Y, backend)
    expected = Limited.function(rows, Y, cp.Variable(260), cp.Variable()).solve(cp.CLARABEL)
    assert step in model.route
    assert model.objective == pytest.approx(expected, rel=AGREE)
    assert model.w.sum() == pytest.approx(1, abs=1e-8)
    assert model.w.min() >= -0.05 - 1e-9


@svmkit.from_cvxpy(task="regression")
def TwinSVR(X, y, w, b):
    v, c = cp.Variable(X.shape[1], name="v"), cp.Variable(name="c")
    r, t = y - 0.1 - X @ w - b, y + 0.1 - X @ v - c
    cost = sum(map(cp.sum_squares, (w, v, r, t))) / 2 + cp.sum(cp.pos(-r) + cp.pos(t))
    return cp.Problem(cp.Minimize(cost + cp.sum_squares(w - v))), rules.Linear((w + v) / 2, b + c)


@svmkit.from_cvxpy(task="one-class")
def Sphere(X, y, w, b):
    level = cp.Variable(name="level")
    squared_radius = level + cp.sum_squares(w)
    outside = cp.pos((X**2).sum(axis=1) - 2 * X @ w - level)
    problem = cp.Problem(cp.Minimize(squared_radius + cp.sum(outside) / 10))
    return problem, rules.Ball(w, cp.sqrt(squared_radius))


@svmkit.from_cvxpy(task="multiclass")
def AllAgainstZero(X, y, w, b):
    f, others = X @ w + cp.outer(np.ones(len(y)), b), y[:, None] != np.arange(w.shape[1])
    cost = cp.sum_squares(w) / 2 + cp.sum(cp.multiply(others, cp.pos(f + 0.5)))
    return cp.Problem(cp.Minimize(cost), [cp.sum(w, axis=1) == 0, cp.sum(b) == 0]), rules.Linear(
        w, b
    )


@svmkit.from_cvxpy(points="between")
def Universum(X, y, w, b, between=None):
    cost = cp.sum(cp.pos(1 - margins(X, y, w, b))) + cp.sum(cp.abs(between @ w + b))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cost))


@svmkit.from_cvxpy
def Mirrored(X, y, w, b):
    cost = cp.sum(cp.pos(1 - cp.multiply(y, 2 * b - X @ w)))
    return cp.Problem(cp.Maximize(3 - cp.sum_squares(w) / 2 - cost))


@svmkit.from_cvxpy
def ByMultiplier(X, y, w, b):
    floor = margins(X, y, w, b)[:3] >= 1.5
    cost = cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - margins(X, y, w, b)))
    problem = cp.Problem(cp.Minimize(cost), [floor])
    return problem, rules.Linear(w, lambda: floor.dual_value.sum())


CLASSES = np.arange(N) % 3
WAYS = [
    (TwinSVR(), X[:, 0] ** 2, None),
    (Sphere(), None, None),
    (AllAgainstZero(), CLASSES, None),
    (Universum(NEW / 2), Y, None),
    (Universum(), Y, {"between": X[::-1] / 2}),
    (Mirrored(), Y, None),
    (ByMultiplier(), Y, None),
    (F.Ordinal(), CLASSES, None),
    (F.CrammerSinger(), CLASSES, None),
    (F.WestonWatkins(intercept=False), CLASSES, None),
    (F.TwinSVM(ridge=0.1), CLASSES, None),
    (F.SVMPlus(), Y, {"privileged": X[:, :2] ** 2}),
]


@pytest.mark.parametrize("kernel", [KERNEL, Polynomial(5, 0.2, 1.0)], ids=str)
@pytest.mark.parametrize(("formulation", "y", "side"), WAYS, ids=lambda each: type(each).__name__)
def test_the_model_is_that_of_the_factor(formulation, y, side, kernel):
    formulation = replace(formulation, kernel=kernel)
    lifted, factored = (svmkit.fit(formulation, X, y, b, side=side) for b in ("coordinate", "auto"))
    assert (lifted.route[0], factored.route[0]) == ("lifted", "factored")
    assert lifted.objective == pytest.approx(factored.objective, rel=AGREE)
    assert lifted.values.keys() == factored.values.keys()
    opened = pickle.loads(pickle.dumps(lifted.function))
    assert_allclose(opened(NEW), factored.function(NEW), atol=2e-3)
    assert_allclose(lifted.decision_function(NEW), factored.decision_function(NEW), atol=5e-3)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("formulation", "y", "side"), WAYS[-5:], ids=lambda e: type(e).__name__)
def test_the_built_in_forms_take_wide_rows(formulation, y, side, form):
    rows = np.random.default_rng(1).normal(size=(N, 60)).clip(0)
    weight = np.arange(N) % 4
    lifted, whole = (
        svmkit.fit(formulation, form(rows), y, backend, side=side, sample_weight=weight)
        for backend in ("coordinate", "clarabel")
    )
    assert lifted.route == ("lifted", "dual descent")
    assert lifted.objective == pytest.approx(whole.objective, rel=AGREE)
    assert_allclose(lifted.function.w, whole.function.w, atol=2e-3)
    assert_allclose(lifted.slack, whole.slack, atol=5e-3)


def hinged(penalty, weigh=lambda X: 1.0, rule=None):
    @svmkit.from_cvxpy
    def NearMiss(X, y, w, b):
        loss = cp.sum(cp.multiply(weigh(X), cp.pos(1 - margins(X, y, w, b))))
        problem = cp.Problem(cp.Minimize(penalty(X, w) + loss))
        return problem if rule is None else (problem, rule(X, w, b))

    return NearMiss(kernel=KERNEL)


def ridge(X, w):
    return cp.sum_squares(w)


def weigh_by_nearness(X):
    return 1 + (X @ np.ravel(X.mean(axis=0))) ** 2


NEAR_MISSES = {
    "it has cones": hinged(lambda X, w: cp.norm(w)),
    "not a multiple of ‖w‖²": hinged(
        lambda X, w: ridge(X, w) + cp.quad_form(w, X.T @ X, assume_PSD=True)
    ),
    "no cost in ‖w‖²": hinged(lambda X, w: cp.sum_squares(X @ w)),
    "depend on the distances": hinged(ridge, weigh_by_nearness),
    "each read many rows": hinged(
        lambda X, w: ridge(X, w) + cp.sum_squares((np.eye(X.shape[0]) - 0.01) @ X @ w)
    ),
    "on a SciPy sparse array": hinged(
        ridge, lambda X: np.linalg.norm(np.asarray(X, float), axis=1)
    ),
}


@pytest.mark.usefixtures("_always_dual")
@pytest.mark.parametrize("reason", NEAR_MISSES)
def test_a_near_miss_keeps_its_factor_and_says_why(reason, monkeypatch):
    formulation = NEAR_MISSES[reason]
    assert reason in " ".join(str(svmkit.plan(formulation, X, Y)).split())
    model, L = svmkit.fit(formulation, X, Y), find_features(KERNEL, X)
    expected = type(formulation).function(L, Y, cp.Variable(N), cp.Variable()).solve(cp.CLARABEL)
    assert model.route[0] == "factored"
    assert model.objective == pytest.approx(expected, rel=1e-5)
    monkeypatch.setattr("svmkit.fitting.planner.kernel.MOST_FACTORED_ROWS", 20)
    with pytest.raises(svmkit.TooLargeError, match=f"{reason}.*Nystroem"):
        svmkit.fit(formulation, X, Y)


@pytest.mark.usefixtures("_always_dual")
def test_a_rule_that_reads_more_than_scores_keeps_the_factor():
    def by_mean(X, w, b):
        return rules.Linear(w, b + (X.mean(axis=0) ** 2).sum())

    model, plain = (svmkit.fit(hinged(ridge, rule=rule), X, Y) for rule in (by_mean, None))
    assert (model.route[0], plain.route[0]) == ("factored", "lifted")
    shift = model.decision_function(NEW) - plain.decision_function(NEW)
    assert_allclose(shift, KERNEL(X, X).mean(), atol=1e-4)


@pytest.mark.usefixtures("_always_dual")
def test_an_infeasible_problem_is_still_proved_so(monkeypatch):
    @svmkit.from_cvxpy
    def Torn(X, y, w, b):
        cost = cp.sum_squares(w) + cp.sum(cp.pos(1 - margins(X, y, w, b)))
        return cp.Problem(cp.Minimize(cost), [X[:2] @ w >= 1, cp.sum(X[:2] @ w) <= 0])

    with pytest.raises(svmkit.DataError, match=r"infeasible.*constraint 0.*constraint 1"):
        svmkit.fit(Torn(kernel=KERNEL), X, Y)
    monkeypatch.setattr("svmkit.fitting.planner.kernel.MOST_FACTORED_ROWS", 20)
    with pytest.raises(svmkit.NotCertifiedError, match="fewer rows can show"):
        svmkit.fit(Torn(kernel=KERNEL), X, Y)


def test_wide_rows_may_lie_far_from_zero():
    rows = np.random.default_rng(0).normal(size=(N, 60))
    near, far = (svmkit.fit(Mixed("reject"), rows + at, Y, "coordinate") for at in (0, 1e4))
    assert far.objective == pytest.approx(near.objective, rel=AGREE)
    assert far.attempts[0].iterations < 2 * near.attempts[0].iterations


def test_the_dual_takes_over_at_its_threshold():
    rows, y = blobs(151, 5)
    plans = [svmkit.plan(Mixed(kernel=KERNEL), rows[:n], y[:n]) for n in (150, 151)]
    assert [plan.routes[0][0] for plan in plans] == ["factored", "lifted"]
    assert ("factored",) in plans[1].routes


def test_a_precomputed_matrix_gives_the_same_model():
    formulation = Mixed(extra="pairs", kernel=KERNEL)
    model = svmkit.fit(replace(formulation, kernel="precomputed"), KERNEL(X, X), Y, "coordinate")
    expected = svmkit.fit(formulation, X, Y).decision_function(NEW)
    assert_allclose(model.decision_function(KERNEL(NEW, X)), expected, atol=1e-4)


def test_sweeps_keep_a_short_equality_and_leave_a_long_one_to_the_penalty():
    """The first is an intercept's, and the second that of t in |mean score| ≤ t ≤ limit."""
    E = sp.block_diag([np.ones((N, 1)), np.ones((3, 1))], format="csr")
    assert choose_tied(E, np.ones(2), takes_long=False).tolist() == [False, True]


@pytest.mark.parametrize("needs_all_rows", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_limit_on_distances_that_few_rows_pass_keeps_the_factor(seed, needs_all_rows):
    rows, y = blobs(300, 3, seed=seed)
    rows[7] += 30
    costs = np.ones(len(y)) if needs_all_rows else 1.0

    def weigh(X):
        centre = X.mean(axis=0)
        return costs * np.where((X * X).sum(axis=1) - 2 * X @ centre + centre @ centre > 1.2, 0, 1)

    formulation = replace(hinged(ridge, weigh), kernel=RBF(0.05))
    assert (weigh(find_features(formulation.kernel, rows)) == 0).sum() == 1
    assert "depend on the distances" in " ".join(str(svmkit.plan(formulation, rows, y)).split())


@pytest.mark.usefixtures("_always_dual")
@pytest.mark.parametrize("row", [0, 1])
def test_a_rule_outside_the_solutions_span_keeps_the_factor(row):
    def add_row(X, w, b):
        return rules.Linear(w + X[[row]].sum(axis=0), b)

    model, plain = (svmkit.fit(hinged(ridge, rule=rule), X, Y) for rule in (add_row, None))
    shift = model.decision_function(NEW) - plain.decision_function(NEW)
    assert_allclose(shift, KERNEL(NEW, X[[row]]).ravel(), atol=1e-4)


@pytest.mark.parametrize("origin", [0.0, 0.1])
def test_wide_rows_with_words_of_their_own_under_a_shifted_ridge(origin):
    @svmkit.from_cvxpy
    def Adaptive(X, y, w, b):
        ridge = cp.sum_squares(w - origin) + b**2
        return cp.Problem(cp.Minimize(ridge + 0.1 * cp.sum(cp.pos(1 - margins(X, y, w, b)))))

    rows = np.hstack([X, 0.1 * np.eye(N)])
    model = svmkit.fit(Adaptive(), sp.csr_array(rows), Y, "coordinate")
    expected = Adaptive.function(rows, Y, cp.Variable(N + 3), cp.Variable()).solve(cp.CLARABEL)
    assert model.route == ("dual descent",)
    assert model.objective == pytest.approx(expected, rel=AGREE)
