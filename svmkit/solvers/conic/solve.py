"""`solve`: a problem, a backend, and a status that has been verified."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from svmkit.backends.base import Backend
from svmkit.backends.registry import get_backend
from svmkit.base.checks import check_number
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.errors import DataError
from svmkit.base.memory import reporting_exhausted_memory
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.base.solver_work import mark_rescue
from svmkit.base.types import Array
from svmkit.conic.checks.proofs import (
    DescentRay,
    FarkasRay,
    descends_for_ever,
    prove_by_crossed_bounds,
)
from svmkit.conic.iterate import ConicCandidate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.far_limits import Relaxed, widen_units, without_far_limits
from svmkit.conic.scaling.units import guess_plausible_units, without_noisy_sides
from svmkit.conic.solution import Solution, Status
from svmkit.solvers.conic.calling import Calling
from svmkit.solvers.conic.integers import solve_with_integers
from svmkit.solvers.conic.ray_search import find_direction, find_ray
from svmkit.solvers.conic.residual_judge import as_solution, search_in_units
from svmkit.solvers.conic.retry import list_able_backends
from svmkit.solvers.conic.unaided import solve_as_given
from svmkit.solvers.interface import Context, best_of, better, passes

# Up to these sizes, scaling and refining to rounding take a few milliseconds, and so come first.
_MOST_SMALL_VARIABLES, _MOST_SMALL_ENTRIES = 50, 5000
# This many solvers get a larger problem as given before it is scaled. Where two have failed, the
# fault more likely lies in the units, or there is no optimum.
_MOST_LEADING = 2


def solve(
    problem: Problem,
    backend: str | Backend = "auto",
    *,
    tol: float = 1e-6,
    time_limit: float | None = None,
) -> Solution:
    """Solve a general convex problem, and check the answer.

    The status is optimal, infeasible or unbounded only if svmkit verified it. A solver's failure
    raises no error, so look at the status. With integers, optimal means that the point meets the
    solver's own `bound`.

    Args:
        problem: The problem, from `Problem.qp`, `Problem.from_cvxpy` or a `ProblemBuilder`.
        backend: As in `fit`.
        tol: The largest relative residuals and gap, recomputed from the problem, that count as
            optimal. It lies in (0, 1].
        time_limit: Seconds after which the search stops, or None for no limit.

    Returns:
        The status with the best point, or with the proof that there is no optimum.

    Raises:
        DataError: For an argument that cannot be used.
        TooLargeError: If the solve would not have room in memory.
        UnsupportedProblemError: If the backend cannot express the problem.

    Examples:
        >>> import svmkit
        >>> solution = svmkit.solve(svmkit.Problem.qp(P=[[2]], q=[-6], ub=1))
        >>> print(solution.status, solution.x.round(3), round(solution.objective, 3))
        optimal [1.] -5.0
    """
    if not isinstance(problem, Problem):
        raise DataError(f"problem must be a Problem, not {type(problem).__name__}.")
    check_number("tol", tol, high=1.0)
    with single_blas_thread(), reporting_exhausted_memory("The solve"):
        context = Context(tol, Deadline(time_limit))
        if problem.integer is not None:
            return solve_with_integers(problem, get_backend(backend), context, solve_to_verdict)
        solution = solve_to_verdict(problem, get_backend(backend), context, tries_as_given=True)
    if solution.status != Status.OPTIMAL:
        return solution
    return replace(solution, route=mark_rescue(solution.route, solution.solver_gap))


def solve_to_verdict(
    problem: Problem,
    backend: Backend,
    context: Context,
    stops_at: Callable[[Solution], bool] | None = None,
    *,
    tries_as_given: bool = False,
    size: float | None = None,
    first_units: Array | None = None,
) -> Solution:
    """`solve` on checked arguments: each guess at the units in turn, until one gives a verdict.

    The search also ends, without a verdict, at an inaccurate solution that meets `stops_at`,
    and such a solution is refined only as far as that is cheap.
    With `tries_as_given`, each solver also gets the problem unscaled. `size` is the objective's
    expected magnitude, if anything is known of it, and `first_units` are tried before any guess.
    """
    if ray := prove_by_crossed_bounds(problem):
        return Solution(problem, Status.INFEASIBLE, backend=backend.name, ray=ray)
    # A limit near the largest float overflows in other units, and infinity then serves as well.
    deadline = context.deadline
    with np.errstate(over="ignore"), deadline.enforced():
        guesses = guess_plausible_units(problem)
        try:
            units = next(guesses) if first_units is None else first_units
        except OutOfTime:
            return Solution(problem, Status.LIMIT, backend=backend.name)
        search = _Search(backend, replace(context, audit=True), units, stops_at, size)
        solutions = search.solve_each(problem, guesses)
        if tries_as_given:
            as_given = search.solve_as_given(problem)
            leading = 0 if _is_small(problem) or problem.cone_batches else _MOST_LEADING
            solutions = chain(islice(as_given, leading), solutions, as_given)
        best = next(solutions)
        while not search.ends_at(best) and (other := next(solutions, None)):
            if other.status.is_verdict or other.residuals.worst < best.residuals.worst:
                best = other
    attempts = tuple(context.attempts)
    if not best.status.is_verdict and (deadline.passed or attempts[-1].status == Status.LIMIT):
        best = replace(best, status=Status.LIMIT)
    return replace(best, backend=best.backend or attempts[-1].backend, attempts=attempts)


def _is_small(problem: Problem) -> bool:
    return problem.n_variables <= _MOST_SMALL_VARIABLES and problem.A.nnz <= _MOST_SMALL_ENTRIES


@dataclass
class _Search:
    """The tries of one solve: in each guess at the units, and on the problem as given."""

    backend: Backend
    context: Context
    likely_units: Array
    stops_at: Callable[[Solution], bool] | None
    size: float | None

    def ends_at(self, solution: Solution) -> bool:
        if solution.status.is_verdict or self.context.deadline.passed:
            return True
        is_inaccurate = solution.status == Status.INACCURATE
        return is_inaccurate and self.stops_at is not None and self.stops_at(solution)

    def solve_as_given(self, problem: Problem) -> Iterator[Solution]:
        """One solution for each solver that takes the problem as it stands."""
        context = self.context
        for backend in list_able_backends(self.backend, problem):
            calling = Calling(backend, {}, self.backend.is_stoppable)
            if not calling.refuses(problem):
                tries = solve_as_given(problem, calling, self.likely_units, context)
                yield as_solution(problem, best_of(tries, context.tol), context.tol)

    def solve_each(self, problem: Problem, other_units: Iterable[Array]) -> Iterator[Solution]:
        """One solution for each guess at the units."""
        for units in chain([self.likely_units], other_units):
            yield self._solve_near(problem, units)
        # Beside an optimum of 0, even a side at rounding level leaves a large relative gap.
        if cleaned := without_noisy_sides(problem, self.likely_units):
            solution = self._solve_near(cleaned, self.likely_units)
            if solution.status == Status.OPTIMAL:
                x = np.clip(solution.point()[0], problem.lb, problem.ub)
                yield replace(solution, problem=problem, x=x)

    def _solve_near(self, problem: Problem, units: Array) -> Solution:
        """Solve without the far limits, and widen the units whenever the answer runs into one."""
        deadline = self.context.deadline
        while True:
            relaxed = without_far_limits(problem, units)
            solution = relaxed.restore(self._solve_relaxed(relaxed, units))
            ray = solution.ray
            heading = ray.point if isinstance(ray, DescentRay) else solution.x
            if heading is None:
                return solution
            if relaxed.measure_step(heading) >= 1:
                if not isinstance(ray, DescentRay) or descends_for_ever(problem, ray.direction):
                    return solution
                # A far limit stops this direction, but there may be another that none stops.
                other = find_direction(problem, self.likely_units, self.backend, deadline)
                if other is not None:
                    return replace(solution, ray=DescentRay(ray.point, other))
                heading = ray.direction
            with np.errstate(all="ignore"):
                previous, units = units, widen_units(units, heading, relaxed.measure_step(heading))
            if deadline.passed or not np.isfinite(units).all() or (units == previous).all():
                return Solution(problem, Status.FAILED)

    def _solve_relaxed(self, relaxed: Relaxed, units: Array) -> Solution:
        """Look for an optimum and, at the first sign that there is none, for a ray."""
        problem, backend, context = relaxed.problem, self.backend, self.context
        best, is_diagnosed = None, False
        size = self.size if units is self.likely_units else None

        def suffices(found: ConicCandidate) -> bool:
            solution = relaxed.restore(as_solution(problem, found, context.tol))
            return self.stops_at is not None and self.stops_at(solution)

        search = search_in_units(
            problem, units, backend, context, size, suffices if self.stops_at else None
        )
        with suppress(OutOfTime):
            for count, found in enumerate(search):
                best = better(best, found)
                if passes(best, context.tol) or context.deadline.passed:
                    break
                claim = context.attempts[-1].status
                # A solver often stops just short of its own tolerance, and seeking a ray is slow.
                if not count and claim == Status.INACCURATE and best and suffices(best):
                    break
                if not is_diagnosed and (claim != Status.OPTIMAL or count):
                    is_diagnosed = True
                    ray = find_ray(problem, units, self.likely_units, backend, context.deadline)
                    if isinstance(ray, FarkasRay):
                        return Solution(problem, Status.INFEASIBLE, ray=ray)
                    if isinstance(ray, DescentRay):
                        return Solution(problem, Status.UNBOUNDED, ray=ray)
                if best and suffices(best):
                    break
        return as_solution(problem, best, context.tol)
