"""X, y and the weights cut at the same rows, however each of them was chunked."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from svmkit.core.distributed import computed, counted_from, is_distributed, on_each, partitions
from svmkit.core.errors import DataError
from svmkit.core.targets import as_column
from svmkit.core.types import Array


class Partition(NamedTuple):
    """`size` rows from row number `start`. X, y and weight are lazy, or None if not given."""

    start: int
    size: int
    X: Any
    y: Any
    weight: Any


def aligned(X: Any, y: Any, sample_weight: Any) -> list[Partition]:
    """The partitions of X that have rows. Unknown lengths cost one pass, shared by all three."""
    given = {"X": X, "y": y, "sample_weight": sample_weight}
    lazy = {name: partitions(name, v) for name, v in given.items() if is_distributed(v)}
    edges = _edges(lazy)
    n = edges["X"][-1]
    if not n:
        raise DataError("X has no rows.")
    rows = [
        (k, start, stop) for k, (start, stop) in enumerate(pairwise(edges["X"])) if stop > start
    ]
    spans = [(start, stop) for _, start, stop in rows]

    def column(name: str) -> list[Any]:
        if given[name] is None:
            return [None] * len(spans)
        if name not in lazy:
            return _cut_local(name, given[name], n, spans)
        if edges[name][-1] != n:
            raise DataError(f"X has {n} rows but {name} has {edges[name][-1]}.")
        return [_cut(lazy[name][0], edges[name], *span) for span in spans]

    return [
        Partition(start, stop - start, lazy["X"][0][k], *columns)
        for (k, start, stop), *columns in zip(
            rows, column("y"), column("sample_weight"), strict=True
        )
    ]


def check_unchanged(X: Any, start: int, size: int) -> None:
    if X.shape[0] != size:
        raise DataError(
            f"The partition of X at row {start} had {size} rows and now has {X.shape[0]}. "
            "The data is read several times, so it must not change: persist it or save it."
        )


def summaries(function: Callable[..., Any], parts: list[Partition]) -> list[Any]:
    """`function(X, y, weight)` of each partition. Only the results are gathered."""
    results = computed(on_each(partial(_summary, function), parts))
    for result in results:
        if isinstance(result, DataError):
            raise result
    return results


def _summary(function: Callable[..., Any], start: int, size: int, *columns: Any) -> Any:
    """An error is returned, so that the first in the data is reported and not the quickest."""
    check_unchanged(columns[0], start, size)
    try:
        return function(*columns)
    except DataError as error:
        return counted_from(start, error)


def _edges(lazy: dict[str, tuple[list[Any], list[float]]]) -> dict[str, list[int]]:
    """For each collection, the row at which each partition starts, and the number of rows."""
    unknown = [
        (part,)
        for parts, lengths in lazy.values()
        for part, length in zip(parts, lengths, strict=True)
        if math.isnan(length)
    ]
    found = iter(computed(on_each(_length, unknown)) if unknown else ())
    return {
        name: [0, *accumulate(next(found) if math.isnan(n) else int(n) for n in lengths)]
        for name, (_, lengths) in lazy.items()
    }


def _length(part: Any) -> int:
    return int(part.shape[0])


def _cut(parts: list[Any], edges: list[int], start: int, stop: int) -> Any:
    from dask import delayed

    first, last = bisect_right(edges, start) - 1, bisect_left(edges, stop)
    if edges[first : last + 1] == [start, stop]:
        return parts[first]
    return delayed(_joined, pure=False)(start - edges[first], stop - start, *parts[first:last])


def _joined(skip: int, size: int, *parts: Any) -> Array:
    # An empty partition often has the wrong type, which would spread to its neighbours.
    arrays = [_as_array(part) for part in parts if len(part)]
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, arrays)) else np.concatenate
    rows: Array = (arrays[0] if len(arrays) == 1 else join(arrays))[skip : skip + size]
    return rows


def _cut_local(name: str, values: Any, n: int, spans: list[tuple[int, int]]) -> list[Any]:
    from dask import delayed

    as_column(name, values, n)
    array = _as_array(values)
    return [delayed(array[start:stop], traverse=False, pure=False) for start, stop in spans]


def _as_array(values: Any) -> Array:
    """Keeps what marks a missing value: a mask, or a NaN among strings."""
    array = np.asanyarray(values)
    as_given = isinstance(values, np.ndarray) or array.dtype.kind != "U"
    return array if as_given else np.asarray(values, dtype=object)
