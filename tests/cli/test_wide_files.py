"""svmlight files with hashed features, or with more features than the training file."""

import json
import tracemalloc
from pathlib import Path

import pytest

LAST = 2**31 - 1


@pytest.fixture
def hashed(run):
    Path("train").write_text(f"1 7:1 {2**28}:3\n-1 7:1 900:1\n1 {2**28}:2\n-1 900:2\n")
    Path("test").write_text(f"1 {2**28}:3 {LAST}:0.1\n-1 5:0.1 900:2\n")


@pytest.mark.usefixtures("hashed")
@pytest.mark.parametrize(
    "settings",
    ["", " --scale maxabs", ":kernel=rbf,kernel.gamma=0.5", ":kernel=laplacian,kernel.gamma=0.5"],
)
def test_memory_follows_the_indices_in_use(run, settings):
    tracemalloc.start()
    try:
        run(f"fit train -f soft-margin{settings} -o m.svm")
        report = run("predict m.svm test").err
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "Accuracy 100.000% (2/2)" in report
    assert peak < 2**27


@pytest.mark.usefixtures("hashed")
def test_show_names_weights_by_their_index_in_the_file(run):
    run("fit train -o m.svm")
    (function,) = json.loads(run("show m.svm --json").out)["functions"]
    weights = {entry["feature"]: entry["weight"] for entry in function["largest_weights"]}
    assert weights[str(2**28)] > 0 > weights["900"]


@pytest.mark.usefixtures("hashed")
def test_what_needs_a_value_for_every_column_is_refused(run):
    assert "maxabs" in run("fit test --scale standard", status=1).err
    Path("narrow").write_text("1 1:1\n-1 2:1\n")
    run("fit narrow -o m.svm")
    assert "Renumber" in run("predict m.svm test", status=1).err


def test_a_range_file_can_leave_further_features_as_they_are(run):
    Path("train").write_text("1 1:4\n-1 2:2\n")
    run("fit train -f soft-margin:kernel=rbf --scale maxabs -o m.svm")
    assert "after the first 2 to 0" in run("export m.svm -o m").out
    run("export m.svm -o wide --n-features 3")
    assert Path("wide.range").read_text() == Path("m.range").read_text() + "3 -1.0 1.0\n"
    assert Path("wide").read_text() == Path("m").read_text()
