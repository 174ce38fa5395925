"""Tables and paragraphs, set as plain text or as HTML. Nothing is ever cut short."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from itertools import pairwise, zip_longest
from numbers import Real

from rich.cells import cell_len

# In a table that is too wide, a name with a word above this share of the width has its own line.
_NAME_SHARE = 1 / 3


@dataclass(frozen=True)
class Table:
    """`align` has "<" for each column of text, and ">" for each of figures.

    A row of one cell is a heading for those below it. The first `labels` columns say what a row is
    about. `best` has the row and column of each figure to set in bold, where a format can.
    """

    title: str
    header: list[str]
    align: str
    rows: list[list[str]]
    labels: int = 1
    best: frozenset[tuple[int, int]] = frozenset()
    has_footer: bool = False


Section = Table | str


class Reported(ABC):
    """A result that shows as its report, when it is printed and in a notebook."""

    def to_text(self, width: int = 80) -> str:
        """The report that printing shows, laid out for lines of `width` characters."""
        return as_text(self._report(), width)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return as_html(self._report())

    @abstractmethod
    def _report(self) -> list[Section]: ...


def format_number(value: float | None, form: str) -> str:
    """Blank for one that is missing."""
    if not isinstance(value, Real) or value != value:
        return ""
    return "0" if value == 0 and form.endswith("e") else format(value, form)


def format_values(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={format_value(value)}" for name, value in values.items())


def format_value(value: object) -> str:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return f"{value:.6g}" if is_number else " ".join(str(value).split())


def escape_controls(text: str) -> str:
    """The text with its control characters spelt out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def wrap_text(text: str, width: int, indent: str = "") -> str:
    """Lines broken at spaces only, so that options and file names can be copied."""
    return "\n".join(
        textwrap.fill(
            line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
        for line in escape_controls(text).splitlines()
    )


def as_text(sections: list[Section], width: int) -> str:
    return "\n\n".join(
        wrap_text(section, width) if isinstance(section, str) else _format_as_text(section, width)
        for section in sections
    )


def _format_as_text(table: Table, width: int) -> str:
    """A table that is too wide is wrapped at its spaces, and then continued below itself."""
    header, *rows = [list(map(escape_controls, row)) for row in (table.header, *table.rows)]
    indent = " " * any(len(row) == 1 for row in rows)
    columns = list(zip(header, *(row for row in rows if len(row) > 1), strict=True))
    room = width - len(indent)
    full = [max(map(_measure, column)) for column in columns]
    least = [_find_least_size(*pair) for pair in zip(columns, table.align, strict=True)]
    if sum(full) + len(full) - 1 > room and table.align[0] == "<":
        names = ["", *(name for name in columns[0] if _measure_words(name) <= _NAME_SHARE * width)]
        full[0], least[0] = max(map(_measure, names)), max(map(_measure_words, names))
    unbroken = [min(_find_least_size(column, ">"), full[j]) for j, column in enumerate(columns)]
    blocks = []
    for shown in _split_columns(least, table.labels, room):
        sizes, gap = _fit_columns(
            [full[j] for j in shown], [(unbroken[j], least[j]) for j in shown], room
        )
        sides, lines = [table.align[j] for j in shown], []
        for row in (header, *rows):
            if len(row) == 1:
                lines.append(wrap_text(row[0], width, indent=2 * indent))
                continue
            cells = [row[j] for j in shown]
            if sides[0] == "<" and _measure_words(cells[0]) > sizes[0]:
                lines.append(indent + wrap_text(cells[0], room, indent=indent + " "))
                cells[0] = ""
            lines += [indent + line for line in _set_row(cells, sizes, sides, gap, row is header)]
        blocks.append("\n".join(line.rstrip() for line in lines))
    title = wrap_text(table.title, width) + "\n" if table.title else ""
    return title + "\n\n".join(blocks)


def _measure(text: str) -> int:
    return max(map(cell_len, text.split("\n")))


def _measure_words(text: str) -> int:
    return max(map(_measure, text.split(" ")))


def _find_least_size(column: tuple[str, ...], side: str) -> int:
    """Text and titles may be broken at their spaces, but no figure is."""
    title, *cells = column
    return max([_measure_words(title), *map(_measure_words if side == "<" else _measure, cells)])


def _split_columns(least: list[int], labels: int, room: int) -> list[list[int]]:
    """The columns of as few blocks as fit, of like length. Each block repeats the labels."""
    rest = list(range(labels, len(least)))
    blocks = [list(range(len(least)))]
    for count in range(2, len(rest) + 1):
        if all(sum(least[j] + 1 for j in block) - 1 <= room for block in blocks):
            break
        cuts = [-(-k * len(rest) // count) for k in range(count + 1)]
        blocks = [[*range(labels), *rest[start:end]] for start, end in pairwise(cuts)]
    return blocks


def _fit_columns(
    full: list[int], floors: list[tuple[int, int]], room: int
) -> tuple[list[int], int]:
    """Their sizes, and the gap between them. The column that can spare the most gives way.

    A column has two floors: with only its title broken, which comes first, and with its text too.
    """
    sizes, gaps = list(full), len(full) - 1
    if sum(sizes) + 2 * gaps <= room:
        return sizes, 2
    for floor in zip(*floors, strict=True):
        while sum(sizes) + gaps > room:
            spare, j = max((size - floor[j], j) for j, size in enumerate(sizes))
            if spare <= 0:
                break
            sizes[j] -= 1
    return sizes, 1


def _set_row(
    cells: list[str], sizes: list[int], sides: list[str], gap: int, is_header: bool
) -> Iterator[str]:
    wrapped = [_wrap_cell(cell, size) for cell, size in zip(cells, sizes, strict=True)]
    if is_header:
        # Each title ends just above its column.
        height = max(map(len, wrapped))
        wrapped = [[""] * (height - len(lines)) + lines for lines in wrapped]
    for line in zip_longest(*wrapped, fillvalue=""):
        pads = (" " * (size - cell_len(text)) for text, size in zip(line, sizes, strict=True))
        yield (" " * gap).join(
            text + pad if side == "<" else pad + text
            for text, pad, side in zip(line, pads, sides, strict=True)
        )


def _wrap_cell(text: str, size: int) -> list[str]:
    """Not by textwrap, which takes a wide letter for one column."""
    lines = []
    for paragraph in text.split("\n"):
        first, *others = paragraph.split(" ")
        lines.append(first)
        for word in others:
            if cell_len(f"{lines[-1]} {word}") <= size:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
    return lines


def as_html(sections: list[Section]) -> str:
    parts = (
        f"<p>{escape(section)}</p>" if isinstance(section, str) else _format_as_html(section)
        for section in sections
    )
    # These classes keep MathJax from reading a name with dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _format_as_html(table: Table) -> str:
    def format_row(tag: str, row: list[str]) -> str:
        if len(row) == 1:
            span = f'colspan="{len(table.header)}" style="text-align:left"'
            return f"<tr><th {span}>{escape(row[0])}</th></tr>"
        sides = ("left" if side == "<" else "right" for side in table.align)
        cells = (
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(row, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    title = f"<p>{escape(table.title)}</p>" if table.title else ""
    body = "".join(format_row("td", row) for row in table.rows)
    head = format_row("th", table.header)
    return f"{title}<table><thead>{head}</thead><tbody>{body}</tbody></table>"
