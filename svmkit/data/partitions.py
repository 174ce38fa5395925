"""X, y and the weights cut at the same rows, however each of them was chunked."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar
from zlib import crc32

import numpy as np
import scipy.sparse as sp

from svmkit.base.checks import RowError
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Matrix, Tabular, Targets
from svmkit.data.dask.collections import is_distributed
from svmkit.data.dask.runs import Runs, call_on_each, compute_all, cut_into_runs, make_order_check
from svmkit.data.dask.shuffles import DaskObject
from svmkit.data.frames import is_pandas
from svmkit.data.given.labels import join_values
from svmkit.data.given.pairing import IndexSums, check_same_order, join_sums, sum_index
from svmkit.data.given.targets import as_column, as_given

T = TypeVar("T")

# Enough rows to show that a partition was put in a random order.
_GLIMPSED_ROWS = 16


class Partition(NamedTuple):
    """`size` rows from row number `start`. X, y and weight are lazy, or None if not given.

    `glimpse` is a checksum of a few rows of X, if they were read to count them.
    """

    start: int
    size: int
    X: DaskObject
    y: DaskObject
    weight: DaskObject
    glimpse: int | None


class _Outline(NamedTuple):
    """What is known of a partition before its values are checked."""

    size: int
    index_sums: IndexSums | None = None
    glimpse: int | None = None


def align_partitions(
    X: Features, y: Targets, sample_weight: Targets
) -> tuple[list[Partition], DaskObject]:
    """The partitions of X that have rows, and the order check for results with a value for each.

    Unknown lengths cost one pass, shared by all three.
    """
    named = {"X": X, "y": y, "sample_weight": sample_weight}
    given = {name: values for name, values in named.items() if values is not None}
    lazy = cut_into_runs({name: values for name, values in given.items() if is_distributed(values)})
    indexed = [name for name, values in given.items() if is_pandas(values)]
    compared = indexed if len(indexed) > 1 else []
    outlines = _outline_all(lazy, compared)
    check_same_order({name: _index_of(given[name], outlines.get(name)) for name in compared})
    edges = {name: [0, *accumulate(part.size for part in outlines[name])] for name in lazy}
    _check_shuffled_alike(given, lazy, edges)
    n = edges["X"][-1]
    if not n:
        raise DataError("X has no rows.")
    spans = {k: span for k, span in enumerate(pairwise(edges["X"])) if span[0] < span[1]}

    def column(name: str) -> list[DaskObject]:
        if name not in given:
            return [None] * len(spans)
        if name not in lazy:
            return _cut_local(name, given[name], n, spans.values())
        if edges[name][-1] != n:
            raise DataError(f"X has {n} rows but {name} has {edges[name][-1]}.")
        return [_cut(lazy[name].parts, edges[name], *span) for span in spans.values()]

    targets, weights = column("y"), column("sample_weight")
    parts = [
        Partition(start, stop - start, lazy["X"].parts[k], target, weight, outlines["X"][k].glimpse)
        for (k, (start, stop)), target, weight in zip(spans.items(), targets, weights, strict=True)
    ]
    consequence = (
        "alpha, slack and support could not be matched to their rows (model.for_prediction() "
        "leaves them out, and can be saved)"
    )
    return parts, make_order_check(lazy.values(), consequence)


def _check_shuffled_alike(
    given: Iterable[str], lazy: dict[str, Runs], edges: dict[str, list[int]]
) -> None:
    """A column that was not shuffled along with X pairs with it only if the order is fixed."""
    X = lazy["X"]
    for name in given:
        other = lazy.get(name, Runs([], []))
        if other.shuffles == X.shuffles:
            continue
        # Each array taken from a frame has its own copy of the frame's shuffle. Copies agree
        # unless Dask has cut their rows differently, as it does for narrow reads of Parquet.
        are_copies = X.shuffles and other.shuffles
        if not (are_copies and (X.sources, edges["X"]) == (other.sources, edges[name])):
            consequence = f"X cannot be paired with {name}, made apart from it"
            make_order_check([X, other], consequence).compute()


def changed_rows_error(start: int) -> DataError:
    return DataError(
        f"The partition at row {start} has other rows than in the first pass, or the same in "
        "another order. The data is read several times, so it must not change: persist it or "
        "save it."
    )


def summarise_partitions(
    function: Callable[[Features, Targets, Targets], T], parts: list[Partition]
) -> list[T]:
    """`function(X, y, weight)` of each partition. Only the results are gathered."""
    results = compute_all(call_on_each(partial(_summarise, function), parts))
    for result in results:
        if isinstance(result, DataError):
            raise result
    return results


def _summarise(function: Callable[..., T], *fields: DaskObject) -> T | DataError:
    """An error is returned, so that the first in the data is reported and not the quickest."""
    start, size, X, y, weight, glimpse = fields
    if X.shape[0] != size or (glimpse is not None and glimpse != _glimpse(X)):
        return changed_rows_error(start)
    try:
        return function(X, y, weight)
    except RowError as error:
        return error.counted_from(start)
    except DataError as error:
        return error


def _outline_all(lazy: dict[str, Runs], indexed: list[str]) -> dict[str, list[_Outline]]:
    """One for each partition. Only the collections of unknown length are read."""
    unknown = [name for name, runs in lazy.items() if math.isnan(sum(runs.lengths))]
    calls = [(part, name in indexed, name == "X") for name in unknown for part in lazy[name].parts]
    found = iter(compute_all(call_on_each(_outline, calls)) if calls else ())
    return {
        name: [next(found) if name in unknown else _Outline(int(size)) for size in runs.lengths]
        for name, runs in lazy.items()
    }


def _outline(part: Matrix, with_index: bool, with_glimpse: bool) -> _Outline:
    index = sum_index(part.index) if with_index else None
    return _Outline(int(part.shape[0]), index, _glimpse(part) if with_glimpse else None)


def _glimpse(X: Matrix) -> int:
    """Of the values as text, since their types have not been checked yet."""
    spaced = slice(None, None, max(X.shape[0] // _GLIMPSED_ROWS, 1))
    if sp.issparse(X):
        values = sp.csr_array(X)[spaced].data
    else:
        values = np.asarray(X.iloc[spaced] if is_pandas(X) else X[spaced])
    return crc32(ascii(values.tolist()).encode())


def _index_of(values: Tabular, outlines: list[_Outline] | None) -> IndexSums:
    if outlines is None:
        return sum_index(values.index)
    return join_sums(part.index_sums for part in outlines if part.index_sums is not None)


def _cut(parts: list[DaskObject], edges: list[int], start: int, stop: int) -> DaskObject:
    from dask import delayed

    first, last = bisect_right(edges, start) - 1, bisect_left(edges, stop)
    if edges[first : last + 1] == [start, stop]:
        return parts[first]
    return delayed(_join, pure=False)(start - edges[first], stop - start, *parts[first:last])


def _join(skip: int, size: int, *parts: Matrix) -> Array:
    # An empty partition often has the wrong type, which would spread to its neighbours.
    arrays = [as_given(part) for part in parts if len(part)]
    return (arrays[0] if len(arrays) == 1 else join_values(arrays))[skip : skip + size]


def _cut_local(
    name: str, values: Targets, n: int, spans: Iterable[tuple[int, int]]
) -> list[DaskObject]:
    from dask import delayed

    array = as_column(name, values, n)
    return [delayed(array[start:stop], traverse=False, pure=False) for start, stop in spans]
