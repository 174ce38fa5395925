"""`check_backend`: one conformance suite for every backend."""

from svmkit.backends.base import Backend
from svmkit.backends.registry import get_backend
from svmkit.testing.conic import find_conic_faults
from svmkit.testing.methods import find_method_faults

__all__ = ["check_backend"]


def check_backend(backend: str | Backend) -> None:
    """Test a backend on small problems whose answers are known. It returns if all is well.

    It covers known optima, the order and signs of multipliers, infeasible and unbounded problems,
    no constraints, rank deficiency, cones (native or as a series of QPs), a time limit, and
    silence, also with no settings. A backend's own `methods` get each small SVM that they do not
    refuse. The process's output is captured meanwhile, so do not call it beside other threads that
    print.

    Args:
        backend: A `Backend`, or its name.

    Raises:
        AssertionError: If the backend does not conform. The message lists every fault.
        DataError: If the name is unknown.

    Examples:
        >>> import svmkit
        >>> svmkit.testing.check_backend("clarabel")
    """
    backend = get_backend(backend)
    faults = [*find_conic_faults(backend), *find_method_faults(backend)]
    if not (backend.kinds & {"LP", "QP", "SOCP"} or backend.methods):
        faults.append(
            f'without methods, kinds must hold "LP", "QP" or "SOCP", not {set(backend.kinds)}'
        )
    if faults:
        raise AssertionError("\n- ".join([f"{backend.name} does not conform:", *faults]))
