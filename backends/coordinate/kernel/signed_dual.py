"""The dual, in variables whose equalities are plain sums."""

import numpy as np

from svmkit.base.types import Array
from svmkit.risk.dual import DualForm


class SignedDual:
    """max gain·x - ½ Σ softness · x² - ½ βᵀKβ over low ≤ x ≤ high, where x = sign · a.

    A row's β is the sum of its turn · x. If `is_tied`, the variables of each of the `groups` sum to
    its entry of `totals`. That is what one or two equalities with coefficients of ±1 come to.
    """

    def __init__(self, form: DualForm) -> None:
        equalities = list(form.equalities.values())
        everything = np.arange(len(form.row))
        self.is_tied = bool(equalities)
        sign, total = equalities[0] if equalities else (np.ones(len(everything)), 0.0)
        self.sign: Array = sign
        self.groups, self.totals = [everything], [total]
        if len(equalities) > 1:
            ((coefficients, other),) = equalities[1:]
            agrees = coefficients == self.sign
            self.groups = [everything[agrees], everything[~agrees]]
            self.totals = [(total + other) / 2, (total - other) / 2]
        self.row, self.softness = form.row, form.softness
        self.turn, self.gain = form.direction * self.sign, form.gain * self.sign
        self.low = np.where(self.sign > 0, 0.0, -form.cap)
        self.high = np.where(self.sign > 0, form.cap, 0.0)
        self.group = np.zeros(len(everything), np.intp)
        """The number of each variable's group."""
        self.group[self.groups[-1]] = len(self.groups) - 1
        self.is_turned, self.is_soft = bool((self.turn < 0).any()), bool(self.softness.any())
        has_fixed_mass = any((coefficients > 0).all() for coefficients, _ in equalities)
        self.is_bounded = has_fixed_mass or bool(((form.cap < np.inf) | (self.softness > 0)).all())

    def fill(self, excess: Array) -> Array:
        """A feasible x with about the variables of positive `excess` at their caps, the rest at 0.

        Where an equality asks for more or fewer, they are taken in the order of their excess.
        """
        x, cap = np.zeros(len(self.row)), self.high - self.low
        for group, total in zip(self.groups, self.totals, strict=True):
            order = group[np.argsort(-excess[group])]
            sides = order[self.sign[order] > 0], order[self.sign[order] < 0]
            plus, minus = (cap[side[excess[side] > 0]].sum() for side in sides)
            if self.is_tied:
                most = min(cap[sides[0]].sum() - total, cap[sides[1]].sum())
                minus = max(min((plus - total + minus) / 2, most), -total, 0.0)
                plus = minus + total
            for side, mass in zip(sides, (plus, minus), strict=True):
                room = np.minimum(cap[side], mass)
                x[side] = self.sign[side] * np.clip(mass - (room.cumsum() - room), 0.0, room)
        return x
