"""The solvers that cvxpy and qpsolvers reach by name."""

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import Problem, Status
from svmkit.backends import CVXPY, Auto, Deadline, QPSolvers, builtin_names, get_backend
from svmkit.cli.commands.backends import backends
from svmkit.formulations import Dual, SoftMargin
from tests.backends.agreement.problems import FAMILIES
from tests.backends.names import ALL_NAMED, FURTHER_SOLVERS
from tests.support import BACKENDS, FIVE, assert_same_model, blobs, blobs_for, each

DEFINITE = Problem.qp([[2.0, 1], [1, 2]], [-4, -5], G=[[1, 1]], h=[9])
NEED_DEFINITE = ["qpsolvers:ecos", "qpsolvers:quadprog"]


@pytest.mark.parametrize("name", ALL_NAMED)
@each(FIVE)
def test_a_named_solver_fits(formulation, name):
    X, y = blobs_for(formulation)
    model = svmkit.fit(formulation, X, y, name)
    assert model.backend == name
    assert_same_model(model, svmkit.fit(formulation, X, y), X)


@pytest.mark.parametrize("name", [*BACKENDS, *ALL_NAMED])
def test_a_solver_works_silently_at_its_own_defaults(name, capfd):
    result = get_backend(name).run(DEFINITE, {}, Deadline())
    assert result.status == Status.OPTIMAL
    # OSQP's default tolerance of 1e-3 is the loosest, and the gradient's terms reach 5.
    assert result.x == pytest.approx([1, 2], abs=6e-3)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["cvxpy:cvxopt", "cvxpy:ecos"])
def test_a_numerically_singular_cost_becomes_a_cone(name):
    backend = get_backend(name)
    for seed in range(8):
        problem = Dual(SoftMargin(kernel="rbf")).build(*blobs(60, 1, seed))
        result = backend.run(problem, {}, Deadline())
        assert problem.objective(result.x) == pytest.approx(svmkit.solve(problem).objective, 1e-6)


@pytest.mark.parametrize("name", NEED_DEFINITE)
def test_without_a_ridge_a_singular_cost_is_refused_and_the_remedy_works(name):
    backend, problem = get_backend(name), SoftMargin().build(*blobs())
    with pytest.raises(svmkit.UnsupportedProblemError, match=r"positive definite P.*ridge=1e-7"):
        backend.run(problem, {}, Deadline())
    backend = QPSolvers(backend.solver, ridge=1e-7)
    result = backend.run(problem, backend.settings, Deadline())
    assert result.status == Status.OPTIMAL
    assert problem.objective(result.x) == pytest.approx(svmkit.solve(problem).objective, 1e-6)


def test_a_point_that_only_the_ridge_holds_is_not_optimal():
    unbounded = Problem.qp(None, [-1.0], lb=0)
    result = QPSolvers("quadprog").run(unbounded, {"ridge": 1e-7}, Deadline())
    assert result.status == Status.INACCURATE


@pytest.mark.parametrize("ridge", [-1.0, np.nan, "small"])
def test_a_bad_ridge_is_refused(ridge):
    with pytest.raises(svmkit.DataError, match="ridge"):
        QPSolvers("quadprog", ridge=ridge)


@pytest.mark.parametrize("solver", ["daqp", "proxqp"])
def test_a_setting_that_cvxpy_would_drop_is_refused(solver):
    with pytest.raises(svmkit.DataError, match="time_limit"):
        CVXPY(solver, time_limit=1.0)


@pytest.mark.parametrize("name", [name for name in ALL_NAMED if get_backend(name).is_dense])
def test_a_dense_solver_refuses_a_problem_that_fits_only_as_sparse(name):
    n = 200_000
    problem = Problem.qp(sp.eye_array(n, format="csr"), np.ones(n), lb=0)
    with pytest.raises(svmkit.TooLargeError, match=name):
        svmkit.solve(problem, name)


def test_a_solver_that_returns_no_multipliers_still_gives_its_point():
    problem = Problem.qp(None, [-3, -5], G=[[1, 1], [1, 3]], h=[4, 6], lb=0)
    result = CVXPY("glpk_mi").run(problem, {}, Deadline())
    assert result.z is None
    assert result.x == pytest.approx([3, 1])


def test_the_second_rung_of_piqp_closes_the_gap_as_far_as_the_residuals():
    backend = QPSolvers()
    tight = backend.rungs()[1]
    for seed in range(20):
        problem = FAMILIES["l1-soft-margin"](seed).problem
        result = backend.run(problem, tight, Deadline())
        allowed = tight["eps_abs"] + tight["eps_rel"] * problem.objective(result.x)
        assert result.z @ (problem.b - problem.A @ result.x) <= allowed


@pytest.mark.parametrize("name", NEED_DEFINITE)
def test_a_raw_fit_gives_the_true_reason(name):
    with pytest.raises(svmkit.UnsupportedProblemError, match="positive definite P"):
        svmkit.fit(SoftMargin(), *blobs(), name, raw=True)


def test_further_solvers_change_no_default():
    assert builtin_names() == ["clarabel", "cvxopt", "cvxpy", "osqp", "qpsolvers"]
    assert (CVXPY().solver, QPSolvers().solver) == ("clarabel", "piqp")
    assert [backend.name for backend in Auto().order(DEFINITE)] == [
        "qpsolvers",
        "clarabel",
        "cvxopt",
    ]


def test_the_command_lists_each_with_what_it_takes(capsys):
    backends()
    lines = filter(None, map(str.split, capsys.readouterr().out.splitlines()))
    rows = {name: " ".join(cells) for name, *cells in lines}
    assert set(FURTHER_SOLVERS) <= set(rows)
    assert rows["cvxpy:ecos"] == "yes yes yes yes no no"
    assert rows["cvxpy:glpk"] == "yes no no no no no"
    assert rows["qpsolvers:quadprog"] == "yes yes bridged no no no dense, ridge"
