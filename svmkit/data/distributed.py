"""Training data in Dask collections: each pass is one task for each partition.

Nothing is persisted. A task reads its partition from the caller's graph and returns something
small, so the data may exceed the cluster's memory, and Dask can redo the work of a lost worker.
"""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple, Self, TypeVar
from zlib import crc32

import numpy as np
import scipy.sparse as sp

from svmkit.base.deadline import OutOfTime, check_deadline
from svmkit.base.linalg.matrices import count_entries, max_abs
from svmkit.base.types import Array, ClassWeight, Features, Matrix, Tabular, Targets
from svmkit.data.chunks import Chunk, ChunkedData
from svmkit.data.dask.collections import concatenate_lazily, count_columns
from svmkit.data.dask.runs import call_on_each, compute_all
from svmkit.data.dask.shuffles import DaskObject
from svmkit.data.dataset import Dataset
from svmkit.data.given.classes import (
    LabelCounts,
    check_classes,
    encode_targets,
    join_counts,
    weigh_classes,
)
from svmkit.data.given.features import Columns, as_features, check_finite, column_names
from svmkit.data.given.labels import encode_labels, look_up
from svmkit.data.given.targets import Task, as_column, as_targets, as_weights
from svmkit.data.partitions import (
    Partition,
    align_partitions,
    changed_rows_error,
    summarise_partitions,
)

T = TypeVar("T")

# Every chunk sends its sums to the client, so chunks are large; this bounds a worker's copies.
_MOST_CHUNK_ENTRIES = 2**23
# A partition with more labels than this is judged alone, so a continuous y is never gathered.
_MOST_SENT_LABELS = 1000
# A checksum of all of X would take as long as the pass itself, and one of this many entries not.
_FINGERPRINT_ENTRIES = 2**15


class _Summary(NamedTuple):
    """What the first pass finds in a partition."""

    is_sparse: bool
    counts: LabelCounts
    fingerprint: int
    largest: tuple[float, float]
    """Of the weights, and of |y|."""


@dataclass(frozen=True)
class _Reader:
    """Turns a partition into chunks. Each of `labels` has a y in `signs` and a weight factor.

    `fingerprints` has that of each partition in the first pass, by the number of its first row.
    """

    task: Task
    fingerprints: dict[int, int]
    labels: Array
    signs: Array
    factors: Array
    centre: Array | None = None
    y_centre: float = 0.0
    y_limits: tuple[float, float] = (-math.inf, math.inf)
    reweigh: Callable[[Chunk], Array] | None = None

    def __call__(self, part: Partition) -> list[Chunk]:
        start, size, X, y, weight, _ = part
        if X.shape[0] != size:
            raise changed_rows_error(start)
        X, has_weights, weight = as_features(X), weight is not None, as_weights(weight, size)
        if self.task == "classification":
            labels, y = _encode_checked(y, size)
        else:
            y = as_targets(self.task, y, size)
        if _fingerprint(X, y, weight if has_weights else None) != self.fingerprints[start]:
            raise changed_rows_error(start)
        if self.task == "classification":
            known = look_up(self.labels, labels)
            y, weight = self.signs[known][y], weight * self.factors[known][y]
        elif self.task == "regression":
            y = np.clip(y - self.y_centre, *self.y_limits)
        step = max(size * _MOST_CHUNK_ENTRIES // max(count_entries(X), 1), 1)
        spans = (slice(first, first + step) for first in range(0, size, step))
        signed = self.task != "regression"
        chunks = [Chunk(X[s], y[s], weight[s], signed, start + s.start, self.centre) for s in spans]
        if self.reweigh is None:
            return chunks
        return [replace(chunk, weight=self.reweigh(replace(chunk))) for chunk in chunks]


def _encode_checked(y: Tabular, size: int) -> tuple[Array, Array]:
    """`encode_labels` of a partition's labels, which the first pass has checked."""
    # Dask keeps text in Arrow, which tells it apart without a Python string for every row.
    if getattr(getattr(y, "dtype", None), "storage", None) == "pyarrow":
        codes, values = y.factorize()
        labels, positions = encode_labels(np.asarray(values))
        return labels, positions[codes]
    return encode_labels(as_column("y", y, size))


def _fingerprint(X: Matrix, y: Array, weight: Array | None) -> int:
    """A checksum of evenly spaced rows of X, and of every target (or class number) and weight."""
    rows = X[:: max(count_entries(X) // _FINGERPRINT_ENTRIES, 1)]
    # The low byte tells class numbers apart well enough, at an eighth of the cost.
    arrays = [y.astype(np.uint8) if y.dtype.kind == "i" else y]
    arrays += [rows.data, rows.indices, rows.indptr] if sp.issparse(rows) else [rows]
    checksum = 0
    for array in arrays if weight is None else [*arrays, weight]:
        checksum = crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


@dataclass(eq=False)
class DistributedData(ChunkedData):
    parts: list[Partition]
    order_check: DaskObject
    reader: _Reader
    d: int
    largest: tuple[float, float]
    """Of the caller's weights, and of |y|."""
    is_sparse: bool = False

    def __post_init__(self) -> None:
        self.n = sum(part.size for part in self.parts)
        self.signed = self.reader.task != "regression"

    def with_centres(self, centre: Array | None, y_centre: float) -> Self:
        low, high = self.reader.y_limits
        limits = low - y_centre, high - y_centre
        reader = replace(self.reader, centre=centre, y_centre=y_centre, y_limits=limits)
        return replace(self, reader=reader)

    def clip_targets(self, low: float, high: float) -> Self:
        limits = np.clip(self.reader.y_limits, low, high)
        return replace(self, reader=replace(self.reader, y_limits=tuple(limits)))

    def with_weights(self, weights: Callable[[Chunk], Array]) -> Self:
        return replace(self, reader=replace(self.reader, reweigh=weights))

    def largest_values(self) -> tuple[float, float]:
        weight, target = self.largest
        target = 1.0 if self.signed else target + abs(self.reader.y_centre)
        return weight * float(self.reader.factors.max()), target

    def _map(self, function: Callable[[Chunk], T]) -> list[T]:
        return list(chain.from_iterable(compute_all(self._call_lazily(function, check_deadline()))))

    def _columns(self, function: Callable[[Chunk], tuple[Array, ...]]) -> tuple[Array, ...]:
        results = [(result,) for result in self._call_lazily(function)]
        sizes = [part.size for part in self.parts]
        # A weightless row after the last one shows the types of the results.
        probe = Chunk(np.zeros((1, self.d)), np.ones(1), np.zeros(1), self.signed, self.n)
        columns = []
        for k, like in enumerate(function(probe)):
            pieces = call_on_each(partial(_column, k), results)
            columns.append(concatenate_lazily(pieces, sizes, like, self.order_check))
        return tuple(columns)

    def _call_lazily(
        self, function: Callable[[Chunk], object], seconds: float | None = None
    ) -> list[DaskObject]:
        end = math.inf if seconds is None else time.time() + seconds
        return call_on_each(partial(_run, self.reader, function, end, np.geterr()), self.parts)


def _run(
    read: _Reader,
    function: Callable[[Chunk], T],
    end: float,
    errors: Mapping[str, object],
    *part: DaskObject,
) -> list[T]:
    """`errors` holds the caller's NumPy settings. The first chunk after `end` stops the pass."""
    results = []
    with np.errstate(**errors):  # type: ignore[arg-type]
        for chunk in read(Partition(*part)):
            if time.time() > end:
                raise OutOfTime
            # A copy of the chunk, so that its converted X is dropped before the next is made.
            results.append(function(replace(chunk)))
    return results


def _column(k: int, results: list[tuple[Array, ...]]) -> Array:
    return np.concatenate([result[k] for result in results])


@dataclass(frozen=True)
class DistributedDataset(Dataset):
    """The reader of `source` knows every label, with the factor 0 for those of no weight."""

    source: DistributedData

    def data(self, signs: Array | None) -> DistributedData:
        if signs is None:
            return self.source
        reader = self.source.reader
        y = np.zeros(len(reader.labels))
        y[reader.factors > 0] = signs
        reader = replace(reader, signs=y, factors=reader.factors * (y != 0))
        return replace(self.source, reader=reader)


def distributed_dataset(
    task: Task, X: Features, y: Targets, sample_weight: Targets, class_weight: ClassWeight
) -> DistributedDataset:
    """Check the data and count the classes, in one pass."""
    parts, order_check = align_partitions(X, None if task == "one-class" else y, sample_weight)
    d, columns = count_columns(X), column_names(X)
    summaries = summarise_partitions(partial(_inspect, task, columns), parts)
    sparse, counts, checksums, largest = zip(*summaries, strict=True)
    fingerprints = {part.start: checksum for part, checksum in zip(parts, checksums, strict=True)}
    found = join_counts(counts)
    classes, totals, factors = weigh_classes(task, found, class_weight)
    reader = _Reader(task, fingerprints, found.labels, np.zeros(len(factors)), factors)
    weight, target = np.max(largest, axis=0)
    source = DistributedData(parts, order_check, reader, d, (weight, target), any(sparse))
    return DistributedDataset(task, d, columns, classes, totals, source)


def _inspect(
    task: Task, columns: Columns, X: Features, y: Targets, sample_weight: Targets
) -> _Summary:
    matrix = as_features(X)
    size = matrix.shape[0]
    weight = as_weights(sample_weight, size)
    targets, found = encode_targets(task, as_targets(task, y, size), weight)
    if np.count_nonzero(found.totals) > _MOST_SENT_LABELS:
        check_classes(*found)
    check_finite(matrix, columns)
    fingerprint = _fingerprint(matrix, targets, None if sample_weight is None else weight)
    return _Summary(sp.issparse(matrix), found, fingerprint, (max_abs(weight), max_abs(targets)))
