"""A program costs little more than its solve, as counted in calls and factorisations."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import svmkit
from svmkit.benchmarks import gallery
from svmkit.benchmarks.tools.plain_cvxpy import solve_plainly
from svmkit.conic.cost import estimate_seconds
from svmkit.fitting.planner.program import factor_kernel
from svmkit.kernels import RBF, Nystroem
from svmkit.kernels.matrix.factors import Spectrum
from svmkit.kernels.matrix.gram import Gram
from svmkit.solvers.adjusting import program as adjusting
from svmkit.solvers.refinement import kkt, refining
from tests.support import close

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(250, 10))
TARGETS = X[:, 0] + np.sin(2 * X[:, 1]) + RANDOM.normal(size=250) / 2
SIGNS = np.sign(TARGETS)


@svmkit.from_cvxpy
def Huberised(X, y, w, b, ridge=0.5, length=1.0):
    loss = cp.sum(cp.huber(cp.pos(1 - cp.multiply(y, X @ w + b)), 0.5))
    # The second use of the scores keeps this from being a penalty plus a loss.
    return cp.Problem(cp.Minimize(ridge * cp.sum_squares(w) + loss), [cp.mean(X @ w) <= length])


@pytest.fixture
def factorisations(monkeypatch):
    """The system of each that refinement or the repair of multipliers has made."""
    systems, factor = [], kkt.NewtonSystem.factor

    def count(system, *arguments):
        systems.append(system)
        return factor(system, *arguments)

    monkeypatch.setattr(kkt.NewtonSystem, "factor", count)
    return systems


@pytest.mark.parametrize("name", [name for name, _ in gallery.list_names() if "rbf" in name])
def test_a_kernel_takes_one_call_and_about_as_many_factorisations(name, factorisations):
    task = dict(gallery.list_names())[name].task
    y = {"regression": TARGETS, "one-class": np.ones(len(X))}.get(task, SIGNS)
    model = svmkit.fit(gallery.make_formulation(name), X, y)
    (attempt,) = model.attempts
    assert len(factorisations) <= attempt.iterations + 4
    expected = solve_plainly(gallery.make_formulation(name), X, y, None, {})
    assert model.objective == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_a_degenerate_loss_is_refined_no_longer_than_it_was_solved(factorisations, monkeypatch):
    monkeypatch.setattr("svmkit.fitting.planner.program.MOST_UNLIFTED_ROWS", len(X))
    model = svmkit.fit(Huberised(kernel=RBF(0.1)), X, SIGNS, "qpsolvers")
    (attempt,) = model.attempts
    assert 0 < len(factorisations) <= attempt.iterations + 4
    assert all(len(system.border) and not system.is_dense for system in factorisations)
    assert model.certificate.residual is None


def test_refinement_runs_in_full_if_its_first_steps_do_not_suffice(monkeypatch):
    monkeypatch.setattr(refining, "_allow_steps", lambda *_: 1)
    rough = svmkit.backends.Clarabel(max_iter=6)
    model = svmkit.fit(gallery.make_formulation("gallery Fair rbf"), X, SIGNS, rough)
    (attempt,) = model.attempts
    assert attempt.refined_error < 1e-9 < 1e-6 < attempt.error


def test_a_point_on_many_cones_that_falls_short_is_refined_and_not_solved_again():
    formulation = gallery.make_formulation("gallery PowerDWD")
    assert svmkit.fit(formulation, X, SIGNS).route == ()
    model = svmkit.fit(formulation, X, SIGNS, tol=1e-11)
    assert (model.route, len(model.attempts)) == (("refined",), 1)


def test_rows_whose_features_are_all_faint_do_not_stall_power_cones(factorisations):
    random = np.random.default_rng(1)
    rows = random.standard_t(2, size=(1500, 6))
    y = np.sign(rows[:, 0] + random.normal(size=len(rows)))
    formulation = replace(
        gallery.make_formulation("gallery PowerDWD"), kernel=Nystroem(RBF(0.1), 20)
    )
    model = svmkit.fit(formulation, rows, y, reduce=False)
    (attempt,) = model.attempts
    assert (attempt.native, model.route) == ("Solved", ("nystroem",))
    assert attempt.iterations < 35
    assert len(factorisations) <= 3


def test_a_bound_on_a_flat_optimum_takes_few_factorisations(factorisations):
    """With two classes only the difference of their weights is fixed."""
    rows, y = svmkit.datasets.correlated(500, 10, seed=5)
    model = svmkit.fit(gallery.make_formulation("gallery Multinomial"), rows, y)
    assert model.certificate.rests_on == "duality bound"
    assert len(factorisations) <= 4


def test_a_large_dense_cone_is_refined_on_two_factorisations(factorisations):
    rows = np.random.default_rng(1).normal(size=(400, 10))
    formulation = gallery.make_formulation("gallery MinimaxProbability rbf")
    model = svmkit.fit(formulation, rows, np.sign(rows[:, 0]))
    assert model.certificate.gap < 1e-10
    assert len(factorisations) <= 2


@pytest.mark.parametrize(
    ("at_once", "few"), [(kkt._SOLVED_AT_ONCE, 0), (5000, 0), (kkt._SOLVED_AT_ONCE, 1e9)]
)
def test_a_border_changes_no_step(at_once, few, monkeypatch):
    monkeypatch.setattr(kkt, "_SOLVED_AT_ONCE", at_once)
    monkeypatch.setattr(kkt, "_FEW_OPERATIONS", few)
    problem = Huberised().build(np.random.default_rng(1).normal(size=(100, 50)), SIGNS[:100])
    system, random = kkt.NewtonSystem(problem), np.random.default_rng(2)
    assert len(system.border) == 51
    assert system.is_dense == bool(few)
    h, rhs = random.random((2, problem.n_variables))
    weights = random.random(len(problem.b)) * (random.random(len(problem.b)) < 0.7)
    A = problem.A.toarray()
    M = problem.P.toarray() + np.diag(h) + A.T * weights @ A
    assert_allclose(M @ system.factor(h, weights, [])(rhs), rhs, atol=1e-9)


def test_a_loss_of_several_variables_is_not_worth_a_child_process():
    rows = np.random.default_rng(1).normal(size=(800, 10))
    assert estimate_seconds(Huberised().build(rows, np.sign(rows[:, 0]))) < 0.1


def test_a_kernels_factor_is_nearly_triangular():
    gram = Gram(RBF(0.1), X, X, is_balanced=False)
    L = factor_kernel(Spectrum(gram))
    assert np.count_nonzero(L) < 0.6 * L.size
    assert_allclose(L @ L.T, gram.matrix(), atol=1e-12)


@pytest.mark.parametrize(("n", "is_reduced"), [(500, False), (2000, True)])
def test_a_small_problem_with_a_norm_is_solved_in_one_call(n, is_reduced):
    rows = np.random.default_rng(1).normal(size=(n, 10))
    y = np.sign(rows[:, 0] + np.sin(5 * rows[:, 1]))
    model = svmkit.fit(gallery.make_formulation("gallery FusedLasso"), rows, y)
    assert ("reduced" in model.route) == (len(model.attempts) > 1) == is_reduced


LOSSES = {
    "tube": lambda r: cp.sum(cp.pos(cp.abs(r) - 0.1)),
    "huber": lambda r: cp.sum(cp.huber(r)),
    "free tube": lambda r: (
        50 * (width := cp.Variable(nonneg=True)) + cp.sum(cp.pos(cp.abs(r) - width))
    ),
}


@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize("far", [[1e9], [-1e12], [1e7, -1e9, 1e11]], ids=str)
@pytest.mark.parametrize("loss", LOSSES)
def test_far_targets_take_one_call_and_give_the_model_of_nearer_ones(loss, far, kernel):
    @svmkit.from_cvxpy(task="regression")
    def Robust(X, y, w, b):
        cost = cp.sum_squares(w) / 2 + LOSSES[loss](X @ w + b - y)
        return cp.Problem(cp.Minimize(cost), [cp.mean(X @ w) <= 1])

    def fit(first):
        return svmkit.fit(Robust(kernel=kernel), X[:100], np.r_[first, TARGETS[len(far) : 100]])

    model, near = fit(far), fit(50 * np.sign(far))
    assert len(model.attempts) == 1
    assert np.ptp(model.predict(X) - near.predict(X)) < 1e-6


def test_a_far_target_under_a_squared_loss_scales_the_model():
    twin = gallery.make_formulation("gallery TwinSVR")
    far, further = (svmkit.fit(twin, X[:100], np.r_[t, TARGETS[1:100]]) for t in (1e9, 1e12))
    assert len(far.attempts) + len(further.attempts) <= 4
    assert further.objective == close(1e6 * far.objective)


@svmkit.from_cvxpy(task="regression")
def Interpolating(X, y, w, b):
    r = y - X @ w - b
    return cp.Problem(cp.Minimize(cp.sum_squares(r) + cp.sum(cp.pos(r)) + cp.square(b)))


def test_an_optimum_of_zero_is_reached_in_a_few_steps(factorisations):
    model = svmkit.fit(Interpolating(kernel=RBF(0.1)), X, TARGETS)
    assert (len(model.attempts), len(factorisations) <= 3) == (1, True)
    assert_allclose(model.predict(X), TARGETS, atol=1e-9)


def test_an_interpolation_that_rounding_spoils_is_refused_without_tightening(monkeypatch):
    monkeypatch.setattr(adjusting, "_choose_width", lambda *_: pytest.fail("It was tightened."))
    with pytest.raises(svmkit.NotCertifiedError, match="a sum of kernel values"):
        svmkit.fit(Interpolating(kernel=RBF(0.005)), X, TARGETS)


def test_no_ray_is_sought_for_an_answer_that_is_certified(monkeypatch):
    class Modest(svmkit.backends.Clarabel):
        def run(self, problem, settings, deadline):
            found = super().run(problem, settings, deadline)
            return replace(found, status=svmkit.Status.INACCURATE)

    @svmkit.from_cvxpy(task="multiclass")
    def Softmax(X, y, w, b):
        f = X @ w + cp.outer(np.ones(len(y)), b)
        loss = cp.sum(cp.log_sum_exp(f, axis=1) - f[np.arange(len(y)), y])
        return cp.Problem(cp.Minimize(cp.sum(cp.abs(w)) + loss), [cp.sum(b) == 0])

    monkeypatch.setattr("svmkit.solvers.conic.solve.find_ray", lambda *_: pytest.fail("sought"))
    random, y = np.random.default_rng(1), np.arange(500) % 3
    X = random.normal(size=(500, 5)) + random.normal(size=(3, 5))[y]
    assert svmkit.fit(Softmax(), X, y, Modest()).certificate.passed
