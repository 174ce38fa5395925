"""Holding BLAS to one thread, from any thread.

Most matrices in a fit are small, and threaded BLAS on those is slower than one thread, far slower
when the machine is busy. It also makes sums depend on the number of cores.

A library has either one setting for the process, as the OpenBLAS of NumPy's wheels does, or one for
each thread, as MKL and OpenMP builds do.
"""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import LibController, ThreadpoolController

from svmkit.base.parallel.forking import make_fork_safe_lock

# How users, and joblib in its workers, limit Apple's Accelerate and most other libraries.
_LIMITING_VARIABLES = ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")

_Counts = list[tuple[LibController, int]]


class _Libraries(NamedTuple):
    shared: list[LibController]
    by_thread: list[LibController]


_lock = make_fork_safe_lock()
_users = 0
_saved: _Counts = []
_width = 1


@contextmanager
def single_blas_thread() -> Iterator[int]:
    """Gives the number of threads that BLAS had. The last of overlapping callers restores it.

    If threadpoolctl sees no BLAS with threads, as with Apple's Accelerate, it gives that of cores.
    """
    global _users, _saved, _width
    with _lock:
        libraries = _find_libraries()
        own = _hold(libraries.by_thread)
        if _users == 0:
            _saved = _hold(libraries.shared)
            _width = max((count for _, count in _saved + own), default=0) or _count_cores()
        _users += 1
    try:
        yield _width
    finally:
        with _lock:
            _users -= 1
            for library, count in own + (_saved if _users == 0 else []):
                _set_threads(library, count)


def hold_own_blas() -> None:
    """For a thread of svmkit's own, which runs only while its caller holds the shared settings."""
    _hold(_find_libraries().by_thread)


def _count_cores() -> int:
    """Those that this process may use, within any limit that the environment sets for BLAS."""
    limits = (os.environ.get(name, "") for name in _LIMITING_VARIABLES)
    return min(
        [_count_usable_cores(), *(int(each) for each in limits if each.isdecimal() and int(each))]
    )


@cache
def _count_usable_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def _hold(libraries: Iterable[LibController]) -> _Counts:
    counts = [(library, library.num_threads) for library in libraries]
    for library, _ in counts:
        _set_threads(library, 1)
    return counts


def _set_threads(library: LibController, count: int) -> None:
    """From 3.8, threadpoolctl lets only the first thread that set OpenBLAS's count change it.

    So that claim is cleared before, for this call to count, and after, for the user's own to.
    """
    clear_claim = getattr(library, "clear_controlling_thread", lambda force: None)
    clear_claim(force=True)
    library.set_num_threads(count)
    clear_claim(force=True)


@cache
def _find_libraries() -> _Libraries:
    """A solver may bring a BLAS that was built without threads, whose count of 1 says nothing."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return _sort_by_scope(
        each for each in found if getattr(each, "threading_layer", "") != "disabled"
    )


def _sort_by_scope(controllers: Iterable[LibController]) -> _Libraries:
    """The scope depends on the build and on threadpoolctl's version, so it is tried out."""
    libraries = _Libraries([], [])
    with ThreadPoolExecutor(1) as other:
        for library in controllers:
            own, before = library.num_threads, other.submit(library.get_num_threads).result()
            _set_threads(library, 2 if before == 1 else 1)
            is_shared = other.submit(library.get_num_threads).result() != before
            _set_threads(library, own)
            (libraries.shared if is_shared else libraries.by_thread).append(library)
    return libraries
