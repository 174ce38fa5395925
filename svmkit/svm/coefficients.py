"""Between a linear model and `coef_` and `intercept_`, which scikit-learn lets its users change."""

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


def read_coefficients(model: FittedModel) -> tuple[Matrix, Array]:
    """Copies of w and b, with a row for each score. The w of hashed features is sparse."""
    w = np.array(model.w, ndmin=2) if model.schema.used is None else model.sparse_w
    b = np.array(model.b, ndmin=1)
    # Two classes have one score, also where each has a function of its own.
    return (w[1:] - w[:1], np.diff(b)) if len(b) == 2 else (w, b)


def are_equal(A: Matrix, B: Matrix) -> bool:
    """For matrices of which either may be sparse."""
    if A.shape == B.shape and (sp.issparse(A) or sp.issparse(B)):
        return not (sp.csr_array(A) != sp.csr_array(B)).nnz
    return np.array_equal(A, B)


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
