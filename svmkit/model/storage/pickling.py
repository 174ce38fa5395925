"""Alike objects as a pickle holds them: field by field, in a few arrays.

A model may have thousands of binary ones, and pickle spends more on each object and each small
array than they hold. A column is made of plain containers, which joblib and skops can store too.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import fields
from enum import Enum
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from svmkit.base.types import Array

Column: TypeAlias = tuple[Any, ...]
"""The name of a form, and then what `unpack` needs to make a list of that form."""

# A shorter vector gains less from a smaller form than it takes to describe that.
_FEWEST_SHRUNK = 64


def pack(items: Sequence[Any], opened: tuple[type, ...]) -> Column:
    """The dataclasses in `opened` are taken apart, and so lose all that they have cached."""
    first = items[0]
    if all(item is first for item in items):
        if _is_vector(first):
            return "same vector", _shrink(first)
        content = first[0] if type(first) is tuple and first else first
        if type(content) not in opened and not isinstance(content, Enum):
            return "same", first
    elif len(groups := _group_alike(items)) > 1:
        kinds = np.empty(len(items), np.min_scalar_type(len(groups)))
        for kind, numbers in enumerate(groups):
            kinds[numbers] = kind
        return "mixed", kinds, [pack([items[k] for k in numbers], opened) for numbers in groups]
    return _pack_alike(items, opened)


def _is_vector(item: object) -> bool:
    return type(item) is np.ndarray and item.ndim == 1 and item.dtype.kind in "bif"


def _group_alike(items: Sequence[Any]) -> list[list[int]]:
    """The positions of the items of each kind. An array that several share is a kind of its own."""
    uses, groups = Counter(map(id, items)), defaultdict[Hashable, list[int]](list)
    for number, item in enumerate(items):
        shape: Hashable = None
        if isinstance(item, np.ndarray):
            # joblib would write it again for each use.
            shape = id(item) if uses[id(item)] > 1 else (item.ndim, item.dtype)
        elif isinstance(item, tuple | dict):
            shape = len(item) if isinstance(item, tuple) else tuple(item)
        kind: type = float if isinstance(item, float) else type(item)
        groups[kind, shape].append(number)
    return list(groups.values())


def _pack_alike(items: Sequence[Any], opened: tuple[type, ...]) -> Column:
    first, kind = items[0], type(items[0])
    if kind in opened:
        names = [field.name for field in fields(first)]
        return "objects", kind, {n: pack([getattr(i, n) for i in items], opened) for n in names}
    if isinstance(first, Enum):
        # skops would store a member that is also a string as that string.
        return "members", kind, pack([item.value for item in items], opened)
    if kind is dict:
        return "dicts", {key: pack([item[key] for item in items], opened) for key in first}
    if kind is tuple or (isinstance(first, tuple) and hasattr(first, "_make")):
        return "tuples", kind, [pack(column, opened) for column in zip(*items, strict=True)]
    if _is_vector(first):
        return "vectors", _shrink(np.concatenate(items)), _shrink(np.array(list(map(len, items))))
    if isinstance(first, float):
        numbers = np.array(items)
        is_constant = len(np.unique(numbers.view(np.int64))) == 1
        return ("same", first) if is_constant else ("floats", _shrink(numbers))
    if kind in (str, int) and len(set(items)) == 1:
        return "same", first
    return "list", list(items)


def unpack(column: Column, count: int) -> list[Any]:
    """The `count` items that `pack` was given."""
    match column:
        case "same", item:
            return [item] * count
        case "same vector", vector:
            return [_restore(vector)] * count
        case "mixed", kinds, columns:
            counts = np.bincount(kinds).tolist()
            groups = [iter(items) for items in map(unpack, columns, counts)]
            return [next(groups[kind]) for kind in kinds.tolist()]
        case "objects", kind, columns:
            objects = [object.__new__(kind) for _ in range(count)]
            for each, values in zip(objects, unpack(("dicts", columns), count), strict=True):
                vars(each).update(values)
            return objects
        case "members", kind, values:
            return list(map(kind, unpack(values, count)))
        case "dicts", columns:
            rows = unpack(("tuples", tuple, columns.values()), count)
            return [dict(zip(columns, row, strict=True)) for row in rows]
        case "tuples", kind, columns:
            lists = [unpack(each, count) for each in columns]
            rows = list(zip(*lists, strict=True)) if lists else [()] * count
            return rows if kind is tuple else list(map(kind._make, rows))
        case "vectors", joined, lengths:
            whole, ends = _restore(joined), np.cumsum(_restore(lengths)).tolist()
            return [whole[start:end] for start, end in pairwise([0, *ends])]
        case "floats", numbers:
            return list(_restore(numbers).tolist())
        case "list", items:
            return list(items)
    raise ValueError("This pickle is from another release of svmkit. Use model.save and load.")


def _shrink(vector: Array) -> Array | Column:
    """Whole numbers in as few bytes as will do, and mostly zeros as a bit for each entry."""
    if len(vector) < _FEWEST_SHRUNK:
        return vector
    if vector.dtype.kind == "i":
        narrow = np.promote_types(*map(np.min_scalar_type, (vector.min(), vector.max())))
        is_narrower = narrow.itemsize < vector.itemsize
        return ("narrow", vector.astype(narrow), vector.dtype.str) if is_narrower else vector
    if vector.dtype.kind == "b":
        return "bits", np.packbits(vector), len(vector)
    is_kept = (vector != 0) | np.signbit(vector)
    if np.count_nonzero(is_kept) > len(vector) / 2:
        return vector
    return "nonzero", _shrink(is_kept), vector[is_kept]


def _restore(shrunk: Array | Column) -> Array:
    match shrunk:
        case "narrow", numbers, dtype:
            return np.asarray(numbers.astype(dtype))
        case "bits", bits, count:
            return np.unpackbits(bits, count=count).view(bool)
        case "nonzero", marks, values:
            is_kept = _restore(marks)
            vector = np.zeros(len(is_kept), values.dtype)
            vector[is_kept] = values
            return vector
    return np.asarray(shrunk)
