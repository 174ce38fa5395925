"""From checked labels to weighted classes, alike for rows in memory and in Dask."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svmkit.base.checks import check_number
from svmkit.base.errors import DataError, Message, Remedy
from svmkit.base.types import Array, ClassWeight
from svmkit.data.given.labels import encode_labels, join_values, label_list, look_up
from svmkit.data.given.targets import Task

# More distinct whole numbers than this are measurements, however often each occurs.
_MOST_NUMERIC_CLASSES = 500
# So are more than this many, if a third of them occur only once.
_MOST_RARE_CLASSES = 20


class LabelCounts(NamedTuple):
    """The sorted distinct labels, with the number and the total weight of the rows of each.

    Rows that have no classes all count under one label.
    """

    labels: Array
    counts: Array
    totals: Array


def encode_targets(task: Task, y: Array, weight: Array) -> tuple[Array, LabelCounts]:
    """y, with each class label as its position among the distinct ones, and their counts."""
    if task != "classification":
        return y, LabelCounts(np.ones(1), np.array([len(y)]), np.array([weight.sum()]))
    labels, codes = encode_labels(y)
    # On many rows `bincount` is slow enough to show, and the commonest cases do without it.
    if len(labels) == 2:
        second = np.count_nonzero(codes)
        counts = np.array([len(codes) - second, second])
    else:
        counts = np.bincount(codes)
    totals = counts.astype(np.float64) if (weight == 1).all() else np.bincount(codes, weight)
    return codes, LabelCounts(labels, counts, totals)


def join_counts(parts: Sequence[LabelCounts]) -> LabelCounts:
    seen, counts, totals = map(join_values, zip(*parts, strict=True))
    labels, codes = encode_labels(seen)
    return LabelCounts(labels, np.bincount(codes, counts).astype(int), np.bincount(codes, totals))


def weigh_classes(
    task: Task, found: LabelCounts, class_weight: ClassWeight
) -> tuple[Array | None, Array, Array]:
    """The classes, their total weights, and each label's factor, which is 0 if it is no class."""
    if task != "classification":
        if class_weight is not None:
            raise DataError(
                "class_weight needs class labels; use sample_weight with this formulation."
            )
        if not found.totals[0] > 0:
            raise DataError("sample_weight is zero in every row.")
        return None if task == "regression" else np.array([-1, 1]), found.totals, np.ones(1)
    factors = _class_factors(class_weight, found.labels, found.totals)
    totals = found.totals * factors
    check_classes(found.labels, found.counts, totals)
    present = totals > 0
    return found.labels[present], totals[present], factors * present


def check_classes(labels: Array, counts: Array, totals: Array) -> None:
    """Refuse one class, or a continuous target."""
    present = label_list(labels[totals > 0])
    k = len(present)
    if not k:
        raise DataError("Every row has weight zero: sample_weight or class_weight leaves no data.")
    if k == 1:
        among = " among the rows of positive weight" * (len(labels) > 1)
        raise DataError(
            f"y has only one class{among}, {present[0]!r}; a classifier needs two or more."
        )
    if k > 2 and all(type(label) in (int, float) for label in present):
        are_rare = k > _MOST_RARE_CLASSES and (counts == 1).sum() > k / 3
        if are_rare or k > _MOST_NUMERIC_CLASSES or any(label % 1 for label in present):
            raise DataError(
                Message(
                    f"y looks continuous: {k:,} distinct numbers in {counts.sum():,} rows. ",
                    Remedy(
                        "For regression use EpsilonSVR; if they really are classes, pass them as "
                        "strings.",
                        "For regression use -f epsilon-svr; if they really are classes, write "
                        "them as text.",
                    ),
                )
            )


def _class_factors(class_weight: ClassWeight, labels: Array, totals: Array) -> Array:
    """The factor of each label. "balanced" gives every class the same total weight."""
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        share = totals.sum() / max(np.count_nonzero(totals), 1)
        return np.asarray(np.divide(share, totals, out=np.zeros(len(labels)), where=totals > 0))
    if not isinstance(class_weight, Mapping):
        raise DataError(f'class_weight must be a dict or "balanced", not {class_weight!r}.')
    factors, positions = np.ones(len(labels)), look_up(labels, class_weight)
    names_all = set(positions) >= set(range(len(labels)))
    for (label, factor), position in zip(class_weight.items(), positions, strict=True):
        check_number(f"class_weight[{label!r}]", factor, closed=True)
        if position >= 0:
            factors[position] = factor
        # A subset, such as a fold, may lack a class; a misspelt label leaves a real one unnamed.
        elif not names_all:
            raise DataError(
                f"class_weight names {label!r}, which is not a label in y: {label_list(labels)}."
            )
    return factors
