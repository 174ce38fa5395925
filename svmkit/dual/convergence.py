"""When the ascent stops, and how it goes on if its answer is not certified."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from svmkit.base.deadline import OutOfTime
from svmkit.conic.solution import Status
from svmkit.dual.ascent import Ascent

VIOLATION_SHARE = 1e-3
"""The violation that is aimed at, in units of the margin, as a share of the tolerance. It leaves
the free rows so near the margin that the model counts them as on it, and usually is the optimum."""
VERDICTS = {
    Status.OPTIMAL: "converged",
    Status.INACCURATE: "stalled",
    Status.UNBOUNDED: "the multipliers grow without limit",
    Status.LIMIT: "stopped at the time limit",
    Status.FAILED: "a block was not solved",
}
# Once the gap is within this share of the tolerance, so many more epochs are spent on that aim.
_SAFE_GAP, _EXTRA_EPOCHS = 0.5, 2
# An answer that was not certified is followed by one with a goal this much smaller, so many times.
_TIGHTENING, _MOST_ANSWERS = 1e-3, 3
# After so many epochs in a row that do not halve the violation, blocks widen, or the ascent ends.
_SLOW_EPOCHS, _MOST_SLOW_EPOCHS = 2, 25
# A shared equality is stuck if an epoch leaves these shares of its miss and of the worst violation.
_STUCK, _LEADING = 0.25, 0.9


def converge(ascent: Ascent, tol: float, report: Callable[[float], None] | None = None) -> Status:
    """Run epochs until the gap seems within `tol`. `report` is told each estimate of it."""
    solver, least, slow_epochs, misses = ascent.solver, np.inf, 0, np.array(np.inf)
    # A solver that stops short of the bounds will not reach the optimum itself.
    extra_epochs = 0 if solver.near_bound else _EXTRA_EPOCHS
    # A solver library that has missed on the whole dual is asked again only a few times.
    is_whole = solver.is_direct and ascent.is_one_block and ascent.dual.shared is None
    for _ in range(1 + extra_epochs) if is_whole else count():
        violations = ascent.measure()
        aim = VIOLATION_SHARE * tol * ascent.unit
        goal = max(aim, ascent.noise)
        # An answer is credited to a solver library, so that has to be called.
        may_stop = solver.steps or not solver.is_direct
        if ascent.has_diverged:
            return Status.UNBOUNDED
        if violations.worst <= aim and may_stop:
            return Status.OPTIMAL
        gap = ascent.estimate_gap(violations)
        is_within_tol = gap <= _SAFE_GAP * tol
        extra_epochs -= is_within_tol
        if (extra_epochs < 0 or violations.worst <= goal) and may_stop:
            return Status.OPTIMAL if is_within_tol else Status.INACCURATE
        if ascent.deadline.passed:
            return Status.LIMIT
        if report:
            report(gap)
        slow_epochs += 1
        if violations.worst <= least / 2:
            least, slow_epochs = violations.worst, 0
        if slow_epochs > _MOST_SLOW_EPOCHS:
            return Status.INACCURATE
        if slow_epochs > _SLOW_EPOCHS:
            solver.widen()
        if coupling := ascent.coupling:
            coupling.stiffen(
                coupling.misses > np.maximum(_STUCK * misses, _LEADING * violations.worst)
            )
            misses = coupling.misses
        x, scores = ascent.x.copy(), ascent.scores.copy()
        try:
            ascent.run_epoch(violations, goal)
        except OutOfTime:
            # Only some of the scores have followed x.
            ascent.x, ascent.scores = x, scores
            return Status.LIMIT
    return Status.OPTIMAL


def tighten(ascent: Ascent, solve: Callable[[float], Status], tol: float) -> Iterator[Status]:
    """`solve(tol)`, and whenever the caller asks again, the same with a tighter tolerance."""
    for earlier in range(_MOST_ANSWERS):
        steps = ascent.solver.steps
        if earlier:
            # The last answer may have been optimal only for scores that had drifted.
            ascent.move_to(ascent.x)
        status = solve(tol * _TIGHTENING**earlier)
        if earlier and ascent.solver.steps == steps:
            return
        yield status
        if (status == Status.INACCURATE and earlier) or status in (Status.LIMIT, Status.UNBOUNDED):
            return
