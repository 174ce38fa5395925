"""The compiled loop of `products.py`. Importing this imports Numba."""

import numpy as np

from svmkit.base.compiled.compiling import compiled
from svmkit.base.types import Array


@compiled
def add_row_products(
    starts: Array, columns: Array, values: Array, pairs: Array, squares: Array
) -> None:
    """Over a CSR array's rows, add each entry's square, and its product with each later entry."""
    # Numba would test a signed index for a negative value at each use.
    for row in range(len(starts) - 1):
        end = np.uint64(starts[row + 1])
        for first in range(np.uint64(starts[row]), end):
            column, value = np.uint64(columns[first]), values[first]
            squares[column] += value * value
            for second in range(np.uint64(first + np.uint64(1)), end):
                pairs[column, np.uint64(columns[second])] += value * values[second]
