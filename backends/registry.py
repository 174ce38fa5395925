"""Backends by name: svmkit's own, and plug-ins from entry points."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name

from svmkit.backends.base import Backend
from svmkit.backends.front_end import FrontEnd
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.conic.problem import Problem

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
    """List the solver libraries that come with svmkit.

    Returns:
        Their sorted names. "auto" and "coordinate" are svmkit's own, and so are left out.

    Examples:
        >>> import svmkit
        >>> svmkit.backends.builtin_names()
        ['clarabel', 'cvxopt', 'cvxpy', 'osqp', 'qpsolvers']
    """
    return sorted(set(BUILTINS) - {"auto", "coordinate"})


def backend_names() -> list[str]:
    """List every backend that can be given by name.

    Returns:
        svmkit's names, with "auto" first, followed by those of any installed plug-ins.

    Examples:
        >>> import svmkit
        >>> svmkit.backends.backend_names()[:3]
        ['auto', 'clarabel', 'coordinate']
    """
    return [*BUILTINS, *sorted(entry_points(group=ENTRY_POINTS).names - set(BUILTINS))]


def get_backend(backend: str | Backend) -> Backend:
    """Find the backend that a name stands for.

    Args:
        backend: One of `backend_names()`, or a library and its solver, as in "cvxpy:scs". A
            `Backend` is returned as it is.

    Returns:
        The backend. One that was named has its default settings.

    Raises:
        DataError: If the name is unknown, or the solver is not installed.

    Examples:
        >>> import svmkit
        >>> svmkit.backends.get_backend("qpsolvers:piqp")
        QPSolvers('piqp')
    """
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


def suggest_backends(problem: Problem) -> str:
    """A sentence that names those which take the problem as it is."""
    able = [name for name in backend_names() if {*problem.kinds} <= get_backend(name).kinds]
    return f"Use one of: {', '.join(able)}."


@cache
def _import_class(reference: str) -> type[Backend]:
    kind: type[Backend] = resolve_name(reference)
    return kind
