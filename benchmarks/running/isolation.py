"""Running a job in a child process that may crash, hang or eat the memory."""

import gc
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from svmkit.benchmarks.cases import Measurement
from svmkit.study.names.user_files import describe_exception

Allow = Callable[[str, float], None]
"""A job calls this with the step that it is starting and the seconds that the step may take."""
Job = Callable[[Allow], Measurement]

CHORE_SECONDS = 300.0
"""The allowance for steps off the clock: imports, making data, scoring."""
_POLL_SECONDS = 0.05
# Imported once by the fork server, so a child starts in milliseconds. Libraries that start
# threads on import (oneDAL) must stay out: a forked child would not have the threads.
_PRELOADED = [
    "svmkit.benchmarks.running.measure",
    "svmkit.benchmarks.running.start_numba",
    # Each child imports the `svmkit` script again.
    "svmkit.cli",
    "clarabel",
    "cvxopt",
    "cvxpy",
    "osqp",
    "piqp",
    "qpsolvers",
    "sklearn.linear_model",
    "sklearn.svm",
]


def run_isolated(
    job: Job, memory_limit: float, variables: Mapping[str, str] | None = None
) -> Measurement:
    """The job's measurement, or one that says how the child failed. No child outlives this.

    Libraries read their `variables` as they load, so a child that has any starts from nothing.
    """
    if not variables:
        _start_fork_server()
    context: Any = multiprocessing.get_context("spawn" if variables else "forkserver")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(job, sender))
    with patch.dict(os.environ, variables or {}):
        child.start()
    sender.close()
    try:
        return _watch(psutil.Process(child.pid), receiver, memory_limit)
    except (EOFError, psutil.NoSuchProcess):
        # A job that is done can be gone before its last message has been read.
        with suppress(EOFError):
            while receiver.poll():
                if isinstance(message := receiver.recv(), Measurement):
                    return message
        child.join(5)
        return Measurement("crash", f"the process ended with exit code {child.exitcode}")
    finally:
        if child.is_alive():
            with suppress(psutil.NoSuchProcess):
                for descendant in psutil.Process(child.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        descendant.kill()
            child.kill()
        child.join()
        child.close()
        receiver.close()


def _start_fork_server() -> None:
    """With this process's import path. By itself it would look in the working folder first."""
    forkserver.set_forkserver_preload(_PRELOADED)
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    with patch.dict(os.environ, PYTHONSAFEPATH="1", PYTHONPATH=path):
        forkserver.ensure_running()


def read_resident_bytes() -> float:
    return float(psutil.Process().memory_info().rss)


def reset_peak() -> None:
    """Forget the warm-up's and the compiler's peak. Only Linux can; elsewhere they count."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def read_peak_bytes() -> float:
    """The kernel's high-water mark, which no spike can slip past as it could past sampling."""
    unit = 1.0 if sys.platform == "darwin" else 1024.0
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _watch(child: psutil.Process, receiver: Connection, memory_limit: float) -> Measurement:
    step, seconds, start = "starting", CHORE_SECONDS, time.monotonic()
    peak = 0.0
    while True:
        if receiver.poll(_POLL_SECONDS):
            message = receiver.recv()
            if isinstance(message, Measurement):
                return message
            (step, seconds), start = message, time.monotonic()
        elif time.monotonic() - start > seconds:
            reason = f"stopped after {seconds:.3g} s of {step}"
            return Measurement("timeout", reason, peak_bytes=peak)
        # Resident memory, because a cap on address space trips on what BLAS merely reserves.
        elif (peak := max(peak, child.memory_info().rss)) > memory_limit:
            return Measurement("memory", f"stopped above {memory_limit / 1e9:.3g} GB in {step}")


def _serve(job: Job, sender: Connection) -> None:
    # Otherwise a collection would copy every page shared with the fork server, on the clock.
    gc.freeze()
    try:
        result = job(lambda step, seconds: sender.send((step, seconds)))
    except MemoryError as error:
        result = Measurement("memory", str(error))
    except Exception as error:
        result = Measurement("error", describe_exception(error))
    except KeyboardInterrupt:
        return
    sender.send(result)
