"""The figures. matplotlib is optional, so it is imported only to draw."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_STYLE: dict[Any, Any] = {
    # A user's name with dollar signs in it is not a formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
_COLOURS = ("#111111", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c564b")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^vDPX*"
_FASTER, _SLOWER = _COLOURS[1:3]


class Spread(NamedTuple):
    """A line of the overview: a peer's times over svmkit's, the `middle` one, and its wording."""

    title: str
    ratios: Sequence[float]
    middle: float
    verdict: str


def draw_spreads(spreads: Sequence[Spread]) -> bytes:
    """A PNG of the width of a page."""
    import matplotlib as mpl
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, NullLocator

    def colour(ratio: float) -> str:
        return _FASTER if ratio >= 1 else _SLOWER

    png, lines = BytesIO(), range(len(spreads))
    # Each side of 1 has room for its heading, even if no case falls there.
    ends = [0.1, 10.0, *(ratio for spread in spreads for ratio in spread.ratios)]
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(8.5, 1.0 + 0.3 * len(spreads)), layout="constrained")
        ax = figure.subplots()
        for line, (_, ratios, middle, _) in enumerate(spreads):
            colours = list(map(colour, ratios))
            ax.scatter(ratios, [line] * len(ratios), 22, colours, alpha=0.45, lw=0, zorder=3)
            ax.plot(middle, line, "D", color=colour(middle), mec="white", ms=8, zorder=4)
        ax.axvline(1, color=_COLOURS[0], lw=1.2)
        ax.set(xscale="log", xlim=(min(ends) / 1.5, max(ends) * 1.5), ylim=(len(lines) - 0.4, -0.6))
        ax.set_xlabel("the quickest peer's time over svmkit's")
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_yticks(lines, [spread.title for spread in spreads])
        verdicts = ax.secondary_yaxis("right")
        verdicts.set_yticks(lines, [spread.verdict for spread in spreads])
        for axes, side in ((ax, "left"), (verdicts, "right")):
            axes.spines[side].set_visible(False)
            axes.tick_params(axis="y", length=0)
        top = {"transform": ax.get_xaxis_transform(), "va": "bottom"}
        ax.text(1, 1, "svmkit is slower  ", top, ha="right", color=_SLOWER)
        ax.text(1, 1, "  svmkit is faster", top, ha="left", color=_FASTER)
        figure.savefig(png, format="png", dpi=150)
    return png.getvalue()


def draw_performance_profiles(panels: Mapping[str, pd.DataFrame], tools: Sequence[str]) -> bytes:
    """Each panel's frame is problems by tools, of times over the best time."""
    from matplotlib.ticker import PercentFormatter

    svg = BytesIO()
    with _drawing_panels(svg, 1, len(panels), tools, markers=False) as axes:
        for ax, (title, ratios) in zip(axes, panels.items(), strict=True):
            values = ratios.to_numpy()
            right = 1.5 * values[np.isfinite(values)].max(initial=7.0)
            for tool in ratios.columns:
                steps = np.unique(np.r_[1.0, ratios[tool][ratios[tool] < right], right])
                within = [(ratios[tool] <= step).mean() for step in steps]
                ax.step(
                    steps, within, where="post", **_choose_style(tools.index(tool), markers=False)
                )
            ax.set(xscale="log", xlim=(1, right), ylim=(-0.02, 1.04), title=title)
            ax.set_xlabel("time over the best time")
            _set_plain_ticks(ax.xaxis)
            ax.yaxis.set_major_formatter(PercentFormatter(1.0))
        axes[0].set_ylabel("problems passed")
    return svg.getvalue()


def draw_scaling_curves(frames: Mapping[str, pd.DataFrame], tools: Sequence[str]) -> bytes:
    """One column of panels for each axis, whose frame has that axis's name as a column."""
    svg = BytesIO()
    with _drawing_panels(svg, 2, len(frames), tools, markers=True) as axes:
        panels = iter(axes)
        for column, unit, label in (
            ("seconds", 1.0, "seconds"),
            ("extra_bytes", 1e6, "extra memory, MB"),
        ):
            for (axis, frame), ax in zip(frames.items(), panels, strict=False):
                for tool, own in frame[frame[column] > 0].groupby("tool"):
                    ax.plot(
                        own[axis],
                        own[column] / unit,
                        **_choose_style(tools.index(tool), markers=True),
                    )
                ax.set(xlabel=axis, ylabel=label)
                if ax.lines:
                    ax.set(xscale="log", yscale="log", xticks=sorted(set(frame[axis])))
                    ax.set_xticks([], minor=True)
                    _set_plain_ticks(ax.xaxis)
                    _set_plain_ticks(ax.yaxis)
    return svg.getvalue()


@contextmanager
def _drawing_panels(
    svg: BytesIO, rows: int, columns: int, tools: Sequence[str], *, markers: bool
) -> Iterator[list[Any]]:
    import matplotlib as mpl
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(10.5, 0.5 + 3.0 * rows), layout="constrained")
        yield list(figure.subplots(rows, columns, squeeze=False).flat)
        handles = [Line2D([], [], **_choose_style(k, markers=markers)) for k in range(len(tools))]
        figure.legend(handles, tools, loc="outside lower center", ncols=8, frameon=False)
        figure.savefig(svg, format="svg")


def _choose_style(k: int, *, markers: bool) -> dict[str, Any]:
    return {
        "color": _COLOURS[k % len(_COLOURS)],
        "linestyle": _DASHES[(k + k // len(_COLOURS)) % len(_DASHES)],
        "marker": _MARKERS[k % len(_MARKERS)] if markers else "",
        "markersize": 4,
    }


def _set_plain_ticks(axis: Any) -> None:
    """The default labels of a log axis are formulas, which are switched off."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    low, high = axis.get_view_interval()
    few = FuncFormatter(lambda value, _: f"{value:,.10g}" if f"{value:e}"[0] in "25" else "")
    axis.set_minor_formatter(few if high < 100 * low and axis.axis_name == "y" else NullFormatter())
