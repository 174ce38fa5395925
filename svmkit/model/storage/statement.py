"""Formulations and kernels as plain data. Only svmkit's own classes are ever rebuilt."""

from dataclasses import dataclass, fields, is_dataclass
from numbers import Integral, Real
from typing import cast, get_args

import numpy as np
import scipy.sparse as sp

import svmkit.formulations
import svmkit.kernels
from svmkit.base.errors import DataError
from svmkit.data.given.targets import Task
from svmkit.kernels import Custom, Kernel
from svmkit.kernels.low_rank import Embedding, WithLengths
from svmkit.kernels.on_objects import OnObjects
from svmkit.model.storage.document import Argument, FormulationRecord, Statement
from svmkit.risk.formulation import Formulation, task_of
from svmkit.risk.parameters import list_parameters

_FITTED_KERNELS = (OnObjects, Embedding, WithLengths)


@dataclass(frozen=True, repr=False)
class FormulationStub:
    """Stands in a loaded model for a formulation that is not wholly svmkit's own."""

    description: str
    task: Task

    def __repr__(self) -> str:
        return self.description


class _ForeignError(Exception):
    """A class that is not among svmkit's own."""


def record_formulation(formulation: Formulation | FormulationStub) -> FormulationRecord:
    try:
        statement = _state(formulation)
    except _ForeignError:
        statement = None
    return {"description": repr(formulation), "task": task_of(formulation), "statement": statement}


def rebuild_formulation(record: FormulationRecord) -> Formulation | FormulationStub:
    if record["task"] not in get_args(Task):
        raise ValueError(f"unknown task {record['task']!r}")
    described = FormulationStub(str(record["description"]), record["task"])
    try:
        return cast(Formulation | None, _rebuild(record["statement"])) or described
    except _ForeignError:
        # A later release may have formulations that this one lacks; prediction needs none.
        return described


def record_kernel(kernel: Kernel) -> Statement:
    try:
        return _state_object(kernel)
    except _ForeignError:
        raise DataError(
            "A model with a callable kernel cannot be saved, because a model file holds no code. "
            "Use one of svmkit.kernels, or fit on the kernel's matrix with Precomputed()."
        ) from None


def rebuild_kernel(record: Statement) -> Kernel:
    try:
        kernel = _rebuild(record)
    except _ForeignError:
        raise ValueError("the kernel is of an unknown kind") from None
    if not isinstance(kernel, Kernel):
        raise ValueError(f"{record['class']} is not a kernel")
    for name, value in list_parameters(kernel).items():
        if name.endswith("gamma") and isinstance(value, str):
            raise ValueError("the kernel's gamma is not a number")
    return kernel


def _list_own_classes() -> dict[str, type]:
    items = [*vars(svmkit.formulations).values(), *vars(svmkit.kernels).values(), *_FITTED_KERNELS]
    classes = [item for item in items if isinstance(item, type) and is_dataclass(item)]
    return {kind.__name__: kind for kind in classes if kind is not Custom}


def _state(value: object) -> Argument:
    if value is None or isinstance(value, str | bool | np.bool_ | np.ndarray):
        return value
    if sp.issparse(value):
        return cast(Argument, value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, tuple):
        return [_state(item) for item in value]
    return _state_object(value)


def _state_object(value: object) -> Statement:
    name = type(value).__name__
    if not is_dataclass(value) or _list_own_classes().get(name) is not type(value):
        raise _ForeignError
    arguments = {f.name: _state(getattr(value, f.name)) for f in fields(value) if f.init}
    return {"class": name, "arguments": arguments}


def _rebuild(value: Argument) -> object:
    if isinstance(value, list):
        return tuple(map(_rebuild, value))
    if not isinstance(value, dict):
        return value
    if (kind := _list_own_classes().get(value["class"])) is None:
        raise _ForeignError
    return kind(**{name: _rebuild(item) for name, item in value["arguments"].items()})
