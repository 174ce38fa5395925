"""From the names on the command line to tools, and from a tool to its backend."""

import hashlib
import inspect
import os
import sys
from pathlib import Path
from pkgutil import resolve_name

from svmkit import DataError
from svmkit.backends import Backend, get_backend
from svmkit.benchmarks.cases import Tool
from svmkit.benchmarks.data import digest_of, digest_of_code
from svmkit.benchmarks.tools.peers import EARLIER, PEERS
from svmkit.study.names.user_files import explain_exceptions, load_object, split_reference

DEFAULT = Tool("auto")


def find_tool(name: str) -> Tool:
    """A peer, or a registered backend such as "osqp" or "cvxpy:scs"."""
    if name in PEERS:
        return Tool(name, is_peer=True)
    return DEFAULT if name == "auto" else Tool(name, digest=_digest_source(get_backend(name)))


def load_plugin(reference: str) -> Tool:
    """The backend class or object at `file.py:name` or `module:name`."""
    backend = _import_backend(reference)
    digest = _digest_source(backend)
    if in_file := split_reference(reference):
        digest += digest_of_code(in_file[0])
    return Tool(backend.name, plugin=reference, digest=digest)


def make_earlier_tool(checkout: Path | None) -> Tool:
    """The peer that is the svmkit in this folder."""
    if checkout is None:
        return Tool(EARLIER, is_peer=True, absent="--earlier names no checkout of svmkit.")
    if not (checkout / "svmkit" / "__init__.py").is_file():
        raise DataError(f"--earlier takes a checkout of svmkit, and {checkout} has no svmkit/.")
    # Some of the package's folders are links.
    tree = os.walk(checkout / "svmkit", followlinks=True)
    files = sorted(Path(folder, n) for folder, _, names in tree for n in names if n.endswith(".py"))
    digest = hashlib.sha256("".join(map(digest_of, files)).encode()).hexdigest()
    settings = (("checkout", str(checkout.resolve())),)
    return Tool(EARLIER, is_peer=True, digest=digest, settings=settings)


def load_backend(tool: Tool) -> Backend:
    return _import_backend(tool.plugin) if tool.plugin else get_backend(tool.name)


def _import_backend(reference: str) -> Backend:
    context = f"The plug-in {reference!r} cannot be loaded"
    if in_file := split_reference(reference):
        found = load_object(*in_file)
    else:
        # `python -m` looks in the working folder, and the `svmkit` script does not.
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        with explain_exceptions(f"{context} as module:Class"):
            found = resolve_name(reference)
    with explain_exceptions(context):
        backend = found() if isinstance(found, type) and issubclass(found, Backend) else found
    if not isinstance(backend, Backend):
        raise DataError(f"The plug-in {reference!r} is not a svmkit.backends.Backend.")
    return backend


def _digest_source(backend: Backend) -> str:
    return f"{digest_of(Path(inspect.getfile(type(backend))))} {backend!r}"
