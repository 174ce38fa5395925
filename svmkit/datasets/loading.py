"""One way in for every source of data: a bundled name, a file of any kind, or a data frame."""

import os
import warnings
from collections.abc import Generator
from dataclasses import fields
from pathlib import Path
from typing import Any, cast

import numpy as np

from svmkit.base.atomic import FilePath
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Matrix, Tabular
from svmkit.base.wording import count_noun
from svmkit.data.frames import as_pandas, frame_columns
from svmkit.datasets.bundled import BUNDLED, read_bundled
from svmkit.datasets.data import Data, RoutineNote
from svmkit.datasets.options import Purpose, ReadOptions
from svmkit.datasets.sources import Request, get_layout, read_file, read_frames
from svmkit.model.inputs.imputer import Imputation
from svmkit.model.inputs.layout import SvmlightLayout, TableLayout
from svmkit.model.inputs.loaded_rows import CutRows, SerialLayout, SerialRows, refuse_cut_rows
from svmkit.model.predictor import Predictor

# A run has about this many features or scores in all, and no more than this many rows.
_RUN_VALUES, _MOST_RUN_ROWS = 2**21, 2**15


def load(
    name_or_path: FilePath | Tabular,
    like: FilePath | Tabular | Data | Predictor | None = None,
    **options: object,
) -> tuple[Matrix, Array | Any]:
    """Load X and y from a bundled data set, a file or a data frame.

    Args:
        name_or_path: One of `BUNDLED`; a table, an ARFF file or an svmlight file, which may be
            compressed, or "-" to read one from standard input; a Parquet, .xlsx or .mat file; or a
            pandas, Polars or Arrow frame.
        like: For a test file: the training file, its `Data`, or a model. X then has the same
            columns, encoding and index base, and missing values are filled as in `like`. Further
            svmlight features are cut off, unless `n_features` makes room for them. A model whose
            scores would change, as an RBF kernel's do, then refuses the rows.
        **options: Those of `ReadOptions`, such as `label="species"` or `drop_missing=True`; and
            `formulation`, as for `read`. For `weight`, `groups`, `side` and `keep`, call `read`.

    Returns:
        X of shape (n, d), which is sparse for an svmlight file, and y of shape (n,), or None if
            there are no labels.

    Raises:
        DataError: If the file is missing or cannot be understood, an option does not suit it, or
            only some rows have labels.

    Warns:
        UserWarning: For whatever `read` would note, but for rows that were to be dropped or
            imputed.

    Examples:
        >>> import svmkit
        >>> X, y = svmkit.datasets.load("iris")
        >>> X.shape, y.shape
        ((150, 4), (150,))
    """
    if extra := [name for name in ("weight", "groups", "side", "keep") if name in options]:
        raise DataError(f"load gives only X and y. For {extra[0]}, call svmkit.datasets.read.")
    prefix = _name_source(name_or_path)
    if not isinstance(like, Data | Predictor | None):
        # The layout now has the label's name; its number may differ in the second file.
        like, options = read(like, None, **options), {**options, "label": None}
    data = read(name_or_path, like, **options)
    if data.labelled is not None:
        raise DataError(f"{prefix}Some rows have no label. Pass label=False to load X alone.")
    X, notes = data.X, [note for note in data.notes if not isinstance(note, RoutineNote)]
    if imputation := _find_imputation(data, like, cast(str | None, options.get("impute"))):
        X = imputation(X)
    if isinstance(data.layout, SerialLayout):
        X = SerialRows(X)
        X.layout = data.layout
    elif isinstance(data.layout, SvmlightLayout):
        d = max(data.layout.n_features, cast(int, options.get("n_features") or 0))
        X = _cut_features(X, d, like, notes)
    for note in notes:
        warnings.warn(prefix + note, stacklevel=2)
    return X, data.y


def _cut_features(X: Matrix, d: int, like: Data | Predictor | None, notes: list[str]) -> Matrix:
    """The first d features, in a form that no model whose scores need the others will take."""
    width = X.shape[1]
    if width <= d:
        return X
    is_harmless = isinstance(like, Predictor) and like.ignores_further_features
    if is_harmless or not X.data[X.indices >= d].any():
        return X[:, :d]
    if isinstance(like, Predictor):
        raise refuse_cut_rows(width)
    notes.append(
        f"Cut off {count_noun(width - d, 'feature')} that the training data lacks, which changes "
        "an RBF kernel's scores, though not a linear model's. To keep them, load both files with "
        f"n_features={width}."
    )
    return CutRows(X[:, :d])


def _find_imputation(
    data: Data, like: Data | Predictor | None, kind: str | None
) -> Imputation | None:
    holds_numbers = isinstance(data.layout, TableLayout) and data.X.dtype != object
    if not holds_numbers or not np.isnan(data.X).any():
        return None
    if isinstance(like, Predictor):
        return like.schema.imputation
    training = like or data
    return None if kind is None else Imputation.fitted(kind, training.X, training.weight)


def read(
    name_or_path: FilePath | Tabular,
    like: Data | Predictor | None = None,
    *,
    formulation: object = None,
    **options: object,
) -> Data:
    r"""Read data as `load` does, and keep what is known of its columns and rows.

    With `impute` missing values stay NaN, so that `fit` and `compare` can fill them within each
    fold. All of an svmlight file's features are kept.

    Args:
        name_or_path: As in `load`.
        like: For a test file: the training `Data`, or a model. X then has the same columns,
            encoding and index base.
        formulation: What the data is for, if that is known. A table for a one-class model has no
            label column by default, and the rows of a precomputed kernel are never padded.
            For a kernel on strings, X is the table's one column of text.
        **options: Those of `ReadOptions`.

    Returns:
        The features and labels, with their layout and any notes.

    Raises:
        DataError: If the file is missing or cannot be understood, or an option does not suit it.

    Examples:
        >>> import svmkit
        >>> from pathlib import Path
        >>> _ = Path("fruit.csv").write_text("size,colour,kind\n7,red,apple\n5,green,lime\n")
        >>> data = svmkit.datasets.read("fruit.csv", one_hot="colour")
        >>> data.layout.features, data.y.tolist()
        (('size', 'colour=green', 'colour=red'), ['apple', 'lime'])
    """
    (data,) = _read_runs(name_or_path, like, formulation, options, most_rows=None)
    return data


def stream(
    name_or_path: FilePath | Tabular, model: Predictor, **options: object
) -> Generator[Data, None, None]:
    r"""Read rows for a model to predict, in runs that take bounded memory however long the file.

    Args:
        name_or_path: As in `load`.
        model: The fitted model, whose columns and encoding the rows get.
        **options: Those of `ReadOptions`.

    Returns:
        A generator of one `Data` for each run. The notes of the last speak of the whole file.

    Raises:
        DataError: As `read` does, but earlier runs may have been yielded by then.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> from pathlib import Path
        >>> model = svmkit.fit(SoftMargin(), [[0], [2]], [0, 1])
        >>> _ = Path("new.svm").write_text("0 1:0.5\n1 1:3\n")
        >>> [model.predict(run.X) for run in svmkit.datasets.stream("new.svm", model)]
        [array([0, 1])]
    """
    width = 1 if model.classes is None else len(model.classes)
    if not isinstance(model.schema.layout, SvmlightLayout):
        width += model.schema.n_features
    most_rows = max(min(_RUN_VALUES // width, _MOST_RUN_ROWS), 1)
    return _read_runs(name_or_path, model, None, options, most_rows)


def _read_runs(
    source: FilePath | Tabular,
    like: Data | Predictor | None,
    formulation: object,
    options: dict[str, object],
    most_rows: int | None,
) -> Generator[Data, None, None]:
    for name in options:
        check_choice("option", name, [option.name for option in fields(ReadOptions)])
    settings = ReadOptions(**options)  # type: ignore[arg-type]
    if settings.impute and isinstance(like, Predictor) and like.schema.imputation is None:
        raise DataError("The model has no values to impute. Fit it again with impute.")
    request = Request(settings, like, Purpose.of(formulation, like), most_rows)
    if not isinstance(source, str | os.PathLike):
        if frame_columns(source) is None:
            raise DataError(f"Data is read from a file or a data frame, not from {source!r:.60}.")
        yield from read_frames(iter([as_pandas(source)]), request, "a data frame")
        return
    path = Path(os.path.expanduser(source))
    if isinstance(source, str) and source in BUNDLED and not path.is_file():
        yield _read_bundled(source, request)
        return
    is_stdin = source == "-"
    if not (is_stdin or path.exists()):
        raise DataError(f"{source}: No such file. The bundled data sets are {', '.join(BUNDLED)}.")
    try:
        yield from read_file(None if is_stdin else path, request)
    except DataError as error:
        error.prepend(_name_source(source))
        raise


def _name_source(source: FilePath | Tabular) -> str:
    """What goes in front of a message about this source."""
    return f"{source}: " if isinstance(source, str | os.PathLike) else ""


def _read_bundled(name: str, request: Request) -> Data:
    request.options.allow_only(["impute", "unknown"], "a bundled data set")
    data, layout = read_bundled(name), get_layout(request.like)
    assert isinstance(data.layout, TableLayout)
    if layout is not None and getattr(layout, "features", None) != data.layout.features:
        raise DataError("This bundled data set has other columns than the training data.")
    return data
