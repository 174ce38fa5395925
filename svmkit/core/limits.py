"""Limits on time and memory."""

import math
import time

from svmkit.core.checks import check_number
from svmkit.core.errors import TooLargeError

# Asking the system takes longer than a small fit, and this much is always there.
_ALWAYS_FITS = 2**27


class Deadline:
    """The moment at which a time limit, in seconds from now, runs out."""

    def __init__(self, time_limit: float | None = None) -> None:
        if time_limit is not None:
            check_number("time_limit", time_limit)
        self.time_limit = time_limit
        # The wall clock, since a deadline travels to worker processes.
        self._end = math.inf if time_limit is None else time.time() + float(time_limit)

    @property
    def passed(self) -> bool:
        return time.time() >= self._end

    @property
    def remaining(self) -> float | None:
        """Seconds left, always positive because solvers read 0 as no limit; None if unlimited."""
        return None if self.time_limit is None else max(self._end - time.time(), 1e-3)


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse a job of `size` bytes that needs more than half of the machine's memory."""
    if size <= _ALWAYS_FITS:
        return
    import psutil

    allowed = psutil.virtual_memory().total / 2
    if size > allowed:
        raise TooLargeError(
            f"{what} needs about {size / 1e9:,.1f} GB; the limit is half of this machine's "
            f"memory, {allowed / 1e9:,.1f} GB. {remedy}"
        )
