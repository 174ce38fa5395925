"""The whole graph: from encoded rows to `label`, `scores` and `probabilities`."""

import json

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import max_abs
from svmkit.base.types import EPS, Array
from svmkit.kernels import RBF
from svmkit.model.calibration import LEAST_PAIR_PROBABILITY, Calibration
from svmkit.model.export.contents import LIFT, Exportable
from svmkit.model.export.onnx.functions import add_function, add_functions, add_rule
from svmkit.model.export.onnx.graph import Graph, Value
from svmkit.model.export.onnx.kernels import fill_column
from svmkit.model.functions import Function, LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.scheme import OneVsOne
from svmkit.rules import Ball, Rule


def build_graph(model: Exportable) -> Graph:
    """Raise a `DataError` if no graph can hold the model."""
    graph, classes = Graph(model.schema.n_features), model.classes
    X = graph.X
    if (imputation := model.schema.imputation) is not None:
        X = X.apply("IsNaN").apply("Where", imputation.values, X)
    values = _add_values(model, _prepare_rows(model.schema, X)) + _check_finite(X)
    if model.schema.columns:
        graph.metadata["features"] = json.dumps(model.schema.columns)
    if classes is None:
        for name in ("label", "scores"):
            graph.add_output(name, values.take(0))
        return graph

    labels, k = _convert_labels(classes), len(classes)
    graph.metadata["classes"] = json.dumps(labels.tolist())
    scores, winner = _decide(model, values, k)
    probabilities = model.calibration and _add_probabilities(model.calibration, values, k)
    if probabilities and model.labelling == "svmkit":
        winner = _find_largest(probabilities)
    graph.add_output("label", graph.add_node("Gather", labels, winner), dtype=labels.dtype)
    graph.add_output("scores", *((scores, k) if k > 2 else (scores.take(0),)))
    if probabilities:
        graph.add_output("probabilities", probabilities, k)
    return graph


def _convert_labels(classes: Array) -> Array:
    """As text, int64, float64 or truth values."""
    labels = classes.tolist()
    kinds = {type(label.item() if isinstance(label, np.generic) else label) for label in labels}
    if classes.dtype.kind not in "mM" and len(kinds) == 1:
        if kinds == {str} and not any("\ud800" <= c <= "\udfff" for c in "".join(labels)):
            return np.array(list(map(str, labels)), dtype=object)
        if kinds == {int} and all(-(2**63) <= label < 2**63 for label in labels):
            return np.array(labels, np.int64)
        if kinds in ({float}, {bool}):
            return np.array(labels)
    raise DataError(
        f"An ONNX graph cannot hold labels such as {classes[-1]!r:.60}. Fit with labels that are "
        "all text, or all numbers of 64 bits."
    )


def _check_finite(X: Value) -> Value:
    """A column of zeros, or the run fails. Otherwise a row with a NaN would get some label."""
    total = X.sum()
    return (total - total).apply("IsNaN").fail_if("X has a missing or infinite value")


def _prepare_rows(schema: Schema, X: Value) -> Value:
    """As `Schema.prepare` does with imputed rows."""
    graph = X.graph
    if schema.scaling is not None:
        graph.check_room(2 * schema.n_features)
        scaling = schema.scaling.on_all_columns()
        X = (X - scaling.shift) / scaling.spread
    if schema.used is None:
        return X
    graph.check_room(schema.n_features)
    is_spare = np.ones(schema.n_features)
    is_spare[schema.used.numbers] = 0.0
    return X.take(schema.used.numbers).join((X * is_spare).sum_squares().apply("Sqrt"))


def _add_values(model: Exportable, X: Value) -> Value:
    """Those of the model's evaluator: a column for each binary model, or for each score."""
    if model.scheme is not None:
        return add_functions([part.function for part in model.parts], model.scheme, X)
    (part,) = model.parts
    if part.rule is None:
        return add_function(part.function, X)
    return add_rule(part.rule, part.function, X, 0 if model.classes is None else len(model.classes))


def _decide(model: Exportable, values: Value, k: int) -> tuple[Value, Value]:
    """The scores, and the position of the class that they give."""
    is_zero_positive = model.task == "one-class" or model.labelling != "svmkit"
    if is_zero_positive:
        level = float(model.task != "one-class")
        bands = [_bound_rounding(part.function, part.rule, level) for part in model.parts]
        values = abs(values).apply("LessOrEqual", np.array(bands)).apply("Where", 0.0, values)
    if k == 2:
        is_second = values.apply("GreaterOrEqual" if is_zero_positive else "Greater", 0.0)
        return values, is_second.take(0).apply("Where", np.ones(1, np.int64), np.zeros(1, np.int64))
    if not isinstance(scheme := model.scheme, OneVsOne):
        return values, _find_largest(values)
    confidence = _sum_own_values(scheme, values)
    # A value of 0 is a vote for the first class of its pair, but for `SVC`'s label for the second.
    votes = _count_votes(scheme, values.apply("Greater", 0.0))
    scores = votes + confidence / ((abs(confidence) + 1.0) * 3.0)
    if model.labelling == "svc":
        return scores, _find_largest(_count_votes(scheme, values.apply("GreaterOrEqual", 0.0)))
    return scores, _find_largest(scores)


def _bound_rounding(function: Function, rule: Rule | None, level: float) -> float:
    """A value as small as this is taken for 0. The function's margin is at `level`."""
    size = max_abs(np.asarray(function.offset)) + level
    if isinstance(rule, Ball):
        size += (rule.radius**2 + rule.w @ rule.w).item()
    if isinstance(function, LinearFunction):
        size += 0.0 if function.centre is None else max_abs(abs(function.centre) @ abs(function.w))
    elif type(function.kernel) is RBF and (landmarks := function.landmarks).shape[0]:
        size *= function.kernel.magnify_rounding(landmarks, landmarks).max()
    return float(LIFT * size)


def _find_largest(scores: Value) -> Value:
    return scores.apply("ArgMax", axis=1, keepdims=0)


def _sum_own_values(scheme: OneVsOne, values: Value) -> Value:
    """For each class, those of the pairs in which it is second, less those in which it is first."""
    k, places = scheme.n_classes, scheme.number_pairs()
    signs = 1.0 - 2 * np.triu(np.ones((k, k - 1)))
    return (values.take(places[places >= 0].reshape(k, k - 1)) * signs).sum(keep=False)


def _count_votes(scheme: OneVsOne, second_wins: Value) -> Value:
    pairs_as_first = np.arange(scheme.n_classes, dtype=float)[::-1]
    return _sum_own_values(scheme, second_wins.as_numbers()) + pairs_as_first


def _add_probabilities(calibration: Calibration, values: Value, k: int) -> Value:
    z = values * calibration.slopes + calibration.intercepts
    if calibration.method == "sigmoid":
        return _add_sigmoid((-z).join(z))
    if calibration.method == "coupling":
        return _couple_pairs(z, k)
    return _normalise((z - z.apply("ReduceMax", axes=[1])).apply("Exp"))


def _add_sigmoid(z: Value) -> Value:
    return ((-z).apply("Exp") + 1.0).apply("Reciprocal")


def _normalise(p: Value) -> Value:
    return p / p.sum()


def _couple_pairs(z: Value, k: int) -> Value:
    """The method of `model/calibration.py`: p is proportional to (Q + 11ᵀ)⁻¹1."""
    scheme, least = OneVsOne(k), LEAST_PAIR_PROBABILITY
    wins = _add_sigmoid(z).apply("Max", least).apply("Min", 1 - least)
    places = scheme.number_pairs() + scheme.n_splits * np.triu(np.ones((k, k), int), 1)
    chances = wins.join(1.0 - wins, fill_column(z, 0.0))
    r, transposed = chances.take(places), chances.take(places.T)
    diagonal = transposed.sum_squares() * np.eye(k)
    return _normalise(_solve_for_ones(diagonal - r * transposed + 1.0, k).apply("Max", EPS))


def _solve_for_ones(M: Value, k: int) -> Value:
    """M⁻¹1 by Gauss-Jordan, since ONNX has no solver. M is definite, so it needs no pivoting."""
    M = M.join(M.take([0], axis=2) * 0.0 + 1.0)
    for j, unit in enumerate(np.eye(k)):
        row, column = M.take([j]), M.take([j], axis=2)
        M -= (column - unit[:, None]) * (row / row.take([j], axis=2))
    return M.take(k, axis=2)
