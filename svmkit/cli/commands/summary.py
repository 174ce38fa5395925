"""What `svmkit show` says of a model, as plain data that JSON can hold."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from svmkit.base.types import Array
from svmkit.model import Certificate, FittedModel, Model
from svmkit.model.functions import KernelFunction, LinearFunction
from svmkit.model.inputs.layout import SvmlightLayout, TableLayout
from svmkit.model.inputs.schema import Schema
from svmkit.model.scheme import REST

Label = str | int | float | bool

_WEAKEST_FIRST = ("stationarity", "residuals", "solver's bound", "duality bound")


class ProblemSummary(TypedDict):
    formulation: str
    task: str
    multiclass: str | None
    kernel: str | None
    rule: str | None


class ColumnSummary(TypedDict):
    """`features` has the names after encoding, or is None if the features have none."""

    takes_objects: bool
    n_features: int
    features: list[str] | None
    label: str | None
    categories: dict[str, list[str]]
    imputation: str | None
    scaling: str | None


class CertificateSummary(TypedDict):
    """It has either a `bound` and a `gap`, or a `residual`."""

    passed: bool
    rests_on: str
    objective: float | None
    bound: float | None
    gap: float | None
    residual: float | None
    primal_residual: float | None
    tol: float


class Weight(TypedDict):
    feature: str
    weight: float


class FunctionSummary(TypedDict):
    """`classes` has the one class that it scores, or the two of which the second is positive."""

    classes: list[Label]
    intercept: float
    nonzero_weights: int | None
    largest_weights: list[Weight] | None


class Summary(TypedDict):
    """`values` has each named variable; with several binary models, as a list with one for each."""

    problem: ProblemSummary
    columns: ColumnSummary
    classes: list[Label] | None
    probabilities: str | None
    certificate: CertificateSummary
    backend: str
    route: list[str]
    margin: float | None
    support_vectors: int | None
    functions: list[FunctionSummary]
    values: dict[str, object]


def summarise(model: FittedModel, top: int) -> Summary:
    """With the `top` largest weights of each function. A number that is not finite is None."""
    parts = model.parts
    function, rule = parts[0].function, parts[0].rule
    kernel = repr(function.stated_kernel) if isinstance(function, KernelFunction) else None
    classes = None
    if model.task == "classification" and model.classes is not None:
        classes = [_as_label(label) for label in model.classes]
    functions = [column for part in parts for column in _split_columns(part)]
    subjects = _list_subjects(model, classes or [], len(functions))
    return {
        "problem": {
            "formulation": repr(model.formulation),
            "task": model.task,
            "multiclass": model.scheme.name if model.scheme else None,
            "kernel": kernel,
            "rule": None if rule is None else type(rule).__name__,
        },
        "columns": _summarise_columns(model.schema),
        "classes": classes,
        "probabilities": model.calibration.method if model.calibration else None,
        "certificate": _summarise_certificates([part.certificate for part in parts]),
        "backend": model.backend,
        "route": list(model.route),
        "margin": _keep_finite(model.margin),
        "support_vectors": None if (support := model.support) is None else len(support),
        "functions": [
            _summarise_function(subject, w, b, model.schema, top)
            for subject, (w, b) in zip(subjects, functions, strict=True)
        ],
        "values": _gather_values(parts),
    }


def _summarise_columns(schema: Schema) -> ColumnSummary:
    table = schema.layout if isinstance(schema.layout, TableLayout) else TableLayout((), ())
    return {
        "takes_objects": schema.takes_objects,
        "n_features": 0 if schema.takes_objects else schema.n_features,
        "features": list(schema.columns) if schema.columns and not schema.takes_objects else None,
        "label": table.label,
        "categories": {name: list(values) for name, values in table.categories.items()},
        "imputation": schema.imputation.kind if schema.imputation else None,
        "scaling": schema.scaling.kind if schema.scaling else None,
    }


def _summarise_certificates(parts: Sequence[Certificate]) -> CertificateSummary:
    """The sums of the objectives and bounds, and the worst errors. The sum needs every bound."""
    residuals = [part.gap for part in parts if part.residual is not None]
    kinds = {part.rests_on for part in parts}
    return {
        "passed": all(part.passed for part in parts),
        "rests_on": next(kind for kind in _WEAKEST_FIRST if kind in kinds),
        "objective": _keep_finite(sum(part.objective for part in parts)),
        "bound": None if residuals else _keep_finite(sum(part.bound for part in parts)),
        "gap": None if residuals else _keep_finite(max(part.gap for part in parts)),
        "residual": _keep_finite(max(residuals, default=None)),
        "primal_residual": _keep_finite(max(part.primal_residual for part in parts)),
        "tol": parts[0].tol,
    }


def _split_columns(model: Model) -> list[tuple[Array | None, float]]:
    """w and b of each of the model's functions. With a kernel there is no w."""
    function, intercepts = model.function, np.atleast_1d(model.function.b).tolist()
    if not isinstance(function, LinearFunction):
        return [(None, b) for b in intercepts]
    return list(zip(np.atleast_2d(function.w.T), intercepts, strict=True))


def _list_subjects(model: FittedModel, classes: list[Label], count: int) -> list[list[Label]]:
    """The classes that each of `count` functions is about."""
    if model.scheme:
        subjects = [
            [classes[k] for k in split if k != REST] for split in model.scheme.list_splits()
        ]
        return subjects if len(subjects) == count else [[]] * count
    if len(classes) == count:
        return [[label] for label in classes]
    is_by_sign = model.parts[0].rule is None
    return [classes if is_by_sign else []] * count


def _summarise_function(
    classes: list[Label], w: Array | None, b: float, schema: Schema, top: int
) -> FunctionSummary:
    if w is None:
        return FunctionSummary(
            classes=classes, intercept=b, nonzero_weights=None, largest_weights=None
        )
    used = np.flatnonzero(w)
    largest = used[np.argsort(-np.abs(w[used]), kind="stable")[:top]].tolist()
    weights = [Weight(feature=_name_feature(schema, j), weight=float(w[j])) for j in largest]
    return FunctionSummary(
        classes=classes, intercept=b, nonzero_weights=len(used), largest_weights=weights
    )


def _name_feature(schema: Schema, j: int) -> str:
    """Its name, or else its index in the training file or its position from 0."""
    if schema.used is not None:
        j = int(schema.used.numbers[j])
    if schema.columns:
        return schema.columns[j]
    return str(j + (schema.layout.index_base if isinstance(schema.layout, SvmlightLayout) else 0))


def _gather_values(parts: Sequence[Model]) -> dict[str, object]:
    """The named variables and the rule's fields, but for w and b, which the functions show."""
    found = [
        {**(part.rule.list_fields() if part.rule else {}), **part.named_values} for part in parts
    ]
    values = {
        name: [_as_lists(own[name]) for own in found if name in own]
        for name in found[0]
        if name not in ("w", "b")
    }
    return {name: each if len(parts) > 1 else each[0] for name, each in values.items()}


def _as_lists(value: Array) -> object:
    return np.where(np.isfinite(value), np.asarray(value, dtype=object), np.array(None)).tolist()


def _as_label(label: object) -> Label:
    """A number or a text as it is, and anything else, such as a date, as text."""
    if isinstance(label, np.generic) and label.dtype.kind in "biufU":
        label = label.item()
    return label if isinstance(label, Label) and label not in (math.inf, -math.inf) else str(label)


def _keep_finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
