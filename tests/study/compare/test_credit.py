"""Each solver is credited with its own work, and with nothing that svmkit did for it."""

import json
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest

import svmkit
from svmkit import formulations as F
from svmkit.backends import OSQP, Clarabel
from svmkit.backends.base import Result
from svmkit.conic.solution import Status
from tests.support import BACKENDS, FIVE, blobs, blobs_for, close, each, each_backend


class Zeros(Clarabel):
    name, status = "zeros", Status.OPTIMAL

    def run(self, problem, settings, deadline):
        x, z = np.zeros(problem.n_variables), np.zeros(len(problem.b))
        return Result(self.status, "all is well", x, z, 0.25, 3)


class ZerosWithoutCones(Zeros):
    kinds = frozenset({"LP", "QP"})


class Recording(Clarabel):
    calls = ()

    def run(self, problem, settings, deadline):
        result = super().run(problem, settings, deadline)
        self.calls += ((problem, settings, result),)
        return result


@dataclass
class BuiltSoftMargin(F.Formulation):
    def build(self, X, y):
        return F.SoftMargin().build(X, y)


def three_classes(n):
    X, y = blobs(n)
    return X, np.where(X[:, 0] > 0.8, 2, y)


def cubic(A, B):
    return (A @ B.T) ** 3


ROUTES = {
    "whole": (F.SoftMargin(), blobs(40), "refined"),
    "no penalty": (F.SlackLP(), blobs(60), "refined"),
    "reduced": (F.SoftMargin(), blobs(900), "reduced"),
    "smooth": (F.Regularized(F.SquaredL2Norm(), F.SquaredHinge()), blobs(500), "reduced"),
    "bridged": (F.GammaSoftMargin(), blobs(60), "bridged"),
    "kernel": (F.SoftMargin(kernel="rbf"), blobs(60), "dual"),
    "hard dual": (F.HardMargin(kernel="rbf"), blobs(30, separable=True), "dual"),
    "low rank": (F.SoftMargin(kernel=cubic), blobs(90, 2), "factored"),
    "monomials": (F.SoftMargin(kernel="poly"), blobs(90, 2), "monomials"),
    "multiclass": (F.SoftMargin(), three_classes(60), "ovo"),
    "as built": (BuiltSoftMargin(), blobs(30), "as built"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_backend_that_returns_zeros_is_rescued_and_counts_in_no_agreement(route):
    formulation, (X, y), step = ROUTES[route]
    table = svmkit.compare(X, y, {"f": formulation}, [ZerosWithoutCones(), "qpsolvers"])
    zeros, sound = table.frame.to_dict("records")
    assert (zeros["status"], sound["status"]) == ("rescued", "optimal")
    assert zeros["solver_gap"] > 0.1 > 1e-6 > sound["solver_gap"]
    assert zeros["solver_status"] == "all is well"
    assert zeros["iterations"] / 3 == zeros["solver_time"] / 0.25 >= 1
    assert table.agreement.loc["f", ["certified", "rescued"]].tolist() == [1, 1]

    model = table.models["f", "zeros"]
    assert {step, "rescued"} <= {*model.route}
    assert model.objective == close(sound["objective"])
    plain = svmkit.fit(formulation, X, y, ZerosWithoutCones())
    assert plain.route == model.route
    if route != "multiclass":
        assert plain.route in svmkit.plan(formulation, X, y, ZerosWithoutCones()).routes


def test_rescued_rows_alone_are_no_agreement():
    table = svmkit.compare(*blobs(), "soft-margin", [Zeros(), ZerosWithoutCones()])
    assert len(table.models) == 2
    assert not table.agreement["agree"].any()
    assert "2 fits: 2 rescued." in str(table)


def test_a_rescued_proof_counts_in_no_agreement():
    table = svmkit.compare(*blobs(), "hard-margin", [Zeros(), "clarabel"])
    assert table.frame["status"].tolist() == ["not separable"] * 2
    assert table.frame["iterations"].gt(0).all()
    assert table.agreement.loc["hard-margin", ["not_separable", "rescued"]].tolist() == [1, 1]


def test_solve_marks_a_rescue():
    problem = svmkit.Problem.qp(np.eye(2), [-2, -2], G=[[1, 1]], h=[2])
    assert svmkit.solve(problem, Zeros()).route == ("refined", "rescued")
    assert "rescued" not in svmkit.solve(problem, "clarabel").route


def test_a_raw_miss_of_the_check_alone_is_explained():
    X = blobs()[0]
    table = svmkit.compare(X - X.mean(axis=0), None, "one-class", "clarabel", raw=True)
    assert "relative to the objective, which is 0" in " ".join(str(table).split())


def test_every_block_of_a_decomposed_dual_counts():
    class OnceOff(Recording):
        def run(self, problem, settings, deadline):
            result = super().run(problem, settings, deadline)
            return replace(result, z=result.z + 1e-3 * (len(self.calls) == 3))

    X, y = blobs(700)
    backend = OnceOff()
    model = svmkit.fit(F.SoftMargin(kernel="rbf"), X, y, backend)
    assert "decomposed" in model.route
    assert 1e-5 < model.solver_gap < 1e-2
    assert model.iterations == sum(result.iterations for *_, result in backend.calls)


@each_backend
@each(FIVE)
@pytest.mark.parametrize("n", [60, 600])
def test_sound_solvers_need_no_rescue_on_ordinary_data(n, formulation, backend):
    model = svmkit.fit(formulation, *blobs_for(formulation, n), backend, audit=True)
    assert "rescued" not in model.route
    assert 0 <= model.solver_gap < 1e-2
    assert model.iterations > 0


@each_backend
def test_an_optimum_of_zero_makes_no_rescue_of_a_sound_solver(backend):
    X = blobs()[0]
    with pytest.warns(svmkit.ZeroWeightsWarning):
        model = svmkit.fit(F.OneClass(), X - X.mean(axis=0), backend=backend, audit=True)
    assert model.objective == 0
    assert model.solver_gap < 1e-3


def test_a_point_marked_as_failed_is_not_used_and_one_at_a_limit_is():
    class Failed(Zeros):
        status = Status.FAILED

    class AtLimit(Zeros):
        status = Status.LIMIT

    table = svmkit.compare(*blobs(), "soft-margin", {"failed": Failed(), "limit": AtLimit()})
    assert table.frame["status"].tolist() == ["not certified", "rescued"]


def test_the_solvers_work_is_saved(tmp_path):
    model = svmkit.fit(F.SoftMargin(), *three_classes(60), Zeros())
    model.save(tmp_path / "model.svm")
    assert svmkit.load(tmp_path / "model.svm").solver_work == model.solver_work
    assert model.iterations == 3 * sum(len(m.attempts) for m in model.models.values())
    assert model.solver_time == 0.25 * model.iterations / 3


@pytest.mark.parametrize("route", ROUTES)
def test_without_refinement_the_solvers_point_must_certify(route):
    formulation, (X, y), _ = ROUTES[route]
    model = svmkit.fit(formulation, X, y, "qpsolvers", refine=False)
    assert model.certificate.passed
    assert "refined" not in model.route
    with pytest.raises(svmkit.NotCertifiedError, match="refine=True") as caught:
        svmkit.fit(formulation, X, y, ZerosWithoutCones(), refine=False)
    assert pickle.loads(pickle.dumps(caught.value)).iterations >= 3


def test_a_decomposed_dual_needs_no_refinement():
    model = svmkit.fit(F.SoftMargin(kernel="rbf"), *blobs(700), "qpsolvers", refine=False)
    assert model.route == ("dual", "decomposed")


@each([F.SoftMargin(), F.GammaSoftMargin(), F.EpsilonSVR(), BuiltSoftMargin()])
def test_raw_is_one_call_on_the_problem_as_stated(formulation):
    X, y = blobs(500)
    X, backend = X + 20, Recording(tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    model = svmkit.fit(formulation, X, y, backend, raw=True)
    ((problem, settings, result),) = backend.calls
    stated = formulation.build(X, y)
    assert (problem.A != stated.A).nnz == 0
    assert (problem.q.tolist(), problem.b.tolist()) == (stated.q.tolist(), stated.b.tolist())
    assert settings == backend.settings
    assert model.w.tolist() == result.x[problem.variable("w").span].tolist()
    assert model.iterations == result.iterations
    assert model.route[-1] == "raw"
    assert model.route in svmkit.plan(formulation, X, y, backend, raw=True).routes


@each([F.SoftMargin(kernel="rbf"), F.GammaSoftMargin(kernel="rbf"), F.Dual(F.SoftMargin())])
def test_raw_kernels_and_duals_take_one_call(formulation):
    X, y = blobs(50)
    model = svmkit.fit(formulation, X, y, "clarabel", raw=True)
    assert len(model.attempts) == 1
    assert model.objective == close(svmkit.fit(formulation, X, y).objective)
    assert model.route in svmkit.plan(formulation, X, y, "clarabel", raw=True).routes


def test_a_raw_miss_is_a_row_with_the_solvers_own_verdict():
    X, y = blobs(60)
    backends = {"short": OSQP(max_iter=5), "clarabel": "clarabel"}
    table = svmkit.compare(
        X, y, ["soft-margin", "gamma-soft-margin", "hard-margin"], backends, raw=True
    )
    miss, exact, cone, _, _, infeasible = table.records()
    assert (miss["status"], miss["iterations"]) == ("not certified", 5)
    assert miss["solver_status"] == "maximum iterations reached"
    assert miss["solver_gap"] == miss["gap"] > 1e-3
    assert miss["objective"] * (1 - miss["gap"]) <= exact["objective"] < miss["objective"]
    assert cone["status"] == "unsupported"
    assert (infeasible["status"], infeasible["solver_status"]) == (
        "not certified",
        "PrimalInfeasible",
    )
    assert max(map(len, str(table).splitlines())) <= 80
    json.dumps(table.records(), allow_nan=False)


@pytest.mark.parametrize("backends", [["osqp"], ["osqp", "clarabel"]])
def test_an_unaided_point_is_shown_with_its_distance_from_the_optimum(backends):
    X, y = svmkit.datasets.overlapping()
    table = svmkit.compare(X, y, [F.SoftMargin(0.95), "hard-margin"], backends, raw=True)
    optimum = svmkit.fit(F.SoftMargin(0.95), X, y, "cvxopt", tol=1e-10).objective
    soft, hard = table.frame[: len(backends)], table.frame[len(backends) :]
    assert soft["status"][0] == "not certified"
    assert np.allclose(soft["distance"], soft["objective"] / optimum - 1, rtol=0, atol=1e-9)
    assert hard["distance"].isna().all()
    assert f" {soft['distance'][0]:.0e} " in repr(table)


def test_raw_excludes_forced_reduction():
    with pytest.raises(svmkit.DataError, match="excludes reduce=True"):
        svmkit.fit(F.SoftMargin(), *blobs(), raw=True, reduce=True)


@pytest.mark.parametrize("backend", sorted({*BACKENDS} - {"osqp"}))
@pytest.mark.parametrize("intercept", [True, False])
def test_an_accurate_point_of_the_slack_lp_has_a_small_certified_gap(intercept, backend):
    X, y = blobs(80)
    formulation = F.SlackLP(intercept=intercept)
    optimum = svmkit.fit(formulation, X, y).objective
    certificate = svmkit.fit(formulation, X, y, backend, raw=True).certificate
    assert optimum * (1 - 1e-6) <= certificate.bound <= optimum * (1 + 1e-12)
