"""Dask collections, recognised without importing Dask."""

from collections.abc import Callable
from typing import Any

from svmkit.core.types import Array


def is_distributed(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def map_rows(function: Callable[[Any], Array], X: Any) -> Array:
    raise NotImplementedError
