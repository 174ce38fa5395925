"""A grid of parameters, and the formulation in each of its cells."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from inspect import signature
from itertools import product
from numbers import Real
from typing import TypeAlias, TypeGuard

import numpy as np

from svmkit.base.errors import DataError
from svmkit.risk.formulation import Formulation
from svmkit.risk.parameters import list_parameters, with_parameters

Axes: TypeAlias = Mapping[str, Iterable[object]]
GridLike: TypeAlias = Axes | Sequence[Axes]
Grid: TypeAlias = tuple[dict[str, tuple[object, ...]], ...]


@dataclass(frozen=True, eq=False)
class Cell:
    """`values` has the parameters by the grid's names, and `paths` gives their full names."""

    formulation: Formulation
    values: dict[str, object]
    paths: dict[str, str]


def as_grid(grid: GridLike) -> Grid:
    """One dict from names to values or, as in scikit-learn, a list of such dicts."""
    parts = [grid] if isinstance(grid, Mapping) else grid
    if not (isinstance(parts, Sequence) and parts and all(isinstance(p, Mapping) for p in parts)):
        raise DataError(
            f'grid must give the values of each parameter, as {{"C": [0.1, 1, 10]}} does, not '
            f"{grid!r:.80}."
        )
    return tuple({name: _as_values(name, part[name]) for name in part} for part in parts)


def _as_values(name: object, values: Iterable[object]) -> tuple[object, ...]:
    if not isinstance(name, str):
        raise DataError(f'A name in grid is a text such as "C" or "kernel.gamma", not {name!r}.')
    if isinstance(values, str | Mapping) or not np.iterable(values):
        raise DataError(f"grid must list the values of {name}, as in [{values!r:.80}].")
    listed = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
    if not listed:
        raise DataError(f"grid has no value of {name}.")
    return listed


def list_cells(formulation: Formulation, grid: Grid) -> list[Cell]:
    """Every combination, with the last parameter changing fastest.

    A cell leaves out a parameter that only other cells have, as a linear kernel does gamma, and is
    then listed once.
    """
    combinations = [
        dict(zip(axes, values, strict=True)) for axes in grid for values in product(*axes.values())
    ]
    lacking = [_list_lacking(formulation, values) for values in combinations]
    # A name that no cell has is a slip, for `make_cell` to report.
    known = {
        name
        for values, lacks in zip(combinations, lacking, strict=True)
        for name in values.keys() - lacks
    }
    cells: dict[object, Cell] = {}
    for k, (values, lacks) in enumerate(zip(combinations, lacking, strict=True)):
        own = {name: value for name, value in values.items() if name not in lacks & known}
        # The cells of a grid hold the very same objects, which need not be comparable.
        key = k if len(own) == len(values) else tuple((n, id(v)) for n, v in own.items())
        if key not in cells:
            cells[key] = make_cell(formulation, own)
    return list(cells.values())


def list_known_names(formulation: Formulation, axes: Axes) -> set[str]:
    """The names that the formulation has, as it is or with any parts that `axes` gives it."""
    found: set[str] = set()
    parts = {name: axes[name] for name in axes if _is_part(name)}
    for values in product(*parts.values()):
        given = dict.fromkeys(axes) | dict(zip(parts, values, strict=True))
        found |= axes.keys() - _list_lacking(formulation, given)
    return found


def _list_lacking(formulation: Formulation, values: dict[str, object]) -> set[str]:
    """The names that fit no parameter, once the parts among `values` are set."""
    lacking, paths = set(), read_parameters(formulation)
    for name in sorted(values, key=lambda name: not _is_part(name)):
        end = f".{name.replace('__', '.')}"
        if not any(f".{path}".endswith(end) for path in paths):
            lacking.add(name)
        elif _is_part(name):
            formulation = _change(formulation, {_find_path(formulation, name): values[name]})
            paths = read_parameters(formulation)
    return lacking


def make_cell(formulation: Formulation, values: dict[str, object]) -> Cell:
    """A name may leave out its first steps, as "C" does of "loss.C", if only one has that end."""
    paths: dict[str, str] = {}
    # Parts first, since the parameters of a kernel exist only once it has been set.
    for name in sorted(values, key=lambda name: not _is_part(name)):
        path = _find_path(formulation, name)
        if path in paths.values():
            raise DataError(f"grid names {path} twice.")
        paths[name] = path
        if _is_part(name):
            formulation = _change(formulation, {path: values[name]})
    # The others together, since a formulation may check one against another.
    changes = {path: values[name] for name, path in paths.items() if not _is_part(name)}
    return Cell(_change(formulation, changes), values, paths)


def read_parameters(formulation: object) -> dict[str, object]:
    """Every parameter by its full name, such as "kernel.gamma"."""
    if is_dataclass(formulation):
        found = list_parameters(formulation)
        return {name.replace("__", "."): value for name, value in found.items()}
    names = _list_arguments(formulation) or [
        name for name in dir(formulation) if is_number(getattr(formulation, name, None))
    ]
    return {
        name: getattr(formulation, name)
        for name in names
        if hasattr(formulation, name) and not name.startswith("_")
    }


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_part(name: str) -> bool:
    return name.replace("__", ".").rpartition(".")[2] in ("kernel", "loss", "penalty", "primal")


def _find_path(formulation: Formulation, name: str) -> str:
    path = name.replace("__", ".")
    if not is_dataclass(formulation) and path in getattr(formulation, "__dict__", ()):
        return path
    known = read_parameters(formulation)
    longer = [each for each in known if each.endswith(f".{path}")]
    return longer[0] if path not in known and len(longer) == 1 else path


def _change(formulation: Formulation, changes: dict[str, object]) -> Formulation:
    """An object that is no dataclass is made anew, as scikit-learn's estimators are."""
    if not changes:
        return formulation
    if is_dataclass(formulation):
        return with_parameters(formulation, changes)
    kind, arguments = type(formulation), _list_arguments(formulation)
    known = read_parameters(formulation)
    if unknown := [name for name in changes if name not in (arguments or known)]:
        valid = ", ".join(map(repr, arguments or known)) or "none"
        raise DataError(f"{kind.__name__} has no parameter {unknown[0]!r}. It has: {valid}.")
    if not arguments:
        changed = copy.copy(formulation)
        vars(changed).update(changes)
        return changed
    if lost := [name for name in arguments if name not in known and name not in changes]:
        raise DataError(
            f"{kind.__name__} cannot be made anew for each cell, because it does not keep its "
            f"argument {lost[0]!r}. Add self.{lost[0]} = {lost[0]} to its __init__."
        )
    return kind(**known | changes)


def _list_arguments(formulation: object) -> list[str]:
    parameters = signature(type(formulation)).parameters.values()
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
