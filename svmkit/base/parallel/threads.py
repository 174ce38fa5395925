"""How svmkit uses the cores: its own threads over blocks of rows, in the place of BLAS's."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import cache, partial, wraps
from itertools import chain
from typing import ParamSpec, TypeVar

from svmkit.base.deadline import CancelScope, OutOfTime, check_deadline
from svmkit.base.parallel.blas import hold_own_blas, single_blas_thread

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")

# Short tasks go to a thread up to so many at a time, while that leaves enough runs to share evenly.
_LONGEST_RUN, _FEWEST_RUNS = 4, 12

_is_in_pool: ContextVar[bool] = ContextVar("is in the pool", default=False)


@cache
def _pool(process: int, width: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(width, thread_name_prefix="svmkit", initializer=hold_own_blas)


def thread_map(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """`function` on each item, in order, on as many threads as BLAS would have used.

    Raises `OutOfTime` if the enforced deadline comes first. After that, an error or Ctrl-C, the
    calls that are under way stop as at a deadline. Called from one of its own threads, it stays on
    that thread, since the others may all be waiting too.
    """
    timeout = check_deadline()
    if len(items) < 2:
        return [function(item) for item in items]
    if _is_in_pool.get():
        return [_call_in_time(function, item) for item in items]
    context = copy_context()
    context.run(_is_in_pool.set, True)

    with single_blas_thread() as width, CancelScope() as scope:

        def call(item: T) -> U:
            return context.copy().run(lambda: scope.run(function, item))

        try:
            return list(_pool(os.getpid(), width).map(call, items, timeout=timeout))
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


def abandonable(function: Callable[P, U]) -> Callable[P, U]:
    """For a function that changes nothing, and whose single steps in NumPy or SciPy may be long.

    Under a time limit it runs on a thread of its own, and the caller gets `OutOfTime` when that is
    due. The thread goes on only to its next look at the deadline.
    """

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> U:
        if (timeout := check_deadline()) is None:
            return function(*arguments, **keywords)
        aside = ThreadPoolExecutor(1, thread_name_prefix="svmkit", initializer=hold_own_blas)
        with CancelScope() as scope:
            work = partial(scope.run, function, *arguments, **keywords)
            result = aside.submit(copy_context().run, work)
            aside.shutdown(wait=False)
            if not wait([result], timeout).done:
                raise OutOfTime
            return result.result()

    return call


def _call_in_time(function: Callable[[T], U], item: T) -> U:
    check_deadline()
    return function(item)
