"""BLAS is held to one thread from any thread, and work stops when its caller has left."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
from joblib import parallel_config
from joblib.parallel import ThreadingBackend
from threadpoolctl import threadpool_info, threadpool_limits

from svmkit.base.deadline import CancelScope, Deadline, OutOfTime, check_deadline
from svmkit.base.parallel import blas
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.parallel.jobs import run_jobs
from svmkit.base.parallel.threads import thread_map

# Only a test that fails waits so long.
FOREVER = 20


def count_threads():
    """The most, since a solver may bring a BLAS that was built without threads."""
    return max(info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas")


@pytest.fixture(autouse=True)
def two_blas_threads():
    with threadpool_limits(2, "blas"):
        yield


@pytest.fixture
def other():
    """Calls a function on another thread, which is the same each time."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def count_inside():
    with single_blas_thread():
        return count_threads()


def test_blas_is_held_from_any_thread(other):
    assert count_inside() == other(count_inside) == count_inside() == 1
    assert count_threads() == 2


def test_the_last_of_overlapping_callers_restores_blas(other):
    later = single_blas_thread()
    with single_blas_thread():
        other(later.__enter__)
    assert other(count_threads) == 1
    other(later.__exit__, None, None, None)
    assert count_threads() == 2


def test_the_users_own_limits_still_count_on_another_thread(other):
    def count_limited():
        with threadpool_limits(1, "blas"):
            return count_threads()

    count_inside()
    assert other(count_limited) == 1


class ByThread(threading.local):
    """A library with a setting for each thread."""

    num_threads = 3

    def get_num_threads(self):
        return self.num_threads

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_setting_for_each_thread_is_held_and_restored_on_each(other, monkeypatch):
    library, later = ByThread(), single_blas_thread()
    libraries = blas._sort_by_scope([library])
    monkeypatch.setattr(blas, "_find_libraries", lambda: libraries)
    with single_blas_thread():
        other(later.__enter__)
        assert library.num_threads == other(library.get_num_threads) == 1
        assert set(thread_map(lambda _: library.num_threads, range(4))) == {1}
    assert (library.num_threads, other(library.get_num_threads)) == (3, 1)
    other(later.__exit__, None, None, None)
    assert other(library.get_num_threads) == 3


@pytest.mark.parametrize("has_serial_blas", [False, True])
def test_a_blas_that_cannot_be_seen_counts_as_having_every_core(has_serial_blas, monkeypatch):
    serial = ByThread()
    serial.num_threads, serial.threading_layer = 1, "disabled"
    seen = SimpleNamespace(lib_controllers=has_serial_blas * [serial])
    monkeypatch.setattr(blas.ThreadpoolController, "select", lambda *_, **__: seen)
    monkeypatch.setattr(blas, "_find_libraries", blas._find_libraries.__wrapped__)
    monkeypatch.setattr(blas, "_count_usable_cores", lambda: 5)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    together = threading.Barrier(5, timeout=FOREVER)
    assert sorted(thread_map(lambda _: together.wait(), range(5))) == [0, 1, 2, 3, 4]
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "3")
    with single_blas_thread() as width:
        assert width == 3


class ListingBackend(ThreadingBackend):
    """As joblib's multiprocessing backend does, it gives all its results at once."""

    supports_return_generator = False


@pytest.mark.parametrize("backend", [ThreadingBackend, ListingBackend])
@pytest.mark.parametrize("count", [0, 5])
def test_each_job_comes_back_once_with_its_number(backend, count):
    jobs = [partial(pow, 2, k) for k in range(count)]
    expected = [(k, 2**k) for k in range(count)]
    with parallel_config(backend(nesting_level=0)):
        assert list(run_jobs(iter(jobs), 2, in_order=True)) == expected
        assert sorted(run_jobs(iter(jobs), 2)) == expected


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize(
    "run",
    [
        partial(thread_map, lambda job: job()),
        partial(run_jobs, n_jobs=2, in_order=True),
        partial(run_jobs, n_jobs=2),
    ],
)
def test_jobs_under_way_meet_their_deadline_once_the_caller_has_left(run, error):
    began, stopped, left = threading.Event(), threading.Event(), threading.Event()

    def fail():
        began.wait(FOREVER)
        raise error

    def work():
        deadline = Deadline()
        began.set()
        left.wait(FOREVER)
        if deadline.passed:
            stopped.set()

    with parallel_config("threading"), pytest.raises(error):
        list(run([fail, work]))
    left.set()
    assert stopped.wait(FOREVER)
    assert not Deadline().passed


def test_a_cancelled_scope_ends_those_within_it_and_their_long_calls():
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt), CancelScope() as outer:  # noqa: PT012
            inner = outer.run(CancelScope)
            call = pool.submit(inner.run, call_stoppably, 10.0, time.sleep, FOREVER)
            time.sleep(0.05)
            raise KeyboardInterrupt
        assert isinstance(call.exception(), OutOfTime)
    with pytest.raises(OutOfTime):
        inner.run(check_deadline)
