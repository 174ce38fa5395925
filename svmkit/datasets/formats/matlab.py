"""A matrix and its labels from a MATLAB file, through SciPy's reader."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError
from svmkit.base.memory import require_memory
from svmkit.base.types import Array, Matrix
from svmkit.base.wording import quote_all
from svmkit.datasets.option_errors import OptionError, spell_options
from svmkit.datasets.options import ReadOptions

Shape = tuple[int, ...]
_NUMERIC = ("double", "single", "int", "uint", "logical", "sparse")
# How Octave's own formats begin. The first, which is text, is its default.
_OCTAVE = (b"# Created by Octave", b"Octave-1-")


def is_matlab(path: Path) -> bool:
    """By its first bytes too, since text files are also named .mat."""
    if path.suffix.lower() != ".mat" or not path.is_file():
        return False
    start = _read_start(path)
    return start.startswith((b"MATLAB ", *_OCTAVE)) or b"\0" in start


def _read_start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(128)


def read_matlab(path: Path, options: ReadOptions) -> tuple[Matrix, Array | None]:
    """The matrix, and the labels if they are a variable of their own."""
    from scipy.io import loadmat, whosmat

    if _read_start(path).startswith(_OCTAVE):
        raise DataError(
            "This file is in Octave's own format, which svmkit cannot read. Save it again with the "
            "option '-v7'."
        )
    with _naming_faults():
        variables = {name: (shape, kind) for name, shape, kind in whosmat(path)}
    matrix = _choose_matrix(variables, options)
    shape, kind = variables[matrix]
    label = _choose_labels(variables, matrix, options)
    if kind != "sparse":
        require_memory(8.0 * math.prod(shape), f"The matrix {matrix!r}", "Save fewer rows.")
    with _naming_faults():
        found = loadmat(path, variable_names=[matrix, label] if label else [matrix])
        # SciPy's sparse code trusts its indices.
        if hasattr(found[matrix], "check_format"):
            found[matrix].check_format(full_check=True)
    if np.iscomplexobj(X := found[matrix]):
        raise DataError(f"The matrix {matrix!r} is complex. Save real numbers.")
    return X, None if label is None else _flatten_labels(label, found[label])


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise DataError(
            "This is a MATLAB 7.3 file, which svmkit cannot read. Save it again with the option "
            "'-v7'."
        ) from error
    except MemoryError:
        raise
    # zlib and SciPy each report damage by exceptions of their own.
    except Exception as error:
        raise DataError(f"The file cannot be read as a MATLAB file: {error!s:.200}.") from error


def _choose_matrix(variables: dict[str, tuple[Shape, str]], options: ReadOptions) -> str:
    """The one that is named, or else the only one with several columns and, if any has, rows."""
    numeric = {
        name: shape
        for name, (shape, kind) in variables.items()
        if kind.startswith(_NUMERIC) and len(shape) == 2 and min(shape) and name[0] != "_"
    }
    has_matrix = options.matrix in numeric or any(min(shape) > 1 for shape in numeric.values())
    for name, (shape, kind) in variables.items():
        is_meant = name == options.matrix or not has_matrix
        if is_meant and kind.startswith(_NUMERIC) and len(shape) > 2:
            raise DataError(
                f"{name!r} has {len(shape)} dimensions. Reshape it to a matrix with a row for each "
                "sample, and save that."
            )
    if not numeric:
        raise DataError(
            "The file has no matrix of numbers. Save one as a variable of its own, outside any "
            "struct, cell array or table."
        )
    if options.matrix in numeric:
        return str(options.matrix)
    fitting = [name for name, shape in numeric.items() if min(shape) > 1]
    fitting = fitting or [name for name, shape in numeric.items() if shape[1] > 1]
    if options.matrix is None and len(fitting) == 1:
        return fitting[0]
    raise OptionError(
        f"The file has the matrices {quote_all(numeric)}. Name the one with the features, as in ",
        spell_options(matrix=(fitting or list(numeric))[0]),
        ".",
    )


def _choose_labels(
    variables: dict[str, tuple[Shape, str]], matrix: str, options: ReadOptions
) -> str | None:
    """The one that is named, or else the only vector with an entry for each row."""
    n, d = variables[matrix][0]
    lengths = {
        name: max(shape)
        for name, (shape, kind) in variables.items()
        if name != matrix
        and kind.startswith((*_NUMERIC, "cell", "char"))
        and max(shape) == math.prod(shape)
    }
    fitting = [name for name, length in lengths.items() if length == n]
    if options.label is False or str(options.label).isdecimal():
        return None
    if options.label in fitting:
        return str(options.label)
    if options.label is None and len(fitting) == 1:
        return fitting[0]
    # Only a matrix that is alone in its file is taken for a table with the labels in it.
    if options.label is None and len(variables) == 1:
        return None
    if fitting:
        raise OptionError(
            f"{quote_all(fitting)} could be the labels of {matrix!r}. Name them, as in ",
            spell_options(label=fitting[0]),
            ".",
        )
    raise OptionError(
        f"None of the variables {quote_all(variables)} is a vector of numbers or text with a label "
        f"for each of the {n:,} rows of {matrix!r}. ",
        f"If its {d:,} columns are the samples, save it transposed. " * (d in lengths.values()),
        "If a column holds the labels, give its number with ",
        spell_options(label=...),
        ", or if there are none, pass ",
        spell_options(label=False),
        ".",
    )


def _flatten_labels(name: str, stored: Matrix) -> Array:
    """A cell array holds each label as an array of its own, which is empty if it has none."""
    labels: Array = (stored.toarray() if sp.issparse(stored) else stored).ravel()
    if labels.dtype != object:
        # The rows of a matrix of characters are padded to one length.
        return np.strings.rstrip(labels) if labels.dtype.kind == "U" else labels
    if any(np.size(cell) > 1 for cell in labels):
        raise DataError(f"A cell of {name!r} holds several values, but a row takes one label.")
    return np.array([cell.item() if cell.size else None for cell in labels], dtype=object)
