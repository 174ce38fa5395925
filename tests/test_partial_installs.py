"""svmkit in environments that lack some dependencies, made of links to the installed others."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from importlib.metadata import distribution, distributions
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import svmkit
from svmkit import formulations as F
from svmkit import kernels as K
from svmkit import svm
from svmkit.base.linalg.matrices import order_for_fill, symmetric_lu
from tests.support import slow

ROOT = Path(__file__).parents[1]
LIGHT = ("numpy", "scipy", "threadpoolctl")
LIBRARIES = ("clarabel", "cvxopt", "cvxpy", "osqp", "qpsolvers")


def run_with(names, folder, code, *arguments):
    """The JSON that the code prints, in a Python that sees only svmkit and these packages."""
    (packages := folder / "packages").mkdir()
    for each in map(distribution, names):
        for top in {file.parts[0] for file in each.files or ()} - {"..", "__pycache__"}:
            if not os.path.lexists(packages / top):
                (packages / top).symlink_to(each.locate_file(top))
    done = subprocess.run(
        [sys.executable, "-S", "-W", "error", "-c", textwrap.dedent(code), *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (ROOT, packages)))},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_numpy_scipy_and_threadpoolctl_suffice_to_load_and_predict(tmp_path):
    X, y = (values[::2] for values in svmkit.datasets.load("iris"))
    data = svmkit.datasets.read("iris")
    mixed = K.Laplacian() + K.ChiSquared() * K.Nystroem(rank=9)
    models = {
        "table": svmkit.fit(F.SoftMargin(), X, y, scale="range", impute="mean", layout=data.layout),
        "rbf": svmkit.fit(F.SoftMargin(kernel="rbf"), X, y, probability=True),
        "sparse": svm.SVC().fit(sp.csr_array(X), y).model_,
        "kernels": svmkit.fit(F.SoftMargin(kernel=mixed), X, y, multiclass="ovr"),
        "ordinal": svmkit.fit(F.Ordinal(), X, y),
        "regression": svmkit.fit(F.EpsilonSVR(kernel="poly"), X / 5, X[:, 0]),
        "ball": svmkit.fit(F.SVDD(kernel="rbf"), X),
    }
    for name, model in models.items():
        model.save(tmp_path / f"{name}.svm")
    np.save(tmp_path / "X.npy", X)
    code = """
        import importlib.util, json, sys
        import numpy as np, scipy.sparse as sp, svmkit
        import svmkit.model.evaluation

        assert not any(map(importlib.util.find_spec, ["numba", "pandas", "sklearn", "psutil"]))
        # Predictions turn to the compiled loops once they have computed this many values.
        svmkit.model.evaluation._VALUES_PER_LOADING = 0
        X, found = np.load("X.npy"), {}
        for name in sys.argv[1:]:
            model = svmkit.load(f"{name}.svm")
            many = model.predict(np.tile(X, (600 if name == "rbf" else 1, 1)))[: len(X)]
            own = [many, model.predict(X.tolist()), model.decision_function(sp.csr_array(X))]
            own += [model.predict_proba(X)] if model.calibration else []
            found[name] = [values.tolist() for values in own]
        model = svmkit.load("table.svm")
        found["dicts"] = model.predict([dict(zip(model.schema.columns, x)) for x in X]).tolist()
        print(json.dumps(found))
    """
    found = run_with(LIGHT, tmp_path, code, *models)
    for name, model in models.items():
        *labels, scores = found[name][:3]
        assert_allclose(scores, model.decision_function(X), atol=1e-9)
        compare = assert_allclose if name == "regression" else assert_array_equal
        compare(labels, [model.predict(X)] * 2)
    assert_array_equal(found["dicts"], models["table"].predict(X))
    assert_allclose(found["rbf"][3], models["rbf"].predict_proba(X))


@pytest.mark.parametrize(
    "absent",
    [
        ["cvxopt", "osqp", "qpsolvers", "cvxpy"],
        ["clarabel"],
        slow(["cvxopt", "osqp"]),
        slow(["qpsolvers", "cvxpy"]),
    ],
)
def test_a_missing_library_costs_only_its_own_backend(absent, tmp_path):
    code = """
        import json, sys, svmkit
        from svmkit.formulations import GammaSoftMargin, SoftMargin

        X, y = (values[::5] for values in svmkit.datasets.overlapping())
        found = {}
        for backend in sys.argv[1:]:
            try:
                problems = (SoftMargin(), GammaSoftMargin())
                found[backend] = [svmkit.fit(each, X, y, backend).objective for each in problems]
            except svmkit.UnsupportedProblemError as error:
                found[backend] = str(error)
        print(json.dumps(found))
    """
    names = {each.name for each in distributions()} - {*absent}
    found = run_with(names, tmp_path, code, "auto", *LIBRARIES)
    X, y = (values[::5] for values in svmkit.datasets.overlapping())
    optima = [svmkit.fit(each, X, y).objective for each in (F.SoftMargin(), F.GammaSoftMargin())]
    # Clarabel is the solver that cvxpy calls.
    lost = {name: name for name in absent} | ({"cvxpy": "clarabel"} if "clarabel" in absent else {})
    for backend, outcome in found.items():
        if backend in lost:
            assert f"{backend} cannot be imported (No module named '{lost[backend]}')" in outcome
        else:
            assert outcome == pytest.approx(optima, rel=2e-6)


def test_a_cone_that_only_a_missing_library_takes_names_that_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "clarabel", None)
    builder = svmkit.ProblemBuilder()
    builder.linear_cost(builder.variable("z"), 1.0)
    builder.exponential_cones("cone", 1.0, 1.0, {"z": 1.0})
    with pytest.raises(svmkit.UnsupportedProblemError, match="clarabel cannot be imported"):
        svmkit.solve(builder.build())


def test_factors_stay_sparse_without_cvxopt(monkeypatch):
    """A path in a random order, and one full row."""
    n, order = 3000, np.random.default_rng(0).permutation(3000)
    M = sp.lil_array(sp.diags_array([-1.0, 4.0, -1.0], offsets=[-1, 0, 1], shape=(n, n)))
    M[0, 1:], M[1:, 0] = 1e-3, 1e-3
    M = sp.csr_array(M)[order][:, order]
    monkeypatch.setitem(sys.modules, "cvxopt", None)
    found = order_for_fill(M)
    assert_array_equal(np.sort(found), np.arange(n))
    assert symmetric_lu(M[found][:, found], is_ordered=True).L.nnz < 3.1 * n


def test_a_clone_without_symbolic_links_runs_from_its_root(tmp_path):
    shutil.copytree(ROOT / "svmkit", tmp_path / "svmkit", symlinks=True)
    for name in ("backends", "benchmarks", "formulations"):
        shutil.copytree(ROOT / name, tmp_path / name)
        (tmp_path / "svmkit" / name).unlink()
        (tmp_path / "svmkit" / name).write_text(f"../{name}")
    code = """
        import json, svmkit, svmkit.benchmarks

        model = svmkit.fit(svmkit.formulations.SoftMargin(), [[0], [2]], [0, 1], "clarabel")
        packages = (svmkit.backends, svmkit.benchmarks, svmkit.formulations)
        print(json.dumps([model.w[0], *(package.__path__[0] for package in packages)]))
    """
    w, *folders = run_with({each.name for each in distributions()}, tmp_path, code)
    assert w == pytest.approx(1)
    assert {Path(folder).parent for folder in folders} == {tmp_path}
