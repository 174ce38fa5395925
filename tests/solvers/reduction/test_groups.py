"""Row reduction finds the slacks in a conic problem's matrices, however they were written."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from numpy.testing import assert_allclose

import svmkit
from svmkit.fitting.planner import program
from svmkit.solvers.reduction.groups import find_structure
from svmkit.solvers.reduction.groups.smoothing import smooth_groups
from svmkit.solvers.reduction.groups.terms import Vector
from tests.support import close, each_backend, noisy_plane, seeds

pytestmark = pytest.mark.usefixtures("as_program")

N, D = 700, 4
X, y, _ = noisy_plane("classification", N, D)
SEPARABLE = np.sign(X @ [1, -2, 0.5, 1] + 0.3)


@pytest.fixture(autouse=True)
def reduce_small_problems(monkeypatch):
    monkeypatch.setattr(program, "FEWEST_CONSTRAINED_ENTRIES", 0)


def slack(**attributes):
    return cp.Variable(N, **attributes)


# Each maps w and the margins m = y f(x) to a cost and constraints, and has so many kinks in a row.
LOSSES = {
    "pos": (1, lambda w, m: (cp.sum(cp.pos(1 - m)), [])),
    "a mean": (1, lambda w, m: (100 * cp.mean(cp.maximum(1 - m, 0)), [])),
    "a slack": (1, lambda w, m: (cp.sum(s := slack()), [3 * m + 3 * s >= 3, s >= 0])),
    "costs, some 0": (0.8, lambda w, m: (np.arange(N) % 5 @ cp.pos(1 - m), [])),
    "pinball": (1, lambda w, m: (cp.sum(cp.maximum(1 - m, (m - 1) / 3)), [])),
    "two hinges": (2, lambda w, m: (cp.sum(cp.pos(1 - m) + cp.pos(-m)), [])),
    "a tube": (2, lambda w, m: (cp.sum(cp.pos(cp.abs(1 - m) - 0.2)), [])),
    "squared": (1, lambda w, m: (cp.sum_squares(cp.pos(1 - m)), [])),
    "squares": (1, lambda w, m: (cp.sum(cp.square(cp.pos(1 - m))), [])),
    "a free squared slack": (1, lambda w, m: (cp.sum_squares(s := slack()), [m + s >= 1])),
    "defined margins": (1, lambda w, m: (cp.sum(cp.pos(1 - (r := slack()))), [r == m])),
    "beside least squares": (1, lambda w, m: (cp.sum(cp.pos(1 - m)) + cp.sum_squares(m), [])),
    "nested, with a cone": (
        3,
        lambda w, m: (
            10 * (price := cp.Variable()) + cp.sum(s := slack()),
            [cp.pos(1 - m) <= s, cp.pos(1 + m) - price <= s, cp.norm(w) <= price],
        ),
    ),
    "the worst fifth": (1, lambda w, m: (cp.sum_largest(1 - m, 4 * N // 5), [])),
    "beside hard rows": (2, lambda w, m: (cp.sum(cp.pos(1 - m)), [m >= -1.2])),
    "bounds and an equation": (
        1,
        lambda w, m: (cp.sum(cp.pos(1 - m)) + cp.norm1(w), [w >= -0.1, cp.sum(w) == 1]),
    ),
}


def formulate(name):
    @svmkit.from_cvxpy
    def Mine(X, y, w, b):
        cost, constraints = LOSSES[name][1](w, cp.multiply(y, X @ w + b))
        return cp.Problem(cp.Minimize(cost + cp.sum_squares(w) / 2), constraints)

    return Mine()


def assert_reduced(formulation, X, y, backend="auto", **options):
    model = svmkit.fit(formulation, X, y, backend, **options)
    whole = svmkit.fit(formulation, X, y, "clarabel", reduce=False)
    assert "reduced" in model.route
    assert "reduced" not in whole.route
    assert model.route in svmkit.plan(formulation, X, y, backend, **options).routes
    assert model.objective == close(whole.objective)
    assert model.certificate.bound <= whole.objective + 1e-9 * abs(whole.objective)
    assert_allclose(model.w, whole.w, atol=1e-4)


@pytest.mark.parametrize("name", LOSSES)
def test_the_loss_is_found_and_the_optimum_is_that_of_all_rows(name):
    structure = find_structure(formulate(name).build(X, y))
    assert structure.groups.n == LOSSES[name][0] * N
    assert structure.frame.n_variables <= 2 * D + 3
    assert_reduced(formulate(name), X, y)


@each_backend
def test_each_backend_solves_the_band(backend):
    assert_reduced(formulate("nested, with a cone"), X, y, backend)


def test_without_refinement_the_point_is_the_solvers():
    model = svmkit.fit(formulate("pos"), X, y, "clarabel", refine=False)
    assert model.route == ("reduced",)


@pytest.mark.parametrize(
    "rows",
    [X + 1e4, X * [1e-3, 1, 1e3, 1], X.round(), sp.csr_array(X * (abs(X) > 0.8))],
    ids=["offset", "scales", "ties", "sparse"],
)
def test_awkward_rows(rows):
    assert_reduced(formulate("pos"), rows, y)


def test_rows_with_no_slack_are_reduced_too():
    @svmkit.from_cvxpy
    def Hard(X, y, w, b):
        return cp.Problem(cp.Minimize(cp.norm(w)), [cp.multiply(y, X @ w + b) >= 1])

    assert_reduced(Hard(), X, SEPARABLE)
    with pytest.raises(svmkit.NotSeparableError):
        svmkit.fit(Hard(), X, y)


def test_a_formulation_with_only_build_is_reduced():
    class Built:
        build = staticmethod(svmkit.formulations.SoftMargin().build)

    assert_reduced(Built(), X, y)


def test_slacks_are_found_where_the_weights_outnumber_them():
    X = np.random.default_rng(0).normal(size=(60, 8))
    groups = find_structure(svmkit.formulations.CrammerSinger().build(X, np.arange(60) % 10)).groups
    assert (len(groups.q), groups.d, groups.is_hard.any()) == (60, 90, False)


def test_a_problem_with_nothing_to_reduce_says_so():
    @svmkit.from_cvxpy
    def Smooth(X, y, w, b):
        return cp.Problem(cp.Minimize(cp.sum(cp.logistic(-cp.multiply(y, X @ w + b)))))

    assert not any("reduced" in route for route in svmkit.plan(Smooth(), X, y).routes)


@given(seeds)
def test_the_multipliers_solve_the_smoothed_dual(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 6, size=20)
    group, starts = np.repeat(np.arange(20), sizes), np.cumsum(sizes) - sizes
    u, q, mu = random.random(len(group)), random.random(20) + 0.1, random.random(20) + 0.01
    p = random.random(20) * (random.random(20) < 0.5)
    smoothed, a = smooth_groups(u, group, starts, q, p, mu), np.zeros(len(u))
    a[smoothed.active] = smoothed.a
    assert_allclose(a, np.maximum(u - smoothed.tau[group], 0) / mu[group], atol=1e-12)
    assert_allclose(np.bincount(group, a), q + p * smoothed.tau)


@pytest.mark.parametrize("name", ["nested, with a cone", "squared", "beside hard rows"])
def test_the_derivatives_are_those_of_the_value(name):
    groups, random = find_structure(formulate(name).build(X, y)).groups, np.random.default_rng(0)
    point, step = Vector(random.normal(size=groups.d)), Vector(1e-7 * random.normal(size=groups.d))
    here, there = (groups.differentiate(at, 0.5, 10**6) for at in (point, point.move(step)))
    assert there.value - here.value == close(here.gradient @ step.x, 1e-4)
    assert_allclose(there.gradient - here.gradient, here.hessian @ step.x, 1e-4, 1e-9)
    far = Vector(1e7 * step.x)
    slope = groups.differentiate(point.move(far, 0.3), 0.5, 10**6).gradient @ far.x
    assert groups.slope_along(point, far, 0.5)(0.3) == close(slope, 1e-9)
