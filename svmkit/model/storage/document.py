"""The keys of a model file, as docs/model-files.md describes them.

While the sizes of a file are checked, a `StoredArray` or `StoredMatrix` stands for each array.
"""

from collections.abc import Mapping, Sequence
from typing import Final, Literal, NotRequired, TypeAlias, TypedDict

import numpy as np

from svmkit.base.types import Array, Matrix
from svmkit.data.given.targets import Task
from svmkit.model.calibration import CalibrationMethod
from svmkit.model.decisions import Labelling
from svmkit.model.scheme import SchemeName
from svmkit.risk.certificate.certificate import Basis

Scalar: TypeAlias = str | int | float | bool | None
Json: TypeAlias = "Scalar | Sequence[Json] | Mapping[str, Json]"
Argument: TypeAlias = "Scalar | np.bool_ | Array | list[Argument] | Statement"

# "class" is a keyword, so this one needs the other syntax.
Statement = TypedDict("Statement", {"class": str, "arguments": dict[str, Argument]})


class FormulationRecord(TypedDict):
    description: str
    task: Task
    statement: Argument


class ScalingRecord(TypedDict):
    kind: str
    shift: Array
    spread: Array
    used_columns: NotRequired[Array]


class ImputationRecord(TypedDict):
    kind: str
    values: Array


class CalibrationRecord(TypedDict):
    method: CalibrationMethod
    slopes: Array
    intercepts: Array


class SvmlightRecord(TypedDict):
    kind: Literal["svmlight"]
    index_base: int
    n_features: int
    serials: NotRequired[Sequence[int]]


class TableRecord(TypedDict):
    kind: Literal["table"]
    columns: Sequence[str]
    inputs: Sequence[str]
    label: str | None
    has_header: bool
    text_labels: bool
    training_only: Sequence[str]
    missing: Sequence[str]
    categories: Sequence[tuple[str, Sequence[str]]]


class SchemaRecord(TypedDict):
    n_features: int
    columns: Sequence[str] | None
    imputation: ImputationRecord | None
    scaling: ScalingRecord | None
    layout: SvmlightRecord | TableRecord | None
    used_columns: NotRequired[Array]


class FunctionRecord(TypedDict):
    """In the file, a number in place of one of the `SHAREABLE` values is a position in `shared`."""

    offset: float | Array
    centre: Array | None
    w: Array | None
    kernel: Statement | None
    landmarks: Matrix | None
    places: Array | None
    coefficients: Array | None


SHAREABLE: Final = ("centre", "kernel", "landmarks")


class RuleRecord(TypedDict):
    kind: str
    fields: dict[str, Array]


class RowsRecord(TypedDict):
    alpha: Array | None
    slack: Array | None
    is_support: Array | None
    index: Array | None
    n: int


class AttemptRecord(TypedDict):
    backend: str
    native: str
    translate_time: float
    solve_time: float
    objective: float | None
    error: float | None
    refined_error: float | None
    iterations: int | None
    status: str
    settings: Sequence[tuple[str, Scalar]]


class BinaryRecord(TypedDict):
    function: FunctionRecord
    certificate: dict[str, float]
    rows: RowsRecord
    tradeoff: dict[str, float] | None
    attempts: list[AttemptRecord]
    margin: float | None
    b_interval: Sequence[float] | None
    backend: str
    route: Sequence[str]
    multipliers: Sequence[Array]
    advice: str
    solver_gap: float | None
    rule: RuleRecord | None
    values: Sequence[tuple[str, Array]]
    basis: Basis | None
    history: Sequence[float]


class Document(TypedDict):
    formulation: FormulationRecord
    schema: SchemaRecord
    classes: Array | list[Scalar] | None
    calibration: CalibrationRecord | None
    labelling: Labelling
    multiclass: SchemeName | None
    models: list[BinaryRecord]
    shared: list[Matrix | Statement]


def resolve_functions(document: Document) -> list[FunctionRecord]:
    """The function of each model, with what it shares in place of the numbers for that."""
    shared, functions = dict(enumerate(document["shared"])), []
    for record in document["models"]:
        functions.append(function := record["function"].copy())
        for key in SHAREABLE:
            value: object = function[key]
            if isinstance(value, int):
                function[key] = shared[value]
    return functions
