"""The best intercept for given scores: a convex problem in one variable, solved exactly."""

import numpy as np
import scipy

from svmkit.base.types import EPS, Array
from svmkit.risk.parts.ramps import Ramp

# A derivative within this share of its range counts as 0, so that rounding hides no flat stretch.
# A sum of jumps is flat wherever two classes balance; one with soft ramps rarely is.
FLAT_AMONG_JUMPS, _FLAT_AMONG_BENDS = 1e-13, 1e-15
# The search for a root doubles its reach so many times, which covers any scale of the scores.
_MOST_DOUBLINGS = 200


def find_best_interval(
    ramps: tuple[Ramp, ...], r: Array, sign: Array | float, weight: Array, tilt: float = 0.0
) -> tuple[float, float]:
    """The ends of the set of b that minimise Σ weight · loss(r - sign · b) + tilt · b.

    An end that would be infinite is replaced by the outermost kink.
    """
    sign = sign if isinstance(sign, np.ndarray) else np.full(len(r), sign)
    if any(ramp.is_hard for ramp in ramps):
        return _find_feasible_interval(ramps, r, sign, weight, tilt)
    if not all(ramp.is_quadratic for ramp in ramps):
        b = _find_root(ramps, r, sign, weight, tilt)
        return b, b
    # The derivative runs linearly from after[i - 1] to before[i] at place[i], then jumps.
    place, before, after, noise = _trace_derivative(ramps, r, sign, weight, tilt)
    first = min(int(np.searchsorted(after, -noise)), len(place) - 1)
    if first and before[first] > noise:
        # It passes 0 between two kinks.
        share = after[first - 1] / (after[first - 1] - before[first])
        b = float(place[first - 1] + share * (place[first] - place[first - 1]))
        return b, b
    last = max(int(np.searchsorted(before, noise, "right")) - 1, first)
    return float(place[first]), float(place[last])


def _find_root(ramps: tuple[Ramp, ...], r: Array, sign: Array, weight: Array, tilt: float) -> float:
    """Where the derivative of a smooth loss is 0, or the end of the search if it is nowhere."""

    def derivative(b: float) -> float:
        slopes = sum(ramp.sign * ramp.slope(ramp.excess(r - sign * b)) for ramp in ramps)
        return tilt - float(weight @ (sign * slopes))

    near, far = 0.0, -float(np.sign(derivative(0.0)))
    for _ in range(_MOST_DOUBLINGS):
        if not derivative(far) * far < 0:
            break
        near, far = far, 2 * far
    if not np.sign(derivative(near)) * derivative(far) < 0:
        return far
    return float(scipy.optimize.brentq(derivative, near, far, xtol=EPS, disp=False))


def _trace_derivative(
    ramps: tuple[Ramp, ...], r: Array, sign: Array, weight: Array, tilt: float
) -> tuple[Array, Array, Array, float]:
    """The sorted kinks, the derivative in b just before and just after each, and its rounding."""
    # Each kink has a place, a jump in the derivative, and a bend: a jump in the curvature.
    kinks, zeros, leftmost = [], np.zeros(len(r)), tilt
    for ramp in ramps:
        rising, kink = _orient(ramp, r, sign)
        if ramp.softness:
            bend = rising * weight / ramp.softness
            kinks.append((kink, zeros, bend))
            if ramp.cap < np.inf:
                kinks.append((kink + rising * ramp.cap * ramp.softness, zeros, -bend))
        else:
            kinks.append((kink, ramp.cap * weight, zeros))
            leftmost -= ramp.cap * weight[rising < 0].sum()
    place, jump, bend = map(np.concatenate, zip(*kinks, strict=True))
    order = np.argsort(place)
    place, jump = place[order], jump[order]
    after = leftmost + np.cumsum(jump)
    soft = [ramp for ramp in ramps if ramp.softness]
    if not soft:
        noise = FLAT_AMONG_JUMPS * (abs(leftmost) + after[-1] - leftmost)
        return place, after - jump, after, noise

    # The soft ramps add their derivative at the first kink, and from there their curvature.
    curvature = np.cumsum(bend[order])
    for ramp in soft:
        rising = -ramp.sign * sign
        after += weight @ (rising * ramp.slope(ramp.excess(r - sign * place[0])))
        if ramp.cap == np.inf:
            curvature += weight[rising < 0].sum() / ramp.softness
    after[1:] += np.cumsum(curvature[:-1] * np.diff(place))
    return place, after - jump, after, _FLAT_AMONG_BENDS * (after[-1] - after[0])


def _orient(ramp: Ramp, r: Array, sign: Array) -> tuple[Array, Array]:
    """For each row, the `rising` of ±1 and the `kink` with which u = rising · (b - kink)."""
    rising = -ramp.sign * sign
    return rising, -rising * ramp.excess(r)


def _find_feasible_interval(
    ramps: tuple[Ramp, ...], r: Array, sign: Array, weight: Array, tilt: float
) -> tuple[float, float]:
    """The best b that the hard ramps allow. If they allow none, midway between the worst rows.

    With no other ramps it is as far as allowed against the tilt, or midway.
    """
    oriented = [_orient(ramp, r, sign) for ramp in ramps if ramp.is_hard]
    low = max(float(kink[rising < 0].max(initial=-np.inf)) for rising, kink in oriented)
    high = min(float(kink[rising > 0].min(initial=np.inf)) for rising, kink in oriented)
    if low < high and (soft := tuple(ramp for ramp in ramps if not ramp.is_hard)):
        first, last = np.clip(find_best_interval(soft, r, sign, weight, tilt), low, high)
        return float(first), float(last)
    ends = [end for end in (low, high) if not np.isinf(end)] or [np.nan]
    b = float(ends[0] if tilt > 0 else ends[-1] if tilt < 0 else np.mean(ends))
    return b, b
