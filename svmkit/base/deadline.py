"""The limit on time, which also ends at once for work whose caller has stopped waiting."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ParamSpec, Self, TypeVar

from svmkit.base.checks import check_number

P = ParamSpec("P")
T = TypeVar("T")

# After the deadline, a method has this many seconds to hand in its best point.
_GRACE = 0.4


class OutOfTime(Exception):
    """A computation was abandoned at the deadline. It never reaches the user."""


class Deadline:
    """The moment at which a time limit runs out. `Backend.run` is handed one.

    Args:
        time_limit: Seconds from now, or None for no limit.

    Raises:
        DataError: If the limit is not a positive, finite number.

    Examples:
        >>> from svmkit.backends import Deadline
        >>> Deadline(3600).passed, Deadline().remaining
        (False, None)
    """

    def __init__(self, time_limit: float | None = None) -> None:
        if time_limit is not None:
            check_number("time_limit", time_limit)
        self.time_limit = time_limit
        # The wall clock, since a deadline travels to worker processes.
        self._end = math.inf if time_limit is None else time.time() + float(time_limit)
        self._grace_end: float | None = None
        self.skipped_compiling = False
        """Whether a quicker route was passed over, since to compile it would take too long."""

    @property
    def passed(self) -> bool:
        """Whether the time has run out."""
        if self._grace_end is None and time.time() >= self._end:
            self._grace_end = time.monotonic() + _GRACE
        return self._grace_end is not None or _is_abandoned()

    @property
    def remaining(self) -> float | None:
        """Seconds left, always positive because solvers read 0 as no limit; None if unlimited."""
        return None if self.time_limit is None else max(self._end - time.time(), 1e-3)

    def patience(self) -> float | None:
        """Seconds for which a computation may still run. Raises `OutOfTime` if there are none."""
        if _is_abandoned():
            raise OutOfTime
        if self.time_limit is None:
            return None
        if not self.passed:
            return self._end - time.time() + _GRACE
        if self._grace_end is None or (left := self._grace_end - time.monotonic()) <= 0:
            raise OutOfTime
        return left

    def check(self) -> None:
        """Raise `OutOfTime` if the time has run out, for work that has no best point to hand in."""
        if self.passed:
            raise OutOfTime

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Within this, passes over the rows and long calls raise `OutOfTime` when it is due."""
        token = _enforced.set(self)
        try:
            yield
        finally:
            _enforced.reset(token)


_enforced: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def check_deadline() -> float | None:
    """`Deadline.patience` of the deadline that is being enforced; None if there is none."""
    return (_enforced.get() or Deadline()).patience()


def note_skipped_compiling() -> None:
    """On the deadline that is being enforced."""
    (_enforced.get() or Deadline()).skipped_compiling = True


class CancelScope:
    """Work that a caller hands to other threads, which Ctrl-C and its errors do not reach.

    If the caller leaves the `with` block by an exception, every deadline has passed for that work.
    """

    def __init__(self) -> None:
        self._outer, self._was_left = _scope.get(), False

    @property
    def is_abandoned(self) -> bool:
        return self._was_left or (self._outer is not None and self._outer.is_abandoned)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._was_left = kind is not None

    def run(self, function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
        """Call the function, on any thread, as a part of this work."""
        token = _scope.set(self)
        try:
            return function(*arguments, **keywords)
        finally:
            _scope.reset(token)


_scope: ContextVar[CancelScope | None] = ContextVar("scope", default=None)


def _is_abandoned() -> bool:
    scope = _scope.get()
    return scope is not None and scope.is_abandoned
