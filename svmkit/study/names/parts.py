"""Penalties and losses in the settings of `regularized`: `loss=huber,loss.delta=2`."""

import re
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from inspect import signature

import numpy as np

import svmkit.formulations
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.formulations import Loss, Penalty

# Each role has its base class, and the part that fills it unless another is named.
_ROLES: dict[str, tuple[type, str]] = {
    "penalty": (Penalty, "squared-l2-norm"),
    "loss": (Loss, "hinge"),
}
# A range is expanded before the data is seen, so a slip of the hand must not fill the memory.
_LONGEST_RANGE = 10**7


def list_parts(base: type) -> dict[str, type]:
    """svmkit's parts of one kind by name: `HuberHinge` is huber-hinge."""
    return {
        re.sub("(?<=[^A-Z])(?=[A-Z])", "-", kind.__name__).lower(): kind
        for kind in vars(svmkit.formulations).values()
        if isinstance(kind, type) and issubclass(kind, base) and kind is not base
        # No text gives a function.
        if "slope" not in signature(kind).parameters
    }


def take_parts(values: dict[str, object]) -> dict[str, object]:
    """Remove the settings of the penalty and the loss from `values`, and make those parts."""
    return {role: _take_part(role, values) for role in _ROLES}


def _take_part(role: str, values: dict[str, object]) -> object:
    base, default = _ROLES[role]
    name, kinds = str(values.pop(role, default)).lower(), list_parts(base)
    check_choice(role, name, sorted(kinds))
    own = [key for key in values if key.startswith(f"{role}.")]
    settings = {key.partition(".")[2]: values.pop(key) for key in own}
    if role in signature(kinds[name]).parameters:
        # A loss around another, whose settings begin with loss.loss.
        settings[role] = _take_part(role, settings)
    return _make_part(role, name, kinds[name], settings)


def list_defaults(part: object) -> dict[str, object]:
    """The default of each argument of a dataclass, the positional ones first."""
    if not is_dataclass(part):
        raise TypeError("only a dataclass has a short text")
    in_order = sorted(fields(part), key=lambda field: bool(field.kw_only))
    return {field.name: field.default for field in in_order if field.init}


def find_changes(part: object) -> dict[str, object]:
    defaults = list_defaults(part)
    values = {key: getattr(part, key) for key in defaults}
    if any(getattr(value, "ndim", 0) for value in values.values()):
        raise TypeError("an array has no short text")
    return {key: value for key, value in values.items() if value != defaults[key]}


def spell_part(role: str, part: object) -> dict[str, object]:
    """The settings from which `take_parts` makes this part. Defaults are no changes."""
    base, default = _ROLES[role]
    name = next((name for name, kind in list_parts(base).items() if kind is type(part)), None)
    if name is None:
        raise TypeError("a user's own part has no short text")
    settings: dict[str, object] = {} if name == default else {role: name}
    changes = find_changes(part)
    if role in changes:
        changes = spell_part(role, changes.pop(role)) | changes
    for key, value in changes.items():
        if isinstance(value, tuple | list):
            value = "/".join(map(_spell_entry, value))
        settings[f"{role}.{key}"] = value
    return settings


def _spell_entry(entry: object) -> str:
    """A weight, or a group of columns with each run as a range."""
    if not isinstance(entry, tuple | list):
        return str(entry).removesuffix(".0")
    runs = np.split(entry, np.flatnonzero(np.diff(entry) != 1) + 1)
    return "+".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _make_part(role: str, name: str, kind: type, settings: dict[str, object]) -> object:
    defaults = list_defaults(kind)
    for key in settings.keys() - defaults.keys():
        valid = ", ".join(f"{role}.{each}" for each in defaults) or "none"
        raise DataError(f"The {role} {name} has no parameter {key!r}. Valid: {valid}.")
    for key, default in defaults.items():
        if default is MISSING and key not in settings:
            raise DataError(f"The {role} {name} needs {role}.{key}, as in {_LISTS[key][1]}.")
    for key in settings.keys() & _LISTS.keys():
        read, example = _LISTS[key]
        try:
            settings[key] = [read(item) for item in str(settings[key]).split("/")]
        except ValueError:
            raise DataError(
                f"Cannot read {role}.{key}={settings[key]}. Write it as in {example}."
            ) from None
    return kind(**settings)


def _read_group(text: str) -> list[int]:
    """Column numbers and inclusive ranges of them, joined by +."""
    group: list[int] = []
    for item in text.split("+"):
        first, dash, last = item.partition("-")
        columns = range(int(first), int(last if dash else first) + 1)
        if not 0 < columns.stop - columns.start <= _LONGEST_RANGE:
            raise ValueError(item)
        group += columns
    return group


# Commas part the settings, so slashes part the entries of a list.
_LISTS: dict[str, tuple[Callable[[str], object], str]] = {
    "groups": (_read_group, "penalty.groups=0-2/3+5/4"),
    "weights": (float, "penalty.weights=1/0/2.5"),
}
