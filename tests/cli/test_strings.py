"""A table's column of strings, for the spectrum kernel."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svmkit
from svmkit.formulations import SoftMargin

OPTION = "-f soft-margin:kernel=spectrum"
_rng = np.random.default_rng(0)
KINDS = ["p", "q"] * 15
STRINGS = [
    "".join(_rng.choice(list("ACGT"), 12)) + {"p": "TATATA", "q": "GGGGCC"}[kind] for kind in KINDS
]
TABLE = pd.DataFrame({"id": range(30), "seq": STRINGS, "kind": KINDS})


def fit(strings):
    return svmkit.fit(SoftMargin(kernel="spectrum"), strings, KINDS)


def read_scores(done):
    return pd.read_csv(io.StringIO(done.out))["score"].tolist()


@pytest.mark.parametrize("options", ["t.csv", "t.parquet", "t.csv --one-hot text"])
@pytest.mark.parametrize(
    "strings",
    [STRINGS, ["NA", 'a, "b" c', *STRINGS[2:]], [f"{k * 37:012b}" for k in range(30)]],
    ids=["letters", "odd texts", "digits"],
)
def test_a_column_of_strings_is_fitted_as_in_python(run, strings, options):
    table = TABLE.assign(seq=strings)
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    run("fit", options, OPTION, "--drop id -o m.svm")
    expected = pytest.approx(fit(strings).decision_function(strings))
    done = run("predict m.svm t.csv --keep id")
    assert read_scores(done) == expected
    assert "Accuracy" in done.err
    for X in (table, strings):
        assert svmkit.load("m.svm").decision_function(X) == expected
    assert "SpectrumKernel" in run("show m.svm").out


def test_strings_are_tuned_and_compared(run):
    TABLE[["seq", "kind"]].to_csv("t.csv", index=False)
    tuned = run("tune t.csv --grid kernel.k=2,3 --cv 2 --test t.csv -o m.svm", OPTION)
    assert "Accuracy 100.000% (30/30) on t.csv" in tuned.out
    assert "Accuracy 100.000%" in run("predict m.svm t.csv").err
    (row,) = json.loads(run("compare t.csv -b auto --cv 2 --test t.csv --json", OPTION).out)
    assert row["test_score"] == 1
    study = json.loads(run("compare t.csv --cv 2 --what accuracy --table s.csv --json", OPTION).out)
    assert min(row["score"] for row in study) > 0.8


def test_a_first_string_is_not_taken_for_a_header(run):
    model = fit(STRINGS)
    model.save("m.svm")
    Path("new.txt").write_text("\n".join(STRINGS))
    assert "--no-header" in run("predict m.svm new.txt", status=1).err
    scores = read_scores(run("predict m.svm new.txt --no-header"))
    assert scores == pytest.approx(model.decision_function(STRINGS))


def test_what_is_not_one_column_of_strings_is_refused(run):
    TABLE.to_csv("t.csv", index=False)
    assert "in 'seq', pass --drop id." in run("fit t.csv", OPTION, status=1).err
    assert "column of strings" in run("fit iris", OPTION, status=1).err
    assert "run of its own" in run("compare t.csv -f soft-margin", OPTION, status=1).err
