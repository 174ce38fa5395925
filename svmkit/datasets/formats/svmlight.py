"""svmlight (LIBSVM) files, through scikit-learn's reader."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, Message, TooLargeError
from svmkit.base.linalg.matrices import find_rows
from svmkit.base.types import Array, Matrix
from svmkit.datasets.data import Data
from svmkit.datasets.formats.lines import Line
from svmkit.datasets.formats.precomputed import (
    READ_AS_FEATURES,
    READ_AS_KERNEL,
    describe_width,
    find_serial_layout,
    seems_to_have_serials,
    select_columns,
)
from svmkit.datasets.formats.svmlight_lines import (
    are_several_labels,
    blank_serial_number,
    split_label,
)
from svmkit.datasets.numbers import cast_if_whole, find_collision
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import Purpose, ReadOptions
from svmkit.model.inputs.layout import SvmlightLayout
from svmkit.model.inputs.loaded_rows import SerialLayout
from svmkit.model.inputs.values import parse_numbers


class _Feed:
    """Hands lines to the reader, whose own errors do not say where they arose.

    It keeps each row's label as text, "" if there is none, and passes on 0 in its place. With
    `may_have_serials`, the value at index 0 may be anything.
    """

    def __init__(self, lines: Iterable[Line], reads_labels: bool, may_have_serials: bool) -> None:
        self.lines, self.reads_labels, self.text = lines, reads_labels, ""
        self.may_have_serials = may_have_serials
        self.numbers: list[int] = []
        self.labels: list[str] = []
        self.excerpts: list[str] = []
        self.has_empty_line = False

    def __iter__(self) -> Iterator[bytes]:
        previous = None
        for number, line in self.lines:
            self.has_empty_line |= previous not in (None, number - 1)
            previous = number
            if text := line.partition("#")[0].strip():
                label, pairs = split_label(text)
                self.text = text
                self.numbers.append(number)
                self.excerpts.append(text[:50])
                self.labels.append(label if self.reads_labels else "")
                if self.may_have_serials:
                    pairs = blank_serial_number(pairs)
                # The reader would take 1_0 for 10.
                if "_" in pairs:
                    raise ValueError("a number has no underscore")
                yield f"0 {pairs}".encode()

    def line_of(self, label: str) -> int:
        return self.numbers[self.labels.index(label)]

    def describe_fault(self, row: int, reason: str) -> str:
        if not self.may_have_serials and split_label(self.excerpts[row])[1].startswith("0:?"):
            return (
                f"Line {self.numbers[row]} has 0:?, as a test row of LIBSVM's precomputed kernel "
                "matrix does. Read it like its training file, or with a model that was fitted "
                "with kernel=precomputed."
            )
        return Message(
            f"Line {self.numbers[row]}, {self.excerpts[row]!r}, is not a numeric label followed by "
            f"index:value pairs in rising order ({reason}). ",
            spell_options(skip=...),
            " leaves out lines above the data.",
        )

    def read(self) -> bytes:
        """scikit-learn knows an open file by this method."""
        return b"\n".join(self)


def read_svmlight(
    lines: Iterable[Line], options: ReadOptions, like: SvmlightLayout | None, purpose: Purpose
) -> Data:
    """With `like`, X has its index base and at least its width, and rows may lack a label."""
    allowed = ["skip", "encoding", "index_base", "n_features"]
    options.allow_only(allowed + ["label"] * (options.label is False), "an svmlight file")
    may_have_serials = purpose.is_gram or isinstance(like, SerialLayout)
    feed = _Feed(lines, options.label is not False, may_have_serials)
    X, numbers = _parse(feed), feed.numbers
    y, labelled = _read_labels(feed, like, purpose)

    def line_of(entry: int | np.integer) -> int:
        return numbers[int(find_rows(X, int(entry)))]

    serial_layout = find_serial_layout(X, numbers, options, like, purpose)
    is_valid = np.isfinite(X.data)
    if serial_layout:
        is_valid |= X.indices == 0
    if not is_valid.all():
        k = is_valid.argmin()
        raise DataError(f"Feature {X.indices[k]} on line {line_of(k)} is {X.data[k]}.")
    rows = np.arange(1, len(numbers) + 1)
    if serial_layout:
        options.allow_only(["skip", "encoding", "index_base", "label"], "rows with serial numbers")
        notes = describe_width(X, serial_layout) if like else []
        if not may_have_serials:
            notes.append(READ_AS_KERNEL)
        K = select_columns(X, serial_layout.serials)
        return Data(K, y, serial_layout, rows, labelled, tuple(notes))

    has_zero = not X.indices.all()
    base = options.index_base
    if base is None:
        base = like.index_base if like else int(not has_zero)
    if base and has_zero:
        raise OptionError(
            f"Line {line_of(X.indices.argmin())} has the index 0, but indices start at 1 here"
            + (", as in the training file" * (options.index_base is None))
            + ". Give ",
            spell_options(index_base=0),
            " for each file that counts from 0.",
        )
    used = int(X.indices.max(initial=0)) + 1 - base
    if options.n_features is not None and options.n_features < used:
        raise DataError(f"n_features is {options.n_features}, but the file has {used:,} features.")
    if like and purpose.is_gram and used != like.n_features:
        last = like.n_features - 1 + base
        zeros = f", and if its last column is all zeros, end a line with {last}:0"
        raise DataError(
            f"A precomputed kernel needs one column for each of the {like.n_features:,} training "
            f"rows, but the file has {used:,}. Compute the kernel against exactly those rows"
            f"{zeros if used < like.n_features else ''}."
        )
    d = max(used, options.n_features or 1, like.n_features if like else 1)
    # scikit-learn's own SVMs refuse the 64-bit indices that its reader returns.
    width = np.int32 if max(X.nnz, d) < 2**31 else np.int64
    parts = (X.data, (X.indices - base).astype(width), X.indptr.astype(width))
    notes = []
    is_guessed = options.index_base is None and like is None and not purpose.is_gram
    if has_zero and is_guessed and seems_to_have_serials(X):
        notes.append(READ_AS_FEATURES)
    if feed.has_empty_line and not any(feed.labels):
        notes.append("Empty lines were skipped. Without a label, a row of zeros is written 1:0.")
    X = sp.csr_array(parts, shape=(len(numbers), d))
    return Data(X, y, like or SvmlightLayout(base, d), rows, labelled, tuple(notes))


def _read_labels(
    feed: _Feed, like: SvmlightLayout | None, purpose: Purpose
) -> tuple[Array | None, Array | None]:
    """`y` and `labelled`, as in `Data`."""
    labels, values = _parse_labels(feed)
    if purpose.task != "regression" and (pair := find_collision(labels, values)):
        raise DataError(
            f"The labels {pair[0]!r} on line {feed.line_of(pair[0])} and {pair[1]!r} on line "
            f"{feed.line_of(pair[1])} are the same number. Spell them alike if they are one value, "
            "and otherwise number the classes 1, 2, 3..."
        )
    if not labels:
        return None, None
    if len(labels) == len(feed.labels):
        return cast_if_whole(values), None
    if like is None:
        raise DataError(
            f"Line {feed.line_of('')} has no label, but others do. Add it, or delete the line."
        )
    return cast_if_whole(values), np.flatnonzero(list(map(bool, feed.labels)))


def _parse_labels(feed: _Feed) -> tuple[list[str], Array]:
    """The labels that were given, and their numbers, which must be finite."""
    labels = list(filter(None, feed.labels))
    values = np.array(parse_numbers(labels))
    if np.isfinite(values).all():
        return labels, values
    k = np.isfinite(values).argmin()
    label, line = labels[k], feed.line_of(labels[k])
    if np.isnan(values[k]):
        raise DataError(f"The label on line {line} is not finite. Mend it, or delete the line.")
    if are_several_labels(label):
        raise OptionError(
            f"Line {line} has several labels, {label[:50]!r}, but a model takes one for each "
            "row. Write a file for each label, with 1 in the rows that have it and -1 in the "
            "others. If this is one number, write it with a decimal point; if the file is a "
            "table, name its separator with ",
            spell_options(sep=...),
            ".",
        )
    reason = f"{label[:50]!r} is not a finite number"
    raise OptionError(feed.describe_fault(feed.labels.index(label), reason))


def _parse(feed: _Feed) -> Matrix:
    from sklearn.datasets import load_svmlight_file

    try:
        X, _ = load_svmlight_file(feed, zero_based=True)
    except DataError:
        raise
    except OverflowError as error:
        index = max(map(int, re.findall(r"(?<!\S)([+-]?\d+):", feed.text)), key=abs)
        raise TooLargeError(
            f"Line {feed.numbers[-1]} has the index {index:,}, but indices go up to {2**31 - 1:,}. "
            "Renumber the features from 1, or hash them to fewer bits."
        ) from error
    except ValueError as error:
        # A faulty label, here or further up, is the first fault.
        _parse_labels(feed)
        raise OptionError(feed.describe_fault(-1, str(error).rstrip("."))) from error
    if not feed.numbers:
        raise DataError("The file has no rows.")
    return X
