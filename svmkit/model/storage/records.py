"""The parts of a model as the plain values that a model file holds.

Every key is spelt out, so that renaming an attribute cannot change the format.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix
from svmkit.conic.solution import Attempt
from svmkit.kernels import Kernel
from svmkit.model.calibration import Calibration
from svmkit.model.functions import Function, KernelFunction, LinearFunction
from svmkit.model.inputs.layout import Layout, SvmlightLayout
from svmkit.model.inputs.loaded_rows import SerialLayout
from svmkit.model.inputs.scaler import Scaling
from svmkit.model.inputs.schema import Schema
from svmkit.model.sharing import once_for_each
from svmkit.model.storage import document as keys
from svmkit.model.storage.archive import Unpacked
from svmkit.model.storage.statement import record_kernel
from svmkit.risk.certificate.certificate import Certificate
from svmkit.rules import RULES, Rule

CERTIFICATE_KEYS = ("objective", "bound", "primal_residual", "dual_residual", "tol", "net_gap")


def record_functions(
    functions: Sequence[Function],
) -> tuple[list[keys.FunctionRecord], list[Matrix | keys.Statement]]:
    """Their records, and the values that several of them name by a number."""
    state = once_for_each(record_kernel)
    records = [_record_function(function, state) for function in functions]
    shared: list[Matrix | keys.Statement] = []
    for key in keys.SHAREABLE:
        uses, numbers = Counter(id(record[key]) for record in records), dict[int, int]()
        for record in records:
            if (value := record[key]) is not None and uses[id(value)] > 1:
                if id(value) not in numbers:
                    numbers[id(value)] = len(shared)
                    shared.append(value)
                record[key] = numbers[id(value)]
    return records, shared


def _record_function(
    function: Function, state: Callable[[Kernel], keys.Statement]
) -> keys.FunctionRecord:
    rows = function.pooled
    return {
        "offset": function.offset if np.ndim(function.offset) else float(function.offset),
        "centre": function.centre,
        "w": function.w if isinstance(function, LinearFunction) and rows is None else None,
        "kernel": state(function.kernel) if isinstance(function, KernelFunction) else None,
        "landmarks": None if rows is None else rows.pool,
        "places": None if rows is None else rows.places,
        "coefficients": None if rows is None else rows.coefficients,
    }


def record_certificate(certificate: Certificate) -> dict[str, float]:
    return {key: getattr(certificate, key) for key in (*CERTIFICATE_KEYS, "residual")}


def record_rule(rule: Rule) -> keys.RuleRecord:
    if RULES.get(type(rule).__name__) is not type(rule):
        raise DataError(
            "A model with a decision rule of your own cannot be saved, because a model file holds "
            f"no code. Return one of these from svmkit.rules: {', '.join(RULES)}."
        )
    return {"kind": type(rule).__name__, "fields": dict(record_values(rule.list_fields()))}


def record_values(values: Mapping[str, Array]) -> list[tuple[str, Array]]:
    """Pairs, so that no variable's name becomes a key of the document."""
    return [(name, np.asarray(value).view(Unpacked)) for name, value in values.items()]


def record_attempt(attempt: Attempt) -> keys.AttemptRecord:
    return {
        "backend": attempt.backend,
        "native": attempt.native,
        "translate_time": attempt.translate_time,
        "solve_time": attempt.solve_time,
        "objective": attempt.objective,
        "error": attempt.error,
        "refined_error": attempt.refined_error,
        "iterations": attempt.iterations,
        "status": attempt.status.value,
        # A solver's settings may be objects of its own, which are kept as text.
        "settings": [
            (key, value if isinstance(value, str | int | float | None) else repr(value))
            for key, value in attempt.settings.items()
        ],
    }


def record_classes(classes: Array | None) -> Array | list[keys.Scalar] | None:
    if classes is None or classes.dtype.kind not in "OT":
        return classes
    for label in classes:
        if type(label) not in (str, np.str_, int, float, bool):
            raise DataError(
                f"A label of type {type(label).__name__} cannot be saved, because a model file "
                "holds no code. Fit with the labels as numbers or strings."
            )
    return list(classes)


def record_calibration(calibration: Calibration) -> keys.CalibrationRecord:
    return {
        "method": calibration.method,
        "slopes": calibration.slopes,
        "intercepts": calibration.intercepts,
    }


def record_schema(schema: Schema) -> keys.SchemaRecord:
    scaling, imputation = schema.scaling, schema.imputation
    record: keys.SchemaRecord = {
        "n_features": schema.n_features,
        "columns": schema.columns,
        "imputation": None
        if imputation is None
        else {"kind": imputation.kind, "values": imputation.values},
        "scaling": None if scaling is None else _record_scaling(scaling),
        "layout": None if schema.layout is None else _record_layout(schema.layout),
    }
    if schema.used is not None:
        record["used_columns"] = schema.used.numbers.view(Unpacked)
    return record


def _record_scaling(scaling: Scaling) -> keys.ScalingRecord:
    record: keys.ScalingRecord = {
        "kind": scaling.kind,
        "shift": scaling.shift,
        "spread": scaling.spread,
    }
    if scaling.used is not None:
        record["used_columns"] = scaling.used.numbers.view(Unpacked)
    return record


def _record_layout(layout: Layout) -> keys.SvmlightRecord | keys.TableRecord:
    if isinstance(layout, SvmlightLayout):
        record: keys.SvmlightRecord = {
            "kind": "svmlight",
            "index_base": layout.index_base,
            "n_features": layout.n_features,
        }
        if isinstance(layout, SerialLayout):
            record["serials"] = layout.serials
        return record
    return {
        "kind": "table",
        "columns": layout.columns,
        "inputs": layout.inputs,
        "label": layout.label,
        "has_header": layout.has_header,
        "text_labels": layout.text_labels,
        "training_only": layout.training_only,
        "missing": layout.missing,
        # Pairs, so that no column's name becomes a key of the document.
        "categories": list(layout.categories.items()),
    }
