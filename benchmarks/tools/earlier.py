"""A checkout of an earlier svmkit, imported beside the running one so that it can be a peer."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from unittest.mock import patch


@contextmanager
def importing_from(checkout: str) -> Iterator[ModuleType]:
    """The checkout's svmkit. It has the name while the block runs, since it imports as it goes."""
    current, earlier = _remove_svmkit(), _get_modules(checkout)
    sys.modules.update(earlier)
    try:
        with patch.object(sys, "path", [checkout, *sys.path]):
            yield import_module("svmkit")
    finally:
        earlier.update(_remove_svmkit())
        sys.modules.update(current)


@cache
def _get_modules(checkout: str) -> dict[str, ModuleType]:
    """Kept between fits, so that only the warm-up pays for importing."""
    return {}


def _remove_svmkit() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == "svmkit"]
    return {name: sys.modules.pop(name) for name in names}
