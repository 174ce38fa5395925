"""One long leap for a linear model on many rows: Newton's method on the true objective.

On many rows the objective is rough, and majorisation creeps from one vertex to the next. With the
kinks rounded it is smooth, so the width of the rounding is shrunk by stages, as row reduction does
for a convex loss. Each stage works on a draw of the rows whose slopes can change, plus a linear
term that makes its first gradient exact. Nothing here is certified: it only chooses where the next
majorant touches.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import TINY, Array
from svmkit.data.chunks import Chunk, LocalData
from svmkit.data.rows import Point, Rows
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.nonconvex_losses import OfConvexLoss
from svmkit.risk.penalties import SquaredL2Norm
from svmkit.risk.problem import RiskProblem

# A Newton step takes d² for each row near a kink, and so many rows must show where the kinks lie.
_MOST_FEATURES, _ROWS_PER_FEATURE = 200, 100
# A stage draws so many rows for each variable.
_DRAWN_PER_VARIABLE = 400
# The first width, in margins, and the factor by which a stage that has settled narrows it.
_FIRST_WIDTH, _NARROWING, _MOST_STAGES = 1.0, 3.0, 25
# The last stage has so many rows near a kink for each variable.
_LAST_ZONE = 2.0
# A row's slope can change if it does within so many widths. A stage moves rows by half as far.
_REACH = 2.0
# A stage has settled when a step gains this share of the objective for each margin of width.
_SMALL_GAIN, _MOST_STEPS, _SHORTEST_STEP = 3e-5, 25, 1e-5
# Where the concave part cancels the convex one, a direction keeps this share of its curvature.
_LEAST_CURVATURE = 0.05
# The concave part may lie in kinks, so it is measured over at least this many margins. It changes
# slowly, so it is taken from one row in so many, and at one step in so many.
_CONCAVE_WINDOW, _CONCAVE_STRIDE = 0.3, 4
# This share of its diagonal keeps a Hessian definite on large columns that are dependent.
_SHIFT = 1e-10


class _Stage(NamedTuple):
    x: Array
    zone: int
    """The number of rows near a kink."""
    is_settled: bool


@dataclass(frozen=True)
class SmoothedLeap:
    """`problem` has the rows with their own weights. A vector x holds w and then b."""

    problem: RiskProblem
    loss: OfConvexLoss

    @property
    def suits(self) -> bool:
        problem, data = self.problem, self.problem.data
        is_plain = problem.risk.penalty == SquaredL2Norm() and not len(problem.risk.constraints)
        is_tall = data.d <= min(_MOST_FEATURES, data.n / _ROWS_PER_FEATURE)
        return is_plain and is_tall and problem.kernel is None and isinstance(data, LocalData)

    def run(self, start: Point) -> Point:
        data, x = self.problem.data, np.append(start.w, start.b)
        assert isinstance(data, LocalData)
        rows, most = data.source, _DRAWN_PER_VARIABLE * len(x)
        width, trust = _FIRST_WIDTH * self.problem.statistics.y_spread, _REACH / 2
        sample = self._gather(*_draw(rows.weight, most // 2))
        x = self._descend(sample, np.zeros(len(x)), x, width, math.inf).x
        r = self._find_residuals(x)
        for _ in range(_MOST_STAGES):
            value, slope = self.loss.smooth(r, width)
            change = sum(
                np.abs(self.loss.smooth(r + side * _REACH * width, width)[1] - slope)
                for side in (-1, 1)
            )
            kept, chance = _draw(rows.weight * change, most)
            on_scores = -rows.weight * slope * rows.sign
            on_scores[kept] *= 1 - 1 / chance
            linear = np.sum(data.map(_sum_rows, on_scores), axis=0)
            linear[-1] *= self.problem.risk.intercept
            stage = self._descend(self._gather(kept, chance), linear, x, width, trust * width)
            reached = self._find_residuals(stage.x)
            rise = rows.weight @ (self.loss.smooth(reached, width)[0] - value)
            rise += (stage.x[:-1] @ stage.x[:-1] - x[:-1] @ x[:-1]) / 2
            if rise <= 0:
                x, r = stage.x, reached
            if not stage.is_settled:
                # The draw misleads beyond some distance.
                trust = min(2 * trust, _REACH / 2) if rise <= 0 else trust / 3
            elif stage.zone > _LAST_ZONE * len(x):
                width /= _NARROWING
            else:
                break
        return _as_point(x)

    def _find_residuals(self, x: Array) -> Array:
        return self.problem.data.column(RiskIterate(_as_point(x)).residuals)

    def _gather(self, kept: Array, chance: Array) -> Rows:
        """Dense and centred, with a column for b. Each stands for the rows that were not drawn."""
        data = self.problem.data
        assert isinstance(data, LocalData)
        rows = replace(data.source, X=data.X)[kept]
        X = np.full((len(kept), data.d + 1), float(self.problem.risk.intercept))
        X[:, :-1] = as_dense(rows.X)
        X[:, :-1] -= 0.0 if data.centre is None else data.centre
        return replace(rows, X=X, weight=rows.weight / chance)

    def _descend(self, rows: Rows, linear: Array, x: Array, width: float, radius: float) -> _Stage:
        """Over these rows plus linear·x, until their residuals have moved by about the radius."""
        ridge, unit = np.append(np.ones(len(x) - 1), 0.0), self.problem.statistics.y_spread
        first = r = rows.residual_of(rows.scores(x), 0.0, 1.0)

        def evaluate(x: Array, r: Array) -> tuple[float, Array]:
            value, slope = self.loss.smooth(r, width)
            return float(x @ (ridge * x / 2 + linear) + rows.weight @ value), slope

        (value, slope), zone = evaluate(x, r), 0
        least_gain = _SMALL_GAIN * abs(value - x @ linear) * width / unit
        for count in range(_MOST_STEPS * bool(len(rows))):
            check_deadline()
            if not count % _CONCAVE_STRIDE:
                concave = self._form_concave(rows, r, width)
            convex, zone = self._form_convex(rows, r, width)
            gradient = ridge * x + linear - (rows.weight * slope * rows.sign) @ rows.X
            shares, vectors = scipy.linalg.eigh(convex + concave, convex, check_finite=False)
            step = -vectors @ (gradient @ vectors / np.maximum(np.abs(shares), _LEAST_CURVATURE))
            move = -rows.sign * rows.scores(step)
            length = min(1.0, radius / (_measure(move) + TINY))
            while not (trial := evaluate(x + length * step, r + length * move))[0] <= value:
                if (length := length / 3) < _SHORTEST_STEP:
                    return _Stage(x, zone, True)
            gain, (value, slope) = value - trial[0], trial
            x, r = x + length * step, r + length * move
            if _measure(r - first) > 0.99 * radius:
                return _Stage(x, zone, False)
            if gain < least_gain:
                break
        return _Stage(x, zone, True)

    def _form_convex(self, rows: Rows, r: Array, width: float) -> tuple[Array, int]:
        """The Hessian of the majorant, which is positive definite, and the rows that it has."""
        curvature = sum(ramp.curvature(ramp.excess(r)) for ramp in self.loss.round_off(width))
        zone = np.flatnonzero(curvature)
        bend = rows.weight[zone] * self.loss.majorise(r[zone]).factor * np.asarray(curvature)[zone]
        H = _form_hessian(rows.X[zone], bend)
        # b has no penalty, and is damped as if it had that of a weight.
        return H + np.diag(1 + _SHIFT * H.diagonal()), len(zone)

    def _form_concave(self, rows: Rows, r: Array, width: float) -> Array:
        """What the Hessian loses because each row's factor falls as its loss rises."""
        window = max(width, _CONCAVE_WINDOW * self.problem.statistics.y_spread)
        rows, r = rows[::_CONCAVE_STRIDE], r[::_CONCAVE_STRIDE]
        below, above = (self.loss.majorise(r + side * window).factor for side in (-1, 1))
        slope = sum(ramp.sign * ramp.slope(ramp.excess(r)) for ramp in self.loss.round_off(width))
        return _form_hessian(
            rows.X, _CONCAVE_STRIDE * rows.weight * slope * (above - below) / (2 * window)
        )


def _draw(importance: Array, count: int) -> tuple[Array, Array]:
    """About so many rows, each with a chance that follows its importance, and those chances."""
    chance = 1.0 * (importance > 0)
    if chance.sum() > count:
        chance = np.minimum(importance * (count / importance.sum()), 1.0)
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0.0))
    return kept, chance[kept]


def _as_point(x: Array) -> Point:
    return Point(x[:-1], float(x[-1]), 1.0)


def _measure(values: Array) -> float:
    return math.sqrt(values @ values / len(values))


def _form_hessian(X: Array, curvature: Array) -> Array:
    return np.asarray((X.T * curvature) @ X)


def _sum_rows(chunk: Chunk, factors: Array) -> Array:
    own = factors[chunk.start : chunk.start + len(chunk.y)]
    return np.append(chunk.weighted_sum(own), own.sum())
