"""A digest of any object, which is the same in every process and changes whenever the object does.

A user's function counts with its code, and with every helper and constant that it reads, to any
depth. A library's counts with its name, and with its package's version and source.
"""

import copyreg
import gc
import hashlib
import io
import re
import secrets
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import scipy.sparse as sp

from svmkit.study.across.code import (
    describe_code,
    find_dependencies,
    is_library,
    list_names,
    list_passed_names,
)
from svmkit.study.across.generators import GLOBAL_GENERATORS

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
# A weak dictionary is a cache, such as that of `functools.singledispatch`.
_WITHOUT_VALUE = (io.IOBase, type(threading.Lock()), type(threading.RLock()), WeakKeyDictionary)
# How the text that pandas' `query` is given names a variable.
_QUERIED_NAME = re.compile(r"@\s*(\w*)")
# Large packages whose source changes only with their version, so that it need not all be read.
_RELEASED = {"cvxpy", "numba", "numpy", "pandas", "scipy", "sklearn", *sys.stdlib_module_names}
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
    return _Reader().digest((value, _find_queried(list(_walk(value))))).hex()


def list_reachable(value: object) -> list[object]:
    """The objects that the fingerprint rests on, down to the arrays."""
    reached = list(_walk(value))
    return [*reached, *_walk(_find_queried(reached))]


def _walk(value: object) -> Iterator[object]:
    seen: dict[int, object] = {}
    waiting = [value]
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen[id(each)] = each
            yield each
            if type(each) not in _PLAIN and not _is_array(each):
                waiting += _take_apart(each)


def _find_queried(reached: list[object]) -> list[tuple[str, object]]:
    """The user's globals that a text such as "x < @CUT" may name, if any code calls `query`.

    The text may lie anywhere, and may hold only the start of a name that is put together later.
    """
    texts = {each for each in reached if type(each) is str}
    if "query" not in texts:
        return []
    starts = tuple(start for text in texts for start in _QUERIED_NAME.findall(text))
    functions = (each for each in reached if isinstance(each, FunctionType))
    scopes = {id(each.__globals__): each.__globals__ for each in functions}.values()
    return [
        (name, scope[name])
        for scope in scopes
        if not is_library(scope)
        for name in sorted(scope)
        if name.startswith(starts) and not name.startswith("__")
    ]


class _Reader:
    def __init__(self) -> None:
        # Each object is held beside its digest, so that its id cannot pass to another.
        self._known: dict[int, tuple[object, bytes]] = {}
        self._depth = 0

    def digest(self, value: object) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(ascii(value).encode()).digest()
        if id(value) not in self._known:
            # This stands for the object wherever it refers to itself.
            self._known[id(value)] = value, b"cycle at depth %d" % self._depth
            self._depth += 1
            total = hashlib.sha256()
            for part in _take_apart(value):
                total.update(self.digest(part))
            self._depth -= 1
            self._known[id(value)] = value, total.digest()
        return self._known[id(value)][1]


def _take_apart(value: object) -> Iterator[object]:
    if isinstance(value, type):
        yield from _take_class_apart(value)
        return
    yield type(value)
    if isinstance(value, FunctionType):
        yield from _take_function_apart(value)
    elif isinstance(value, CodeType):
        yield from describe_code(value)
    elif isinstance(value, ModuleType):
        yield from _take_module_apart(vars(value))
    elif type(value) in (tuple, list):
        yield from value  # type: ignore[misc]
    elif isinstance(value, set | frozenset):
        yield from sorted(value, key=_Reader().digest)
    elif type(value) in (dict, MappingProxyType):
        yield from value.items()  # type: ignore[attr-defined]
    elif _is_array(value):
        yield from _take_array_apart(value)
    elif isinstance(value, property):
        yield value.fget, value.fset
    elif isinstance(value, cached_property):
        yield value.func
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif isinstance(value, np.ufunc):
        # One from `np.frompyfunc` shows its function to nothing but the garbage collector.
        yield value.__name__, list(filter(callable, gc.get_referents(value)))
    elif isinstance(value, io.StringIO | io.BytesIO):
        yield value.closed or value.getvalue()
    elif _is_cached_or_compiled(value):
        # The rest of its state changes as it is used.
        yield vars(value)["__wrapped__"]
    elif any(value is each for each in GLOBAL_GENERATORS):
        # Each job seeds it anew.
        return
    elif not isinstance(value, _WITHOUT_VALUE):
        yield from _take_instance_apart(value)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | pd.DataFrame | pd.Series) or sp.issparse(value)


def _is_cached_or_compiled(value: object) -> bool:
    """Whether it is a function under `functools.cache` or Numba."""
    own = getattr(value, "__dict__", ())
    return "__wrapped__" in own and ("py_func" in own or hasattr(type(value), "cache_info"))


def _take_class_apart(kind: type) -> Iterator[object]:
    yield kind.__qualname__
    if is_library(home := _home_of(kind)):
        yield _identify_library(home)
        # A library makes some classes from a user's function, and holds that as a static method.
        if "<locals>" not in kind.__qualname__ and home.get(kind.__name__) is kind:
            return
        if kind.__module__ == "builtins":
            return
    yield kind.__bases__, type(kind)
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
        yield (wrapped := vars(function).get("__wrapped__"))
        wraps_own = isinstance(wrapped, FunctionType) and not is_library(wrapped.__globals__)
        if wraps_own or "<locals>" in function.__qualname__:
            enclosed = function.__code__.co_freevars
            yield {k: v for k, v in find_dependencies(function).items() if k in enclosed}
        return
    yield function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
    mentioned, passed = list_names(function.__code__), list_passed_names(function.__code__)
    for name, value in sorted(find_dependencies(function).items()):
        yield name, _select_members(name, value, mentioned, passed)


def _select_members(name: str, value: object, mentioned: set[str], passed: set[str]) -> object:
    """Of a user's module, only the members that some code mentions, if it can reach no others."""
    if not isinstance(value, ModuleType) or is_library(members := vars(value)):
        return value
    used = sorted(mentioned & members.keys())
    is_passed = {name, value.__name__.rpartition(".")[2]} & passed
    if is_passed or not used or "__dict__" in mentioned:
        return value
    return {key: _select_members(key, members[key], mentioned - {key}, passed) for key in used}


def _take_module_apart(members: Mapping[str, object]) -> Iterator[object]:
    if is_library(members):
        yield _identify_library(members)
    else:
        yield {name: members[name] for name in sorted(members) if not name.startswith("__")}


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
    """What pickle would save of it, and of a user's object all its attributes."""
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
    yield make, arguments, _drop_cached(value, state), list(items or ()), list(pairs or ())
    if not is_library(_home_of(type(value))):
        # What a user's class keeps from pickle may still decide what it does.
        yield _drop_cached(value, object.__getstate__(value))


def _drop_cached(value: object, state: object) -> object:
    """A cached property is there or not, as the object was used."""
    if type(state) is not dict:
        return state
    return {
        name: part
        for name, part in state.items()
        if not isinstance(getattr(type(value), str(name), None), cached_property)
    }


def _home_of(kind: type) -> Mapping[str, object]:
    return getattr(sys.modules.get(kind.__module__), "__dict__", {})


def _identify_library(namespace: Mapping[str, object]) -> tuple[object, ...]:
    name = str(namespace["__name__"])
    package = vars(sys.modules.get(name.partition(".")[0], sys))
    folders = () if package["__name__"] in _RELEASED else tuple(package.get("__path__", ()))
    source = _digest_source(str(namespace.get("__file__"))), _digest_package(folders)
    return name, str(package.get("__version__")), source


@cache
def _digest_package(folders: tuple[str, ...]) -> bytes:
    """A user's own package may be installed, and installed anew under the same version."""
    files = (file for folder in folders for file in sorted(Path(folder).rglob("*.py")))
    return hashlib.sha256(b"".join(_digest_source(str(file)) for file in files)).digest()


@cache
def _digest_source(file: str) -> bytes:
    path = Path(file)
    is_source = path.suffix == ".py" and path.is_file()
    return hashlib.sha256(path.read_bytes()).digest() if is_source else b""
