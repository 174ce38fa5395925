"""Which reader a file needs, and the layout that its rows are matched to."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, Message
from svmkit.base.types import Array, Matrix, Tabular
from svmkit.base.wording import count_noun
from svmkit.datasets.data import Data, RoutineNote
from svmkit.datasets.formats.arff import is_arff, read_arff
from svmkit.datasets.formats.csv import read_cells
from svmkit.datasets.formats.frames import FrameCells
from svmkit.datasets.formats.lines import Block, Line, peek, read_blocks, split_lines
from svmkit.datasets.formats.matlab import is_matlab, read_matlab
from svmkit.datasets.formats.parquet import is_parquet, read_parquet
from svmkit.datasets.formats.svmlight import read_svmlight
from svmkit.datasets.formats.svmlight_lines import is_svmlight
from svmkit.datasets.formats.workbook import is_workbook, read_workbook
from svmkit.datasets.numbers import cast_if_whole
from svmkit.datasets.option_errors import spell_options
from svmkit.datasets.options import Purpose, ReadOptions
from svmkit.datasets.table.reading import read_table
from svmkit.model.inputs.layout import Layout, SvmlightLayout, TableLayout
from svmkit.model.predictor import Predictor

_FORMAT_OPTIONS = ("sep", "decimal", "header", "skip", "encoding", "sheet", "matrix")
# A run of svmlight lines ends once it has this many characters.
_RUN_CHARACTERS = 2**23
# An object with its first key, perhaps in a list; or a list of lists of numbers.
_JSON_START = re.compile(r'\s*(\[?\s*\{\s*"[^"]*"\s*:|\[\s*\[\s*-?\d)')


@dataclass(frozen=True)
class Request:
    """How to read. The rows come in runs of about `most_rows`, or in one if that is None."""

    options: ReadOptions
    like: Data | Predictor | None
    purpose: Purpose
    most_rows: int | None


def get_layout(like: Data | Predictor | None) -> Layout | None:
    if like is None:
        return None
    return like.schema.layout if isinstance(like, Predictor) else like.layout


def read_file(path: Path | None, request: Request) -> Iterator[Data]:
    """Without a path, the text on standard input."""
    if path and is_parquet(path):
        with closing(read_parquet(path, request.most_rows)) as frames:
            yield from read_frames(frames, request, "a Parquet file")
    elif path and is_workbook(path):
        layout, options = _prepare_table(request, ("sep", "encoding", "matrix"), "a workbook")
        runs = read_workbook(path, options, request.most_rows)
        yield from read_table(runs, options, layout, request.purpose)
    elif path and is_matlab(path):
        yield from _read_matlab(path, request)
    else:
        with closing(read_blocks(path, request.options.encoding, request.options.skip)) as blocks:
            yield from _read_text(blocks, request)


def _read_text(blocks: Iterator[Block], request: Request) -> Iterator[Data]:
    first, blocks = peek(blocks)
    if not first:
        below = " below the skipped lines" if request.options.skip else ""
        raise DataError(f"The file is empty{below}.")
    if _JSON_START.match("".join(text for _, text in first)):
        raise DataError("This is JSON, which svmkit does not read. Save it as CSV or Parquet.")
    if is_arff(first):
        frames = iter([read_arff(split_lines(blocks))])
        return read_frames(frames, request, "an ARFF file", allowed=("skip", "encoding"))
    if _is_svmlight(first, request):
        return _read_svmlight(split_lines(blocks), request)
    layout, options = _prepare_table(request, ("sheet", "matrix"), "a text file")
    runs = read_cells(blocks, options, request.most_rows)
    return read_table(runs, options, layout, request.purpose)


def read_frames(
    frames: Iterator[Tabular], request: Request, source: str, allowed: Sequence[str] = ()
) -> Iterator[Data]:
    """A table that comes as pandas frames. `source` names its kind in a message."""
    ignored = [name for name in _FORMAT_OPTIONS if name not in allowed]
    layout, options = _prepare_table(request, ignored, source)
    runs = (FrameCells(frame, options.gap_marks) for frame in frames)
    return read_table(runs, options, layout, request.purpose)


def _read_matlab(path: Path, request: Request) -> Iterator[Data]:
    """A dense matrix is a table without a header, whose last column the labels become."""
    import pandas as pd

    X, y = read_matlab(path, request.options)
    if sp.issparse(X):
        return iter([_read_sparse_matrix(X, y, request)])
    frame = pd.DataFrame(X)
    if y is not None:
        frame[X.shape[1]] = y
        request = replace(request, options=replace(request.options, label=X.shape[1] + 1))
    return read_frames(iter([frame]), request, "a MATLAB file", allowed=["matrix"])


def _read_sparse_matrix(X: Matrix, y: Array | None, request: Request) -> Data:
    """It stays sparse, and so has the layout of an svmlight file."""
    options, layout, (n, d) = request.options, get_layout(request.like), X.shape
    options.allow_only(["matrix", "label"], "a sparse matrix")
    if y is None and options.label:
        raise DataError("The labels of a sparse matrix must be a variable of their own.")
    if isinstance(layout, TableLayout):
        raise DataError("This is a sparse matrix, but the training data was a table.")
    if layout is not None and layout.n_features != d:
        raise DataError(
            f"The matrix has {d:,} columns, but the training data {layout.n_features:,}."
        )
    if y is not None:
        y = np.array(y.tolist())
        y = cast_if_whole(y) if y.dtype.kind == "f" else y
    X = sp.csr_array(X, dtype=np.float64)
    return Data(X, y, layout or SvmlightLayout(1, d), np.arange(1, n + 1))


def _is_svmlight(first: list[Line], request: Request) -> bool:
    # Rows that are all zero have only a label.
    bare = isinstance(get_layout(request.like), SvmlightLayout) and all(
        text.strip().lstrip("+-").isdigit() for _, text in first
    )
    return request.options.sep is None and (bare or is_svmlight(first))


def _prepare_table(
    request: Request, ignored: Sequence[str], source: str
) -> tuple[TableLayout | None, ReadOptions]:
    """The layout to match, and the options with the training data's marks of missing values."""
    layout, options = get_layout(request.like), request.options
    # A training file's options may be given again for a test file of another kind.
    if request.like is None:
        options.refuse(ignored, source)
    if isinstance(layout, SvmlightLayout):
        raise DataError(
            "This is a table, but the training data was an svmlight file or a sparse matrix."
        )
    if layout is not None:
        return layout, replace(options, missing=(*layout.missing, *options.gap_marks))
    if isinstance(request.like, Predictor):
        return _invent_layout(request.like), options
    return None, options


def _invent_layout(model: Predictor) -> TableLayout:
    """A model that was fitted on arrays knows only its width, and perhaps its columns' names."""
    names = None if model.schema.takes_objects else model.schema.columns
    inputs = names or tuple(f"column{j + 1}" for j in range(model.schema.n_features))
    label = "label"
    while label in inputs:
        label += "_"
    as_text = model.classes is not None and model.classes.dtype.kind not in "biuf"
    return TableLayout((*inputs, label), inputs, label, {}, names is not None, as_text)


def _read_svmlight(lines: Iterable[Line], request: Request) -> Iterator[Data]:
    layout, options, notes = get_layout(request.like), request.options, list[str]()
    if isinstance(layout, TableLayout):
        raise DataError("This is an svmlight file, but the training data was a table.")
    if layout is None and isinstance(request.like, Predictor):
        layout = SvmlightLayout(1, request.like.schema.n_features)
        if options.index_base is None:
            notes.append(
                Message(
                    "The model does not know its index base, so 1 was assumed; ",
                    spell_options(index_base=...),
                    " sets it.",
                )
            )
    # Only all its rows together show whether a kernel matrix has the right width.
    most_rows = None if request.purpose.is_gram else request.most_rows
    rows_before = widest = 0
    for run in [lines] if most_rows is None else _cut_lines(lines, most_rows):
        data = read_svmlight(run, options, layout, request.purpose)
        notes = list(dict.fromkeys([*notes, *data.notes]))
        widest = max(widest, data.X.shape[1])
        all_notes = (*_note_further_features(widest, layout), *notes)
        yield replace(data, rows=data.rows + rows_before, notes=all_notes)
        rows_before += len(data.rows)


def _note_further_features(width: int, layout: SvmlightLayout | None) -> list[str]:
    if layout is None or width <= layout.n_features:
        return []
    further = count_noun(width - layout.n_features, "feature")
    return [RoutineNote(f"The file has {further} more than the training data.")]


def _cut_lines(lines: Iterable[Line], most_rows: int) -> Iterator[list[Line]]:
    """Runs of lines. Each begins with a row, unless it is the first, so none has only comments."""
    run: list[Line] = []
    rows = characters = 0
    for line in lines:
        if not line[1].lstrip().startswith("#"):
            if rows >= most_rows or characters >= _RUN_CHARACTERS:
                yield run
                run, rows, characters = [], 0, 0
            rows, characters = rows + 1, characters + len(line[1])
        run.append(line)
    yield run
