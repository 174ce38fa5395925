"""What a command says of the data that it has read."""

from collections import Counter

import numpy as np

from svmkit.base.errors import Message
from svmkit.base.wording import count_noun
from svmkit.cli.output import say
from svmkit.datasets.data import Data
from svmkit.model.inputs.layout import Layout, TableLayout
from svmkit.model.inputs.loaded_rows import SerialLayout

_MOST_CLASSES_SHOWN = 12
# A column of ids that was taken for the labels must not fill the memory.
_MOST_CLASSES_COUNTED = 100_000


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
        self.notes = tuple(Message(note).for_command_line() for note in data.notes)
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
        elif source.lower().endswith(".mat"):
            form = "a sparse matrix"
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


def report_reading(source: str, data: Data, *, classes: bool, stderr: bool = False) -> None:
    census = Census(classes=classes)
    census.add(data)
    say(census.describe(source), stderr=stderr)
