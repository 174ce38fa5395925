"""From the names on the command line to tools, and from a tool to its backend."""

import inspect
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.cases import Tool
from benchmarks.data import digest_of
from benchmarks.peers import PEERS
from svmkit import DataError
from svmkit.backends import Backend, get_backend

DEFAULT = Tool("auto")


def named(name: str) -> Tool:
    """A peer, or a registered backend such as "osqp" or "cvxpy:scs"."""
    if name in PEERS:
        return Tool(name, is_peer=True)
    return DEFAULT if name == "auto" else Tool(name, digest=_source_digest(get_backend(name)))


def plugin(reference: str) -> Tool:
    """The backend class or object at `module:name`."""
    backend = _imported(reference)
    return Tool(backend.name, plugin=reference, digest=_source_digest(backend))


def backend_of(tool: Tool) -> Backend:
    return _imported(tool.plugin) if tool.plugin else get_backend(tool.name)


def _imported(reference: str) -> Backend:
    try:
        found = resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise DataError(
            f"Cannot import the plug-in {reference!r} as module:Class: {error}"
        ) from error
    backend = found() if isinstance(found, type) and issubclass(found, Backend) else found
    if not isinstance(backend, Backend):
        raise DataError(f"The plug-in {reference!r} is not a svmkit.backends.Backend.")
    return backend


def _source_digest(backend: Backend) -> str:
    return f"{digest_of(Path(inspect.getfile(type(backend))))} {backend!r}"
