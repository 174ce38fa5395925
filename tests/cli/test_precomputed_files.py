"""LIBSVM's precomputed-kernel files, against LIBSVM as scikit-learn wraps it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from sklearn.svm import SVC

import svmkit
from svmkit import DataError
from svmkit.datasets import load
from svmkit.formulations import SoftMargin

GRAM = SoftMargin(kernel="precomputed")
OPTION = "-f soft-margin:kernel=precomputed"
_rng = np.random.default_rng(0)
POINTS = _rng.random((30, 5)) * (_rng.random((30, 5)) < 0.5)
POINTS[19] = 0
LABELS = np.where(POINTS[:, 0] + POINTS[:, 1] > 0.4, 1, -1)
K = POINTS @ POINTS[:20].T
ORDERS = {
    "in order": np.arange(20),
    "shuffled": _rng.permutation(20),
    "subset": _rng.permutation(20)[:13],
    "repeats": np.r_[np.arange(3, 20), 4, 5],
}


def write(name, rows, firsts, omit_zeros=False):
    lines = []
    for row, first in zip(rows, firsts, strict=True):
        pairs = [f"{j}:{v!r}" for j, v in enumerate(K[row].tolist(), 1) if v or not omit_zeros]
        lines.append(" ".join([str(LABELS[row]), f"0:{first}", *pairs]))
    Path(name).write_text("\n".join(lines))


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("omit_zeros", [False, True])
def test_training_rows_choose_their_columns(rows, omit_zeros):
    write("train", rows, rows + 1, omit_zeros)
    X, y = load("train", formulation=GRAM)
    assert np.array_equal(X.toarray(), K[np.ix_(rows, rows)])
    assert np.array_equal(y, LABELS[rows])


@pytest.mark.parametrize("first", ["?", "0", "-3.5", "nan", "test_1", "7"])
def test_test_rows_have_any_first_value(first):
    rows = ORDERS["subset"]
    write("train", rows, rows + 1)
    write("test", range(20, 30), [first] * 10)
    X, _ = load("test", like="train", formulation=GRAM)
    assert np.array_equal(X.toarray(), K[20:, rows])


@pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)
def test_compare_scores_a_test_file(run, rows):
    write("train", rows, rows + 1, omit_zeros=True)
    write("test", range(20, 30), "?" * 10, omit_zeros=True)
    peer = SVC(kernel="precomputed", tol=1e-9).fit(K[np.ix_(rows, rows)], LABELS[rows])
    (row,) = json.loads(run("compare train --test test --cv 2 -b auto --json", OPTION).out)
    assert row["test_score"] == pytest.approx(peer.score(K[20:, rows], LABELS[20:]))


def test_a_model_of_an_array_reads_serial_numbers(run):
    model = svmkit.fit(GRAM, K[:20], LABELS[:20])
    model.save("m.svm")
    write("test", range(20, 30), range(1, 11))
    run("predict m.svm test -o out.csv")
    assert list(pd.read_csv("out.csv")["score"]) == pytest.approx(model.decision_function(K[20:]))


def test_serial_numbers_never_become_a_feature_in_silence(run):
    rows = ORDERS["shuffled"]
    write("train", rows, rows + 1)
    with pytest.warns(UserWarning, match="read as LIBSVM's precomputed"):
        assert load("train")[0].shape == (20, 20)
    assert "but was read as a feature" in run("fit train").out
    assert load("train", index_base=0)[0].shape == (20, 21)
    write("test", range(20, 30), range(1, 11))
    with pytest.warns(UserWarning, match="but was read as a feature"):
        load("test")
    write("test", range(20, 30), "?" * 10)
    with pytest.raises(DataError, match="like its training file"):
        load("test")


def test_a_matrix_of_counts_may_have_indices_from_zero():
    Path("train").write_text("1 0:2 1:1\n-1 0:1 1:2\n")
    assert load("train", formulation=GRAM)[0].toarray().tolist() == [[2, 1], [1, 2]]


@pytest.mark.parametrize("first", [0, 2.5, 21, "?", "inf"])
def test_a_wrong_serial_number_is_refused_with_its_line(first):
    write("train", range(20), [1, 2, first, *range(4, 21)])
    with pytest.raises(DataError, match=r"Line 3 must have 0:i.*from 1 to 20"):
        load("train", formulation=GRAM)


@pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)
def test_a_saved_model_knows_its_serial_numbers(run, rows):
    write("train", rows, rows + 1)
    write("test", range(20, 30), "?" * 10, omit_zeros=True)
    run("fit train -o m.svm", OPTION)
    run("predict m.svm test -o out.csv")
    peer = SVC(kernel="precomputed", tol=1e-9).fit(K[np.ix_(rows, rows)], LABELS[rows])
    expected = peer.decision_function(K[20:, rows])
    assert list(pd.read_csv("out.csv")["score"]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize(
    "command",
    [
        f"fit train {OPTION}",
        f"tune train --cv 2 --grid C=1,10 {OPTION}",
        "fit train -f epsilon-svr:kernel=precomputed",
    ],
)
def test_an_exported_model_names_its_support_vectors_by_serial_number(run, rows, command):
    write("train", rows, rows + 1)
    run(command, "-o m.svm")
    run("export m.svm -o m.model")
    new = np.column_stack([np.zeros(10), K[20:]]).tolist()
    _, _, values = svmutil.svm_predict([], new, svmutil.svm_load_model("m.model"), "-q")
    expected = svmkit.load("m.svm").decision_function(K[20:, rows])
    assert np.ravel(values) == pytest.approx(expected, abs=1e-9)


def test_a_loaded_matrix_takes_its_serial_numbers_into_the_model():
    rows = ORDERS["subset"]
    write("train", rows, rows + 1)
    X, y = load("train", formulation=GRAM)
    new = np.column_stack([np.zeros(10), K[20:]]).tolist()
    for model in (svmkit.fit(GRAM, X, y), svmkit.tune(GRAM, X, y, {"C": [1, 1.5]}, cv=2).model):
        model.export("m.model")
        _, _, values = svmutil.svm_predict([], new, svmutil.svm_load_model("m.model"), "-q")
        assert np.ravel(values) == pytest.approx(model.decision_function(K[20:, rows]), abs=1e-9)
    assert svmkit.fit(GRAM, X[:9, :9], y[:9]).schema.layout is None
