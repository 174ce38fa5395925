"""LIBLINEAR's intercept: the weight of a constant feature, penalised like any other."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.types import Matrix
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
    w, b = model.w.T[:-1], value * model.w.T[-1]
    margin = None
    if model.margin is not None:
        length = np.linalg.norm(w)
        margin = float(model.margin * np.linalg.norm(model.w) / length) if length else np.inf
    # The formulation alone would say that there is no intercept.
    description = f"{model.formulation!r} with a constant feature of {value:g}"
    return replace(
        model,
        formulation=FormulationStub(description, model.task),
        schema=Schema(len(w)),
        function=LinearFunction(w, b if b.ndim else float(b)),
        rule=model.rule and Linear(w, b),
        margin=margin,
        b_interval=None,
        tradeoff=None,
        named_values={k: v for k, v in model.named_values.items() if k not in ("w", "b")},
    )
