"""From prepared rows to the values of a model's functions, and from those by a rule to scores."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.kernels import Linear
from svmkit.model.export.by_class import arrange_by_class
from svmkit.model.export.onnx.graph import Value
from svmkit.model.export.onnx.kernels import add_diagonal, add_kernel, check_kernel, fill_column
from svmkit.model.functions import Function, KernelFunction, LinearFunction, RowSum
from svmkit.model.merging import merge_functions
from svmkit.model.scheme import OneVsOne, Scheme
from svmkit.rules import RULES, Ball, NearestPlane, Quadratic, Rule, Thresholds

# Coefficients go class by class once that leaves out this many, which repays the further nodes.
_FEWEST_SPARED = 20_000


def add_functions(functions: Sequence[Function], scheme: Scheme, X: Value) -> Value:
    """A column for each of the scheme's binary functions."""
    for function in functions:
        if isinstance(function, KernelFunction):
            # Refused here, since functions of other kernels may not merge.
            check_kernel(function.kernel)
    groups = merge_functions([_choose_form(function, scheme) for function in functions])
    if len(groups) == 1:
        return add_function(groups[0].function, X, scheme)
    first, *others = (add_function(group.function, X) for group in groups)
    return first.join(*others).take(np.argsort(np.concatenate([g.columns for g in groups])))


def _choose_form(function: Function, scheme: Scheme) -> Function:
    """A sum of rows stays one, under the linear kernel, if they are fewer than the vectors w."""
    rows = function.pooled
    if not (isinstance(rows, RowSum) and rows.pool.shape[0] < scheme.n_splits):
        return function
    offset, centre = function.offset, function.centre
    return KernelFunction(Linear(), rows.pool, rows.coefficients, offset, centre, rows.places)


def add_function(function: Function, X: Value, scheme: Scheme | None = None) -> Value:
    """Its values as columns, also if there is only one. Those of a `scheme` are all its splits."""
    offset: Array = np.atleast_1d(function.offset)
    X = _centre(function, X)
    if isinstance(function, LinearFunction):
        return X.dot(_as_columns(function.w)) + offset
    if not function.coefficients.shape[0]:
        check_kernel(function.kernel)
        return fill_column(X, 0.0) + offset
    if isinstance(scheme, OneVsOne) and (values := _sum_by_class(function, scheme, X)):
        return values + offset
    values = add_kernel(function.kernel, X, function.landmarks)
    return values.dot(_as_columns(function.coefficients)) + offset


def _centre(function: Function, X: Value) -> Value:
    return X if function.centre is None else X - function.centre


def _as_columns(M: Matrix) -> Matrix:
    return M if M.ndim == 2 else M[:, None]


def _sum_by_class(function: KernelFunction, scheme: OneVsOne, X: Value) -> Value | None:
    """As LIBSVM does, since a support vector has a coefficient only in the pairs of its class.

    Returns None where one product with all the coefficients is as good.
    """
    k, (n, n_pairs) = scheme.n_classes, function.coefficients.shape
    # A value is positive for the second class of its pair here, and there for the first.
    numbers, counts, coefficients = arrange_by_class(-sp.coo_array(function.coefficients), k)
    if n * n_pairs - coefficients.size < _FEWEST_SPARED or len(numbers) > 2 * n:
        return None
    present = np.flatnonzero(counts)
    blocks = np.split(-coefficients.T, np.cumsum(counts[present])[:-1])
    values = add_kernel(function.kernel, X, function.landmarks[numbers]).split(counts[present])
    sums = [own.dot(block) for own, block in zip(values, blocks, strict=True)]
    joined = sums[0].join(*sums[1:], fill_column(X, 0.0))

    def take_sums(own: Array, other: Array) -> Value:
        places = np.searchsorted(present, own) * (k - 1) + other - (other > own)
        return joined.take(np.where(counts[own] > 0, places, -1))

    first, second = scheme.sides
    return take_sums(first, second) + take_sums(second, first)


def add_rule(rule: Rule, function: Function, X: Value, n_classes: int) -> Value:
    """The scores of `RuledEvaluator`, as columns."""
    if RULES.get(type(rule).__name__) is not type(rule):
        raise DataError(
            "An ONNX graph cannot hold a decision rule of your own. Return one of these from "
            f"svmkit.rules: {', '.join(RULES)}."
        )
    if isinstance(rule, Ball):
        return _add_ball(rule, function, X)
    scores, width = add_function(function, X), np.size(function.offset)
    match rule:
        case NearestPlane():
            scores = -abs(scores) / rule.lengths
        case Quadratic():
            scores += (X.dot(rule.Q) * X).sum()
        case Thresholds():
            edges = np.concatenate([[-np.inf], np.sort(rule.thresholds, axis=None), [np.inf]])
            ranks = np.arange(len(edges) - 1) if rule.ranks is None else rule.ranks.astype(np.intp)
            scores, width = (
                (scores - edges[ranks]).apply("Min", edges[ranks + 1] - scores),
                len(ranks),
            )
    return scores.take([1]) - scores.take([0]) if width == n_classes == 2 else scores


def _add_ball(rule: Ball, function: Function, X: Value) -> Value:
    squared_radius = float(rule.radius.item() ** 2)
    if isinstance(function, LinearFunction):
        return squared_radius - (X - rule.w).sum_squares()
    inside = add_function(function, X) * 2.0 + float(squared_radius - rule.w @ rule.w)
    return inside - add_diagonal(function.kernel, _centre(function, X))
