"""Memory caps, the child process for long calls, and joblib's backends."""

import errno
import os
import re
import shutil
import sys
import time
from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_iris

import svmkit
from svmkit.base import memory
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.memory import require_memory
from svmkit.base.parallel import child_process
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.parallel.threads import thread_map
from svmkit.formulations import L1SoftMargin, SoftMargin
from tests.support import blobs, close, run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals")
LONG = 1e3


@on_linux
def test_a_job_beyond_either_process_limit_is_refused():
    code = """
        import resource, numpy as np, psutil, svmkit
        from svmkit.formulations import SoftMargin

        X, y = np.ones((500_000, 44), np.int8), np.arange(500_000) % 2
        for limit in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            soft, hard = resource.getrlimit(limit)
            resource.setrlimit(limit, (psutil.Process().memory_info().vms + 10**9, hard))
            try:
                svmkit.fit(SoftMargin(), X, y, reduce=False)
            except svmkit.TooLargeError as error:
                print(error)
            resource.setrlimit(limit, (soft, hard))
    """
    out, _ = run_python(code)
    assert out.count("needs about 8.1 GB") == 2
    assert re.findall("under (ulimit -.)", out) == ["ulimit -v", "ulimit -d"]


@pytest.mark.parametrize(
    ("entry", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "2000000000"}),
        ("0::/elsewhere", {"memory.max": "2000000000"}),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": "2000000000"}),
    ],
)
def test_the_limit_follows_the_container(entry, files, tmp_path, monkeypatch):
    for name, content in {**files, "own": entry}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    require_memory(0.9e9, "This", "")
    with pytest.raises(svmkit.TooLargeError, match=r"container.*1\.0 GB"):
        require_memory(1.1e9, "This", "")


def test_an_allocation_that_no_estimate_foresaw_is_too_large_as_well():
    with pytest.raises(svmkit.TooLargeError, match="ran out of memory"):
        svmkit.fit(SoftMargin(kernel=lambda A, B: np.empty(2**50)), *blobs())


def test_under_ulimit_a_library_that_cannot_be_mapped_is_too_large_as_well(monkeypatch):
    def load(A, B):
        raise ImportError("libblas.so: failed to map segment from shared object")

    for has_ulimit, expected in ((True, svmkit.TooLargeError), (False, ImportError)):
        monkeypatch.setattr(memory, "has_ulimit", partial(bool, has_ulimit))
        with pytest.raises(expected):
            svmkit.fit(SoftMargin(kernel=load), *blobs())


def test_only_a_long_call_leaves_the_process():
    assert call_stoppably(0.0, os.getpid) == os.getpid()
    child = call_stoppably(LONG, os.getpid)
    assert child != os.getpid()
    assert call_stoppably(LONG, os.getpid) == child


def test_a_long_call_hands_back_its_exception_or_its_crash():
    with pytest.raises(np.linalg.LinAlgError):
        call_stoppably(LONG, np.linalg.cholesky, -np.eye(2))
    with pytest.raises(ChildProcessError, match="status 3"):
        call_stoppably(LONG, os._exit, 3)
    assert call_stoppably(LONG, abs, -1) == 1


def test_what_python_prints_as_the_child_starts_is_no_reply(tmp_path, monkeypatch):
    noise = "print('Cached ' * 20_000, flush=True); print('no end', end='', flush=True); print()"
    (tmp_path / "sitecustomize.py").write_text(noise)
    monkeypatch.syspath_prepend(tmp_path)
    child_process._close_workers()
    with Deadline(LONG).enforced():
        assert call_stoppably(LONG, bytes.count, bytes(10**6), 0) == 10**6
        assert call_stoppably(LONG, os.getpid) != os.getpid()


@pytest.mark.parametrize("executable", [None, "no such program", shutil.which("false")])
def test_without_a_child_the_call_stays_in_the_process(executable, monkeypatch):
    child_process._close_workers()
    monkeypatch.setattr(sys, "executable", executable)
    assert call_stoppably(LONG, os.getpid) == os.getpid()


def test_a_broken_pipe_as_windows_reports_it_is_a_crash(monkeypatch):
    def fail(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(child_process.pickle, "dump", fail)
    with pytest.raises(ChildProcessError):
        call_stoppably(LONG, abs, -1)


@on_linux
def test_a_forked_child_fits_whatever_the_other_threads_were_doing():
    code = """
        import os, signal, threading, time, warnings, svmkit
        from numba.core.compiler_lock import global_compiler_lock
        from svmkit.backends.base import GLOBAL_STATE
        from svmkit.base.compiled.compiling import compiled
        from svmkit.formulations import SoftMargin

        warnings.simplefilter("ignore", DeprecationWarning)
        (X, y), inside = svmkit.datasets.overlapping(), threading.Barrier(3)
        double = compiled(lambda x: 2 * x)

        def stall(gram):
            with GLOBAL_STATE:
                inside.wait()
                time.sleep(1e3)

        def compile_slowly():
            with global_compiler_lock:
                inside.wait()
                time.sleep(0.1)

        from svmkit.kernels.matrix import factors
        factors.full_factor, spectrum = stall, factors.Spectrum(None)
        threading.Thread(target=lambda: spectrum.full_factor, daemon=True).start()
        threading.Thread(target=compile_slowly).start()
        inside.wait()
        if not os.fork():
            signal.alarm(60)
            factors.full_factor = lambda gram: 1
            model = svmkit.fit(SoftMargin(), X, y, "osqp")
            print(model.certificate.passed, spectrum.full_factor, double(2), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(code)[0] == "True 1 4\n"


def test_the_deadline_ends_a_call_that_would_never_return():
    with pytest.raises(OutOfTime), Deadline(0.01).enforced():
        call_stoppably(LONG, time.sleep, 1e6)


def test_the_deadline_ends_a_pass_that_would_never_finish():
    with pytest.raises(OutOfTime), Deadline(0.01).enforced():
        thread_map(time.sleep, [0.05] * 50_000)


@on_linux
def test_ctrl_c_ends_a_long_call_and_its_process():
    code = """
        import os, signal, threading, time, psutil
        from svmkit.base.parallel.child_process import call_stoppably

        signal.signal(signal.SIGINT, signal.default_int_handler)
        call_stoppably(1e3, abs, 0)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            call_stoppably(1e3, time.sleep, 1e6)
        except KeyboardInterrupt:
            print("children", len(psutil.Process().children()))
    """
    assert run_python(code) == ("children 0\n", "")


def test_auto_gives_the_same_model_from_its_child_process(monkeypatch):
    expected = svmkit.fit(L1SoftMargin(), *blobs())
    monkeypatch.setattr("svmkit.base.parallel.child_process._LONG_SECONDS", 0.0)
    assert svmkit.fit(L1SoftMargin(), *blobs()).objective == close(expected.objective, 1e-12)


def test_auto_abandons_a_solver_call_that_has_no_limit_of_its_own():
    X, y = blobs(128, d=12_625)
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit") as caught:
        svmkit.fit(L1SoftMargin(), X, y, time_limit=1, reduce=False)
    assert caught.value.model is None


# A batch looks at the clock a few times for all its pairs.
@pytest.mark.parametrize(("backend", "limit"), [("clarabel", 200), ("auto", 3)])
def test_a_limit_covers_all_the_pairs_though_each_needs_one_call(backend, limit, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(time, "time", lambda: next(clock))
    X, y = np.eye(30).repeat(2, axis=0), np.arange(60) // 2
    with pytest.raises(svmkit.NotCertifiedError, match="time_limit"):
        svmkit.fit(SoftMargin(), X, y, backend, time_limit=limit)


def test_many_classes_fit_under_each_of_joblibs_backends(tmp_path):
    code = """
        import sys, joblib, numpy as np, svmkit
        from svmkit.formulations import SoftMargin

        X, y = np.load(sys.argv[1]).values()
        for backend in ("multiprocessing", "threading", "loky"):
            with joblib.parallel_config(backend=backend):
                for n_jobs in (None, 2):
                    print(svmkit.fit(SoftMargin(), X, y, n_jobs=n_jobs).objective)
    """
    X, y = load_iris(return_X_y=True)
    np.savez(tmp_path / "iris.npz", X, y)
    out, _ = run_python(code, tmp_path / "iris.npz")
    assert list(map(float, out.split())) == [close(svmkit.fit(SoftMargin(), X, y).objective)] * 6
