"""Changes to the training rows of a fold, such as wrong labels, which every method then shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from svmkit.base.checks import check_number
from svmkit.base.errors import DataError
from svmkit.base.types import Array, Features, Matrix, Targets
from svmkit.data.given.labels import class_positions, encode_labels, label_list
from svmkit.data.given.objects import OBJECT_COLUMNS
from svmkit.data.given.targets import Task, as_given
from svmkit.study.across.fingerprint import fingerprint, list_reachable
from svmkit.study.across.generators import seeding_generators
from svmkit.study.names.user_files import explain_exceptions
from svmkit.study.rows import StudyRows, check_training_rows

Corrupt: TypeAlias = Callable[[Matrix, Array, np.random.Generator], tuple[Features, Targets]]


def label_noise(rate: float) -> Corrupt:
    """Make a `corrupt` for `compare_datasets` that gives some training rows a wrong label.

    The rows are drawn at random, and each gets one of the other classes, with equal chances. From
    the same generator, a higher rate makes the errors of a lower one, and more.

    Args:
        rate: The share of the rows, from 0 to 1. Their number is rounded to the nearest.

    Returns:
        A function of (X, y, rng) that returns X and the new labels.

    Raises:
        DataError: If the rate is out of its range.

    Examples:
        >>> import numpy as np
        >>> import svmkit
        >>> X, y = svmkit.datasets.overlapping()
        >>> _, noisy = svmkit.label_noise(0.2)(X, y, np.random.default_rng(0))
        >>> int((noisy != y).sum()), len(y)
        (40, 200)
    """
    check_number("The rate of label noise", rate, high=1, closed=True)
    return _LabelNoise(float(rate))


@dataclass(frozen=True, repr=False)
class _LabelNoise:
    rate: float

    def __call__(self, X: Matrix, y: Targets, rng: np.random.Generator) -> tuple[Matrix, Array]:
        classes, codes = encode_labels(as_given(y))
        if len(classes) < 2:
            raise DataError("These rows have one class, so there is no wrong label to give.")
        order, steps = rng.permutation(len(codes)), rng.integers(1, len(classes), len(codes))
        steps[order[round(self.rate * len(codes)) :]] = 0
        return X, classes[(codes + steps) % len(classes)]

    def __repr__(self) -> str:
        return f"label_noise({self.rate:g})"


class CorruptedFold(NamedTuple):
    """X is None if it is as it was, so that label noise holds no copy of it for each fold."""

    X: Matrix | None
    y: Array

    def apply(self, train: StudyRows) -> StudyRows:
        """With copies, since the next method is to get the same."""
        return replace(train, X=train.X if self.X is None else self.X.copy(), y=self.y.copy())


def check_corrupt(corrupt: object, task: Task) -> None:
    if not (corrupt is None or callable(corrupt)):
        raise DataError(
            "corrupt must be a function of (X, y, rng), such as svmkit.label_noise(0.2), not "
            f"{corrupt!r:.60}."
        )
    if isinstance(corrupt, _LabelNoise) and task != "classification":
        raise DataError.with_remedy(
            f"Label noise swaps the classes of training rows, and these methods are for {task}. ",
            "Pass a function of (X, y, rng) of your own as corrupt.",
            "Pass a function of (X, y, rng) of your own as --corrupt my_file.py:name.",
        )


def corrupt_fold(
    corrupt: Corrupt, task: Task, rows: StudyRows, train: Array, seed: int, fold: int
) -> CorruptedFold:
    """Call `corrupt` on a copy of the fold's training rows, and check what it returns."""
    given = rows.take(train)
    before, rng = fingerprint(given.X), np.random.default_rng([seed, fold])
    shape, context = given.X.shape, f"corrupt failed on fold {fold}"
    with seeding_generators(seed + fold, list_reachable(corrupt)), explain_exceptions(context):
        returned = corrupt(given.X, given.y, rng)
    try:
        if not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise DataError(f"It must be a pair (X, y), not {returned!r:.60}.")
        are_objects = rows.columns == OBJECT_COLUMNS
        new = check_training_rows(
            task, *returned, None, rows.is_gram, are_objects=are_objects, has_gaps=rows.has_gaps
        )
        is_tied = rows.is_gram or rows.side or rows.weight is not None or rows.groups is not None
        if new.X.shape[1:] != shape[1:] or (is_tied and new.X.shape != shape):
            raise DataError(
                f"X has the shape {new.X.shape}, and had {shape}. The columns must stay, and so "
                "must the rows if they have weights, groups, side data or a precomputed kernel."
            )
        if new.y is None:
            raise DataError("y must hold 1 for inliers and -1 for outliers.")
        if task == "classification":
            _check_classes(new.y, encode_labels(rows.y)[0])
    except DataError as error:
        error.prepend(f"In what corrupt returned for fold {fold}: ")
        raise
    # Copies, since the function may fill the same arrays for the next fold.
    return CorruptedFold(None if fingerprint(new.X) == before else new.X.copy(), new.y.copy())


def _check_classes(y: Array, classes: Array) -> None:
    """A new class is a slip, such as -y for labels of 0 and 1: no held-out row could be of it."""
    if (is_new := class_positions(classes, y) < 0).any():
        raise DataError(
            f"y has the label {label_list(y[is_new][:1])[0]!r}, which is no class of the data. "
            f"corrupt gets the labels as they are, such as {label_list(classes[:2])}."
        )
