"""The limit on memory."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from svmkit.base.errors import SvmkitError, TooLargeError

# Asking the system takes longer than a small fit, and this much is always there.
_ALWAYS_FITS = 2**27
_NO_ADDRESSES = "failed to map segment", "can't start new thread"
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def has_memory(size: float) -> bool:
    """Whether this process may take `size` more bytes."""
    return size <= _ALWAYS_FITS or size <= min(_memory_limits())[0]


def has_ulimit() -> bool:
    """Whether memory that is only reserved counts against a limit. This is quick to ask."""
    if sys.platform != "linux":
        return False
    import resource

    kinds = resource.RLIMIT_AS, resource.RLIMIT_DATA
    return any(resource.getrlimit(kind)[0] != resource.RLIM_INFINITY for kind in kinds)


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse a job of `size` bytes that needs more than this process may take."""
    if not has_memory(size):
        allowed, source = min(_memory_limits())
        raise TooLargeError(
            f"{what} needs about {size / 1e9:,.1f} GB; the limit is {source}, "
            f"{allowed / 1e9:,.1f} GB. {remedy}"
        )


@contextmanager
def reporting_exhausted_memory(what: str) -> Iterator[None]:
    """For the allocations that no estimate foresaw."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, MemoryError) or (has_ulimit() and _lacked_addresses(error))):
            raise
        allowed, source = min(_memory_limits())
        raise TooLargeError(
            f"{what} ran out of memory; the limit is {source}, {allowed / 1e9:,.1f} GB. "
            "Use less data, or allow more memory."
        ) from error


def _lacked_addresses(error: BaseException | None) -> bool:
    """Whether a library could not be loaded or a thread started, which only the words tell."""
    if error is None or isinstance(error, SvmkitError):
        return False
    is_named = any(words in str(error) for words in _NO_ADDRESSES)
    return is_named or _lacked_addresses(error.__context__)


def _memory_limits() -> Iterator[tuple[float, str]]:
    """Each limit on a job's bytes, with its description."""
    import psutil

    yield psutil.virtual_memory().total / 2, "half of this machine's memory"
    for cap in _container_caps():
        yield cap / 2, "half of this container's memory (its cgroup's limit)"
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken, option in (
            (psutil.RLIMIT_AS, used.vms, "-v"),
            (psutil.RLIMIT_DATA, used.data, "-d"),
        ):
            if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield max(cap - taken, 0), f"what this process has left under ulimit {option}"


def _container_caps() -> Iterator[int]:
    """The memory limits of the process's control groups and of all those above them."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            # A container sees only part of the tree, and "max" stands for no limit.
            with suppress(OSError, ValueError):
                yield int((root / folder / name).read_text())
