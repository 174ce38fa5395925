"""The dual of any SVM with a ridge on w, in the variables that the ascent moves.

    maximise    constant + gain·x - ½ Σ softness · x² - ½ Σₖ βₖᵀKβₖ - ½ ‖v‖²
    subject to  low ≤ x ≤ high,   each tied group of x has its total,   Eᵀx = e.

K is the kernel matrix of the rows. β has a vector for each column of w, and is a sparse linear
function of x, as `Terms` says. v = Fᵀx + offset holds any other variables of the primal that have a
ridge. Each equality stands for a variable of the primal that has none, such as an intercept or the
largest of several losses, and its multiplier is that variable's value.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmkit.base.types import Array, Matrix

# A share of a group's deficit below this is the rounding of the sums over all groups.
_FILL_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Terms:
    """For each t, variable i adds xᵢ · factor[t, i] to the entry place[t, i] of β.

    β and its scores Kβ are flat, one column of w after another. A hinge has one term, and a ranked
    pair has two. A variable that needs fewer than the others has factors of 0.
    """

    place: Array
    factor: Array
    n_rows: int
    n_columns: int = 1
    offset: Array | float = 0.0
    """β at x = 0."""

    def add_up(self, x: Array, index: Array | slice = slice(None)) -> Array:
        """What these values of the variables `index` add to β."""
        place, amounts = self.place[:, index], self.factor[:, index] * x
        return np.bincount(place.ravel(), amounts.ravel(), self.n_rows * self.n_columns)

    def read(self, scores: Array, index: Array | slice) -> Array:
        """Each variable's own combination of the scores."""
        parts = zip(self.place, self.factor, strict=True)
        first, *others = (factor[index] * scores[place[index]] for place, factor in parts)
        return np.asarray(sum(others, first))

    def mark_rows(self, index: Array) -> Array:
        """A mask of the rows whose scores these variables read."""
        is_read = np.zeros((self.n_columns, self.n_rows), bool)
        is_read.ravel()[self.place[:, index]] = True
        return np.asarray(is_read.any(axis=0))

    @property
    def is_single(self) -> bool:
        """Whether each variable has one row, and all have the same column of w."""
        return len(self.place) == self.n_columns == 1

    @cached_property
    def is_scaled(self) -> bool:
        return bool((self.factor != 1).any())


class Affine(NamedTuple):
    """x @ matrix + offset, for a CSR array with a row for each variable."""

    matrix: Matrix
    offset: Array


@dataclass(frozen=True, eq=False)
class DualProblem:
    """`group` numbers each variable's tied group. One that is not tied has `len(totals)`.

    `features` gives v, and `shared` gives Eᵀx - e. `unit` is the magnitude of a score near the
    margin, or 0 if only the solution can show it.
    """

    gain: Array
    softness: Array
    low: Array
    high: Array
    terms: Terms
    group: Array
    totals: Array
    unit: float
    is_bounded: bool
    """Whether its limits alone show that the maximum is finite."""
    features: Affine | None = None
    shared: Affine | None = None
    constant: float = 0.0

    def __len__(self) -> int:
        return len(self.gain)

    @property
    def n_tied(self) -> int:
        return len(self.totals)

    @cached_property
    def is_soft(self) -> bool:
        return bool(self.softness.any())

    @cached_property
    def is_one_group(self) -> bool:
        """Whether all variables are tied together, or none is tied."""
        return not self.group.any()

    def meet_totals(self, x: Array, priority: Array) -> Array:
        """x with each group at its total. Variables rise by priority, or fall from the lowest."""
        group = self.group
        sums = np.bincount(group, x, self.n_tied + 1)
        deficit = np.append(self.totals - sums[:-1], 0.0)[group]
        way, need = np.sign(deficit), np.abs(deficit)
        limit = np.where(way > 0, self.high, self.low)
        order = np.lexsort((-way * priority, group))
        room = np.minimum(np.abs(limit - x), need)[order]
        earlier = room.cumsum() - room
        left = need[order] - (earlier - earlier[np.searchsorted(group[order], group[order])])
        step = np.empty(len(x))
        step[order] = np.where(left > _FILL_ROUNDING * need[order], np.minimum(left, room), 0.0)
        return np.where((step > 0) & (step == np.abs(limit - x)), limit, x + way * step)
