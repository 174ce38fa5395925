"""Long calls into compiled code, made in a child process so that they can be stopped.

A factorisation or a solver's call ignores both Ctrl-C and the deadline until it returns. The child
is a plain subprocess: forking is unsafe beside threads, and `multiprocessing` refuses to start one
from the workers of Dask or of a pool. It is kept for the next call.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

from svmkit.base.deadline import check_deadline
from svmkit.base.parallel.blas import single_blas_thread

P = ParamSpec("P")
T = TypeVar("T")

# A call that is expected to take longer than this is worth the half second that a child takes to
# start, and would break the promise to stop within about a second.
_LONG_SECONDS = 1.0
# Ctrl-C reaches only the main thread, so another looks this often whether it should still wait.
_WATCH_SECONDS = 0.1
# The child's first words. Whatever Python printed while it started, as a sitecustomize may, comes
# before them.
_GREETING = b"svmkit's child process is ready\n"


class _NotStarted(Exception):
    """No child can be had, as where Python is embedded in another program."""


class _Worker:
    def __init__(self) -> None:
        # A frozen program's executable would run that program again.
        if not sys.executable or getattr(sys, "frozen", False):
            raise _NotStarted
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )
        except OSError as error:
            raise _NotStarted from error
        self._is_ready = False

    def exchange(self, request: object) -> object:
        """Send a call, and wait for its result or its exception."""
        assert self.process.stdin
        assert self.process.stdout
        if not (self._is_ready or any(line.endswith(_GREETING) for line in self.process.stdout)):
            raise _NotStarted
        self._is_ready = True
        try:
            pickle.dump(request, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except MemoryError:
            raise
        # A broken pipe is a plain OSError on Windows, and pickle raises errors of many kinds.
        except Exception as error:
            self.process.kill()
            raise ChildProcessError(
                f"svmkit's child process ended with the status {self.process.wait()}"
            ) from error

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:
            pass


# By process, because a forked child inherits its parent's workers and must not talk to them.
_idle: defaultdict[int, list[_Worker]] = defaultdict(list)


def call_stoppably(
    seconds: float, function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs
) -> T:
    """Call a function that is expected to take `seconds`, obeying Ctrl-C and the deadline.

    Raises:
        OutOfTime: If the enforced deadline came first.
        ChildProcessError: If the call crashed its process, or could not be sent to it.
    """
    check_deadline()
    if seconds >= _LONG_SECONDS:
        with suppress(_NotStarted):
            return cast(T, _call_in_child((function, arguments, keywords)))
    return function(*arguments, **keywords)


def _call_in_child(request: object) -> object:
    try:
        worker = _idle[os.getpid()].pop()
    except IndexError:
        worker = _Worker()
    with ThreadPoolExecutor(1) as waiter:
        try:
            call = waiter.submit(worker.exchange, request)
            while not wait([call], min(check_deadline() or _WATCH_SECONDS, _WATCH_SECONDS)).done:
                pass
            reply = call.result()
        except BaseException:
            worker.close()
            raise
    _idle[os.getpid()].append(worker)
    if isinstance(reply, Exception):
        raise reply
    return reply


def serve() -> None:
    """The child's loop. It ends when the parent closes the pipe, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a solver prints must not mix with the replies.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(nowhere, 1)
    # The parent reports any failure, when it finds the pipe closed.
    with suppress(Exception), single_blas_thread():
        replies.write(_GREETING)
        replies.flush()
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


def _answer(
    function: Callable[..., object], arguments: tuple[object, ...], keywords: dict[str, object]
) -> object:
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        return error


@atexit.register
def _close_workers() -> None:
    for worker in _idle.pop(os.getpid(), []):
        worker.close()
