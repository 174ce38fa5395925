"""Outputs that are open already, such as /dev/stdout, and what CSV does to text."""

import io
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import svmkit

needs_dev_fd = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no /dev/fd")


@pytest.fixture(autouse=True)
def _model(run):
    Path("t.csv").write_text("x,kind\n1,+ve\n2,+ve\n5,neg\n6,neg\n")
    run("fit t.csv -o m.svm")


@contextmanager
def redirecting(descriptor, mode):
    """As a shell does for `> log` and `>> log`."""
    saved = os.dup(descriptor)
    try:
        with Path("log").open(mode) as log:
            os.dup2(log.fileno(), descriptor)
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


@needs_dev_fd
@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize("command", ["predict m.svm t.csv", "export m.svm"])
@pytest.mark.parametrize(
    ("name", "descriptor"), [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/1", 1), ("link", 1)]
)
def test_a_redirected_stream_loses_nothing(run, name, descriptor, command, mode):
    Path("link").symlink_to("/dev/stdout")
    run(command, "-o plain")
    with redirecting(descriptor, mode):
        os.write(descriptor, b"before\n")
        run(command, "-o", name)
        os.write(descriptor, b"after\n")
    assert Path("log").read_text() == f"before\n{Path('plain').read_text()}after\n"


@needs_dev_fd
@pytest.mark.parametrize("command", ["fit t.csv", "tune t.csv --cv 2 --grid C=1,10"])
def test_a_model_on_stdout_is_whole_and_apart_from_the_report(run, command):
    with redirecting(1, "ab"):
        done = run(command, "-o /dev/stdout")
    assert not done.out
    assert "Saved" in done.err
    assert svmkit.load("log").predict([[0], [9]]).tolist() == ["+ve", "neg"]


@needs_dev_fd
def test_a_failure_adds_nothing_to_a_redirected_stream(run):
    Path("log").write_text("before\n")
    run("fit t.csv --scale standard -o scaled.svm")
    with redirecting(1, "ab"):
        assert "two files" in run("export scaled.svm -o /dev/stdout", status=1).err
    assert Path("log").read_text() == "before\n"


def test_an_added_apostrophe_is_reported_and_parquet_has_none(run):
    Path("new.csv").write_text("id,x\n-Nx3kQ,9\nb,9\nc,0\n-5,9\n")
    done = run("predict m.svm new.csv --keep id")
    assert pd.read_csv(io.StringIO(done.out))["id"].tolist() == ["'-Nx3kQ", "b", "c", "-5"]
    assert "2 cells, such as '-Nx3kQ'" in done.err
    assert "-o FILE.parquet" in done.err
    assert "apostrophe" in run("predict m.svm new.csv -o out.csv.gz").out
    assert "apostrophe" not in run("predict m.svm new.csv --keep id -o out.parquet").out
    assert pd.read_parquet("out.parquet")["id"][0] == "-Nx3kQ"
    Path("new.csv").write_text("id,x\n-5,9\n")
    assert "apostrophe" not in run("predict m.svm new.csv --keep id").err


def test_an_apostrophe_in_the_table_of_a_study_is_reported(run):
    Path("t.csv").rename("=t.csv")
    done = run("compare =t.csv -f soft-margin --cv 2 --what accuracy --table out.csv")
    assert "'=t.csv" in Path("out.csv").read_text()
    assert "apostrophe" in done.err
