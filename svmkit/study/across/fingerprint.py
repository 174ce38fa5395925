"""A digest of any object, which is the same in every process and changes whenever the object does.

A user's function counts with its code, and with every helper and constant that it reads, to any
depth. A library's counts with its name, its file and its package's version.
"""

import copyreg
import hashlib
import io
import secrets
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType

import numpy as np
import pandas as pd
import scipy.sparse as sp

from svmkit.study.across.code import describe_code, find_dependencies, is_library, list_names

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
_WITHOUT_VALUE = (io.IOBase, type(threading.Lock()), type(threading.RLock()))
# What Python notes in a class for its own use, some of it only when the class is first copied.
_BOOKKEEPING = {
    "__annotate_func__",
    "__annotations__",
    "__annotations_cache__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__orig_bases__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}


def fingerprint(value: object) -> str:
    """An object whose state cannot be read gets a new digest each time, and so matches nothing."""
    return _Reader().digest(value).hex()


class _Reader:
    def __init__(self) -> None:
        # Each object is held beside its digest, so that its id cannot pass to another.
        self._known: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: object) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(ascii(value).encode()).digest()
        if id(value) not in self._known:
            # This stands for the object wherever it refers to itself.
            self._known[id(value)] = value, b"cycle %d" % len(self._known)
            total = hashlib.sha256()
            for part in self._take_apart(value):
                total.update(self.digest(part))
            self._known[id(value)] = value, total.digest()
        return self._known[id(value)][1]

    def _take_apart(self, value: object) -> Iterator[object]:
        if isinstance(value, type):
            yield from _take_class_apart(value)
            return
        yield type(value)
        if isinstance(value, FunctionType):
            yield from _take_function_apart(value)
        elif isinstance(value, CodeType):
            yield from describe_code(value)
        elif isinstance(value, ModuleType):
            yield _select_members(value, None)
        elif type(value) in (tuple, list):
            yield from value  # type: ignore[misc]
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif type(value) in (dict, MappingProxyType):
            yield from value.items()  # type: ignore[attr-defined]
        elif isinstance(value, np.ndarray | pd.DataFrame | pd.Series) or sp.issparse(value):
            yield from _take_array_apart(value)
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, cached_property):
            yield value.func
        elif isinstance(value, staticmethod | classmethod):
            yield value.__func__
        elif "__wrapped__" in getattr(value, "__dict__", ()) and is_library(_home_of(type(value))):
            # A cache or a compiler, which holds state that changes as it is used.
            yield vars(value)["__wrapped__"]
        elif not isinstance(value, _WITHOUT_VALUE):
            yield from _take_instance_apart(value)


def _take_class_apart(kind: type) -> Iterator[object]:
    yield kind.__qualname__
    if is_library(home := _home_of(kind)):
        yield _identify_library(home)
        # A library makes some classes from a user's function, and holds that as a static method.
        if "<locals>" not in kind.__qualname__ and home.get(kind.__name__) is kind:
            return
        if kind.__module__ == "builtins":
            return
    yield kind.__bases__
    members = vars(kind).items()
    # An attribute of a class written in C has no state but its name.
    yield {
        name: None if hasattr(member, "__objclass__") and not callable(member) else member
        for name, member in members
        if name not in _BOOKKEEPING
    }


def _take_function_apart(function: FunctionType) -> Iterator[object]:
    yield function.__name__
    if is_library(function.__globals__):
        yield function.__qualname__, _identify_library(function.__globals__)
        # It may be a wrapper that a library made around a user's function or values.
        yield vars(function).get("__wrapped__")
        if "<locals>" in function.__qualname__:
            enclosed = function.__code__.co_freevars
            yield {k: v for k, v in find_dependencies(function).items() if k in enclosed}
        return
    yield function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
    mentioned = list_names(function.__code__)
    for name, value in sorted(find_dependencies(function).items()):
        yield name, _select_members(value, mentioned) if isinstance(value, ModuleType) else value


def _select_members(module: ModuleType, names: set[str] | None) -> object:
    """Of a user's module, the members with these names; all, if they may be looked up by text."""
    members = vars(module)
    if is_library(members):
        return _identify_library(members)
    if names is None or {"getattr", "vars", "__dict__"} & names or not names & members.keys():
        return {name: members[name] for name in sorted(members) if not name.startswith("__")}
    return {
        name: _select_members(member, names - {name}) if isinstance(member, ModuleType) else member
        for name in sorted(names & members.keys())
        for member in [members[name]]
    }


def _take_array_apart(array: object) -> Iterator[object]:
    """By its values, since the ways to store them differ, and change as an array is used."""
    if isinstance(array, pd.DataFrame | pd.Series):
        yield from (array.to_numpy(), *(axis.to_numpy() for axis in array.axes))
        yield repr(array.dtypes.tolist() if array.ndim == 2 else array.dtype)
    elif isinstance(array, np.ndarray):
        yield array.shape, str(array.dtype)
        if array.dtype.hasobject or np.ma.isMaskedArray(array):
            yield array.tolist()
        else:
            yield hashlib.sha256(np.ascontiguousarray(array).ravel().view(np.uint8).data).digest()
    else:
        rows = sp.csr_array(array, copy=True)
        rows.sum_duplicates()
        yield rows.shape, rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64)


def _take_instance_apart(value: object) -> Iterator[object]:
    """What pickle would save of it."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    # A user's `__getstate__` may raise anything.
    except Exception:
        yield getattr(value, "__dict__", None) or secrets.token_bytes()
        return
    if isinstance(recipe, str):
        yield recipe, getattr(value, "__module__", None)
        return
    make, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    if type(state) is dict:
        kind = type(value)
        state = {
            name: member
            for name, member in state.items()
            if not isinstance(getattr(kind, str(name), None), cached_property)
        }
    yield make, arguments, state, list(items or ()), list(pairs or ())


def _home_of(kind: type) -> Mapping[str, object]:
    return getattr(sys.modules.get(kind.__module__), "__dict__", {})


def _identify_library(namespace: Mapping[str, object]) -> tuple[object, ...]:
    name = str(namespace["__name__"])
    version = vars(sys.modules.get(name.partition(".")[0], sys)).get("__version__")
    return name, str(version), _digest_source(str(namespace.get("__file__")))


@cache
def _digest_source(file: str) -> bytes:
    """A user's own package may be installed, and installed anew under the same version."""
    path = Path(file)
    is_source = path.suffix == ".py" and path.is_file()
    return hashlib.sha256(path.read_bytes()).digest() if is_source else b""
