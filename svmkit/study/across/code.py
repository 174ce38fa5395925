"""What a function's compiled code depends on. Unlike its file, that is what really runs."""

import dis
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

from svmkit.study.names import user_files

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
# What a log or a counter is kept in. Code that only writes to one does not depend on it.
_RECORDS = (list, set, dict, int, float)
# Methods that put something into a list or a set, and tell the caller nothing.
_ADDING = ("append", "extend", "add")
_IMPORTERS = ("import_module", "__import__")
# Ways in which code reaches a global by a text: Python's own, and libraries that evaluate formulas.
_INDIRECT = {"globals", "eval", "exec", "f_globals", "__globals__", "from_formula"}
_EVALUATORS = ("numexpr", "patsy", "formulaic", "statsmodels.formula")
_INSTALLED = {"site-packages", "dist-packages"}


def is_library(namespace: Mapping[str, object]) -> bool:
    """Whether these are the globals of svmkit, of Python or of an installed package."""
    name, file = str(namespace.get("__name__")), namespace.get("__file__")
    if name == "__main__" or name.startswith(f"{user_files.__name__}."):
        return False
    if name.partition(".")[0] == "svmkit" or name in sys.builtin_module_names:
        return True
    return isinstance(file, str) and _is_installed(file)


@cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    return bool(_INSTALLED & set(path.parts)) or path.is_relative_to(sysconfig.get_path("stdlib"))


def describe_code(code: CodeType) -> tuple[object, ...]:
    """All that decides what the code does. Its file, line numbers and comments do not."""
    arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    names = code.co_names, code.co_varnames, code.co_freevars
    return code.co_code, code.co_consts, code.co_exceptiontable, arguments, names


def list_names(code: CodeType) -> set[str]:
    """The globals and attributes that the code mentions."""
    return {name for part in _walk(code) for name in part.co_names}


def list_passed_names(code: CodeType) -> set[str]:
    """The variables that the code uses whole, and not just to take an attribute."""
    return {
        name
        for part in _walk(code)
        for step, following in pairwise(_list_steps(part))
        if step.opname.startswith("LOAD_") and following.opname not in _ATTRIBUTE_LOADS
        # One step may load two variables.
        for name in (step.argval if isinstance(step.argval, tuple) else [step.argval])
        if isinstance(name, str)
    }


def find_dependencies(function: FunctionType) -> dict[str, object]:
    """The globals, enclosed variables and imported modules that the function reads."""
    code, scope = function.__code__, dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        # A cell is empty until its variable is assigned.
        with suppress(ValueError):
            scope[name] = cell.cell_contents
    found: dict[str, object] = {}
    for part in _walk(code):
        steps = _list_steps(part)
        for name, is_read in _find_loads(steps):
            is_outer = name in code.co_freevars or name not in part.co_freevars + part.co_cellvars
            if is_outer and name in scope and (is_read or not isinstance(scope[name], _RECORDS)):
                found[name] = scope[name]
        found |= _find_imports(steps, function.__globals__.get("__package__"))
    if _may_read_any_global(list_names(code), found.values()):
        found |= {name: value for name, value in scope.items() if not name.startswith("__")}
    return found


def _may_read_any_global(names: set[str], dependencies: Iterable[object]) -> bool:
    homes = (
        each.__name__ if isinstance(each, ModuleType) else each.__module__
        for each in dependencies
        if isinstance(each, ModuleType | FunctionType | MethodType)
    )
    uses_evaluator = any(str(home).startswith(_EVALUATORS) for home in homes)
    return bool(names & _INDIRECT) or {"sys", "modules"} <= names or uses_evaluator


def _list_steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _walk(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk(constant)


def _find_loads(steps: list[dis.Instruction]) -> Iterator[tuple[str, bool]]:
    """Each outer variable, and whether it is read."""
    targets = {_locate(step) for step in steps if step.opname.startswith("STORE_")} - {None}
    for step, following in pairwise(steps):
        if step.opname in _LOADS:
            is_added_to = following.opname in _ATTRIBUTE_LOADS and (following.argval in _ADDING)
            yield step.argval, not (is_added_to or _locate(step) in targets)


def _locate(step: dis.Instruction) -> tuple[int | None, int] | None:
    """Where the step's expression begins. In `a[k] += 1`, loading a and storing begin alike."""
    place = step.positions
    return None if place is None or place.col_offset is None else (place.lineno, place.col_offset)


def _find_imports(steps: list[dis.Instruction], package: str | None) -> dict[str, ModuleType]:
    found = {}
    for relative, members in _list_imports(steps):
        # What cannot be imported here cannot be imported by the function, or is no module.
        with suppress(ImportError):
            name = resolve_name(relative, package)
            # `import a.b` binds a, and with it all of a's other members.
            for reached in {name} if members else {name, name.partition(".")[0]}:
                found[f"import {reached}"] = import_module(reached)
            for member in members:
                with suppress(ImportError):
                    import_module(f"{name}.{member}")
    return found


def _list_imports(steps: list[dis.Instruction]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each module that is imported by a name in the code, and the members taken from it."""
    for k, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            # The two steps before it load the number of leading dots, and the names to import.
            yield "." * steps[k - 2].argval + step.argval, steps[k - 1].argval or ()
    loads = [step for step in steps if step.opname.startswith("LOAD_")]
    for step, argument in pairwise(loads):
        is_text = argument.opname == "LOAD_CONST" and isinstance(argument.argval, str)
        if step.argval in _IMPORTERS and is_text and argument.argval:
            yield argument.argval, ()
