"""How svmkit uses the cores: one BLAS thread, and its own threads over blocks of rows.

Most matrices in a fit are small, and threaded BLAS on those is slower than one thread, far slower
when the machine is busy. It also makes sums depend on the number of cores.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import chain
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import LibController, ThreadpoolController

from svmkit.base.deadline import OutOfTime, patience

T = TypeVar("T")
U = TypeVar("U")

# Short tasks go to a thread up to so many at a time, while that leaves enough runs to share evenly.
_LONGEST_RUN, _FEWEST_RUNS = 4, 12

_lock = threading.Lock()
_users = 0
_saved: list[tuple[LibController, int]] = []
_width = 1
_is_in_pool: ContextVar[bool] = ContextVar("is in the pool", default=False)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int, width: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(width, thread_name_prefix="svmkit")


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread; the last of overlapping callers restores the setting."""
    global _users, _saved, _width
    with _lock:
        if _users == 0:
            _saved = [(library, library.num_threads) for library in _blas().lib_controllers]
            _width = max((count for _, count in _saved), default=1)
            for library, _ in _saved:
                library.set_num_threads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                for library, count in _saved:
                    library.set_num_threads(count)


def thread_map(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """`function` on each item, in order, on as many threads as BLAS would have used.

    Raises `OutOfTime` if the enforced deadline comes first. Called from one of its own threads, it
    stays on that thread, since the others may all be waiting too.
    """
    timeout = patience()
    if len(items) < 2:
        return [function(item) for item in items]
    if _is_in_pool.get():
        return [_call_in_time(function, item) for item in items]
    context = copy_context()
    context.run(_is_in_pool.set, True)

    def call(item: T) -> U:
        return context.copy().run(function, item)

    with single_blas_thread():
        try:
            return list(_pool(os.getpid(), _width).map(call, items, timeout=timeout))
        except TimeoutError:
            if timeout is None:
                raise
            raise OutOfTime from None


def map_in_runs(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """`thread_map` for tasks of about a millisecond, where waking a thread for each would show."""
    if len(items) < 2 * _FEWEST_RUNS:
        return thread_map(function, items)
    return list(chain.from_iterable(thread_map(partial(thread_map, function), cut_runs(items))))


def cut_runs(items: Sequence[T]) -> list[Sequence[T]]:
    """Short tasks in runs of a few, in order."""
    length = max(min(len(items) // _FEWEST_RUNS, _LONGEST_RUN), 1)
    return [items[first : first + length] for first in range(0, len(items), length)]


def _call_in_time(function: Callable[[T], U], item: T) -> U:
    patience()
    return function(item)


def _renew_lock() -> None:
    """A forked child may inherit the lock from a thread that it does not have."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
