"""Many fits in one picture: a comparison, studies side by side, and a regularization path."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import stack
from svmkit.base.types import EPS, TINY, Array
from svmkit.model import FittedModel
from svmkit.plots import canvas
from svmkit.plots.canvas import PLAIN, Entries, get_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

Level = TypeVar("Level")

_SCORES = {
    "accuracy": "training accuracy",
    "r2": "training R²",
    "cv_mean": "cv {} ± std",
    "test_score": "test {}",
}
# Each panel's columns of the frame: the whole fit's figure, and the solver's own.
_PANELS = {"seconds": ("time", "solver_time"), "gap": ("gap", "solver_gap")}
_MOST_NAMED = 7


class _Path(Protocol):
    """What is drawn of a `RegularizationPath`, which lies in a layer above the plots."""

    @property
    def param(self) -> str: ...
    @property
    def values(self) -> Sequence[object]: ...
    @property
    def models(self) -> Sequence[FittedModel]: ...
    @property
    def frame(self) -> DataFrame: ...


class _Study(Protocol):
    """What is drawn of a `Study`, which lies in a layer above the plots."""

    @property
    def scoring(self) -> str: ...
    def table(self, what: str | None = None) -> DataFrame: ...


def comparison(frame: DataFrame, ax: Axes | None = None, *, scoring: str = "score") -> Axes:
    """Draw a comparison: a line for each fit, with its scores, time and gap, or why it failed.

    The time and the gap have a panel each, which also shows the solver's own part.

    Args:
        frame: The table `result.frame` of what `compare` returned, or some of its rows.
        ax: The matplotlib axes whose place the three panels share. None makes a new figure.
        scoring: The name of the held-out score, for the legend.

    Returns:
        The axes of the scores.

    Raises:
        DataError: If the table is empty, or lacks a comparison's columns.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> result = svmkit.compare(X, y, formulations=[SoftMargin()], backends=["osqp"])
        >>> svmkit.plots.comparison(result.frame).get_xlabel()
        'score'
    """
    if missing := [name for name in ("formulation", "backend", "status") if name not in frame]:
        raise DataError(f"frame must be the .frame of a comparison, but it lacks {missing}.")
    n = len(frame)
    if not n:
        raise DataError("frame has no rows.")
    ax, rows = canvas.ensure_axes(ax, (11.0, 1.5 + 0.3 * n)), np.arange(n)

    def read_column(name: str) -> Array:
        column = frame.reindex(columns=[name])[name]
        return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))

    shown = [name for name in _SCORES if np.isfinite(read_column(name)).any()]
    entries: Entries = []
    for k, name in enumerate(shown):
        # Set apart, so that equal scores do not hide each other.
        height = rows + 0.22 * (k - (len(shown) - 1) / 2)
        spread = np.nan_to_num(read_column("cv_std")) if name == "cv_mean" else None
        marks = ax.errorbar(
            read_column(name), height, xerr=spread, fmt="osD"[k % 3], color=get_colour(k)
        )
        marks[0].set_markersize(5)
        entries.append((marks, _SCORES[name].format(scoring)))
    panels, formulations = canvas.divide_axes(ax, 3), [str(name) for name in frame["formulation"]]
    for panel, (label, columns) in zip(panels[1:], _PANELS.items(), strict=True):
        _draw_work(panel, label, *map(read_column, columns))
    if "residuals" in list(frame.get("rests_on", ())):
        panels[-1].set_xlabel("gap, or worst residual where there is no bound")
    groups = list(dict.fromkeys(formulations))
    for panel in panels:
        for row in (row for row, name in enumerate(formulations) if groups.index(name) % 2 == 0):
            panel.axhspan(row - 0.5, row + 0.5, color="#F1F1F1", lw=0, zorder=0)
        panel.tick_params(axis="y", length=0, labelleft=panel is ax)
        panel.grid(axis="x", color="#DDDDDD", lw=0.6)
    names = [f"{a} · {b}" for a, b in zip(formulations, frame["backend"], strict=True)]
    ax.set_yticks(rows, names, fontsize="small", **PLAIN)
    for row, status in enumerate(frame["status"]):
        if status not in ("optimal", "fitted"):
            place = ax.get_yaxis_transform()
            style = {"va": "center", "fontsize": "small", "color": get_colour(1), **PLAIN}
            ax.text(0.02, row, str(status), style, transform=place)
    ax.set(ylim=(n - 0.5, -0.5), xlabel="score")
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=5)
    if entries:
        canvas.add_legend(ax, entries, "above")
    return ax


def _draw_work(ax: Axes, label: str, whole: Array, own: Array) -> None:
    """On a logarithmic axis, where a gap of 0 is drawn at the size of rounding."""
    entries: Entries = []
    for values, name, face in ((whole, "whole fit", canvas.INK), (own, "solver alone", "none")):
        if np.isfinite(values).any():
            x, y = np.maximum(values, EPS), np.arange(len(values))
            (marks,) = ax.plot(x, y, "o", color=canvas.INK, markerfacecolor=face, markersize=5)
            entries.append((marks, name))
    ax.set_xlabel(label)
    if entries:
        ax.set_xscale("log")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
        low, high = np.log10(ax.get_xlim())
        ax.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
        canvas.add_legend(ax, entries, "above")


def studies(
    results: Mapping[Level, _Study],
    label: str = "label noise",
    *,
    what: str | None = None,
    ax: Axes | Sequence[Axes] | Array | None = None,
) -> list[Axes]:
    """Draw how the scores change from study to study: a panel a data set, and a curve a method.

    Args:
        results: A dict from each level, such as a rate of noise, to the study that was run at it.
        label: What the levels are.
        what: A table of numbers, as in `Study.table`. None is the first score.
        ax: The matplotlib axes, one for each data set. None makes a new figure.

    Returns:
        The axes.

    Raises:
        DataError: If there is no study, or they differ in their data sets, methods or first score.

    Examples:
        >>> import svmkit
        >>> results = {
        ...     rate: svmkit.compare_datasets(
        ...         ["overlapping"], ["soft-margin"], cv=2, corrupt=svmkit.label_noise(rate)
        ...     )
        ...     for rate in (0, 0.3)
        ... }
        >>> svmkit.plots.studies(results)[0].get_title()
        'overlapping'
    """
    if not (isinstance(results, Mapping) and results):
        raise DataError("results must be a dict from levels to studies, as in {0.1: study}.")
    if what in ("chosen", "tests"):
        raise DataError(f"The table {what!r} has no number for each data set and method to draw.")
    levels = list(results)
    if canvas.are_numbers(levels):
        levels = [levels[k] for k in np.argsort(np.array(levels))]
    tables = [results[level].table(what) for level in levels]
    first, names = tables[0], {what or study.scoring for study in results.values()}
    kinds = {(frozenset(table.index), frozenset(table.columns)) for table in tables}
    if len(kinds) > 1 or len(names) > 1:
        raise DataError("The studies must have the same data sets, methods and score.")
    panels, (name,) = canvas.ensure_panels(ax, len(first), (3.3, 2.6), "data set"), names
    for panel, dataset in zip(panels, first.index, strict=True):
        texts = [str(level) for level in levels]
        x = canvas.spread_along_x(panel, levels, texts)
        panel.set_xticks(x, texts, **PLAIN)
        entries: Entries = []
        for k, method in enumerate(first.columns):
            scores = [table.at[dataset, method] for table in tables]
            (line,) = panel.plot(x, scores, marker=canvas.get_marker(k), color=get_colour(k), ms=4)
            entries.append((line, method))
        canvas.name_axes(panel, label, name, dataset)
    if ax is None:
        canvas.add_legend(panels[0], entries, "figure")
    else:
        canvas.add_legend(panels[-1], entries)
    return panels


def path(path: _Path, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw how the weights, or one figure of the models, change with a parameter.

    Args:
        path: What `regularization_path` returned.
        column: A column of `path.frame`. None draws the weights, or `n_support` for models without
            a single w, as with a kernel or more than two classes.
        ax: The matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        DataError: If there is no such column.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> path = svmkit.regularization_path(SoftMargin(), X, y, values=[0.01, 0.1])
        >>> svmkit.plots.path(path, "margin").get_ylabel()
        'margin'
    """
    if column is None and not all(map(_has_one_w, path.models)):
        column = "n_support"
    if column is None:
        features, curves = _collect_weights(path.models)
    else:
        frame = path.frame
        check_choice("column", column, frame.columns)
        curves = frame[[column]].to_numpy(dtype=float)
    ax = canvas.ensure_axes(ax, (6.8, 4.2))
    x = canvas.spread_along_x(ax, path.values, [str(value) for value in path.values])
    x, curves = np.sort(x), curves[np.argsort(x)]
    canvas.name_axes(ax, path.param, column or "weight")
    if column is not None:
        ax.plot(x, curves, ".-", color=get_colour(0))
        return ax
    columns = path.models[0].schema.columns
    names = [columns[j] if columns else f"feature {j}" for j in features]
    # The weights that stay large for longest get the colours; the others form a backdrop.
    share = np.abs(curves) / np.maximum(np.abs(curves).max(axis=1, keepdims=True), TINY)
    ranked = np.argsort(-share.sum(axis=0), kind="stable")
    named, rest = ranked[:_MOST_NAMED], ranked[_MOST_NAMED:]
    others = ax.plot(x, curves[:, rest], color="#CCCCCC", lw=0.8) if len(rest) else []
    entries: Entries = [
        (ax.plot(x, curves[:, j], ".-", color=get_colour(k))[0], names[j])
        for k, j in enumerate(named)
    ]
    entries += [(line, f"{len(rest)} more") for line in others[:1]]
    canvas.add_legend(ax, entries, "beside")
    return ax


def _has_one_w(model: FittedModel) -> bool:
    return hasattr(model, "sparse_w") and model.sparse_w.shape[0] == 1


def _collect_weights(models: Sequence[FittedModel]) -> tuple[Array, Array]:
    """The features, without the empty columns of hashed rows, and each model's weights of them."""
    schema, weights = models[0].schema, stack([model.sparse_w for model in models])
    if schema.used is None:
        return np.arange(schema.n_features), weights.toarray()
    return schema.used.numbers, schema.used.narrow(weights).toarray()[:, :-1]
