"""Many fits in one picture: a comparison, and a regularization path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import stack
from svmkit.base.types import TINY, Array
from svmkit.model import FittedModel
from svmkit.plots import canvas
from svmkit.plots.canvas import PLAIN, Entries, get_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_SCORES = {
    "accuracy": "training accuracy",
    "r2": "training R²",
    "cv_mean": "cross-validation ± std",
    "test_score": "test",
}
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


def comparison(frame: DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a comparison: a line for each fit, with its scores, time and gap, or why it failed.

    Args:
        frame: The table `result.frame` of what `compare` returned, or some of its rows.
        ax: The matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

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
    ax, rows = canvas.ensure_axes(ax, (9.0, 1.3 + 0.34 * n)), np.arange(n)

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
        entries.append((marks, _SCORES[name]))
    formulations = [str(name) for name in frame["formulation"]]
    groups = list(dict.fromkeys(formulations))
    for row, name in enumerate(formulations):
        if groups.index(name) % 2 == 0:
            ax.axhspan(row - 0.5, row + 0.5, color="#F1F1F1", lw=0, zorder=0)
    names = [f"{a} · {b}" for a, b in zip(formulations, frame["backend"], strict=True)]
    ax.set_yticks(rows, names, fontsize="small", **PLAIN)
    outcomes = zip(frame["status"], read_column("time"), read_column("gap"), strict=True)
    for row, (status, time, gap) in enumerate(outcomes):
        solved = status in ("optimal", "fitted")
        figures = f"{time:.3f} s" + (f", gap {gap:.0e}" if np.isfinite(gap) else "")
        ax.annotate(
            figures if solved else str(status),
            (1.015, row),
            xycoords=("axes fraction", "data"),
            va="center",
            fontsize="small",
            color=canvas.INK if solved else get_colour(1),
            **PLAIN,
        )
    ax.set(ylim=(n - 0.5, -0.5), xlabel="score")
    ax.tick_params(axis="y", length=0)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.grid(axis="x", color="#DDDDDD", lw=0.6)
    if entries:
        canvas.add_legend(ax, entries, "above")
    return ax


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
    names = path.models[0].schema.columns or [f"feature {j}" for j in features]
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
