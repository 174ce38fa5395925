"""`-` for standard input and output, and files that `predict` cannot take."""

import gzip
import io
import subprocess
import sys
from pathlib import Path

import pytest

TABLE = "a,kind\n0,p\n1,p\n5,q\n6,q\n"


@pytest.fixture
def pipe(run, monkeypatch):
    Path("t.csv").write_text(TABLE)
    run("fit t.csv -o m.svm")
    return lambda content: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


def test_rows_come_from_stdin_and_go_to_stdout(run, pipe):
    pipe(TABLE.encode("utf-16"))
    piped = run("predict m.svm - -o - --encoding utf-16")
    assert piped.out == run("predict m.svm t.csv").out
    assert "Accuracy 100.000% (4/4)" in piped.err
    assert not Path("-").exists()
    assert not sys.stdin.closed


@pytest.mark.parametrize("command", ["fit -", "tune - --cv 2", "compare - -f soft-margin -b auto"])
def test_every_command_reads_stdin(run, pipe, command):
    pipe(TABLE.encode())
    assert "Read -: 4 rows, 1 feature" in run(command).out


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (gzip.compress(b"1"), "takes only text")],
    ids=["empty", "gzip"],
)
def test_what_stdin_cannot_hold_is_named(run, pipe, content, message):
    pipe(content)
    assert message in run("predict m.svm -", status=1).err


def test_a_model_goes_through_a_pipe(run, pipe):
    command = [sys.executable, "-m", "svmkit", "fit", "t.csv", "-o", "-"]
    pipe(subprocess.run(command, capture_output=True, check=True).stdout)
    assert run("predict - t.csv").out == run("predict m.svm t.csv").out


@pytest.mark.parametrize("library", ["libsvm", "liblinear"])
def test_the_model_of_another_library_is_named(run, library):
    run("fit two_blobs -o m.svm")
    run(f"export m.svm --format {library} -o other.model")
    assert f"is a {library.upper()} model" in run("predict other.model two_blobs", status=1).err
