"""`time_limit` and Ctrl-C."""

import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import svmkit
from svmkit import Status
from svmkit.backends import Result, get_backend
from svmkit.formulations import SoftMargin
from svmkit.kernels import RBF
from tests.support import BACKENDS, FIVE, Tampered, blobs, blobs_for, each, each_backend, run_python


@pytest.fixture
def slowed(monkeypatch):
    """Makes each call of a backend take an hour by the clock, and returns the list of its calls."""
    calls, now = [], time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3600 * len(calls))

    def slow_down(backend):
        run = backend.run

        def slow_run(problem, settings, deadline):
            result = run(problem, settings, deadline)
            calls.append(result)
            return result

        backend.run = slow_run
        return calls

    return slow_down


@each_backend
def test_a_time_limit_stops_a_long_fit_with_the_best_model_so_far(backend, slowed, monkeypatch):
    # The grace runs on the real clock, and a busy machine can spend it all on other processes.
    monkeypatch.setattr("svmkit.base.deadline._GRACE", 60.0)
    X, y = blobs(1000, d=10)
    formulation, backend = SoftMargin(kernel=RBF()), get_backend(backend)
    optimum = svmkit.fit(formulation, X, y).objective
    calls = slowed(backend)
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit") as caught:
        svmkit.fit(formulation, X, y, backend, time_limit=600)
    model = caught.value.model
    assert len(calls) == 1
    assert model.certificate.bound < optimum < model.objective
    assert model.predict(X).shape == y.shape


@each(FIVE)
@pytest.mark.parametrize("reduce", [False, True])
def test_no_second_call_starts_after_the_limit(formulation, reduce, slowed):
    failing = Tampered(lambda result: Result(Status.LIMIT, "out of time"))
    calls = slowed(failing)
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit"):
        svmkit.fit(
            formulation, *blobs_for(formulation, 500), failing, time_limit=600, reduce=reduce
        )
    assert len(calls) == 1


def test_solve_reports_a_limit():
    stopped = Tampered(lambda result: replace(result, status=Status.FAILED, x=None))
    solution = svmkit.solve(SoftMargin().build(*blobs()), stopped, time_limit=1e-9)
    assert solution.status == Status.LIMIT


@each_backend
def test_a_generous_limit_changes_nothing(backend):
    limited = svmkit.fit(SoftMargin(), *blobs(), backend, time_limit=600)
    assert np.array_equal(limited.w, svmkit.fit(SoftMargin(), *blobs(), backend).w)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_every_backend_even_after_threaded_fits():
    code = """
        import os, signal, sys, threading
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, svmkit
        from svmkit.backends import CVXPY, OSQP, QPSolvers, get_backend
        from svmkit.formulations import SoftMargin

        # A shell starts background jobs with the signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        random = np.random.default_rng(0)
        X, y = random.normal(size=(300, 10)), np.arange(300) % 2
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda C: svmkit.fit(SoftMargin(C), X, y, "osqp"), [1, 2, 3, 4]))

        # With these settings the signal surely arrives inside OSQP, which swallows it.
        endless = {"eps_abs": 1e-300, "eps_rel": 1e-300, "max_iter": 10**9}
        stuck = [OSQP(**endless), CVXPY("osqp", **endless), QPSolvers("osqp", **endless)]
        for backend in [*map(get_backend, sys.argv[1:]), *stuck]:
            svmkit.fit(SoftMargin(), X, y, backend.name)
            timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
            try:
                timer.start()
                for _ in range(1 if backend.settings else 1000):
                    svmkit.fit(SoftMargin(), X, y, backend, time_limit=60)
            except KeyboardInterrupt:
                print("stopped", backend.name)
            timer.join()
    """
    out, _ = run_python(code, *BACKENDS)
    stopped = [line.split()[1] for line in out.splitlines() if line.startswith("stopped")]
    assert stopped == [*BACKENDS, "osqp", "cvxpy:osqp", "qpsolvers:osqp"]
