"""Features that lie too far from 0 for a problem that svmkit may not centre."""

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Matrix
from svmkit.risk.formulation import Formulation

# A certificate holds for data changed by 1e-13 of its size. Beyond this ratio of size to range,
# such a change is a visible part of the feature.
_FARTHEST = 1e10
# A range within this share of the size is the rounding of a constant.
_CONSTANT = 64 * EPS


def refuse_far_features(formulation: Formulation, X: Matrix) -> None:
    if sp.issparse(X):
        # A feature with a zero in it has a range as large as its size.
        columns, counts = np.unique(X.indices, return_counts=True)
        columns = columns[counts >= X.shape[0]]
        X = X[:, columns].toarray() if len(columns) else np.empty((1, 0))
    else:
        columns = np.arange(X.shape[1])
    low, high = X.min(axis=0), X.max(axis=0)
    size, width = np.maximum(-low, high), high - low
    for j in np.flatnonzero((_CONSTANT * size < width) & (width < size / _FARTHEST))[:1]:
        raise DataError.with_remedy(
            f"Feature {columns[j]}, counted from 0, lies near {high[j]:.3g} and varies by only "
            f"{width[j]:.3g}. {type(formulation).__name__} states its problem on the features as "
            "they are, where rounding would hide that. Subtract the feature's mean, or ",
            'pass scale="standard".',
            "pass --scale standard.",
        )
