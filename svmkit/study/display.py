"""Tables and paragraphs, set as plain text by rich or as HTML. Nothing is ever cut short."""

import io
import textwrap
from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import dataclass
from html import escape
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text


@dataclass(frozen=True)
class Table:
    """`align` has "<" or ">" for each column. A row of one cell is a heading for those below it."""

    title: str
    header: list[str]
    align: str
    rows: list[list[str]]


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
    """Only the last column is wrapped, at its spaces. If that is not enough, the table is wider."""
    header, *rows = [list(map(escape_controls, row)) for row in (table.header, *table.rows)]
    columns = list(zip(header, *(row for row in rows if len(row) > 1), strict=True))
    sizes = [
        max(cell_len(line) for cell in column for line in cell.split("\n")) for column in columns
    ]
    indent = int(any(len(row) == 1 for row in rows))
    gap = 2 if indent + sum(sizes) + 2 * (len(sizes) - 1) <= width else 1
    start = indent + sum(size + gap for size in sizes[:-1])
    longest_word = max(cell_len(word) for cell in columns[-1] for word in cell.split(" "))
    sizes[-1] = max(min(sizes[-1], width - start), longest_word)

    # rich has no cell that spans columns, so each heading has a grid of its own below it.
    grid = RichTable.grid(padding=(0, gap, 0, 0))
    for size, side in zip(sizes, table.align, strict=True):
        grid.add_column(width=size, justify="left" if side == "<" else "right")
    console = Console(
        file=io.StringIO(), width=start + sizes[-1] + gap, color_system=None, force_jupyter=False
    )
    with console.capture() as captured:
        for is_heading, group in groupby([header, *rows], lambda row: len(row) == 1):
            if is_heading:
                console.print(*(Text(row[0]) for row in group), sep="\n", soft_wrap=True)
                continue
            part = deepcopy(grid)
            for row in group:
                part.add_row(*map(Text, row))
            console.print(Padding.indent(part, indent))
    title = [wrap_text(table.title, width)] if table.title else []
    return "\n".join([*title, *map(str.rstrip, captured.get().splitlines())])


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
