"""Aliases for data. SciPy and pandas ship no types, so their objects are `Any`."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A NumPy array, or a sparse array of SciPy's."""
Tabular: TypeAlias = Any
"""A data frame, series or index of pandas, or narwhals' view of another library's."""
Label: TypeAlias = Any
"""A class label: whatever the caller's y holds that can be hashed and sorted."""

Features: TypeAlias = object
"""X as the caller gives it: an array, list, data frame, sparse matrix or Dask collection."""
Targets: TypeAlias = object
"""One value for each row, as the caller gives them."""
ClassWeight: TypeAlias = Mapping[Label, float] | Literal["balanced"] | None

EPS = float(np.finfo(np.float64).eps)
TINY = 1e-300
"""Added to a divisor that may be 0."""
