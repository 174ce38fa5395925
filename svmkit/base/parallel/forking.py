"""A forked child inherits each lock as it stood, but not the thread that would have released it."""

import os
import sys
from collections.abc import Callable
from functools import cached_property
from threading import RLock


def call_after_fork(function: Callable[[], object]) -> None:
    """Have each forked child call the function, on a system that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


def make_fork_safe_lock() -> RLock:
    """A reentrant lock that a forked child finds free, unless the thread that forked holds it."""
    lock = RLock()
    call_after_fork(lambda: _free(lock))
    return lock


def hold_during_fork(lock: RLock) -> None:
    """Have a fork wait for the lock, since what it guards is unusable when half done."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )


def _free(lock: RLock) -> None:
    if lock.acquire(blocking=False):
        lock.release()
    else:
        # The standard library frees its own locks in this way.
        lock._at_fork_reinit()  # type: ignore[attr-defined]


def _free_cached_properties() -> None:
    """Until Python 3.12, each holds one lock for all instances while it computes a value."""
    modules = [module for name, module in sys.modules.items() if name.startswith("svmkit.")]
    classes = {
        each for module in modules for each in vars(module).values() if isinstance(each, type)
    }
    for kind in classes:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                _free(member.lock)  # type: ignore[attr-defined]


if sys.version_info < (3, 12):
    call_after_fork(_free_cached_properties)
