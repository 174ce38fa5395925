"""A few rows that stand for all, and are the same each time."""

import numpy as np

from svmkit.base.types import Array


def space_evenly(n: int, most: int) -> Array:
    """Up to `most` of the positions from 0 to n - 1."""
    return np.linspace(0, n - 1, min(n, most)).astype(int)
