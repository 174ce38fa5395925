"""A backend must print nothing and warn of nothing."""

import ctypes
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout


@contextmanager
def recording_output(faults: list[str]) -> Iterator[None]:
    """Record as faults whatever is printed, from Python or from C, and any warning."""
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as file,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        _flush()
        saved = {number: os.dup(number) for number in (1, 2)}
        try:
            for number in saved:
                os.dup2(file.fileno(), number)
            with redirect_stdout(file), redirect_stderr(file):
                yield
        finally:
            _flush()
            for number, original in saved.items():
                os.dup2(original, number)
                os.close(original)
        file.seek(0)
        if text := file.read():
            faults.append(f"it printed {text[:80]!r}")
    faults += [f"it warned: {warning.message}" for warning in caught]


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.flush()
    if os.name == "posix":
        # C libraries keep a buffer of their own.
        ctypes.CDLL(None).fflush(None)
