"""Integers in problems, files and formulations, against enumeration and published optima."""

import itertools
import os
import signal
from contextlib import suppress
from dataclasses import replace

import cvxpy as cp
import highspy
import numpy as np
import pytest

import svmkit
from svmkit import Problem, ProblemBuilder, Status
from svmkit.backends import CVXPY
from svmkit.base.progress import Progress
from svmkit.formulations import HardMargin, L1SoftMargin, ZeroOne
from svmkit.kernels import Polynomial
from tests.support import close, fit, noisy_plane

pytest.importorskip("pyscipopt")

X, Y, WEIGHT = noisy_plane("classification", n=40, d=4, seed=3)
G, H = np.array([[4.0, 3, 2], [-1, 2, 1]]), np.array([7.5, 3.2])
Q = np.array([-5.0, -4, -3])


def knapsack(P=None, **changes):
    return Problem.qp(P, Q, **{"G": G, "h": H, "lb": 0, "integer": True, "constant": 1.5} | changes)


def enumerate_knapsack(P):
    points = np.array([x for x in itertools.product(range(5), repeat=3) if (G @ x <= H).all()])
    return (points @ Q + np.einsum("ij,jk,ik->i", points, P, points) / 2).min() + 1.5


@pytest.mark.parametrize(
    ("P", "backend", "name"),
    [(0, "auto", "cvxpy:highs"), (0, "cvxpy:scip", "cvxpy:scip"), (1.3, "auto", "cvxpy:scip")],
)
def test_solve_agrees_with_enumeration(P, backend, name):
    solution = svmkit.solve(knapsack(P * np.eye(3)), backend)
    assert (solution.status, solution.backend) == (Status.OPTIMAL, name)
    assert solution.objective == close(enumerate_knapsack(P * np.eye(3)))
    assert solution.bound == close(solution.objective)
    np.testing.assert_array_equal(solution.x, np.rint(solution.x))


def test_tiny_costs_a_maximum_and_a_cone():
    builder = ProblemBuilder("max")
    builder.linear_cost(builder.variable("x", 2, integer=[True, False]), [3e-9, 4e-9])
    builder.norm_at_most("disc", {"x": 1.0}, radius=2.5)
    solution = svmkit.solve(builder.build())
    assert solution.status == Status.OPTIMAL
    assert solution.objective == close(
        1e-9 * max(3 * k + 4 * (6.25 - k * k) ** 0.5 for k in range(3))
    )
    assert "x [2] integer" in repr(solution.problem)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_cvxpy_passes_them_both_ways():
    x, z, t = cp.Variable(3, integer=[(0,), (2,)]), cp.Variable((2, 2), boolean=True), cp.Variable()
    cost = cp.norm1(x - [0.4, 0.4, 1.7]) + cp.sum(cp.abs(z - np.array([[0.2, 3], [0.9, -1]])))
    stated = cp.Problem(cp.Minimize(cost + cp.abs(t - 2)), [cp.FiniteSet(t, [0.5, 2.25])])
    problem = Problem.from_cvxpy(stated)
    for each in (problem, Problem.from_cvxpy(problem.to_cvxpy())):
        assert svmkit.solve(each).objective == close(0.7 + 3.3 + 0.25)


def test_files_mark_them(tmp_path):
    problem = knapsack(integer=[True, False, True])
    problem.write(tmp_path / "knapsack.mps")
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(tmp_path / "knapsack.mps"))
    highs.run()
    assert list(highs.getLp().col_upper_) == [np.inf] * 3
    assert highs.getObjectiveValue() == close(svmkit.solve(problem).objective)
    assert highs.getObjectiveValue() > svmkit.solve(knapsack(integer=False)).objective + 0.1
    problem.write(tmp_path / "knapsack.cbf")
    assert "\nINT\n2\n0\n2\n" in (tmp_path / "knapsack.cbf").read_text()


def test_only_a_ray_proves_that_there_is_no_optimum():
    relaxed = svmkit.solve(knapsack(h=[-1, 0]))
    assert (relaxed.status, relaxed.ray is None) == (Status.INFEASIBLE, False)
    between = svmkit.solve(Problem.qp(None, [1], A=[[2]], b=[1], integer=True))
    assert (between.status, between.ray) == (Status.INFEASIBLE, None)
    assert "no proof" in between.note


@pytest.mark.parametrize(
    ("P", "backend", "message"),
    [
        (None, "clarabel", "clarabel takes no integers, and this LP has 3"),
        (np.eye(3), "cvxpy:highs", "takes integers only in LP problems"),
    ],
)
def test_a_backend_without_integers_refuses(P, backend, message):
    with pytest.raises(svmkit.UnsupportedProblemError, match=message):
        svmkit.solve(knapsack(P), backend)


def test_a_missing_scip_and_a_bad_flag_are_named(monkeypatch):
    with pytest.raises(svmkit.DataError, match="integer takes True or False"):
        knapsack(integer=[0, 2])
    monkeypatch.setattr(CVXPY, "installed", classmethod(lambda _: ["highs"]))
    with pytest.raises(svmkit.UnsupportedProblemError, match=r"extra \[scip\]"):
        svmkit.fit(ZeroOne(), X, Y)


@svmkit.from_cvxpy
def FewFeatures(X, y, w, b, k=2):
    chosen = cp.Variable(X.shape[1], boolean=True, name="chosen")
    cost = cp.norm1(w) + cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    return cp.Problem(cp.Minimize(cost), [cp.abs(w) <= 40 * chosen, cp.sum(chosen) <= k])


@svmkit.from_cvxpy
def Counting(X, y, w, b, M=30.0):
    z = cp.Variable(len(y), boolean=True, name="z")
    margins = cp.multiply(y, X @ w + b) >= 1 - M * z
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(z)), [margins])


def test_cvxpy_notation_agrees_with_enumeration(tmp_path):
    model = svmkit.fit(FewFeatures(), X, Y)
    pairs = itertools.combinations(range(4), 2)
    assert model.objective == close(min(fit(L1SoftMargin(), X[:, j], Y).objective for j in pairs))
    assert (model.certificate.rests_on, model.backend) == ("solver's bound", "cvxpy:highs")
    assert model.values["chosen"].sum() == 2
    assert model.route in svmkit.plan(FewFeatures(), X, Y).routes
    model.save(tmp_path / "model")
    assert svmkit.load(tmp_path / "model").certificate == model.certificate
    frame = svmkit.compare(X, Y, [FewFeatures()], ["auto", "osqp"]).frame
    assert frame["status"].tolist() == ["optimal", "unsupported"]
    assert "solver's word" in frame["note"][0]
    with pytest.raises(svmkit.DataError, match=r"infeasible.*constraint 1"):
        svmkit.fit(FewFeatures(k=-1), X, Y)


def enumerate_errors(X, y, cost, intercept):
    """The best of the hard margins on each subset of the rows, and of the constants."""
    best = min(cost[y > 0].sum(), cost[y < 0].sum()) if intercept else cost.sum()
    for kept in map(np.array, itertools.product([True, False], repeat=len(y))):
        if (errors := cost @ ~kept) < best and len(set(y[kept])) == 2:
            with suppress(svmkit.NotSeparableError):
                hard = svmkit.fit(HardMargin(intercept=intercept), X[kept], y[kept])
                best = min(best, errors + hard.objective)
    return best


@pytest.mark.parametrize(("C", "intercept"), [(0.05, True), (2.0, True), (2.0, False)])
def test_zero_one_agrees_with_enumeration(C, intercept):
    rows, y, weight = X[4:13, :2] + 1, Y[4:13], WEIGHT[4:13]
    model = fit(ZeroOne(C, intercept=intercept), rows, y, sample_weight=weight)
    assert model.objective == close(enumerate_errors(rows, y, C * weight, intercept))
    errors = y * model.decision_function(rows) < 1
    assert model.objective == close(model.w @ model.w / 2 + C * weight @ errors)


@pytest.mark.parametrize("kind", [ZeroOne, Counting])
def test_a_kernel_keeps_the_integers(kind):
    y = np.where(np.arange(220) == 0, -1, 1) * np.resize([1, -1], 220)
    rows = np.random.default_rng(0).uniform(-1, 1, (220, 2)) + np.resize([2, -2], 220)[:, None]
    model = svmkit.fit(kind(kernel=Polynomial(1, 1.0, 0.0)), rows, y)
    assert model.objective == close(1 + svmkit.fit(HardMargin(), rows[1:], y[1:]).objective)
    assert model.certificate.rests_on == "solver's bound"


def test_a_big_m_that_is_too_large_is_named():
    with pytest.raises(svmkit.NotCertifiedError, match=r"big M is too large.*'z'.*by 1e\+12"):
        svmkit.fit(Counting(M=1e12), X, Y)


def test_at_the_time_limit_the_error_has_the_best_model_and_its_gap():
    X, y, _ = noisy_plane("classification", n=150, d=6)
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit") as caught:
        svmkit.fit(ZeroOne(), X, y, time_limit=1)
    model = caught.value.model
    assert 0 <= model.certificate.bound < model.objective
    errors = y * model.decision_function(X) < 1
    assert model.objective == close(model.w @ model.w / 2 + errors.sum())


def test_a_search_shows_its_gap_and_stops_at_ctrl_c(monkeypatch):
    def interrupt(self, text):
        if "gap" in text:
            os.kill(os.getpid(), signal.SIGINT)
            monkeypatch.undo()

    monkeypatch.setattr(Progress, "update", interrupt)
    with pytest.raises(KeyboardInterrupt):
        svmkit.fit(ZeroOne(), *noisy_plane("classification", n=100, d=6)[:2], time_limit=60)


def fit_brooks(folder, number):
    table = np.loadtxt(folder / "zero-one" / f"n60d2ATj{number}", skiprows=2)
    return svmkit.fit(ZeroOne(), table[:, 1:], table[:, 0]).objective


def test_zero_one_reaches_the_optimum_of_a_plain_big_m(data_dir):
    assert fit_brooks(data_dir, 1) == close(11.508856)


@pytest.mark.slow
def test_zero_one_reaches_the_published_mean(data_dir):
    """Santana, Serrano, Schiffer and Vidal (2022), on Brooks's instances."""
    assert np.mean([fit_brooks(data_dir, k) for k in range(5)]) == close(15.419639, 1e-7)


def test_a_narrow_miss_is_searched_again_with_tighter_settings():
    backend = CVXPY("scip")
    backend.integer_ladder = ({"limits/gap": 1e9}, {})
    rough = replace(knapsack(1.3 * np.eye(3)), constant=1e5)
    solution = svmkit.solve(rough, backend, tol=1e-9)
    assert (solution.status, len(solution.attempts)) == (Status.OPTIMAL, 2)


def test_a_long_search_on_highs_goes_on_in_a_child_process(monkeypatch):
    monkeypatch.setattr("svmkit.backends.cvxpy._SHORT_SEARCH", 1e-9)
    assert svmkit.fit(FewFeatures(), X, Y).values["chosen"].sum() == 2
