"""The ascent for a penalty plus a loss: where it starts, and what it answers.

A penalty other than ½‖w‖² is matched by a search over λ in λ‖w‖²/2.
"""

from collections.abc import Callable, Iterator

import numpy as np

from svmkit.base.deadline import Deadline
from svmkit.base.types import Array
from svmkit.conic.solution import Status
from svmkit.dual.ascent import Ascent
from svmkit.dual.blocks import BlockSolver
from svmkit.dual.convergence import VERDICTS, VIOLATION_SHARE, converge, tighten
from svmkit.dual.of_risk import choose_signs, state_dual
from svmkit.dual.rows import KernelRows
from svmkit.risk.answer import Answer, ScoredAnswer
from svmkit.risk.certificate.bound import restore_dual_feasibility
from svmkit.risk.dual import DualForm, search_ridge
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem

# Violations, in units of the margin: how far from the margin a start's verdict on a row is trusted,
# and how well the rows that are nearer are solved for.
_TRUSTED, _FIRST_TARGET = 0.2, 0.3
# A start's multiplier that rounding has moved this share off its cap would count as free.
_AT_CAP = 1e-14


class RiskRun:
    """`report` is told the estimated gap before each epoch."""

    def __init__(
        self,
        problem: RiskProblem,
        K: KernelRows,
        solver: BlockSolver,
        deadline: Deadline,
        report: Callable[[float], None] | None = None,
    ) -> None:
        self.problem, self.form, self.report = problem, DualForm(problem.risk, problem.rows), report
        self.sign, self.ascent = (
            choose_signs(self.form),
            Ascent(state_dual(self.form), K, solver, deadline),
        )

    def answers(self, tol: float, start: RiskIterate | None) -> Iterator[Answer]:
        self._begin(start)
        yield from map(self.answer, tighten(self.ascent, self._match_penalty, tol))

    def answer(self, status: Status) -> Answer:
        problem, ascent = self.problem, self.ascent
        a = np.abs(ascent.x).reshape(-1, problem.data.n)
        answer = Answer(a, ascent.solver.steps, status, VERDICTS[status], ridge=ascent.ridge)
        if problem.kernel is not None and not problem.kernel.always_semidefinite:
            # The ascent reads a row as a column too, and this matrix may be symmetric only roughly.
            return answer
        return ScoredAnswer(**vars(answer), scores=ascent.scores.copy(), drift=ascent.drift)

    def _begin(self, start: RiskIterate | None) -> None:
        problem, ascent, risk = self.problem, self.ascent, self.problem.risk
        if start is not None:
            length = float(np.linalg.norm(start.point.w))
            ascent.ridge = risk.penalty.ridge(length or 1.0) or 1.0
        if start is not None and start.alpha is not None:
            a = risk.split_alpha(problem.data.column(start.alpha))
            a, cap = restore_dual_feasibility(risk, problem.rows, a).ravel(), self.form.cap
            ascent.move_to(self.sign * np.where(a >= (1 - _AT_CAP) * cap, cap, a))
        elif start is not None:
            point, expansion = start.point, start.expansion
            if expansion is None:
                scores = problem.rows.scores(point.w)
            else:
                scores = problem.data.column(expansion.scores)
            self._begin_from_values(scores + point.b, point.level if risk.margin.reward else 0.0)
        elif ascent.dual.totals.any():
            priority = np.random.default_rng(0).random(len(ascent.x))
            ascent.move_to(ascent.dual.meet_totals(ascent.x, priority))

    def _begin_from_values(self, f: Array, level: float) -> None:
        """Rows well inside f's margin start at their caps, and those near it are solved for."""
        ascent, form = self.ascent, self.form
        excess = form.gain + level - form.direction * f[form.row]
        a = np.where((excess > 0) & form.has_plain_caps, form.cap, 0.0)
        ascent.move_to(ascent.dual.meet_totals(self.sign * a, self.sign * excess))
        distance = np.abs(excess) if form.has_plain_caps else np.maximum(-excess, 0.0)
        nearest = np.quantile(distance, min(ascent.solver.n_new / len(distance), 1.0))
        unit = ascent.dual.unit + abs(level)
        near = np.flatnonzero(distance <= max(_TRUSTED * unit, nearest))
        ascent.solve_among(near, _FIRST_TARGET * unit, _FIRST_TARGET * unit)

    def _match_penalty(self, tol: float) -> Status:
        ascent, status = self.ascent, Status.LIMIT

        def solve(ridge: float) -> float | None:
            nonlocal status
            ascent.ridge = ridge
            status = converge(ascent, tol, self.report)
            has_failed = status in (Status.LIMIT, Status.UNBOUNDED)
            return None if has_failed else float(ascent.beta @ ascent.scores)

        search_ridge(self.problem.risk.penalty, solve, ascent.ridge, VIOLATION_SHARE * tol)
        return status
