"""`load`: the models that the records of a model file describe."""

from dataclasses import replace
from typing import get_args

import numpy as np
import scipy.sparse as sp

from svmkit.base.atomic import FilePath
from svmkit.base.types import Array, Matrix
from svmkit.conic.solution import Attempt, Status
from svmkit.data.used_columns import UsedColumns
from svmkit.kernels import Kernel, Precomputed
from svmkit.kernels.on_objects import OnObjects
from svmkit.model.calibration import Calibration
from svmkit.model.decisions import Labelling
from svmkit.model.functions import Function, KernelFunction, LinearFunction, RowSum
from svmkit.model.inputs.imputer import Imputation
from svmkit.model.inputs.layout import Layout, SvmlightLayout, TableLayout
from svmkit.model.inputs.loaded_rows import SerialLayout
from svmkit.model.inputs.scaler import Scaling
from svmkit.model.inputs.schema import Schema
from svmkit.model.multiclass import FittedModel, join_parts
from svmkit.model.scheme import SCHEMES
from svmkit.model.sharing import once_for_each, share_functions
from svmkit.model.single import Model, RowValues
from svmkit.model.storage import document as keys
from svmkit.model.storage.file import open_document
from svmkit.model.storage.records import CERTIFICATE_KEYS
from svmkit.model.storage.statement import FormulationStub, rebuild_formulation, rebuild_kernel
from svmkit.risk.certificate.certificate import Basis, Certificate
from svmkit.risk.formulation import Formulation, Tradeoff
from svmkit.rules import RULES, Rule


def load(path: FilePath) -> FittedModel:
    """Read a model that `model.save` wrote. No code in the file is run.

    Args:
        path: The file.

    Returns:
        The model, which predicts as the saved one did.

    Raises:
        DataError: If the file is damaged, is not a model, or has a newer format.
        TooLargeError: If the model does not fit in memory.
        OSError: If it cannot be opened.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> svmkit.fit(SoftMargin(), [[0], [2]], [0, 1]).save("model.svm")
        >>> svmkit.load("model.svm").predict([[3]])
        array([1])
    """
    with open_document(path) as document:
        model, record = _rebuild_model(document), document["calibration"]
        calibration = None if record is None else _rebuild_calibration(record)
        return replace(model, calibration=calibration, labelling=_read_labelling(document))


def _read_labelling(document: keys.Document) -> Labelling:
    """`SVC` has one plain function for each pair of classes."""
    labelling = document["labelling"]
    has_pairs = (
        document["formulation"]["task"] == "classification"
        and document["multiclass"] != "ovr"
        and document["models"][0]["rule"] is None
    )
    _require(labelling in (get_args(Labelling) if has_pairs else ["svmkit"]), "labelling")
    return labelling


def _rebuild_model(document: keys.Document) -> FittedModel:
    formulation = rebuild_formulation(document["formulation"])
    schema = _rebuild_schema(document["schema"])
    classes = None if document["classes"] is None else _rebuild_classes(document["classes"])
    _require((classes is None) == (formulation.task == "regression"), "classes")
    functions = _rebuild_functions(document, schema.width)
    if (name := document["multiclass"]) is None:
        (record,) = document["models"]
        return _rebuild_binary(record, functions[0], formulation, schema, classes)
    assert classes is not None
    scheme = SCHEMES[name](len(classes))
    # In formats 1 and 2, each function has its own copy of the landmarks.
    each = zip(scheme.list_splits(), document["models"], share_functions(functions), strict=True)
    parts = (
        _rebuild_binary(record, function, formulation, schema, split.take_classes(classes))
        for split, record, function in each
    )
    return join_parts(formulation, schema, classes, scheme, parts)


def _require(condition: bool | np.bool_, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} does not fit the rest")


def _as_finite(values: Array | float | None, name: str) -> Array:
    """None becomes NaN, and so is refused."""
    values = np.asarray(values, dtype=np.float64)
    _require(np.isfinite(values).all(), name)
    return values


def _rebuild_classes(record: Array | list[keys.Scalar]) -> Array:
    classes = np.array(record, dtype=object if isinstance(record, list) else None)
    _require(classes.ndim == 1, "classes")
    return classes


def _rebuild_calibration(record: keys.CalibrationRecord) -> Calibration:
    slopes = _as_finite(record["slopes"], "slopes")
    _require((slopes >= 0).all(), "slopes")
    return Calibration(record["method"], slopes, _as_finite(record["intercepts"], "intercepts"))


def _rebuild_schema(record: keys.SchemaRecord) -> Schema:
    d, columns = int(record["n_features"]), record["columns"]
    _require(columns is None or len(columns) == d, "columns")
    scaling = None if record["scaling"] is None else _rebuild_scaling(record["scaling"], d)
    layout = None if record["layout"] is None else _rebuild_layout(record["layout"], d)
    imputation = None
    if (filling := record["imputation"]) is not None:
        imputation = Imputation(str(filling["kind"]), _as_finite(filling["values"], "values"))
    used = _rebuild_used(record["used_columns"], d) if "used_columns" in record else None
    return Schema(d, None if columns is None else tuple(columns), scaling, layout, imputation, used)


def _rebuild_used(numbers: Array, d: int) -> UsedColumns:
    _require(numbers.ndim == 1 and numbers.dtype.kind == "i", "used_columns")
    _require((np.diff(numbers, prepend=-1, append=d) > 0).all(), "used_columns")
    return UsedColumns(numbers)


def _rebuild_scaling(record: keys.ScalingRecord, d: int) -> Scaling:
    shift, spread = _as_finite(record["shift"], "shift"), _as_finite(record["spread"], "spread")
    _require((spread > 0).all(), "spread")
    if "used_columns" not in record:
        return Scaling(record["kind"], shift, spread)
    return Scaling(record["kind"], shift, spread, _rebuild_used(record["used_columns"], d), d)


def _rebuild_layout(record: keys.SvmlightRecord | keys.TableRecord, d: int) -> Layout:
    if record["kind"] == "svmlight":
        _require(record["index_base"] in (0, 1) and record["n_features"] == d, "layout")
        if not isinstance(serials := record.get("serials"), list):
            return SvmlightLayout(record["index_base"], d)
        _require(len(serials) == d and all(type(s) is int and s > 0 for s in serials), "layout")
        return SerialLayout(record["index_base"], d, tuple(serials))
    layout = TableLayout(
        tuple(record["columns"]),
        tuple(record["inputs"]),
        record["label"],
        {name: tuple(values) for name, values in record["categories"]},
        record["has_header"],
        record["text_labels"],
        tuple(map(str, record["training_only"])),
        tuple(map(str, record["missing"])),
    )
    # Counted, because a short document can spell out a great many names.
    widths = (len(layout.categories.get(name, [name])) for name in layout.inputs)
    _require(sum(widths) == d and set(layout.inputs) <= set(layout.columns), "layout")
    return layout


def _rebuild_binary(
    record: keys.BinaryRecord,
    function: Function,
    formulation: Formulation | FormulationStub,
    schema: Schema,
    classes: Array | None,
) -> Model:
    figures, ends = record["certificate"], record["b_interval"]
    low, high = ends or (0.0, 0.0)
    model = Model(
        formulation=formulation,
        schema=schema,
        classes=classes,
        function=function,
        certificate=Certificate(
            **{key: float(figures[key]) for key in CERTIFICATE_KEYS},
            residual=None if figures.get("residual") is None else float(figures["residual"]),
            basis=record.get("basis"),
        ),
        margin=None if record["margin"] is None else float(record["margin"]),
        b_interval=None if ends is None else (float(low), float(high)),
        backend=str(record["backend"]),
        route=tuple(record["route"]),
        rows=_rebuild_rows(
            record["rows"], as_built="as built" in record["route"], regression=classes is None
        ),
        multipliers=tuple(record["multipliers"]),
        tradeoff=Tradeoff(**record["tradeoff"]) if record["tradeoff"] else None,
        attempts=tuple(_rebuild_attempt(attempt) for attempt in record["attempts"]),
        advice=str(record["advice"]),
        measured_solver_gap=record["solver_gap"],
        rule=None if record["rule"] is None else _rebuild_rule(record["rule"]),
        named_values={str(name): np.asarray(value) for name, value in record["values"]},
        history=tuple(map(float, record.get("history", ()))),
    )
    _require(model.certificate.basis in (None, *get_args(Basis)), "basis")
    _require(model.rule is not None or not np.ndim(model.function.offset), "offset")
    model.check_rule()
    return model


def _rebuild_rule(record: keys.RuleRecord) -> Rule:
    fields = {name: _as_finite(value, name) for name, value in record["fields"].items()}
    return RULES[record["kind"]](**fields)


def _rebuild_rows(record: keys.RowsRecord, *, as_built: bool, regression: bool) -> RowValues:
    rows = RowValues(
        record["alpha"], record["slack"], record["is_support"], record["index"], record["n"]
    )
    if rows.index is not None:
        _require(_are_positions(rows.index, rows.n), "index")
    if as_built and rows.alpha is not None and len(rows.alpha) and np.isnan(rows.alpha).all():
        # svmkit 0.1.0 wrote NaN for unknown multipliers, and based regression's support on them.
        return replace(rows, alpha=None, is_support=None if regression else rows.is_support)
    return rows


def _rebuild_functions(document: keys.Document, d: int) -> list[Function]:
    """What the file holds once is checked once, and stays one object."""
    read_centre = once_for_each(lambda centre: _as_finite(centre, "centre"))
    read_kernel, check_landmarks = once_for_each(rebuild_kernel), once_for_each(_check_landmarks)

    def rebuild(record: keys.FunctionRecord) -> Function:
        offsets = _as_finite(record["offset"], "offset")
        offset = offsets if offsets.ndim else float(offsets)
        centre = None if record["centre"] is None else read_centre(record["centre"])
        if (pool := record["landmarks"]) is None:
            _require(record["kernel"] is None, "kernel")
            return LinearFunction(_as_finite(record["w"], "w"), offset, centre)
        kernel = None if record["kernel"] is None else read_kernel(record["kernel"])
        check_landmarks(pool, kernel, d)
        if (places := record["places"]) is not None:
            _require(_are_positions(places, pool.shape[0]), "places")
        coefficients = _as_finite(record["coefficients"], "coefficients")
        if kernel is None:
            _require(coefficients.ndim == 1, "coefficients")
            return LinearFunction(RowSum(pool, coefficients, places), offset, centre)
        return KernelFunction(kernel, pool, coefficients, offset, centre, places)

    return list(map(rebuild, keys.resolve_functions(document)))


def _check_landmarks(landmarks: Matrix, kernel: Kernel | None, d: int) -> None:
    if isinstance(kernel, Precomputed):
        _require(landmarks.ndim == 1 and _are_positions(landmarks, d), "landmarks")
    else:
        entries = landmarks.data if sp.issparse(landmarks) else landmarks
        _require(landmarks.shape[1:] == (d,) and np.isfinite(entries.sum()), "landmarks")
    if isinstance(kernel, OnObjects):
        _require(np.isin(landmarks, np.arange(len(kernel.objects))).all(), "landmarks")


def _are_positions(numbers: Array, count: int) -> bool:
    return numbers.dtype.kind in "iu" and bool(((numbers >= 0) & (numbers < count)).all())


def _rebuild_attempt(record: keys.AttemptRecord) -> Attempt:
    return Attempt(
        backend=record["backend"],
        settings=dict(record["settings"]),
        status=Status(record["status"]),
        native=record["native"],
        translate_time=record["translate_time"],
        solve_time=record["solve_time"],
        objective=record["objective"],
        error=record["error"],
        refined_error=record["refined_error"],
        iterations=record["iterations"],
    )
