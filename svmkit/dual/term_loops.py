"""The compiled loop for variables with several terms. Importing this imports Numba."""

import numpy as np

from svmkit.base.compiled.compiling import compiled
from svmkit.base.types import Array


@compiled
def combine_terms(
    Q: Array,
    first: int,
    last: int,
    K: Array,
    row: Array,
    column: Array,
    factor: Array,
    n_columns: int,
) -> None:
    """Fill the rows `first` to `last` of Q = S (I ⊗ K) Sᵀ.

    Row i of S has `factor[t, i]` for `row[t, i]` of K in `column[t, i]`.
    """
    (width, size), n = row.shape, len(K)
    scores, place = np.zeros(n_columns * n), (column * n + row).astype(np.uint64)
    for i in range(first, last):
        target = Q[i]
        target[:] = 0.0
        if not factor[:, i].any():
            continue
        for t in range(width):
            own, values, weight = scores[column[t, i] * n :], K[row[t, i]], factor[t, i]
            for r in range(n if weight else 0):
                own[r] += weight * values[r]
        for t in range(width):
            factors, places = factor[t], place[t]
            for j in range(size):
                target[j] += factors[j] * scores[places[j]]
        for t in range(width):
            scores[column[t, i] * n :][:n] = 0.0
