"""Features L with K = LLᵀ, and the repair of a matrix that is semidefinite only to rounding."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dpstrf

from svmkit.base.deadline import check_deadline
from svmkit.base.linalg.convexity import is_semidefinite
from svmkit.base.linalg.matrices import space_evenly
from svmkit.base.parallel.child_process import call_stoppably
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import EPS, Array
from svmkit.kernels.matrix.definiteness import (
    centring_shift,
    lanczos_deficit,
    raise_if_indefinite,
    row_sizes,
    symmetrise,
)
from svmkit.kernels.matrix.gram import Gram
from svmkit.kernels.supplied import Precomputed, has_precomputed_kernel

# Up to this many rows the matrix is checked by factoring it, which takes under a second.
_MOST_CHOLESKY_ROWS = 3000
_ROWS_PER_TASK = 200
# Up to this many rows (290 MB), a function's matrix is kept for Lanczos and not worked out again.
_MOST_LANCZOS_ROWS = 6000
# (vectors, passes) for Lanczos. More passes find an eigenvalue sooner than more vectors do, but on
# a matrix that is not stored, each pass computes all its values again.
_ON_STORED, _ON_EVALUATED = (16, 24), (64, 6)
_SECONDS_PER_CUBED_ROW = 2e-10
# For each entry of a matrix, times its shorter side.
_LEAST_SQUARES_SECONDS = 1e-9
BEYOND_FLOAT64 = 1e-10
"""A larger deficit is not float64's own rounding."""
# Eigenvalues that lie this many times above the noise, with none between, are all the matrix has.
_CLEAR_OF_NOISE = 1e3
# Shares of a diagonal entry: what rounding leaves of it in Cholesky's method, and overshoots by.
_LEFT_BY_ROUNDING, _OVERSHOT_BY_ROUNDING = 64 * EPS, 1e-12
# A singular value of this share of the largest is, squared, still far above float64's rounding.
_SHARP_END = 1e-5


class Factor(NamedTuple):
    """LLᵀ is the matrix, centred if its `Gram` is, less the eigenvalues that are rounding."""

    L: Array
    deficit: float
    is_clear_of_noise: bool
    """Whether all that is left out is noise coarser than float64's, far below all that is kept."""


def full_factor(gram: Gram) -> Factor:
    """From the eigenvalues that are more than rounding. Raises if the matrix is indefinite."""
    return _factor(gram.matrix(), gram.is_centred)


def _factor(K: Array, is_centred: bool) -> Factor:
    K = symmetrise(K)
    sizes = row_sizes(K.diagonal(), K)
    unit = np.sqrt(sizes)
    # Rounding is relative to the entries as given, however much of them centring removes.
    norm = float(np.linalg.norm(K / unit / unit[:, None]))
    if is_centred:
        shift = centring_shift(K, sizes)
        K = K - shift - shift[:, None]
    values, vectors = call_stoppably(
        _SECONDS_PER_CUBED_ROW * len(K) ** 3, np.linalg.eigh, K / unit / unit[:, None]
    )
    raise_if_indefinite(values[0], norm, vectors[:, 0] / unit, is_centred)
    # Rounding moves eigenvalues both ways, and the lowest shows how far.
    kept = values > max(-2 * values[0], 4 * EPS * norm)
    L = unit[:, None] * vectors[:, kept] * np.sqrt(values[kept])
    deficit, weakest = max(-float(values[0]), 0.0), values[kept].min(initial=np.inf)
    is_clear = bool(BEYOND_FLOAT64 < deficit < weakest / _CLEAR_OF_NOISE)
    return Factor(L if kept.any() else np.zeros((len(K), 1)), deficit, is_clear)


def _pivoted_cholesky(gram: Gram, most: int) -> Array | None:
    """L, if the method ends within `most` columns and half as many as there are rows."""
    n, diagonal = len(gram), gram.diagonal
    unit = np.where(diagonal > 0, diagonal, 1.0)
    if n > most:
        # A few rows usually show at once that the rank is high.
        probe = space_evenly(n, most)
        lengths = np.sqrt(unit[probe])
        if dpstrf(gram[probe].matrix() / lengths / lengths[:, None])[2] > most / 2:
            return None
    L, left = np.zeros((min(n // 2, most), n)), diagonal.copy()
    for rank in range(len(L)):
        check_deadline()
        pivot = int(np.argmax(left / unit))
        if left[pivot] <= _LEFT_BY_ROUNDING * unit[pivot]:
            valid = rank and (left >= -_OVERSHOT_BY_ROUNDING * unit).all()
            return np.ascontiguousarray(L[:rank].T) if valid else None
        column = gram.kernel.apply(gram.X, gram.landmarks[[pivot]], np.ones(1))
        L[rank] = (column - L[:rank, pivot] @ L[:rank]) / np.sqrt(left[pivot])
        left -= L[rank] ** 2
    return None


def find_coefficients(L: Array, w: Array, is_centred: bool) -> Array:
    """The shortest β with Lᵀβ = w, since short ones cancel least. w may have columns."""
    if not is_centred:
        return solve_least_squares(L.T, w)
    # On centred features the shortest β sums to 0, and the last step removes its rounding.
    shortest = solve_least_squares((L - L.mean(axis=0)).T, w)
    return np.asarray(shortest - shortest.mean(axis=0))


def solve_least_squares(M: Array, side: Array) -> Array:
    seconds = _LEAST_SQUARES_SECONDS * M.size * min(M.shape)
    return np.asarray(call_stoppably(seconds, scipy.linalg.lstsq, M, side)[0])


def ends_sharply(L: Array) -> bool:
    """Whether L's weakest direction is far above rounding, so that none is likely to lie below."""
    lengths = np.linalg.norm(L, axis=1, keepdims=True)
    seconds = _SECONDS_PER_CUBED_ROW * L.size * L.shape[1]
    singular = call_stoppably(seconds, scipy.linalg.svdvals, L / np.where(lengths > 0, lengths, 1))
    return bool(singular[-1] >= _SHARP_END * singular[0])


def convex_block(gram: Gram) -> Array:
    """The matrix as a solver can take it, which may be centred. Raises if it is indefinite."""
    K = gram.matrix()
    if gram.kernel.always_semidefinite:
        return K
    if is_semidefinite(shifted := _shift_block(K, gram.is_centred)):
        return shifted
    L = _factor(K, gram.is_centred).L
    return np.asarray(L @ L.T)


def _shift_block(K: Array, is_centred: bool) -> Array:
    K = symmetrise(K)
    if not is_centred:
        return K
    shift = centring_shift(K, row_sizes(K.diagonal(), K))
    # A centred matrix is singular, and a small constant in every entry mends that.
    shift -= np.median(np.abs(K.diagonal() - 2 * shift)) / len(K)
    return np.asarray(K - shift - shift[:, None])


class Spectrum:
    """What is known of one kernel matrix's eigenvalues. Each part is found when needed."""

    def __init__(self, gram: Gram) -> None:
        self.gram = gram
        self._low_rank_factors: dict[int, Array | None] = {}

    @cached_property
    def full_factor(self) -> Factor:
        return full_factor(self.gram)

    @cached_property
    def deficit(self) -> float:
        """Raises if the matrix is indefinite."""
        gram = self.gram
        if gram.kernel.always_semidefinite:
            return 0.0
        if len(gram) <= _MOST_CHOLESKY_ROWS:
            return self.full_factor.deficit if self._needs_repair else 0.0
        if not has_precomputed_kernel(gram) and len(gram) <= _MOST_LANCZOS_ROWS:
            gram = _precompute(gram)
        width, passes = _ON_STORED if has_precomputed_kernel(gram) else _ON_EVALUATED
        multiply = partial(gram.kernel.apply, gram.X, gram.landmarks)
        return lanczos_deficit(multiply, self.gram.sizes, gram.is_centred, width, passes)

    @property
    def is_low_rank_plus_noise(self) -> bool:
        """As a float32 product of a few features is. The factor then is what was meant."""
        return self._needs_repair and self.full_factor.is_clear_of_noise

    def low_rank_factor(self, most: int) -> Array | None:
        """L, if it has at most `most` columns and half as many as rows."""
        if most not in self._low_rank_factors:
            L = self.full_factor.L if self._needs_repair else _pivoted_cholesky(self.gram, most)
            is_low = L is not None and L.shape[1] <= min(most, len(L) / 2)
            self._low_rank_factors[most] = L if is_low else None
        return self._low_rank_factors[most]

    @cached_property
    def _needs_repair(self) -> bool:
        """Whether the matrix is small enough to be factored whole, and Cholesky's method fails."""
        gram = self.gram
        if gram.kernel.always_semidefinite or len(gram) > _MOST_CHOLESKY_ROWS:
            return False
        return not is_semidefinite(_shift_block(gram.matrix(), gram.is_centred))


def _precompute(gram: Gram) -> Gram:
    numbers = np.arange(len(gram))
    K = np.empty((len(gram), len(gram)))
    parts = [slice(i, i + _ROWS_PER_TASK) for i in range(0, len(gram), _ROWS_PER_TASK)]
    thread_map(lambda part: gram.kernel.fill(K[part], gram.X[part], gram.landmarks), parts)
    return Gram(Precomputed(), K, numbers, gram.is_balanced)
