"""The binary functions of a multiclass model as few functions, each with many columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import count_entries, distinct_rows, stack
from svmkit.base.types import Array, Matrix
from svmkit.model.functions import Function, KernelFunction, LinearFunction
from svmkit.model.objects import share_objects

# Moving a centre may add terms of this size to f, whose margin is at 1: a loss of four digits.
_LARGEST_MOVE = 1e4
# Below this share of nonzero coefficients, a sparse product is the faster one.
_LEAST_DENSE_SHARE = 1 / 16
# Landmarks are compared in batches of about this many entries.
_BATCH_ENTRIES = 2**18


class FunctionGroup(NamedTuple):
    """`function` has a column for each of the binary functions with the numbers in `columns`."""

    columns: Array
    function: Function


def merge_functions(functions: Sequence[Function]) -> list[FunctionGroup]:
    """Usually one function. Those that cannot join the first form further ones."""
    groups = []
    waiting = dict(enumerate(share_objects(functions)))
    while waiting:
        leader = next(iter(waiting.values()))
        if isinstance(leader, LinearFunction):
            group = _merge_linear(leader, waiting)
        else:
            group = _merge_kernels(leader, waiting)
        groups.append(group)
        for column in group.columns.tolist():
            del waiting[column]
    return groups


def share_landmarks(functions: Sequence[Function]) -> list[Function]:
    """The same functions, with each distinct landmark of a kind stored once."""
    shared, kinds = list(functions), defaultdict[object, dict[int, KernelFunction]](dict)
    for number, function in enumerate(functions):
        if isinstance(function, KernelFunction):
            kinds[type(function.kernel), sp.issparse(function.pool)][number] = function
    for alike in kinds.values():
        pool, places = _pool_landmarks(list(alike.values()))
        for (number, function), own in zip(alike.items(), places, strict=True):
            shared[number] = replace(function, pool=pool, places=own)
    return shared


def _merge_linear(leader: LinearFunction, functions: dict[int, Function]) -> FunctionGroup:
    """All that can move to the leader's centre, so that one matrix product gives their values."""
    columns, weights, offsets = [], [], []
    for column, function in functions.items():
        if isinstance(function, LinearFunction):
            terms = function.w * (_get_centre(leader) - _get_centre(function))
            if function is leader or np.abs(terms).sum() <= _LARGEST_MOVE:
                columns.append(column)
                weights.append(function.w)
                offsets.append(function.offset + terms.sum())
    joint = LinearFunction(np.column_stack(weights), np.array(offsets), leader.centre)
    return FunctionGroup(np.array(columns), joint)


def _get_centre(function: Function) -> Array | float:
    return 0.0 if function.centre is None else function.centre


def _merge_kernels(leader: KernelFunction, functions: dict[int, Function]) -> FunctionGroup:
    """All with the leader's kernel and centre, so that a shared landmark is evaluated once."""
    alike = {
        column: function
        for column, function in functions.items()
        if isinstance(function, KernelFunction)
        and (function is leader or function.kernel == leader.kernel)
        and (
            function.centre is leader.centre or np.all(_get_centre(function) == _get_centre(leader))
        )
    }
    parts = list(alike.values())
    landmarks, places = _pool_landmarks(parts)
    starts = np.cumsum([0] + [len(f.coefficients) for f in parts])
    coefficients = sp.csc_array(
        (np.concatenate([f.coefficients for f in parts]), np.concatenate(places), starts),
        shape=(landmarks.shape[0], len(parts)),
    )
    is_dense = coefficients.nnz >= _LEAST_DENSE_SHARE * landmarks.shape[0] * len(parts)
    joint = replace(
        leader.with_landmarks(landmarks),
        coefficients=coefficients.toarray(order="C") if is_dense else coefficients.tocsr(),
        offset=np.array([f.offset for f in parts]),
    )
    return FunctionGroup(np.array(list(alike)), joint)


def _pool_landmarks(functions: list[KernelFunction]) -> tuple[Matrix, list[Array]]:
    """The distinct landmarks, and the places of each function's among them."""
    pools = {id(function.pool): function.pool for function in functions}
    # The landmarks of a precomputed kernel are row numbers.
    are_numbers = functions[0].pool.ndim == 1
    rows, places = _pool_rows([pool[:, None] if are_numbers else pool for pool in pools.values()])
    ends = np.cumsum([pool.shape[0] for pool in pools.values()])
    moved = dict(zip(pools, np.split(places, ends[:-1]), strict=True))
    own = [moved[id(f.pool)][slice(None) if f.places is None else f.places] for f in functions]
    return (rows[:, 0] if are_numbers else rows), own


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
