"""The geometry behind an answer: a problem's feasible region, and a proof of inseparability."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import ConvexHull

from svmkit.base.checks import as_floats
from svmkit.base.errors import DataError, NotSeparableError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.types import Array, Features, Targets
from svmkit.conic.problem import Problem
from svmkit.conic.solution import Solution, Status
from svmkit.data.given.features import column_names
from svmkit.data.given.labels import encode_labels
from svmkit.data.given.pairing import pair_targets
from svmkit.plots import canvas
from svmkit.plots.canvas import INK, Entries, get_colour
from svmkit.solvers.conic.solve import solve

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# Relative sizes below which a distance, or a row's weight in a proof, is a solver's rounding.
_NEGLIGIBLE_DISTANCE, _NEGLIGIBLE_WEIGHT = 1e-6, 1e-9


def problem(
    problem: Problem,
    solution: Solution | None = None,
    *,
    limits: Sequence[Sequence[float]] | Array | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a problem in two variables: its objective's contours, feasible region and optimum.

    Args:
        problem: The problem.
        solution: Its solution. With None, it is solved here.
        limits: The view, as ((left, right), (bottom, top)). None chooses one around the optimum.
        ax: The matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        DataError: If there are not two variables, or the limits are not two increasing pairs.

    Examples:
        >>> import svmkit
        >>> problem = svmkit.Problem.qp(None, [-1, -2], G=[[1, 1]], h=[1], lb=0)
        >>> svmkit.plots.problem(problem).get_title()
        'LP: optimal, objective -2'
    """
    if problem.n_variables != 2:
        raise DataError(f"Only two variables can be drawn; the problem has {problem.n_variables}.")
    solution = solve(problem) if solution is None else solution
    x = solution.x if solution.status == Status.OPTIMAL else None
    limits = _choose_limits(problem, x) if limits is None else as_floats("limits", limits)
    if limits.shape != (2, 2) or not (limits[:, 0] < limits[:, 1]).all():
        raise DataError("limits must be ((left, right), (bottom, top)), each pair increasing.")
    ax = canvas.ensure_axes(ax, (6.8, 4.5))
    u, v, nodes = canvas.make_mesh(limits)
    value = (nodes * (0.5 * nodes @ as_dense(problem.P) + problem.q)).sum(axis=1) + problem.constant
    value = (problem.sign * value).reshape(u.shape)
    entries: Entries = []
    if np.ptp(value):
        ax.clabel(ax.contour(u, v, value, 10, colors="#888888", linewidths=0.7), fontsize="x-small")
        entries.append((canvas.make_handle(color="#888888", lw=0.7), "objective"))

    def trace(heights: Array, level: float, label: str, color: str, lw: float) -> None:
        if heights.min() < level < heights.max():
            ax.contour(
                u, v, heights.reshape(u.shape), [level], colors=color, linewidths=lw, linestyles="-"
            )
            if label not in [name for _, name in entries]:
                entries.append((canvas.make_handle(color=color, lw=lw), label))

    if len(rooms := _measure_rooms(problem, nodes)):
        room = rooms.min(axis=0).reshape(u.shape)
        if room.max() > 0:
            ax.contourf(u, v, room, [0.0, room.max()], colors=[get_colour(0)], alpha=0.2)
            label = "inequalities hold" if problem.n_equalities else "feasible"
            entries.append((canvas.make_handle(color=get_colour(0), alpha=0.2, lw=8), label))
        for each in rooms:
            trace(each, 0.0, "constraint", color=get_colour(0), lw=1.2)
    A, b = problem.equalities()
    for row, side in zip(as_dense(A), b, strict=True):
        trace(nodes @ row, side, "equality", color=get_colour(2), lw=2.0)
    title = f"{problem.kind}: {solution.status}"
    if x is not None:
        trace(value, problem.objective(x), "optimal value", color=get_colour(1), lw=1.4)
        entries.append((_draw_star(ax, x), f"optimum ({x[0]:.4g}, {x[1]:.4g})"))
        title += f", objective {problem.objective(x):.6g}"
    first, last = problem.variables[0].name, problem.variables[-1].name
    names = (f"{first}₁", f"{first}₂") if first == last else (first, last)
    canvas.name_axes(ax, *names, title)
    ax.set(xlim=limits[0], ylim=limits[1])
    canvas.add_legend(ax, entries, "beside")
    return ax


def _measure_rooms(problem: Problem, nodes: Array) -> Array:
    """For each inequality, bound and cone, a value at each node that is ≥ 0 where it holds."""
    rooms = []
    for G, h in (problem.inequalities(), problem.bound_rows()):
        for row, side in zip(as_dense(G), h, strict=True):
            if side < np.inf and (row.any() or side < 0):
                rooms.append((side - nodes @ row) / (np.linalg.norm(row) or 1.0))
    for batch in problem.cone_batches:
        own = batch.rows.ravel()
        slack = problem.b[own] - nodes @ as_dense(problem.A[own]).T
        room = batch.cone.measure_room(slack.reshape(-1, batch.cone.size))
        rooms.extend(room.reshape(len(nodes), batch.count).T)
    return np.array(rooms)


def _choose_limits(problem: Problem, x: Array | None) -> Array:
    """A square that holds the optimum, the free minimum and the nearest constraints."""
    centre = np.zeros(2) if x is None else x
    free = np.linalg.lstsq(as_dense(problem.P), -problem.q)[0]
    distances = np.abs(_measure_rooms(problem, centre[None])).ravel()
    size = np.abs(centre).max()
    nearest = np.sort(distances[distances > _NEGLIGIBLE_DISTANCE * (1 + size)])[:3]
    radius = 1.5 * (max([np.abs(free - centre).max(), *nearest]) or 1.0)
    radius = radius if radius > _NEGLIGIBLE_DISTANCE * size else size
    return np.column_stack([centre - radius, centre + radius])


def not_separable(
    error: NotSeparableError, X: Features, y: Targets, *, ax: Axes | None = None
) -> Axes:
    """Draw why two classes cannot be separated: one point is a weighted mean of either class.

    Rows are ringed by their weight in that mean. More than two features are projected on the two
    main directions of those rows, which keeps every weighted mean.

    Args:
        error: The error that the fit raised.
        X: The rows of that fit, of shape (n, d).
        y: Their labels, of shape (n,).
        ax: The matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        DataError: If the error has no `point`, as with a kernel, or X has another shape.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import HardMargin
        >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
        >>> try:
        ...     svmkit.fit(HardMargin(), X, y)
        ... except svmkit.NotSeparableError as error:
        ...     print(svmkit.plots.not_separable(error, X, y).get_title())
        Not separable: the convex hulls meet
    """
    if error.point is None or error.weights is None:
        raise DataError(
            "This error has no point to draw: it comes from a kernel fit, or it is the "
            "constraints that prevent separation."
        )
    points, weights = canvas.as_points(X), error.weights
    if points.shape != (len(weights), len(error.point)):
        raise DataError(f"X has shape {points.shape}, so it is not the data of this error.")
    labels, _ = pair_targets("classification", X, len(points), y)
    classes, codes = encode_labels(labels)
    used, d = weights > _NEGLIGIBLE_WEIGHT * weights.max(), points.shape[1]
    names, common = column_names(X) or ("x₁", "x₂"), error.point
    if d != 2:
        # With one feature there is no second direction, and the padding keeps that axis at 0.
        directions = np.linalg.svd(points[used] - common, full_matrices=False)[2][:2]
        basis = np.eye(1, 2) if d == 1 else directions.T
        points, common = points @ basis, common @ basis
        names = (names[0], "") if d == 1 else ("first direction", "second direction")
    ax = canvas.ensure_axes(ax)
    entries: Entries = []
    for k, label in enumerate(classes):
        own = codes == k
        entries.append((canvas.draw_points(ax, points[own], k, len(points)), label))
        if (own & used).any():
            ax.fill(*_find_hull(points[own]).T, color=get_colour(k), alpha=0.13, lw=1.0)
        for row in points[own & used]:
            ax.plot(*np.array([row, common]).T, color=get_colour(k), lw=1.2, zorder=4)
    size = 2 * canvas.size_marker(len(points)) + 300 * weights[used]
    u, v = points[used].T
    ax.scatter(u, v, s=size, facecolors="none", edgecolors=INK, lw=0.8, zorder=4)
    entries.append(
        (canvas.make_handle(marker="o", ms=9, mfc="none", mec=INK, ls=""), "rows of the proof")
    )
    entries.append((_draw_star(ax, common), "point in both hulls"))
    canvas.name_axes(ax, names[0], names[1], "Not separable: the convex hulls meet")
    canvas.add_legend(ax, entries)
    return ax


def _draw_star(ax: Axes, point: Array) -> Artist:
    return ax.plot(*point, marker="*", ms=17, mfc="#F0E442", mec=INK, ls="", zorder=5)[0]


def _find_hull(points: Array) -> Array:
    if len(points) < 3:
        return points
    # Joggled, so that points on one line have a hull too.
    unit = (points - points.mean(axis=0)) / np.where(np.ptp(points, 0) > 0, np.ptp(points, 0), 1)
    return points[ConvexHull(unit, qhull_options="QJ").vertices] if unit.any() else points[:1]
