"""Formulations as short texts: `soft-margin:C=2,kernel=rbf`, or `my_file.py:Name:C=2`."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import MISSING
from functools import partial
from inspect import signature
from pathlib import Path
from typing import cast

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError, SvmkitError
from svmkit.formulations import Bounds, Dual, Regularized, formulation_classes
from svmkit.kernels import KERNELS, RBF, Kernel, as_kernel
from svmkit.risk.formulation import Composed, Formulation, check_formulation
from svmkit.risk.parameters import list_parameters, with_parameters
from svmkit.study.names.parts import find_changes, list_defaults, spell_part, take_parts
from svmkit.study.names.user_files import explain_exceptions, load_object, split_reference

_DUAL = "dual-"
_REGULARIZED = "regularized"
_KERNEL = "kernel."
_BOUNDS = ("lb", "ub")


def parse_formulation(text: str) -> Formulation:
    """The formulation `[dual-]NAME[:key=value,...]`. The keys `lb` and `ub` bound every weight.

    NAME is one of svmkit's, or `FILE.py:Name`, which runs that file.
    """
    is_dual, primal = _split_dual(text)
    if reference := split_reference(primal):
        formulation = _load_from_file(*reference)
    else:
        formulation = _make_named(primal)
    return Dual(cast(Composed, formulation)) if is_dual else formulation


def find_formulation_file(text: str) -> Path | None:
    """The user's file that this text names, if it names one."""
    reference = split_reference(_split_dual(text)[1])
    return reference[0] if reference else None


def _split_dual(text: str) -> tuple[bool, str]:
    text, reference = text.strip(), split_reference(text)
    # A file's own name may begin like the prefix.
    if not text.lower().startswith(_DUAL) or (reference and reference[0].is_file()):
        return False, text
    return True, text[len(_DUAL) :]


def _make_named(text: str) -> Formulation:
    name, _, settings = (part.strip() for part in text.partition(":"))
    classes = formulation_classes()
    classes[_REGULARIZED] = Regularized
    if name.lower() not in classes:
        raise DataError(
            f"Unknown formulation {name!r}. Valid: {', '.join(sorted(classes))}. For the dual QP, "
            f"put {_DUAL} in front, as in {_DUAL}soft-margin. For your own, write my_file.py:Name."
        )
    kind = classes[name.lower()]
    defaults = list_defaults(kind)
    arguments = _read_arguments(name.lower(), settings, defaults)
    for key, default in defaults.items():
        if default is MISSING and key not in arguments:
            raise DataError(f"{name} needs {key}, as in {name}:{key}=3.")
    return kind(**arguments)


def _load_from_file(path: Path, text: str) -> Formulation:
    """From a class, a function that returns a formulation, or an object, which settings change."""
    name, _, settings = (part.strip() for part in text.partition(":"))
    found, label = load_object(path, name), f"{path}:{name}"
    make: Callable[..., object]
    if _can_build(found) and not isinstance(found, type):
        changes = _read_arguments(label, settings, list_parameters(found))
        make = partial(with_parameters, found, changes)
    elif callable(found) and (_can_build(found) or not isinstance(found, type)):
        make = partial(found, **_read_arguments(label, settings, _list_keywords(found)))
    else:
        raise _refuse(label, f"it is {'a class' if isinstance(found, type) else _show(found)}")
    with explain_exceptions(f"{label} cannot be made"):
        formulation = make()
    if not _can_build(formulation):
        raise _refuse(label, f"it returns {_show(formulation)}")
    check_formulation(formulation)
    return cast(Formulation, formulation)


def _can_build(found: object) -> bool:
    return callable(getattr(found, "build", None))


def _show(found: object) -> str:
    return f"an object of type {type(found).__name__}"


def _refuse(label: str, what: str) -> DataError:
    return DataError(
        f"{label} is not a formulation: {what} with no `build` method. Derive a class from "
        "svmkit.formulations.Composed or Formulation, and name that."
    )


def _list_keywords(make: Callable[..., object]) -> list[str] | None:
    """None if it takes any keyword, or has no signature to say."""
    try:
        parameters = signature(make).parameters.values()
    except ValueError:
        return None
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return [parameter.name for parameter in parameters]


def _read_arguments(label: str, settings: str, own: Collection[str] | None) -> dict[str, object]:
    """The settings as arguments of a formulation that takes the keywords `own`."""
    values = _parse_settings(settings)
    if label == _REGULARIZED:
        values |= take_parts(values)
    of_kernel = {
        key.removeprefix(_KERNEL): values.pop(key)
        for key in list(values)
        if key.startswith(_KERNEL)
    }
    if of_kernel:
        values["kernel"] = _make_kernel(values.get("kernel"), of_kernel)
    if own is None:
        return values
    bounds = [key for key in _BOUNDS if "constraints" in own and key not in own]
    valid = [key.replace("__", ".") for key in own if key != "constraints"] + bounds
    for key in values:
        if key not in valid:
            is_kernels = "kernel" in own and key in ("gamma", "degree", "coef0")
            hint = f" The kernel's is {_KERNEL}{key}." if is_kernels else ""
            if label == _REGULARIZED and not hint:
                hint = " A part's is written as in loss.C."
            raise DataError(
                f"{label} has no parameter {key!r}. Valid: {', '.join(valid) or 'none'}.{hint}"
            )
    if given := {key: values.pop(key) for key in bounds if key in values}:
        values["constraints"] = Bounds(**given)
    return values


def name_formulation(formulation: Formulation) -> str:
    """The shortest text that gives this formulation, or failing that its repr."""
    # A text counts only if it reads back as the same formulation.
    with suppress(SvmkitError, AttributeError, TypeError):
        if parse_formulation(text := _spell(formulation)) == formulation:
            return text
    plain = repr(formulation) == object.__repr__(formulation)
    return type(formulation).__name__ if plain else repr(formulation)


def _spell(formulation: Formulation) -> str:
    if isinstance(formulation, Dual):
        return _DUAL + _spell(formulation.primal)
    name, values = formulation.name, find_changes(formulation)
    if isinstance(formulation, Regularized):
        name, of_parts = _REGULARIZED, dict[str, object]()
        for role in ("penalty", "loss"):
            of_parts |= spell_part(role, values.pop(role))
        values = of_parts | values
    constraints = cast(tuple[object, ...], values.pop("constraints", ()))
    for constraint in constraints:
        changes = find_changes(constraint)
        values |= {key: float(getattr(constraint, key)) for key in changes}
    if isinstance(kernel := values.pop("kernel", None), Kernel):
        values["kernel"], changes = kernel.name, find_changes(kernel)
        if kernel.draws_landmarks and isinstance(base := changes.pop("base", None), Kernel):
            values["kernel"] = (
                kernel.name if base.name == RBF.name else f"{kernel.name}({base.name})"
            )
            changes = {f"base.{key}": value for key, value in find_changes(base).items()} | changes
        values |= {_KERNEL + key: value for key, value in changes.items()}
    settings = ",".join(
        f"{key}={str(value).lower().removesuffix('.0')}" for key, value in values.items()
    )
    return f"{name}:{settings}".rstrip(":")


def _parse_settings(text: str) -> dict[str, object]:
    values: dict[str, object] = {}
    for item in filter(str.strip, text.split(",")):
        key, _, value = (part.strip() for part in item.partition("="))
        if not value:
            raise DataError(
                f"{item.strip()!r} is not key=value. Write settings as C=0.5,kernel=rbf."
            )
        if key in values:
            raise DataError(f"{key} is given twice in {text!r}.")
        # Other words keep their case, which may matter to a user's formulation.
        values[key] = _parse_value(value.lower() if key.startswith("kernel") else value)
    return values


def _parse_value(text: str) -> float | str | None:
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def _make_kernel(name: object, settings: dict[str, object]) -> Kernel:
    kernel = as_kernel(name)
    if kernel is None:
        raise DataError(
            f"{_KERNEL}{next(iter(settings))} needs a kernel too: kernel={'|'.join(KERNELS)}."
        )
    valid = [key.replace("__", ".") for key in list_parameters(kernel)]
    for key in settings:
        check_choice(f"parameter of the {kernel.name} kernel", key, valid)
    return with_parameters(kernel, settings)
