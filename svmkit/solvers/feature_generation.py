"""Feature generation, for a penalty that leaves most weights at 0.

The problem is solved on a few features, and without the rows where the loss is flat. Its answer,
filled up with zeros, is optimal for the whole problem unless the multipliers move a weight that was
left out away from 0, or a row that was left out has a loss. Those join, and it is solved again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.types import Array
from svmkit.data.chunks import LocalData
from svmkit.data.rows import Point
from svmkit.risk.certificate import RiskCandidate, certify
from svmkit.risk.certificate.primal import find_primal_at_zero
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.losses import Loss
from svmkit.risk.parts.constraints import Polyhedron
from svmkit.risk.parts.ramps import Ramp
from svmkit.risk.problem import RiskProblem, leave_in_place
from svmkit.solvers.interface import Context, RiskSolver, best_of
from svmkit.solvers.step import Step

# So many features may join in one round, or as many as are in use if that is more.
_FEWEST_JOINING = 100
# A feature under this much pressure is likely to be needed, and joins if there is room.
_LIKELY = 0.85
# A row this near to a kink is likely to be needed. The unit is that of the targets.
_NEAR_KINK = 0.2
# The guide smooths each kink over this width, and solves to this gap.
_GUIDE_WIDTH, _GUIDE_TOL = 0.05, 1e-2


@dataclass(frozen=True)
class FeatureGeneration(RiskSolver):
    """`inner` solves each part. `guide` solves the `smoothed` problem, to find the first part."""

    inner: RiskSolver
    guide: RiskSolver | None = None

    def refuses(self, problem: RiskProblem) -> str | None:
        risk = problem.risk
        if risk.penalty.pressure(np.zeros(risk.n_features)) is None:
            return "The penalty holds no weight at 0."
        if len(risk.constraints) or risk.margin.variable or risk.has_hard_ramp:
            return "The problem may have no optimum on a part of its features and rows."
        return None

    def describe(self, problem: RiskProblem) -> Step:
        first = (
            "the features that descent finds for a smoothed loss"
            if self.guide
            else "a few features"
        )
        action = (
            f"Start from {first}, and leave out the rows where the loss is flat. Check each answer "
            "on all features and rows, and add those that it needs"
        )
        branches = (
            replace(each, uses_start=False) for each in self.inner.describe(problem).branches
        )
        return Step("generated", action, branches=tuple(branches), uses_start=True)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        problem = leave_in_place(problem)
        point, alpha = self._begin(problem, context, start)
        features, rows = _select(problem, point, _measure_pressure(problem, alpha))
        least_error = np.inf
        while not context.deadline.passed:
            context.progress.update(f"Solving on {features.sum():,} of {len(features):,} features")
            part = _restrict(problem, features, rows)
            guess = RiskIterate(point._replace(w=point.w[features]))
            if (found := best_of(self.inner.solve(part, context, guess), context.tol)) is None:
                yield None
                return
            point, a = _fill_up(part, found.iterate, features, rows)
            whole = certify(problem, point.w, a, np.empty(0))
            yield whole.credited(found).prepend_step("generated")

            pressure = _measure_pressure(problem, problem.risk.alpha(a))
            has_loss = problem.risk.largest_excess(problem.rows.residual(point)) > 0
            if not ((pressure[~features] > 1).any() or has_loss[~rows].any()):
                return
            # The part shrinks only when the gap has fallen, so the rounds cannot go in a circle.
            if whole.error < least_error / 2:
                least_error = whole.error
                features, rows = _select(problem, point, pressure)
            else:
                joining, near = _select(problem, point, np.where(features, 0.0, pressure))
                features, rows = features | joining, rows | near

    def _begin(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None
    ) -> tuple[Point, Array]:
        """A first point, and each row's net multiplier."""
        soft = smoothed(problem)
        if self.guide is not None:
            found = best_of(
                self.guide.solve(soft, replace(context, tol=_GUIDE_TOL), start), _GUIDE_TOL
            )
            start = found.iterate if found else start
        if start is None:
            zero = find_primal_at_zero(soft.risk, soft.rows, soft.statistics.spread)
            assert zero is not None
            start = RiskIterate(zero.point)
        if start.alpha is not None:
            return start.point, problem.data.column(start.alpha)
        rates = soft.risk.slopes(soft.rows.residual(start.point))
        return start.point, soft.risk.alpha(rates) * soft.rows.weight


@dataclass(frozen=True)
class _Smoothed(Loss):
    """`loss`, with each kink rounded off over `width` around it."""

    loss: Loss
    width: float

    def ramps(self) -> tuple[Ramp, ...]:
        return tuple(
            ramp.smoothed(self.width) if ramp.cap and not ramp.softness else ramp
            for ramp in self.loss.ramps()
        )


def smoothed(problem: RiskProblem) -> RiskProblem:
    loss = _Smoothed(problem.risk.loss, _GUIDE_WIDTH * problem.statistics.y_spread)
    return replace(problem, risk=replace(problem.risk, loss=loss))


def _measure_pressure(problem: RiskProblem, alpha: Array) -> Array:
    rows = problem.rows
    pressure = problem.risk.penalty.pressure((alpha * rows.sign) @ rows.X)
    assert pressure is not None
    return pressure


def _select(problem: RiskProblem, point: Point, pressure: Array) -> tuple[Array, Array]:
    """Masks of the features in use or under the most pressure, and of the rows that may matter."""
    risk, is_used = problem.risk, point.w != 0
    others = pressure[~is_used & np.isfinite(pressure)]
    count = min(max(_FEWEST_JOINING, int(is_used.sum())), len(others))
    least = max(np.partition(others, -count)[-count], min(_LIKELY, others.max())) if count else 0.0
    features = is_used | (pressure >= least)
    excess = risk.largest_excess(problem.rows.residual(point))
    is_near = excess >= min(-_NEAR_KINK * problem.statistics.y_spread, excess.max())
    # A loss that is no QP is nowhere flat.
    return features, is_near | (not risk.is_quadratic)


def _restrict(problem: RiskProblem, features: Array, rows: Array) -> RiskProblem:
    columns, kept = np.flatnonzero(features), problem.rows
    kept = replace(kept, X=kept.X[:, columns])[np.flatnonzero(rows)]
    penalty, nothing = problem.risk.penalty.restrict(columns), Polyhedron((), len(columns))
    sides = (kept.y < 0, kept.y > 0) if len(problem.totals) > 1 else (slice(None),)
    return RiskProblem(
        replace(problem.risk, penalty=penalty, constraints=nothing),
        LocalData(kept),
        replace(problem.statistics, spread=problem.statistics.spread[columns], centre=None),
        np.array([kept.weight[side].sum() for side in sides]),
    )


def _fill_up(
    part: RiskProblem, iterate: RiskIterate, features: Array, rows: Array
) -> tuple[Point, Array]:
    """The point and the multipliers of the whole problem."""
    w, a = np.zeros(len(features)), np.zeros((len(part.risk.ramps), len(rows)))
    w[features] = iterate.point.w
    if iterate.a is not None:
        a[:, rows] = iterate.a
    else:
        assert iterate.alpha is not None
        a[:, rows] = part.risk.split_alpha(part.data.column(iterate.alpha))
    return iterate.point._replace(w=w), a
