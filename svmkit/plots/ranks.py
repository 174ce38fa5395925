"""The critical-difference diagram."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from svmkit.plots import canvas
from svmkit.plots.canvas import INK, PLAIN, get_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame, Series


def critical_difference(
    ranks: Series,
    pvalues: DataFrame | None = None,
    *,
    alpha: float = 0.05,
    control: str | None = None,
    note: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw methods by their mean rank, with a bar across those that are not shown to differ.

    The result of `compare_datasets` draws this for itself, with `plot`.

    Args:
        ranks: Each method's mean rank, indexed by its name. The best possible is 1.
        pvalues: The p-value of each pair, with the names as index and columns. With None there are
            no bars.
        alpha: A bar joins methods of which no two differ at p < alpha.
        control: The one method that was tested against each other. There are then no bars, and a
            method that differs from it has a star.
        note: A text to write below.
        ax: The matplotlib axes to draw on. None makes a new figure.

    Returns:
        The axes.

    Raises:
        ModuleNotFoundError: If scikit-posthocs is not installed.

    Examples:
        >>> import svmkit
        >>> import pandas as pd
        >>> ranks = pd.Series({"rbf": 1.2, "linear": 1.8})
        >>> svmkit.plots.critical_difference(ranks).get_title()
        'mean rank'
    """
    import pandas as pd

    ax = canvas.ensure_axes(ax, (7.5, 1.5 + 0.25 * len(ranks)))
    need = "This diagram needs scikit-posthocs: pip install scikit-posthocs"
    posthocs = canvas.import_extra("scikit_posthocs", need)

    # It reads a p-value of exactly alpha in its own way, so it is given the verdicts.
    are_joined = np.eye(len(ranks))
    if pvalues is not None and control is not None:
        note = f"* differs from {control} at p < {alpha:g}. {note}"
        differs = pvalues.loc[control, ranks.index] < alpha
        ranks = ranks.rename(lambda name: f"{name} *" if differs[name] else name)
    elif pvalues is not None:
        note = f"A bar joins methods that are not shown to differ at p < {alpha:g}. {note}"
        are_joined = (pvalues.loc[ranks.index, ranks.index] >= alpha).to_numpy(dtype=float)
    margin = 0.03 * len(ranks)
    posthocs.critical_difference_diagram(
        ranks,
        pd.DataFrame(are_joined, ranks.index, ranks.index),
        ax=ax,
        label_fmt_left="{label} ({rank:.2f}) ",
        label_fmt_right=" ({rank:.2f}) {label}",
        label_props=dict(PLAIN),
        elbow_props={"color": INK, "linewidth": 0.9},
        crossbar_props={"color": get_colour(1), "linewidth": 3.5, "marker": "o", "markersize": 4},
        text_h_margin=margin,
    )
    ax.set_xticks(range(1, len(ranks) + 1))
    ax.set_xlim(1 - margin, len(ranks) + margin)
    ax.set_title("mean rank", fontsize="medium")
    ax.set_xlabel(textwrap.fill(note, 70), fontsize="small", **PLAIN)
    return ax
