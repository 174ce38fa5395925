"""The primal half of the certificate: the best feasible point that a solver's w leads to."""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import EPS, Array
from svmkit.data.rows import Point, Rows
from svmkit.risk.intercept import find_best_interval
from svmkit.risk.objective import Risk
from svmkit.risk.parts.ramps import Ramp

SAME_OBJECTIVE = 1e-13
"""Objectives within this share of each other are equal to rounding, and w = 0 then wins."""
# A weight whose effect on f is below this share of the largest effect is rounding noise.
NOISE_IN_W = 1e-12
# An objective below this share of another is lower whatever the rounding.
_PLAINLY = 1 - 1e-6
# A stretched w first clears the margin by at most this much, which is far below any tolerance.
_MOST_ROOM = 1e-8
# While rounding leaves a row short by less than this, w is stretched again, up to so many times.
_SLIGHT, _MOST_STRETCHES = 1e-3, 4


@dataclass(frozen=True)
class Primal:
    """A point, its objective in "min" form, and its largest relative violation of a constraint.

    `ends` holds (b, level) at the two ends of the optimal set for this w; the point lies midway.
    """

    point: Point
    ends: tuple[tuple[float, float], ...]
    objective: float
    violation: float
    largest_residual: float = np.inf
    """The largest r of any row, where that is known."""

    def with_loss(self, risk: Risk, loss: float, violation: float) -> "Primal":
        """The same point, with what `risk.cost` gave on other rows or for another loss."""
        violation = max(self.violation, violation / (abs(self.point.level) or 1.0))
        return replace(self, objective=risk.regulariser(self.point) + loss, violation=violation)


def with_best_intercept(risk: Risk, rows: Rows, w: Array, spread: Array) -> Primal:
    """w with its best intercept and level. These come from the data, never from the solver."""
    scores = rows.scores(w) if w.any() else np.zeros(len(rows))
    ends = _find_best_ends(risk, rows, scores, risk.margin.level(w))
    b, level = ((first + second) / 2 for first, second in zip(*ends, strict=True))
    r = rows.residual_of(scores, b, level)
    if risk.is_hard_margin and risk.margin.reward:
        level, r = level - r.max(), r - r.max()
    point = Point(w, b, level)
    loss, violation = risk.at(level).cost(r, rows.weight)
    violation = max(violation, measure_violation(risk, w, spread))
    return Primal(point, ends, risk.regulariser(point) + loss, violation, float(r.max()))


def measure_violation(risk: Risk, w: Array, spread: Array) -> float:
    """The largest relative violation of a constraint on w."""
    outside = float(np.linalg.norm(w)) / risk.penalty.radius - 1 - 4 * EPS
    if not len(risk.constraints):
        return max(outside, 0.0)
    return max(risk.constraints.violation(w, _measure_noise(w, spread)), outside)


def clear_noise(risk: Risk, w: Array, spread: Array) -> Array:
    """w with exact zeros, and exactly on its bounds, where only rounding says otherwise."""
    if risk.penalty.is_sparse or risk.margin.is_sparse:
        w = np.where(np.abs(w * spread) > NOISE_IN_W * max_abs(w * spread), w, 0.0)
    return _clip(risk, w, spread)


def project_onto_ball(risk: Risk, w: Array) -> Array:
    """w, shortened if it is longer than the penalty allows."""
    return w / max(float(np.linalg.norm(w)) / risk.penalty.radius, 1.0)


def _find_best_ends(
    risk: Risk, rows: Rows, scores: Array, level: float
) -> tuple[tuple[float, float], ...]:
    """(b, level) at the two ends of the set that is optimal for these scores."""
    r, ramps, reward = rows.residual_of(scores, 0.0, level), risk.ramps, risk.margin.reward
    if not (reward or risk.intercept):
        return (0.0, level), (0.0, level)
    if not reward:
        return tuple((b, level) for b in find_best_interval(ramps, r, rows.sign, rows.weight))
    weight, sign = rows.weight, rows.y
    if risk.margin.moves_kinks:
        # Each ramp of each row acts like a labelled row under the plain hinge.
        r = np.concatenate([ramp.excess(r) for ramp in ramps])
        weight, sign = risk.caps(rows).ravel(), np.repeat([ramp.sign for ramp in ramps], len(rows))
        ramps = (Ramp(1.0),)
    if not risk.intercept:
        return tuple((0.0, end) for end in find_best_interval(ramps, r, -1.0, weight, -reward))
    # Each class has its own threshold, level - y b, and the two are independent.
    positive, negative = (
        find_best_interval(ramps, r[side], -1.0, weight[side], -reward / 2)
        for side in (sign > 0, sign < 0)
    )
    pairs = ((positive[1], negative[0]), (positive[0], negative[1]))
    return tuple(((minus - plus) / 2, (minus + plus) / 2) for plus, minus in pairs)


def _measure_noise(w: Array, spread: Array) -> Array:
    return np.asarray(NOISE_IN_W * np.minimum(max_abs(w * spread) / spread, max_abs(w)))


def recover_primal(risk: Risk, rows: Rows, w: Array, spread: Array, zero: Primal | None) -> Primal:
    """The best of three points.

    They are w cleared of noise, that w stretched until it is just feasible, and `zero`, the best
    point with w = 0, if that is given.
    """
    if risk.has_firm_ball:
        w = project_onto_ball(risk, w)
    elif risk.fills_ball and w.any():
        # A separating w gains by filling its ball, if the constraints let it.
        filled = clear_noise(risk, w * (risk.penalty.radius / np.linalg.norm(w)), spread)
        w = filled if measure_violation(risk, filled, spread) <= NOISE_IN_W else w
    best = with_best_intercept(risk, rows, clear_noise(risk, w, spread), spread)
    stretched = _stretch(risk, rows, best, spread) or best
    allowed = stretched.violation <= max(best.violation, NOISE_IN_W)
    is_needed = risk.must_separate and stretched.violation < best.violation
    if allowed and (is_needed or stretched.objective <= best.objective):
        best = stretched
    return prefer_zero(best, zero)


def prefer_zero(primal: Primal, zero: Primal | None) -> Primal:
    """`zero`, if it is as good as `primal` to rounding."""
    worst = primal.objective + SAME_OBJECTIVE * abs(primal.objective)
    return zero if zero is not None and zero.objective <= worst else primal


def plainly_beats_zero(risk: Risk, rows: Rows, primal: Primal) -> bool:
    """Whether `primal` is below a floor under all points with w = 0, which spares seeking the best.

    There, b raises one class's residuals by as much as it lowers the other's. By convexity, equal
    weights of the two classes then cost at least what they do at b = 0.
    """
    if not rows.signed or risk.margin.reward:
        return False
    lighter = min(rows.weight @ (rows.y < 0), rows.weight @ (rows.y > 0))
    w = np.zeros(risk.n_features)
    origin = Point(w, 0.0, risk.margin.level(w))
    loss = risk.at(origin.level).cost(np.array([origin.level]), np.array([2 * lighter]))[0]
    return primal.objective < _PLAINLY * (risk.regulariser(origin) + loss)


def find_primal_at_zero(risk: Risk, rows: Rows, spread: Array) -> Primal | None:
    """The best point with w = 0, where that could be an answer."""
    if risk.must_separate or not risk.constraints.holds_zero:
        return None
    if rows.signed:
        # At w = 0, all the rows of a class act as one.
        totals = np.array([rows.weight @ (rows.y < 0), rows.weight @ (rows.y > 0)])
        y = np.array([-1.0, 1.0])[totals > 0]
        rows = Rows(np.empty((len(y), 0)), y, totals[totals > 0])
    zero = with_best_intercept(risk, rows, np.zeros(risk.n_features), spread)
    return None if risk.has_hard_ramp and zero.violation else zero


def _clip(risk: Risk, w: Array, spread: Array) -> Array:
    return risk.constraints.clip(w, _measure_noise(w, spread)) if len(risk.constraints) else w


def _stretch(risk: Risk, rows: Rows, primal: Primal, spread: Array) -> Primal | None:
    """If w separates the rows: w scaled until the least margin is just above 1, or as required."""
    w = primal.point.w
    if not rows.signed or risk.margin.reward or not risk.is_quadratic:
        return None
    wanted = risk.least_margin if risk.must_separate else 1.0
    least = (1 - primal.largest_residual) / wanted
    if not least > 0:
        return None
    is_free = not (primal.violation or len(risk.constraints))
    if is_free and least < 1 and risk.penalty.value(w / least) > primal.objective:
        # The penalty alone would cost more than the loss does now.
        return None
    # Enough room that the same rows, summed in another order, still clear the margin.
    room = min(
        8 * EPS * (1 + (np.abs(w) @ spread + abs(primal.point.b)) / least) / wanted, _MOST_ROOM
    )
    for _ in range(_MOST_STRETCHES):
        result = with_best_intercept(
            risk, rows, _clip(risk, w * ((1 + room) / least), spread), spread
        )
        short = (result.largest_residual - (1 - wanted)) / wanted
        if not 0 < short < _SLIGHT or len(risk.constraints):
            break
        room += 2 * short
    return result
