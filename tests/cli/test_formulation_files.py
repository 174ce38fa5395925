"""Formulations that `-f` loads from a user's file."""

import json
import pickle
import sys
from pathlib import Path

import pytest

import svmkit
from svmkit import DataError
from svmkit import formulations as F
from svmkit.cli import main
from svmkit.kernels import RBF
from svmkit.study.names.formulations import parse_formulation
from svmkit.study.names.user_files import split_reference
from tests.support import close, run_python

SOURCE = """
from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from svmkit import formulations as F
from weight_rule import FACTOR

print("a line that must not reach standard output")
Path(__file__).with_name("ran").touch()


@dataclass(frozen=True, repr=False)
class Mine(F.Composed):
    C: float = 1.0
    note: str = ""

    def parts(self, totals):
        return F.Parts(F.SquaredL2Norm(), F.Hinge(FACTOR * self.C))


class OnlyBuild:
    def __init__(self, C):
        self.C = C

    def build(self, X, y, sample_weight=None):
        return F.SoftMargin(FACTOR * self.C).build(X, y, sample_weight)


class Faulty(F.Formulation):
    def build(self, X, y, sample_weight=None):
        return {}["absent"]


def make(C=1.0):
    return Mine(C)


def unrelated():
    return 3


ready = Mine(5.0)
"""
COMMAND = "import sys; from svmkit.cli import main; main(sys.argv[1:])"
ROOT = Path(__file__).parents[2]


def write(folder, name="my file.v2.py", factor=3):
    folder.mkdir(exist_ok=True)
    (folder / "weight_rule.py").write_text(f"FACTOR = {factor}")
    (folder / name).write_text(SOURCE)
    return folder / name


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return write(tmp_path / "C: my models")


def find_optimum(formulation):
    return svmkit.fit(formulation, *svmkit.datasets.overlapping()).objective


@pytest.mark.parametrize("name", ["Mine", "OnlyBuild", "make", "ready"])
def test_a_class_a_function_or_an_object_takes_settings(file, name):
    formulation = parse_formulation(f"{file}:{name}:C=2")
    assert find_optimum(formulation) == close(find_optimum(F.SoftMargin(6)))
    assert pickle.loads(pickle.dumps(formulation)).C == 2


def test_the_settings_of_named_formulations_apply(file):
    dual = parse_formulation(f"dual-{file}:Mine:kernel=RBF,kernel.gamma=2,note=Kept")
    assert (type(dual), dual.kernel, dual.primal.note) == (F.Dual, RBF(2), "Kept")
    assert parse_formulation(f"{file}:Mine:lb=0").constraints == (F.Bounds(lb=0),)


def test_a_drive_letter_is_part_of_the_path():
    path, rest = split_reference(r"C:\My models\svm.py:Mine:C=2")
    assert (str(path), rest) == (r"C:\My models\svm.py", "Mine:C=2")


@pytest.mark.parametrize("name", ["json.py", "dual-form.py"])
def test_a_files_name_clashes_with_nothing(file, name, monkeypatch):
    monkeypatch.chdir(write(file.parent, name).parent)
    assert type(parse_formulation(f"{name}:Mine")).__name__ == "Mine"
    assert sys.modules["json"] is json


def test_namesakes_in_two_folders_stay_apart(file, tmp_path):
    files = file, write(tmp_path / "other", factor=10)
    found = [find_optimum(parse_formulation(f"{path}:Mine")) for path in files]
    assert found == [close(find_optimum(F.SoftMargin(C))) for C in (3, 10)]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (".absent.py:Mine", "No such file"),
        ("", "Say what to take.*Mine, OnlyBuild"),
        (":mine", "has no 'mine'. It defines: Mine, .*ready"),
        (":FACTOR", "not a formulation: it is an object of type int"),
        (":Path", "not a formulation: it is a class"),
        (":unrelated", "not a formulation: it returns an object of type int"),
        (":Mine:c=2", "no parameter 'c'. Valid: C, note"),
        (":Mine:C=-1", "cannot be made.*must be"),
        (":OnlyBuild", "cannot be made.*'C'"),
    ],
)
def test_a_bad_reference_is_explained(file, ending, message):
    with pytest.raises(DataError, match=message):
        parse_formulation(f"{file}{ending}")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("\n1 / 0", r"ZeroDivisionError.*broken\.py, line 2"),
        ("def f(:", r"SyntaxError.*broken\.py, line 1"),
        ("import not_a_package", "No module named 'not_a_package'"),
        ("raise SystemExit(0)", "SystemExit"),
    ],
)
def test_an_exception_in_the_file_is_explained(file, code, message):
    (broken := file.with_name("broken.py")).write_text(code)
    with pytest.raises(DataError, match=f"cannot be loaded: .*{message}"):
        parse_formulation(f"{broken}:Mine")


def test_an_exception_in_build_is_one_message(file, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["fit", "overlapping", "-f", f"{file}:Faulty"])
    assert "Error: KeyError: 'absent' (my file.v2.py, line" in capsys.readouterr().err


def test_worker_processes_find_the_file(file):
    arguments = ["-f", f"{file}:OnlyBuild:C=2", "-f", f"{file}:Mine:C=2", "-b", "clarabel"]
    out, _ = run_python(
        COMMAND, "compare", "overlapping", *arguments, "-j", 2, "--json", path=ROOT, cwd=file.anchor
    )
    expected = close(find_optimum(F.SoftMargin(6)))
    assert [row["objective"] for row in json.loads(out)] == [expected] * 2


def test_a_saved_model_predicts_without_running_the_file(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    names = ["Mine", "OnlyBuild"]
    for name in names:
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["fit", "iris", "-f", f"{file.name}:{name}:C=2", "-o", f"{name}.svm"])
    file.with_name("ran").unlink()
    code = """
        import sys
        from svmkit.cli import main

        for name in sys.argv[1:]:
            try:
                main(["predict", f"{name}.svm", "iris"])
            except SystemExit as stop:
                assert not stop.code, name
    """
    out, _ = run_python(code, *names, path=ROOT)
    assert len(out.splitlines()) == 151 * len(names)
    assert not file.with_name("ran").exists()
