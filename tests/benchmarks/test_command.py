"""`svmkit bench` as a user runs it: from any folder, on their own files."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import svmkit
from svmkit.benchmarks.data import make, users_file
from svmkit.benchmarks.objectives import WORKLOADS, score
from svmkit.benchmarks.plan import Choices, make_plan
from svmkit.benchmarks.profiles import tiny
from svmkit.benchmarks.running.measure import prepare
from svmkit.cli import main
from svmkit.formulations import SoftMargin, SVMPlus
from tests.support import run_python

ROOT = Path(__file__).parents[2]
FORMULATION = """
from svmkit.formulations import SoftMargin
from default_cost import COST

def mine(C=COST):
    return SoftMargin(C)
"""
BACKEND = """
from svmkit.backends import Clarabel

class Mine(Clarabel):
    name = "{}"
"""
WITHOUT_EXTRAS = """
    import sys
    sys.modules.update(dict.fromkeys(["matplotlib", "rehline", "sklearnex", "distributed"]))
    from svmkit.cli import main
    main(sys.argv[1:])
"""


def bench(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["bench", *map(str, arguments)])
    return stop.value.code


def test_a_users_data_formulation_and_backends_without_any_extra(tmp_path):
    (tmp_path / "my svm.py").write_text(FORMULATION)
    (tmp_path / "default_cost.py").write_text("COST = 3")
    for name in ("by_file", "by_module"):
        (tmp_path / f"{name}.py").write_text(BACKEND.format(name))
    (tmp_path / "t.csv").write_text("kind,mass\na,1.5\na,2.5\nb,2.25\nb,8.5\n")
    arguments = ["--file", "t.csv", "--label", "kind", "--data", "yours", "-b", "ReHLine"]
    arguments += ["-f", "my svm.py:mine", "-f", "soft-margin"]
    arguments += ["--plugin", "by_file.py:Mine", "--plugin", "by_module:Mine"]
    out, _ = run_python(
        WITHOUT_EXTRAS, "bench", "--profile", "tiny", *arguments, cwd=tmp_path, path=ROOT
    )
    rows = pd.read_csv(tmp_path / "benchmark-results" / "results.csv")
    own = rows[(rows["formulation"] == "my svm.py:mine") & (rows["mode"] == "fit")]
    assert own[["tool", "status"]].to_numpy().tolist() == [["by_file", "ok"], ["by_module", "ok"]]
    assert "ReHLine is left out: rehline is not installed. svmkit's extra [bench]" in out
    assert "The figures are left out" in out
    assert "<img" not in (tmp_path / "benchmark-results" / "report.html").read_text("utf-8")


def test_editing_a_formulation_or_its_sibling_retires_its_rows(tmp_path):
    (tmp_path / "svm.py").write_text(FORMULATION)
    cases = set()
    for cost in (1, 1, 2):
        (tmp_path / "default_cost.py").write_text(f"COST = {cost}")
        choices = Choices(formulations=[f"{tmp_path}/svm.py:mine"], backends=["osqp"])
        cases.add(make_plan(tiny(), choices).cases[0])
    assert len(cases) == 2


@pytest.mark.parametrize(("text", "counts"), [("epsilon-svr:C=2", {40, 100}), ("one-class", {1})])
def test_a_formulation_gets_data_for_its_task(text, counts):
    plan = make_plan(tiny(), Choices(formulations=[text]))
    assert {len(np.unique(make(case.data)[1])) for case in plan.cases} == counts


def test_a_folder_of_qps(tmp_path, capsys):
    qp = {"P": np.eye(2), "q": [1.0, 1.0], "A": np.ones((1, 2)), "l": [1.0], "u": [2.0]}
    scipy.io.savemat(tmp_path / "=small.mat", qp)
    (tmp_path / "damaged.mat").write_text("not a MAT file")
    assert bench("--qp", tmp_path, "-b", "clarabel", "-o", tmp_path) == 0
    rows = pd.read_csv(tmp_path / "qp-results.csv")
    assert rows["problem"][rows["solved"]].tolist() == ["'=small"] * 2
    assert "| plain clarabel | 1/1 | 1/1 |" in (tmp_path / "qp-summary.md").read_text("utf-8")
    assert "damaged" in capsys.readouterr().out
    assert bench("--qp", tmp_path, "--suite", "peers") == 2


def test_other_commands_do_not_import_the_suite():
    code = "import sys, svmkit.cli; print([name for name in sys.modules if 'bench' in name])"
    assert run_python(code, path=ROOT)[0].strip() == "['svmkit.cli.commands.bench']"


def test_the_folder_still_runs_as_a_module():
    code = "import runpy; runpy.run_module('benchmarks', run_name='__main__')"
    assert "--profile" in run_python(code, "--help", cwd=ROOT)[0]


def test_every_package_installs_and_only_under_svmkit():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    found = {
        ".".join([package, *marker.parent.relative_to(ROOT / folder).parts])
        for package, folder in settings["package-dir"].items()
        for marker in (ROOT / folder).rglob("__init__.py")
    }
    assert set(settings["packages"]) == found
    assert {name.partition(".")[0] for name in found} == {"svmkit"}


def test_a_users_weights_and_side_data_reach_every_tool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X, z, weight = rng.normal(size=(40, 2)), rng.normal(size=40), rng.integers(0, 4, 40) / 2
    y = np.sign(X[:, 0] + 0.3 * z)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "z": z, "s": weight, "y": y}).to_csv("t", index=False)
    arguments = ["--profile", "tiny", "--file", "t", "--data", "yours", "-b", "clarabel"]
    arguments += ["--weight", "s", "--side", "privileged=z", "-f", "soft-margin", "-f", "svm-plus"]
    assert bench(*arguments, "-b", "SVC", "-b", "plain-cvxpy", "-b", "plain-cvxopt") == 0
    rows = pd.read_csv("benchmark-results/results.csv")
    assert set(rows["status"]) == {"ok"}
    assert {"SVC", "plain-cvxpy", "plain-cvxopt", "clarabel"} <= set(rows["tool"])
    for name, formulation in {"soft-margin": SoftMargin(), "svm-plus": SVMPlus()}.items():
        optimum = svmkit.fit(formulation, X, y, sample_weight=weight, side={"privileged": z})
        found = rows.loc[rows["formulation"] == name, "objective"]
        assert len(found)
        np.testing.assert_allclose(found, optimum.objective, rtol=1e-3)


@pytest.mark.parametrize("name", ["slack-lp", "bounded", "nu-svr", "logistic", "crammer-singer"])
def test_the_suites_objective_counts_a_weight_as_copies(name):
    rng = np.random.default_rng(0)
    X, y, weight = rng.normal(size=(12, 2)), np.tile([-1.0, 1.0], 6), rng.integers(1, 4, 12)
    point = rng.random((2, 2) if name == "crammer-singer" else 2), 0.1
    copies = score(WORKLOADS[name], X.repeat(weight, axis=0), y.repeat(weight), *point)
    assert score(WORKLOADS[name], X, y, *point, weight) == pytest.approx(copies)


def test_a_file_that_cannot_be_read_gets_advice_for_the_command_line(tmp_path):
    (tmp_path / "t.csv").write_text("mass,site,kind\n1,north,0\n2,south,1\n")
    result = prepare(users_file(tmp_path / "t.csv"), tmp_path / "data", lambda *_: None)
    assert "--one-hot site" in result.message
