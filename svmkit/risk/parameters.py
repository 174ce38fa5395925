"""The parameters of a frozen formulation by name, those of its kernel, penalty and loss included.

A nested name joins its steps with "__", as scikit-learn does, or with ".".
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import TypeVar

from svmkit.base.errors import DataError

T = TypeVar("T")


def list_parameters(part: object) -> dict[str, object]:
    """Every parameter at any depth, such as {"C": 1.0, "kernel": RBF(2), "kernel__gamma": 2}."""
    found = {}
    for name in _list_own_names(part):
        found[name] = value = getattr(part, name)
        found.update({f"{name}__{key}": inner for key, inner in list_parameters(value).items()})
    return found


def with_parameters(part: T, changes: Mapping[str, object]) -> T:
    """A checked copy with these changes. A nested change applies to a part replaced with it."""
    direct: dict[str, object] = {}
    nested: dict[str, dict[str, object]] = {}
    for key, value in changes.items():
        name, _, rest = key.replace(".", "__").partition("__")
        if name not in _list_own_names(part):
            valid = ", ".join(map(repr, list_parameters(part))) or "none"
            raise DataError(f"{part!r} has no parameter {name!r}. It has: {valid}.")
        if rest:
            nested.setdefault(name, {})[rest] = value
        else:
            direct[name] = value
    # First, because construction is what turns a name such as "rbf" into a part.
    if direct:
        part = _replace(part, direct)
    for name, inner in nested.items():
        if getattr(part, name) is None:
            raise DataError(f"{part!r} has no {name}, so {name}.{min(inner)} cannot be set.")
        part = _replace(part, {name: with_parameters(getattr(part, name), inner)})
    return part


def _replace(part: T, changes: Mapping[str, object]) -> T:
    return replace(part, **changes)  # type: ignore[type-var]


def _list_own_names(part: object) -> list[str]:
    if not is_dataclass(part) or isinstance(part, type):
        return []
    return [field.name for field in fields(part) if field.init]
