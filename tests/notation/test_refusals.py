"""What cannot be fitted is refused, in the terms in which it was written."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import sqrtm
from sklearn.neighbors import kneighbors_graph

import svmkit
from svmkit import DataError, UnsupportedProblemError, rules
from svmkit.kernels import Polynomial
from tests.notation.forms import Costly, Joint, Soft, Thickest, hinge
from tests.support import Tampered, blobs, close

X, y = blobs()


def fit(state, **options):
    """`state(X, y, w, b, loss)` gives a cost or a problem, with or without a rule."""

    @svmkit.from_cvxpy
    def Mine(X, y, w, b):
        result = state(X, y, w, b, cp.sum(hinge(X, y, w, b)))
        return cp.Problem(cp.Minimize(result)) if isinstance(result, cp.Expression) else result

    return svmkit.fit(Mine(**options), X, y)


def subject_to(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


def with_own_intercept(X, y, w, b, loss):
    return cp.sum_squares(w) + cp.sum(hinge(X, y, w, -cp.Variable(name="rho")))


FAULTS = {
    r"In Mine: The objective is not convex.*w @ w is neither": lambda X, y, w, b, loss: (
        w @ w + loss
    ),
    "Constraint 1 is not convex.*is convex, which Inequality": lambda X, y, w, b, loss: subject_to(
        loss, w <= 5, cp.norm(w) >= 1
    ),
    "never uses w": lambda X, y, w, b, loss: cp.sum(hinge(X, y, cp.Variable(3), b)),
    "Two variables are named 'b'": lambda X, y, w, b, loss: cp.sum(
        hinge(X, y, w, cp.Variable(name="b"))
    ),
    "its own variable 'rho' acts as an intercept": with_own_intercept,
    r"infeasible.*constraint 0, 1.0 <= w; constraint 2, Sum": lambda X, y, w, b, loss: subject_to(
        loss, w >= 1, b <= 9, cp.sum(w) <= 1
    ),
    "unbounded.*'gain'": lambda X, y, w, b, loss: loss - cp.Variable(name="gain"),
    "must return a cvxpy.Problem": lambda X, y, w, b, loss: None,
    "NaN": lambda X, y, w, b, loss: loss + np.full(3, np.nan) @ w,
    "'price' has no value": lambda X, y, w, b, loss: loss + cp.Parameter(name="price"),
    "w must have a row for each of the 3 features": lambda X, y, w, b, loss: (
        subject_to(loss),
        rules.Linear(w[:2], b),
    ),
    "must give one score for each row": lambda X, y, w, b, loss: (
        subject_to(loss),
        rules.Thresholds(w, [0.0, 1.0]),
    ),
    "w must have a column for each class": lambda X, y, w, b, loss: (
        subject_to(loss),
        rules.NearestPlane(w, b),
    ),
    "Q must have a row and a column": lambda X, y, w, b, loss: (
        subject_to(loss),
        rules.Quadratic([1, 1, 1], w),
    ),
    "constants hold NaN": lambda X, y, w, b, loss: loss + np.nan * cp.norm(w),
    "holds a variable that is not in the problem": lambda X, y, w, b, loss: (
        subject_to(loss),
        rules.Linear(w, cp.Variable()),
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with pytest.raises(DataError, match=message):
        fit(FAULTS[message])


def test_an_intercept_of_ones_own_is_refused_wherever_it_hides():
    with pytest.raises(DataError, match="in the place of -rho"):
        fit(with_own_intercept, intercept=False)
    with pytest.raises(DataError, match="in the place of pair"):
        fit(lambda X, y, w, b, loss: cp.sum(hinge(X, y, w, cp.Variable(2, name="pair")[1])))

    @svmkit.from_cvxpy(task="multiclass")
    def Shadowing(X, y, w, b):
        return Joint.function(X, y, w, cp.Variable(3, name="offsets"))

    with pytest.raises(DataError, match="'offsets' acts as an intercept"):
        svmkit.fit(Shadowing(), X, np.arange(40) % 3)


def test_a_level_is_no_intercept():
    assert svmkit.fit(Thickest(intercept=False), *blobs(separable=True)).b == 0


def test_a_parameter_that_side_data_would_override_is_refused():
    with pytest.raises(DataError, match="cost is given twice"):
        svmkit.fit(Costly(cost=np.ones(40)), X, y, side={"cost": np.ones(40)})


@pytest.mark.parametrize("name", ["radious", "Radius", "radii"])
def test_misspelt_side_data_is_not_replaced_by_a_default(name):
    @svmkit.from_cvxpy
    def Robust(X, y, w, b, radius=0.0):
        loss = cp.pos(1 - cp.multiply(y, X @ w + b) + radius * cp.norm(w))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + cp.sum(loss)))

    with pytest.raises(DataError, match=f"{name!r}.*'radius' would keep its default"):
        svmkit.fit(Robust(), X, y, side={name: np.ones(40)})
    for_another = svmkit.fit(Robust(), X, y, side={"group": np.ones(40)})
    assert for_another.objective == close(svmkit.fit(Robust(), X, y).objective)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("offset", [1e11, -1e13])
def test_a_feature_that_rounding_would_hide_is_named(offset, form):
    far, side = X + np.array([0, offset, 0]), {"cost": np.ones(40)}
    with pytest.raises(DataError, match=r"Feature 1, .*scale="):
        svmkit.fit(Costly(), form(far), y, side=side)
    scaled = [svmkit.fit(Costly(), each, y, side=side, scale="standard") for each in (far, X)]
    assert scaled[0].objective == close(scaled[1].objective, 1e-2)


def test_a_constant_feature_with_rounding_in_it_is_fitted():
    ones = np.where(y > 0, 0.1 + 0.2, 0.3)
    assert svmkit.fit(Costly(), np.c_[X, ones], y, side={"cost": np.ones(40)}).certificate.passed


def test_overlapping_classes_are_proved_inseparable():
    with pytest.raises(svmkit.NotSeparableError, match="constraint 0") as caught:
        fit(lambda X, y, w, b, loss: subject_to(cp.norm(w), cp.multiply(y, X @ w + b) >= 1))
    assert caught.value.weights @ (y[:, None] * X) == pytest.approx(0, abs=1e-9)


def test_weights_that_it_cannot_take_are_refused():
    with pytest.raises(DataError, match="takes no sample_weight"):
        svmkit.fit(Costly(cost=np.ones(40)), X, y, class_weight={1: 2.0})


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, y, w: None, "must begin with X, y, w, b"),
        (lambda X, y, w, C=1: None, "must begin with X, y, w, b"),
        (lambda X, y, b, w: None, "must begin with X, y, w, b"),
        (lambda X, y, w, b, **more: None, "must name each of its parameters"),
        (lambda X, y, w, b, kernel=None: None, "parameter named 'kernel'"),
        ("regression", "Pass task by name"),
    ],
)
def test_a_function_with_other_arguments_is_refused(function, message):
    with pytest.raises(DataError, match=message):
        svmkit.from_cvxpy(function)


DOT = Polynomial(degree=1, gamma=1.0)


def with_shared_part(X, y, w, b, loss):
    u, v = cp.Variable(w.shape), cp.Variable(w.shape)
    return subject_to(loss + cp.sum_squares(u) + cp.norm(v), w == u + v)


MEANINGFUL = {
    "a sum of squares": lambda X, y, w, b, loss: loss + cp.sum(0.5 * cp.square(w)),
    "a power of the norm": lambda X, y, w, b, loss: loss + cp.norm(w) ** 3,
    "a cone": lambda X, y, w, b, loss: subject_to(loss, cp.SOC(cp.Constant(0.5), w)),
    "w on the left": lambda X, y, w, b, loss: loss + cp.norm(w) + cp.norm1(w @ X.T) / 9,
    "a covariance": lambda X, y, w, b, loss: loss + cp.quad_form(w, X.T @ X + np.eye(X.shape[1])),
    "its root": lambda X, y, w, b, loss: loss + cp.norm(sqrtm(X.T @ X + np.eye(X.shape[1])) @ w),
    "the distance to a row": lambda X, y, w, b, loss: loss + cp.norm(w - X[0]),
    "squares one by one": lambda X, y, w, b, loss: loss + sum(each**2 for each in w),
    "an indicator": lambda X, y, w, b, loss: loss + cp.transforms.indicator([cp.norm(w) <= 1]),
    "other vectors of weights": with_shared_part,
}


@pytest.mark.parametrize("name", MEANINGFUL)
def test_a_kernel_is_taken_where_no_rotation_matters(name):
    assert fit(MEANINGFUL[name], kernel=DOT).objective == close(fit(MEANINGFUL[name]).objective)


MEANINGLESS = {
    r"the term norm1\(w\) of its objective": lambda X, y, w, b, loss: loss + cp.norm1(w),
    r"constraint 0, norm_inf\(w\)": lambda X, y, w, b, loss: subject_to(
        loss + cp.norm(w), cp.norm_inf(w) <= 1e6
    ),
    r"quad_over_lin\(w\[1:": lambda X, y, w, b, loss: (
        (cp.sum_squares(w[1:]) + 1e9 * cp.sum_squares(X @ w + b - y)) / 2
    ),
    "Give its random numbers a seed": lambda X, y, w, b, loss: (
        loss + cp.norm(w) * np.random.default_rng().uniform(1, 2)
    ),
    "the term abs": lambda X, y, w, b, loss: loss + cp.norm(w) + cp.pos(cp.sum(cp.abs(w)) - 1e6),
    "the term [Hh]uber": lambda X, y, w, b, loss: loss + cp.sum(cp.huber(w, 1e6)),
    "constraint 0, 0.0 <= w": lambda X, y, w, b, loss: subject_to(loss + cp.norm(w), w >= 0),
    r"constraint 0, w\[0\] == 0": lambda X, y, w, b, loss: subject_to(loss + cp.norm(w), w[0] == 0),
    "of its objective changes": lambda X, y, w, b, loss: loss / X.shape[1] + cp.norm(w),
    r"the term PnormApprox|the term Pnorm": lambda X, y, w, b, loss: loss + cp.norm(w - 1),
    "the term quad_over_lin": lambda X, y, w, b, loss: (
        loss + cp.sum_squares(cp.multiply(X.std(axis=0), w))
    ),
    r"cannot be stated on a kernel's features.*points=": lambda X, y, w, b, loss: (
        loss + cp.norm(np.ones((2, 3)) @ w)
    ),
    "reads the features of a row directly": lambda X, y, w, b, loss: (
        subject_to(loss + cp.norm(w)),
        lambda rows: rows[:, 0],
    ),
    "the b of its decision rule": lambda X, y, w, b, loss: (
        subject_to(loss + cp.norm(w)),
        rules.Linear(w, w[0]),
    ),
}


@pytest.mark.parametrize("message", MEANINGLESS)
def test_a_kernel_is_refused_where_a_rotation_matters(message):
    assert fit(MEANINGLESS[message]).certificate.passed
    with pytest.raises(UnsupportedProblemError, match=message):
        fit(MEANINGLESS[message], kernel=DOT)


def test_a_graph_of_neighbours_with_tied_distances_takes_a_kernel():
    @svmkit.from_cvxpy
    def Smooth(X, y, w, b):
        edges = kneighbors_graph(X, 5).tocoo()
        roughness = cp.sum_squares((X[edges.row] - X[edges.col]) @ w)
        return subject_to(cp.sum_squares(w) + cp.sum(hinge(X, y, w, b)) + roughness / 100)

    assert svmkit.fit(Smooth(kernel="rbf"), X.round(), y).score(X.round(), y) > 0.7


def test_a_ball_is_refused_with_a_precomputed_matrix():
    @svmkit.from_cvxpy(task="one-class")
    def Enclosing(X, y, w, b):
        radius = cp.max(cp.norm(X - w[None], axis=1))
        return cp.Problem(cp.Minimize(radius)), rules.Ball(w, radius)

    assert (svmkit.fit(Enclosing(kernel="rbf"), X).predict(X) == 1).all()
    with pytest.raises(UnsupportedProblemError, match=r"needs k\(x, x\)"):
        svmkit.fit(Enclosing(kernel="precomputed"), X @ X.T)


def test_a_rule_of_ones_own_predicts_but_is_not_saved(tmp_path):
    model = fit(
        lambda X, y, w, b, loss: (subject_to(loss), lambda rows: np.tanh(rows @ w.value + b.value))
    )
    assert model.decision_function(X) == pytest.approx(np.tanh(X @ model.w + model.b))
    with pytest.raises(DataError, match="holds no code"):
        model.save(tmp_path / "model.svm")
    assert not list(tmp_path.iterdir())


def test_a_rule_that_divides_by_zero_is_refused_without_a_warning():
    @svmkit.from_cvxpy
    def Vanishing(X, y, w, b):
        problem = cp.Problem(cp.Minimize(cp.norm1(w)), [w >= 0, w <= 0])
        return problem, svmkit.rules.Linear(w / cp.norm(w))

    with pytest.raises(svmkit.DataError, match="the rule's w holds NaN"):
        svmkit.fit(Vanishing(), [[0.0], [1.0]], [0, 1])


def test_a_solver_that_misses_is_not_blamed_on_the_penalty():
    def spoil(result):
        return replace(result, x=np.random.default_rng(0).normal(size=len(result.x)))

    with pytest.raises(svmkit.NotCertifiedError) as caught:
        svmkit.fit(Soft(kernel=svmkit.kernels.RBF(1e-3)), X, y, Tampered(spoil), raw=True)
    assert "‖w‖" not in str(caught.value)
