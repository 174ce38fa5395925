"""Rows as the features of a low-rank kernel: held in memory, or computed afresh in each pass."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from svmkit.base.linalg.matrices import distinct_rows
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Matrix
from svmkit.data.chunks import Chunk, ChunkedData, LocalData, row_view
from svmkit.data.given.features import subtract_centre
from svmkit.data.rows import Rows
from svmkit.kernels.low_rank import Embedding

T = TypeVar("T")
Memo = list[tuple[Array, Array]]

# A pass that needs the features themselves holds so many of them on each thread, a few times over.
_MOST_CHUNK_ENTRIES = 2**23
# Features are held for the distinct rows, and then for all.
_BYTES_PER_ENTRY = 16.0


@dataclass(frozen=True, eq=False)
class Embedded:
    """Where a problem's features come from: they are those of `kernel` on `rows` - `centre`."""

    name: str
    """That of the kernel as it was stated."""
    kernel: Embedding
    rows: ChunkedData
    centre: Array | None

    def stream(self) -> ChunkedData:
        return _Streamed(self.rows, self.kernel, self.centre, {} if self.rows.is_local else None)

    def hold(self) -> LocalData:
        assert isinstance(self.rows, LocalData)
        rows = self.rows.source
        features = embed_rows(self.kernel, subtract_centre(rows.X, self.centre))
        return LocalData(replace(rows, X=features))

    def score(self, w: Array) -> Array:
        """w·φ(x) for all rows, as the model computes it."""
        return self.rows.column(
            lambda chunk: self.kernel.score(subtract_centre(chunk.raw, self.centre), w)
        )


def embed_rows(kernel: Embedding, X: Matrix) -> Array:
    """The features. Equal rows get equal ones, which BLAS alone does not promise."""
    n = X.shape[0]
    require_memory(
        _BYTES_PER_ENTRY * n * kernel.rank,
        f"Writing out {kernel.rank:,} features for {n:,} rows",
        "Use fewer landmarks, or a sample.",
    )
    first, group = distinct_rows(X)
    return kernel.embed(X) if len(first) == n else kernel.embed(X[first])[group]


@dataclass(frozen=True, eq=False)
class _Features:
    """The matrix of the features of `rows`, of which only the parts that are read are computed."""

    kernel: Embedding
    rows: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape[0], self.kernel.rank

    def __getitem__(self, index: Any) -> Array:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        return self.kernel.embed(self.rows[rows])[:, columns]


class _FeatureChunk(Chunk):
    """`raw` is a `_Features`. A product costs a kernel value for each feature, and no transform."""

    @cached_property
    def X(self) -> Matrix:
        return subtract_centre(self.raw[:], self.centre)

    @property
    def as_given(self) -> Chunk:
        return Chunk(self.raw.rows, self.y, self.weight, self.signed, self.start)

    def _multiply(self, w: Array) -> Array:
        scores: Array = self.raw.kernel.score(self.raw.rows, w)
        return scores if self.centre is None else scores - self.centre @ w

    def weighted_sum(self, weight: Array) -> Array:
        total: Array = self.raw.kernel.sum_features(self.raw.rows, weight)
        return total if self.centre is None else total - weight.sum() * self.centre

    def take(self, index: Array) -> Rows:
        X = subtract_centre(self.raw[index], self.centre)
        return Rows(X, self.y[index], self.weight[index], self.signed)


@dataclass(eq=False)
class _Streamed(ChunkedData):
    """The features of `inner` - `row_centre`, less `centre`.

    `memos` keeps each chunk's latest products by its first row, if the passes run in this process.
    """

    inner: ChunkedData
    kernel: Embedding
    row_centre: Array | None
    memos: dict[int, Memo] | None = field(repr=False)
    centre: Array | None = None

    def __post_init__(self) -> None:
        self.n, self.d, self.signed = self.inner.n, self.kernel.rank, self.inner.signed

    def with_centres(self, centre: Array | None, y_centre: float) -> ChunkedData:
        inner = self.inner.with_centres(None, y_centre)
        memos: dict[int, Memo] | None = None if self.memos is None else {}
        return replace(self, inner=inner, centre=centre, memos=memos)

    def clip_targets(self, low: float, high: float) -> ChunkedData:
        return replace(self, inner=self.inner.clip_targets(low, high))

    def with_weights(self, weights: Callable[[Chunk], Array]) -> ChunkedData:
        joined = partial(_join_column, self._on_features(weights))
        return replace(self, inner=self.inner.with_weights(joined))

    def largest_values(self) -> tuple[float, float]:
        return self.inner.largest_values()

    def _map(self, function: Callable[[Chunk], T]) -> list[T]:
        return list(chain.from_iterable(self.inner._map(self._on_features(function))))

    def _columns(self, function: Callable[[Chunk], tuple[Array, ...]]) -> tuple[Array, ...]:
        if self.inner.is_local:
            return super()._columns(function)
        return self.inner._columns(partial(_join_columns, self._on_features(function)))

    def _on_features(self, function: Callable[[Chunk], T]) -> Callable[[Chunk], list[T]]:
        settings = self.kernel, self.row_centre, self.centre, self.memos
        return partial(_call_on_features, function, *settings)


def _call_on_features(
    function: Callable[[Chunk], T],
    kernel: Embedding,
    row_centre: Array | None,
    centre: Array | None,
    memos: dict[int, Memo] | None,
    chunk: Chunk,
) -> list[T]:
    """`function` on each run of the chunk's rows."""
    n, results = len(chunk.y), []
    count = min(-(-n * kernel.rank // _MOST_CHUNK_ENTRIES), n)
    for k in range(count):
        span = slice(n * k // count, n * (k + 1) // count)
        features = _Features(kernel, subtract_centre(row_view(chunk.raw, span), row_centre))
        y, weight, start = chunk.y[span], chunk.weight[span], chunk.start + span.start
        memo = [] if memos is None else memos.setdefault(start, [])
        part = _FeatureChunk(features, y, weight, chunk.signed, start, centre, memo)
        results.append(function(part))
    return results


def _join_column(function: Callable[[Chunk], list[Array]], chunk: Chunk) -> Array:
    return np.concatenate(function(chunk))


def _join_columns(
    function: Callable[[Chunk], list[tuple[Array, ...]]], chunk: Chunk
) -> tuple[Array, ...]:
    return tuple(map(np.concatenate, zip(*function(chunk), strict=True)))
