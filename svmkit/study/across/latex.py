"""A name as LaTeX that prints it, with no package, under pdfLaTeX too."""

import re
import unicodedata
from itertools import groupby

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
