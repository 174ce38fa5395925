"""The quadratic model of one round of primal descent, and the two kinds of step that lower it."""

from contextlib import suppress

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas

from svmkit.backends.coordinate.linear import loops as loops
from svmkit.backends.coordinate.linear.newton_finish import multiply_pairs, newton_step
from svmkit.backends.coordinate.linear.packed import Packed, pack
from svmkit.base.types import Array, Matrix
from svmkit.data.centred_view import CentredView
from svmkit.risk.penalties import FeatureTerms

# Rounding leaves a constant column this share of its squared length.
_CONSTANT_COLUMN = 1e-12
# Dense rows are transposed so many at a time, which keeps them in the processor's cache.
# Very long ones are taken fewer at a time, to keep a block near this size.
_TRANSPOSED_ROWS, _TRANSPOSED_ENTRIES = 64, 2**19
# Fewer features than one in so many are gathered entry by entry.
_FEW_FEATURES = 8
# Dense columns in float64 may take this share of the size of X, or of so many bytes if more.
_COLUMNS_SHARE, _SMALL_COLUMNS_BYTES = 0.7, 100e6


def cut_columns(X: Matrix, packed: Packed, rows: Array, features: Array, factors: Array) -> Matrix:
    """The transpose of diag(factors) X[rows, features], with no other copy on the way."""
    shape = len(features), len(rows)
    if not sp.issparse(X):
        if 8 * len(features) * len(rows) > _COLUMNS_SHARE * max(X.nbytes, _SMALL_COLUMNS_BYTES):
            # The columns give only the model's curvature, so rounding them changes no optimum.
            with suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
                return CentredView(_cut_dense(X, rows, features, factors, np.float32), None)
        return _cut_dense(X, rows, features, factors, np.float64)
    place, counts = np.full(X.shape[1], -1, np.int32), np.zeros(len(features), np.int64)
    place[features] = np.arange(len(features))
    loops.count_in_columns(packed, rows, place, counts)
    starts = np.concatenate([[0], np.cumsum(counts)])
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    loops.copy_to_columns(packed, rows, place, factors, starts[:-1].copy(), indices, values)
    # Beside 64-bit starts, SciPy would widen the indices.
    return sp.csr_array((values, indices, starts.astype(X.indptr.dtype)), shape)


def _cut_dense(X: Matrix, rows: Array, features: Array, factors: Array, dtype: type) -> Array:
    columns: Array = np.empty((len(features), len(rows)), dtype)
    # Whole rows are quicker to gather, unless few of their entries are wanted.
    is_narrow = _FEW_FEATURES * len(features) < X.shape[1]
    width = max(len(features), 1) if is_narrow else X.shape[1]
    height = min(_TRANSPOSED_ROWS, _TRANSPOSED_ENTRIES // width + 1)
    for first in range(0, len(rows), height):
        span = slice(first, first + height)
        block = X[rows[span, None], features] if is_narrow else X[rows[span]].take(features, axis=1)
        columns[:, span] = (block * factors[span, None]).T
    return columns


class FeatureModel:
    """A `Quadratic` around w. Each row of `columns` is a column of its Z."""

    def __init__(
        self,
        columns: Matrix,
        gain: Array,
        projection: Array,
        w: Array,
        terms: FeatureTerms,
        box: tuple[Array, Array],
        seed: Array,
    ) -> None:
        self.columns, self.packed = columns, pack(columns)
        m, n = columns.shape
        self.order, squares, moves = np.arange(m), np.empty(m), np.zeros(n)
        loops.measure_rows(self.packed, moves, np.empty(m), squares)
        # A column that is constant, or empty, still needs a finite step.
        least = _CONSTANT_COLUMN * np.maximum(
            squares, _CONSTANT_COLUMN * (squares.max(initial=0.0) or 1.0)
        )
        curvature = np.maximum(squares - projection**2, least) + terms.ridge
        self.target = w.copy()
        """The best weights so far."""
        self.quadratic = loops.Quadratic(
            gain,
            np.asarray(terms.l1),
            float(terms.ridge),
            *box,
            projection,
            curvature,
            self.target,
            moves,
            step_projection=np.zeros(1),
            seed=seed,
        )

    def sweep(self, goal: float, budget: int) -> tuple[float, int]:
        """As `sweep_features`."""
        return loops.sweep_features(self.packed, self.quadratic, self.order, goal, budget)

    def list_free(self) -> Array:
        """The weights that are neither 0 nor at a bound."""
        w, model = self.target, self.quadratic
        return np.flatnonzero((w != 0) & (w > model.lower) & (w < model.upper))

    def move_together(self, used: Array) -> None:
        """A Newton step in these free weights. The penalised ones keep their signs."""
        model = self.quadratic
        w, projection, l1 = self.target[used], model.projection[used], model.l1[used]
        H = blas.dsyr(-1.0, projection, a=multiply_pairs(self.columns, used), overwrite_a=True)
        np.fill_diagonal(H, model.curvature[used])
        products = np.empty(len(used))
        loops.multiply_rows(self.packed, used, model.moves, products)
        g = model.gain[used] - products + projection * model.step_projection
        g -= model.ridge * w + l1 * np.sign(w)
        low = np.maximum(np.where((w > 0) & (l1 > 0), 0.0, -np.inf), model.lower[used])
        high = np.minimum(np.where((w < 0) & (l1 > 0), 0.0, np.inf), model.upper[used])
        step = newton_step(H, g, low - w, high - w)
        self.target[used] = np.where(
            step <= low - w, low, np.where(step >= high - w, high, w + step)
        )
        loops.add_rows(self.packed, used, step, model.moves)
        model.step_projection[0] += projection @ step
