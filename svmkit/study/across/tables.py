"""The table of a study in LaTeX and in Markdown. A name stays text in both."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from svmkit.base.checks import check_whole_number
from svmkit.study.across.statistics import rank_methods
from svmkit.study.display import escape_controls

FAILED = "failed"

_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|&$~]")
_IN_TEXT = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After the \\ that ends a row, [ and * would be read as its arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)
# The names of methods have Greek letters and these signs, on which pdfLaTeX stops.
_IN_MATH = {
    "ε": r"\varepsilon", "ϵ": r"\epsilon", "φ": r"\varphi", "ϕ": r"\phi", "ϑ": r"\vartheta",
    "ς": r"\varsigma", "λ": r"\lambda", "Λ": r"\Lambda", "ο": "o", "ℓ": r"\ell",
    "∞": r"\infty", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∼": r"\sim",
    "−": "-", "∓": r"\mp", "⋅": r"\cdot", "∗": r"\ast", "∘": r"\circ", "√": r"\surd", "′": "'",
    "∑": r"\Sigma", "∏": r"\Pi", "∆": r"\Delta", "∇": r"\nabla", "∂": r"\partial", "∈": r"\in",
    "⊕": r"\oplus", "⊗": r"\otimes", "⊤": r"\top", "‖": r"\|", "↔": r"\leftrightarrow",
}  # fmt: skip
# TeX has no command for a Greek capital that looks like a Latin one.
_LATIN_TWINS = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
_GREEK_LETTER = re.compile(r"GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)")
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
# TeX would print two of these as one dash or quotation mark.
_DOUBLED = re.compile(r"([-',])(?=\1)")


def escape_latex(name: str) -> str:
    """Other scripts, such as Cyrillic, are left for the document's fonts."""
    parts = []
    for command, run in groupby(unicodedata.normalize("NFC", name), _find_script):
        text = "".join(run)
        plain = unicodedata.normalize("NFKC", text) if command else text
        escaped = _DOUBLED.sub(r"\1{}", "".join(map(_escape_character, plain)))
        parts.append(f"{command}{{{escaped}}}" if command else escaped)
    return "".join(parts)


def _find_script(character: str) -> str:
    """The command that lowers or raises a character such as ₁ or ², or "" for any other."""
    return _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")


def _escape_character(character: str) -> str:
    if character in _IN_MATH:
        return f"${_IN_MATH[character]}$"
    if character in _LATIN_TWINS:
        return _LATIN_TWINS[character]
    if "Α" <= character <= "ω" and (
        greek := _GREEK_LETTER.fullmatch(unicodedata.name(character, ""))
    ):
        return f"$\\{greek[2].lower() if greek[1] == 'SMALL' else greek[2].title()}$"
    return _IN_TEXT.get(character, character)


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
