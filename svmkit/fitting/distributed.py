"""Training data in Dask collections: each pass is one task for each partition.

Nothing is persisted. A task reads its partition from the caller's graph and returns something
small, so the data may exceed the cluster's memory, and Dask can redo the work of a lost worker.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from svmkit.core.distributed import computed, concatenated, on_each, width
from svmkit.core.features import Columns, as_features, check_finite, column_names
from svmkit.core.matrices import stored
from svmkit.core.partitions import Partition, aligned, check_unchanged, summaries
from svmkit.core.targets import (
    as_column,
    as_labels,
    as_reals,
    as_weights,
    check_classes,
    class_factors,
    distinct,
)
from svmkit.core.types import Array
from svmkit.fitting.data import Chunk, Data
from svmkit.fitting.dataset import Dataset, check_unlabelled
from svmkit.formulations.losses import Task
from svmkit.model.schema import Schema

T = TypeVar("T")

# Every chunk sends its sums to the client, so chunks are large; this bounds a worker's copies.
_MOST_CHUNK_ENTRIES = 2**23
# A partition with more labels than this is judged alone, so a continuous y is never gathered.
_MOST_SENT_LABELS = 1000


@dataclass(frozen=True)
class _Reader:
    """Turns a partition into chunks. Each of `labels` has a y in `signs` and a weight factor."""

    task: Task
    labels: Array
    signs: Array
    factors: Array
    centre: Array | None = None
    y_centre: float = 0.0

    def __call__(self, start: int, size: int, X: Any, y: Any, weight: Any) -> list[Chunk]:
        check_unchanged(X, start, size)
        X, weight = as_features(X), as_weights(weight, size)
        if self.task == "classification":
            labels, codes = distinct(as_column("y", y, size))
            known = np.searchsorted(self.labels, labels)
            y, weight = self.signs[known][codes], weight * self.factors[known][codes]
        else:
            y = as_reals("y", y, size) - self.y_centre if y is not None else np.ones(size)
        step = max(size * _MOST_CHUNK_ENTRIES // max(stored(X), 1), 1)
        spans = (slice(first, first + step) for first in range(0, size, step))
        signed = self.task != "regression"
        return [Chunk(X[s], y[s], weight[s], signed, start + s.start, self.centre) for s in spans]


class DistributedData(Data):
    def __init__(self, parts: list[Partition], d: int, is_sparse: bool, reader: _Reader) -> None:
        self.parts, self.d, self.is_sparse, self.reader = parts, d, is_sparse, reader
        self.n, self.signed = sum(part.size for part in parts), reader.task != "regression"

    def map(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return list(chain.from_iterable(computed(self._lazy(function, arguments))))

    def columns(
        self, function: Callable[..., tuple[Array, ...]], *arguments: Any
    ) -> tuple[Any, ...]:
        results, sizes = self._lazy(function, arguments), [part.size for part in self.parts]
        # A weightless row after the last one shows the types of the results.
        probe = Chunk(np.zeros((1, self.d)), np.ones(1), np.zeros(1), self.signed, self.n)
        return tuple(
            concatenated(on_each(partial(_column, k), [(r,) for r in results]), sizes, like)
            for k, like in enumerate(function(probe, *arguments))
        )

    def shifted(self, centre: Array | None, y_centre: float) -> "DistributedData":
        reader = replace(self.reader, centre=centre, y_centre=y_centre)
        return DistributedData(self.parts, self.d, self.is_sparse, reader)

    def _lazy(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        return on_each(partial(_run, self.reader, function, arguments, np.geterr()), self.parts)


def _run(
    read: _Reader, function: Callable[..., T], arguments: tuple[Any, ...], errors: Any, *part: Any
) -> list[T]:
    with np.errstate(**errors):
        # A copy of the chunk, so that its converted X is dropped before the next is made.
        return [function(replace(chunk), *arguments) for chunk in read(*part)]


def _column(k: int, results: list[tuple[Array, ...]]) -> Array:
    return np.concatenate([result[k] for result in results])


@dataclass(frozen=True)
class DistributedDataset(Dataset):
    """`labels` also holds those of no weight, whose entry in `factors` is 0."""

    parts: list[Partition]
    is_sparse: bool
    labels: Array
    factors: Array

    def data(self, signs: Array | None) -> DistributedData:
        y = np.zeros(len(self.labels))
        if signs is not None:
            y[self.factors > 0] = signs
        reader = _Reader(self.task, self.labels, y, self.factors * (y != 0))
        return DistributedData(self.parts, self.schema.n_features, self.is_sparse, reader)


def distributed_dataset(
    task: Task, X: Any, y: Any, sample_weight: Any, class_weight: Any
) -> DistributedDataset:
    """Check the data and count the classes, in one pass."""
    parts = aligned(X, None if task == "one-class" else y, sample_weight)
    schema = Schema(width(X), column_names(X))
    found = summaries(partial(_inspect, task, schema.columns), parts)
    sparse, seen, counts, weights = zip(*found, strict=True)
    if task != "classification":
        totals, nothing = np.sum(weights, axis=0), np.empty(0)
        check_unlabelled(class_weight, totals[0])
        classes = None if task == "regression" else np.array([-1, 1])
        return DistributedDataset(
            task, schema, classes, totals, parts, any(sparse), nothing, nothing
        )
    # NumPy would turn one partition's numbers into text to match another's.
    alike = len({labels.dtype.kind for labels in seen}) == 1
    labels, codes = distinct(np.concatenate(seen, dtype=None if alike else object))
    totals = np.bincount(codes, np.concatenate(weights))
    factors = class_factors(class_weight, labels, totals)
    totals = totals * factors
    check_classes(labels, np.bincount(codes, np.concatenate(counts)).astype(np.int64), totals)
    used = totals > 0
    return DistributedDataset(
        task, schema, labels[used], totals[used], parts, any(sparse), labels, factors * used
    )


def _inspect(
    task: Task, columns: Columns, X: Any, y: Any, weight: Any
) -> tuple[bool, Array, Array, Array]:
    """Whether X is sparse, and the labels with their counts and weights."""
    X = as_features(X)
    size = X.shape[0]
    weight = as_weights(weight, size)
    if task == "regression":
        as_reals("y", y, size)
    labels, codes = distinct(as_labels(y, size) if task == "classification" else np.ones(size))
    counts, totals = np.bincount(codes), np.bincount(codes, weight)
    if np.count_nonzero(totals) > _MOST_SENT_LABELS:
        check_classes(labels, counts, totals)
    check_finite(X, columns)
    return sp.issparse(X), labels, counts, totals
