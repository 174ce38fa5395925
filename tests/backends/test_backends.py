"""Choosing a backend, and what a backend may do to the process around it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import svmkit
from svmkit.backends import CVXOPT, CVXPY, OSQP, Clarabel, Deadline, QPSolvers
from svmkit.formulations import SlackLP, SoftMargin
from tests.support import (
    BACKENDS,
    FIVE,
    blobs,
    blobs_for,
    each_backend,
    run_python,
)


def test_the_five_backends_are_enrolled():
    assert set(BACKENDS) >= {"clarabel", "cvxopt", "cvxpy", "osqp", "qpsolvers"}


def test_auto_says_which_backend_solved():
    assert svmkit.fit(SoftMargin(), *blobs()).backend == "coordinate"
    assert svmkit.fit(SlackLP(), *blobs()).backend in BACKENDS


@pytest.mark.parametrize(
    ("backend", "valid"), [("gurobi", "osqp"), ("cvxpy:nope", "scs"), ("qpsolvers:nope", "piqp")]
)
def test_an_unknown_backend_lists_the_valid_ones(backend, valid):
    with pytest.raises(svmkit.DataError, match=valid):
        svmkit.fit(SoftMargin(), *blobs(), backend=backend)


@pytest.mark.parametrize("kind", [CVXOPT, CVXPY, OSQP, Clarabel, QPSolvers])
def test_an_unknown_option_lists_the_valid_ones(kind):
    with pytest.raises(svmkit.DataError, match=r"'iterations'.*max_?iter"):
        kind(iterations=5)


def test_a_small_fit_loads_none_of_the_solvers():
    fit = "svmkit.fit(svmkit.formulations.SoftMargin(kernel='rbf'), [[0], [1], [3]], [0, 1, 2])"
    out, _ = run_python(f"import sys, svmkit; {fit}; print(*sys.modules)")
    loaded = {name for name in out.split() if name.startswith("svmkit.solvers.")}
    assert loaded == {"svmkit.solvers.interface", "svmkit.solvers.step"}


def test_importing_svmkit_loads_nothing_heavy():
    out, _ = run_python("import sys, svmkit; print(*sys.modules)")
    solvers = {"clarabel", "cvxopt", "cvxpy", "highspy", "osqp", "piqp", "qpsolvers", "scs"}
    others = {"dask", "matplotlib", "numba", "pandas", "scipy.optimize", "sklearn"}
    assert not set(out.split()) & (solvers | others)


@each_backend
def test_a_backend_calls_its_own_library_silently_and_changes_no_global(backend):
    code = """
        import signal, sys, warnings
        import cvxopt.solvers, numpy as np, svmkit, threadpoolctl
        from svmkit.formulations import standard_formulations

        def state():
            pools = {p["filepath"]: p["num_threads"] for p in threadpoolctl.threadpool_info()}
            return (
                dict(cvxopt.solvers.options), np.geterr(), np.random.get_state()[1].tolist(),
                signal.getsignal(signal.SIGINT), sys.stdout, sys.stderr,
                *(pools[name] for name in libraries),
            )

        backend = sys.argv[1]
        libraries = [pool["filepath"] for pool in threadpoolctl.threadpool_info()]
        cvxopt.solvers.options["maxiters"] = 77
        before = state()
        svmkit.solve(svmkit.Problem.qp([[1]], [1], G=[[1]], h=[9]), backend)
        svmkit.solve(svmkit.Problem.qp(None, [1], G=[[1]], h=[np.inf]), backend)
        for formulation in standard_formulations():
            for y in ([0, 0, 1, 1], [0, 1, 0, 1]):
                try:
                    svmkit.fit(formulation, [[0], [2], [6], [9]], y, backend)
                except svmkit.NotSeparableError:
                    pass
        assert state() == before
        assert backend in sys.modules
        assert backend == "cvxpy" or "cvxpy" not in sys.modules
    """
    assert run_python(code, backend) == ("", "")


def test_fits_from_several_threads_match_serial_ones(capfd):
    jobs = [
        (formulation, *blobs_for(formulation, n=80), backend)
        for formulation in FIVE
        for backend in [*BACKENDS, "cvxpy:cvxopt"]
    ]
    serial = [svmkit.fit(*job) for job in jobs]
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda job: svmkit.fit(*job), jobs))
    for first, second in zip(serial, threaded, strict=True):
        assert_array_equal([*first.w, first.b], [*second.w, second.b])
    assert capfd.readouterr() == ("", "")


def state_tall(n, form):
    """A few variables in n rows, which have a slack each unless the form is "filled"."""
    builder, G = svmkit.ProblemBuilder(), np.random.default_rng(0).normal(size=(n, 4))
    builder.quadratic_cost(builder.variable("w", 4), 1.0)
    builder.linear_cost("w", np.ones(4))
    if form == "filled":
        builder.at_most("rows", {"w": G}, np.ones(n))
    else:
        builder.linear_cost(builder.variable("slack", n, lb=0), np.ones(n))
        builder.at_most("rows", {"w": G, "slack": -1.0}, np.ones(n))
    return builder.build()


def test_cvxopt_expects_long_sparse_columns_to_be_slow():
    sparse, filled = state_tall(20_000, "slacks"), state_tall(20_000, "filled")
    assert CVXOPT().seconds(sparse) > 10 > 1 > Clarabel().seconds(sparse)
    assert CVXOPT().seconds(filled) == Clarabel().seconds(filled)


@pytest.mark.parametrize("form", ["filled", "slacks"])
@pytest.mark.parametrize("n", [500, 1300])
def test_cvxopt_solves_tall_problems(n, form):
    problem = state_tall(n, form)
    found = CVXOPT().run(problem, CVXOPT.ladder[0], Deadline())
    assert found.status == svmkit.Status.OPTIMAL
    assert found.x == pytest.approx(svmkit.solve(problem, "clarabel").x, abs=1e-4)


@pytest.mark.parametrize("rung", CVXOPT.ladder)
def test_cvxopt_stops_between_iterations(rung):
    found = CVXOPT().run(state_tall(1300, "slacks"), rung, Deadline(1e-9))
    assert (found.status, found.x) == (svmkit.Status.LIMIT, None)
