"""Shuffles in a Dask graph: the steps behind a sort, a merge, a groupby or `set_index`.

Dask promises no order among the rows that a shuffle brings together. This file alone knows how
Dask names and writes such tasks, for which it has no public interface.
"""

import re
from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeAlias
from uuid import uuid4

from svmkit.base.types import Tabular

Key: TypeAlias = str | tuple[str | int, ...]
DaskObject: TypeAlias = Any
"""A collection, a `Delayed`, a graph or a task. Dask's own types are not complete."""
Graph: TypeAlias = Mapping[Key, DaskObject]

_SHUFFLE_OUTPUT = re.compile(r"((disk|simple|task|p2p)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]+")
_DISK_INPUT, _DISK_OUTPUT = "shuffle-partition-", "diskshuffle-"
_SOURCE_COLUMN = "__svmkit_source__"


def find_shuffles(graph: DaskObject) -> set[Key]:
    """Their keys in a `HighLevelGraph`. A frame's tasks are spelt out, so no layer is expanded."""
    layers = (layer for layer in graph.layers.values() if layer.is_materialized())
    return {key for layer in layers for key in layer if _is_shuffle(layer, key)}


def make_repeatable(graph: Graph) -> dict[Key, DaskObject]:
    """The graph, with shuffles that give the same order in every run.

    Only the shuffle on disk needs a change: it appends each input's rows whenever that input
    happens to be ready. The others keep the order of their inputs.
    """
    from dask._task_spec import convert_legacy_graph

    tasks = dict(graph)
    for key, task in graph.items():
        if _name(key).startswith(_DISK_INPUT):
            write, rows, *arguments = task
            tasks[key] = (write, (_with_source, rows, key[1]), *arguments)
        elif _name(key).startswith(_DISK_OUTPUT) and isinstance(task, tuple):
            tasks[key] = (_sort_by_source, task)
    return dict(convert_legacy_graph(tasks))


def last_shuffles(graph: Graph, keys: Iterable[Key], shuffles: Set[Key]) -> frozenset[Key]:
    """Those of `shuffles` that lead to these keys with no other in between."""
    return frozenset(_find_needed(graph, keys, shuffles) & shuffles)


def count_sources(graph: Graph, keys: Iterable[Key]) -> int:
    """The number of pieces in which the data behind these keys is read."""
    needed = _find_needed(graph, keys, frozenset())
    return sum(not (graph[key].dependencies - {key}) & needed for key in needed)


def mirror_tasks(
    graph: Graph, keys: list[Key], shuffles: Set[Key]
) -> tuple[dict[Key, DaskObject], list[Key]]:
    """Tasks that give these keys' values had `shuffles` reversed their rows, and their keys.

    If the values are the same, the data fixes the order, as after a sort without ties.
    """
    from dask._task_spec import Task, TaskRef

    name, found = f"mirrored-{uuid4().hex}", _find_needed(graph, keys, shuffles)
    # Sources are shared, and not read again.
    renamed = {key: (name, k) for k, key in enumerate(found) if graph[key].dependencies - {key}}
    tasks: dict[Key, DaskObject] = {
        new: Task(new, _reverse, TaskRef(key))
        if key in shuffles
        else graph[key].substitute(renamed, key=new)
        for key, new in renamed.items()
    }
    return tasks, [renamed.get(key, key) for key in keys]


def _find_needed(graph: Graph, keys: Iterable[Key], stops: Set[Key]) -> set[Key]:
    """The keys and all that they need, back to the nearest of `stops`."""
    found, waiting = set(), list(keys)
    while waiting:
        key = waiting.pop()
        # The graph has no task for a partition that is persisted on a cluster.
        if key in graph and key not in found:
            found.add(key)
            waiting.extend(() if key in stops else graph[key].dependencies)
    return found


def _name(key: Key) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _is_shuffle(layer: Graph, key: Key) -> bool:
    if _SHUFFLE_OUTPUT.fullmatch(_name(key)):
        return not _is_persisted(layer, key)
    task = layer[key]
    # Unless it is told to sort, a groupby lists its groups in an order that depends on the cuts.
    options = task[-1] if "-tree-" in _name(key) and isinstance(task, tuple) else None
    return isinstance(options, dict) and "levels" in options and not options.get("sort")


def _is_persisted(layer: Graph, key: Key) -> bool:
    """A persisted partition keeps the name of the task that made it, and so do aliases of it."""
    from dask._task_spec import Alias
    from dask.core import istask

    task = layer.get(key)
    if isinstance(task, Alias):
        return task.target == key or _is_persisted(layer, task.target)
    # A tuple is a task, or the key of one.
    return not (isinstance(task, tuple) or istask(task))


def _with_source(rows: Tabular, number: int) -> Tabular:
    return rows.assign(**{_SOURCE_COLUMN: number})


def _sort_by_source(rows: Tabular) -> Tabular:
    if _SOURCE_COLUMN not in rows.columns:
        return rows
    order = rows[_SOURCE_COLUMN].to_numpy().argsort(kind="stable")
    return rows.drop(columns=_SOURCE_COLUMN).iloc[order]


def _reverse(rows: Tabular) -> Tabular:
    return rows.iloc[::-1]
