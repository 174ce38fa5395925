"""The scores of a grid: curves along one parameter, or a heat map of two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.types import Array
from svmkit.plots import canvas
from svmkit.plots.canvas import PLAIN, get_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

# Colours span the scores down to this quantile, so that hopeless cells do not flatten the rest.
_LOWEST_COLOURED = 0.25
# In points. The legend lies between the axes and the title.
_LEGEND_HEIGHT = 26


class _Tuning(Protocol):
    """What is drawn of a `Tuning`, which lies in a layer above the plots."""

    @property
    def frame(self) -> DataFrame: ...
    @property
    def parameters(self) -> Sequence[str]: ...
    @property
    def best_index(self) -> int: ...
    @property
    def scoring(self) -> str: ...


def tuning(result: _Tuning, *names: str, ax: Axes | None = None) -> Axes:
    """Draw the scores of a search: a curve for one parameter, and a heat map for two.

    Each point shows the best score over the parameters that are not drawn, and the title names
    those. A combination that failed is left blank.

    Args:
        result: What `tune` returned.
        *names: The one or two parameters to draw. By default they are those with the most values.
        ax: The matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        DataError: If a name is not in the grid, there are more than two, or the grid has none.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> result = svmkit.tune(SoftMargin(), X, y, grid={"C": [0.1, 1]}, cv=2)
        >>> svmkit.plots.tuning(result).get_xlabel()
        'C'
    """
    for name in names:
        check_choice("parameter", name, result.parameters)
    if len(names) > 2 or not result.parameters:
        raise DataError("A plot shows one or two parameters of the grid.")
    places = {name: _place(result.frame[name].tolist()) for name in result.parameters}
    if not names:
        varied = sorted(places, key=lambda name: -len(places[name][1]))[:2]
        names = tuple(n for n in places if n in varied and len(places[n][1]) > 1) or (varied[0],)
    ax = canvas.ensure_axes(ax, (6.8, 4.6))
    hidden = [name for name in places if name not in names and len(places[name][1]) > 1]
    if hidden:
        title = f"Each point is the best over {', '.join(hidden)}"
        ax.set_title(title, fontsize="medium", pad=_LEGEND_HEIGHT, **PLAIN)
    if len(names) == 1:
        _draw_curve(ax, result, *places[names[0]])
        canvas.name_axes(ax, names[0], f"cross-validated {result.scoring} ± std")
    else:
        _draw_map(ax, result, places[names[0]], places[names[1]])
        canvas.name_axes(ax, *names[:2])
    return ax


def _place(values: list[object]) -> tuple[Array, list[object]]:
    """Each value's position among the distinct ones, and those. Numbers come in their order."""
    distinct = list({repr(value): value for value in values}.values())
    if canvas.are_numbers(distinct):
        distinct = [distinct[k] for k in np.argsort(np.array(distinct, dtype=float))]
    positions = {repr(value): k for k, value in enumerate(distinct)}
    return np.array([positions[repr(value)] for value in values]), distinct


def _label(values: list[object]) -> list[str]:
    return [_format_number(value) if isinstance(value, float) else str(value) for value in values]


def _format_number(value: float) -> str:
    """NaN stands for a parameter that a cell does not have."""
    return "none" if np.isnan(value) else format(value, ".3g" if value < 100 else "g")


def _draw_curve(ax: Axes, result: _Tuning, position: Array, values: list[object]) -> None:
    ranked = result.frame.assign(position=position).sort_values("cv_mean", ascending=False)
    shown = ranked.drop_duplicates("position").sort_values("position")
    mean, spread = shown["cv_mean"].to_numpy(), shown["cv_std"].to_numpy()
    x = canvas.spread_along_x(ax, values, _label(values))
    ax.plot(x, mean, ".-", color=get_colour(0))
    ax.fill_between(x, mean - spread, mean + spread, color=get_colour(0), alpha=0.15, lw=0)
    best = position[result.best_index]
    _mark_best(ax, x[best], mean[best])


def _draw_map(
    ax: Axes, result: _Tuning, across: tuple[Array, list[object]], up: tuple[Array, list[object]]
) -> None:
    (column, xs), (row, ys) = across, up
    means = np.full((len(ys), len(xs)), np.nan)
    np.fmax.at(means, (row, column), result.frame["cv_mean"].to_numpy())
    lowest = np.nanquantile(means, _LOWEST_COLOURED, method="lower")
    image = ax.imshow(means, origin="lower", aspect="auto", vmin=lowest)
    bar = ax.figure.colorbar(image, ax=ax, extend="min")
    bar.set_label(f"cross-validated {result.scoring}", **PLAIN)
    ax.set_xticks(range(len(xs)), _label(xs), rotation=45, ha="right", **PLAIN)
    ax.set_yticks(range(len(ys)), _label(ys), **PLAIN)
    _mark_best(ax, column[result.best_index], row[result.best_index])


def _mark_best(ax: Axes, x: float, y: float) -> None:
    (star,) = ax.plot(x, y, "*", color=get_colour(1), markersize=14, markeredgecolor="white")
    canvas.add_legend(ax, [(star, "best")], "above")
