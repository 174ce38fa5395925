"""The matrix P of a problem: the sum of its quadratic costs, which must be symmetric and convex."""

from copy import copy
from functools import lru_cache

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.linalg.convexity import is_semidefinite
from svmkit.base.types import Array, Matrix
from svmkit.conic.entries import Entries, as_csr, find_entries

# Rounding in a product or an inverse, formed in float32 at worst, and in float64.
_SINGLE, _DOUBLE = 1e-6, 1e-13
# A dense matrix is compared this many entries at a time, to bound the memory.
_BATCH = 2**20


def sum_quadratics(costs: list[tuple[Array, Matrix]], unchecked: list[Matrix], n: int) -> Matrix:
    """P for n variables. Each cost is (its variables, its matrix or its diagonal).

    `unchecked` has those matrices that are not known to be symmetric and convex.
    """
    if not costs:
        return copy(_make_zeros(n))
    index, Q = costs[0] if len(costs) == 1 else (None, None)
    if isinstance(Q, np.ndarray) and Q.ndim == 2 and np.array_equal(index, np.arange(n)):  # type: ignore[arg-type]
        P = Q
    else:
        entries = []
        for index, Q in costs:
            rows, columns, values = (..., ..., Q) if Q.ndim == 1 else find_entries(Q)
            entries.append(Entries(index[rows], index[columns], values))
        P = as_csr(entries, (n, n))
    if not np.isfinite(P.data if sp.issparse(P) else P).all():
        raise DataError("P holds NaN or infinity.")
    if not unchecked:
        convex = bool((P.diagonal() >= 0).all())
    else:
        for Q in unchecked:
            _check_symmetric(Q)
        P = (P + P.T) / 2
        convex = is_semidefinite(P)
    if not convex:
        raise DataError(
            "P is not positive semidefinite, so the problem is not convex. "
            "If it is a product such as X.T @ X, form it in float64."
        )
    return P


@lru_cache(maxsize=4)
def _make_zeros(n: int) -> Matrix:
    """Cached, since SciPy takes as long to make an empty matrix as a small full one."""
    return sp.csr_array((n, n))


def _check_symmetric(P: Matrix) -> None:
    """Raise `DataError`, with the code for each way to read P, unless it is symmetric."""
    P = sp.csr_array(P) if sp.issparse(P) else P
    pair = _find_unequal_pair(P)
    if pair is None:
        return
    i, j = pair
    found = f"P is not symmetric: P[{i}, {j}] differs from P[{j}, {i}]."
    library, prefix = (sp, "scipy.sparse") if sp.issparse(P) else (np, "np")
    kind = "a sparse matrix" if sp.issparse(P) else "a NumPy array"
    for side, part, offset, other in (
        ("upper", "triu", 1, library.tril),
        ("lower", "tril", -1, library.triu),
    ):
        if not abs(other(P, -offset)).sum():
            raise DataError(
                f"{found} It is {side} triangular, which has two readings. With P as {kind}: if "
                "it is one triangle of a symmetric matrix, as OSQP takes it, pass "
                f"`{prefix}.{part}(P) + {prefix}.{part}(P, {offset}).T`; if the cost is ½xᵀPx "
                "with P just as it stands, pass `(P + P.T) / 2`."
            )
    raise DataError(f"{found} If the cost is ½xᵀPx with P as it stands, pass `(P + P.T) / 2`.")


def _find_unequal_pair(P: Matrix) -> tuple[int, int] | None:
    """The first (i, j) where P and Pᵀ differ by more than rounding in rows i and j explains."""
    root, n = np.sqrt(np.abs(P.diagonal())), P.shape[0]
    height = max(n if sp.issparse(P) else _BATCH // max(n, 1), 1)
    for start in range(0, n, height):
        band = slice(start, start + height)
        rows, columns = (P[band] != P[:, band].T).nonzero()
        if not len(rows):
            continue
        rows = rows + start
        entry, mirror = P[rows, columns], P[columns, rows]
        terms = np.maximum(root[rows] * root[columns], np.abs(entry))
        # An entry with no mirror at all is more likely left out than rounded away.
        if_missing = _SINGLE * np.minimum(root[rows], root[columns]) ** 2 + _DOUBLE * terms
        allowed = np.where((entry == 0) | (mirror == 0), if_missing, _SINGLE * terms)
        if (unequal := np.abs(entry - mirror) > allowed).any():
            return int(rows[unequal][0]), int(columns[unequal][0])
    return None
