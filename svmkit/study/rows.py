"""The rows that a comparison fits and scores, and their folds."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from svmkit.base.errors import DataError, SmallClassWarning
from svmkit.base.types import Array, Features, Matrix, Targets
from svmkit.base.wording import name_classes
from svmkit.data.given.features import Columns, as_features, check_finite, column_names
from svmkit.data.given.labels import class_positions, encode_labels, label_list
from svmkit.data.given.objects import OBJECT_COLUMNS, as_objects
from svmkit.data.given.pairing import pair_groups, pair_targets
from svmkit.data.given.side import Side, SideLike, as_side, take_side
from svmkit.data.given.targets import Task, as_given
from svmkit.model.functions import pad_columns
from svmkit.model.inputs.imputer import Imputation, zero_gaps
from svmkit.model.inputs.loaded_rows import CutRows
from svmkit.model.inputs.schema import Schema


class Splitter(Protocol):
    def split(self, X: Matrix, y: Array, /) -> Iterable[tuple[Array, Array]]: ...


Folds = int | Splitter | Iterable[tuple[Targets, Targets]]
TestData = tuple[Features, Targets] | tuple[Features, Targets, SideLike]


@dataclass(frozen=True, eq=False)
class StudyRows:
    """Arrays, or Dask collections. `is_gram` says that X is a precomputed kernel matrix."""

    X: Matrix
    y: Matrix
    weight: Matrix = None
    columns: Columns = None
    is_gram: bool = False
    side: Side = field(default_factory=dict)
    has_gaps: bool = False
    """Whether X may hold NaN, for each fit to impute."""
    groups: Array | None = None
    """A number for each row. Rows with one number are never on both sides of a fold."""

    def take(self, rows: Array, columns: Array | None = None) -> "StudyRows":
        """Some rows; of a kernel matrix, against the training rows `columns` or themselves."""
        X, names = self.X[rows], self.columns
        if self.is_gram:
            X, names = X[:, rows if columns is None else columns], None
        y, weight, groups = (
            None if values is None else values[rows]
            for values in (self.y, self.weight, self.groups)
        )
        side = take_side(self.side, rows)
        return replace(self, X=X, y=y, weight=weight, columns=names, side=side, groups=groups)

    def split(self, train: Array, held_out: Array) -> tuple["StudyRows", "StudyRows"]:
        """The two sides of a fold."""
        return self.take(train), self.take(held_out, columns=train)


def check_training_rows(
    task: Task,
    X: Features,
    y: Targets | None,
    sample_weight: Targets | None,
    is_gram: bool,
    side: SideLike = None,
    groups: Targets | None = None,
    *,
    are_objects: bool = False,
    has_gaps: bool = False,
) -> StudyRows:
    columns: Columns
    if are_objects:
        columns, matrix = OBJECT_COLUMNS, as_objects(X)
    else:
        columns, matrix = column_names(X), as_features(X)
        check_finite(zero_gaps(matrix) if has_gaps else matrix, columns)
    is_scored = task != "one-class" or _marks_outliers(y)
    if is_scored:
        task = _choose_scoring_task(task)
    targets, weight = pair_targets(task, X, matrix.shape[0], y, sample_weight)
    return StudyRows(
        X=matrix,
        y=targets if is_scored else None,
        weight=None if sample_weight is None else weight,
        columns=columns,
        is_gram=is_gram,
        side=as_side(side, X, matrix.shape[0]),
        has_gaps=has_gaps,
        groups=pair_groups(X, matrix.shape[0], groups),
    )


def _marks_outliers(y: Targets | None) -> bool:
    """Whether the labels are ±1. Any others say nothing about a one-class model."""
    return y is not None and set(as_given(y).ravel().tolist()) <= {-1, 1}


def check_test_rows(task: Task, test: TestData, train: StudyRows) -> StudyRows:
    """The test rows, in the training columns. Sparse ones may be narrower or wider."""
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise DataError("test must be a pair (X, y), or (X, y, side).")
    X: Matrix = test[0]
    try:
        X = as_objects(X) if train.columns == OBJECT_COLUMNS else _match_columns(X, train)
        y, _ = pair_targets(_choose_scoring_task(task), test[0], X.shape[0], test[1])
        side = as_side(test[2] if len(test) == 3 else None, test[0], X.shape[0])
    except DataError as error:
        error.prepend("In the test data: ")
        raise
    if task == "classification" and (class_positions(encode_labels(train.y)[0], y) < 0).all():
        raise DataError(
            f"No test label, such as {label_list(y[:1])[0]!r}, occurs in the training data."
        )
    if task == "one-class" and not _marks_outliers(y):
        raise DataError("The test labels must be 1 for inliers and -1 for outliers.")
    return StudyRows(X, y, side=side)


def _match_columns(X: Matrix, train: StudyRows) -> Matrix:
    d, is_cut = train.X.shape[1], isinstance(X, CutRows)
    if sp.issparse(X) and not train.is_gram:
        d = max(d, X.shape[1])
        X = pad_columns(X, d)
    # NaN for NaN: the gaps are let through, for each model to fill with its own values.
    gaps = Imputation("none", np.full(d, np.nan)) if train.has_gaps else None
    X = Schema(d, train.columns, imputation=gaps).prepare(X)
    return CutRows(X) if is_cut else X


def make_folds(
    cv: Folds, task: Task, data: StudyRows, seed: int, where: str = ""
) -> list[tuple[Array, Array]]:
    """A number of shuffled folds, stratified for classes; or a splitter's; or the given ones.

    `where` begins a warning.
    """
    from sklearn import model_selection as selection

    if data.y is None:
        raise DataError("cv needs y to score against: 1 for inliers and -1 for outliers.")
    y, n_folds = data.y, int(cv) if isinstance(cv, int | np.integer) else None
    if task == "classification":
        labels, y = encode_labels(y)
        if n_folds is not None:
            _check_class_sizes(labels, np.bincount(y), n_folds, where)
    try:
        if n_folds is not None:
            kinds = (selection.KFold, selection.StratifiedKFold)
            if data.groups is not None:
                if (count := len(np.unique(data.groups))) < n_folds:
                    raise ValueError(f"{cv} folds need as many groups, not {count}. Use fewer.")
                kinds = (selection.GroupKFold, selection.StratifiedGroupKFold)
            cv = kinds[task == "classification"](cv, shuffle=True, random_state=seed)
        grouping = {} if data.groups is None else {"groups": data.groups}
        given = selection.check_cv(cv).split(data.X, y, **grouping)
        with warnings.catch_warnings():
            if n_folds is not None:
                # A small class has been named already.
                warnings.filterwarnings("ignore", "The least populated class")
            pairs = [(_as_numbers(a, len(y)), _as_numbers(b, len(y))) for a, b in given]
    except ValueError as error:
        raise DataError(f"cv cannot split the data: {error}") from error
    if not pairs:
        raise DataError("cv gave no folds.")
    if data.groups is not None:
        _check_groups_apart(pairs, data.groups)
    return pairs


def _check_class_sizes(labels: Array, counts: Array, n_folds: int, where: str) -> None:
    if len(labels) == 2 and (is_single := counts == 1).any():
        raise DataError(
            f"{name_classes(label_list(labels[is_single]))} only one row, so the fold that holds "
            "it out has one class to fit on. Add rows."
        )
    if counts.max() < n_folds:
        raise DataError(
            f"cv = {n_folds} needs that many rows in some class, but the largest has "
            f"{counts.max()}. Use fewer folds."
        )
    if (is_small := counts < n_folds).any():
        warnings.warn(
            f"{where}{name_classes(label_list(labels[is_small]))} fewer than {n_folds} rows, so "
            "some folds are scored without every class.",
            SmallClassWarning,
            stacklevel=4,
        )


def _as_numbers(rows: Targets, n: int) -> Array:
    """One side of a fold, which may be given as a mask."""
    if not np.asarray(rows).size:
        raise ValueError("one side of a fold has no rows.")
    try:
        return np.asarray(np.arange(n)[np.asarray(rows)])
    except IndexError as error:
        raise ValueError(f"a fold does not name some of the {n} rows ({error}).") from error


def _check_groups_apart(pairs: list[tuple[Array, Array]], groups: Array) -> None:
    for number, (train, held_out) in enumerate(pairs, 1):
        if np.isin(groups[held_out], groups[train]).any():
            raise DataError(
                f"Fold {number} of cv has rows of one group on both sides. With groups, pass a "
                "number as cv, or a splitter such as GroupKFold."
            )


def _choose_scoring_task(task: Task) -> Task:
    """A one-class model is scored against labels."""
    return "classification" if task == "one-class" else task
