"""A row of a Dask frame stays with its label and weight, whatever made the frame."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import svmkit
from svmkit import DataError, fit
from svmkit import formulations as F
from svmkit.data.dask.runs import cut_into_runs
from svmkit.datasets import correlated

COLUMNS = ["a", "b", "c"]
X, Y = correlated(600, 3)
ROW = np.arange(600)
TABLE = pd.DataFrame(X, columns=COLUMNS).assign(
    label=Y,
    day=ROW % 7,
    weight=1.0 + ROW % 3,
    target=X @ [1, 2, 3] + np.sin(ROW),
    key=ROW * 7 % 601,
)
DAYS = pd.DataFrame({"day": range(7), "rain": range(7)})
MODEL = fit(F.SoftMargin(), TABLE[COLUMNS], Y, sample_weight=TABLE.weight)
REORDERINGS = {
    "sort": lambda rows: rows.sort_values("day"),
    "shuffle": lambda rows: rows.shuffle("day"),
    "merge": lambda rows: rows.merge(dd.from_pandas(DAYS, npartitions=3), on="day"),
    "set_index": lambda rows: rows.set_index("day"),
    "groupby": lambda rows: rows.groupby("key").first(split_out=3),
    "small groupby": lambda rows: rows.groupby("key").mean(),
    "broadcast": lambda rows: rows.merge(dd.from_pandas(DAYS, 2), on="day", broadcast=True),
    "sample": lambda rows: rows.shuffle("day").sample(frac=1.0),
    "repartition": lambda rows: rows.shuffle("day").repartition(npartitions=5),
    "persist": lambda rows: rows.sort_values("day").persist(),
}


def lazy(table=TABLE):
    return dd.from_pandas(table, npartitions=3)


def assert_pairs(X, y, weight):
    model = fit(F.SoftMargin(), X, y, sample_weight=weight)
    assert model.objective == pytest.approx(MODEL.objective, rel=1e-6)
    expected = MODEL.score(TABLE[COLUMNS], Y, TABLE.weight)
    assert MODEL.score(X, y, weight) == pytest.approx(expected)


def test_a_frame_sorted_with_ties_has_the_optimum_of_its_rows():
    rows = lazy().sort_values("day")
    model = fit(F.SoftMargin(), rows[COLUMNS], rows["label"])
    assert model.objective == pytest.approx(249.539, abs=1e-3)


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)
def test_columns_of_one_frame_stay_paired(reorder):
    rows = reorder(lazy())
    assert_pairs(rows[COLUMNS], rows.label, rows.weight)


@pytest.mark.parametrize("method", ["disk", "tasks"])
def test_arrays_of_one_frame_stay_paired(method):
    rows = lazy().sort_values("day", shuffle_method=method)
    assert_pairs(rows[COLUMNS].values, rows.label.to_dask_array(lengths=True), rows.weight)


@pytest.mark.parametrize("formulation", [F.EpsilonSVR(), F.OneClass(0.3)], ids=repr)
def test_targets_and_weights_stay_paired(formulation):
    model, expected = (
        fit(formulation, rows[COLUMNS] + 5, rows.target, sample_weight=rows.weight)
        for rows in (lazy().shuffle("day"), TABLE)
    )
    assert model.objective == pytest.approx(expected.objective, rel=1e-6)


def test_parquet_is_read_once_and_only_for_the_columns_used(tmp_path):
    lazy().to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path).sort_values("day")
    assert_pairs(rows[COLUMNS], rows.label, rows.weight)
    graph = dict(cut_into_runs({"X": rows[COLUMNS], "y": rows.label})["X"].parts[0].dask)
    reads = dask.get(graph, [key for key in graph if "parquet" in str(key)])
    assert sum(map(len, reads)) == len(TABLE)
    assert {name for read in reads for name in read} <= {*COLUMNS, "label", "day", "_partitions"}


@pytest.mark.parametrize("name", ["sort", "merge", "small groupby", "broadcast"])
def test_arrays_of_parquet_columns_that_are_cut_differently_are_refused(name, tmp_path):
    dd.from_pandas(TABLE.assign(u=0.5, v=0.5), npartitions=12).to_parquet(tmp_path)
    rows = REORDERINGS[name](dd.read_parquet(tmp_path))
    assert MODEL.score(rows[COLUMNS], rows.label) == MODEL.score(X, Y)
    with pytest.raises(DataError, match=r"paired with y.*persist"):
        MODEL.score(rows[COLUMNS].values, rows.label.values)
    rows = rows.persist()
    assert MODEL.score(rows[COLUMNS].values, rows.label.values) == MODEL.score(X, Y)


@pytest.mark.parametrize(
    "derive",
    [
        lambda rows: rows[COLUMNS] - rows[COLUMNS].mean(),
        lambda rows: rows.groupby("key", sort=True).mean()[COLUMNS],
    ],
    ids=["centred", "sorted groups"],
)
def test_a_reduction_that_keeps_an_order_is_no_shuffle(derive):
    found = MODEL.predict(derive(lazy())).compute()
    assert_array_equal(found, MODEL.predict(derive(TABLE)))


def test_values_for_each_row_follow_an_order_that_the_data_fixes():
    rows, table = lazy().sort_values("key"), TABLE.sort_values("key")
    model = fit(F.SoftMargin(), rows[COLUMNS], table.label.to_numpy())
    expected = fit(F.SoftMargin(), table[COLUMNS], table.label)
    assert_allclose(model.slack.compute(), expected.slack, atol=1e-5)
    assert_array_equal(model.support.compute(), expected.support)
    assert_array_equal(model.predict(rows[COLUMNS]).compute(), expected.predict(table[COLUMNS]))


def test_values_for_each_row_are_refused_until_the_order_is_fixed():
    rows = lazy().sort_values("day")
    model = fit(F.SoftMargin(), rows[COLUMNS], rows.label)
    for values in (model.alpha, model.slack, model.support, model.predict(rows[COLUMNS])):
        with pytest.raises(DataError, match=r"matched to their rows.*persist"):
            values.compute()
    with pytest.raises(DataError, match=r"paired with y.*persist"):
        fit(F.SoftMargin(), rows[COLUMNS], rows.label.compute().to_numpy())
    with pytest.raises(DataError, match=r"paired with y.*persist"):
        fit(F.SoftMargin(), rows[COLUMNS].compute().to_numpy(), rows.label)
    rows = rows.persist()
    model, table = fit(F.SoftMargin(), rows[COLUMNS], rows.label), rows.compute()
    slack = np.maximum(1 - table.label * model.decision_function(table[COLUMNS]), 0)
    assert_allclose(model.slack.compute(), slack, atol=1e-5)


def test_counts_need_no_order():
    found, expected = (
        svmkit.regularization_path(F.SoftMargin(), rows[COLUMNS], rows.label, values=[1]).frame
        for rows in (lazy().shuffle("day"), TABLE)
    )
    assert_allclose(found[["objective", "n_support"]], expected[["objective", "n_support"]], 1e-6)


@pytest.mark.parametrize("restless", ["X", "y", "sample_weight"])
def test_an_order_that_changes_between_passes_is_refused(restless):
    seeds = iter(range(10**9))

    def reordered(part):
        return part.sample(frac=1, random_state=next(seeds)).set_axis(part.index)

    rows = lazy()
    given = {"X": rows[COLUMNS], "y": rows.label, "sample_weight": rows.weight}
    given[restless] = given[restless].map_partitions(reordered)
    with pytest.raises(DataError, match=r"another order.*persist"):
        fit(F.SoftMargin(), **given)


def test_a_score_finds_an_order_that_changes():
    seeds = iter(range(10**9))
    rows = lazy().map_partitions(lambda part: part.sample(frac=1, random_state=next(seeds)))
    with pytest.raises(DataError, match=r"another order.*persist"):
        MODEL.score(rows[COLUMNS].values, rows.label.values)


@pytest.mark.parametrize("y", [TABLE.label, lazy().label.repartition(npartitions=2)])
def test_an_index_in_another_order_is_refused(y):
    X = lazy().sort_values("key")[COLUMNS]
    with pytest.raises(DataError, match="index of y is that of X in another order"):
        fit(F.SoftMargin(), X, y)
    with pytest.raises(DataError, match="index of y is that of X in another order"):
        MODEL.score(X, y)
    by_position = MODEL.score(TABLE.sort_values("key")[COLUMNS], Y)
    estimator = svmkit.SVMClassifier().fit(TABLE[COLUMNS], Y, TABLE.weight)
    assert estimator.score(X, y) == pytest.approx(by_position)


def test_indexes_that_count_each_partition_name_no_rows():
    def cut(values, row):
        parts = [values.iloc[:row], values.iloc[row:]]
        return dd.from_map(lambda k: parts[k].reset_index(drop=True), [0, 1])

    assert_pairs(cut(TABLE[COLUMNS], 200), cut(TABLE.label, 400), TABLE.weight)


def test_an_estimator_keeps_the_columns_of_one_frame_paired():
    rows = lazy().sort_values("day")
    estimator = svmkit.SVMClassifier().fit(rows[COLUMNS], rows.label, rows.weight)
    assert estimator.model_.objective == pytest.approx(MODEL.objective, rel=1e-6)
