"""svmlight (LIBSVM) files, through scikit-learn's reader."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmkit.core.errors import DataError, TooLargeError
from svmkit.core.limits import require_memory
from svmkit.core.types import Array
from svmkit.datasets.data import Data, ReadOptions, count
from svmkit.datasets.lines import Line
from svmkit.model.layout import SvmlightLayout

WIDER = "The file has"
_ROW = re.compile(r"\s*([\w.+-]+|[\d,]+)?(\s*\bqid:\d+)?(\s*(?<!\S)\d+:[\w.+-]+)+\s*(#.*\s*)?")
_RENUMBER = "Renumber the features from 1, so that the unused indices disappear."
_BYTES_PER_FEATURE = 160.0


def is_svmlight(lines: Iterable[Line]) -> bool:
    """Whether any of the lines reads `label index:value ...`."""
    return any(_ROW.fullmatch(text) for _, text in lines)


class _Feed:
    """Hands lines to the reader, whose own errors do not say where they arose."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.lines, self.text = lines, ""
        self.numbers: list[int] = []

    def __iter__(self) -> Iterator[bytes]:
        for number, line in self.lines:
            if text := line.partition("#")[0].strip():
                self.text = text
                self.numbers.append(number)
                yield text.encode()

    def read(self) -> bytes:
        """scikit-learn knows an open file by this method."""
        return b"\n".join(self)


def read_svmlight(lines: Iterable[Line], options: ReadOptions, like: SvmlightLayout | None) -> Data:
    """With `like`, X has its index base and at least its width."""
    options.allow_only(("skip", "encoding", "index_base", "n_features"), "an svmlight file")
    X, y, numbers = _parse(lines)

    def line_of(entry: Any) -> int:
        return numbers[int(np.searchsorted(X.indptr, entry, "right")) - 1]

    if not np.isfinite(y).all():
        raise DataError(f"The label on line {numbers[np.isfinite(y).argmin()]} is not finite.")
    if not np.isfinite(X.data).all():
        k = np.isfinite(X.data).argmin()
        raise DataError(f"Feature {X.indices[k]} on line {line_of(k)} is {X.data[k]}.")
    has_zero = not X.indices.all()
    base = options.index_base
    if base is None:
        base = like.index_base if like else int(not has_zero)
    if base and has_zero:
        raise DataError(
            f"Line {line_of(X.indices.argmin())} has the index 0, but indices start at 1 here"
            + (", as in the training file" * (options.index_base is None))
            + ". Give --index-base 0 for each file that counts from 0."
        )
    used = int(X.indices.max(initial=0)) + 1 - base
    if options.n_features is not None and options.n_features < used:
        raise DataError(f"n_features is {options.n_features}, but the file has {used:,} features.")
    d = max(used, options.n_features or 1, like.n_features if like else 1)
    what = f"The indices go up to {d - 1 + base:,}, and a model with a weight for each"
    require_memory(_BYTES_PER_FEATURE * d, what, _RENUMBER)
    # scikit-learn's own SVMs refuse the 64-bit indices that its reader returns.
    width = np.int32 if max(X.nnz, d) < 2**31 else np.int64
    parts = (X.data, (X.indices - base).astype(width), X.indptr.astype(width))
    notes = []
    if like and d > like.n_features:
        notes.append(
            f"{WIDER} {count(d - like.n_features, 'feature')} more than the training data."
        )
    X, rows = sp.csr_array(parts, shape=(len(y), d)), np.arange(1, len(y) + 1)
    return Data(X, whole_numbers(y), like or SvmlightLayout(base, d), rows, notes=tuple(notes))


def whole_numbers(y: Array) -> Array:
    """Integers if every value is one, so that the label 1 is not shown as 1.0."""
    return y.astype(np.int64) if ((y == np.round(y)) & (np.abs(y) < 2**53)).all() else y


def _parse(lines: Iterable[Line]) -> tuple[Any, Array, list[int]]:
    from sklearn.datasets import load_svmlight_file

    feed = _Feed(lines)
    try:
        X, y = load_svmlight_file(feed, zero_based=True)
    except DataError:
        raise
    except OverflowError as error:
        index = max(map(int, re.findall(r"(?<!\S)([+-]?\d+):", feed.text)), key=abs)
        raise TooLargeError(
            f"Line {feed.numbers[-1]} has the index {index:,}, and a model with a weight for each "
            f"needs about {int(_BYTES_PER_FEATURE) * abs(index) // 10**9:,} GB. {_RENUMBER}"
        ) from error
    except ValueError as error:
        raise DataError(
            f"Line {feed.numbers[-1]}, {feed.text[:50]!r}, is not a numeric label followed by "
            f"index:value pairs in rising order ({str(error).rstrip('.')}). --skip leaves out "
            "lines above the data."
        ) from error
    if not len(y):
        raise DataError("The file has no rows.")
    return X, y, feed.numbers
