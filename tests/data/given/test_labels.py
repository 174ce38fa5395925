"""Labels come back as they were given."""

from datetime import date
from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import svmkit
from svmkit import DataError, fit, plots
from svmkit.base.arrays import as_object_array
from svmkit.formulations import SoftMargin

CODES = np.arange(18) % 3
X = 10.0 * np.eye(3, 2)[CODES] + np.random.default_rng(0).normal(0, 0.3, (18, 2))
SAVED = {
    "huge": [1, 2**63 + 2, 2**63 + 3],
    "beyond 64 bits": [-1, 10**30, 10**30 + 1],
    "int and float": [1.0, 2**53, 2**53 + 1],
    "bool and int": [False, True, 2],
    "trailing NULs": ["a", "a\0", "a\0\0"],
    "inner NULs": ["a\0a", "a\0b", "a\0c"],
    "bytes": [b"a", b"b", b"\xff"],
}
NOT_SAVED = {
    "tuples": [(0, "a"), (0, "b"), (1, "a")],
    "ragged tuples": [(0,), (0, 1), (0, 1, 2)],
    "decimals": [Decimal("0.1"), Decimal("0.10000000000000000001"), Decimal(1)],
    "dates": [date(2020, 1, day) for day in (1, 2, 3)],
    "bytes with NULs": [b"a", b"a\0", b"b"],
}
LABELS = SAVED | NOT_SAVED


def over(cases):
    return pytest.mark.parametrize("classes", cases.values(), ids=cases)


def column(classes):
    return [classes[k] for k in CODES]


def assert_identical(found, expected):
    assert [(type(v), v) for v in found.tolist()] == [(type(v), v) for v in expected]


@over(LABELS)
@pytest.mark.parametrize("form", [list, as_object_array, lambda y: pd.Series(y, dtype=object)])
def test_labels_come_back_as_given(classes, form):
    y = column(classes)
    model = fit(SoftMargin(), X, form(y), class_weight={classes[1]: 2}, multiclass="ovr")
    assert_identical(model.classes, classes)
    assert_identical(model.predict(X), y)
    assert list(model.models) == classes
    assert model.score(X, form(y)) == 1
    assert model.score(X, form(y[1:] + y[:1])) == 0
    weighted = fit(SoftMargin(), X, CODES, sample_weight=1 + (CODES == 1), multiclass="ovr")
    assert model.objective == pytest.approx(weighted.objective)


@over(LABELS)
def test_labels_survive_dask_comparisons_plots_and_estimators(classes):
    y, rows = column(classes), da.from_array(X, chunks=(7, 2))
    model = fit(SoftMargin(), rows, y)
    assert_identical(model.predict(rows).compute(), y)
    assert model.score(rows, da.from_array(as_object_array(y), chunks=5)) == 1
    table = svmkit.compare(X, y, [SoftMargin()], ["clarabel"], cv=2, test=(X, y)).frame
    assert table.cv_mean.tolist() == table.test_score.tolist() == [1]
    estimator = svmkit.SVMClassifier().fit(X, y)
    assert_identical(estimator.classes_, classes)
    assert estimator.score(X, y) == 1
    ax = plots.boundary(estimator.model_, X, y, ax=Figure().subplots())
    assert [len(points.get_offsets()) for points in ax.collections[:3]] == [6, 6, 6]


@over(SAVED)
def test_numbers_and_strings_are_saved_exactly(classes, tmp_path):
    fit(SoftMargin(), X, column(classes)).save(tmp_path / "model.svm")
    assert_identical(svmkit.load(tmp_path / "model.svm").predict(X), column(classes))


@over(NOT_SAVED)
def test_other_labels_are_not_saved(classes, tmp_path):
    with pytest.raises(DataError, match="cannot be saved"):
        fit(SoftMargin(), X, column(classes)).save(tmp_path / "model.svm")


@pytest.mark.parametrize("unit", ["D", "us", "ns"])
def test_a_date_is_one_class_in_any_unit(unit):
    days = column(NOT_SAVED["dates"])
    y = np.array(days, dtype=f"datetime64[{unit}]")
    model = fit(SoftMargin(), X, y, class_weight={days[1]: 2})
    assert model.predict(X).dtype == y.dtype
    assert model.score(X, days) == model.score(X, pd.Series(y)) == 1
    assert model.objective == fit(SoftMargin(), X, CODES, class_weight={1: 2}).objective


def test_a_score_does_not_round_labels_to_match():
    model = fit(SoftMargin(), X, np.array([0, 1, 2**53 + 1])[CODES])
    assert model.score(X, np.array([0.0, 1.0, 2.0**53])[CODES]) == pytest.approx(2 / 3)


def test_mixed_numbers_can_still_look_continuous():
    with pytest.raises(DataError, match="continuous"):
        fit(SoftMargin(), X, column([1, 2.5, 3]))


@pytest.mark.parametrize("infinite", [np.inf, -np.inf, np.float32("inf"), Decimal("Infinity")])
@pytest.mark.parametrize("convert", [list, as_object_array, lambda y: pd.Series(y, dtype=object)])
def test_an_infinite_label_among_other_types_is_missing(infinite, convert):
    y = [0, 1] * 9
    y[5] = infinite
    with pytest.raises(DataError, match="missing label in row 5"):
        fit(SoftMargin(), X, convert(y))
