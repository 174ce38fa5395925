"""`svmkit compare` with several scores, a control, label noise and tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svmkit

OWN = """
def total(model, X, y, z):
    return z.sum()

def reverse(X, y, rng):
    return X, 1 - y
"""
STUDY = "compare overlapping separable -f soft-margin -f least-squares --cv 2"


def test_a_study_at_each_level_of_noise(run):
    tables = "--table f.csv --what f1 --table t.md --what tests --plot p.png"
    options = "--scoring accuracy --scoring f1 --label-noise 0 --label-noise 0.4"
    out = run(STUDY, "--grid C=1,2,4 --control least-squares", options, tables).out
    methods = [svmkit.Tuned(name, {"C": [1, 2, 4]}) for name in ("soft-margin", "least-squares")]
    with pytest.warns(svmkit.GridEdgeWarning):
        study = svmkit.compare_datasets(
            ["overlapping", "separable"],
            methods,
            cv=2,
            scoring=["accuracy", "f1"],
            corrupt=svmkit.label_noise(0.4),
        )
    np.testing.assert_allclose(pd.read_csv("f-0.4.csv", index_col=0), study.table("f1"))
    assert Path("t-0.md").read_text().splitlines()[2].startswith("| Tuned(least-squares")
    assert Path("p.png").stat().st_size
    assert out.count("searches ended on the edge") == 2
    assert max(map(len, out.splitlines())) <= 80


def test_a_users_corruption(run):
    Path("own.py").write_text(OWN)
    rows = json.loads(run(STUDY, "--corrupt own.py:reverse --json").out)
    assert max(row["score"] for row in rows) < 0.1


def test_a_users_scorer_gets_the_side_data_of_folds_and_of_the_test_file(run):
    Path("own.py").write_text(OWN)
    X, y = svmkit.datasets.two_blobs()
    table = pd.DataFrame({"a": X[:, 0], "z": np.arange(20) % 7, "b": X[:, 1], "y": y})
    table.to_csv("train.csv", index=False)
    table[7:13].to_csv("test.csv", index=False)
    options = "train.csv -f soft-margin --side z=z --cv 2 --scoring own.py:total --scoring f1"
    printed = run("compare", options, "-b osqp --test test.csv --table t.csv")
    assert "No formulation takes" not in printed.out
    row = pd.read_csv("t.csv").loc[0]
    assert row[["backend", "cv_mean", "test_score", "cv_mean_f1"]].tolist() == ["osqp", 28.5, 15, 1]
    out = run("tune", options, "--grid C=1,2 --test test.csv").out
    assert "with a mean total of 28.5000" in out
    assert "Test scores: total 15.00, f1 1.000.\n" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--control mine", "Valid: 'soft-margin', 'least-squares'"),
        ("--table a.tex --table b.tex --what time", "one --what for each --table"),
        ("--table a.tex --what f1", "Unknown --what 'f1'"),
        ("--table a.tex --table a.tex", "different files"),
        ("--label-noise 20", "in [0, 1]"),
        ("--label-noise 0.1 --corrupt own.py:reverse", "not both"),
        ("--corrupt reverse", "my_file.py:name"),
        ("--scoring own.py:total", "Pass --side z=COLUMN"),
    ],
)
def test_a_slip_is_named(run, options, message):
    Path("own.py").write_text(OWN)
    assert message in run(STUDY, options, status=1).err
