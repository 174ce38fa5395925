"""The solver that refines another's points."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.conic.checks.residuals import solver_error
from svmkit.conic.cost import estimate_seconds
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.epigraphs import cap_squares
from svmkit.solvers.interface import ConicSolver, Context, Found_co, Solver, better, passes
from svmkit.solvers.refinement.active_set import refine_active_set
from svmkit.solvers.refinement.box import is_dense_box, refine_box
from svmkit.solvers.refinement.epigraphs import raise_epigraphs
from svmkit.solvers.solver_gap import credit_solver

# Errors below this are rounding, and no reason to prefer the solver's point to the refined one.
_NEGLIGIBLE_ERROR = 1e-11
# By its own measure a solver's point is this accurate only if it needed no rescue.
_PLAINLY_SOLVED = 1e-7
# A refined point with a larger error may have drifted along a flat direction.
_DRIFTED = 1e-9
# The ridge that brings it back, in a scaled problem.
_ANCHOR = 1e-6
# Refinement looks at the deadline after each step, and a step takes at most this share of a solve.
_STEP_SHARE = 1 / 3
# With more cones than this, refinement takes many steps, and longer than the solver did.
_MANY_CONES = 500


@dataclass(frozen=True)
class Refining(Solver[Problem, ConicIterate, Found_co]):
    """Gives the better of `inner`'s point and its refinement, as `certify` judges them.

    Both errors are noted on the latest attempt. With `anchor`, a shorter optimum is tried too.
    With many cones refinement is expensive, and it ends at the first point within the tolerance.
    """

    inner: ConicSolver
    certify: Callable[[ConicIterate], Found_co]
    anchor: bool = False
    is_bounded: bool = False
    """Whether `certify` bounds the optimum of this very problem; see `credit_solver`."""

    def refuses(self, problem: Problem) -> str | None:
        return self.inner.refuses(problem)

    def solve(
        self, problem: Problem, context: Context, start: ConicIterate | None = None
    ) -> Iterator[Found_co | None]:
        for found in self.inner.solve(problem, context, start):
            yield None if found is None else self._finish(problem, context, found)

    def _finish(self, problem: Problem, context: Context, found: ConicCandidate) -> Found_co:
        def judge(iterate: ConicIterate) -> Found_co:
            with np.errstate(all="ignore"):
                return self.certify(iterate).credited(found)

        own = cache(lambda: judge(found.iterate))
        refined = self._improve(problem, context, found.iterate, judge, own)
        refined = refined and refined.append_step("refined")
        context.attempts[-1] = replace(
            context.attempts[-1], refined_error=refined.error if refined else None
        )
        residual_error = solver_error(problem, *found.iterate)
        if refined is None or refined.error > _NEGLIGIBLE_ERROR:
            best = refined if refined and refined.error <= own().error else own()
        elif residual_error <= _PLAINLY_SOLVED and not context.audit:
            return refined
        else:
            best = refined
        return credit_solver(best, own(), residual_error, context, is_bounded=self.is_bounded)

    def _improve(
        self,
        problem: Problem,
        context: Context,
        start: ConicIterate,
        judge: Callable[[ConicIterate], Found_co],
        own: Callable[[], Found_co],
    ) -> Found_co | None:
        """The best refinement of `start`, whose own candidate is `own()`."""
        is_expensive, refined = len(problem.constraints.cone_starts) > _MANY_CONES, None
        if not context.refine or (is_expensive and passes(own(), context.tol)):
            return None
        if is_expensive and passes(refined := judge(raise_epigraphs(problem, start)), context.tol):
            return refined
        if iterate := refine(problem, start, context.deadline):
            refined = better(refined, judge(iterate))
            has_drifted = self.anchor and not passes(
                refined, context.tol if is_expensive else _DRIFTED
            )
            if has_drifted and (near := _refine_near_zero(problem, iterate, context.deadline)):
                refined = better(judge(near), refined)
        return refined


def refine(problem: Problem, iterate: ConicIterate, deadline: Deadline) -> ConicIterate | None:
    """The refined iterate of a well scaled problem, or None if the linear algebra breaks down."""
    try:
        seconds = _STEP_SHARE * estimate_seconds(problem)
        return call_stoppably(seconds, _refine, problem, iterate, deadline)
    except (OutOfTime, ChildProcessError):
        return None


def _refine(problem: Problem, iterate: ConicIterate, deadline: Deadline) -> ConicIterate | None:
    if capped := cap_squares(problem):
        refined = _refine(capped.problem, capped.forward(iterate), deadline)
        return refined and capped.back(refined)
    breakdown = (np.linalg.LinAlgError, FloatingPointError)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        with suppress(*breakdown):
            if is_dense_box(problem) and (point := refine_box(problem, *iterate, deadline)):
                return ConicIterate(*point)
        with suppress(*breakdown):
            try:
                return ConicIterate(*refine_active_set(problem, *iterate, deadline))
            except NotImplementedError:
                # A cone has no Jacobian.
                return raise_epigraphs(problem, iterate)
    return None


def _refine_near_zero(
    problem: Problem, iterate: ConicIterate, deadline: Deadline
) -> ConicIterate | None:
    """Far out along a flat direction, rounding hides the gap."""
    n = problem.n_variables
    identity = sp.eye_array(n, format="csr") if sp.issparse(problem.P) else np.eye(n)
    anchored = refine(replace(problem, P=problem.P + _ANCHOR * identity), iterate, deadline)
    return anchored and refine(problem, anchored, deadline)
