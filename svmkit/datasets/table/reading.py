"""From a table's columns to features and labels. Nothing is dropped without a word."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from svmkit.base.errors import Message
from svmkit.base.types import Array
from svmkit.base.wording import count_noun
from svmkit.datasets.data import Data
from svmkit.datasets.findings import Findings
from svmkit.datasets.formats.cells import Cells
from svmkit.datasets.formats.frames import FrameCells
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import Purpose, ReadOptions
from svmkit.datasets.table.categories import split_one_hot
from svmkit.datasets.table.extras import read_groups, read_side, read_weights
from svmkit.datasets.table.grid import Grid, as_grid
from svmkit.datasets.table.header import describe_doubtful_header
from svmkit.datasets.table.labels import (
    holds_names,
    note_near_duplicates,
    read_numeric_labels,
    read_order,
    read_text_labels,
    refuse_gap_marks,
)
from svmkit.datasets.table.matching import match_columns
from svmkit.datasets.table.refusals import refuse_text
from svmkit.datasets.table.roles import assign_roles, refuse_counters
from svmkit.model.inputs.layout import TableLayout
from svmkit.model.inputs.spelling import spell_category
from svmkit.model.inputs.values import GAP_WORDS

# Runs of rows can each find something new to note.
_MOST_NOTES = 20


def read_table(
    runs: Iterator[Cells | FrameCells],
    options: ReadOptions,
    like: TableLayout | None,
    purpose: Purpose,
) -> Iterator[Data]:
    """The data of each run of rows. The notes of the last speak of the whole table.

    With `like`, the columns are matched to that layout, and rows may lack a label. Without it,
    the table must come in one run.
    """
    for name in ("index_base", "n_features"):
        if getattr(options, name) is not None:
            raise OptionError(
                spell_options(**{name: ...}),
                " applies to svmlight files, not to tables.",
            )
    reader, data = _Reader(next(runs), options, like, purpose), None
    for following in chain(runs, [None]):
        # A run is held back until another has rows, since the last must carry the notes.
        if found := reader.read(is_whole=following is None and not reader.grid.rows_before):
            if data is not None:
                yield data
            data = found
        if following is not None:
            reader.advance(following)
    if data is None:
        raise OptionError(
            "Every row has a missing value. Leave out the emptiest columns with ",
            spell_options(drop=...),
            ", or fit with ",
            spell_options(impute="median"),
            ".",
        )
    yield replace(data, notes=(*reader.grid.notes, *reader.findings.write_notes()))


class _Reader:
    """Settles the role of each column on a table's first run of rows, and reads all runs alike."""

    def __init__(
        self,
        cells: Cells | FrameCells,
        options: ReadOptions,
        like: TableLayout | None,
        purpose: Purpose,
    ) -> None:
        self.options, self.purpose, self.is_training = options, purpose, like is None
        self.fills = options.impute is not None or (purpose.imputes and not options.drop_missing)
        self.findings = Findings(empty=cells.empty)
        expected = like.inputs if like and like.has_header else ()
        least_width = len(like.columns) if like and self.fills and not like.has_header else 0
        grid = as_grid(cells, options.header, expected, least_width)
        self.kept = {name: grid.columns[name] for name in grid.list_all("keep", options.keep)}
        self.text_labels: bool | None
        if like is None:
            self.grid, self.layout = grid, assign_roles(grid, options, purpose)
            self.label = self.layout.label
        else:
            self.layout = like
            self.grid, self.label = match_columns(grid, like, options, purpose)
        self._refuse_stored_range(grid)
        self.text_labels = self.layout.text_labels if self.layout.label else None
        self.label_words = self._list_label_words()
        is_matched = like is not None and like.has_header
        if purpose.takes_strings and not (self.label or is_matched or options.header is not None):
            _refuse_guessed_header(grid)

    def _refuse_stored_range(self, given: Grid) -> None:
        """A file that was sorted after pandas wrote it has the same range, and nothing shows it."""
        if not isinstance(given.cells, FrameCells) or (j := given.cells.stored_range) is None:
            return
        names = [*self.layout.inputs, self.label, *self.layout.training_only * self.is_training]
        needed = {*self.kept.values(), *(self.grid.columns[name] for name in names if name)}
        name = list(given.columns)[j]
        is_feature = self.is_training and name in self.layout.inputs
        if j in needed and name not in map(given.resolve, given.split(self.options.use)):
            raise OptionError(
                f"The file holds no values for {name!r}, only the range that pandas stored for "
                "its index, which is wrong if the rows were reordered since. Write the file with "
                "index=True, or if the rows are still in pandas' order, pass ",
                spell_options(use=name),
                Message(". To leave it out, pass ", spell_options(drop=name)) if is_feature else "",
                ".",
            )

    def _list_label_words(self) -> set[str]:
        """Those such as NA that are classes here, and no missing labels."""
        words = set(GAP_WORDS).difference(self.options.gap_marks)
        if self.is_training:
            return words if self.label in split_one_hot(self.grid, self.options)[0] else set()
        classes = self.purpose.classes
        return set() if classes is None else words.intersection(classes.tolist())

    def advance(self, cells: Cells | FrameCells) -> None:
        """Move on to the next run."""
        grid = self.grid
        self.grid = replace(
            grid,
            cells=cells,
            first_row=0,
            notes=list(dict.fromkeys(grid.notes))[:_MOST_NOTES],
            rows_before=grid.rows_before + len(grid),
        )

    def read(self, *, is_whole: bool) -> Data | None:
        """The present run, or None if all its rows were dropped."""
        grid, options, cells = self.grid, self.options, self.grid.cells
        self.findings.spanning.add(cells.lines[grid.first_row :][cells.spans[grid.first_row :]])
        if self.label:
            grid.take_as_text(self.label, self.label_words)
        if self.label and self.layout.text_labels and self.purpose.classes is not None:
            refuse_gap_marks(grid, self.label, self.purpose.classes)
        numeric = self.layout.numeric
        if self.purpose.takes_strings:
            grid.take_as_text(numeric.pop(), set(GAP_WORDS).difference(options.gap_marks))
        refuse_text(grid, numeric, options, can_encode=self.is_training, fills_gaps=self.fills)
        if not len(rows := self._choose_rows(is_whole)):
            return None
        X = self._encode(rows)
        y, labelled = self._read_labels(rows)
        own = replace(grid, columns=self.kept)
        data = Data(
            X,
            y,
            self.layout if y is None else replace(self.layout, label=self.label),
            self._number(rows),
            labelled,
            kept={name: own.copy(name).iloc[rows].reset_index(drop=True) for name in self.kept},
        )
        if not self.is_training:
            return data
        if not self.purpose.is_gram:
            refuse_counters(grid, self.layout, options)
        return replace(
            data,
            weight=read_weights(grid, rows, options),
            groups=read_groups(grid, rows, options),
            side=read_side(grid, rows, options),
            order=read_order(grid, self.label, self.layout.text_labels) if self.label else None,
        )

    def _number(self, rows: Array) -> Array:
        return np.asarray(rows + self.grid.rows_before + 1)

    def _choose_rows(self, is_whole: bool) -> Array:
        """Those that have every value which is needed and cannot be imputed."""
        grid, layout = self.grid, self.layout
        inputs, others = list(layout.inputs), []
        if self.is_training:
            others = [name for name in (self.label, *layout.training_only) if name]
        if is_whole and (self.is_training or not self.fills):
            _refuse_empty_columns(grid, inputs + others)
        needed = grid.list_imperfect(others if self.fills else inputs + others)
        gaps = np.isnan(grid.block(needed))
        is_complete = ~gaps.any(axis=1)
        incomplete, rows = np.flatnonzero(~is_complete), np.flatnonzero(is_complete)
        if len(incomplete) and not self.options.drop_missing and (len(rows) or not is_whole):
            name = needed[gaps[incomplete[0]].argmax()]
            which = f"the {count_noun(len(incomplete), 'row')}" if is_whole else "the rows"
            raise OptionError(
                f"Column {name!r} has a missing value in {grid.place(incomplete[0])}. "
                f"Fill it in, or pass ",
                spell_options(drop_missing=True),
                f" to leave out {which} with missing values.",
                self._advise_keeping(name, incomplete[0]),
            )
        self.findings.dropped.add(self._number(incomplete))
        if self.fills:
            is_filled = is_complete & np.isnan(grid.block(grid.list_imperfect(inputs))).any(axis=1)
            self.findings.filled.add(self._number(np.flatnonzero(is_filled)))
        return rows

    def _advise_keeping(self, name: str, row: int) -> str:
        """How to keep a row whose value in this column is missing, if there is a way."""
        if name in self.layout.inputs and not self.purpose.takes_strings:
            return Message(" To keep them, fit with ", spell_options(impute="median"), ".")
        word = self.grid.factorize(name, np.array([row])).values[0]
        is_word = word in GAP_WORDS and word not in self.options.gap_marks
        if name == self.label and is_word and self.purpose.task != "regression":
            return Message(f" If {word!r} is a class, pass ", spell_options(one_hot=name), ".")
        return ""

    def _encode(self, rows: Array) -> Array:
        grid = self.grid
        if self.purpose.takes_strings:
            return grid.text(self.layout.inputs[0])[rows, None]
        factors = {name: grid.categories(name, rows) for name in self.layout.categories}
        if self.is_training:
            found = {name: _list_categories(grid, name, factors[name].values) for name in factors}
            self.layout = replace(self.layout, categories=found)
        X, unknown = self.layout.encode(
            grid.block(self.layout.numeric, rows),
            factors,
            lambda i: grid.place(rows[i]),
            allows_gaps=self.fills,
            allows_unknown=self.options.unknown == "ignore",
        )
        for name, where in unknown.items():
            values, codes = factors[name]
            self.findings.examples.setdefault(name, spell_category(values[codes[where[0]]]))
        if unknown:
            affected = np.unique(np.concatenate(list(unknown.values())))
            self.findings.unknown.add(self._number(rows[affected]))
        return X

    def _read_labels(self, rows: Array) -> tuple[Array | None, Array | None]:
        """`y` and `labelled`, as in `Data`."""
        grid, label = self.grid, self.label
        if not label or not len(labelled := np.flatnonzero(~np.isnan(grid.numbers(label)[rows]))):
            return None, None
        if self.text_labels is None:
            self.text_labels = holds_names(grid, label, self.purpose)
        if self.text_labels:
            y = read_text_labels(grid, label, rows[labelled], self.purpose.classes)
        else:
            y = read_numeric_labels(
                grid,
                label,
                rows[labelled],
                self.options,
                self.purpose,
                is_training=self.is_training,
            )
        return y, labelled if len(y) < len(rows) else None


def _refuse_guessed_header(grid: Grid) -> None:
    """Without labels or numbers below it, nothing tells a column's name from a string."""
    if grid.has_header and isinstance(grid.cells, Cells) and all(map(grid.is_text, grid.columns)):
        raise describe_doubtful_header(grid.cells)


def _refuse_empty_columns(grid: Grid, names: list[str]) -> None:
    names = grid.list_imperfect(names)
    if (is_empty := np.isnan(grid.block(names)).all(axis=0)).any():
        name = names[is_empty.argmax()]
        raise OptionError(
            f"Column {name!r} has no value in any row. Fill it in, or fit with ",
            spell_options(drop=name),
            ".",
        )


def _list_categories(grid: Grid, name: str, values: Array) -> tuple[str, ...]:
    found = sorted(set(map(spell_category, values)))
    note_near_duplicates(grid, name, found)
    return tuple(found)
