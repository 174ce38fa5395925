"""The dual of any SVM with a ridge on w, in the variables that the ascent moves.

    maximise    constant + gain·x - ½ Σ softness · x² - ½ Σₖ βₖᵀKβₖ - ½ ‖v‖²
    subject to  low ≤ x ≤ high,   each tied group of x has its total,   Eᵀx = e.

K is the kernel matrix of the rows. β has a vector for each column of w, and is a sparse linear
function of x, as `Terms` says. v = Fᵀx + offset holds any other variables of the primal that have a
ridge. Each equality stands for a variable of the primal that has none, such as an intercept or the
largest of several losses, and its multiplier is that variable's value.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import row_of_entries
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Matrix
from svmkit.risk.scores import NoDual

# A share of a group's deficit below this is the rounding of the sums over all groups.
_FILL_ROUNDING = 1e-9
# A variable has at most so many terms in a column of w. More become a sum, which takes as much
# memory and time as a column of w does, so there are at most so many.
_MOST_TERMS, _MOST_SUMS = 16, 256
# Its place and its factor, and the arrays that a pass over them makes.
_BYTES_PER_TERM = 40.0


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


def pack_terms(S: Matrix, offset: Array) -> tuple[Terms, Matrix]:
    """The terms of β = x @ S + offset, where `offset` has a row for each column of w.

    A variable that reads many rows, as a limit on a mean score does, gets a further row of K in
    their place. The coefficients of those rows are returned too.
    """
    (n_columns, n), owner = offset.shape, row_of_entries(S)
    (column, row), factor, sums = (
        np.divmod(S.indices.astype(np.intp), n),
        S.data,
        sp.csr_array((0, n)),
    )
    if len(long := np.flatnonzero(np.diff(S.indptr)[owner] > _MOST_TERMS)):
        keys, key, counts = np.unique(
            owner[long] * n_columns + column[long], return_inverse=True, return_counts=True
        )
        is_sum = counts > _MOST_TERMS
        if (count := int(is_sum.sum())) > min(_MOST_SUMS, n / 2):
            raise NoDual(
                "too many of its constraints or losses each read many rows (if they share a sum, "
                "such as a mean score, let a variable equal that)"
            )
        long, number = long[is_sum[key]], (is_sum.cumsum() - 1)[key[is_sum[key]]]
        sums = sp.csr_array((factor[long], (number, row[long])), (count, n))
        added = *np.divmod(keys[is_sum], n_columns), n + np.arange(count), np.ones(count)
        pairs = zip((owner, column, row, factor), added, strict=True)
        parts = [np.append(np.delete(old, long), new) for old, new in pairs]
        owner, column, row, factor = (part[np.argsort(parts[0], kind="stable")] for part in parts)
    counts, n_rows = np.bincount(owner, minlength=S.shape[0]), n + sums.shape[0]
    shape = max(counts.max(), 1), S.shape[0]
    require_memory(_BYTES_PER_TERM * math.prod(shape), "The dual", "Use less data.")
    place, factors = np.zeros(shape, np.intp), np.zeros(shape)
    slot = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    place[slot, owner], factors[slot, owner] = column * n_rows + row, factor
    at_zero = np.pad(offset, [(0, 0), (0, n_rows - n)]).ravel() if offset.any() else 0.0
    return Terms(place, factors, n_rows, n_columns, at_zero), sums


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
