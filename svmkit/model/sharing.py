"""Holding once what the binary functions of a model have in common, above all their landmarks."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar, TypeVarTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import count_entries, distinct_rows, stack
from svmkit.base.types import Array, Matrix
from svmkit.data.given.objects import number_rows
from svmkit.kernels.on_objects import OnObjects
from svmkit.model.functions import Function, KernelFunction, RowSum

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
Pooled = KernelFunction | RowSum

# Landmarks are compared in batches of about this many entries.
_BATCH_ENTRIES = 2**18


def once_for_each(function: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
    """The function with a cache by identity, so that what was shared stays shared."""
    # The arguments are kept too, or others could come to have their ids.
    cache: dict[tuple[int, ...], tuple[T, object]] = {}

    def cached(*arguments: *Arguments) -> T:
        if (key := tuple(map(id, arguments))) not in cache:
            cache[key] = function(*arguments), arguments
        return cache[key][0]

    return cached


def share_functions(functions: Sequence[Function]) -> list[Function]:
    """The same functions, with each distinct landmark of a kind stored once, and no others.

    Functions that are so already are returned as they are.
    """
    shared, kinds = list(share_objects(functions)), defaultdict[object, dict[int, Pooled]](dict)
    for number, function in enumerate(shared):
        if (rows := function.pooled) is not None:
            kernel = function.kernel if isinstance(function, KernelFunction) else None
            kinds[type(kernel), sp.issparse(rows.pool)][number] = rows
    for alike in kinds.values():
        pool, places = pool_landmarks(list(alike.values()))
        leader = shared[next(iter(alike))]
        for (number, rows), own in zip(alike.items(), places, strict=True):
            function = shared[number] if rows.pool is pool else shared[number].with_pool(pool, own)
            shared[number] = _share_settings(function, leader)
    return shared


def _share_settings(function: Function, leader: Function) -> Function:
    """With the leader's centre and kernel in place of copies, as fits in other processes return."""
    centre = leader.centre
    if function.centre is not centre and np.array_equal(function.centre, centre):  # type: ignore[arg-type]
        function = replace(function, centre=centre)
    if isinstance(function, KernelFunction) and isinstance(leader, KernelFunction):
        is_copy = function.kernel is not leader.kernel and function.kernel == leader.kernel
        return replace(function, kernel=leader.kernel) if is_copy else function
    return function


def pool_landmarks(parts: Sequence[Pooled]) -> tuple[Matrix, list[Array]]:
    """The distinct rows that the parts use, and the places of each part's among them."""
    pools = {id(part.pool): part.pool for part in parts}
    places = [np.arange(p.pool.shape[0]) if p.places is None else p.places for p in parts]
    pool = parts[0].pool
    if len(pools) > 1:
        # The landmarks of a precomputed kernel are row numbers.
        are_numbers = pool.ndim == 1
        pool, moves = _pool_rows([M[:, None] if are_numbers else M for M in pools.values()])
        pool = pool[:, 0] if are_numbers else pool
        ends = np.cumsum([M.shape[0] for M in pools.values()])
        moved = dict(zip(pools, np.split(moves, ends[:-1]), strict=True))
        places = [moved[id(part.pool)][own] for part, own in zip(parts, places, strict=True)]
    is_used = np.zeros(pool.shape[0], bool)
    for own in places:
        is_used[own] = True
    if is_used.all():
        return pool, places
    new_place = is_used.cumsum() - 1
    return pool[np.flatnonzero(is_used)], [new_place[own] for own in places]


def _pool_rows(blocks: list[Matrix]) -> tuple[Matrix, Array]:
    """The distinct rows of the blocks, and each row's place among them.

    A row recurs in every pair of its class, so the blocks are never all stacked at once.
    """
    pool, places = blocks[0][:0], np.empty(0, np.intp)
    batch, entries = [], 0
    for count, block in enumerate(blocks, 1):
        batch.append(block)
        entries += count_entries(block)
        if entries >= max(_BATCH_ENTRIES, count_entries(pool)) or count == len(blocks):
            rows = stack([pool, *batch])
            first, group = distinct_rows(rows)
            places = np.concatenate([group[places], group[pool.shape[0] :]])
            pool, batch, entries = rows[first], [], 0
    return pool, places


def keep_landmark_objects(function: Function) -> Function:
    """The function without the training objects that it does not use."""
    if not (isinstance(function, KernelFunction) and isinstance(function.kernel, OnObjects)):
        return function
    objects = tuple(function.kernel.look_up(function.landmarks))
    kernel = replace(function.kernel, objects=objects)
    return replace(function.with_landmarks(number_rows(0, len(objects))), kernel=kernel)


def share_objects(functions: Sequence[Function]) -> Sequence[Function]:
    """The binary functions of one model on one table, so that a common landmark has one number."""
    numbers: dict[Hashable, int] = {}
    table: list[object] = []

    def find_number(item: object) -> int:
        # Strings from a model file are equal without being the same.
        key = item if isinstance(item, str) else id(item)
        if key not in numbers:
            numbers[key] = len(table)
            table.append(item)
        return numbers[key]

    renumbered = []
    for function in functions:
        if not (isinstance(function, KernelFunction) and isinstance(function.kernel, OnObjects)):
            return functions
        kernel = function.kernel
        found = [find_number(item) for item in kernel.look_up(function.landmarks)]
        renumbered.append(function.with_landmarks(np.array(found, dtype=np.float64)[:, None]))
    shared = replace(kernel, objects=tuple(table))
    return [replace(function, kernel=shared) for function in renumbered]
