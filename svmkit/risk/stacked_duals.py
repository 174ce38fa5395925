"""The duals of many small risks under the penalty ½‖w‖², side by side in arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmkit.base.types import Array
from svmkit.risk.objective import Parts
from svmkit.risk.parts.ramps import Ramp


class StackedDuals(NamedTuple):
    """For each problem, a `DualForm`: max gain·a - ½ Σ softness · a² - ½ βᵀKβ over 0 ≤ a ≤ cap.

    The axes of those arrays are the problem, the ramp and the row. A row's β is the sum of its
    direction · a. `totals` has a column for each equality. One is the sum of all β. Two are the
    sums of direction · a over the positive directions and over the negative ones.
    """

    direction: Array
    gain: Array
    cap: Array
    softness: Array
    totals: Array

    @property
    def is_soft(self) -> bool:
        return bool(self.softness[0, 0, 0])


def classify_parts(parts: Parts, task: str, *, intercept: bool) -> tuple[object, ...] | None:
    """What the parts of all the problems in a stack have in common; None if these fit in none."""
    ramps, margin = parts.ramps, parts.margin
    if not parts.has_plain_dual or (parts.sense, parts.scale) != ("min", 1) or margin.encloses:
        return None
    is_soft, signs = bool(ramps[0].softness), tuple(ramp.sign for ramp in ramps)
    if any(
        type(ramp) is not Ramp or ramp.is_hard or is_soft != (ramp.softness > 0) for ramp in ramps
    ):
        return None
    if margin.reward:
        # Without an intercept, the mass is a plain sum only if all the directions are alike.
        has_plain_sums = intercept != (task == "one-class")
        if is_soft or not has_plain_sums or not (margin.moves_kinks or signs == (1,)):
            return None
    return type(margin), bool(margin.reward), is_soft, signs


def stack_duals(
    parts: Sequence[Parts], y: Array, weight: Array, *, signed: bool, intercept: bool
) -> StackedDuals:
    """Parts of one class, each on its own row of y and of the weights."""
    tables = {
        id(each): [
            (ramp.cap, ramp.softness, ramp.sign, ramp.offset, each.margin.base, each.margin.reward)
            for ramp in each.ramps
        ]
        for each in {id(each): each for each in parts}.values()
    }
    table = np.array(
        [tables[id(each)] for each in parts] if len(tables) > 1 else [*tables.values()]
    )
    cap, softness, sign, offset, base, reward = table.transpose(2, 0, 1)[..., None]
    y, weight, zeros = y[:, None], weight[:, None], np.zeros((len(y), table.shape[1], y.shape[1]))
    direction = sign * y if signed else sign + zeros
    gain = zeros + (sign * base - offset) if signed else sign * y - offset
    if softness[0, 0, 0]:
        caps = np.multiply(cap, weight, out=zeros, where=weight > 0)
        softnesses = softness / np.where(weight > 0, weight, 1.0)
    else:
        caps, softnesses = cap * weight, zeros
    shares = ([0.5, -0.5] if intercept else [1.0]) if reward[0, 0, 0] else [0.0] * intercept
    totals = np.empty((len(y), len(shares)))
    totals[:] = reward[:, 0] * shares
    return StackedDuals(direction, gain, caps, softnesses, totals)
