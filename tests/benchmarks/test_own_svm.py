"""A user's own formulation beside plain cvxpy, and what the terminal says of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import minmax_scale

import svmkit
from svmkit.benchmarks.cases import Measurement
from svmkit.benchmarks.data import make, users_file
from svmkit.benchmarks.plan import Choices, make_plan
from svmkit.benchmarks.profiles import tiny
from svmkit.benchmarks.scores import Results
from svmkit.benchmarks.tools.plain_cvxpy import solve_plainly
from svmkit.risk.parameters import with_parameters
from svmkit.study.names.formulations import parse_formulation
from tests.benchmarks.test_benchmarks import CERTIFIED
from tests.benchmarks.test_command import bench

GALLERY = Path(__file__).parents[2] / "examples" / "gallery.py"
OWN = """
import cvxpy as cp
import svmkit

@svmkit.from_cvxpy
def MaxNorm(X, y, w, b, z, C=1.0):
    hinge = cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.norm(w, "inf") + C * z @ hinge))

@svmkit.from_cvxpy
def Broken(X, y, w, b):
    raise RuntimeError("no luck")
"""
X, Y = svmkit.datasets.correlated(30, 3)


@pytest.mark.parametrize(
    "text",
    [
        "soft-margin:C=2,kernel=rbf",
        "soft-margin:kernel=nystroem,kernel.rank=5",
        "dual-soft-margin:kernel=rbf",
        "max-t:kernel=rbf",
        "epsilon-svr:C=2",
        "one-class:kernel=rbf",
        "svm-plus:kernel=rbf",
        "crammer-singer:C=2",
        f"{GALLERY}:GroupLasso:C=2",
        f"{GALLERY}:Fair:kernel=rbf",
        f"{GALLERY}:Universum:kernel=rbf",
        f"{GALLERY}:Multinomial",
        f"{GALLERY}:DataDescription:kernel=rbf",
    ],
    ids=lambda text: text.removeprefix(str(GALLERY)),
)
def test_plain_cvxpy_solves_the_same_problem(text):
    formulation, side = parse_formulation(text), {"privileged": X[:, :1], "protected": X[:, 1]}
    if "Universum" in text:
        formulation = with_parameters(formulation, {"universum": X[:5] / 2})
    weight = 1.0 + np.arange(len(Y)) % 3 if "C=2" in text else None
    y = None if formulation.task == "one-class" else Y
    optimum = svmkit.fit(formulation, X, y, sample_weight=weight, side=side).objective
    assert solve_plainly(formulation, X, Y, weight, side) == pytest.approx(optimum, rel=1e-5)


def test_a_peers_own_objective_never_fails_svmkit():
    own, peer = make_plan(tiny(), Choices(["peers"], formulations=["soft-margin:C=2"])).cases
    lower = Measurement("ok", seconds=1.0, objective=0.99 * CERTIFIED.objective)
    rows = Results({own: CERTIFIED, peer: lower}).rows
    assert (rows[own]["passed"], rows[peer]["gap"]) == (True, pytest.approx(0.01))


def test_scale_spares_one_hot_columns(tmp_path):
    pd.DataFrame({"a": X[:, 0], "b": ["u", "v"] * 15, "y": Y}).to_csv(tmp_path / "t", index=False)
    data = users_file(tmp_path / "t", {"one_hot": ["b"]})
    plain, scaled = make(data)[0], make(replace(data, scale="range"))[0]
    np.testing.assert_allclose(scaled, np.c_[minmax_scale(X[:, 0], (-1, 1)), plain[:, 1:]])


def test_the_terminal_shows_the_race_and_the_reason_of_a_failure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    Path("a_file_with_a_long_name.py").write_text(OWN)
    works, broken = "a_file_with_a_long_name.py:MaxNorm:C=2", "a_file_with_a_long_name.py:Broken"
    z = 1.0 + np.arange(len(Y)) % 2
    pd.DataFrame({"a": X[:, 0], "b": 99 * X[:, 1], "z": z, "y": Y}).to_csv("t", index=False)
    arguments = ["--profile", "tiny", "--file", "t", "--data", "yours", "--side", "z=z"]
    arguments += ["--scale", "standard", "-f", works, "-f", broken]
    assert bench(*arguments, "-b", "auto", "-b", "plain-cvxpy") == 0
    rows = pd.read_csv("benchmark-results/results.csv").query("formulation == @works")
    model = svmkit.fit(parse_formulation(works), X[:, :2], Y, side={"z": z}, scale="standard")
    assert "plain-cvxpy" in set(rows["tool"])
    np.testing.assert_allclose(rows["objective"], model.objective, rtol=1e-6)
    assert "MaxNorm:C=2 | t, standard scale | plain-cvxpy" in Path(
        "benchmark-results/overview.md"
    ).read_text("utf-8")
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= 80
    assert works in out.split()
    assert "RuntimeError: no luck" in " ".join(out.split())
    assert f" {tiny().solver_effort.time_limit} s" not in out
