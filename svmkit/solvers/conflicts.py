"""Equal rows whose labels conflict, with weights so large that their loss swamps the objective.

The gap is taken on the objective above their floor. If it then fails, the rows are fitted at a
share of their weight: a model that holds them at their floor is optimal for their whole weight too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.types import EPS, Array
from svmkit.data.chunks import Chunk
from svmkit.data.rows import Point
from svmkit.data.statistics import column_statistics
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.conflicts import MOST_CONFLICTING_ROWS, Conflicts, find_swamping_conflicts
from svmkit.risk.iterate import PerRow, RiskIterate
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, best_of

# At their reduced weight the conflicts still cost this many times the rest, which holds them.
_DOMINANCE = 30.0
_MOST_REFITS = 6
# A message names only the rows with the highest floors.
_MOST_NAMED_ROWS = 8
# No method is asked for a smaller gap than this, which is near to rounding.
_TIGHTEST = 1e-13
# Weights are equal, apart from rounding, unless the largest is this many times their mean.
_UNEVEN = 1 + 1e-6


@dataclass(frozen=True)
class LighteningConflicts(RiskSolver):
    """`inner`, with a gap that the floor under conflicting rows does not loosen."""

    inner: RiskSolver

    def refuses(self, problem: RiskProblem) -> str | None:
        if problem.risk.must_separate or problem.risk.margin.variable:
            return "The loss of equal rows has no fixed floor."
        return None

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        if lightening := _lighten_in_advance(problem):
            found = best_of(self.inner.solve(lightening.apply(problem), context), context.tol)
        else:
            found = best_of(self.inner.solve(problem, context, start), context.tol)
            lightening = _find_hidden_floor(problem, found, context.tol) if found else None
        if lightening is None:
            yield found
            return

        conflicts = lightening.conflicts
        for refits_left in reversed(range(_MOST_REFITS + 1)):
            if found is None:
                return
            scores, has_other_loss = conflicts.measure(problem.data, found.iterate)
            yield lightening.undo(found, scores, has_other_loss)
            if context.deadline.passed:
                return
            if refits_left:
                # A method that stops at its tolerance must aim at the gap above the floor.
                tight = replace(context, tol=lightening.tighten(found, context.tol))
                lightening = lightening.adjust(found, scores, context.tol)
                found = best_of(self.inner.solve(lightening.apply(problem), tight), context.tol)
        rows = conflicts.first[np.argsort(-conflicts.floor)[:_MOST_NAMED_ROWS]]
        rows = rows if problem.numbers is None else problem.numbers[rows]
        context.causes.append(
            f"The rows {sorted(rows.tolist())} and those equal to them have a loss of "
            f"{conflicts.floor.sum():.3g} that no model can lower, and the gap is taken on the "
            "little that is left. Drop them, or lower their weights."
        )


def _lighten_in_advance(problem: RiskProblem) -> "_Lightening | None":
    """Conflicts that swamp even the loss at f = 0. At their whole weight a solver may stall."""
    data, heaviest = problem.data, problem.data.largest_values()[0]
    is_uneven = heaviest > _UNEVEN * problem.statistics.row_weight
    if not is_uneven or MOST_CONFLICTING_ROWS * heaviest < problem.totals.sum():
        return None
    zero = RiskIterate(Point(np.zeros(data.d), 0.0, 1.0))
    loss = sum(data.map(_sum_loss, problem.risk, zero))
    if (conflicts := find_swamping_conflicts(problem, zero, loss)) is None:
        return None
    return _Lightening.beside(conflicts, max(loss - conflicts.floor.sum(), EPS * loss))


def _sum_loss(chunk: Chunk, risk: Risk, iterate: RiskIterate) -> float:
    return risk.cost(iterate.residuals(chunk), chunk.weight)[0]


def _find_hidden_floor(
    problem: RiskProblem, found: RiskCandidate, tol: float
) -> "_Lightening | None":
    """Conflicts that swamp the objective that was reached, still at their whole weight."""
    primal = found.evidence.primal
    # The penalty is no part of a floor, so a gap that is small beside it needs no search.
    if _measure_gap(found) <= tol * problem.risk.regulariser(primal.point):
        return None
    conflicts = find_swamping_conflicts(problem, found.iterate, primal.objective)
    return _Lightening(conflicts, np.ones(len(conflicts.floor))) if conflicts else None


def _measure_gap(found: RiskCandidate) -> float:
    """The distance from the objective to the bound, and at least the objective's rounding."""
    objective = found.evidence.primal.objective
    return abs(objective - found.evidence.bound.value) + 2 * EPS * objective


@dataclass(frozen=True)
class _Lightening:
    """Each set of conflicting rows keeps its `share` of its weight."""

    conflicts: Conflicts
    share: Array

    @staticmethod
    def beside(conflicts: Conflicts, net_objective: float) -> "_Lightening":
        """The least weights at which the conflicts still dominate the rest of the objective."""
        floor = np.maximum(conflicts.floor, EPS * net_objective)
        share = _DOMINANCE * net_objective / len(floor) / floor
        return _Lightening(conflicts, np.minimum(share, 1.0))

    def apply(self, problem: RiskProblem) -> RiskProblem:
        data = problem.data.with_weights(self.weights)
        totals = np.sum(data.map(_sum_class_weights), axis=0)[-len(problem.totals) :]
        # The first statistics came from a sample by weight, which held little but the conflicts.
        statistics = column_statistics(data, totals, centre=False)
        return replace(problem, data=data, totals=totals, statistics=statistics)

    def adjust(self, found: RiskCandidate, scores: Array, tol: float) -> "_Lightening":
        """Make the sets that left their floor heavier. If none did, lighten them all afresh."""
        net, excess = self._net_objective(found), self._missing_excess(scores)
        if excess.sum() <= tol * net:
            return self.beside(self.conflicts, net)
        share = np.where(excess > 0, _DOMINANCE * self.share, self.share)
        return replace(self, share=np.minimum(share, 1.0))

    def tighten(self, found: RiskCandidate, tol: float) -> float:
        """The gap on the whole objective that is well within `tol` of the net objective."""
        net = self._net_objective(found)
        return max(tol / 4 * net / (net + float(self.conflicts.floor.sum())), min(tol, _TIGHTEST))

    def undo(self, found: RiskCandidate, scores: Array, has_other_loss: bool) -> RiskCandidate:
        """A candidate of the lightened problem, restated for the rows' whole weight."""
        evidence, conflicts, missing = found.evidence, self.conflicts, 1 - self.share
        excess = float(self._missing_excess(scores).sum())
        net_gap = (_measure_gap(found) + excess) / (self._net_objective(found) + excess)
        has_excess = conflicts.excess(scores, forgive_rounding=True).any()
        if not (has_other_loss or has_excess or evidence.risk.regulariser(evidence.primal.point)):
            # The objective is the floor itself, so nothing is hidden beneath it.
            net_gap = 0.0

        assert found.iterate.alpha is not None
        floor = float(missing @ conflicts.floor)
        loss = floor + float(missing @ conflicts.excess(scores, forgive_rounding=False))
        return replace(
            found,
            iterate=replace(found.iterate, a=None, alpha=_WholeAlpha(self, found.iterate.alpha)),
            evidence=evidence.shifted(loss, floor, net_gap),
        )

    def _net_objective(self, found: RiskCandidate) -> float:
        objective = found.evidence.primal.objective
        return max(objective - float(self.share @ self.conflicts.floor), EPS * objective)

    def _missing_excess(self, scores: Array) -> Array:
        """The loss above each set's floor that its reduced weight leaves out."""
        return np.asarray((1 - self.share) * self.conflicts.excess(scores, forgive_rounding=True))

    def weights(self, chunk: Chunk) -> Array:
        weight, (index, owner) = chunk.weight.copy(), self.conflicts.places.find(chunk)
        weight[index] *= self.share[owner]
        return weight


@dataclass(frozen=True)
class _WholeAlpha:
    """The multipliers of the lightened problem, plus those of the weight that it left out."""

    lightening: _Lightening
    lightened_alpha: PerRow

    def __call__(self, chunk: Chunk) -> Array:
        conflicts, share = self.lightening.conflicts, self.lightening.share
        alpha = self.lightened_alpha(replace(chunk, weight=self.lightening.weights(chunk))).copy()
        index, owner = conflicts.places.find(chunk)
        alpha[index] += (1 - share[owner]) * conflicts.multipliers(chunk.take(index), owner)
        return alpha


def _sum_class_weights(chunk: Chunk) -> list[float]:
    return [float(group.sum()) for group in chunk.groups()]
