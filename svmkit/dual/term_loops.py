"""The compiled loop for variables with several terms. Importing this imports Numba."""

import numpy as np

from svmkit.base.compiled.compiling import compiled
from svmkit.base.types import Array


@compiled
def combine_terms(K: Array, row: Array, column: Array, factor: Array, n_columns: int) -> Array:
    """S (I ⊗ K) Sᵀ, where row i of S has `factor[t, i]` for `row[t, i]` of K in `column[t, i]`."""
    (width, size), n = row.shape, len(K)
    Q, scores = np.zeros((size, size)), np.zeros(n_columns * n)
    place = (column * n + row).astype(np.uint64)
    for i in range(size):
        if not factor[:, i].any():
            continue
        for t in range(width):
            own, values, weight = scores[column[t, i] * n :], K[row[t, i]], factor[t, i]
            for r in range(n):
                own[r] += weight * values[r]
        for t in range(width):
            for j in range(size):
                Q[i, j] += factor[t, j] * scores[place[t, j]]
        for t in range(width):
            scores[column[t, i] * n :][:n] = 0.0
    return Q
