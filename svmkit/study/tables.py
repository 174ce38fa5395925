"""Tables in LaTeX, Markdown and CSV. A name stays text in each."""

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby

import pandas as pd

from svmkit.base.atomic import FilePath, open_atomically
from svmkit.base.spreadsheets import as_cell
from svmkit.study.display import Table, escape_controls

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
_EXPONENT = re.compile(r"([\d.]+)e(?:\+|(-))0*(\d+)")
_MINUS = re.compile(r"^-(?=[\d$])")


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


def write_latex(table: Table, path: FilePath | None) -> str:
    """A tabular that needs the package booktabs. It is also written to `path`, if there is one."""
    cells = _write_cells(table, escape_latex, _set_latex_figure, r"\textbf{{{}}}")
    header, *body = (" & ".join(row) + r" \\" for row in cells)
    if table.has_footer:
        body.insert(-1, r"\midrule")
    columns = table.align.replace("<", "l").replace(">", "r")
    lines = [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return _save(
        "\n".join([rf"\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}", ""]), path
    )


def write_markdown(table: Table, path: FilePath | None) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", text)

    header, *body = _write_cells(table, escape, escape, "**{}**")
    rule = [":--" if side == "<" else "--:" for side in table.align]
    return _save("".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body)), path)


def write_csv(frame: pd.DataFrame, path: FilePath | None) -> str:
    """The columns with all their digits, and with no text that a spreadsheet would run."""
    rows = [list(map(as_cell, row)) for row in (frame.columns, *frame.astype(object).to_numpy())]
    # Under this line ending a carriage return in a name is quoted too.
    text = pd.DataFrame(rows, dtype=object).to_csv(header=False, index=False, lineterminator="\r\n")
    return _save(text, path)


def _set_latex_figure(text: str) -> str:
    text = _EXPONENT.sub(r"$\1 \\times 10^{\2\3}$", text.replace("%", r"\%"))
    return _MINUS.sub("$-$", text).replace("±", r"$\pm$")


def _write_cells(
    table: Table, escape: Callable[[str], str], set_figure: Callable[[str], str], bold: str
) -> list[list[str]]:
    """The header and the rows. Of a best figure, only the part before its spread is bold."""

    def write_text(text: str) -> str:
        return escape(escape_controls(" ".join(text.split())))

    def write_cell(i: int, j: int, cell: str) -> str:
        if table.align[j] == "<":
            return write_text(cell)
        if (i, j) not in table.best:
            return set_figure(cell)
        figure, space, spread = cell.partition(" ")
        return bold.format(set_figure(figure)) + space + set_figure(spread)

    rows = ([write_cell(i, *cell) for cell in enumerate(row)] for i, row in enumerate(table.rows))
    return [list(map(write_text, table.header)), *rows]


def _save(text: str, path: FilePath | None) -> str:
    if path is not None:
        with open_atomically(path) as stream:
            stream.write(text.encode())
    return text
