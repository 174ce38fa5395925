"""Conflicting rows whose loss swamps the objective, fitted at a share of their weight.

A model that holds them at their floor is optimal for their whole weight too.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.types import EPS, Array
from svmkit.data.chunks import Chunk
from svmkit.data.rows import Point
from svmkit.risk.certificate import DualityGap, RiskCandidate
from svmkit.risk.certificate.conflicts import (
    MOST_CONFLICTING_ROWS,
    Conflicts,
    SetScores,
    find_swamping_conflicts,
)
from svmkit.risk.iterate import PerRow, Reweighted, RiskIterate
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem

# At their reduced weight the conflicts still cost this many times the rest, which holds them.
_DOMINANCE = 30.0
# No method is asked for a smaller gap than this, which is near to rounding.
_TIGHTEST = 1e-13
# Weights are equal, apart from rounding, unless the largest is this many times their mean.
_UNEVEN = 1 + 1e-6
# Another fit is worth its time only if a share or the aim changes by this factor.
_WORTH_A_REFIT = 2.0


@dataclass(frozen=True)
class Lightening:
    """Each set of conflicting rows keeps its `share` of its weight.

    A method that stops at its tolerance is given `aim` in its place, since the gap that counts is
    that above the floor. `has_slipped` says that some set has once left its floor.
    """

    conflicts: Conflicts
    share: Array
    aim: float
    has_slipped: bool = False

    @staticmethod
    def in_advance(problem: RiskProblem, tol: float) -> "Lightening | None":
        """For conflicts that swamp even the loss at f = 0. At their weight a solver may stall."""
        data, heaviest = problem.data, problem.data.largest_values()[0]
        is_uneven = heaviest > _UNEVEN * problem.statistics.row_weight
        if not is_uneven or MOST_CONFLICTING_ROWS * heaviest < problem.totals.sum():
            return None
        zero = RiskIterate(Point(np.zeros(data.d), 0.0, 1.0))
        loss = sum(data.map(_sum_loss, problem.risk, zero))
        if (conflicts := find_swamping_conflicts(problem, zero, loss)) is None:
            return None
        net_objective = max(loss - conflicts.floor.sum(), EPS * loss)
        return Lightening(conflicts, _find_least_shares(conflicts, net_objective), tol)

    @staticmethod
    def at_whole_weight(conflicts: Conflicts, tol: float) -> "Lightening":
        return Lightening(conflicts, np.ones(len(conflicts.floor)), tol)

    def apply(self, problem: RiskProblem) -> RiskProblem:
        return problem.with_weights(self.weights)

    def undo(self, found: RiskCandidate, measured: SetScores) -> RiskCandidate:
        """A candidate of the lightened problem, restated for the rows' whole weight."""
        conflicts, missing = self.conflicts, 1 - self.share
        net_gap = conflicts.measure_net_gap(found.evidence, measured, self.share)
        floor = float(missing @ conflicts.floor)
        loss = floor + float(missing @ conflicts.excess(measured, forgive_rounding=False))
        assert found.iterate.alpha is not None
        alpha = _WholeAlpha(self, Reweighted(found.iterate.alpha, self.weights))
        return replace(
            found,
            iterate=replace(found.iterate, a=None, alpha=alpha),
            evidence=found.evidence.shifted(loss, floor, net_gap),
        )

    def revise(self, gap: DualityGap, measured: SetScores, tol: float) -> "Lightening | None":
        """After a miss: the sets that left their floor get heavier.

        If none ever has, all get lighter. None if that would leave things much as they are.
        """
        conflicts = self.conflicts
        net = gap.net_objective(float(self.share @ conflicts.floor))
        excess = (1 - self.share) * conflicts.excess(measured, forgive_rounding=True)
        if slips := bool(excess.sum() > tol * net):
            share = np.minimum(np.where(excess > 0, _DOMINANCE * self.share, self.share), 1.0)
        else:
            share = self.share if self.has_slipped else _find_least_shares(conflicts, net)
        aim = max(tol / 4 * net / (net + float(share @ conflicts.floor)), min(tol, _TIGHTEST))
        changes = np.append(share / self.share, aim / self.aim)
        if not slips and np.maximum(changes, 1 / changes).max() <= _WORTH_A_REFIT:
            return None
        return Lightening(conflicts, share, aim, self.has_slipped or slips)

    def weights(self, chunk: Chunk) -> Array:
        weight, (index, owner) = chunk.weight.copy(), self.conflicts.places.find(chunk)
        weight[index] *= self.share[owner]
        return weight


def _find_least_shares(conflicts: Conflicts, net_objective: float) -> Array:
    """Those at which the conflicts still dominate the rest of the objective."""
    floor = np.maximum(conflicts.floor, EPS * net_objective)
    return np.asarray(np.minimum(_DOMINANCE * net_objective / len(floor) / floor, 1.0))


def _sum_loss(chunk: Chunk, risk: Risk, iterate: RiskIterate) -> float:
    return risk.cost(iterate.residuals(chunk), chunk.weight)[0]


@dataclass(frozen=True)
class _WholeAlpha:
    """The multipliers of the lightened problem, plus those of the weight that it left out."""

    lightening: Lightening
    lightened_alpha: PerRow

    def __call__(self, chunk: Chunk) -> Array:
        conflicts, share = self.lightening.conflicts, self.lightening.share
        alpha = self.lightened_alpha(chunk).copy()
        index, owner = conflicts.places.find(chunk)
        alpha[index] += (1 - share[owner]) * conflicts.multipliers(chunk.take(index), owner)
        return alpha
