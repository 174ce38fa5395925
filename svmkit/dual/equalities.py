"""A dual's equalities: which of them pairwise steps keep, and how the others are met in the end."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from svmkit.base.linalg.matrices import max_abs, row_of_entries, scale_matrix
from svmkit.base.types import TINY, Array, Matrix
from svmkit.dual.problem import DualProblem

# Each round ties those equalities that come first in all their variables. Few are left after these.
_ROUNDS = 3
# So few variables cost a sweep nothing as a group, and under a penalty they could hardly move.
_ALWAYS_SHORT = 16
# The excess is already small, so this share of it is rounding.
_LEFT_SHARE, _MOST_ITERATIONS = 1e-12, 300


def choose_tied(E: Matrix, kin: Array, takes_long: bool) -> Array:
    """A mask of columns of E that share no row. `kin` counts the equalities of each one's kind.

    The most numerous come first, as the rows' own slacks are, and then the longest. One is long if
    it has more variables than kin, as an intercept's has.
    """
    row, column, count = row_of_entries(E), E.indices, E.shape[1]
    lengths = np.bincount(column, minlength=count)
    rank = np.argsort(np.lexsort((-lengths, -kin)))
    is_tied = np.zeros(count, bool)
    is_open = takes_long | (lengths <= np.maximum(kin, _ALWAYS_SHORT))
    for _ in range(_ROUNDS):
        row, column = row[is_open[column]], column[is_open[column]]
        first = np.full(E.shape[0], count)
        np.minimum.at(first, row, rank[column])
        is_tied |= is_open & (np.bincount(column, first[row] != rank[column], count) == 0)
        is_taken = np.bincount(row, is_tied[column], E.shape[0]) > 0
        is_open &= np.bincount(column, is_taken[row], count) == 0
    return is_tied


def meet_equalities(dual: DualProblem, x: Array) -> Array:
    """The nearest point that meets them all, where a variable moves more the more room it has."""
    room = np.minimum(np.minimum(x - dual.low, dual.high - x), max_abs(x))
    free, count = np.flatnonzero(room > 0), dual.n_tied
    places = np.arange(len(free) + 1)
    E = sp.csr_array((np.ones(len(free)), dual.group[free], places), (len(free), count + 1))
    E, excess = E[:, :count], np.bincount(dual.group, x, count + 1)[:count] - dual.totals
    if dual.shared is not None:
        E = sp.hstack([E, dual.shared.matrix[free]], format="csr")
        excess = np.append(excess, x @ dual.shared.matrix + dual.shared.offset)
    if not (len(free) and excess.any()):
        return x
    reach = np.sqrt(room[free])
    lengths = np.sqrt(room[free] @ (E * E))
    units = np.where(lengths > 0, 1 / (lengths + TINY), 0.0)
    side = excess * units
    size = max_abs(side) or 1.0
    options = {"atol": _LEFT_SHARE, "btol": _LEFT_SHARE, "iter_lim": _MOST_ITERATIONS}
    moved = x.copy()
    moved[free] -= size * reach * lsqr(scale_matrix(E, reach, units).T, side / size, **options)[0]
    return np.asarray(np.clip(moved, dual.low, dual.high))
