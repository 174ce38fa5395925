"""The one way in which fitting reads rows: passes over chunks, each returning something small."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import count_entries, max_abs
from svmkit.base.parallel.threads import cut_runs, map_in_runs, thread_map
from svmkit.base.types import Array, Matrix
from svmkit.data.centred_view import CentredView
from svmkit.data.given.features import row_blocks, subtract_centre
from svmkit.data.rows import Point, Rows, row_residuals

P = ParamSpec("P")
T = TypeVar("T")

# Data this small is converted once. Larger data is converted chunk by chunk, in every pass.
_MOST_COPIED_ENTRIES = 2**20
# A solver that can read the rows in place still gets a copy of so many, which is quicker to read.
_MOST_GATHERED_ENTRIES = 2**22
# Shorter chunks hold wide rows. Joining those would save little, and might convert much of X.
_FEWEST_JOINED_ROWS = 2000


@dataclass
class Chunk:
    """A run of rows from row number `start`, for the length of one pass."""

    raw: Matrix
    y: Array
    weight: Array
    signed: bool
    start: int
    centre: Array | None = None
    memo: list[tuple[Array, Array]] = field(default_factory=list)
    """The latest products with X, which consecutive passes often share."""

    @cached_property
    def X(self) -> Matrix:
        return subtract_centre(self.raw, self.centre)

    @property
    def as_given(self) -> "Chunk":
        """The rows to compare, where X holds features that are computed with some rounding."""
        return self

    def scores(self, w: Array) -> Array:
        for known, scores in self.memo:
            if known is w:
                return scores
        scores = self._multiply(w)
        self.memo[:] = [(w, scores), *self.memo[:2]]
        return scores

    def _multiply(self, w: Array) -> Array:
        return np.asarray(self.X @ w)

    def weighted_sum(self, weight: Array) -> Array:
        """Xᵀ weight. `np.dot` lets other threads run meanwhile, and `@` does not."""
        return np.asarray(weight @ self.X if sp.issparse(self.raw) else np.dot(weight, self.X))

    def residual(self, point: Point) -> Array:
        return row_residuals(self.y, self.scores(point.w) + point.b, point.level, self.signed)

    def take(self, index: Array) -> Rows:
        """Some rows, by their positions in the chunk."""
        # `take` is several times faster than indexing, but only on contiguous rows.
        is_contiguous = not sp.issparse(self.raw) and self.raw.flags.c_contiguous
        X = self.raw.take(index, axis=0) if is_contiguous else self.raw[index]
        return Rows(subtract_centre(X, self.centre), self.y[index], self.weight[index], self.signed)

    def positions(self, numbers: Array) -> tuple[Array, slice]:
        """Of sorted row numbers, those in this chunk: their positions here, and among `numbers`."""
        span = slice(*np.searchsorted(numbers, [self.start, self.start + len(self.y)]))
        return numbers[span] - self.start, span

    def groups(self) -> list[Array]:
        """Each row's weight within each class: -1 then 1, or the one group of a regression."""
        if not self.signed:
            return [self.weight]
        positive = self.weight * (self.y > 0)
        return [self.weight - positive, positive]


class ChunkedData(ABC):
    """n weighted rows of d features, wherever they lie. y is ±1 if `signed`."""

    n: int
    d: int
    signed: bool
    is_sparse: bool = False
    is_local: bool = False

    @property
    def entries(self) -> int:
        """The number of values of X that are stored."""
        return self.n * self.d

    def map(
        self, function: Callable[Concatenate[Chunk, P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> list[T]:
        """One pass: `function(chunk, *arguments)` for each chunk that has rows, in order."""
        return self._map(partial(_call, function, arguments, keywords))

    def skim(
        self, function: Callable[Concatenate[Chunk, P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> list[T]:
        """Like `map`, for a pass that reads little of X. Its chunks may be longer."""
        return self._skim(partial(_call, function, arguments, keywords))

    def columns(
        self,
        function: Callable[Concatenate[Chunk, P], tuple[Array, ...]],
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> tuple[Array, ...]:
        """Like `skim`, for arrays with one value for each row. Those of Dask data stay lazy."""
        return self._columns(partial(_call, function, arguments, keywords))

    def column(self, function: Callable[[Chunk], Array]) -> Array:
        """One value for each row, gathered here."""
        return np.concatenate(self.map(function))

    @abstractmethod
    def with_centres(self, centre: Array | None, y_centre: float) -> "ChunkedData":
        """The same rows, read as X - centre and y - y_centre."""

    @abstractmethod
    def clip_targets(self, low: float, high: float) -> "ChunkedData":
        """The same rows, with y held to [low, high]."""

    @abstractmethod
    def with_weights(self, weights: Callable[[Chunk], Array]) -> "ChunkedData":
        """The same rows, with the weights that this function gives for each chunk."""

    def with_targets(self, targets: Callable[[Chunk], Array]) -> "ChunkedData":
        """The same rows, with the real targets that this function gives for each chunk."""
        return _Retargeted(self, targets)

    @abstractmethod
    def largest_values(self) -> tuple[float, float]:
        """Upper bounds on the weights and on |y|, without a pass over X."""

    @abstractmethod
    def _map(self, function: Callable[[Chunk], T]) -> list[T]: ...

    def _skim(self, function: Callable[[Chunk], T]) -> list[T]:
        return self._map(function)

    def _columns(self, function: Callable[[Chunk], tuple[Array, ...]]) -> tuple[Array, ...]:
        return tuple(map(np.concatenate, zip(*self._skim(function), strict=True)))


def _call(
    function: Callable[..., T], arguments: Iterable[object], keywords: dict[str, object], on: Chunk
) -> T:
    """Unlike a closure, a `partial` of this travels to a Dask worker by name."""
    return function(on, *arguments, **keywords)


@dataclass(eq=False)
class _Retargeted(ChunkedData):
    """Rows that lie elsewhere, whose targets are worked out in each pass."""

    inner: ChunkedData
    targets: Callable[[Chunk], Array]

    def __post_init__(self) -> None:
        self.n, self.d, self.is_sparse = self.inner.n, self.inner.d, self.inner.is_sparse
        self.signed = False

    def with_centres(self, centre: Array | None, y_centre: float) -> ChunkedData:
        raise NotImplementedError("Rows are centred before they get their targets.")

    def clip_targets(self, low: float, high: float) -> ChunkedData:
        return replace(self, targets=partial(_clip, self.targets, low, high))

    def with_weights(self, weights: Callable[[Chunk], Array]) -> ChunkedData:
        return replace(self, inner=self.inner.with_weights(self._on_targets(weights)))

    def largest_values(self) -> tuple[float, float]:
        return self.inner.largest_values()[0], np.inf

    def _map(self, function: Callable[[Chunk], T]) -> list[T]:
        return self.inner._map(self._on_targets(function))

    def _columns(self, function: Callable[[Chunk], tuple[Array, ...]]) -> tuple[Array, ...]:
        return self.inner._columns(self._on_targets(function))

    def _on_targets(self, function: Callable[[Chunk], T]) -> Callable[[Chunk], T]:
        return partial(_call_on_targets, function, self.targets)


def _call_on_targets(
    function: Callable[[Chunk], T], targets: Callable[[Chunk], Array], chunk: Chunk
) -> T:
    # The chunk is this pass's own, and changing it keeps its converted X.
    chunk.y, chunk.signed = targets(chunk), False
    return function(chunk)


def _clip(targets: Callable[[Chunk], Array], low: float, high: float, chunk: Chunk) -> Array:
    return np.asarray(np.clip(targets(chunk), low, high))


class LocalData(ChunkedData):
    """Rows in memory or in a memory-mapped file."""

    is_local = True
    _is_in_place = False

    def __init__(self, rows: Rows, centre: Array | None = None) -> None:
        self.source, self.signed, self.is_sparse = rows, rows.signed, sp.issparse(rows.X)
        X = rows.X
        self.n, self.d = X.shape
        if count_entries(X) <= _MOST_COPIED_ENTRIES:
            X, centre = subtract_centre(X, centre), None
        self.X, self.centre = X, centre
        self._chunks = [self._cut(span) for span in row_blocks(X)]

    @property
    def entries(self) -> int:
        return count_entries(self.X)

    def _map(self, function: Callable[[Chunk], T]) -> list[T]:
        # A copy of the chunk, so that its converted X is dropped after the pass.
        return map_in_runs(lambda chunk: function(replace(chunk)), self._chunks)

    def _skim(self, function: Callable[[Chunk], T]) -> list[T]:
        # On short vectors, threads spend longer handing over the GIL than computing.
        if len(self._chunks[0].y) < _FEWEST_JOINED_ROWS:
            return self._map(function)
        return thread_map(lambda run: function(self._join(run)), cut_runs(self._chunks))

    def _columns(self, function: Callable[[Chunk], tuple[Array, ...]]) -> tuple[Array, ...]:
        """Each part goes to its place while it is in the cache, and its memory serves the next."""
        if len(self._chunks) == 1:
            return super()._columns(function)
        columns: dict[int, Array] = {}

        def store(chunk: Chunk) -> None:
            for k, part in enumerate(function(chunk)):
                # Of threads that come at once, `setdefault` gives all the same array.
                column = columns.setdefault(k, np.empty(self.n, part.dtype))
                column[chunk.start : chunk.start + len(part)] = part

        self._skim(store)
        return tuple(columns[k] for k in range(len(columns)))

    def _join(self, run: Sequence[Chunk]) -> Chunk:
        """Consecutive chunks as one, which knows the products that they all know."""
        span = slice(run[0].start, run[-1].start + len(run[-1].y))
        memos = zip(*(chunk.memo for chunk in run), strict=False)
        shared = [each for each in memos if all(w is each[0][0] for w, _ in each)]
        memo = [(each[0][0], np.concatenate([scores for _, scores in each])) for each in shared]
        return replace(self._cut(span), memo=memo)

    def _cut(self, span: slice) -> Chunk:
        y, weight = self.source.y[span], self.source.weight[span]
        return Chunk(row_view(self.X, span), y, weight, self.signed, span.start, self.centre)

    def with_centres(self, centre: Array | None, y_centre: float) -> "LocalData":
        if centre is None and not y_centre:
            return self
        return LocalData(replace(self.source, y=self.source.y - y_centre), centre)

    def clip_targets(self, low: float, high: float) -> "LocalData":
        return self._with_values(np.clip(self.source.y, low, high), self.source.weight)

    def with_weights(self, weights: Callable[[Chunk], Array]) -> "LocalData":
        return self._with_values(self.source.y, self.column(weights))

    def with_targets(self, targets: Callable[[Chunk], Array]) -> "LocalData":
        rows = Rows(self.X, self.column(targets), self.source.weight, signed=False)
        return LocalData(rows, self.centre)

    def largest_values(self) -> tuple[float, float]:
        return float(self.source.weight.max()), 1.0 if self.signed else max_abs(self.source.y)

    def _with_values(self, y: Array, weight: Array) -> "LocalData":
        """The same features, centred alike, with other targets and weights."""
        return LocalData(Rows(self.X, y, weight, self.signed), self.centre)

    def in_place(self) -> "LocalData":
        """The same rows, which `weighted_rows` gives as a `CentredView` and not as a large copy."""
        if self.is_sparse or self._is_in_place or self.entries <= _MOST_GATHERED_ENTRIES:
            return self
        if self.centre is None and self.X.dtype == np.float64 and self.X.flags.c_contiguous:
            return self
        data = copy(self)
        data._is_in_place = True
        return data

    def weighted_rows(self) -> tuple[Rows, Array]:
        """All rows of positive weight as one matrix, and their numbers."""
        rows, numbers = replace(self.source, X=self.X), np.flatnonzero(self.source.weight)
        rows = rows if len(numbers) == self.n else rows[numbers]
        centred = CentredView if self._is_in_place else subtract_centre
        return replace(rows, X=centred(rows.X, self.centre)), numbers


def row_view(X: Matrix, span: slice) -> Matrix:
    """X[span] without a copy, which SciPy's own slicing would make."""
    if not sp.issparse(X):
        return X[span]
    if span.stop - span.start == X.shape[0] and isinstance(X, sp.csr_array):
        return X
    view = sp.csr_array((span.stop - span.start, X.shape[1]), dtype=X.dtype)
    first, last = X.indptr[span.start], X.indptr[span.stop]
    view.data, view.indices = X.data[first:last], X.indices[first:last]
    view.indptr = X.indptr[span.start : span.stop + 1] - first
    return view
