import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svmkit
from svmkit.formulations import SoftMargin
from svmkit.kernels import RBF

TABLE = "kind,site,mass\n=1+1,north,1\n=1+1,south,2\n[/b],north,8\n[/b],south,9\n[/b],south,NA\n"
FIT = "fit t.csv --label kind --one-hot site --drop-missing --scale standard -o m.svm"


@pytest.fixture(autouse=True)
def _write_table(run):
    Path("t.csv").write_text(TABLE)


def test_backends(run):
    rows = {line.split()[0]: line.split()[2:8] for line in run("backends").out.splitlines() if line}
    assert rows["backend"] == ["LP", "QP", "SOCP", "EXP", "POW", "SDP"]
    assert rows["clarabel"] == ["yes"] * 6
    assert rows["osqp"] == ["yes", "yes", "bridged", "no", "no", "no"]
    assert rows["coordinate"] == ["-"] * 6


@pytest.mark.parametrize(
    "command", ["", "fit", "compare", "tune", "predict", "show", "export", "backends", "bench"]
)
def test_help_shows_no_value_beside_a_flag(run, command):
    text = run(command, "--help").out
    assert "--help" in text
    assert "<bool>" not in text


def test_help_names_the_composed_formulation(run):
    assert "regularized" in run("fit --help").out


def test_compare_prints_rows_and_agreement(run):
    out = run(
        "compare overlapping -f hard-margin -f dual-soft-margin:C=0.95 -b clarabel -b osqp --cv 2"
    ).out
    assert "200 rows, 2 features, label column 'label'" in out
    assert "4 fits: 2 not separable, 2 certified." in out
    assert "cv mean" in out
    assert max(map(len, out.splitlines())) <= 80


def test_json_is_alone_on_stdout_under_an_ascii_locale(tmp_path):
    (tmp_path / "backends.py").write_text("raise SystemExit(9)")
    (tmp_path / "t.csv").write_text("a,größe\n0,é\n1,茶\n3,é\n", encoding="utf-8")
    command = [sys.executable, "-m", "svmkit", "compare", "t.csv", "--json", "-b", "osqp"]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        command, cwd=tmp_path, env={**os.environ, **locale}, capture_output=True, check=True
    )
    rows = json.loads(done.stdout, parse_constant=pytest.fail)
    assert [row["status"] for row in rows] == ["not separable"] * 2 + ["optimal"] * 3
    assert rows[2]["objective"] == pytest.approx(2)
    assert b"3 rows" in done.stderr


def test_compare_tests_and_plots(run):
    out = run(
        "compare two_blobs -f soft-margin -b clarabel --test two_blobs --plot p.png --json"
    ).out
    assert json.loads(out)[0]["test_score"] == 1
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_from_file_to_model_to_predictions(run):
    out = run(FIT).out
    assert "4 rows, 3 features, label column 'kind'" in out
    assert "Classes: '=1+1' (2), '[/b]' (2)." in out
    assert "Dropped 1 row with a missing value: 5." in out
    Path("new.csv").write_text("mass;site;kind\n9;north;[/b]\n;north;\n0;south;[/b]\n1;south;\n")
    result = run("predict m.svm new.csv --drop-missing")
    rows = list(csv.reader(result.out.splitlines()))
    assert [row[:2] for row in rows] == [
        ["row", "label"],
        ["1", "[/b]"],
        ["3", "'=1+1"],
        ["4", "'=1+1"],
    ]
    assert "Accuracy 50.000% (1/2)" in result.err
    frame = pd.DataFrame({"site": ["north"], "mass": [9]})
    assert float(rows[1][2]) == pytest.approx(svmkit.load("m.svm").decision_function(frame)[0])
    run("predict m.svm new.csv --drop-missing -o out.csv")
    assert Path("out.csv").read_text() == result.out


def test_a_wider_svmlight_file_keeps_its_further_features(run):
    Path("train").write_text("1 0:2 2:2\n-1 1:1\n")
    Path("test").write_text("1 1:1 3:2\n")
    run("fit train -f soft-margin:kernel=rbf,kernel.gamma=0.1 -o m.svm")
    score = float(run("predict m.svm test").out.split(",")[-1])
    model = svmkit.fit(SoftMargin(kernel=RBF(0.1)), [[2, 0, 2, 0], [0, 1, 0, 0]], [1, -1])
    assert score == pytest.approx(model.decision_function([[0, 1, 0, 2]])[0])


def test_a_model_saved_from_python_reads_files(run):
    svmkit.fit(SoftMargin(), np.array([[0, 0], [2, 0]]), [-1, 1]).save("m.svm")
    for text in ("3,5\n-1,5\n", "3,5,1\n-1,5,-1\n", "1 1:3\n-1 1:-1\n"):
        Path("new").write_text(text)
        rows = np.loadtxt(run("predict m.svm new").out.splitlines(), delimiter=",", skiprows=1)
        np.testing.assert_allclose(rows, [[1, 1, 2], [2, -1, -2]], atol=1e-6)


def test_one_class_needs_no_labels(run):
    Path("x.csv").write_text("a,b\n" + "".join(f"{k % 5},{k % 3}\n" for k in range(15)))
    assert (
        "2 features, no labels" in run("fit x.csv --no-label -f one-class:kernel=rbf -o m.svm").out
    )
    Path("x.csv").write_text("a,b\n2,1\n50,50\n")
    assert [line.split(",")[1] for line in run("predict m.svm x.csv").out.split()] == [
        "label",
        "1",
        "-1",
    ]


def test_zero_weights_are_a_plain_warning(run):
    assert run("fit overlapping -f gamma-soft-margin:gamma=0.001").err.startswith(
        "Warning: The optimum"
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare nothing.csv", "No such file"),
        ("compare iris -b gurobi", "Valid: 'auto'"),
        ("compare iris -f soft-margin:C=-1", "C must be"),
        ("compare iris --plot p.txt", "'.png'"),
        ("compare two_blobs -f soft-margin -b osqp --time-limit 1e-9", "No fit succeeded"),
        ("compare two_blobs -f soft-margin -b osqp --raw --time-limit 1e-9", "No fit succeeded"),
        ("fit overlapping -f hard-margin -o m.svm", "not separable"),
        ("fit t.csv", "--one-hot kind,site"),
        ("fit diabetes", "use -f epsilon-svr"),
        ("fit t.csv -o t.csv", "is an input"),
        ("fit iris -o nowhere/m.svm", "folder does not exist"),
        ("predict t.csv t.csv", "not an svmkit model"),
        ("predict none.svm t.csv", "none.svm: No such file"),
    ],
)
def test_an_error_is_one_message(run, command, message):
    (line,) = run(command, status=1).err.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert (os.listdir(), Path("t.csv").read_text()) == (["t.csv"], TABLE)


def test_penguins(run, data_dir):
    table = data_dir / "csv" / "penguins.csv"
    run(
        "fit",
        table,
        "--label species --one-hot island,sex --drop year --drop-missing --scale standard -o m.svm",
    )
    assert "(333/333)" in run("predict m.svm", table, "--drop-missing -o p.csv").out
    assert list(pd.read_csv("p.csv")) == [
        "row",
        "label",
        "score_Adelie",
        "score_Chinstrap",
        "score_Gentoo",
    ]


def test_wine_quality_by_svr(run, data_dir):
    table = data_dir / "csv" / "winequality-red.csv"
    run("fit", table, "-f epsilon-svr --scale standard -o m.svm")
    assert "R2 0.35" in run("predict m.svm", table).err


@pytest.mark.parametrize(
    ("train", "test", "options", "score"),
    [
        (
            "svmguide1",
            "svmguide1.t",
            "--scale range -f soft-margin:C=2,kernel=rbf,kernel.gamma=2",
            "96.875% (3875/4000)",
        ),
        ("a1a", "a1a.t.gz", "-f soft-margin:kernel=rbf,kernel.gamma=auto", "(25875/30956)"),
    ],
)
def test_published_accuracies(run, data_dir, train, test, options, score):
    run("fit", data_dir / "libsvm" / train, options, "-o m.svm")
    assert score in run("predict m.svm", data_dir / "libsvm" / test, "-o p.csv").out


def test_the_notes_of_compare_give_remedies_as_options(run):
    rows = json.loads(run("compare overlapping -f hard-margin -b osqp --json").out)
    assert "-f soft-margin" in rows[0]["note"]


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_regression_on_text_labels_names_the_option(run, command):
    Path("words.csv").write_text("a,y\n1,p\n2,q\n")
    assert "'p'. Name another column" in run(command, "words.csv -f epsilon-svr", status=1).err


def test_one_class_takes_every_column_and_can_be_scored_later(run):
    Path("x.csv").write_text("a,b\n" + "".join(f"{k % 5},{k % 3}\n" for k in range(15)))
    assert "2 features, no labels" in run("fit x.csv -f one-class:kernel=rbf -o m.svm").out
    assert "2 features, no labels" in run("compare x.csv -f one-class -b clarabel").out
    Path("new.csv").write_text("2,1,1\n50,50,-1\n")
    assert "(2/2)" in run("predict m.svm new.csv --label 3").err


@pytest.mark.parametrize("labels", [("p", "q"), (0, 1)])
def test_an_identifier_in_the_place_of_a_label_is_refused_and_both_remedies_work(run, labels):
    Path("train.csv").write_text("0,5,{}\n4,5,{}\n".format(*labels))
    run("fit train.csv -o m.svm")
    Path("new.csv").write_text("17,0,5\n")
    for options in ("", "--no-label"):
        error = run("predict m.svm new.csv", options, status=1).err
        assert "is one of the model's classes" in error
    assert f"1,{labels[0]}," in run("predict m.svm new.csv --drop 1").out
    assert f"1,{labels[1]}," in run("predict m.svm new.csv --label 3").out


def test_the_rows_of_a_precomputed_kernel_are_never_padded(run):
    Path("train").write_text("1 1:2 2:1\n-1 1:1 2:2\n")
    Path("test").write_text("1 1:2\n")
    gram = "-f soft-margin:kernel=precomputed"
    run("fit train", gram, "-o m.svm")
    for command in ("predict m.svm test", f"compare train {gram} --test test"):
        assert "each of the 2 training rows, but the file has 1" in run(command, status=1).err
    Path("test").write_text("1 1:2 2:0\n")
    assert "(1/1)" in run("predict m.svm test").err


@pytest.mark.parametrize("option", ["", "--no-label"])
def test_an_svmlight_file_without_labels_is_predicted(run, option):
    Path("train").write_text("1 1:2\n-1 2:2\n")
    Path("test").write_text("1:3\n1:0.5 2:4\n")
    run("fit train -o m.svm")
    rows = run("predict m.svm test", option).out.split()
    assert [row.split(",")[1] for row in rows] == ["label", "1", "-1"]


@pytest.mark.parametrize("kind", ["standard", "range"])
def test_one_hot_columns_are_not_scaled(run, kind):
    random = np.random.default_rng(0)
    mass, site = random.normal(size=40), random.choice(["n", "s", "w"], 40, p=[0.8, 0.1, 0.1])
    y = (mass + random.normal(size=40) > 0).astype(int)
    pd.DataFrame({"site": site, "mass": mass, "y": y}).to_csv("x.csv", index=False)
    options = f"x.csv --one-hot site --scale {kind}"
    run("fit", options, "-o m.svm")
    model = svmkit.load("m.svm")
    X = svmkit.datasets.load("x.csv", one_hot="site")[0]
    scaled = model.schema.scaling(X)
    np.testing.assert_array_equal(scaled[:, :3], X[:, :3])
    assert not np.allclose(scaled[:, 3], X[:, 3])
    (row,) = json.loads(run("compare", options, "-f soft-margin -b clarabel --cv 2 --json").out)
    assert row["objective"] == pytest.approx(model.objective, rel=2e-6)


def test_an_undefined_score_names_the_option(run):
    Path("train.csv").write_text("a,y\n1,1\n3,5\n")
    Path("test.csv").write_text("a,y\n2,3\n")
    out = run("compare train.csv -f epsilon-svr -b clarabel --test test.csv --json").out
    assert "--scoring" in json.loads(out)[0]["note"]


def test_raw_misses_are_findings_and_no_failure(run):
    command = "compare breast_cancer -f soft-margin -b osqp --raw"
    (row,) = json.loads(run(command, "--json").out)
    assert (row["status"], row["iterations"]) == ("not certified", 4000)
    assert row["solver_gap"] > 1e-6
    assert "maximum iterations reached" in " ".join(run(command).out.split())


def test_a_rescued_fit_is_shown_as_such_and_is_no_failure(run):
    out = run("compare breast_cancer -f hard-margin -b osqp").out
    assert "1 fit: 1 rescued." in out
    assert "Each solver's own work" in out
