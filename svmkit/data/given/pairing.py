"""Each row of X with its own label, weight and group.

Rows are paired by position. Where pandas indexes show that to be a mistake, it is refused.
"""

from collections.abc import Iterable, Mapping
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Tabular, Targets
from svmkit.data.dask.collections import gather_column
from svmkit.data.frames import is_pandas
from svmkit.data.given.targets import as_given, as_targets, as_weights

_MODULUS = 2**64


class IndexSums(NamedTuple):
    """An index in a few numbers, which add up over runs of rows wherever those are cut.

    `content` is the sum of its entries' hashes. `order` weighs each hash by its row's number.
    `is_default` says that every run just counts its rows from 0.
    """

    size: int
    content: int
    order: int
    is_default: bool


def pair_targets(
    task: str, X: Features, n: int, y: Targets, sample_weight: Targets = None
) -> tuple[Array, Array]:
    """The checked targets and weights of the n rows of X, which is as the caller gave it."""
    y = None if task == "one-class" else gather_column("y", y)
    sample_weight = gather_column("sample_weight", sample_weight)
    check_indexes({"X": X, "y": y, "sample_weight": sample_weight})
    weight = as_weights(sample_weight, n)
    return as_targets(task, y, n), weight


def pair_groups(X: Features, n: int, groups: Targets | None) -> Array | None:
    """A number for the group of each of the n rows of X, which is as the caller gave it."""
    if groups is None:
        return None
    from pandas import factorize

    labels = as_given(groups)
    if labels.shape not in ((n,), (n, 1)):
        raise DataError(f"X has {n} rows, but groups has the shape {labels.shape}.")
    check_indexes({"X": X, "groups": groups})
    numbers: Array = factorize(labels.ravel(), sort=True)[0]
    if (numbers < 0).any():
        raise DataError(f"groups[{numbers.argmin()}] is missing. Give every row a group.")
    return numbers


def check_indexes(given: Mapping[str, object]) -> None:
    """`check_same_order` for those of these named values that have an index."""
    indexes = {name: values.index for name, values in given.items() if is_pandas(values)}
    if not all(index.equals(following) for index, following in pairwise(indexes.values())):
        check_same_order({name: sum_index(index) for name, index in indexes.items()})


def check_same_order(indexes: Mapping[str, IndexSums]) -> None:
    """Refuse an index that is an earlier one in another order."""
    for (first, own), (name, other) in combinations(indexes.items(), 2):
        same_rows = (own.size, own.content) == (other.size, other.content)
        if same_rows and own.order != other.order and not (own.is_default and other.is_default):
            raise DataError(
                f"The index of {name} is that of {first} in another order, and rows are paired by "
                f"position. Pass {name}.loc[{first}.index] to pair them by index, or "
                f"{name}.to_numpy() if the positions are right. If the index has repeats, or the "
                "data is in Dask, take both from one frame after it is sorted or shuffled."
            )


def sum_index(index: Tabular) -> IndexSums:
    import pandas as pd

    # Equal entries must hash alike, whichever type or unit holds them.
    if index.dtype.kind in "mM" and hasattr(index, "as_unit"):
        index = index.as_unit("us")
    elif index.dtype.kind in "iuf" and not index.hasnans:
        with np.errstate(invalid="ignore"):
            whole = pd.Index(index.to_numpy().astype(np.int64))
        index = whole if (whole == index).all() else index
    hashes = pd.util.hash_pandas_object(index).to_numpy()
    order = hashes @ np.arange(len(index), dtype=np.uint64)
    is_default = index.equals(pd.RangeIndex(len(index)))
    return IndexSums(len(index), int(hashes.sum()), int(order), is_default)


def join_sums(runs: Iterable[IndexSums]) -> IndexSums:
    """The sums of consecutive runs of rows, taken as one index."""
    size, content, order, is_default = 0, 0, 0, True
    for run in runs:
        order += run.order + size * run.content
        size, content = size + run.size, content + run.content
        is_default = is_default and run.is_default
    return IndexSums(size, content % _MODULUS, order % _MODULUS, is_default)
