"""One run of the pairwise method: where it starts, and when it stops.

A penalty other than ½‖w‖² is matched by a search over λ in λ‖w‖²/2.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from svmkit.backends.coordinate.kernel.ascent import Ascent
from svmkit.backends.coordinate.kernel.block import VIOLATION_SHARE
from svmkit.backends.coordinate.kernel.block_loops import MOST_VARIABLES
from svmkit.backends.coordinate.kernel.kernel_rows import KernelRows, open_rows
from svmkit.backends.coordinate.kernel.signed_dual import SignedDual
from svmkit.backends.method import Answer, ScoredAnswer
from svmkit.backends.together import reuse
from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.types import Array
from svmkit.conic.solution import Status
from svmkit.risk.certificate.bound import restore_dual_feasibility
from svmkit.risk.dual import DualForm, search_ridge
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem

# Once the gap is within this share of the tolerance, so many more epochs are spent on that aim.
_SAFE_GAP, _EXTRA_EPOCHS = 0.5, 2
# An answer that was not certified is followed by one with a goal this much smaller, so many times.
_TIGHTENING, _MOST_ANSWERS = 1e-3, 3
# After so many epochs in a row that do not halve the violation, blocks widen, or the ascent ends.
_SLOW_EPOCHS, _MOST_SLOW_EPOCHS = 2, 25
# Of the cache, a block's matrix, its copies and its factor take at most this share.
_BLOCK_SHARE, _BLOCK_BYTES_PER_ENTRY = 0.5, 32
# Violations, in units of the margin: how far from the margin a start's verdict on a row is trusted,
# and how well the rows that are nearer are solved for.
_TRUSTED, _FIRST_TARGET = 0.2, 0.3
# A start's multiplier that rounding has moved this share off its cap would count as free.
_AT_CAP = 1e-14

_VERDICTS = {
    Status.OPTIMAL: "converged",
    Status.INACCURATE: "stalled",
    Status.UNBOUNDED: "the multipliers grow without limit",
    Status.LIMIT: "stopped at the time limit",
}


class PairwiseRun:
    def __init__(
        self, problem: RiskProblem, tol: float, deadline: Deadline, cache_bytes: float
    ) -> None:
        self.problem, self.tol, self.deadline = problem, tol, deadline
        self.form = DualForm(problem.risk, problem.rows)
        self.dual = SignedDual(self.form)
        widest = math.sqrt(_BLOCK_SHARE * cache_bytes / _BLOCK_BYTES_PER_ENTRY)
        K = _open_or_reuse(problem, (1 - _BLOCK_SHARE) * cache_bytes)
        self.ascent = Ascent(
            self.dual, K, problem.gram.sizes, min(int(widest), MOST_VARIABLES), deadline
        )
        self.status = Status.LIMIT

    def answers(self, start: RiskIterate | None) -> Iterator[Answer]:
        self._begin(start)
        for count in range(_MOST_ANSWERS):
            steps = self.ascent.steps
            if count:
                # The last answer may have been optimal only for scores that had drifted.
                self.ascent.move_to(self.ascent.x)
            self._match_penalty(self.tol * _TIGHTENING**count)
            if count and self.ascent.steps == steps:
                return
            yield self._answer()
            is_stalled_afresh = self.status == Status.INACCURATE and count
            if is_stalled_afresh or self.status in (Status.LIMIT, Status.UNBOUNDED):
                return

    def _begin(self, start: RiskIterate | None) -> None:
        problem, ascent, risk = self.problem, self.ascent, self.problem.risk
        if start is not None:
            length = float(np.linalg.norm(start.point.w))
            ascent.ridge = risk.penalty.ridge(length or 1.0) or 1.0
        if start is not None and start.alpha is not None:
            a = risk.split_alpha(problem.data.column(start.alpha))
            a, cap = restore_dual_feasibility(risk, problem.rows, a).ravel(), self.form.cap
            ascent.move_to(self.dual.sign * np.where(a >= (1 - _AT_CAP) * cap, cap, a))
        elif start is not None:
            point, expansion = start.point, start.expansion
            if expansion is None:
                scores = problem.rows.scores(point.w)
            else:
                scores = problem.data.column(expansion.scores)
            self._begin_from_values(scores + point.b, point.level if risk.margin.reward else 0.0)
        elif any(self.dual.totals):
            ascent.move_to(self.dual.fill(-np.random.default_rng(0).random(len(ascent.x))))

    def _begin_from_values(self, f: Array, level: float) -> None:
        """Rows well inside f's margin start at their caps, and those near it are solved for."""
        ascent, form = self.ascent, self.form
        excess = form.gain + level - form.direction * f[form.row]
        ascent.move_to(self.dual.fill(excess if form.has_plain_caps else excess - excess.max()))
        distance = np.abs(excess) if form.has_plain_caps else np.maximum(-excess, 0.0)
        nearest = np.quantile(distance, min(ascent.n_new / len(distance), 1.0))
        unit = float(np.abs(form.gain).mean()) + abs(level)
        near = np.flatnonzero(distance <= max(_TRUSTED * unit, nearest))
        ascent.solve_among(near, _FIRST_TARGET * unit, _FIRST_TARGET * unit)

    def _match_penalty(self, tol: float) -> None:
        ascent = self.ascent

        def solve(ridge: float) -> float | None:
            ascent.ridge = ridge
            self.status = self._converge(tol)
            has_failed = self.status in (Status.LIMIT, Status.UNBOUNDED)
            return None if has_failed else float(ascent.beta @ ascent.scores)

        search_ridge(self.problem.risk.penalty, solve, ascent.ridge, VIOLATION_SHARE * tol)

    def _converge(self, tol: float) -> Status:
        ascent, least, slow_epochs, extra_epochs = self.ascent, np.inf, 0, _EXTRA_EPOCHS
        while True:
            violations = ascent.measure()
            aim = VIOLATION_SHARE * tol * ascent.unit
            goal = max(aim, ascent.noise)
            if ascent.has_diverged:
                return Status.UNBOUNDED
            if violations.worst <= aim:
                return Status.OPTIMAL
            is_within_tol = ascent.estimate_gap(violations) <= _SAFE_GAP * tol
            extra_epochs -= is_within_tol
            if extra_epochs < 0 or violations.worst <= goal:
                return Status.OPTIMAL if is_within_tol else Status.INACCURATE
            if self.deadline.passed:
                return Status.LIMIT
            slow_epochs += 1
            if violations.worst <= least / 2:
                least, slow_epochs = violations.worst, 0
            if slow_epochs > _MOST_SLOW_EPOCHS:
                return Status.INACCURATE
            if slow_epochs > _SLOW_EPOCHS:
                ascent.widen_blocks()
            x, scores = ascent.x.copy(), ascent.scores.copy()
            try:
                ascent.run_epoch(violations, goal)
            except OutOfTime:
                # Only some of the scores have followed x.
                ascent.x, ascent.scores = x, scores
                return Status.LIMIT

    def _answer(self) -> Answer:
        problem, ascent = self.problem, self.ascent
        a = np.abs(ascent.x).reshape(-1, problem.data.n)
        answer = Answer(a, ascent.steps, self.status, _VERDICTS[self.status], ridge=ascent.ridge)
        if problem.kernel is not None and not problem.kernel.always_semidefinite:
            # The ascent reads a row as a column too, and this matrix may be symmetric only roughly.
            return answer
        return ScoredAnswer(**vars(answer), scores=ascent.scores.copy(), drift=ascent.drift)


def _open_or_reuse(problem: RiskProblem, cache_bytes: float) -> KernelRows:
    """Fits of each class against the rest have the same rows, and so the same matrix."""
    make = partial(open_rows, problem.gram, cache_bytes)
    if problem.kernel is None or problem.numbers is None:
        return make()
    return reuse(problem.numbers.tobytes(), make, lambda rows: not rows.is_full)
