"""What the commands print. Users' text is never read as markup."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.text import Text

from svmkit.base.errors import SmallClassWarning, ZeroWeightsWarning
from svmkit.base.wording import count_noun
from svmkit.datasets.data import Data
from svmkit.fitting.flat_calibration import FlatCalibrationWarning
from svmkit.model.inputs.layout import Layout, TableLayout
from svmkit.model.inputs.serial_layout import SerialLayout
from svmkit.study.display import wrap_text

_COLOURS = {
    r" optimal | agree\b": "green",
    r" not separable ": "yellow",
    r" (not certified|unsupported|too large|failed|DISAGREE)\b": "red",
}
_UNLIMITED = 10_000
_MOST_CLASSES_SHOWN = 12
# A column of ids that was taken for the labels must not fill the memory.
_MOST_CLASSES_COUNTED = 100_000


def measure_width(stderr: bool = False, piped: int = _UNLIMITED) -> int:
    """A terminal's width. Piped, a message is not broken, so that it can be searched."""
    console = Console(stderr=stderr)
    return console.width if console.is_terminal else piped


def say(text: str, *, stderr: bool = False, style: str = "") -> None:
    """Print a message, wrapped for a terminal."""
    _print(wrap_text(text, measure_width(stderr), indent="  "), stderr, style, {})


def show(table: str, *, stderr: bool = False, plain: bool = False) -> None:
    """Print text that is already laid out. Unless `plain`, the words for a status get colours."""
    _print(table, stderr, "", {} if plain else _COLOURS)


def _print(text: str, stderr: bool, style: str, colours: dict[str, str]) -> None:
    console = Console(stderr=stderr)
    styled = Text(text.encode(console.encoding, "backslashreplace").decode(console.encoding), style)
    for pattern, colour in colours.items():
        styled.highlight_regex(pattern, colour)
    console.print(styled, soft_wrap=True)


class Census:
    """What was read, added up over runs of rows. `classes` says whether to count the labels."""

    def __init__(self, *, classes: bool) -> None:
        self.counts_classes, self.n, self.d = classes, 0, 0
        self.labels: Counter[str | float] = Counter()
        self.layout: Layout | None = None
        self.has_labels = self.has_more_labels = False
        self.notes: tuple[str, ...] = ()

    def add(self, data: Data) -> None:
        self.n, self.d = self.n + data.X.shape[0], max(self.d, data.X.shape[1])
        self.notes = data.notes
        if data.y is not None or self.layout is None:
            self.layout = data.layout
        if data.y is None:
            return
        self.has_labels = True
        if self.counts_classes:
            is_full = len(self.labels) > _MOST_CLASSES_COUNTED
            labels, counts = np.unique(data.y, return_counts=True)
            for label, count in zip(labels.tolist(), counts.tolist(), strict=True):
                if is_full and label not in self.labels:
                    self.has_more_labels = True
                else:
                    self.labels[label] += count

    def describe(self, source: str) -> str:
        """The rows, the features, the label column and the classes."""
        layout = self.layout
        if not self.has_labels:
            form = "no labels"
        elif isinstance(layout, TableLayout):
            form = f"label column {layout.label!r}"
        elif isinstance(layout, SerialLayout):
            form = "a kernel matrix with serial numbers"
        else:
            assert layout is not None
            form = f"svmlight with indices from {layout.index_base}"
        size = f"{count_noun(self.n, 'row')}, {count_noun(self.d, 'feature')}"
        lines = [f"Read {source}: {size}, {form}."]
        if isinstance(layout, TableLayout) and layout.categories:
            sizes = (f"{name!r} ({len(values)})" for name, values in layout.categories.items())
            lines.append(f"One-hot: {', '.join(sizes)}.")
        if self.labels:
            first = sorted(self.labels)[:_MOST_CLASSES_SHOWN]
            shown = ", ".join(f"{label!r:.60} ({self.labels[label]:,})" for label in first)
            rest = len(self.labels) - len(first)
            more = f" and {'over ' * self.has_more_labels}{rest:,} more" if rest else ""
            lines.append(f"Classes: {shown}{more}.")
        return "\n".join([*lines, *self.notes])


def describe(source: str, data: Data, *, classes: bool, stderr: bool = False) -> None:
    """Say what was read."""
    census = Census(classes=classes)
    census.add(data)
    say(census.describe(source), stderr=stderr)


@contextmanager
def saying_warnings() -> Iterator[None]:
    """Warnings as plain messages, without the place in the code that raised them."""
    with warnings.catch_warnings(record=True) as caught:
        for kind in (ZeroWeightsWarning, SmallClassWarning, FlatCalibrationWarning):
            warnings.simplefilter("always", kind)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        say(f"Warning: {message}", stderr=True, style="yellow")


def write_stdout(content: bytes) -> None:
    """UTF-8 whatever the locale, as in a file."""
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
