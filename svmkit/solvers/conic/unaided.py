"""Calls a backend on the problem just as it was given, so that svmkit solves all that it does.

Solvers have their own scaling, which on a large sparse problem often beats svmkit's guess at the
units. The guess then serves only to judge the point, by the same check as any other.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.deadline import OutOfTime
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.types import Array
from svmkit.conic.checks.residuals import solver_error
from svmkit.conic.cost import estimate_seconds
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.equilibration import Scaled
from svmkit.conic.solution import Status
from svmkit.solvers.conic.calling import Calling
from svmkit.solvers.conic.residual_judge import certify_residuals, scale_for_point
from svmkit.solvers.interface import ConicSolver, Context, better, passes
from svmkit.solvers.refinement.polish import polish
from svmkit.solvers.solver_gap import credit_solver

# Polishing takes at most this share of a solve.
_POLISH_SHARE = 1 / 3


@dataclass(frozen=True)
class AsGiven(ConicSolver):
    """One candidate for each call. `units` are the expected magnitudes of the variables."""

    backend: Backend
    units: Array
    is_stoppable: bool = False
    """Whether a long call runs in a child process."""

    def refuses(self, problem: Problem) -> str | None:
        return Calling(self.backend, {}).refuses(problem)

    def solve(
        self, problem: Problem, context: Context, start: ConicIterate | None = None
    ) -> Iterator[ConicCandidate | None]:
        for settings in self.backend.rungs():
            found = next(Calling(self.backend, settings, self.is_stoppable).solve(problem, context))
            yield found and self._finish(problem, context, found)
            # Tighter settings help only a solver that has met the looser ones.
            if context.attempts[-1].status != Status.OPTIMAL or context.deadline.passed:
                return

    def _finish(self, problem: Problem, context: Context, found: ConicCandidate) -> ConicCandidate:
        """The solver's own point, polished only if it misses. The attempt notes both errors."""
        with np.errstate(all="ignore"):
            scaled = scale_for_point(problem, self.units, found.iterate.x)
            own = certify_residuals(problem, found.iterate, scaled).credited(found)
        polished = None
        is_wanted = context.refine and not passes(own, context.tol)
        if is_wanted and not problem.cone_batches and not context.deadline.passed:
            seconds = _POLISH_SHARE * estimate_seconds(problem)
            with suppress(OutOfTime, ChildProcessError):
                polished = call_stoppably(seconds, _polish, problem, scaled, found, context.tol)
        context.attempts[-1] = replace(
            context.attempts[-1], refined_error=polished.error if polished else None
        )
        best = polished if polished and polished.error < own.error else own
        residual_error = solver_error(problem, *found.iterate)
        return credit_solver(best, own, residual_error, context, is_bounded=False)


def _polish(
    problem: Problem, scaled: Scaled, found: ConicCandidate, tol: float
) -> ConicCandidate | None:
    """The first polished point within `tol`, or else the best."""
    best = None
    with np.errstate(all="ignore"):
        for point in polish(scaled.problem, scaled.forward(found.iterate)):
            iterate = scaled.back(point)
            best = better(best, certify_residuals(problem, iterate, scaled))
            if passes(best, tol):
                break
    return best and best.credited(found).append_step("refined")
