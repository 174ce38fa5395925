"""Dask collections as runs of rows. Dask is imported only once such a collection is given."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from svmkit.core.errors import DataError
from svmkit.core.types import Array

# The two ways in which the checks of X, y and the weights name a row.
_ROW_NUMBER = re.compile(r"( in row |^\w+\[)(\d+)(?=, column |: |\] is |\.$)")


def is_distributed(X: Any) -> bool:
    if not hasattr(X, "__dask_graph__"):
        return False
    # A wrapper such as xarray's has the method even when it holds a NumPy array.
    return type(X).__module__.startswith("dask") or X.__dask_graph__() is not None


def partitions(name: str, values: Any) -> tuple[list[Any], list[float]]:
    """Each run of whole rows as a `Delayed`, and their lengths: NaN where Dask does not know."""
    # Asked of the type, because a `Delayed` answers to any attribute.
    if not (hasattr(type(values), "to_delayed") and getattr(values, "ndim", 0) > 0):
        raise DataError(
            f"{name} must be a Dask array, DataFrame or Series, not a {type(values).__name__}."
        )
    if hasattr(values, "iloc") or not hasattr(values, "chunks"):
        parts = values.to_delayed()
        return parts, [math.nan] * len(parts)
    if values.npartitions > values.numblocks[0]:
        values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    # Left unfused, so that a y derived from X shares the tasks that load X.
    return values.to_delayed(optimize_graph=False).ravel().tolist(), list(values.chunks[0])


def width(X: Any) -> int:
    """The number of columns, found without reading any data."""
    if X.ndim != 2:
        raise DataError(
            f"X must be 2-D, one row for each sample, but has {X.ndim} dimension(s). Use "
            "X[:, None] or X.to_frame() for one feature."
        )
    d = len(X.columns) if hasattr(X, "columns") else X.shape[1]
    if math.isnan(d):
        raise DataError("X has an unknown number of columns. Call X.compute_chunk_sizes() first.")
    if not d:
        raise DataError("X has no columns.")
    return int(d)


def on_each(function: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
    """A lazy call for each tuple of arguments.

    The function travels as one value: it is sent once, and Dask does not take apart what it holds.
    """
    from dask import delayed

    shared = delayed([function], traverse=False, pure=False)
    call = delayed(_call, pure=False)
    return [call(shared, *each) for each in arguments]


def _call(shared: list[Callable[..., Any]], *arguments: Any) -> Any:
    return shared[0](*arguments)


def computed(results: list[Any]) -> list[Any]:
    """Run lazy calls on the current scheduler, as one graph."""
    from dask import delayed

    return list(delayed(list, pure=False)(results).compute())


def concatenated(parts: Sequence[Any], lengths: Sequence[float], like: Array) -> Any:
    """Lazy runs of rows as one Dask array, with the type and the columns of `like`."""
    import dask.array as da

    return da.concatenate(
        [
            da.from_delayed(part, (length, *like.shape[1:]), meta=like[:0])
            for part, length in zip(parts, lengths, strict=True)
        ]
    )


def counted_from(start: int, error: DataError) -> DataError:
    """An error about a partition, with its row numbered as in the whole collection."""
    message = _ROW_NUMBER.sub(lambda m: f"{m[1]}{int(m[2]) + start}", str(error), count=1)
    return type(error)(message)


def map_rows(function: Callable[[Any], Array], X: Any, examples: Mapping[str, str]) -> Any:
    """`function` on each run of rows, as a lazy Dask array with one entry or row for each.

    `examples` has a valid value for each column that may not be 0.
    """
    parts, lengths = partitions("X", X)
    probe: Any = np.zeros((1, width(X)))
    if hasattr(X, "columns"):
        import pandas as pd

        row = [examples.get(str(name).strip(), 0.0) for name in X.columns]
        probe = pd.DataFrame([row], columns=X.columns)
    # This gives the result's type, and reports wrong columns now rather than in a task.
    like = function(probe)
    starts = np.cumsum([0, *lengths]).tolist()
    places = [(part, k, starts[k]) for k, part in enumerate(parts)]
    return concatenated(on_each(partial(_on_rows, function, like), places), lengths, like)


def _on_rows(function: Callable[[Any], Array], like: Array, X: Any, k: int, start: float) -> Array:
    if not X.shape[0]:
        return like[:0]
    try:
        return function(X)
    except DataError as error:
        if math.isnan(start):
            raise DataError(f"In partition {k}, counting rows from its start: {error}") from None
        raise counted_from(int(start), error) from None


def length(values: Any) -> int:
    """The number of rows of an array. Those of a Dask array are counted where they lie."""
    unknown = is_distributed(values) and math.isnan(values.shape[0])
    return int((values.copy().compute_chunk_sizes() if unknown else values).shape[0])
