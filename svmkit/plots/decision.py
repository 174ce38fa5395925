"""A model's decision function over its data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict, TypeVar

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Features, Targets
from svmkit.data.dask.collections import count_rows
from svmkit.data.given.labels import class_positions, label_list
from svmkit.data.given.pairing import pair_targets
from svmkit.model import FittedModel, Model
from svmkit.plots import canvas
from svmkit.plots.canvas import INK, Entries, get_colour
from svmkit.risk.formulation import Composed
from svmkit.risk.objective import Parts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Title = TypeVar("Title")


class _LineStyle(TypedDict):
    color: str
    lw: float
    ls: str


_BOUNDARY = _LineStyle(color=INK, lw=1.6, ls="-")
_EDGE = _LineStyle(color=INK, lw=0.9, ls="--")


def boundary(
    model: FittedModel,
    X: Features,
    y: Targets | None = None,
    *,
    support: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model of two features over its data: the boundary, margin and support vectors.

    The scores are shaded. More than two classes are drawn as regions, and a regression on one
    feature as its curve. A margin or support that the model does not know is left out.

    Args:
        model: The fitted model.
        X: The training rows, of shape (n, 2), or (n, 1) for regression.
        y: Their labels or targets, of shape (n,). A one-class model needs none.
        support: Whether to ring the support vectors. For other rows than the training rows, pass
            False.
        ax: The matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        DataError: If the model has another number of features, or X or y does not suit it.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> svmkit.plots.boundary(svmkit.fit(SoftMargin(), X, y), X, y).get_title()
        'SoftMargin(C=1.0)'
    """
    regression, d = model.task == "regression", model.schema.n_features
    if d != (1 if regression else 2):
        raise DataError(
            f"boundary draws two features, or one for regression, but the model has {d}. "
            "Use plots.margins."
        )
    # Drawn in the caller's units, which are those that `decision_function` takes.
    unscaled = replace(model.schema, scaling=None)
    points = as_dense(unscaled.prepare(canvas.require_in_memory(X))).astype(np.float64)
    n = len(points)
    targets = _encode_targets(model, X, y, n)
    rings = _find_support(model, n) if support else None
    names = model.schema.columns or ("x₁", "x₂")[:d]
    ax = canvas.ensure_axes(ax)
    entries: Entries
    if regression:
        points, names = np.column_stack([points, targets]), (*names, "y")
        entries = [(canvas.draw_points(ax, points, 0, n), "rows"), *_draw_curve(ax, model, points)]
    elif model.task == "one-class":
        entries = [(canvas.draw_points(ax, points, 1, n), "rows"), *_shade(ax, model, points)]
    else:
        assert model.classes is not None
        background = _draw_regions if len(model.classes) > 2 else _shade
        entries = [
            (canvas.draw_points(ax, points[targets == k], k, n), label)
            for k, label in enumerate(model.classes)
        ]
        entries += background(ax, model, points)
    if rings is not None:
        # Hundreds of rings at full strength would hide the boundary.
        alpha = float(np.clip(50 / max(len(rings), 1), 0.2, 1.0))
        u, v = points[rings].T
        size = 4 * canvas.size_marker(n)
        drawn = ax.scatter(
            u, v, size, facecolors="none", edgecolors=INK, lw=0.7, alpha=alpha, zorder=4
        )
        entries.append((drawn, "support vectors"))
    limits = canvas.find_limits(points)
    ax.set(xlim=limits[0], ylim=limits[1])
    canvas.name_axes(ax, names[0], names[1], repr(model.formulation))
    canvas.add_legend(ax, entries)
    return ax


def margins(
    model: FittedModel,
    X: Features,
    y: Targets | None = None,
    *,
    bins: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram of y f(x) for each class, which is negative where a row is misclassified.

    It suits any number of features. With more than two classes it shows the true class's lead over
    the next best, for regression the errors y - f(x), and for one class the scores.

    Args:
        model: The fitted model.
        X: Any rows, of shape (n, d).
        y: Their labels or targets, of shape (n,). A one-class model needs none.
        bins: The number of bars.
        ax: The matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        DataError: If X or y does not suit the model.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> svmkit.plots.margins(svmkit.fit(SoftMargin(), X, y), X, y).get_xlabel()
        'margin y f(x)'
    """
    scores = model.decision_function(canvas.require_in_memory(X))
    targets, edges = _encode_targets(model, X, y, len(scores)), []
    if model.task == "regression":
        groups, name, edges = {"rows": targets - scores}, "residual y − f(x)", _find_tube(model)
    elif model.task == "one-class":
        groups, name = {"rows": scores}, "decision value f(x)"
    else:
        assert model.classes is not None
        own = targets[:, None] == np.arange(len(model.classes))
        if scores.ndim == 2:
            values = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
            name = "lead of the true class's score"
        else:
            values, name = np.where(own[:, 1], scores, -scores), "margin y f(x)"
            edges = _find_slab(model)[1:]
        groups = {label: values[own[:, k]] for k, label in enumerate(model.classes)}
    ax = canvas.ensure_axes(ax, (6.0, 4.0))
    cuts = np.histogram_bin_edges(np.concatenate([*groups.values(), [0.0], edges]), bins)
    entries: Entries = []
    for k, (label, values) in enumerate(groups.items()):
        counts, _ = np.histogram(values, cuts)
        bars = ax.stairs(
            counts, cuts, fill=True, fc=(get_colour(k), 0.35), ec=get_colour(k), lw=1.2
        )
        entries.append((bars, label))
    regression = model.task == "regression"
    entries.append((ax.axvline(0.0, **_BOUNDARY), "fit" if regression else "boundary"))
    lines = [ax.axvline(edge, **_EDGE) for edge in edges]
    entries += [(edge, "tube" if regression else "edge of the slab") for edge in lines[:1]]
    canvas.name_axes(ax, name, "rows", repr(model.formulation))
    canvas.add_legend(ax, entries)
    return ax


def side_by_side(
    models: Iterable[FittedModel] | Mapping[Title, FittedModel],
    X: Features,
    y: Targets | None = None,
    *,
    support: bool = True,
    ax: Axes | Sequence[Axes] | Array | None = None,
) -> list[Axes]:
    """Draw a panel for each model: its `boundary` if that can be drawn, else its `margins`.

    Args:
        models: Models that were fitted on X, or a dict from titles to such models.
        X: As in `boundary`.
        y: As in `boundary`.
        support: As in `boundary`.
        ax: One matplotlib axes for each model. None makes a new figure.

    Returns:
        The axes of the panels.

    Raises:
        DataError: If there is no model, `ax` has another length, or X or y does not suit a model.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> models = {f"C = {C}": svmkit.fit(SoftMargin(C), X, y) for C in (0.01, 1)}
        >>> [ax.get_title() for ax in svmkit.plots.side_by_side(models, X, y)]
        ['C = 0.01', 'C = 1']
    """
    titled: list[tuple[object, FittedModel]]
    if isinstance(models, Mapping):
        titled = list(models.items())
    else:
        titled = [(model.formulation, model) for model in models]
    if not titled:
        raise DataError("models is empty.")
    panels, previous = canvas.ensure_panels(ax, len(titled)), None
    for panel, (title, model) in zip(panels, titled, strict=True):
        if model.schema.n_features == (1 if model.task == "regression" else 2):
            boundary(model, X, y, support=support, ax=panel)
        else:
            margins(model, X, y, ax=panel)
        panel.set_title(str(title), fontsize="medium", **canvas.PLAIN)
        # A legend is worth its room only where it says something new.
        legend = panel.get_legend()
        assert legend is not None
        labels = [text.get_text() for text in legend.get_texts()]
        if labels == previous:
            legend.remove()
        previous = labels
    return panels


def _encode_targets(model: FittedModel, X: Features, y: Targets | None, n: int) -> Array:
    """For classification, each row's position among the model's classes."""
    targets, _ = pair_targets(model.task, X, n, y)
    if model.task != "classification" or model.classes is None:
        return targets
    positions = class_positions(model.classes, targets)
    if unknown := label_list(targets[positions < 0][:1]):
        raise DataError(f"y holds {unknown[0]!r}, but the classes are {label_list(model.classes)}.")
    return positions


def _find_support(model: FittedModel, n: int) -> Array | None:
    rows = model.parts[0].rows
    support, is_support = model.support, rows.spread(rows.is_support)
    if support is None or is_support is None:
        return None
    if (n_training := count_rows(is_support)) != n:
        raise DataError(
            f"The support vectors are among the {n_training} training rows, but X has {n} "
            "rows. Pass support=False to draw other data."
        )
    return np.asarray(support)


def _get_parts(model: FittedModel) -> Parts | None:
    return model.formulation.parts(np.ones(2)) if isinstance(model.formulation, Composed) else None


def _find_slab(model: FittedModel) -> list[float]:
    """f at the slab's two edges: ±1, unless the formulation bounds ‖w‖ and widens the slab."""
    if model.margin is None or model.margin == np.inf:
        return []
    parts = _get_parts(model)
    if parts and parts.margin.encloses:
        return []
    radius = parts.penalty.radius if parts and parts.margin.sets_unit else np.inf
    level = float(model.margin * radius) if radius < np.inf else 1.0
    return [-level, level]


def _find_tube(model: FittedModel) -> list[float]:
    """The residuals at which a regression loss has a kink."""
    if isinstance(model, Model) and "epsilon" in model.named_values:
        return [side * float(model.named_values["epsilon"]) for side in (-1, 1)]
    parts = _get_parts(model)
    return sorted(ramp.sign * ramp.offset for ramp in parts.loss.ramps()) if parts else []


def _shade(ax: Axes, model: FittedModel, points: Array) -> Entries:
    # Contours of a grid, not a line solved for x₂, so vertical boundaries and kernels need no case.
    u, v, nodes = canvas.make_mesh(canvas.find_limits(points))
    f = model.decision_function(nodes).reshape(u.shape)
    low, high = min(f.min(), 0.0), max(f.max(), 0.0)
    shade = np.where(f > 0, f / (high or 1.0), f / (-low or 1.0))
    ax.contourf(u, v, shade, np.linspace(-1, 1, 17), cmap=canvas.make_shades())
    slab = _find_slab(model) if model.task == "classification" else []
    entries: Entries = []
    for label, levels, style in (("boundary", [0.0], _BOUNDARY), ("slab", slab, _EDGE)):
        if visible := [level for level in levels if f.min() < level < f.max()]:
            ax.contour(u, v, f, visible, colors=INK, linewidths=style["lw"], linestyles=style["ls"])
            entries.append((canvas.make_handle(**style), label))
    return entries


def _draw_regions(ax: Axes, model: FittedModel, points: Array) -> Entries:
    u, v, nodes = canvas.make_mesh(canvas.find_limits(points))
    winner = model.decision_function(nodes).argmax(axis=1).reshape(u.shape)
    for k in np.unique(winner):
        inside = (winner == k).astype(float)
        ax.contourf(u, v, inside, [0.5, 1.5], colors=[get_colour(k)], alpha=0.15)
        if not inside.all():
            ax.contour(u, v, inside, [0.5], colors=INK, linewidths=1.0)
    return [(canvas.make_handle(color=INK, lw=1.0), "boundary")]


def _draw_curve(ax: Axes, model: FittedModel, points: Array) -> Entries:
    low, high = canvas.find_limits(points)[0]
    x = np.linspace(low, high, 400)
    f = model.predict(x[:, None])
    tube = [ax.plot(x, f + edge, **_EDGE)[0] for edge in _find_tube(model)]
    return [(ax.plot(x, f, **_BOUNDARY)[0], "fit"), *((edge, "tube") for edge in tube[:1])]
