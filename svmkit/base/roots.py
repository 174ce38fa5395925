"""The search for λ that the bridge, the first guess and the dual all make."""

from collections.abc import Callable
from functools import cache

import scipy

# Each value is a solve, so Brent's method gets few, and its last point will do.
_MOST_ITERATIONS = 30
# A flat stretch must not divide by 0.
_LEAST_SLOPE = 1e-9
# A step aims this far beyond the secant's root, to bracket it, but grows only so fast.
_OVERSHOOT, _LARGEST_GROWTH = 1.2, 4


def rising_root(
    function: Callable[[float], float], start: float, low: float, high: float, *, xtol: float
) -> float:
    """The root of a costly function with a slope in [0, 1], or the nearer end of [low, high].

    With such a slope, a first step of the function's own size never overshoots, and lands on the
    root when the slope is 1. SciPy's bracketing would evaluate on both sides of the start.
    """
    value = cache(function)
    here, step = start, -value(start)
    while value(here) and (there := min(max(here + step, low), high)) != here:
        if value(there) * value(here) < 0:
            return float(
                scipy.optimize.brentq(
                    value, here, there, xtol=xtol, maxiter=_MOST_ITERATIONS, disp=False
                )
            )
        slope = max((value(there) - value(here)) / (there - here), _LEAST_SLOPE)
        reach = min(_OVERSHOOT * abs(value(there)) / slope, _LARGEST_GROWTH * abs(step) + 1)
        here, step = there, reach if step > 0 else -reach
    return here
