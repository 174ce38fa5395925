"""A loss so steep that the rounding of the rows on its kinks spoils the objective.

That takes a huge C or weight, and multipliers that stay far below their caps. Lower caps then leave
the optimum where it is, and are easier on a solver. The kinks also move a little way into the flat
part of the loss, so that the rows which end on them lie safely where the stated loss is 0.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.types import Array
from svmkit.data.chunks import Chunk
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.returned_function import recompute_objective
from svmkit.risk.iterate import PerRow, Reweighted
from svmkit.risk.parts.margins import FreeMargin
from svmkit.risk.problem import RiskProblem

COST_OF_CLEARING = 0.1
"""Moving the kinks costs this share of the tolerance."""
# The lower caps are this many times the largest multiplier, and some cap must fall as many times.
_CAP_HEADROOM = 10.0
# Multipliers show the size of the optimal ones if, under the lower caps, they give this gap.
_NEARLY_OPTIMAL = 0.1


@dataclass(frozen=True)
class Clearance:
    """The kinks move by `width`, and no row weighs more than `heaviest`.

    A tube of free width would follow its kinks, and has a price in proportion to the weights. So
    there the kinks stay, and that price and every weight are multiplied by `share`.
    """

    width: float = 0.0
    heaviest: float = np.inf
    share: float = 1.0

    @staticmethod
    def for_miss(problem: RiskProblem, found: RiskCandidate, tol: float) -> "Clearance | None":
        """None unless the steepness of the loss is what holds this candidate back."""
        risk, data, bound = problem.risk, problem.data, found.evidence.bound
        # A weight also sets how fast a soft ramp curves.
        if any(ramp.softness or ramp.is_hard for ramp in risk.ramps):
            return None
        # Any other free level keeps some rows at their caps.
        if risk.margin.sets_unit or risk.margin.encloses or not min(bound.value, bound.mass) > 0:
            return None
        assert found.iterate.alpha is not None
        largest = max(data.map(_find_largest, found.iterate.alpha))
        heaviest = _CAP_HEADROOM * largest / min(ramp.cap for ramp in risk.ramps)
        if not 0 < (share := heaviest / data.largest_values()[0]) < 1 / _CAP_HEADROOM:
            return None
        clearance = Clearance(COST_OF_CLEARING * tol * bound.value / bound.mass, heaviest)
        if risk.margin.moves_kinks:
            clearance = Clearance(share=share)
        lowered = recompute_objective(clearance.apply(problem), found)
        return clearance if lowered.error <= _NEARLY_OPTIMAL else None

    def apply(self, problem: RiskProblem) -> RiskProblem:
        risk = replace(problem.risk, lift=self.width)
        if isinstance(margin := risk.margin, FreeMargin):
            risk = replace(risk, margin=replace(margin, reward=self.share * margin.reward))
        return replace(problem.with_weights(self.weights), risk=risk)

    def undo(self, problem: RiskProblem, found: RiskCandidate) -> RiskCandidate:
        """The candidate as one of `problem`, whose optimum is no less for its steeper loss."""
        gap, iterate = found.evidence, found.iterate
        assert iterate.alpha is not None
        bound = replace(gap.bound, value=gap.bound.value - self.width * gap.bound.mass)
        iterate = replace(iterate, a=None, alpha=Reweighted(iterate.alpha, self.weights))
        restored = replace(found, iterate=iterate, evidence=replace(gap, bound=bound))
        return recompute_objective(problem, restored)

    def weights(self, chunk: Chunk) -> Array:
        return np.asarray(np.minimum(self.share * chunk.weight, self.heaviest))


def _find_largest(chunk: Chunk, alpha: PerRow) -> float:
    return float(np.abs(alpha(chunk)).max())
