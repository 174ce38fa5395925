"""`compare_datasets`: its scores, and what its store serves and does not."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy.stats import norm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import svmkit
from svmkit import DataError, Tuned, compare_datasets, label_noise
from svmkit.formulations import EpsilonSVR, HardMargin, SoftMargin
from svmkit.study.across.jobs import StudyJob
from tests.support import blobs, rings

DATA = {"blobs": blobs(), "rings": rings()}
METHODS = {"tuned": Tuned(SoftMargin(), {"C": [0.1, 1]}, cv=2), "tree": ExtraTreeClassifier()}
COST = 1.0
GENERATOR = np.random.default_rng(0)
LINE = {"line": (np.arange(8.0)[:, None], np.arange(8.0))}


class Mine:
    def build(self, X, y):
        return SoftMargin(COST).build(X, y)


class Guess(RegressorMixin, BaseEstimator):
    def __init__(self, draw):
        self.draw = draw

    def fit(self, X, y):
        self.value_ = self.draw()
        return self

    def predict(self, X):
        return np.full(len(X), self.value_)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A study with a store, and the data set and method of each job that it computed."""
    computed, compute = [], StudyJob.__call__

    def record(job):
        computed.append((job.dataset, job.method))
        return compute(job)

    monkeypatch.setattr(StudyJob, "__call__", record)

    def run(data=DATA, methods=METHODS, **options):
        computed.clear()
        study = compare_datasets(data, methods, **{"cv": 2, "store": tmp_path / "run"} | options)
        return study, list(computed)

    return run


def test_the_scores_are_those_of_compare(tmp_path):
    X, y = DATA["blobs"]
    np.savetxt(tmp_path / "t.csv", np.c_[X, y == y[0]], "%.17g", ",")
    weighted = {"X": X, "y": y, "sample_weight": np.arange(40) % 3, "groups": np.arange(40) % 8}
    data = {"file": tmp_path / "t.csv", "iris": "iris", "weighted": weighted}
    study = compare_datasets(data, METHODS, cv=2, scale="range", seed=3)
    assert (list(study.scores.index), list(study.scores.columns)) == (list(data), list(METHODS))
    for name, source in data.items():
        if name != "weighted":
            source = dict(zip("Xy", svmkit.datasets.load(source), strict=True))
        options = {"backends": ["auto"], "cv": 2, "scale": "range", "seed": 3}
        frame = svmkit.compare(**source, formulations=METHODS, **options).frame
        assert np.allclose(study.scores.loc[name], frame["cv_mean"])
        assert np.allclose(study.spreads.loc[name], frame["cv_std"])
    assert study.frame["chosen"][0].startswith("C=")


def test_regression_from_a_list_of_names():
    study = compare_datasets(["diabetes"], [EpsilonSVR(100), Ridge(0.1)], cv=2)
    assert (study.scoring, list(study.scores)) == ("r2", ["epsilon-svr:C=100", "Ridge(alpha=0.1)"])
    assert (study.scores > 0.3).all(axis=None)


def test_only_what_is_new_is_computed(run):
    first, computed = run()
    assert len(computed) == 8
    again, computed = run()
    assert (computed, again.to_latex()) == ([], first.to_latex())
    assert again.frame.equals(first.frame)
    assert {method for _, method in run(methods={"svc": SVC(), **METHODS})[1]} == {"svc"}
    assert {name for name, _ in run({"more": blobs(seed=1), **DATA})[1]} == {"more"}
    assert not run({"renamed": DATA["rings"]}, {"also": METHODS["tuned"]})[1]


def test_nothing_that_changed_is_served(run, monkeypatch):
    (X, y), methods = DATA["blobs"], {"mine": Tuned(Mine(), {}, cv=2)}
    moved, relabelled = X.copy(), y.copy()
    moved[7, 1] += 1e-9
    relabelled[0] = y[y != y[0]][0]
    run({"d": (X, y)}, methods)
    for source in [(moved, y), (X, relabelled), {"X": X, "y": y, "side": {"z": moved}}]:
        assert len(run({"d": source}, methods)[1]) == 2
    options = {"seed": 1, "scale": "range", "scoring": "roc_auc", "tol": 1e-7, "backend": "osqp"}
    for name, value in [*options.items(), ("cv", StratifiedKFold(2))]:
        assert len(run({"d": (X, y)}, methods, **{name: value})[1]) == 2
    for corrupt in (label_noise(0.2), label_noise(0.3), lambda X, y, rng: (X + 1, y)):
        assert len(run({"d": (X, y)}, methods, corrupt=corrupt)[1]) == 2
    assert not run({"d": (X, y)}, methods, corrupt=label_noise(0.2), control="mine")[1]
    assert len(run({"d": (X, y)}, methods, scoring=["accuracy", "f1"])[1]) == 2
    for grid in ([1, 2], [1, 3]):
        assert len(run({"d": (X, y)}, {"mine": Tuned(SoftMargin(), {"C": grid}, cv=2)})[1]) == 2
    assert not run({"d": (X, y)}, methods)[1]
    monkeypatch.setitem(globals(), "COST", 2.0)
    assert len(run({"d": (X, y)}, methods)[1]) == 2


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.normal(),
        lambda: random.random(),
        lambda: GENERATOR.normal(),
        norm().rvs,
    ],
    ids=["numpy", "python", "own", "scipy"],
)
def test_a_stored_run_of_a_method_that_draws_equals_a_fresh_one(run, tmp_path, draw):
    def run_after_seeding(number, **options):
        random.seed(number)
        np.random.seed(number)
        return run(LINE, {"guess": Guess(draw)}, cv=KFold(2), **options)

    run_after_seeding(1)
    assert random.random() == random.Random(1).random()
    assert np.random.random() == np.random.RandomState(1).random()
    max((tmp_path / "run").iterdir(), key=lambda f: json.loads(f.read_text())["fold"]).unlink()
    resumed, computed = run_after_seeding(2)
    assert len(computed) == 1
    assert resumed.scores.equals(run_after_seeding(3, store=None)[0].scores)
    stored, fresh = run_after_seeding(2, seed=1), run_after_seeding(2, seed=1, store=None)
    assert stored[0].scores.equals(fresh[0].scores)


def test_a_global_that_a_query_reads_is_not_served_stale(run, monkeypatch):
    methods = {"count": Guess(lambda: len(pd.DataFrame({"x": range(9)}).query("x < @COST")))}
    before = run(LINE, methods)[0].scores
    assert not run(LINE, methods)[1]
    monkeypatch.setitem(globals(), "COST", 4.0)
    stored, fresh = run(LINE, methods)[0].scores, run(LINE, methods, store=None)[0].scores
    assert stored.equals(fresh)
    assert not stored.equals(before)


def test_the_store_records_versions_and_seeds_and_survives_damage(run, tmp_path):
    first, _ = run(seed=5)
    files = sorted((tmp_path / "run").iterdir())
    record = json.loads(files[0].read_text())
    assert (record["seed"], record["versions"]["numpy"]) == (5, np.__version__)
    for file, content in zip(files, [b"", b"[]", b"\xff", files[7].read_bytes()], strict=False):
        file.write_bytes(content)
    again, computed = run(seed=5)
    assert (len(computed), again.scores.equals(first.scores)) == (4, True)


def test_a_verdict_is_kept_and_a_crash_is_tried_again(run):
    class Crashing:
        def build(self, X, y):
            raise RuntimeError("no luck")

    methods = {"hard": HardMargin(), "crash": Crashing(), "soft": SoftMargin()}
    study, _ = run({"rings": DATA["rings"]}, methods)
    assert study.failures["status"].tolist() == ["not separable"] * 2 + ["failed"] * 2
    assert study.ranks.tolist() == [2.5, 2.5, 1]
    assert "RuntimeError: no luck" in repr(study)
    again, computed = run({"rings": DATA["rings"]}, methods)
    assert (computed, repr(again)) == ([("rings", "crash")] * 2, repr(study))


def test_it_says_so_if_a_method_cannot_be_recognised(run):
    method = Mine()
    method.numbers = (k for k in range(3))
    for _ in range(2):
        with pytest.warns(UserWarning, match="will not resume it"):
            assert len(run({"d": DATA["blobs"]}, {"mine": method})[1]) == 2


def test_a_killed_run_resumes_to_the_same_table(run, tmp_path):
    script = """if True:
        import os, sys
        from svmkit.study.across.jobs import StudyJob
        from tests.study.across.test_studies import DATA, METHODS, compare_datasets
        compute = StudyJob.__call__
        StudyJob.__call__ = lambda job: os._exit(9) if job.dataset == "rings" else compute(job)
        compare_datasets(DATA, METHODS, cv=2, store=sys.argv[1])
    """
    command = [sys.executable, "-c", script, tmp_path / "run"]
    assert subprocess.run(command, cwd=Path(__file__).parents[3], timeout=600).returncode == 9
    study, computed = run()
    assert [name for name, _ in computed] == ["rings"] * 4
    assert study.to_csv() == compare_datasets(DATA, METHODS, cv=2).to_csv()


def test_a_dask_cluster_gives_the_same_table(tmp_path):
    from distributed import Client

    cluster = Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None)
    with cluster, parallel_config(backend="dask"):
        study = compare_datasets(DATA, METHODS, cv=2, store=tmp_path, n_jobs=2)
    assert study.scores.equals(compare_datasets(DATA, METHODS, cv=2).scores)
    assert len(list(tmp_path.iterdir())) == 8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": DATA | {"lost": "lost.csv"}}, "data set 'lost': lost.csv: No such file"),
        ({"data": DATA | {"odd": 3}}, "data set 'odd': It must be a pair"),
        ({"data": {"d": {"X": 1, "y": 1, "w": 1}}}, "Unknown key 'w'"),
        ({"data": [DATA["blobs"]]}, "name each one"),
        ({"data": ["iris", "iris"]}, "given twice"),
        ({"data": ["a.csv", "./a.csv"]}, "given twice"),
        ({"data": {}}, "datasets is empty"),
        ({"methods": []}, "methods is empty"),
        ({"cv": 25}, "data set 'blobs': cv = 25 needs"),
        ({"control": "mine"}, "Unknown control 'mine'. Valid: 'tuned', 'tree'"),
        ({"scoring": {"time": "f1"}}, "names another table"),
        ({"scoring": lambda model, X, y, z: 0}, "data set 'blobs': .* side data 'z'"),
        ({"corrupt": 0.2}, "such as svmkit.label_noise"),
        ({"corrupt": lambda X, y: (X, y)}, "corrupt failed on fold 1: TypeError"),
        ({"corrupt": lambda X, y, rng: y}, "must be a pair"),
        ({"corrupt": lambda X, y, rng: (X[:, :1], y)}, "columns must stay"),
        ({"corrupt": lambda X, y, rng: (X * np.nan, y)}, "returned for fold 1: .*NaN"),
        ({"data": LINE, "methods": Ridge(), "corrupt": label_noise(0.1)}, "for regression"),
        ({"store": __file__}, "must be a folder"),
    ],
)
def test_a_fault_shows_before_any_fit(run, tmp_path, changes, message):
    with pytest.raises(DataError, match=message):
        run(**changes)
    assert not list(tmp_path.glob("run/*"))


@pytest.mark.parametrize(
    ("error", "is_final"),
    [(svmkit.NotCertifiedError, False), (svmkit.TooLargeError, False), (DataError, True)],
)
def test_a_search_that_ran_out_of_time_or_memory_is_tried_again(
    tmp_path, monkeypatch, error, is_final
):
    def fit(formulation, *arguments, **keywords):
        if formulation == SoftMargin(7):
            raise error("It did not end.")
        return svmkit.fit(formulation, *arguments, **keywords)

    monkeypatch.setattr("svmkit.study.trials.fit", fit)
    method = Tuned(SoftMargin(), {"C": [1, 7]}, cv=2)
    options = {"cv": 2, "backend": "clarabel", "time_limit": 60, "store": tmp_path}
    assert compare_datasets({"blobs": blobs()}, method, **options).failures.empty
    outcomes = [json.loads(path.read_text())["outcome"] for path in tmp_path.glob("*.json")]
    assert [outcome["is_final"] for outcome in outcomes] == [is_final] * 2
