"""The exact line search of refinement, as the root of a rising derivative."""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy

from svmkit.base.types import EPS, TINY, Array

# The full Newton step stands if it leaves at most this share of the slope.
_FLAT_ENOUGH = 1e-3
# Where each value takes a projection onto costly cones, any step stands that leaves this share.
_ROUGHLY_FLAT = 0.01
# A function that still falls this many Newton steps away is flat to rounding.
_LONGEST = 1e12
# The step must land on the right side of a kink that σ makes very sharp.
_SHARP = 1e-13


def search_line(
    project: Callable[[Array], Array],
    t: Array,
    z: Array,
    sigma: Array,
    change: Array,
    slope: float,
    bend: float,
    *,
    is_exact: bool = True,
) -> float:
    """The step that minimises the augmented Lagrangian, where z = project(t).

    A unit step changes Ax by `change`. `slope` is the derivative at 0, and `bend` the curvature
    that does not come from the rows. Unless it `is_exact`, any step will do that is flat enough.
    """
    dt = sigma * change

    @cache
    def differentiate(step: float) -> float:
        if not step:
            return slope
        value = float(slope + step * bend + change @ (project(t + step * dt) - z))
        return value if is_exact or abs(value) > _ROUGHLY_FLAT * -slope else 0.0

    if slope >= 0:
        return 0.0
    low, high, at_high = 0.0, 1.0, differentiate(1.0)
    # Near the end the derivative is rounding noise, and the Newton step is right.
    if abs(at_high) <= _FLAT_ENOUGH * -slope + 8 * EPS * (np.abs(change) @ np.abs(z)):
        return 1.0
    while at_high < 0:
        if high > _LONGEST:
            return 1.0
        low, high = high, 8 * high
        at_high = differentiate(high)
    return float(
        scipy.optimize.brentq(differentiate, low, high, xtol=TINY, rtol=_SHARP, disp=False)
    )
