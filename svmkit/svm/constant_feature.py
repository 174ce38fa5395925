"""LIBLINEAR's intercept: the weight of a constant feature, penalised like any other."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Matrix
from svmkit.data.used_columns import UsedColumns
from svmkit.model import Model
from svmkit.model.functions import LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.storage.statement import FormulationStub
from svmkit.rules import Linear


def add_constant(X: Matrix, value: float) -> Matrix:
    """X with one more column."""
    column = np.full((X.shape[0], 1), float(value))
    if sp.issparse(X):
        return sp.hstack([X, sp.csr_array(column)], format="csr")
    return np.hstack([X, column])


def fold_constant(model: Model, value: float) -> Model:
    """The model for rows without that column. Its certificate is still that of the problem."""
    function, used = model.function, model.schema.used
    assert isinstance(function, LinearFunction)
    # The constant is the last column, and so the last of those in use.
    place = -1 if used is None else -2
    w, b = np.delete(function.w, place, axis=0), value * function.w[place]
    margin = None
    if model.margin is not None:
        length = np.linalg.norm(w)
        margin = float(model.margin * np.linalg.norm(function.w) / length) if length else np.inf
    # The formulation alone would say that there is no intercept.
    description = f"{model.formulation!r} with a constant feature of {value:g}"
    return replace(
        model,
        formulation=FormulationStub(description, model.task),
        schema=Schema(model.schema.n_features - 1, used=used and UsedColumns(used.numbers[:-1])),
        function=LinearFunction(w, b if b.ndim else float(b)),
        rule=model.rule and Linear(w, b),
        margin=margin,
        b_interval=None,
        tradeoff=None,
        named_values={k: v for k, v in model.named_values.items() if k not in ("w", "b")},
    )
