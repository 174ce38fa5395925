"""The centre and the spread of each column, from quantiles so that outliers do not set them."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import as_dense, measure_columns
from svmkit.base.types import Array, Matrix
from svmkit.data.centred_view import CentredView
from svmkit.data.chunks import Chunk, ChunkedData, LocalData
from svmkit.data.given.features import subtract_centre
from svmkit.data.rows import Rows
from svmkit.data.sampling import draw_numbers, draw_sample

_SAMPLED_ROWS = 256
# Up to here all rows are used. Sparse rows are cheap, and a sample misses most of their columns.
_MOST_SAMPLED_DENSE, _MOST_SAMPLED_SPARSE = 512, 5120
# A sample misses some columns if it has fewer entries than this for each. All rows then serve
# instead, up to so many entries, since they are copied.
_FEWEST_SAMPLED_ENTRIES, _MOST_WHOLE_ENTRIES = 4, 2**22
# Dense columns are sorted in blocks of this size, since that takes three copies.
_SORTED_ENTRIES = 2**18
# A column whose median is within this many spreads of 0 loses less than a digit uncentred.
_NEAR_ZERO = 3.0
# Only a column that is mostly filled can lie far from 0, and centring it fills in little.
_MOSTLY_FILLED = 0.9
# Rows surround the origin if at most this share of them is on one side of it.
_MOST_ON_ONE_SIDE = 0.75
# An upper quartile of distances this many times the lower one is made of outliers.
_OUTLYING_QUARTILE = 100.0


@dataclass(frozen=True)
class ColumnStatistics:
    """`spread` is each column's typical distance from its `centre`, and likewise for y.

    `row_weight` is the mean weight of a row.
    """

    spread: Array
    y_spread: float = 1.0
    centre: Array | None = None
    y_centre: float = 0.0
    row_weight: float = 1.0

    def of_features(self, X: Matrix) -> "ColumnStatistics":
        """The statistics of other features for the same targets, which need no centring."""
        spread = _locate(X, centre=False)[1]
        return replace(self, spread=np.where(spread > 0, spread, 1.0), centre=None)


def column_statistics(data: ChunkedData, totals: Array, *, centre: bool) -> ColumnStatistics:
    """Without `centre`, distances are measured from 0."""
    most_rows = _MOST_SAMPLED_SPARSE if data.is_sparse else _MOST_SAMPLED_DENSE
    is_whole = isinstance(data, LocalData) and (data.n <= most_rows or _sample_would_miss(data))
    if isinstance(data, LocalData) and not data.is_sparse:
        weight = data.source.weight
        numbers = weight.nonzero()[0] if is_whole else draw_numbers(data, totals, _SAMPLED_ROWS)
        y, (middle, spread) = data.source.y[numbers], _locate_by_blocks(data, numbers, centre)
    else:
        if isinstance(data, LocalData) and is_whole:
            rows = data.weighted_rows()[0]
        else:
            rows = draw_sample(data, totals, _SAMPLED_ROWS)
        y, (middle, spread) = rows.y, _locate(rows.X, centre)
    if len(y) < data.n and not spread.all():
        # A rare feature may vary only outside the sample.
        unseen = np.flatnonzero(spread == 0)
        spread[unseen] = _spread_of_unseen(data, unseen, middle)
    middle[np.abs(middle) <= _NEAR_ZERO * spread] = 0.0
    if not (varies := spread > 0).all():
        spread[~varies] = np.exp(np.log(spread[varies]).mean()) if varies.any() else 1.0
    y_centre, y_spread = (0.0, 1.0) if data.signed else locate_targets(y, centre)
    return ColumnStatistics(
        spread,
        y_spread,
        middle if middle.any() else None,
        y_centre,
        float(totals.sum() / data.n),
    )


def surrounds_origin(rows: Rows) -> bool:
    """Whether a quick look shows that a kernel matrix of these rows loses no digits uncentred.

    Rows that lie together far from the origin all have a positive product with their sum.
    """
    X = rows.X
    if sp.issparse(X) or X.size > _MOST_WHOLE_ENTRIES or X.dtype != float or not rows.weight.all():
        return False
    share = np.count_nonzero(X @ (rows.weight @ X) > 0) / len(X)
    return bool(1 - _MOST_ON_ONE_SIDE <= share <= _MOST_ON_ONE_SIDE)


def _sample_would_miss(data: LocalData) -> bool:
    """Whether it would miss columns, so that all the rows would have to be read after all."""
    is_thin = _SAMPLED_ROWS * data.entries < _FEWEST_SAMPLED_ENTRIES * data.n * data.d
    return data.is_sparse and is_thin and data.entries <= _MOST_WHOLE_ENTRIES


def _locate(X: Matrix, centre: bool) -> tuple[Array, Array]:
    """Each column's median, and the upper quartile of its non-zero distances from there."""
    if sp.issparse(X):
        return _locate_sparse(X, centre)
    n, d = X.shape
    # A copy, or the one row would keep all the sorted ones in memory.
    middle = np.sort(X, axis=0)[n // 2].copy() if centre else np.zeros(d)
    distances = np.sort(np.abs(X - middle), axis=0)
    upper_quartile = n - 1 - np.count_nonzero(distances, axis=0) // 4
    return middle, distances[upper_quartile, np.arange(d)]


def _locate_by_blocks(data: LocalData, numbers: Array, centre: bool) -> tuple[Array, Array]:
    """`_locate` on some dense rows, which on wide data may be most of X."""
    X, width = CentredView(data.X, data.centre), _SORTED_ENTRIES // len(numbers) + 1
    blocks = (X[numbers, first : first + width] for first in range(0, data.d, width))
    middles, spreads = zip(*(_locate(block, centre) for block in blocks), strict=True)
    return np.concatenate(middles), np.concatenate(spreads)


def _locate_sparse(X: Matrix, centre: bool) -> tuple[Array, Array]:
    """The mean stands in for the quartile, which would need each column sorted."""
    n, d = X.shape
    middle = np.zeros(d)
    sums, counts = measure_columns(X)
    if centre and len(filled := np.flatnonzero(counts > _MOSTLY_FILLED * n)):
        block = as_dense(X[:, filled])
        middle[filled] = np.sort(block, axis=0)[n // 2]
        distances = np.abs(block - middle[filled])
        sums[filled], counts[filled] = distances.sum(axis=0), np.count_nonzero(distances, axis=0)
    return middle, sums / np.maximum(counts, 1)


def locate_targets(y: Array, centre: bool) -> tuple[float, float]:
    """Their median if they are to be centred, and their typical distance from there."""
    middle = float(np.sort(y)[len(y) // 2]) if centre else 0.0
    distances = np.sort(np.abs(y[y != middle] - middle))
    if not (n := len(distances)):
        return middle, 1.0
    lower_quartile, upper_quartile = distances[(n - 1) // 4], distances[n - 1 - n // 4]
    return middle, float(min(upper_quartile, _OUTLYING_QUARTILE * lower_quartile))


def _spread_of_unseen(data: ChunkedData, columns: Array, middle: Array) -> Array:
    """From all rows: the mean non-zero distance if they are sparse, and otherwise the largest."""
    if not data.is_sparse:
        return np.asarray(np.max(data.map(_farthest, columns, middle), axis=0))
    totals = np.zeros((2, data.d))
    for present, sums in data.map(_sum_distances, middle if middle[columns].any() else None):
        totals[:, present] += sums
    return np.asarray(totals[0] / np.maximum(totals[1], 1))[columns]


def _farthest(chunk: Chunk, columns: Array, middle: Array) -> Array:
    distances = np.abs(chunk.raw[:, columns][chunk.weight > 0] - middle[columns])
    return np.asarray(distances.max(axis=0, initial=0.0))


def _sum_distances(chunk: Chunk, middle: Array | None) -> tuple[Array | slice, Array]:
    """The columns that the result covers, and their sums and counts of non-zero distances."""
    X = subtract_centre(chunk.raw, middle)
    sums = measure_columns(X, chunk.weight > 0)
    # The results of all chunks are held at once, so none may be larger than its chunk.
    present = np.flatnonzero(sums[1]) if 4 * X.shape[1] > X.nnz else slice(None)
    return present, sums[:, present]
