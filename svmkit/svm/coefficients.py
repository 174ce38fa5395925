"""Between a linear model and LIBLINEAR's `coef_` and `intercept_`, which users may change.

Its intercept is the weight of a constant feature, and is penalised like any other.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Matrix
from svmkit.data.used_columns import UsedColumns
from svmkit.model import FittedModel, Model
from svmkit.model.functions import LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.multiclass import join_parts
from svmkit.model.scheme import OneVsRest
from svmkit.model.single import RowValues
from svmkit.model.storage.statement import FormulationStub
from svmkit.risk.certificate.certificate import Certificate
from svmkit.rules import Linear


def add_constant(X: Matrix, value: float) -> Matrix:
    """X with one more column."""
    column = np.full((X.shape[0], 1), float(value))
    if sp.issparse(X):
        return sp.hstack([X, sp.csr_array(column)], format="csr")
    return np.hstack([X, column])


def fold_constant(model: FittedModel, value: float) -> FittedModel:
    """The model for rows without that column. Its certificate is still that of the problem."""
    # The formulation alone would say that there is no intercept.
    description = f"{model.formulation!r} with a constant feature of {value:g}"
    stub, used = FormulationStub(description, model.task), model.schema.used
    schema = Schema(model.schema.n_features - 1, used=used and UsedColumns(used.numbers[:-1]))
    # The constant is the last column, and so the last of those in use.
    place = -1 if used is None else -2
    others = np.delete(np.arange(model.schema.width), place)

    def fold(part: Model) -> Model:
        function, margin = part.function, part.margin
        assert isinstance(function, LinearFunction)
        w, b = function.w[others], value * function.w[place]
        if margin is not None:
            length = np.linalg.norm(w)
            margin = float(margin * np.linalg.norm(function.w) / length) if length else np.inf
        return replace(
            part,
            formulation=stub,
            schema=schema,
            function=LinearFunction(w, b if b.ndim else float(b)),
            rule=part.rule and Linear(w, b),
            margin=margin,
            b_interval=None,
            tradeoff=None,
            named_values={k: v for k, v in part.named_values.items() if k not in ("w", "b")},
        )

    return replace(model.map_parts(fold), formulation=stub, schema=schema)


def read_coefficients(model: FittedModel) -> tuple[Matrix, Array]:
    """Copies of w and b, with a row for each score. The w of hashed features is sparse."""
    w = np.array(model.w, ndmin=2) if model.schema.used is None else model.sparse_w
    b = np.array(model.b, ndmin=1)
    # Two classes have one score, also where each has a function of its own.
    return (w[1:] - w[:1], np.diff(b)) if len(b) == 2 else (w, b)


def replace_coefficients(fitted: FittedModel, w: Matrix, b: Array) -> FittedModel:
    """The model with these scores. It solves no problem, so its certificate does not pass."""
    formulation = FormulationStub(f"{fitted.formulation!r}, changed after the fit", fitted.task)
    d = w.shape[1]
    used = UsedColumns.if_few(sp.csr_array(w))
    schema = Schema(d, fitted.schema.columns if d == fitted.schema.n_features else None, used=used)
    rows = np.array(as_dense(w if used is None else used.narrow(w)), dtype=np.float64)

    def make_part(k: int, classes: Array | None) -> Model:
        return Model(
            formulation,
            schema,
            classes,
            function=LinearFunction(rows[k], float(b[k])),
            certificate=Certificate(objective=np.nan, bound=-np.inf),
            margin=None,
            b_interval=None,
            backend=fitted.backend,
            route=(),
            rows=RowValues(None, None, None),
        )

    if (classes := fitted.classes) is None or len(classes) == 2:
        return make_part(0, classes)
    scheme = OneVsRest(len(classes))
    parts = (
        make_part(split.positive, split.take_classes(classes)) for split in scheme.list_splits()
    )
    return join_parts(formulation, schema, classes, scheme, parts)
