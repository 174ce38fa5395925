"""How svmkit's inner loops are compiled: by Numba, on first use, and once for each installation.

A module that uses `compiled` imports Numba, which takes longer than a small fit. So nothing imports
such a module at its top, except another of its kind.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

from svmkit.base.deadline import check_deadline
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


_is_optional: ContextVar[bool] = ContextVar("compiling is optional", default=False)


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


def is_numba_loaded() -> bool:
    """Whether this process has already paid for it."""
    return bool(_numba.cache_info().currsize)


def compiled_without_allocating(
    function: Callable[P, T], *, inline: bool = False
) -> Callable[P, T]:
    """As `compiled_in_any_order`, for a function that makes no array.

    Numba then counts no references to arrays, which at each call takes longer than a short row
    does. Its option for that is undocumented, but a fit on text takes 3 to 7 times as long without.
    """
    return _compile(function, fastmath=_ANY_ORDER, _nrt=False, forceinline=inline)


def compile_seconds() -> float:
    """The time that this thread has spent importing Numba, compiling and reading its cache."""
    return _clock.seconds


@contextmanager
def optional_compiling(is_optional: bool) -> Iterator[None]:
    """If so, a function that is not in the cache raises `NotCompiled` under a short deadline."""
    token = _is_optional.set(is_optional)
    try:
        yield
    finally:
        _is_optional.reset(token)


def _compile(function: Callable[P, T], **options: object) -> Callable[P, T]:
    # Division by 0 gives infinity, as in NumPy. A test for it would keep loops from vectorising.
    dispatcher = _numba().njit(nogil=True, error_model="numpy", **options)(function)
    if not _numba().config.DISABLE_JIT:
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
    left = check_deadline() if _clock.is_outermost else None
    if left is not None and left < _WORTH_COMPILING_SECONDS and _is_optional.get():
        raise NotCompiled


@cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(_NOTICE, file=sys.stderr, flush=True)
