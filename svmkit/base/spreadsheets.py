"""Users' text in a CSV file, which must stay text when a spreadsheet opens it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from svmkit.base.wording import count_noun

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if not isinstance(value, str) or len(value) < 2 or _NUMBER.fullmatch(value):
        return value
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


@dataclass
class Apostrophes:
    """Applies `as_cell`, and counts the cells that it changes, so that the user can be told."""

    count: int = 0
    example: str = ""

    def add_to(self, texts: Iterable[str]) -> list[object]:
        cells = []
        for text in texts:
            cells.append(as_cell(text))
            if cells[-1] != text:
                self.count, self.example = self.count + 1, self.example or text
        return cells

    def describe(self) -> str:
        return (
            f"Put an apostrophe in front of {count_noun(self.count, 'cell')}, such as "
            f"{self.example[:40]!r}, that a spreadsheet would run as a formula."
        )
