"""How svmkit's inner loops are compiled: by Numba, on first use, and once for each installation.

A module that uses `compiled` imports Numba, which takes longer than a small fit. So nothing imports
such a module at its top, except another of its kind.
"""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

from svmkit.base.deadline import check_deadline, note_skipped_compiling
from svmkit.base.parallel.forking import hold_during_fork

P = ParamSpec("P")
T = TypeVar("T")

_NOTICE = "svmkit is compiling its inner loops. This takes some seconds, and happens once."
# A product and a sum may be one instruction, which rounds once.
_FUSED = {"contract"}
# Sums may be reordered, which lets them use vector instructions. Infinities keep their meaning.
_ANY_ORDER = {"reassoc", "contract", "nsz"}
# With less time left than this, compiling would take much of it.
_WORTH_COMPILING_SECONDS = 10.0


class NotCompiled(Exception):
    """A function was not compiled, since there was little time and another way to the answer."""


# None where compiling is not optional, and otherwise a time limit besides the enforced one.
_limit: ContextVar[float | None] = ContextVar("limit on optional compiling", default=None)


class _Clock(threading.local):
    """The time that this thread has spent on Numba's account. Its spans nest."""

    seconds, _depth, _began = 0.0, 0, 0.0

    def start(self) -> None:
        if not self._depth:
            self._began = time.perf_counter()
        self._depth += 1

    @property
    def is_outermost(self) -> bool:
        return self._depth <= 1

    def stop(self) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += time.perf_counter() - self._began


_clock = _Clock()


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    """`function` in machine code, with its operations in the order written.

    It runs without the GIL. Nothing can interrupt it, so it should return within a few hundredths
    of a second.
    """
    return _compile(function, fastmath=_FUSED)


def compiled_in_any_order(function: Callable[P, T]) -> Callable[P, T]:
    """As `compiled`, for a function whose sums may be taken in any order."""
    return _compile(function, fastmath=_ANY_ORDER)


def compiled_inner(function: Callable[P, T], *, in_any_order: bool = False) -> Callable[P, T]:
    """For a function that only compiled ones call. It has no entry from Python to compile."""
    fastmath = _ANY_ORDER if in_any_order else _FUSED
    return _compile(function, fastmath=fastmath, no_cpython_wrapper=True)


def is_numba_loaded() -> bool:
    """Whether this process has already paid for it."""
    return bool(_numba.cache_info().currsize)


def compiled_without_allocating(
    function: Callable[P, T], *, is_inner: bool = False, inline: bool = False
) -> Callable[P, T]:
    """As `compiled_in_any_order`, for a function that makes no array.

    Numba then counts no references to arrays, which at each call takes longer than a short row
    does. Its option for that is undocumented, but a fit on text takes 3 to 7 times as long without.
    """
    options = {"_nrt": False, "forceinline": inline, "no_cpython_wrapper": is_inner}
    return _compile(function, fastmath=_ANY_ORDER, **options)


def compile_seconds() -> float:
    """The time that this thread has spent importing Numba, compiling and reading its cache."""
    return _clock.seconds


@contextmanager
def optional_compiling(is_optional: bool, time_limit: float | None = None) -> Iterator[None]:
    """If so, a function that is not in the cache raises `NotCompiled` when time is short.

    It is short if the enforced deadline is near, or if `time_limit` is small. A Numba that cannot
    be imported counts likewise.
    """
    token = _limit.set((time_limit or math.inf) if is_optional else None)
    try:
        yield
    except ImportError as error:
        if is_optional:
            raise NotCompiled from error
        raise
    finally:
        _limit.reset(token)


def _compile(function: Callable[P, T], **options: object) -> Callable[P, T]:
    # Division by 0 gives infinity, as in NumPy. A test for it would keep loops from vectorising.
    jit = _numba().njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher = jit(function)
    if _numba().config.DISABLE_JIT:
        return function
    # A caller would otherwise have it compiled anew for each constant that it passes, such as 0.
    resolve, unliteral = dispatcher.get_call_template, _numba().types.unliteral
    dispatcher.get_call_template = lambda given, named: resolve([*map(unliteral, given)], named)
    # An inner function is cached within each of its callers.
    if not options.get("no_cpython_wrapper"):
        from svmkit.base.compiled.code_cache import CodeCache

        # With no folder to write to, or no source to read, each process compiles for itself.
        with suppress(RuntimeError, OSError):
            dispatcher._cache = CodeCache(function)
    return cast(Callable[P, T], dispatcher)


@cache
def _numba() -> Any:
    _clock.start()
    try:
        import numba
        from numba.core import compiler_lock, event
    finally:
        _clock.stop()

    class Timing(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            _clock.start()

        def on_end(self, _: object) -> None:
            _clock.stop()

    class Announcing(event.Listener):  # type: ignore[misc]
        def on_start(self, compilation: Any) -> None:
            if compilation.data["dispatcher"].py_func.__module__.startswith("svmkit."):
                _check_time()
                _announce()

        def on_end(self, _: object) -> None:
            return

    event.register("numba:compiler_lock", Timing())
    # This one is not sent for a function that is found in the cache.
    event.register("numba:compile", Announcing())
    hold_during_fork(compiler_lock.global_compiler_lock)
    return numba


def _check_time() -> None:
    """Compiling gives way to the deadline between functions, so each try adds to the cache."""
    if not _clock.is_outermost:
        return
    left, limit = check_deadline() or math.inf, _limit.get()
    if limit is not None and min(left, limit) < _WORTH_COMPILING_SECONDS:
        note_skipped_compiling()
        raise NotCompiled


@cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(_NOTICE, file=sys.stderr, flush=True)
