"""The options that say how to read a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Self

import numpy as np

from svmkit.base.checks import check_choice
from svmkit.base.types import Array
from svmkit.data.given.targets import Task
from svmkit.datasets.data import Data
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.kernels.supplied import has_precomputed_kernel, takes_only_objects
from svmkit.model.inputs.imputer import IMPUTATIONS
from svmkit.model.inputs.layout import Unknown, check_unknown
from svmkit.model.predictor import Predictor

Column = str | int
# Where the task is unknown, integer labels with this many rows for each value are classes.
_ROWS_PER_CLASS = 10


@dataclass(frozen=True)
class ReadOptions:
    r"""The keywords that `load`, `read` and `stream` take, which say how to read a file.

    They are the command line's options of the same names. A column is a name, or a number from 1.
    Several columns may be given as a list or as "a,b", and a range of numbers as "3-7".

    Args:
        label: The column of labels; by default the last, and none if False or for one-class.
        drop: Columns to leave out.
        one_hot: Columns of categories, each value of which becomes a 0/1 feature. "text" stands for
            every column of text.
        drop_missing: Whether to leave out rows with a missing value, which are otherwise refused.
        missing: Marks of a missing value, besides an empty cell and NA.
        sep: The separator, "tab", or "space" for any run of blanks; by default it is found.
        decimal: The decimal mark, "." or ",".
        header: Whether the first row names the columns; by default the cells decide.
        skip: The number of lines to ignore at the top.
        encoding: Any codec that Python knows.
        index_base: An svmlight file's first index; by default 0 if that occurs, and otherwise 1.
        n_features: The width of an svmlight file whose last features are all zero.
        use: Columns to keep as features, although they look like row names or row numbers.
        impute: "median" or "mean", to keep rows with a missing value. Among categories, missing
            values form a category of their own.
        weight: The column of row weights.
        groups: The column whose equal values mark rows that belong in one fold.
        side: Columns for the `side` of a fit, as {"name": columns} or as texts "name=columns".
        unknown: "ignore" to accept a category that the training data did not have.
        keep: Columns to hand back as they are, such as ids.
        sheet: A workbook's sheet, by name or number from 1; by default the only one with data.
        matrix: The variable of a MATLAB file that holds the features; by default the only matrix.
            `label` may name the variable of the labels.

    Raises:
        DataError: If an option has a value that it does not take.

    Examples:
        >>> import svmkit
        >>> from pathlib import Path
        >>> _ = Path("sizes.csv").write_text("kind;size\napple;7,5\nlime;?\nplum;4,5\n")
        >>> options = {"label": "kind", "decimal": ",", "missing": "?", "drop_missing": True}
        >>> X, y = svmkit.datasets.load("sizes.csv", **options)
        >>> X.tolist(), y.tolist()
        ([[7.5], [4.5]], ['apple', 'plum'])
    """

    label: Column | bool | None = None
    drop: Column | Sequence[Column] = ()
    one_hot: Column | Sequence[Column] = ()
    drop_missing: bool = False
    missing: str | Sequence[str] = ()
    sep: str | None = None
    decimal: str = "."
    header: bool | None = None
    skip: int = 0
    encoding: str = "utf-8"
    index_base: int | None = None
    n_features: int | None = None
    use: Column | Sequence[Column] = ()
    impute: str | None = None
    weight: Column | None = None
    side: Mapping[str, Column | Sequence[Column]] | str | Sequence[str] = ()
    unknown: Unknown = "error"
    keep: Column | Sequence[Column] = ()
    groups: Column | None = None
    sheet: str | int | None = None
    matrix: str | None = None

    def __post_init__(self) -> None:
        check_unknown(self.unknown)
        if self.impute is not None:
            check_choice("impute", self.impute, IMPUTATIONS)
        if self.decimal not in (".", ","):
            raise OptionError(spell_options(decimal=...), f" is '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.skip, Integral) or self.skip < 0:
            raise OptionError(
                spell_options(skip=...), f" takes a number of lines, not {self.skip!r}."
            )
        if self.index_base not in (None, 0, 1):
            raise OptionError(
                spell_options(index_base=...), f" is 0 or 1, not {self.index_base!r}."
            )
        if self.sep is not None and (not self.sep or set(self.sep) & set('"\r\n')):
            raise OptionError(
                spell_options(sep=...),
                " takes a character other than a quote, or 'tab' or 'space'.",
            )

    @property
    def gap_marks(self) -> tuple[str, ...]:
        """The values of `missing`, as texts."""
        return tuple(map(str, as_list(self.missing)))

    @property
    def side_columns(self) -> dict[str, list[Column]]:
        """The columns of each name in `side`."""
        if isinstance(self.side, Mapping):
            return {name: as_list(columns) for name, columns in self.side.items()}
        found: dict[str, list[Column]] = {}
        for text in map(str, as_list(self.side)):
            name, _, columns = (part.strip() for part in text.partition("="))
            if not (name and columns):
                raise OptionError(
                    spell_options(side=...),
                    f" takes a name and its columns, as in groups=site, not {text!r}.",
                )
            found.setdefault(name, []).append(columns)
        return found

    def refuse(self, names: Sequence[str], source: str) -> None:
        """Refuse these options, which `source` would ignore."""
        self.allow_only([each.name for each in fields(self) if each.name not in names], source)

    def allow_only(self, names: Sequence[str], source: str) -> None:
        """Refuse the options that `source` would ignore."""
        for option in fields(self):
            if option.name not in names and getattr(self, option.name) not in (option.default, []):
                named = spell_options(**{option.name: ...})
                raise OptionError(named, f" does not apply to {source}.")


def as_list(value: Column | Sequence[Column]) -> list[Column]:
    """The values of an option that may be given once or many times."""
    return [value] if isinstance(value, str | int) else list(value)


@dataclass(frozen=True, eq=False)
class Purpose:
    """`task` and the training data's `classes` are None where they are not known.

    `is_gram` says that the rows are those of a precomputed kernel matrix, and `imputes` that they
    are for a model that fills missing values. With `takes_strings`, X is one column of text, for a
    kernel to compare.
    """

    task: Task | None
    is_gram: bool
    classes: Array | None
    imputes: bool = False
    takes_strings: bool = False

    @classmethod
    def of(cls, formulation: object, like: Data | Predictor | None) -> Self:
        if isinstance(like, Predictor):
            classes = like.classes if like.task == "classification" else None
            imputes = like.schema.imputation is not None
            # The function is asked, since a user's formulation is saved only as its description.
            is_gram = has_precomputed_kernel(like.parts[0].function)
            return cls(like.task, is_gram, classes, imputes, like.schema.takes_objects)
        task = getattr(formulation, "task", None)
        classes = None if like is None else _find_classes(like.y, task)
        strings = takes_only_objects(formulation) if like is None else like.X.dtype == object
        return cls(task, has_precomputed_kernel(formulation), classes, takes_strings=strings)


def _find_classes(y: Array | None, task: Task | None) -> Array | None:
    if y is None or task not in (None, "classification"):
        return None
    values = np.unique(y)
    recur = y.dtype.kind == "i" and len(y) >= _ROWS_PER_CLASS * len(values)
    return values if task or y.dtype.kind in "Ub" or recur or len(values) == 2 else None
