"""A model as other programs know one: plain functions of the rows, and how they give a label."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import TINY, Array, Matrix
from svmkit.data.given.targets import Task
from svmkit.kernels import RBF
from svmkit.model.calibration import Calibration
from svmkit.model.decisions import Labelling
from svmkit.model.functions import Function, KernelFunction, LinearFunction
from svmkit.model.inputs.schema import Schema
from svmkit.model.scheme import Scheme
from svmkit.model.sharing import once_for_each
from svmkit.rules import Ball, Linear, Rule

Kind = Literal["regression", "one-class", "binary", "ovo", "ovr", "joint"]

# Both programs keep a label in a C int.
_LARGEST_LABEL = 2**31 - 1
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,10}(\.0)?")
# As for a model's own labels, a value below this share of its terms' sizes is the rounding of 0.
LIFT = 1e-12


# Models import this package, so it describes them instead of importing them.
class _Part(Protocol):
    @property
    def function(self) -> Function: ...
    @property
    def rule(self) -> Rule | None: ...


class Exportable(Protocol):
    @property
    def task(self) -> Task: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def classes(self) -> Array | None: ...
    @property
    def calibration(self) -> Calibration | None: ...
    @property
    def labelling(self) -> Labelling: ...
    @property
    def scheme(self) -> Scheme | None: ...
    @property
    def parts(self) -> Sequence[_Part]: ...


@dataclass(frozen=True)
class Contents:
    """Each function has one value for a row, and no centre. It has the schema's `width`.

    There is one for each pair of classes ("ovo"), one for each class ("ovr" and "joint"), or only
    one. `labels` has the number that stands for each class, and is empty without classes.
    """

    kind: Kind
    functions: list[Function]
    labels: list[int]
    schema: Schema
    calibration: Calibration | None

    @property
    def is_linear(self) -> bool:
        return all(isinstance(function, LinearFunction) for function in self.functions)


def read_contents(model: Exportable) -> Contents:
    """Raise a `DataError` if the model's scores are not such functions."""
    labels = []
    if model.task == "classification" and model.classes is not None:
        labels = number_classes(model.classes)
    functions = [f for part in model.parts for f in _apply_rule(part)]
    kind: Kind
    if model.scheme:
        kind = model.scheme.name
    elif model.task == "classification":
        kind = "binary" if len(labels) == 2 else "joint"
    else:
        kind = model.task
    if model.labelling == "svc-break-ties":
        raise DataError(
            "This model breaks tied votes by their values, and LIBSVM always takes the first of "
            "the tied classes. Export the model_ of an estimator with break_ties=False."
        )
    if kind == "one-class" or model.labelling == "svc":
        functions = [_lift_boundary(f, level=float(kind != "one-class")) for f in functions]
    move = once_for_each(lambda pool, centre: as_dense(pool) + centre)
    functions = [_remove_centre(f, move) for f in functions]
    return Contents(kind, functions, labels, model.schema, model.calibration)


def number_classes(classes: Array) -> list[int]:
    """The labels themselves if they are whole numbers, also as text, or else their positions."""
    texts = [str(int(label) if isinstance(label, bool) else label) for label in classes.tolist()]
    if all(_WHOLE_NUMBER.fullmatch(text) for text in texts):
        numbers = [int(float(text)) for text in texts]
        if len(set(numbers)) == len(numbers) and max(map(abs, numbers)) <= _LARGEST_LABEL:
            return numbers
    return list(range(len(classes)))


def join_numbers(numbers: Iterable[float]) -> str:
    """The numbers as text, with every digit that it takes to read them back."""
    # Adding 0 turns -0 into 0.
    return " ".join(map(repr, (np.asarray(numbers) + 0).tolist()))


def _apply_rule(model: _Part) -> list[Function]:
    """The functions whose values are the model's scores."""
    function, rule = model.function, model.rule
    if rule is None or (type(rule) is Linear and rule.w.ndim == 1):
        return [function]
    if type(rule) is Linear:
        columns = np.eye(rule.w.shape[1])
        # The one score of two classes is the lead of the second.
        mixes = [columns[1] - columns[0]] if len(columns) == 2 else list(columns)
        return [_mix_columns(function, mix) for mix in mixes]
    if type(rule) is Ball and isinstance(function, KernelFunction) and type(function.kernel) is RBF:
        # Here k(x, x) = 1, so the ball is a half-space.
        offset = 2 * function.offset + float(rule.radius**2 - rule.w @ rule.w) - 1
        return [replace(function, coefficients=2 * function.coefficients, offset=offset)]
    raise DataError(
        f"This model scores a row by the rule {type(rule).__name__}, and LIBSVM and LIBLINEAR "
        "only by a weighted sum of features or of kernel values."
    )


def _mix_columns(function: Function, mix: Array) -> Function:
    offset = float(np.asarray(function.offset) @ mix)
    if isinstance(function, LinearFunction):
        return replace(function, weights=function.w @ mix, offset=offset)
    return replace(function, coefficients=function.coefficients @ mix, offset=offset)


def _lift_boundary(function: Function, level: float) -> Function:
    """The function, but just positive where it is within rounding of 0. Its margin is at `level`.

    This model gives such rows the larger label, and discrete data has many of them.
    """
    size = abs(float(function.offset))
    if isinstance(function, LinearFunction):
        size += level
        if function.centre is not None:
            size += float(abs(function.w) @ abs(function.centre))
    else:
        # Far from all landmarks the terms are tiny and still decide, so each is lifted by itself.
        lifts = LIFT * abs(function.coefficients)
        if isinstance(function.kernel, RBF):
            lifts *= function.kernel.magnify_rounding(function.landmarks, function.landmarks)
        function = replace(function, coefficients=function.coefficients + lifts)
    return replace(function, offset=function.offset + max(LIFT * size, TINY))


def _remove_centre(function: Function, move: Callable[[Matrix, Array], Array]) -> Function:
    if function.centre is None:
        return function
    if isinstance(function, LinearFunction):
        return LinearFunction(function.w, function.b)
    # Rows are centred only for a kernel that depends on their differences.
    return replace(function, pool=move(function.pool, function.centre), centre=None)
