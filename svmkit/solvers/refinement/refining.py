"""The solver that refines another's points."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.conic.bound import Bounding
from svmkit.conic.checks.residuals import solver_error
from svmkit.conic.cost import estimate_seconds
from svmkit.conic.iterate import ConicCandidate, ConicIterate
from svmkit.conic.problem import Problem
from svmkit.conic.scaling.epigraphs import cap_squares
from svmkit.solvers.interface import ConicSolver, Context, Found_co, Solver, better, passes
from svmkit.solvers.refinement.active_set import MOST_NEWTON_STEPS, reach_no_cost, refine_active_set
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
# In a scaled problem, a solver cannot tell an objective below this from 0.
_NO_COST = 1e-5
# Refinement looks at the deadline after each step, and a step takes at most this share of a solve.
_STEP_SHARE = 1 / 3
# With more cones than this, refinement takes many steps, and longer than the solver did.
_MANY_CONES = 500
# A caller that can certify a rough point is asked from this many on, as with a cone for each row.
_MANY_CONES_TO_ASK = 200
# On so few entries a step takes a fraction of a millisecond, and none is worth saving.
_MOST_CHEAP_ENTRIES = 5000
# Where the solver's point shows the active set, refinement ends within this many steps.
_FEWEST_ALLOWED_STEPS = 8


@dataclass(frozen=True)
class Refining(Solver[Problem, ConicIterate, Found_co]):
    """Gives the better of `inner`'s point and its refinement, as `certify` judges them.

    Both errors are noted on the latest attempt. With `anchor`, a shorter optimum is tried too.
    With many cones refinement is expensive, and it ends at the first point within the tolerance.

    With `suffices`, which says whether the caller accepts a point, refinement first takes no more
    steps than the solver did. It runs in full only if neither that point nor the solver's will do.
    """

    inner: ConicSolver
    certify: Callable[[ConicIterate], Found_co]
    anchor: bool = False
    is_bounded: bool = False
    """Whether `certify` bounds the optimum of this very problem; see `credit_solver`."""
    suffices: Callable[[Found_co], bool] | None = None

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
        if not context.refine:
            return None
        suffices = self.suffices or partial(passes, tol=context.tol)
        if self.suffices and _looks_costless(problem, start):
            seconds, deadline = _STEP_SHARE * estimate_seconds(problem), context.deadline
            iterate = call_stoppably(seconds, reach_no_cost, problem, start.x, deadline)
            if iterate and (costless := judge(iterate)).error <= own().error and suffices(costless):
                return costless
        most_cones = _MANY_CONES if self.suffices is None else _MANY_CONES_TO_ASK
        has_many_cones, refined = len(problem.constraints.cone_starts) > most_cones, None
        if has_many_cones:
            if suffices(own()):
                return None
            if passes(refined := judge(raise_epigraphs(problem, start)), context.tol):
                return refined
        elif self.suffices and (steps := _allow_steps(problem, context)) < MOST_NEWTON_STEPS:
            iterate = refine(problem, start, context.deadline, steps)
            refined = iterate and judge(iterate)
            if suffices(refined if refined and refined.error <= own().error else own()):
                return refined
        if iterate := refine(problem, start, context.deadline):
            refined = better(refined, judge(iterate))
            has_drifted = self.anchor and not passes(
                refined, context.tol if has_many_cones else _DRIFTED
            )
            if has_drifted and (near := _refine_near_zero(problem, iterate, context.deadline)):
                refined = better(judge(near), refined)
        return refined


def _allow_steps(problem: Problem, context: Context) -> int:
    """As many as the solver just took. A step of either factors a system of the same shape."""
    iterations = context.attempts[-1].iterations
    if iterations is None or problem.A.nnz <= _MOST_CHEAP_ENTRIES:
        return MOST_NEWTON_STEPS
    return max(iterations, _FEWEST_ALLOWED_STEPS)


def refine(
    problem: Problem, iterate: ConicIterate, deadline: Deadline, most_steps: int = MOST_NEWTON_STEPS
) -> ConicIterate | None:
    """The refined iterate of a well scaled problem, or None if the linear algebra breaks down."""
    try:
        seconds = _STEP_SHARE * estimate_seconds(problem)
        return call_stoppably(seconds, _refine, problem, iterate, deadline, most_steps)
    except (OutOfTime, ChildProcessError):
        return None


def _refine(
    problem: Problem, iterate: ConicIterate, deadline: Deadline, most_steps: int
) -> ConicIterate | None:
    if capped := cap_squares(problem):
        refined = _refine(capped.problem, capped.forward(iterate), deadline, most_steps)
        return refined and capped.back(refined)
    breakdown = (np.linalg.LinAlgError, FloatingPointError)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        with suppress(*breakdown):
            if is_dense_box(problem) and (point := refine_box(problem, iterate, deadline)):
                return point
        with suppress(*breakdown):
            try:
                return refine_active_set(problem, iterate, deadline, most_steps)
            except NotImplementedError:
                # A cone has no Jacobian.
                return raise_epigraphs(problem, iterate)
    return None


def _looks_costless(problem: Problem, iterate: ConicIterate) -> bool:
    """Whether multipliers of 0 leave a small gap, and no larger one than the solver's do.

    The optimum is then likely 0, as when a kernel interpolates. The solver's multipliers are noise,
    and each stage of refinement would only shrink them.
    """
    (x, z), zero = iterate, np.zeros(problem.n_variables)
    cost = x @ (problem.P @ x / 2 + problem.q)
    if not 0 < cost <= min(_NO_COST, z @ (problem.b - problem.A @ x)):
        return False
    return Bounding(problem).find_bound(zero, np.zeros(len(z))) == problem.constant


def _refine_near_zero(
    problem: Problem, iterate: ConicIterate, deadline: Deadline
) -> ConicIterate | None:
    """Far out along a flat direction, rounding hides the gap."""
    n = problem.n_variables
    identity = sp.eye_array(n, format="csr") if sp.issparse(problem.P) else np.eye(n)
    anchored = refine(replace(problem, P=problem.P + _ANCHOR * identity), iterate, deadline)
    return anchored and refine(problem, anchored, deadline)
