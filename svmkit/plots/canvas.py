"""What all plots share: axes, colours, rows as points, and text that is never read as TeX."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from numbers import Real
from types import ModuleType
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict, cast

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Features
from svmkit.data.dask.collections import is_distributed
from svmkit.data.given.features import as_features, check_finite, column_names

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.container import Container

Entries: TypeAlias = "list[tuple[Artist | Container, object]]"
"""A legend's artists, each with its label."""


class _TextStyle(TypedDict):
    parse_math: bool
    usetex: bool


# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F")
INK = "#222222"
PLAIN = _TextStyle(parse_math=False, usetex=False)
_MARKERS = "os^Dv"
_MESH_NODES = 300
_MOST_LEGEND_COLUMNS = 5
# Values that span a greater factor than this are drawn on a logarithmic axis.
_WIDEST_LINEAR_SPAN = 20


def import_extra(module: str, need: str) -> ModuleType:
    """Imported on first use, so that `help(svmkit)` works without the extra."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(need, name=error.name) from error


def _import_pyplot() -> ModuleType:
    return import_extra("matplotlib.pyplot", "Plots need matplotlib: pip install matplotlib")


def make_shades() -> Colormap:
    """The colour map from the first class through white to the second."""
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("decision", ["#8FC1DD", "white", "#EDB88F"])


def get_colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def get_marker(k: int) -> str:
    return _MARKERS[k % len(_MARKERS)]


def ensure_axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.5)) -> Axes:
    if ax is None:
        _, ax = _import_pyplot().subplots(figsize=size, layout="constrained")
    return ax


def ensure_panels(
    ax: Axes | Sequence[Axes] | Array | None,
    count: int,
    size: tuple[float, float] = (4.0, 3.7),
    noun: str = "model",
) -> list[Axes]:
    """`count` axes: the caller's, or a new figure with up to three of this size in a row."""
    if ax is not None:
        given = list(np.asarray(ax).flat)
        if len(given) != count:
            raise DataError(f"ax must hold {count} axes, one for each {noun}, not {len(given)}.")
        return given
    rows = math.ceil(count / 3)
    columns = math.ceil(count / rows)
    figure = _import_pyplot().figure(
        figsize=(size[0] * columns, size[1] * rows), layout="constrained"
    )
    return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def divide_axes(ax: Axes, count: int) -> list[Axes]:
    """`ax` and further axes with its y axis, side by side in the place that it had."""
    figure, (left, bottom, right, top) = ax.figure, ax.get_position().extents
    place = ax.get_subplotspec()
    if place is None:
        place = figure.add_gridspec(left=left, bottom=bottom, right=right, top=top)[0]
    grid = place.subgridspec(1, count)
    ax.set_subplotspec(grid[0])
    return [ax, *(figure.add_subplot(grid[k], sharey=ax) for k in range(1, count))]


def add_legend(
    ax: Axes, entries: Entries, place: Literal["inside", "beside", "above", "figure"] = "inside"
) -> None:
    # Labels are set afterwards: matplotlib drops one with a leading "_".
    artists, labels = [artist for artist, _ in entries], ["label"] * len(entries)
    draw = partial(ax.legend, artists, labels, fontsize="small", framealpha=0.9)
    if place == "beside":
        box = draw(loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False)
    elif place == "above":
        box = draw(loc="lower center", bbox_to_anchor=(0.5, 1.0), frameon=False, ncols=2)
    elif place == "figure":
        columns = min(len(entries), _MOST_LEGEND_COLUMNS)
        handles = cast("list[Artist]", artists)
        box = ax.figure.legend(handles, labels, loc="outside upper center", ncols=columns)
    else:
        box = draw(loc="best")
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=str(label), **PLAIN)


def name_axes(ax: Axes, x: str, y: str, title: str | None = None) -> None:
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    if title is not None:
        ax.set_title(title, fontsize="medium", **PLAIN)


def are_numbers(values: Sequence[object]) -> bool:
    return all(isinstance(v, Real) and not isinstance(v, bool) and v == v for v in values)


def spread_along_x(ax: Axes, values: Sequence[object], labels: Sequence[str]) -> Array:
    """Set up the axis for a parameter's values, and return their places on it."""
    if not are_numbers(values):
        ax.set_xticks(range(len(values)), labels, **PLAIN)
        return np.arange(len(values), dtype=float)
    x = np.array(values, dtype=float)
    ax.set_xscale("log" if 0 < _WIDEST_LINEAR_SPAN * x.min() < x.max() else "linear")
    return x


def require_in_memory(X: Features) -> Features:
    if is_distributed(X):
        raise DataError("A plot needs its rows in memory. Call .compute() on a sample of them.")
    return X


def as_points(X: Features) -> Array:
    matrix = as_features(require_in_memory(X))
    check_finite(matrix, column_names(X))
    return as_dense(matrix).astype(np.float64)


def draw_points(ax: Axes, points: Array, k: int, n: int) -> Artist:
    return ax.scatter(
        points[:, 0],
        points[:, 1],
        s=size_marker(n),
        color=get_colour(k),
        marker=get_marker(k),
        lw=0,
        zorder=3,
    )


def size_marker(n: int) -> float:
    """The area at which n markers do not bury each other."""
    return float(np.clip(250 / np.sqrt(n), 3, 30))


def find_limits(points: Array, pad: float = 0.1) -> Array:
    """(low, high) for each column, with room around the points."""
    low, high = points.min(axis=0), points.max(axis=0)
    room = np.where(high > low, pad * (high - low), np.maximum(1.0, 1e-6 * np.abs(low)))
    return np.column_stack([low - room, high + room])


def make_mesh(limits: Array) -> tuple[Array, Array, Array]:
    """The two coordinates of a mesh over the view, and its nodes as rows."""
    u, v = np.meshgrid(*(np.linspace(low, high, _MESH_NODES) for low, high in limits))
    return u, v, np.column_stack([u.ravel(), v.ravel()])


def make_handle(**style: object) -> Artist:
    """A line that exists only for the legend."""
    handle: Artist = _import_pyplot().Line2D([], [], **style)
    return handle
