"""Text, gaps, weights and side data, alike in text files, Parquet files and data frames."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import svmkit
from svmkit import DataError
from svmkit.datasets import load, read
from svmkit.formulations import SoftMargin
from svmkit.model.inputs.imputer import Imputation

TEXT = """mass,site,zip,ok,y
1.5,north,007,TRUE,a
,south,12,FALSE,a
4,NA,007,FALSE,b
-999.0, north,,TRUE,b
"""
OPTIONS = {"one_hot": "text,zip,ok", "impute": "median", "missing": "-999"}
ENCODED = [
    [1.5, 0, 1, 0, 0, 1, 0, 0, 1],
    [np.nan, 0, 0, 1, 0, 0, 1, 1, 0],
    [4, 1, 0, 0, 0, 1, 0, 1, 0],
    [np.nan, 0, 1, 0, 1, 0, 0, 0, 1],
]
KINDS = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "categories": lambda frame: frame.astype({"site": "category", "zip": "category"}),
    "arrow": pa.Table.from_pandas,
}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="t.csv"):
    Path(name).write_text(text)
    return name


def fit_table(source, **options):
    data = read(source, **options)
    return svmkit.fit(
        SoftMargin(), data.X, data.y, impute=options.get("impute"), layout=data.layout
    )


def test_a_gap_in_a_category_is_a_category():
    data = read(write(TEXT), **OPTIONS)
    np.testing.assert_array_equal(data.X, ENCODED)
    assert data.layout.features[:4] == ("mass", "site=(missing)", "site=north", "site=south")


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_gets_the_encoding_of_a_file(kind):
    fit_table(write(TEXT), **OPTIONS).save("m.svm")
    model, frame = svmkit.load("m.svm"), KINDS[kind](pd.read_csv("t.csv"))
    filled = np.nan_to_num(ENCODED, nan=2.75)
    np.testing.assert_array_equal(model.schema.prepare(frame), filled)
    np.testing.assert_array_equal(load(frame, like=model)[0], filled)
    # As numbers, 12 sorts before 7, where as text it follows 007.
    own = read(frame, **OPTIONS)
    np.testing.assert_array_equal(own.X[:, [0, 1, 2, 3, 4, 6, 5, 7, 8]], ENCODED)
    assert own.y.tolist() == ["a", "a", "b", "b"]


def test_parquet_is_known_by_its_content_and_matches_a_text_file():
    training = read(write(TEXT), **OPTIONS)
    pd.read_csv("t.csv").to_parquet("table")
    np.testing.assert_array_equal(read("table", training, impute="median").X, ENCODED)
    with pytest.raises(DataError, match="cannot be read as Parquet"):
        read(write(TEXT, "t.parquet"))


@pytest.mark.parametrize("index", [[5, 3, 9], pd.RangeIndex(2, 8, 2)])
def test_a_stored_index_is_neither_label_nor_feature(index):
    frame = pd.DataFrame({"a": [0.5, 1.5, 2.5], "y": [0, 1, 1]}, index=index)
    frame.to_parquet("t.parquet")
    layout = read("t.parquet").layout
    assert (layout.inputs, layout.label) == (("a",), "y")
    frame.rename_axis("id").to_parquet("named.parquet")
    data = read("named.parquet", read("t.parquet"), keep="id", use="id")
    assert data.kept["id"].tolist() == list(index)


def test_typed_categories_are_no_quantities_and_keep_their_order():
    grade = pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"shop": pd.Categorical([3, 5, 3]), "grade": grade})
    with pytest.raises(DataError, match="'shop' holds categories"):
        read(frame)
    assert read(frame, one_hot="text").X.tolist() == [[1, 0], [0, 1], [1, 0]]
    frame.assign(shop=[3, 5, 3]).to_parquet("t.parquet")
    assert read("t.parquet").targets.tolist() == grade.tolist()
    assert read("t.parquet").targets.cat.categories.tolist() == ["low", "mid", "high"]


@pytest.mark.parametrize(("name", "distinct"), [("name", 100), ("name", 60), ("customer_id", 25)])
def test_text_that_looks_like_an_id_must_be_asked_for(name, distinct):
    frame = pd.DataFrame({name: [f"k{i % distinct}" for i in range(100)], "y": [0, 1] * 50})
    with pytest.raises(DataError, match=f"'{name}' looks like an id"):
        read(frame, one_hot="text")
    assert read(frame, one_hot="text", use=name).X.shape == (100, distinct)
    assert read(frame, one_hot=name).X.shape == (100, distinct)


@pytest.mark.parametrize(("name", "distinct"), [("country", 40), ("shop_id", 5), ("text", 3)])
def test_text_that_recurs_is_encoded(name, distinct):
    frame = pd.DataFrame({name: [f"k{i % distinct}" for i in range(100)], "b": "x", "y": 1})
    assert read(frame, one_hot="text").X.shape == (100, distinct + 1)


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [("1,5 2,5 3,5", "decimal="), ("? ? 3", "missing="), ("1 2 3O", "missing=")],
)
def test_faulty_numbers_are_not_taken_for_text(cells, remedy):
    write("a;b;y\n" + "".join(f"{cell};1;0\n" for cell in cells.split()))
    with pytest.raises(DataError, match=remedy):
        read("t.csv", one_hot="text")


def test_load_fills_a_test_file_with_the_training_values():
    write("a,y\n1,0\n2,0\n9,1\nNA,1\n")
    assert load("t.csv", impute="mean")[0].ravel().tolist() == [1, 2, 9, 4]
    X, _ = load(write("a,y\n100,0\nNA,1\n", "new.csv"), like="t.csv", impute="median")
    assert X.ravel().tolist() == [100, 2]


@pytest.mark.parametrize("kind", ["median", "mean"])
def test_a_weight_counts_as_copies_in_an_imputation(kind):
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(9, 30)), rng.integers(0, 4, 9)
    X[rng.random(X.shape) < 0.2] = np.nan
    expected = getattr(np, f"nan{kind}")(np.repeat(X, counts, axis=0), axis=0)
    np.testing.assert_allclose(Imputation.fitted(kind, X, counts * 1.0).values, expected)


def test_a_model_that_imputes_takes_gaps_where_training_had_none():
    model = fit_table(write("1,n,5,0\n3,s,7,1\n"), one_hot="text", impute="mean", header=False)
    X, _ = load(write(",,6\n", "new.csv"), like=model, header=False)
    assert X.tolist() == [[2, 0, 0, 6]]
    with pytest.raises(DataError, match="infinity in row 0"):
        model.predict([[np.inf, np.nan, 0, 0]])


def test_an_empty_row_is_not_skipped_in_silence_where_gaps_are_filled():
    data = read(write("a,b\n1,2\n,\nNA,\n"), label=False, impute="mean")
    assert len(data.X) == 2
    assert data.notes[0].startswith("Skipped 1 line with nothing in any cell: 3.")


def test_weights_and_side_data_are_neither_features_nor_the_label():
    write("a,y,n,site,p,q\n1,0,2,x,1.5,7\n2,1,NA,y,2.5,8\n3,1,0.5,z,3.5,9\n")
    data = read("t.csv", weight="n", side=["groups=site", "z=5-6"], drop_missing=True)
    assert (data.X.tolist(), data.y.tolist()) == ([[1], [3]], [0, 1])
    assert data.weight.tolist() == [2, 0.5]
    assert data.side["groups"].tolist() == ["x", "z"]
    assert data.side["z"].tolist() == [[1.5, 7], [3.5, 9]]


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("-1", {"weight": "n"}, r"row 2 \(line 3\), but a weight cannot be negative"),
        ("lots", {"weight": "n"}, "'lots' in row 2"),
        ("", {"weight": "n", "impute": "mean"}, "'n' has a missing value in row 2"),
        ("1", {"weight": "y", "label": "y"}, "label= and weight= both name"),
        ("1", {"side": "n"}, "side= takes a name and its columns"),
        ("1", {"side": "z=2-9"}, "side='9' is not a column"),
    ],
)
def test_faulty_weights_and_side_data_are_named(cell, options, message):
    with pytest.raises(DataError, match=message):
        read(write(f"a,n,y\n1,1,0\n2,{cell},1\n3,1,1\n"), **options)


def test_a_table_without_a_header_may_lack_the_weights():
    model = fit_table(write("2,1,5,0\n1,3,7,1\n"), weight=1)
    assert load(write("1,5\n", "new.csv"), like=model)[0].tolist() == [[1, 5]]
    write("9,8,1\n", "new.csv")
    with pytest.raises(DataError, match=r"label=False.*label=3"):
        read("new.csv", model)
    assert read("new.csv", model, label=3).X.tolist() == [[9, 8]]
    assert read("new.csv", model, label=False).X.tolist() == [[8, 1]]


def test_a_stored_range_is_not_trusted_since_the_rows_may_have_been_sorted():
    frame = pd.DataFrame({"a": np.sin(range(20)), "y": [0, 1] * 10})
    frame.index = pd.RangeIndex(100, 140, 2, name="id")
    pq.write_table(pa.table(frame).sort_by("a"), "t.parquet")
    train = read("t.parquet", drop="id")
    assert read("t.parquet", train).X[:, 0].tolist() == sorted(frame["a"])
    for like, options in [(train, {"keep": "id"}), (None, {}), (None, {"groups": "id"})]:
        with pytest.raises(DataError, match=r"no values for 'id'.*index=True.*use='id'"):
            read("t.parquet", like, **options)
    frame.to_parquet("t.parquet", index=True)
    pq.write_table(pq.read_table("t.parquet").sort_by("a"), "t.parquet")
    ids = read("t.parquet", train, keep="id").kept["id"]
    assert ids.tolist() == frame.sort_values("a").index.tolist()


@pytest.mark.parametrize(
    "change", [lambda table: table.slice(17), lambda table: pa.concat_tables([table, table])]
)
def test_a_stored_range_of_another_length_gives_no_ids(change):
    frame = pd.DataFrame({"a": np.sin(range(20)), "y": [0, 1] * 10})
    model = svmkit.fit(SoftMargin(), frame[["a"]], frame["y"])
    table = pa.table(frame.set_axis(pd.RangeIndex(100, 140, 2, name="id")))
    pq.write_table(table, "t.parquet")
    kept = read("t.parquet", model, keep="id", use="id").kept
    assert kept["id"].tolist() == list(range(100, 140, 2))
    pq.write_table(change(table), "t.parquet")
    with pytest.raises(DataError, match="keep='id' is not a column"):
        read("t.parquet", model, keep="id")


@pytest.mark.parametrize("metadata", ["both", "arrow", "pandas"])
@pytest.mark.parametrize(
    "values", [[10, 20, 30, 10], [2**60 + 1, None, 2**60, 2**60], [0.5, 1.5, 0.5, 2.5]], ids=str
)
def test_categories_that_are_numbers_stay_categories_in_parquet(values, metadata):
    frame = pd.DataFrame({"shop": pd.Categorical(values), "a": [1.5, 2, 3, 4], "y": list("ppqq")})
    table = pa.table(frame)
    table = table.replace_schema_metadata() if metadata == "arrow" else table
    with pq.ParquetWriter("t.parquet", table.schema, store_schema=metadata != "pandas") as writer:
        writer.write_table(table)
        if metadata == "pandas":
            pytest.importorskip("pyarrow", "17", "older versions cannot write such a file")
            writer.add_key_value_metadata(table.schema.metadata)
    data, expected = (read(each, one_hot="text", impute="mean") for each in ("t.parquet", frame))
    assert data.layout == expected.layout
    assert data.X.tolist() == expected.X.tolist()
    with pytest.raises(DataError, match="'shop' holds categories"):
        read("t.parquet", impute="mean")


@pytest.mark.parametrize("word", ["NA", "nan"])
@pytest.mark.parametrize("kind", ["csv", "parquet", "no header"])
def test_a_class_may_be_spelt_like_a_missing_value(word, kind):
    frame = pd.DataFrame({"x": [0, 0.5, 5, 5.5, 9, 9.5], "zone": np.repeat(["EU", word, "AS"], 2)})
    label = "column2" if kind == "no header" else "zone"

    def save(frame):
        if kind == "parquet":
            frame.to_parquet("t")
        else:
            frame.to_csv("t", index=False, header=kind == "csv")
        return "t"

    with pytest.raises(DataError, match=f"If '{word}' is a class, pass one_hot='{label}'"):
        read(save(frame))
    data = read("t", one_hot=label)
    model = svmkit.fit(SoftMargin(), data.X, data.y, layout=data.layout)
    for rows in (data, read("t", data), read("t", model)):
        assert rows.y.tolist() == frame["zone"].tolist()
    assert read("t", one_hot=label, missing=word, drop_missing=True).rows.tolist() == [1, 2, 5, 6]
    frame.loc[3, "zone"] = None
    assert read(save(frame), one_hot=label, drop_missing=True).rows.tolist() == [1, 2, 3, 5, 6]
    assert read("t", model).labelled.tolist() == [0, 1, 2, 4, 5]


def write_amounts(cells, source):
    frame = pd.DataFrame({"size": cells * 3, "y": ["a", "b", "a"] * len(cells)})
    frame.to_csv("amounts.csv", index=False)
    return frame if source == "frame" else "amounts.csv"


@pytest.mark.parametrize("source", ["file", "frame"])
@pytest.mark.parametrize(
    "cells",
    [
        ["36.2 mm", "40 mm", "38.5"],
        ["12%", "7 %", "30%", "5", "unknown"],
        [f"${k},200.50" for k in range(1, 12)],
        [f"{k}.5°C" for k in range(-3, 8)],
    ],
)
def test_measurements_with_a_unit_are_categories_only_by_name(cells, source):
    table = write_amounts(cells, source)
    with pytest.raises(DataError, match=r"'size' holds numbers with a unit.*text,size"):
        load(table, one_hot="text")
    assert load(table, one_hot="text,size")[0].shape[1] == len(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["36 months", "60 months"],
        ["1st", "2nd", "3rd"],
        [f"{k} mg" for k in range(1, 11)],
        [f"{k}{seat}" for k in range(1, 6) for seat in "ABC"],
        [f"A{k}" for k in range(12)],
        [f"{k}-{k + 4}" for k in range(0, 60, 5)],
    ],
)
def test_levels_and_codes_with_digits_are_text(cells):
    assert load(write_amounts(cells, "file"), one_hot="text")[0].shape[1] == len(cells)
