"""The table of a study in LaTeX and in Markdown. A name stays text in both."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from svmkit.base.checks import check_whole_number
from svmkit.study.across.latex import escape_latex
from svmkit.study.across.statistics import rank_methods
from svmkit.study.display import escape_controls

FAILED = "failed"

_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|&$~]")


@dataclass(frozen=True)
class Style:
    """How a format writes a name, a best score, and the signs ± and -."""

    escape: Callable[[str], str]
    bold: str
    plus_minus: str = "±"
    minus: str = "-"


PLAIN = Style(str, "{}")
LATEX = Style(escape_latex, r"\textbf{{{}}}", r"$\pm$", "$-$")
MARKDOWN = Style(lambda name: _MARKDOWN_SPECIALS.sub(r"\\\g<0>", name), "**{}**")


def write_cells(
    scores: pd.DataFrame, spreads: pd.DataFrame | None, style: Style, digits: int
) -> list[list[str]]:
    """A header, a row for each data set with its best scores marked, and a row of mean ranks."""
    check_whole_number("digits", digits, 0)
    ranks = rank_methods(scores)

    def write_name(name: str) -> str:
        return style.escape(escape_controls(" ".join(name.split())))

    def write_score(dataset: str, method: str) -> str:
        if math.isnan(score := scores.at[dataset, method]):
            return FAILED
        text = f"{score:z.{digits}f}".replace("-", style.minus)
        if ranks.at[dataset, method] == ranks.loc[dataset].min():
            text = style.bold.format(text)
        if spreads is None:
            return text
        return f"{text} {style.plus_minus} {spreads.at[dataset, method]:.{digits}f}"

    return [
        ["Data set", *map(write_name, scores.columns)],
        *(
            [write_name(dataset), *(write_score(dataset, method) for method in scores.columns)]
            for dataset in scores.index
        ),
        ["Mean rank", *(f"{rank:.2f}" for rank in ranks.mean())],
    ]


def as_latex(cells: list[list[str]]) -> str:
    """A tabular that needs the package booktabs."""
    header, *body, footer = (" & ".join(row) + r" \\" for row in cells)
    columns = "l" + "r" * (len(cells[0]) - 1)
    lines = [r"\toprule", header, r"\midrule", *body, r"\midrule", footer, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}", ""])


def as_markdown(cells: list[list[str]]) -> str:
    header, *body = cells
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
