"""Newton's method on the weights, for a `Batch` of smooth losses. Importing this imports Numba.

The objective is ½‖w‖² plus pieces of parabolas, so a step that leaves every row on its piece ends
at the optimum. The Hessian changes only by the rows that move to another piece.
"""

import numpy as np

from svmkit.backends.together import Batch, BatchAnswer, UnstoredMatrix
from svmkit.base.compiled.compiling import compiled_in_any_order
from svmkit.base.compiled.lapack import factor_in_place
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array

# Ten steps are usual. A problem that takes so many is left to be fitted alone.
_MOST_STEPS = 60
# The search along a step ends once the slope is this share of the first, or after so many tries.
_FLAT_SLOPE, _MOST_TRIES = 1e-3, 30
# A call takes problems with about this many entries of X in all, which is a millisecond or two.
_ENTRIES_PER_CALL = 2**17


def solve_batch(batch: Batch) -> BatchAnswer:
    """Every problem has all the rows of the matrix, which is that of x·z."""
    assert isinstance(batch.K, UnstoredMatrix)
    X, duals = as_dense(batch.K.gram.X), batch.duals
    (n, d), count = X.shape, len(batch.sizes)
    # The intercept is the weight of a last column of ones.
    Z = np.ones((n, d + duals.totals.shape[1]))
    Z[:, :d] = X
    a, steps, length = (
        np.empty(duals.cap.shape),
        np.empty(count, np.intp),
        _ENTRIES_PER_CALL // Z.size + 1,
    )
    runs = [slice(p, p + length) for p in range(0, count, length)]
    thread_map(lambda run: _descend(Z, d, *[each[run] for each in (*duals[:4], a, steps)]), runs)
    beta = (duals.direction * a).sum(axis=1)
    return BatchAnswer(a, (beta @ X) @ X.T, steps)


@compiled_in_any_order
def _descend(
    Z: Array,
    n_penalised: int,
    direction: Array,
    gain: Array,
    cap: Array,
    softness: Array,
    a: Array,
    steps: Array,
) -> None:
    """It fills in the multipliers `a` and the counts of steps."""
    (n, d), n_ramps = Z.shape, a.shape[1]
    H, R, by_feature, by_row = (
        np.empty((d, d)),
        np.empty((d, d)),
        np.empty((2, d)),
        np.empty((3, n)),
    )
    w, step, f, move, counted = by_feature[0], by_feature[1], by_row[0], by_row[1], by_row[2]
    for p in range(len(a)):
        for j in range(d):
            w[j] = 0.0
            for k in range(d):
                H[j, k] = 1.0 if j == k < n_penalised else 0.0
        for i in range(n):
            f[i] = counted[i] = 0.0
        n_settled, length = 0, 0.0
        for count in range(_MOST_STEPS):
            for j in range(d):
                step[j] = -w[j] if j < n_penalised else 0.0
            n_settled = n_settled + 1 if length == 1 else 0
            for i in range(n):
                beta = curvature = 0.0
                for r in range(n_ramps):
                    free = (gain[p, r, i] - direction[p, r, i] * f[i]) / softness[p, r, i]
                    a[p, r, i] = min(max(free, 0.0), cap[p, r, i])
                    beta += direction[p, r, i] * a[p, r, i]
                    curvature += 1 / softness[p, r, i] if 0 < free < cap[p, r, i] else 0.0
                for j in range(d if beta else 0):
                    step[j] += beta * Z[i, j]
                if curvature != counted[i]:
                    for j in range(d):
                        factor = (curvature - counted[i]) * Z[i, j]
                        for k in range(d):
                            H[j, k] += factor * Z[i, k]
                    counted[i], n_settled = curvature, 0
            for j in range(d):
                for k in range(d):
                    R[j, k] = H[j, k]
            steps[p] = count
            # The second step on the same pieces takes away the rounding of the first.
            if n_settled == 2 or not factor_in_place(R):
                break
            first_slope = 0.0
            for j in range(d):
                step[j] /= R[j, j]
                first_slope -= step[j] * step[j]
                for k in range(j + 1, d):
                    step[k] -= step[j] * R[j, k]
            along = squared = 0.0
            for j in range(d - 1, -1, -1):
                for k in range(j + 1, d):
                    step[j] -= step[k] * R[j, k]
                step[j] /= R[j, j]
                if j < n_penalised:
                    along, squared = along + w[j] * step[j], squared + step[j] * step[j]
            for i in range(n):
                total = 0.0
                for j in range(d):
                    total += Z[i, j] * step[j]
                move[i] = total

            # Newton's method on the slope along the step, within a bracket.
            length, short, long = 1.0, 0.0, np.inf
            for _ in range(0 if n_settled else _MOST_TRIES):
                slope, bend = along + length * squared, squared
                for r in range(n_ramps):
                    for i in range(n):
                        push, soft = direction[p, r, i] * move[i], softness[p, r, i]
                        free = (gain[p, r, i] - direction[p, r, i] * f[i] - length * push) / soft
                        slope -= push * min(max(free, 0.0), cap[p, r, i])
                        bend += push * push / soft if (free > 0) & (free < cap[p, r, i]) else 0.0
                if abs(slope) <= -_FLAT_SLOPE * first_slope:
                    break
                short, long = (length, long) if slope < 0 else (short, length)
                length -= slope / bend
                if not short < length < long:
                    length = min((short + long) / 2, 2 * short + 1)
            for j in range(d):
                w[j] += length * step[j]
            for i in range(n):
                f[i] += length * move[i]
