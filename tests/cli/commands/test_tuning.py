"""`svmkit tune`, and `svmkit compare` on several files."""

import json
from pathlib import Path

import pandas as pd
import pytest

import svmkit
from svmkit.cli.grids import parse_grid
from svmkit.formulations import SoftMargin


def test_tune_saves_the_model_that_the_function_gives(run):
    grid = "--grid C=1,10 --grid gamma=2^-6..2^-2:2"
    out = run(f"tune wine {grid} --scale standard --test wine -o m --table g.csv --plot g.png").out
    X, y = svmkit.datasets.load("wine")
    values = {"C": [1, 10], "gamma": [1 / 64, 1 / 4]}
    tuned = svmkit.tune(SoftMargin(kernel="rbf"), X, y, values, scale="standard")
    assert svmkit.load("m").formulation == tuned.best
    assert pd.read_csv("g.csv")["cv_mean"].tolist() == pytest.approx(list(tuned.frame["cv_mean"]))
    assert f"Accuracy {tuned.model.score(X, y):.3%}" in out
    assert Path("g.png").read_bytes().startswith(b"\x89PNG")


def test_svmguide1_in_one_command(run, data_dir):
    train, test = (data_dir / "libsvm" / name for name in ("svmguide1", "svmguide1.t"))
    run("tune", train, "--scale range -o m")
    assert svmkit.load("m").score(*svmkit.datasets.load(test, like=train)) >= 0.965


def test_the_values_of_a_grid():
    assert parse_grid(["C=2^-5..2^15:11", "kernel = rbf, None", "degree=2,3.5"]) == {
        "C": [2.0**k for k in range(-5, 16, 2)],
        "kernel": ["rbf", None],
        "degree": [2, 3.5],
    }


def test_compare_on_several_files_writes_the_table_and_resumes(run):
    command = "compare overlapping separable -f soft-margin -f hard-margin --cv 2 --store s"
    out = run(command, "--grid C=0.1,1 --table t.tex --plot r.svg").out
    assert "Too few data sets" in out
    assert "of overlapping, and ranks last there" in out
    assert r"Data set & Tuned(soft-margin, grid={[}C{]}) & hard-margin" in Path("t.tex").read_text()
    assert "<svg" in Path("r.svg").read_text()
    files = {file: file.read_bytes() for file in Path("s").iterdir()}
    rows = json.loads(run(command, "--grid C=0.1,1 --json").out)
    assert len(rows) == 8
    assert {row["status"] for row in rows if row["score"] is None} == {"not separable"}
    assert files == {file: file.read_bytes() for file in Path("s").iterdir()}


def test_compare_tunes_on_one_file(run):
    out = run("compare separable -f soft-margin -f hard-margin -b auto --tune").out
    assert "Tuned(soft-margin): Tuning chose C=" in out
    assert "2 fits: 2 certified." in out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tune iris --grid C", "is not NAME=VALUES"),
        ("tune iris --grid C=1,gamma=2", "one for each parameter"),
        ("tune iris --grid C=1 --grid C=2", "gives C twice"),
        ("tune iris --grid C=0..1:3", "Cannot read the range"),
        ("tune iris --grid C=1..10", "FIRST..LAST:COUNT"),
        ("tune iris --grid C=big", "C must be"),
        ("tune iris -f hard-margin", "pass --grid NAME=VALUES"),
        ("tune t.csv -o t.csv", "is an input"),
        ("tune iris -o a --table a", "different files"),
        ("compare iris wine --test iris", "--test applies to one file"),
        ("compare iris wine -b osqp -b clarabel", "takes one -b"),
        ("compare iris wine --table t.doc", "--table file type"),
        ("compare iris t.csv --table t.csv", "is an input"),
        ("compare iris wine --grid D=1", "no formulation has that parameter"),
    ],
)
def test_a_fault_is_one_message(run, command, message):
    Path("t.csv").touch()
    assert message in run(command, status=1).err
