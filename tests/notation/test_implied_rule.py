"""A function that returns no rule gets the score that its problem holds, or is refused."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import svmkit
from svmkit import DataError, ProblemBuilder, rules
from svmkit import formulations as F
from svmkit.kernels import RBF
from tests.notation.forms import Joint

pytestmark = pytest.mark.usefixtures("both_ways")

LINE, SIDES = np.array([[1.0], [2.0], [4.0], [5.0]]), np.array([-1, -1, 1, 1])
random = np.random.default_rng(0)
X = random.normal(size=(40, 3)) + 5
TARGETS = X @ [1.0, -2.0, 0.5] + 7 + random.normal(size=40)
LABELS = np.where(np.quantile(TARGETS, 0.4) < TARGETS, 1, -1)

# The factors of X @ w and of b.
FACTORS = [(1, -1), (1, 1 / 3), (-1, 1), (2, 1), (-0.5, -3)]


def through_a_variable(score, y):
    f = cp.Variable(len(y))
    return cp.sum(cp.pos(1 - cp.multiply(y, f))), [f == score]


def class_by_class(score, y):
    u, v = cp.Variable((y > 0).sum(), nonneg=True), cp.Variable((y < 0).sum(), nonneg=True)
    return cp.sum(u) + cp.sum(v), [score[y > 0] >= 1 - u, score[y < 0] <= v - 1]


LOSSES = {
    "classification": {
        "hinge": lambda score, y: (cp.sum(cp.pos(1 - cp.multiply(y, score))), []),
        "squares": lambda score, y: (cp.sum_squares(y - score), []),
        "logistic": lambda score, y: (cp.sum(cp.logistic(-cp.multiply(y, score))), []),
        "variable": through_a_variable,
        "by class": class_by_class,
    },
    "regression": {
        "tube": lambda score, y: (cp.sum(cp.pos(cp.abs(y - score) - 0.1)), []),
        "squares": lambda score, y: (cp.sum_squares(y - score), []),
        "norm": lambda score, y: (10 * cp.norm(score - y), []),
    },
    "one-class": {"hinge": lambda score, y: (cp.sum(cp.pos(-score)), [])},
}


def state(task, loss, factors=(1, 1), constant=0.0, **options):
    @svmkit.from_cvxpy(task=task)
    def Scaled(X, y, w, b):
        w, b = factors[0] * w, factors[1] * b
        cost, constraints = LOSSES[task][loss](X @ w + b + constant, y)
        reward = 0.21 * len(y) * b if task == "one-class" else 0
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cost + reward), constraints)

    return Scaled(**options)


def assert_same_scores(model, expected, factor=1.0):
    scores = factor * model.evaluate_functions(X)
    assert_allclose(scores, expected.evaluate_functions(X), atol=2e-3)


@pytest.mark.parametrize("factors", FACTORS, ids=str)
@pytest.mark.parametrize(
    ("task", "loss"), [(task, loss) for task in LOSSES for loss in LOSSES[task]]
)
def test_the_model_is_the_score_in_the_problem(task, loss, factors):
    y = {"classification": LABELS, "regression": TARGETS, "one-class": None}[task]
    model, plain = (svmkit.fit(state(task, loss, each), X, y) for each in (factors, (1, 1)))
    # The level of a margin is the user's to choose, so with classes only the sign is taken.
    assert_same_scores(model, plain, 1.0 if task == "regression" else abs(factors[0]))


@pytest.mark.parametrize("options", [{"kernel": RBF(0.3)}, {"intercept": False}], ids=str)
@pytest.mark.parametrize("loss", ["hinge", "by class", "tube", "squares"])
def test_so_it_is_with_a_kernel_or_without_an_intercept(loss, options):
    task, y = (
        ("regression", TARGETS) if loss in LOSSES["regression"] else ("classification", LABELS)
    )
    model = svmkit.fit(state(task, loss, (-1, 2), **options), X, y)
    assert_same_scores(model, svmkit.fit(state(task, loss, **options), X, y))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("loss", ["hinge", "by class"])
def test_the_textbook_form_with_minus_b(loss, form):
    model = svmkit.fit(state("classification", loss, (1, -1)), form(LINE), SIDES)
    assert_allclose([*model.w, model.b, model.values["b"]], [1, -3, 3], atol=1e-6)


@pytest.mark.parametrize("factors", [(1, 1), (-1, 2)], ids=str)
@pytest.mark.parametrize(
    ("task", "loss"),
    [(task, loss) for task in ("classification", "regression") for loss in LOSSES[task]],
)
def test_a_constant_in_the_score_is_part_of_the_model(task, loss, factors):
    y = TARGETS if task == "regression" else LABELS
    model = svmkit.fit(state(task, loss, factors, constant=50.0), X, y)
    assert_same_scores(model, svmkit.fit(state(task, loss), X, y))


def fit_loss(loss, rows, y, task="classification", **options):
    @svmkit.from_cvxpy(task=task)
    def Mine(X, y, w, b):
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 100 * cp.sum(loss(X, y, w, b))))

    return svmkit.fit(Mine(**options), rows, y)


def by_class(X, y, w, b, constant, margins=(1, 1)):
    above, below = X[y > 0] @ w + b + constant, X[y < 0] @ w + b + constant
    return cp.hstack([cp.pos(margins[0] - above), cp.pos(margins[1] + below)])


def in_parts(X, y, w, b, groups):
    return sum(cp.norm(X[groups == g] @ w + b - y[groups == g]) for g in np.unique(groups))


def tube(score, y, below=0.1, above=0.1):
    return cp.pos(y - score - below) + cp.pos(score - y - above)


# A loss, and the constant in its score.
MARGINS = {
    "by class": (lambda X, y, w, b: by_class(X, y, w, b, 5), 5),
    "by row": (
        lambda X, y, w, b: sum(cp.pos(1 - y[i] * (X[[i]] @ w + b + 5)) for i in range(4)),
        5,
    ),
    "in brackets": (lambda X, y, w, b: cp.pos(1 - cp.multiply(y, X @ w + (b + 5))), 5),
    "uneven": (lambda X, y, w, b: cp.pos(2 + y - cp.multiply(y, X @ w + b)), 0),
    "uneven by class": (lambda X, y, w, b: by_class(X, y, w, b, 0, (3, 1)), 0),
    "uneven, constant": (lambda X, y, w, b: by_class(X, y, w, b, 5, (3, 1)), 5),
    "each its own": (lambda X, y, w, b: cp.pos(np.arange(4) - cp.multiply(y, X @ w + b)), 0),
    "signed rows": (lambda X, y, w, b: cp.pos(1 - sp.diags_array(y) @ X @ w - y * b), 0),
}


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", MARGINS)
def test_a_margin_is_no_constant(name, form):
    loss, constant = MARGINS[name]
    model = fit_loss(loss, form(LINE), SIDES)
    assert model.b - model.values.get("b", 0) == pytest.approx(constant)


# A loss, and the constant in its score.
TUBES = {
    "added mean": (lambda X, y, w, b: (X @ w + b + y.mean() - y) ** 2, TARGETS.mean()),
    "centred": (lambda X, y, w, b: cp.abs(y - y.mean() - X @ w - b), TARGETS.mean()),
    "centred, in parts": (lambda X, y, w, b: in_parts(X, y - 3, w, b, np.arange(40) % 2), 3),
    "by target": (lambda X, y, w, b: in_parts(X, np.ceil(y / 4) + 9, w, b, np.ceil(y / 4)), 0),
    "in brackets": (lambda X, y, w, b: tube(X @ w + np.ones(40) * (b - 5), y), -5),
    "centred tube": (lambda X, y, w, b: tube(X @ w + b, y - 0.05), 0.05),
    "uneven": (lambda X, y, w, b: tube(X @ w + b, y, 0.1, 2), 0),
    "uneven, constant": (lambda X, y, w, b: tube(X @ w + b + 5, y, 0.1, 2), 5),
    "quantile": (lambda X, y, w, b: cp.maximum(9 * (y - X @ w - b), X @ w + b - y), 0),
    "by row": (lambda X, y, w, b: sum(cp.abs(X[i] @ w + b - y[i]) for i in range(40)), 0),
}


@pytest.mark.parametrize("name", TUBES)
def test_a_tube_is_no_constant(name):
    loss, constant = TUBES[name]
    model = fit_loss(loss, X, TARGETS, "regression")
    assert model.b - model.values.get("b", 0) == pytest.approx(constant)


@pytest.mark.parametrize("kernel", [None, RBF(0.3)], ids=str)
def test_targets_that_the_function_standardises_are_predicted_as_given(kernel):
    def inside(X, y, w, b):
        return (X @ w + b - (y - y.mean()) / y.std()) ** 2

    def plain(X, y, w, b):
        return (X @ w + b - y) ** 2

    models = (fit_loss(loss, X, TARGETS, "regression", kernel=kernel) for loss in (inside, plain))
    assert_same_scores(*models)


def test_a_constant_needs_no_b():
    hinge = fit_loss(lambda X, y, w, b: cp.pos(1 - cp.multiply(y, X @ w - 3)), LINE, SIDES)
    centred = fit_loss(lambda X, y, w, b: cp.abs(X @ w - (y - y.mean())), X, TARGETS, "regression")
    assert_allclose([hinge.b, centred.b], [-3, TARGETS.mean()])


def test_each_class_has_its_own_constant():
    @svmkit.from_cvxpy(task="multiclass")
    def Offset(X, y, w, b):
        f = X @ w + cp.outer(np.ones(len(y)), b) + np.array([[5.0, 0, -2]])
        loss = cp.sum(cp.log_sum_exp(f, axis=1) - f[np.arange(len(y)), y])
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + loss), [cp.sum(b) == 0])

    model = svmkit.fit(Offset(), X, np.digitize(TARGETS, np.quantile(TARGETS, [0.3, 0.6])))
    expected = X @ model.values["w"] + model.values["b"] + [5, 0, -2]
    assert_allclose(model.evaluate_functions(X), expected)


def test_margins_all_to_one_side_need_a_rule():
    @svmkit.from_cvxpy
    def Folded(X, y, w, b, has_rule=False):
        sides = [X[y > 0] @ w + b >= -4, X[y < 0] @ w + b <= -6]
        problem = cp.Problem(cp.Minimize(cp.sum_squares(w)), sides)
        return (problem, rules.Linear(w, b + 5)) if has_rule else problem

    with pytest.raises(DataError, match=r"all to one side.*b \+ that constant"):
        svmkit.fit(Folded(), LINE, SIDES)
    assert svmkit.fit(Folded(has_rule=True), LINE, SIDES).b == pytest.approx(-3)


@pytest.mark.parametrize(
    "margins",
    [
        lambda X, y, w, b, c: (y[:, None] * X) @ w + y * b + c * y,
        lambda X, y, w, b, c: (y[:, None] * X) @ w + y * (b + c),
        lambda X, y, w, b, c: cp.multiply(y, X @ w + b) + c * y,
        lambda X, y, w, b, c: cp.multiply(y, np.c_[X, np.ones(len(y))] @ cp.hstack([w, b + c])),
    ],
)
def test_a_constant_times_the_labels_is_an_uneven_margin_or_is_refused(margins):
    def fit(c):
        return fit_loss(lambda *given: cp.pos(1 - margins(*given, c)), LINE, SIDES)

    assert (fit(0.25).predict(LINE) == SIDES).all()
    for c in (5, -5):
        with pytest.raises(DataError, match="all to one side"):
            fit(c)


def test_b_may_be_tied_to_the_intercept_by_an_equation():
    @svmkit.from_cvxpy
    def Tied(X, y, w, b):
        c = cp.Variable()
        loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + c)))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), [c == -b])

    assert svmkit.fit(Tied(), LINE, SIDES).b == pytest.approx(-3)


def test_rows_that_the_function_centres_need_a_rule():
    @svmkit.from_cvxpy
    def Centred(X, y, w, b, has_rule=False):
        loss, _ = LOSSES["classification"]["hinge"]((X - X.mean(axis=0)) @ w + b, y)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss))
        return (problem, rules.Linear(w, b - X.mean(axis=0) @ w)) if has_rule else problem

    with pytest.raises(DataError, match=r"has centred.*scale.*b - X.mean"):
        svmkit.fit(Centred(), X, LABELS)
    for formulation, scale in ((Centred(has_rule=True), None), (Centred(), "standard")):
        model = svmkit.fit(formulation, X, LABELS, scale=scale)
        assert_same_scores(model, svmkit.fit(F.SoftMargin(), X, LABELS, scale=scale))


def test_a_constant_model_keeps_its_side():
    with pytest.warns(svmkit.ZeroWeightsWarning):
        model = svmkit.fit(state("classification", "hinge", (-1, 1)), [[0], [1], [2]], [1, 0, 1])
    assert model.b == pytest.approx(1)


@pytest.mark.parametrize("factors", [(1, -1), (1, np.array([1, -2, 3])), (-1, 1)], ids=str)
def test_each_class_has_its_own_factor(factors):
    @svmkit.from_cvxpy(task="multiclass")
    def Scaled(X, y, w, b):
        return Joint.function(X, y, factors[0] * w, cp.multiply(factors[1], b))

    y = np.digitize(TARGETS, np.quantile(TARGETS, [0.3, 0.6]))
    assert_same_scores(svmkit.fit(Scaled(), X, y), svmkit.fit(Joint(), X, y))


@pytest.mark.parametrize("form", ["plain", "shuffled", "differences"])
def test_all_classes_are_stated_once_if_their_rows_come_in_order(form):
    stated, factors = [], np.array([1, -2, 3])

    @svmkit.from_cvxpy(task="multiclass")
    def Counted(X, y, w, b):
        stated.append(len(y))
        order = np.roll(np.arange(len(y)), form == "shuffled")
        X, y, b = X[order], y[order], cp.multiply(factors, b)
        if form != "differences":
            return Joint.function(X, y, w, b)
        f, own = X @ w + cp.outer(np.ones(len(y)), b), np.eye(3)[y]
        gaps = f - cp.outer(cp.sum(cp.multiply(own, f), axis=1), np.ones(3))
        loss = cp.sum(cp.max(gaps + 1 - own, axis=1))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), [cp.sum(b) == 0])

    y = np.digitize(TARGETS, np.quantile(TARGETS, [0.3, 0.6]))
    assert_same_scores(svmkit.fit(Counted(), X, y), svmkit.fit(Joint(), X, y))
    assert stated.count(len(y)) == (1 if form == "plain" else 2)


@pytest.mark.parametrize(("task", "factor"), [("classification", -1.0), ("regression", -2.0)])
def test_build_follows_the_same_rule(task, factor):
    y = LABELS if task == "classification" else TARGETS

    class Built(F.Formulation):
        def build(self, X, y):
            builder = ProblemBuilder()
            builder.quadratic_cost(builder.variable("w", X.shape[1]), factor**2)
            builder.quadratic_cost(builder.variable("error", len(y)), 2.0)
            builder.equal("fit", {"w": factor * X, builder.variable("b"): 1.0, "error": 1.0}, y)
            return builder.build()

    Built.task = task
    assert_same_scores(svmkit.fit(Built(), X, y), svmkit.fit(state(task, "squares"), X, y))


def test_a_model_that_constraints_force_to_be_wrong_is_not_mirrored():
    @svmkit.from_cvxpy
    def Forced(X, y, w, b):
        return cp.Problem(cp.Minimize(cp.sum_squares(y - X @ w - b)), [w <= -1])

    model = svmkit.fit(Forced(), LINE, SIDES)
    assert_allclose([*model.w, model.b], [-1, 3], atol=1e-6)


def test_a_function_that_counts_on_the_values_of_a_feature_still_fits():
    @svmkit.from_cvxpy
    def ByGroup(X, y, w, b):
        assert set(X[:, 0]) == {0, 1}
        losses = cp.pos(1 - cp.multiply(y, X @ w + b))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(losses)), [cp.abs(b) <= 99])

    rows = np.c_[np.arange(40) % 2, X[:, 1:]]
    assert svmkit.fit(ByGroup(), rows, LABELS).b == pytest.approx(
        svmkit.fit(F.SoftMargin(), rows, LABELS).b, abs=1e-5
    )


RULES = {
    "none": None,
    "too early": lambda w, balance, cap: rules.Linear(w, balance.dual_value),
    "field": lambda w, balance, cap: rules.Linear(w, lambda: balance.dual_value),
    "function": lambda w, balance, cap: lambda rows: rows @ w.value + balance.dual_value,
    "bound": lambda w, balance, cap: rules.Linear(w, lambda: cap.dual_value.sum()),
}


@svmkit.from_cvxpy
def Dual(X, y, w, b, rule="none", intercept=True):
    a = cp.Variable(len(y), nonneg=True)
    balance, cap = y @ a == 0, 2 * a <= 2
    constraints = [w == X.T @ cp.multiply(a, y), cap, *[balance] * intercept]
    problem = cp.Problem(cp.Maximize(cp.sum(a) - cp.sum_squares(w) / 2), constraints)
    return (problem, RULES[rule](w, balance, cap)) if RULES[rule] else problem


@pytest.mark.parametrize("kernel", [None, RBF(0.3)], ids=str)
def test_a_dual_needs_a_rule_or_no_intercept(kernel):
    for rows, y in ((LINE, SIDES), (X, LABELS)):
        with pytest.raises(DataError, match=r"w multiplies no row.*dual_value.*intercept=False"):
            svmkit.fit(Dual(kernel=kernel), rows, y)
    for rule, intercept in (("none", False), ("field", True)):
        options = {"kernel": kernel, "intercept": intercept}
        model = svmkit.fit(Dual(rule=rule, **options), X, LABELS)
        assert_same_scores(model, svmkit.fit(F.SoftMargin(**options), X, LABELS))


def test_a_rule_reads_the_multipliers():
    primal = svmkit.fit(F.SoftMargin(), X, LABELS)
    scores = svmkit.fit(Dual(rule="function"), X, LABELS).decision_function(X)
    assert_allclose(scores, primal.decision_function(X), atol=1e-5)
    assert svmkit.fit(Dual(rule="bound"), X, LABELS).b == pytest.approx(primal.slack.sum() / 2)
    with pytest.raises(DataError, match=r"b is None.*lambda: constraint.dual_value"):
        svmkit.fit(Dual(rule="too early"), X, LABELS)


def test_a_built_dual_must_state_its_intercept():
    class BuiltDual(F.Formulation):
        def build(self, X, y):
            builder = ProblemBuilder()
            builder.quadratic_cost(builder.variable("w", X.shape[1]), 1.0)
            builder.linear_cost(builder.variable("a", len(y), lb=0, ub=1), -1.0)
            builder.equal("weights", {"w": -1.0, "a": X.T * y}, np.zeros(X.shape[1]))
            builder.equal("balance", {"a": y[None]}, [0.0])
            return builder.build()

    with pytest.raises(DataError, match="w multiplies no row"):
        svmkit.fit(BuiltDual(), X, LABELS)


def test_w_meets_rows_in_their_differences_and_through_its_parts():
    @svmkit.from_cvxpy
    def Paired(X, y, w, b):
        u, v = cp.Variable(3, nonneg=True), cp.Variable(3, nonneg=True)
        loss = cp.sum(cp.pos(1 - (X[y > 0][:9] - X[y < 0][:9]) @ (u - v)))
        return cp.Problem(cp.Minimize(cp.sum(u + v) + loss), [w == u - v])

    assert svmkit.fit(Paired(), X, LABELS).b == 0
