"""Writing a file so that a failure leaves the old one as it was."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

FilePath = str | os.PathLike[str]

# Where /dev/stdout and its like lead, on macOS and on Linux.
_DESCRIPTOR = re.compile(r"(/dev|/proc/(?P<process>\d+)(/task/\d+)?)/fd/(?P<number>\d+)")


@contextmanager
def open_atomically(path: FilePath) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only once it is complete.

    A file that is named by its descriptor, as /dev/stdout is, is added to instead.
    """
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():
        # A device or a pipe is written to; renaming over it would destroy it.
        with given.open("wb") as stream:
            yield stream
        return
    if _match_descriptor(given):
        # Some writers seek, which a file that is open for appending ignores.
        with TemporaryFile() as stream:
            yield stream
            stream.seek(0)
            _append(stream, given)
        return
    target = given.resolve()
    draft = target.with_name(f".svmkit-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        # The caller has never heard of the draft.
        error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Whether this is a device, a pipe or an open descriptor, and so no name of a file."""
    return (path.exists() and not path.is_file()) or _match_descriptor(path) is not None


def find_descriptor(path: Path) -> int | None:
    """The descriptor of this process that a path names, such as 1 for /dev/stdout."""
    match = _match_descriptor(path)
    is_own = match and match["process"] in (None, Path("/proc/self").resolve().name)
    return int(match["number"]) if match and is_own else None


def _match_descriptor(path: Path) -> re.Match[str] | None:
    """Follows one link at a time, since `resolve` would go on to the file that is open."""
    if not path.exists():
        return None
    path = path.parent.resolve() / path.name
    match = _DESCRIPTOR.fullmatch(str(path))
    if match is None and path.is_symlink():
        return _match_descriptor(path.parent / path.readlink())
    return match


def _append(content: IO[bytes], path: Path) -> None:
    # Opened anew, the file would have its own offset, and later output would overwrite this.
    descriptor = find_descriptor(path)
    with path.open("ab") if descriptor is None else open(os.dup(descriptor), "ab") as stream:
        shutil.copyfileobj(content, stream)
