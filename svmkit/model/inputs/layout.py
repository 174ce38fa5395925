"""How a data file's contents became features, kept so that the next file is read alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple, get_args

import numpy as np

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.memory import require_memory
from svmkit.base.parallel.threads import thread_map
from svmkit.base.types import Array
from svmkit.base.wording import quote_all
from svmkit.data.given.features import row_blocks
from svmkit.model.inputs.spelling import find_codes, spell_category
from svmkit.model.inputs.values import Factors

GAP_CATEGORY = ""
"""The category of a row that has none. No cell that holds anything is spelt so."""
Unknown = Literal["error", "ignore"]
"""What to do with a category that the training data did not have."""
_TREATMENTS = get_args(Unknown)


@dataclass(frozen=True)
class SvmlightLayout:
    """`index_base` is the index, 0 or 1, that the file gives to the first of `n_features`."""

    index_base: int
    n_features: int

    @property
    def indicators(self) -> tuple[int, ...]:
        """As for a table. The file does not say which features are one-hot."""
        return ()


class Encoded(NamedTuple):
    """`unknown` has, for each column with a new category, the rows of X that hold one."""

    X: Array
    unknown: dict[str, Array]


@dataclass(frozen=True)
class TableLayout:
    """Of the table's `columns`, `inputs` became features and `label` became y.

    An input in `categories` became one 0/1 feature for each of its values. Without a header,
    the names are made up, and another table is matched by position. The columns
    `training_only` held weights, groups or side data, and the values `missing` marked a gap.
    """

    columns: tuple[str, ...]
    inputs: tuple[str, ...]
    label: str | None = None
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    has_header: bool = True
    text_labels: bool = False
    training_only: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the encoded columns, such as "mass" and "island=Dream"."""
        names: list[str] = []
        for name in self.inputs:
            values = self.categories.get(name)
            if values is None:
                names.append(name)
            else:
                names += [f"{name}={value or '(missing)'}" for value in values]
        return tuple(names)

    @property
    def indicators(self) -> tuple[int, ...]:
        """The positions, from 0, of the 0/1 features that the categories became."""
        is_indicator: list[bool] = []
        for name in self.inputs:
            values = self.categories.get(name)
            is_indicator += [False] if values is None else [True] * len(values)
        return tuple(np.flatnonzero(is_indicator).tolist())

    @property
    def numeric(self) -> list[str]:
        """The inputs that are no categories."""
        return [name for name in self.inputs if name not in self.categories]

    def encode(
        self,
        numbers: Array,
        factors: Mapping[str, Factors],
        row: Callable[[int], str],
        *,
        allows_gaps: bool = False,
        allows_unknown: bool = False,
    ) -> Encoded:
        """The feature matrix, from the `numeric` inputs and the values of the others.

        `row` names a row in a message. A value that is allowed, but is none of the categories, has
        0 in all of their features.
        """
        if not self.categories:
            return Encoded(numbers, {})
        sizes = [len(self.categories.get(name, [name])) for name in self.inputs]
        n, d = len(numbers), sum(sizes)
        require_memory(
            8.0 * n * d,
            f"A table of {n:,} rows and {d:,} encoded features",
            "Drop the columns that have a great many different values.",
        )
        starts = dict(zip(self.inputs, accumulate(sizes, initial=0), strict=False))
        unknown, ones = {}, []
        for name, categories in self.categories.items():
            values, codes = factors[name]
            found = find_codes(categories, values).tolist()
            # The feature that is 1 in each row. A row without one marks a spare column.
            ones.append(np.array([d if k < 0 else starts[name] + k for k in found], int)[codes])
            if -1 not in found:
                continue
            strays = np.flatnonzero(ones[-1] == d)
            is_gap = values[codes[strays]] == GAP_CATEGORY
            if is_gap.any() and not allows_gaps:
                raise DataError(
                    f"Column {name!r} has a missing value in {row(strays[is_gap][0])}. Fill it "
                    "in, or fit the model with impute."
                )
            if len(new := strays[~is_gap]):
                if not allows_unknown:
                    raise self._describe_unknown(name, values[codes[new[0]]], row(new[0]))
                unknown[name] = new
        return Encoded(
            _assemble(numbers, [starts[name] for name in self.numeric], ones, d), unknown
        )

    def _describe_unknown(self, name: str, value: object, place: str) -> DataError:
        advice = "To score such rows as being in none of them, pass"
        return DataError.with_remedy(
            f"Column {name!r} holds {spell_category(value)!r} in {place}, a value that the "
            f"training data did not have. It had {quote_all(self.categories[name])}. ",
            f'{advice} unknown="ignore".',
            f"{advice} --unknown ignore.",
        )


Layout = SvmlightLayout | TableLayout


def _assemble(numbers: Array, places: list[int], ones: list[Array], d: int) -> Array:
    """Block by block, since each step writes across all the rows."""
    X = np.empty((len(numbers), d))

    def fill(rows: slice) -> None:
        block = np.zeros((rows.stop - rows.start, d + 1))
        block[:, places] = numbers[rows]
        block[np.arange(len(block)), [each[rows] for each in ones]] = 1.0
        X[rows] = block[:, :d]

    thread_map(fill, row_blocks(X))
    return X


def check_unknown(unknown: object) -> None:
    check_choice("treatment of unknown categories", unknown, _TREATMENTS)
