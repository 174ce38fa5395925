"""One guarded call of a solver, and the point that it leaves."""

import numpy as np

from svmkit.backends.base import Backend, Result, Settings
from svmkit.core.cones import project_duals
from svmkit.core.errors import SvmkitError
from svmkit.core.limits import Deadline
from svmkit.core.matrices import largest
from svmkit.core.problem import Problem
from svmkit.core.refinement import refine
from svmkit.core.solution import Status
from svmkit.core.types import Array


def call(backend: Backend, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
    """`backend.run`, with a solver's exception turned into a failed result."""
    try:
        return backend.run(problem, settings, deadline)
    except (SvmkitError, MemoryError):
        raise
    except BaseException as error:
        # A panic in Rust, as in Clarabel, is not an `Exception`.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        return Result(Status.FAILED, f"{type(error).__name__}: {error}")


def usable_point(problem: Problem, result: Result) -> tuple[Array, Array] | None:
    """x within its bounds and valid multipliers z, or None if the result holds no point."""
    if result.x is None or result.status in (Status.INFEASIBLE, Status.UNBOUNDED):
        return None
    x = np.asarray(result.x, dtype=np.float64)
    z = np.zeros(len(problem.b)) if result.z is None else np.asarray(result.z, dtype=np.float64)
    if x.shape != problem.q.shape or z.shape != problem.b.shape:
        return None
    if not (largest(x) < 1e50 and largest(z) < 1e50):
        return None
    return np.clip(x, problem.lb, problem.ub), project_duals(problem, z)


def polished(
    problem: Problem, point: tuple[Array, Array], deadline: Deadline
) -> tuple[Array, Array]:
    return refine(problem, *point, deadline) or point
