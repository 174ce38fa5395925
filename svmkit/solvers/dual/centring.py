"""A QP with another origin for its intercept, which centres the features and targets beside it.

Features that lie far from 0 make all rows nearly parallel, and an ascent on the dual then crawls.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Array
from svmkit.conic.iterate import ConicIterate
from svmkit.solvers.reduction.groups.presolve import System, WayBack

# An intercept is in at least so many rows.
_FEWEST_ROWS = 30
# A feature is centred if it is in this share of them, so that its entries at most double.
_DENSE_SHARE = 0.5
# The sides are centred if that leaves at most this share of a typical one.
_LEFT_SHARE = 0.1


def centre_on_intercept(system: System, is_score: Array) -> tuple[System, WayBack]:
    """The intercept u is the free, flat variable in most rows. It becomes u + means·w - shift."""
    A, is_curved = system.A, system.P.diagonal() > 0
    is_free = np.isinf(system.lb) & np.isinf(system.ub) & ~is_curved & ~is_score
    counts = np.bincount(A.indices, minlength=len(system.q)) * is_free
    if counts[j := int(counts.argmax())] < _FEWEST_ROWS:
        return system, lambda iterate: iterate
    column = A[:, [j]].toarray().ravel()
    rows, means = np.flatnonzero(column), np.zeros(len(counts))
    if is_curved[A.indices].any():
        is_dense = np.bincount(A[rows].indices, minlength=len(counts)) >= _DENSE_SHARE * len(rows)
        means = (column @ A) / (column @ column) * (is_curved & is_dense)
    sides = system.b[rows] / column[rows]
    shift = float(np.median(sides))
    shift *= float(0 < np.median(np.abs(sides - shift)) <= _LEFT_SHARE * abs(shift))

    def back(iterate: ConicIterate) -> ConicIterate:
        x = iterate.x.copy()
        x[j] += shift - means @ x
        return iterate._replace(x=x)

    centred = replace(
        system,
        A=A - sp.csr_array(column[:, None]) @ sp.csr_array(means[None]) if means.any() else A,
        b=system.b - shift * column,
        q=system.q - system.q[j] * means,
        constant=system.constant + system.q[j] * shift,
    )
    return centred, back
