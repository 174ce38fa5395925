"""The binary functions of a multiclass model as few functions, each with many columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Array, Matrix
from svmkit.data.used_columns import to_lazy_array
from svmkit.model.functions import Function, KernelFunction, LinearFunction, RowSum
from svmkit.model.sharing import Pooled, pool_landmarks, share_objects

# Moving a centre may add terms of this size to f, whose margin is at 1: a loss of four digits.
_LARGEST_MOVE = 1e4
# Below this share of nonzero coefficients, a sparse product is the faster one.
_LEAST_DENSE_SHARE = 1 / 16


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
        if isinstance(leader, KernelFunction):
            group = _merge_kernels(leader, waiting)
        elif leader.pooled is None:
            group = _merge_linear(leader, waiting)
        else:
            group = _merge_row_sums(leader, waiting)
        groups.append(group)
        for column in group.columns.tolist():
            del waiting[column]
    return groups


def _merge_linear(leader: LinearFunction, functions: dict[int, Function]) -> FunctionGroup:
    """All that can move to the leader's centre, so that one matrix product gives their values."""
    columns, weights, offsets = [], [], []
    for column, function in functions.items():
        if isinstance(function, LinearFunction) and function.pooled is None:
            terms = function.w * (_get_centre(leader) - _get_centre(function))
            if function is leader or np.abs(terms).sum() <= _LARGEST_MOVE:
                columns.append(column)
                weights.append(function.w)
                offsets.append(function.offset + terms.sum())
    joint = LinearFunction(np.column_stack(weights), np.array(offsets), leader.centre)
    return FunctionGroup(np.array(columns), joint)


def _get_centre(function: Function) -> Array | float:
    return 0.0 if function.centre is None else function.centre


def _have_one_centre(first: Function, second: Function) -> bool:
    return first.centre is second.centre or bool(np.all(_get_centre(first) == _get_centre(second)))


def _merge_row_sums(leader: LinearFunction, functions: dict[int, Function]) -> FunctionGroup:
    """All with the leader's centre. Their weights are written out, since that predicts fastest."""
    sums = {
        column: function.pooled
        for column, function in functions.items()
        if isinstance(function.pooled, RowSum) and _have_one_centre(function, leader)
    }
    rows, coefficients = _join_coefficients(list(sums.values()))
    w = rows.T @ coefficients
    # Features that no support vector has then take no memory.
    w = to_lazy_array(w) if sp.issparse(w) else np.ascontiguousarray(w)
    offsets = np.array([functions[column].offset for column in sums])
    return FunctionGroup(np.array(list(sums)), LinearFunction(w, offsets, leader.centre))


def _merge_kernels(leader: KernelFunction, functions: dict[int, Function]) -> FunctionGroup:
    """All with the leader's kernel and centre, so that a shared landmark is evaluated once."""
    alike = {
        column: function
        for column, function in functions.items()
        if isinstance(function, KernelFunction)
        and (function is leader or function.kernel == leader.kernel)
        and _have_one_centre(function, leader)
    }
    parts = list(alike.values())
    landmarks, coefficients = _join_coefficients(parts)
    is_dense = coefficients.nnz >= _LEAST_DENSE_SHARE * landmarks.shape[0] * len(parts)
    joint = replace(
        leader.with_landmarks(landmarks),
        coefficients=coefficients.toarray(order="C") if is_dense else coefficients.tocsr(),
        offset=np.array([f.offset for f in parts]),
    )
    return FunctionGroup(np.array(list(alike)), joint)


def _join_coefficients(parts: Sequence[Pooled]) -> tuple[Matrix, sp.csc_array]:
    """The distinct rows of the parts, and a column of coefficients for each part."""
    rows, places = pool_landmarks(parts)
    starts = np.cumsum([0] + [len(part.coefficients) for part in parts])
    values = np.concatenate([part.coefficients for part in parts])
    return rows, sp.csc_array((values, np.concatenate(places), starts), (rows.shape[0], len(parts)))
