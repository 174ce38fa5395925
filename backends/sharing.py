"""What a method may keep from one fit for the next, where the fits are on the same X."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

# Holds the latest value under its key. Other threads and processes see None, and so share nothing.
_latest: ContextVar[dict[Hashable, Any] | None] = ContextVar("shared work", default=None)


@contextmanager
def sharing_work() -> Iterator[None]:
    """Within this, all fits must have the same X and the same kernel."""
    token = _latest.set({})
    try:
        yield
    finally:
        _latest.reset(token)


def reuse(key: Hashable, make: Callable[[], T], is_usable: Callable[[T], bool]) -> T:
    """What the fit before this one made, if that had the same key, and otherwise a new one."""
    if (latest := _latest.get()) is None:
        return make()
    if not (key in latest and is_usable(latest[key])):
        latest.clear()
        latest[key] = make()
    value: T = latest[key]
    return value
