"""The certificate of a smooth loss, from passes over the rows: a multiplier is its loss's slope.

The rows of each ramp and class are summed into a bundle, which adds to the bound just what they
add. Repairs then scale the multipliers of a bundle all alike.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from svmkit.base.candidate import Candidate
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import TINY, Array
from svmkit.data.chunks import Chunk
from svmkit.data.rows import Point, Rows
from svmkit.risk.certificate.bound import dual_bound, restore_dual_feasibility
from svmkit.risk.certificate.gap import DualityGap, RiskCandidate
from svmkit.risk.certificate.primal import Primal, measure_violation
from svmkit.risk.certificate.unpenalised import cancel_gradient
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.objective import Risk
from svmkit.risk.problem import RiskProblem

# Cancelling a feature's gradient takes one more bundle to scale. Spare ones keep the change small.
_BUNDLES_PER_UNPENALISED = 4


def certify_by_slopes(problem: RiskProblem, point: Point, mu: Array) -> RiskCandidate:
    risk, spread = problem.risk, problem.statistics.spread
    n_unpenalised = len(risk.penalty.find_unpenalised(risk.n_features))
    slopes = _Slopes(risk, point, splits=1 + _BUNDLES_PER_UNPENALISED * n_unpenalised)
    losses, parts = zip(*problem.data.map(slopes.sum_bundles), strict=True)
    objective = risk.regulariser(point) + sum(losses)
    violation = measure_violation(risk, point.w, spread)
    primal = Primal(point, ((point.b, point.level),), objective, violation)

    sums = np.sum(parts, axis=0)
    rows, given = _as_rows(sums, problem.data.signed)
    a = restore_dual_feasibility(risk, rows, given)
    if n_unpenalised and len(rows):
        # Some of a bundle's rows may be at their caps, so no bundle may end up larger.
        heavier = Rows(rows.X, rows.y, 2 * rows.weight, rows.signed)
        a = cancel_gradient(risk, heavier, a, mu)
        growth = max(float((a.sum(axis=0) / given.sum(axis=0)).max()), 1.0)
        a, mu = a / growth, mu / growth
    price = None if risk.is_quadratic else partial(_price_rows, problem, slopes, sums[..., -1])
    bound = dual_bound(risk, rows, a, mu, point, spread, price)
    return Candidate(RiskIterate(point, mu=mu, alpha=slopes), DualityGap(risk, primal, bound))


@dataclass(frozen=True)
class _Slopes:
    """The net multipliers at `point`. Each class is dealt in turn into `splits` bundles."""

    risk: Risk
    point: Point
    splits: int

    def __call__(self, chunk: Chunk) -> Array:
        return np.asarray(self.risk.alpha(self._rates(chunk)) * chunk.weight)

    def sum_bundles(self, chunk: Chunk) -> tuple[float, Array]:
        """The loss, and for each ramp and bundle the sums of a·x, a·y, a²/s and a."""
        sums = [
            np.vstack([self._sum_class(chunk, group * rate, rate) for group in chunk.groups()])
            for rate in self._rates(chunk)
        ]
        return self.risk.cost(chunk.residual(self.point), chunk.weight)[0], np.array(sums)

    def price(self, chunk: Chunk, factors: Array) -> float:
        """`Risk.price`, with the multipliers of each ramp and bundle scaled by their factor."""
        bundle = self._deal(chunk) + self.splits * (chunk.signed & (chunk.y > 0))
        return self.risk.price(factors[:, bundle] * self._rates(chunk) * chunk.weight, chunk.weight)

    def _rates(self, chunk: Chunk) -> Array:
        return self.risk.slopes(chunk.residual(self.point))

    def _deal(self, chunk: Chunk) -> Array:
        return (chunk.start + np.arange(len(chunk.y))) % self.splits

    def _sum_class(self, chunk: Chunk, a: Array, rate: Array) -> Array:
        if self.splits == 1:
            return np.append(chunk.weighted_sum(a), [a @ chunk.y, a @ rate, a.sum()])
        S = sp.csr_array((a, (self._deal(chunk), np.arange(len(a)))), (self.splits, len(a)))
        return np.column_stack([as_dense(S @ chunk.X), S @ chunk.y, S @ rate, S.sum(axis=1)])


def _as_rows(sums: Array, signed: bool) -> tuple[Rows, Array]:
    """One row for each bundle, and its multipliers. Its weight makes a parabola's price exact."""
    ramp, bundle = np.nonzero(sums[..., -1] > 0)
    mass = sums[ramp, bundle, -1]
    mean = sums[ramp, bundle] / mass[:, None]
    # The squares of tiny slopes underflow.
    X, y, rate = mean[:, :-3], mean[:, -3], np.maximum(mean[:, -2], np.sqrt(TINY))
    a = np.zeros((len(sums), len(mass)))
    a[ramp, np.arange(len(mass))] = mass
    return Rows(X, np.sign(y) if signed else y, mass / rate, signed), a


def _price_rows(problem: RiskProblem, slopes: _Slopes, masses: Array, a: Array) -> float:
    """The price of the bundles' multipliers `a`, which for a curve takes another pass."""
    factors = np.zeros(masses.shape)
    factors[masses > 0] = a.sum(axis=0) / masses[masses > 0]
    return sum(problem.data.map(slopes.price, factors))
