"""The warnings of each job, also where several jobs run in the threads of one process."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

Said = dict[type[Warning], str]
"""For each kind of warning, the first line of the latest."""

_lock, _hook = threading.Lock(), ExitStack()
_said_by_thread: dict[int, Said] = {}


@contextmanager
def recording_warnings() -> Iterator[Said]:
    """Python has one hook for all threads, so the first job sets it and the last takes it away."""
    said: Said = {}
    with _lock:
        if not _said_by_thread:
            _hook.enter_context(warnings.catch_warnings())
            # By default a warning is shown once for each line of code, and so for one job.
            warnings.simplefilter("always", append=True)
            warnings.showwarning = _record
        _said_by_thread[threading.get_ident()] = said
    try:
        yield said
    finally:
        with _lock:
            _said_by_thread.pop(threading.get_ident(), None)
            if not _said_by_thread:
                _hook.close()


def _record(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    """A thread that a job has started counts for the oldest job that still runs."""
    running = _said_by_thread.copy()
    said = running.get(threading.get_ident(), next(iter(running.values()), {}))
    said[category] = str(message).strip().split("\n")[0]
