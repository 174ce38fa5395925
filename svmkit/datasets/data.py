"""What a reader returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from svmkit.base.types import Array, Matrix, Tabular, Targets
from svmkit.model.inputs.layout import Layout


class RoutineNote(str):
    """A note that is worth no warning: the caller asked for it, or hears of it in other words."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Data:
    """Features and labels as `read` returns them, with what is known of their columns and rows.

    Attributes:
        X: The features, of shape (n, d). Read with `impute`, it has NaN for each missing value,
            for `fit` or `compare` to fill.
        y: The labels, of shape (n,), or one for each row in `labelled`; None if there are none.
        layout: How the file's columns became the features. Pass it to `fit`, and the model takes
            tables with those columns.
        rows: The number of each row of X in the file, from 1.
        labelled: The positions in X of the rows that have a label, if only some do; else None.
        notes: Sentences on what was left out, and on what looks like a slip.
        weight: The row weights, of shape (n,), if the option `weight` named a column.
        side: The side data by name, from the option `side`.
        groups: A label for each row, if the option `groups` named a column.
        kept: The columns that the option `keep` named, as they were.
        order: The labels from lowest to highest, if the file has them as an ordered category.

    Examples:
        >>> import svmkit
        >>> data = svmkit.datasets.read("two_blobs")
        >>> data.X.shape, data.layout.features
        ((20, 2), ('x1', 'x2'))
    """

    X: Matrix
    y: Array | None
    layout: Layout
    rows: Array
    labelled: Array | None = None
    notes: tuple[str, ...] = ()
    weight: Array | None = None
    side: Mapping[str, Array] = field(default_factory=dict)
    kept: Mapping[str, Tabular] = field(default_factory=dict)
    order: Array | None = None
    groups: Array | None = None

    @property
    def targets(self) -> Targets | None:
        """y, as an ordered category if the file has it as one."""
        if self.order is None:
            return self.y
        import pandas as pd

        ordered: Targets = pd.Series(pd.Categorical(self.y, self.order, ordered=True))
        return ordered
