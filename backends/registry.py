"""Backends by name: svmkit's own, and plug-ins from entry points."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name

from svmkit.backends.base import Backend
from svmkit.backends.front_end import FrontEnd
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError

ENTRY_POINTS = "svmkit.backends"
BUILTINS = {
    "auto": "svmkit.backends.auto:Auto",
    "clarabel": "svmkit.backends.clarabel:Clarabel",
    "coordinate": "svmkit.backends.coordinate:Coordinate",
    "cvxopt": "svmkit.backends.cvxopt:CVXOPT",
    "cvxpy": "svmkit.backends.cvxpy:CVXPY",
    "osqp": "svmkit.backends.osqp:OSQP",
    "qpsolvers": "svmkit.backends.qpsolvers:QPSolvers",
}


def builtin_names() -> list[str]:
    """The solver libraries that come with svmkit. `auto` and `coordinate` are svmkit's own."""
    return sorted(set(BUILTINS) - {"auto", "coordinate"})


def backend_names() -> list[str]:
    """Every backend's name, with `auto` and the installed plug-ins."""
    return [*BUILTINS, *sorted(entry_points(group=ENTRY_POINTS).names - set(BUILTINS))]


def get_backend(backend: str | Backend) -> Backend:
    """The backend for a name such as "osqp" or "cvxpy:scs"; a backend is returned as it is."""
    if isinstance(backend, Backend):
        return backend
    if not isinstance(backend, str):
        raise DataError(f"backend must be a name or a Backend object, not {backend!r}.")
    name, colon, solver = backend.lower().partition(":")
    if name in BUILTINS:
        kind = _import_class(BUILTINS[name])
    else:
        name = backend.partition(":")[0]
        check_choice("backend", name, backend_names())
        kind = entry_points(group=ENTRY_POINTS)[name].load()
    if not colon:
        return kind()
    if not issubclass(kind, FrontEnd):
        raise DataError(f"{name} takes no solver after a colon; cvxpy and qpsolvers do.")
    return kind(solver)


@cache
def _import_class(reference: str) -> type[Backend]:
    kind: type[Backend] = resolve_name(reference)
    return kind
