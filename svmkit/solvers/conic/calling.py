"""One guarded call of a backend: the solver at the bottom of every other."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from svmkit.backends.base import Backend, Result, Settings, explain_absence
from svmkit.base.candidate import Candidate
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.errors import SvmkitError, UnsupportedProblemError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.conic.iterate import ConicCandidate, ConicIterate, ResidualCheck
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Attempt, Status
from svmkit.solvers.interface import ConicSolver, Context

# In a scaled problem, an entry this large is a solver's mark for "no answer".
_NO_ANSWER = 1e50
_CONE_NAMES = {
    "EXP": "exponential cones (EXP)",
    "POW": "power cones (POW)",
    "SDP": "semidefinite cones (SDP)",
}


@dataclass(frozen=True)
class Calling(ConicSolver):
    """Gives the solver's own point, unchecked, and records the call in `context.attempts`."""

    backend: Backend
    settings: Settings
    is_stoppable: bool = False
    """Whether a long call runs in a child process."""

    def refuses(self, problem: Problem) -> str | None:
        missing = [kind for kind in problem.kinds if kind not in self.backend.kinds]
        if not missing:
            return None
        kinds = " and ".join(sorted(self.backend.kinds))
        if cones := [_CONE_NAMES[kind] for kind in missing if kind in _CONE_NAMES]:
            fault = f"this one has {' and '.join(cones)}"
        else:
            fault = f"this is a {missing[-1]}"
        return f"{self.backend.name} solves {kinds} problems, and {fault}."

    def solve(
        self, problem: Problem, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ConicCandidate | None]:
        name, began = self.backend.name, time.perf_counter()
        result = self._run(problem, context.deadline)
        translation = max(time.perf_counter() - began - result.solve_time, 0.0)
        context.attempts.append(
            Attempt(
                name,
                self.settings,
                result.status,
                result.native,
                translation,
                result.solve_time,
                iterations=result.iterations,
            )
        )
        iterate = _extract_point(problem, result)
        yield iterate and Candidate(iterate, ResidualCheck(), name)

    def _run(self, problem: Problem, deadline: Deadline) -> Result:
        if not self.is_stoppable:
            return call(self.backend, problem, self.settings, deadline)
        seconds = self.backend.seconds(problem)
        try:
            return call_stoppably(seconds, call, self.backend, problem, self.settings, deadline)
        except OutOfTime:
            return Result(Status.LIMIT, "stopped by svmkit at the time limit")
        except ChildProcessError as error:
            return Result(Status.FAILED, str(error))


def list_present_backends(given: Backend, problem: Problem) -> Iterator[Backend]:
    """Those that act for `given` and can be imported, each only once it is asked for.

    If the first is missing and no other can stand in for it, the error says so.
    """
    absence, is_served = None, False
    for backend in given.order(problem):
        if reason := explain_absence(backend):
            absence = absence or reason
        # Second-order cones have the bridge.
        elif not absence or {*problem.kinds} - {"SOCP"} <= backend.kinds:
            is_served = True
            yield backend
    if not is_served:
        raise UnsupportedProblemError(absence)


def call(backend: Backend, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
    """`backend.run`, with a solver's exception turned into a failed result."""
    return guard(partial(backend.run, problem, settings, deadline))


def guard(call_solver: Callable[[], Result]) -> Result:
    try:
        return call_solver()
    except (SvmkitError, MemoryError):
        raise
    except BaseException as error:
        # A panic in Rust, as in Clarabel, is not an `Exception`.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        return Result(Status.FAILED, f"{type(error).__name__}: {error}")


def _extract_point(problem: Problem, result: Result) -> ConicIterate | None:
    if result.x is None or result.status in (Status.INFEASIBLE, Status.UNBOUNDED, Status.FAILED):
        return None
    x = np.asarray(result.x, dtype=np.float64)
    z = np.zeros(len(problem.b)) if result.z is None else np.asarray(result.z, dtype=np.float64)
    if x.shape != problem.q.shape or z.shape != problem.b.shape:
        return None
    if not (max_abs(x) < _NO_ANSWER and max_abs(z) < _NO_ANSWER):
        return None
    return ConicIterate(np.clip(x, problem.lb, problem.ub), problem.constraints.project_duals(z))
