"""A group's cost with its kinks rounded off.

A group with pieces u costs φ(max u), where φ(s) = qs + ½ps² rises. That is the largest of
a·u - φ*(Σa) over multipliers a ≥ 0. Taking μ‖a‖²/2 off makes it smooth. The best multipliers
are then a = max(u - τ, 0) / μ, at the τ for which Σa = φ'(τ): for p = 0, a projection on a simplex.
"""

from typing import NamedTuple

import numpy as np

from svmkit.base.types import Array


class Smoothed(NamedTuple):
    """The `active` pieces, by their numbers, with their multipliers `a`. All others have none.

    Each group has `n_active` active pieces, at least its highest, and the value `top` on that one.
    """

    active: Array
    a: Array
    n_active: Array
    top: Array
    tau: Array


def smooth_groups(u: Array, group: Array, starts: Array, q: Array, p: Array, mu: Array) -> Smoothed:
    """By Michelot's method: solve for τ on a set of pieces, drop those below it, and repeat."""
    top = np.maximum.reduceat(u, starts)
    reach, n = mu * np.maximum(q + p * top, 0.0), len(top)
    # No multiplier exceeds φ'(top), so τ lies within this reach of the top.
    active = np.flatnonzero(u >= (top - reach)[group])
    owner = group[active]
    below = u[active] - top[owner]
    while True:
        count = np.bincount(owner, minlength=n)
        drop = (np.bincount(owner, below, n) - reach) / (count + mu * p)
        stays = below >= drop[owner]
        if stays.all():
            return Smoothed(active, (below - drop[owner]) / mu[owner], count, top, top + drop)
        active, owner, below = active[stays], owner[stays], below[stays]
