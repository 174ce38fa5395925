"""The compiled loops of the Gaussian kernel. Importing this imports Numba.

NumPy's float64 exponential uses vector instructions only with AVX-512. This one is plain
arithmetic, which the compiler vectorises for any processor.
"""

import math

import numpy as np

from svmkit.base.compiled.compiling import compiled, compiled_in_any_order, compiled_inner
from svmkit.base.types import Array

# log 2 in two parts. The first ends in 21 zero bits, so that its multiples here are exact.
_LOG2_HIGH, _LOG2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_LOG2_E = 1 / math.log(2)
# Adding this rounds to a whole number, and leaves that number in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
# Taylor's series, highest power first. On |r| ≤ log(2)/2 the rest of it is below 1e-17.
_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


@compiled_inner
def _exp(x: float) -> float:
    """eˣ = 2ᵏ eʳ, for |x| ≤ 700."""
    shifted = x * _LOG2_E + _ROUNDER
    k = shifted - _ROUNDER
    r = (x - k * _LOG2_HIGH) - k * _LOG2_LOW
    total = 0.0
    for coefficient in _SERIES:
        total = total * r + coefficient
    bits = np.float64(total).view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    return np.int64(bits).view(np.float64)


@compiled
def exponentiate(values: Array, lowest: float) -> None:
    """exp(max(values, lowest)), in place."""
    for j in range(len(values)):
        values[j] = _exp(values[j] if values[j] > lowest else lowest)


@compiled
def finish_matrix(M: Array, factor: float, left: Array, right: Array, lowest: float) -> None:
    """exp(factor · Mᵢⱼ - leftᵢ - rightⱼ) in place, with 0 where the exponent is below `lowest`."""
    for i in range(M.shape[0]):
        row, own = M[i], left[i]
        for j in range(len(row)):
            exponent = factor * row[j] - own - right[j]
            value = _exp(exponent if exponent > lowest else lowest)
            row[j] = value if exponent > lowest else 0.0


@compiled_in_any_order
def multiply_sparse(starts: Array, columns: Array, values: Array, B: Array, out: Array) -> None:
    """The product of CSR rows with B, into `out`."""
    for i in range(out.shape[0]):
        row, k, end = out[i], starts[i], starts[i + 1]
        for j in range(len(row)):
            row[j] = 0.0
        # Four entries at a time, so that the sum is stored a quarter as often.
        while k + 4 <= end:
            p, q, r, s = B[columns[k]], B[columns[k + 1]], B[columns[k + 2]], B[columns[k + 3]]
            vp, vq, vr, vs = values[k], values[k + 1], values[k + 2], values[k + 3]
            for j in range(len(row)):
                row[j] += vp * p[j] + vq * q[j] + vr * r[j] + vs * s[j]
            k += 4
        while k < end:
            p, vp = B[columns[k]], values[k]
            for j in range(len(row)):
                row[j] += vp * p[j]
            k += 1
