"""Array aliases. SciPy ships no types, so a matrix that may be sparse is `Any`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any

EPS = float(np.finfo(np.float64).eps)
