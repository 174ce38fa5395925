"""One table means the same as CSV, as Parquet and as a frame, whoever wrote it."""

import bz2
import csv
import gzip
import lzma
from datetime import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svmkit
from svmkit.formulations import SoftMargin

PARIS = pd.to_datetime(["2024-01-01 10:00", "2024-07-01 10:00"]).tz_localize("Europe/Paris")
# Two values with a type, and how some program prints them.
PAIRS = {
    "truth": ([False, True], ["false", "true"]),
    "truth in R": (pd.array([False, True], "boolean"), ["FALSE", "TRUE"]),
    "dates": (pd.to_datetime(["2024-01-01", "2024-01-02"]), ["2024-01-01", "2024-01-02"]),
    "timestamps": (
        pd.to_datetime(["2024-01-01 00:00:00.0", "2024-01-01 10:30:00.5"]),
        ["2024-01-01T00:00:00.000000", "2024-01-01T10:30:00.500000"],
    ),
    "zones": (PARIS, ["2024-01-01 09:00:00.000Z", "2024-07-01T10:00:00.000000+0200"]),
    "times": ([time(9), time(10, 30)], ["09:00:00.000000000", "10:30:00.000000000"]),
    "durations": (pd.to_timedelta([1, 2], "D"), ["1 days", "2 days"]),
    "float32": (np.float32([0.1, 0.7]), ["0.1", "0.7"]),
    "float32 category": (pd.Categorical(np.float32([0.1, 0.7])), ["0.1", "0.7"]),
    "small floats": ([1e-5, 2e-5], ["0.00001", "0.00002"]),
}
each_pair = pytest.mark.parametrize(("values", "texts"), PAIRS.values(), ids=PAIRS)


def write_both(columns, name, values, texts):
    """The column `name` alternates between two values, in t.parquet, t.csv and the frame."""
    frame = pd.DataFrame(columns)
    frame[name] = pd.Series(values).take([0, 1] * 4).reset_index(drop=True)
    frame.to_parquet("t.parquet")
    frame.assign(**{name: texts * 4}).to_csv("t.csv", index=False)
    return frame


@each_pair
@pytest.mark.parametrize(("training", "test"), [("csv", "parquet"), ("parquet", "csv")])
def test_a_category_is_known_in_every_source(run, values, texts, training, test):
    frame = write_both({"y": list("ab") * 4}, "c", values, texts)
    run(f"fit t.{training} --label y --one-hot c -o m.svm")
    assert "Accuracy 100.000% (8/8)." in run(f"predict m.svm t.{test}").err
    assert svmkit.load("m.svm").score(frame, frame["y"]) == 1


@each_pair
@pytest.mark.parametrize(("training", "test"), [("csv", "parquet"), ("parquet", "csv")])
def test_a_label_is_known_in_every_source(run, values, texts, training, test):
    frame = write_both({"x": [-1.5, 1.5] * 4}, "y", values, texts)
    run(f"fit t.{training} -o m.svm")
    assert "Accuracy 100.000% (8/8)." in run(f"predict m.svm t.{test}").err
    assert svmkit.load("m.svm").score(frame, frame["y"]) == 1


def test_a_boolean_label_stays_boolean(run):
    frame = write_both({"x": [-1.5, 1.5] * 4}, "y", *PAIRS["truth"])
    run("fit t.parquet -o m.svm")
    run("predict m.svm t.csv -o p.parquet")
    labels = pd.read_parquet("p.parquet")["label"]
    assert labels.dtype == bool
    assert labels.tolist() == frame["y"].tolist()


@pytest.mark.parametrize(
    "labels",
    [["1", "2"], [" a", "b "], ["007", "7"], [2**60, 2**60 + 1], [Decimal("0.10"), Decimal(2)]],
)
def test_a_frame_is_scored_against_its_own_labels(labels):
    frame = pd.DataFrame({"x": [-1.5, 1.5] * 4, "y": labels * 4})
    data = svmkit.datasets.read(frame)
    model = svmkit.fit(SoftMargin(), data.X, data.y, layout=data.layout)
    assert model.score(frame, frame["y"]) == 1
    assert model.score(frame, labels[::-1] * 4) == 0


@pytest.mark.parametrize(("known", "new"), [("007", "7"), ("1.10", "1.1"), ("12", "12E0")])
def test_codes_that_are_one_number_stay_apart(known, new):
    training = pd.DataFrame({"c": [known, "x"], "y": [0, 1]})
    data = svmkit.datasets.read(training, one_hot="c")
    with pytest.raises(svmkit.DataError, match="did not have"):
        svmkit.datasets.read(training.assign(c=new), data)


def test_a_gap_mark_is_found_in_32_bits():
    frame = pd.DataFrame({"x": np.float32([1, -999.9, 3]), "y": [0, 1, 1]})
    assert svmkit.datasets.read(frame, missing="-999.9", drop_missing=True).rows.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("source", "codes", "width"),
    [
        ("parquet", ["01234", "1234"], 2),
        ("csv", ["01234", "1234"], 2),
        ("parquet", ["5678", "1234"], 2),
        ("csv", ["5678", "1234"], 1),
        ("parquet", ["0.5", "2"], 1),
    ],
)
def test_codes_count_as_text(run, source, codes, width):
    write_both({"y": list("ab") * 4}, "zip", codes, codes)
    assert svmkit.datasets.read(f"t.{source}", label="y", one_hot="text").X.shape == (8, width)


@pytest.fixture
def model(run):
    Path("train.csv").write_text("a,b,y\n-1,1,0\n-2,0,0\n1,1,1\n2,0,1\n")
    run("fit train.csv -o m.svm")


@pytest.mark.usefixtures("model")
def test_the_advice_for_a_word_among_labels_keeps_every_row(run):
    Path("t.csv").write_text("a,b,y\n-1,1,0\n1,1,pending\n")
    assert run("predict m.svm t.csv", status=1).err.endswith("pass --missing pending.\n")
    done = run("predict m.svm t.csv --missing pending")
    assert len(done.out.splitlines()) == 3
    assert "(1/1)" in done.err


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("sep", [",", "\t", "|"])
def test_kept_cells_keep_their_blanks(run, sep):
    rows = ["id,note,a,b", '  A1, "x,  ""y""",-1,1', '" B ",  z ,1,1', "A1,,1, 1"]
    Path("t.csv").write_text("\n".join(rows).replace(",", sep))
    out = run("predict m.svm t.csv --keep id,note").out
    kept = [row[1:3] for row in csv.reader(out.splitlines()[1:])]
    assert kept == [["  A1", f'x{sep}  "y"'], [" B ", "  z "], ["A1", ""]]


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("line", [",,", '"","",""'])
def test_a_line_of_separators_is_noted(run, line):
    Path("t.csv").write_text(f"id,a,b\nA,1,1\n{line}\nB,-1,1\n")
    assert "Skipped 1 line with nothing in any cell: 3." in run("predict m.svm t.csv").err


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_predictions_are_compressed_as_their_name_says(run, suffix, library):
    run(f"predict m.svm train.csv -o p.csv.{suffix}")
    written = library.decompress(Path(f"p.csv.{suffix}").read_bytes())
    assert written.decode() == run("predict m.svm train.csv").out


def test_whole_numbers_are_scored_against_the_codes_that_they_were_read_from(run):
    Path("t.csv").write_text("x,y\n-1.5,01\n1.5,02\n")
    run("fit t.csv -o m.svm")
    frame = pd.read_csv("t.csv")
    assert svmkit.load("m.svm").score(frame, frame["y"]) == 1
