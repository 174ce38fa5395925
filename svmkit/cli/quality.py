"""How well predictions match the labels, from sums over runs of rows."""

import math
from collections import Counter

import numpy as np

from svmkit.base.types import Array, Matrix
from svmkit.base.wording import quote_all
from svmkit.data.given.labels import class_positions, label_list
from svmkit.model.predictor import Predictor
from svmkit.model.scores import Tally, combine_tallies, tally_rows
from svmkit.study.display import Table

# A matrix of more classes is wider than any screen. Each class still gets its precision and recall.
_MOST_MATRIX_CLASSES = 60
# Labels that the model does not have are counted together beyond this many.
_MOST_STRAY_LABELS, _OTHER = 20, "(other)"


class Confusion:
    """How often each label got each prediction."""

    def __init__(self, classes: Array, is_one_class: bool) -> None:
        self.classes, self.is_one_class = classes, is_one_class
        self.counts = np.zeros((len(classes), len(classes)), dtype=np.int64)
        self.strays: dict[object, Array] = {}

    def add(self, predicted: Array, y: Array) -> None:
        classes, guess = self.classes, class_positions(self.classes, predicted)
        # A file has only text for a label of any other type.
        if y.dtype.kind == "U" or classes.dtype.kind not in "biuf":
            truth = class_positions(classes.astype(str), y.astype(str))
        else:
            truth = class_positions(classes, y)
        np.add.at(self.counts, (truth[truth >= 0], guess[truth >= 0]), 1)
        pairs = zip(y[truth < 0].tolist(), guess[truth < 0].tolist(), strict=True)
        for (label, k), count in sorted(Counter(pairs).items()):
            key = label if label in self.strays or len(self.strays) < _MOST_STRAY_LABELS else _OTHER
            self.strays.setdefault(key, np.zeros(len(classes), dtype=np.int64))[k] += count

    def summarise(self) -> str | None:
        """None where the labels say nothing about the model."""
        right, n = np.trace(self.counts), self._matrix.sum()
        if not n or (self.strays and self.is_one_class):
            return None
        line = f"Accuracy {right / n:.3%} ({right}/{n})"
        return f"{line}; the model has no class {quote_all(self.strays)}" if self.strays else line

    def tabulate(self) -> Table | None:
        matrix, names = self._matrix, [f"{label!s:.40}" for label in label_list(self.classes)]
        shown = len(names) if len(names) <= _MOST_MATRIX_CLASSES else 0
        rows, predictions = [], matrix.sum(axis=0)
        for k, name in enumerate([*names, *(f"{label!s:.40}" for label in self.strays)]):
            right, guessed = (matrix[k, k], predictions[k]) if k < len(names) else (0, 0)
            total = matrix[k].sum()
            counts = [f"{count:,}" for count in (*matrix[k, :shown], total)]
            rows.append([name, *counts, _format_share(right, guessed), _format_share(right, total)])
        header = ["label", *names[:shown], "total", "precision", "recall"]
        title = "Confusion matrix: a row for each true label, and a column for each prediction"
        return Table(title if shown else "", header, "<" + ">" * (shown + 3), rows)

    @property
    def _matrix(self) -> Array:
        return np.vstack([self.counts, *self.strays.values()])


class RegressionErrors:
    """The errors of a regression."""

    def __init__(self) -> None:
        self.tallies: list[Tally] = []
        self.absolute = 0.0

    def add(self, predicted: Array, y: Array) -> None:
        if y.dtype.kind != "U":
            self.tallies.append(tally_rows(None, predicted, y.astype(np.float64), np.ones(len(y))))
            self.absolute += np.abs(y - predicted).sum()

    def summarise(self) -> str | None:
        if not (tallies := self.tallies):
            return None
        n = sum(tally.rows for tally in tallies)
        rmse = math.sqrt(sum(tally.error for tally in tallies) / n)
        errors = f"RMSE {rmse:.6g}, MAE {self.absolute / n:.6g}"
        # R² is undefined where the targets do not vary.
        if not any(tally.scatter or tally.mean != tallies[0].mean for tally in tallies):
            return errors
        return f"R2 {combine_tallies(tallies, regression=True):.4f}, {errors}"

    def tabulate(self) -> Table | None:
        return None


def start_tally(model: Predictor) -> Confusion | RegressionErrors:
    if model.classes is None:
        return RegressionErrors()
    return Confusion(model.classes, model.task == "one-class")


def describe_quality(model: Predictor, X: Matrix, y: Array) -> str | None:
    """One line on how well the model predicts these rows; None if the labels cannot show that."""
    tally = start_tally(model)
    tally.add(np.asarray(model.widened(X.shape[1]).predict(X)), y)
    return tally.summarise()


def _format_share(part: int, whole: int) -> str:
    return f"{part / whole:.3f}" if whole else "-"
