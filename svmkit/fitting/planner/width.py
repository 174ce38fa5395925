"""From which width of the rows a descent pays. Both batches and single fits are planned by it."""

import scipy.sparse as sp

from svmkit.backends.base import Backend
from svmkit.base.types import Matrix

FEWEST_CELLS = 50_000
"""With fewer rows times features, the other routes take milliseconds, and end near rounding."""
FEWEST_SPARSE_FEATURES, FEWEST_DENSE_FEATURES = 250, 500
"""With fewer, the d x d matrices of row reduction cost less than the passes of a descent."""


def is_wide_enough(backend: Backend, X: Matrix) -> bool:
    """Whether a descent on these rows beats the backend's other ways."""
    n, d = X.shape
    if not backend.kinds:
        return bool(d >= FEWEST_SPARSE_FEATURES)
    return bool(d >= count_fewest_features(X) and n * d >= FEWEST_CELLS)


def count_fewest_features(X: Matrix) -> int:
    return FEWEST_SPARSE_FEATURES if sp.issparse(X) else FEWEST_DENSE_FEATURES
