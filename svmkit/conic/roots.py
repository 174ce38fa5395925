"""The roots of many functions of one variable at once, by a safeguarded Newton's method."""

from collections.abc import Callable

import numpy as np

from svmkit.base.types import EPS, Array

# Bisection alone would narrow any of the brackets to rounding in fewer steps.
_MOST_STEPS = 100
# After a Newton step this short, the error is about its square.
_LAST_STEP = 1e-9


def find_roots(
    evaluate: Callable[..., tuple[Array, Array]], low: Array, high: Array, *data: Array
) -> Array:
    """Where each of many functions turns from negative to positive, or else an end of its bracket.

    `evaluate(t, *data)` gives their values and slopes. A Newton step that leaves the bracket, or
    is not half as long as the step before last, gives way to bisection or, before the sign has
    changed, to the bracket's far end. SciPy's `find_root` takes no slopes, and several times as
    long, which refinement would pay in each line search.
    """
    t = np.where((low < 0) & (high > 0), 0.0, (low + high) / 2)
    roots = t.copy()
    open_: Array = np.arange(len(t))
    last = before_last = 2 * (high - low)
    is_bracketed = np.zeros(len(t), bool)
    for count in range(_MOST_STEPS):
        if not len(open_):
            break
        value, slope = evaluate(t, *data)
        is_below = value < 0
        if not count:
            began_below = is_below
        is_bracketed = is_bracketed | (is_below != began_below)
        low, high = np.where(is_below, t, low), np.where(is_below, high, t)
        step = np.where(value == 0, 0.0, -value / slope)
        rounding = 2 * EPS * np.maximum(np.abs(t), 1.0)
        is_sound = (low - rounding <= t + step) & (t + step <= high + rounding)
        is_sound &= np.abs(step) <= before_last / 2
        fallback = np.where(is_bracketed, (low + high) / 2, np.where(is_below, high, low))
        t = np.where(is_sound, np.clip(t + step, low, high), fallback)
        last, before_last = np.where(is_sound, np.abs(step), high - low), last
        roots[open_] = t
        goes_on = last > np.where(is_sound, np.maximum(_LAST_STEP, rounding), 2 * rounding)
        if not goes_on.all():
            parts = (open_, t, low, high, last, before_last, is_bracketed, began_below, *data)
            open_, t, low, high, last, before_last, is_bracketed, began_below, *rest = (
                part[goes_on] for part in parts
            )
            data = tuple(rest)
    return roots
