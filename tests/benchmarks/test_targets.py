"""The targets: that both sides of each solve the same problem, and how they are judged."""

import os
import sys
from dataclasses import replace
from math import inf, isnan

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import svmkit
from svmkit.benchmarks.cases import Effort, Measurement
from svmkit.benchmarks.data import generated, make, public
from svmkit.benchmarks.objectives import FOLDS, WORKLOADS, score
from svmkit.benchmarks.plan import Choices, make_plan
from svmkit.benchmarks.profiles import tiny
from svmkit.benchmarks.report import targets as report
from svmkit.benchmarks.running import files, measure, runner, serving
from svmkit.benchmarks.running.environment import hide_avx512
from svmkit.benchmarks.running.isolation import run_isolated
from svmkit.benchmarks.running.store import Store
from svmkit.benchmarks.scores import Results, judge_goal
from svmkit.benchmarks.suites.groups import GROUPS
from svmkit.benchmarks.targets import Summary, by_peer, cost, default_fit, geometric_mean, speed_up
from svmkit.benchmarks.tools.names import make_earlier_tool
from svmkit.benchmarks.tools.peers import EARLIER, PEERS
from tests.benchmarks.children import count_avx512_features
from tests.benchmarks.test_benchmarks import CASE, CERTIFIED, EFFORT, in_process

TWO, FOUR = CASE.data, generated("clusters", 100, 3)
OTHER = replace(CASE, formulation="squared-hinge")
EARLIER_SVMKIT = """
import types
formulations = types.SimpleNamespace(L1SoftMargin=list)

def fit(formulation, X, y, progress):
    from svmkit.late import B
    return types.SimpleNamespace(w=0 * X[0], b=B)
"""


def took(seconds, objective=10.0):
    return replace(CERTIFIED, seconds=seconds, objective=objective)


@pytest.mark.parametrize(
    ("data", "name", "peer", "settings", "gap"),
    [
        # LIBSVM and LIBLINEAR's Crammer-Singer stop at 1e-3 and 1e-1 in their own measures.
        (FOUR, "rbf", "SVC", {}, 1e-3),
        (generated("sparse", 40, 60), "rbf", "SVC", {}, 1e-3),
        (generated("regression", 60, 3), "rbf-svr", "SVC", {}, 1e-3),
        (TWO, "rbf C=2^3 gamma=2^-3", "SVC", {}, 1e-3),
        (FOUR, "crammer-singer:intercept=False", "LinearSVC", {}, 1e-3),
        (TWO, "nystroem", "Nystroem+LinearSVC", {}, 1e-2),
        (TWO, "least-squares", "Ridge", {}, 1e-6),
        (TWO, "logistic", "LogisticRegression", {"tol": 1e-8}, 1e-6),
    ],
)
def test_a_peer_reaches_svmkits_optimum(data, name, peer, settings, gap, tmp_path):
    case = default_fit(data, name, EFFORT)
    own = in_process(case, tmp_path)
    optimum = svmkit.fit(WORKLOADS[name].formulation, *make(data)).objective
    assert own.objective == pytest.approx(optimum, rel=1e-6)
    other = in_process(by_peer(case, peer, **settings), tmp_path)
    assert other.objective == pytest.approx(optimum, rel=gap)


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("soft-margin", "LinearSVC"),
        ("squared-hinge", "LinearSVC"),
        ("l1-squared-hinge", "LinearSVC"),
        ("soft-margin", "ReHLine"),
        ("squared-hinge", "ReHLine"),
    ],
)
def test_a_linear_peer_fits_each_class_against_the_rest_with_the_same_loss(name, peer):
    X, y = make(FOUR)
    w, b = PEERS[peer].point(PEERS[peer].fit(name, X, y), X, y)
    # These peers treat the intercept as the weight of a column of ones.
    X, w = np.column_stack([X, np.ones(len(y))]), np.column_stack([w, b])
    model = svmkit.fit(
        replace(WORKLOADS[name].formulation, intercept=False), X, y, multiclass="ovr"
    )
    assert score(WORKLOADS[name], X, y, w, 0 * b) == pytest.approx(model.objective, rel=1e-4)


@pytest.mark.parametrize("name", ["small-rbf-grid", "linear-grid"])
def test_both_searches_get_the_same_folds_and_grid(name, tmp_path):
    case = default_fit(TWO, name, EFFORT)
    peer = by_peer(case, "GridSearchCV")
    own, other = Results({each: in_process(each, tmp_path) for each in (case, peer)}).rows.values()
    assert own["passed"]
    assert np.isfinite(other["objective"])
    X, y = make(TWO)
    estimator = SVC(kernel="rbf" if WORKLOADS[name].gamma else "linear", tol=1e-8)
    exact = GridSearchCV(estimator, WORKLOADS[name].grid, cv=FOLDS).fit(X, y)
    assert own["cv_score"] == pytest.approx(exact.best_score_)
    # LinearSVC penalises the intercept, so it may score otherwise.
    assert name == "linear-grid" or other["cv_score"] == pytest.approx(exact.best_score_)


def test_data_comes_from_any_listed_folder_as_arrays_or_a_sparse_matrix(tmp_path, monkeypatch):
    X, y = np.array([[0, 51], [255, 102], [0, 0], [51, 0]], np.uint8), np.array([3, 0, 1, 2])
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
    np.savez(tmp_path / "a" / "dense.npz", X=X, y=y)
    sp.save_npz(tmp_path / "b" / "text.npz", sp.csr_array(X))
    np.save(tmp_path / "b" / "text_y.npy", y)
    monkeypatch.setenv("SVMKIT_DATA", f"{tmp_path / 'a'}{os.pathsep}{tmp_path / 'b'}")

    pixels, labels = make(public("dense.npz", "real", scaling="over 255", classes="all", head=3))
    assert (pixels.tolist(), labels.tolist()) == ([[0, 0.2], [1, 0.4], [0, 0]], [2, 0, 1])
    text = public("text.npz", "sparse", classes="halves")
    assert sp.issparse(make(text)[0])
    assert make(text)[1].tolist() == [1, -1, -1, 1]
    ranged, _ = make(replace(text, scaling="in [-1, 1]"))
    assert ranged[:, 1] == pytest.approx([0, 1, -1, -1])
    np.save(tmp_path / "b" / "text_y.npy", y[::-1])
    assert public("text.npz", "sparse").digest != text.digest
    assert "other.npz" in public("other.npz", "real").absent


def test_an_earlier_checkout_is_a_peer_and_leaves_this_svmkit_in_place(tmp_path):
    (tmp_path / "svmkit").mkdir()
    (tmp_path / "svmkit" / "__init__.py").write_text(EARLIER_SVMKIT)
    before = make_earlier_tool(tmp_path)
    (tmp_path / "svmkit" / "late.py").write_text("B = 1.0")
    case = replace(CASE, formulation="l1-soft-margin", tool=make_earlier_tool(tmp_path))
    assert in_process(case, tmp_path).objective == 2 * (make(case.data)[1] < 0).sum()
    assert sys.modules["svmkit"] is svmkit
    assert case.tool != before
    assert case.tool in {c.tool for c in make_plan(tiny(), Choices(["l1"], earlier=tmp_path)).cases}
    absent = {c.tool.name for c in make_plan(tiny(), Choices(["l1"])).cases if c.tool.absent}
    assert absent == {EARLIER}
    with pytest.raises(svmkit.DataError, match="--earlier"):
        make_earlier_tool(tmp_path / "svmkit")


def test_a_child_can_be_started_without_avx512():
    assert run_isolated(count_avx512_features, inf, hide_avx512()).features == 0


def test_a_run_that_compiled_is_not_timed():
    from numba.core.compiler_lock import global_compiler_lock

    calls = []

    def fit():
        calls.append(len(calls))
        if len(calls) == 1:
            with global_compiler_lock:
                np.sort(np.random.default_rng(0).random(10**6))
        return calls[-1]

    assert [run.fitted for run in measure._time_runs(CASE, fit, lambda step, seconds: None)] == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can forget a peak")
def test_the_warm_ups_peak_is_not_the_fits():
    np.ones(200_000_000 // 8)
    assert measure._run(lambda: np.ones(50_000_000 // 8)).extra_bytes == pytest.approx(50e6, 0.1)


def test_the_returned_model_is_not_working_memory(tmp_path):
    wide = default_fit(generated("sparse", 20, 50_000), effort=EFFORT)
    assert in_process(wide, tmp_path).model_bytes >= 8 * 50_000
    made = replace(CERTIFIED, extra_bytes=90e6, model_bytes=40e6, data_bytes=1e6)
    rows = Results({CASE: made, OTHER: replace(made, data_bytes=500e6)}).rows
    assert [row["working_share"] for row in rows.values()] == [0.5, 0.1]


def test_a_peer_is_stopped_only_well_beyond_what_its_targets_need(tmp_path):
    subject = replace(CASE, effort=Effort(time_limit=100, repeats=1, budget=1, patience=5))
    target, store = speed_up(subject, 10, "SVC"), Store(tmp_path / "results.csv", "a", inf)
    (peer,) = target.baselines
    assert runner.find_time_limit(peer, [target], store) == 100
    store[subject] = took(2)
    assert runner.find_time_limit(peer, [target], store) == 30
    assert runner.find_time_limit(peer, [target, geometric_mean(20, [target])], store) == 60
    assert runner.find_time_limit(peer, [cost(subject, 3, "SVC")], store) == 5
    assert runner.find_time_limit(subject, [target], store) == 100

    stopped = Measurement("timeout", cut_seconds=30, peak_bytes=4e9)
    results = Results({subject: replace(took(2), peak_bytes=1e9), peer: stopped})
    assert judge_goal(target, results)[:3] == (15, "met", True)
    memory = replace(cost(subject, 1, "SVC"), metric="peak_bytes")
    assert judge_goal(memory, results)[:3] == (0.25, "met", True)


def test_the_quickest_baseline_counts_and_at_the_same_accuracy_only_one_that_passed():
    target = speed_up(CASE, 3, "SVC", "intelex", "LinearSVC")
    exact, loose, absent = target.baselines
    results = Results(
        {CASE: took(1), exact: took(4), loose: took(2, 10.1), absent: Measurement("skipped")}
    )
    assert judge_goal(target, results) == (2, "missed", False, loose)
    assert judge_goal(replace(target, same_accuracy=True), results) == (4, "met", False, exact)


@pytest.mark.parametrize(
    ("own", "other", "value", "verdict"),
    [
        (took(1), took(8), 4, "met"),
        (took(1), took(2), 2, "missed"),
        (Measurement("uncertified"), took(8), None, "missed"),
        (Measurement("skipped"), Measurement("skipped"), None, "not measured"),
    ],
)
def test_a_geometric_mean_needs_every_part(own, other, value, verdict):
    first, second = (speed_up(case, 1, "SVC") for case in (CASE, OTHER))
    measured = zip([*first.cases, *second.cases], [took(1), took(2), own, other], strict=True)
    result = judge_goal(geometric_mean(3, [first, second]), Results(dict(measured)))
    assert result.verdict == verdict
    assert isnan(result.value) if value is None else result.value == pytest.approx(value)


def test_the_worst_cell_decides_and_each_missed_cell_is_shown():
    cells = tuple(replace(cost(case, 3, "SVC"), grace=1) for case in (CASE, OTHER))
    worst = Summary("time", "worst", 3, cells)
    results = Results(dict(zip(worst.cases, map(took, (4, 1, 5, 1)), strict=True)))
    rows = report.build_section({"grid": [worst, *cells]}, results).tables[0].cells
    assert [(row[1].text, row[-3].text, row[-1].text) for row in rows] == [
        ("worst of 2", "4x", "missed"),
        ("squared-hinge", "4x", "missed"),
    ]


def test_a_filter_drops_a_summary_that_it_would_cut_short():
    def count_summaries(**filters):
        goals = make_plan(tiny(), Choices(["rbf", "grid"], **filters)).goals
        return [len(goal.parts) for goal in goals if isinstance(goal, Summary)]

    assert count_summaries() == [6, 110, 110, 110]
    assert count_summaries(data=["german", "letter"]) == [110]


def test_the_table_jobs_run_and_are_judged(tmp_path):
    data, path = generated("correlated", 120, 6), tmp_path / "data"
    measure.prepare(data, path, None)

    def shrink(case):
        return replace(case, data=data, effort=Effort(60, 1, 1.0))

    goals = [goal.map_cases(shrink) for goal in GROUPS["files"].list_goals()]
    goals = [goal for goal in goals if goal.subject.formulation == files.WITH_TEXT]
    cases = [case for goal in goals for case in goal.cases]
    results = Results({case: files.measure(case, path, lambda *_: None) for case in cases})
    assert [judge_goal(goal, results).value >= 0 for goal in goals] == [True] * 3
    table = str(tmp_path / "with text.csv")
    ours, theirs = svmkit.datasets.load(table, one_hot="text"), files._encode_with_pandas(table)
    np.testing.assert_allclose(np.sort(ours[0]), np.sort(theirs[0]))


@pytest.mark.parametrize("group", ["size", "onnx"])
def test_the_serving_jobs_run_and_are_judged(group, tmp_path):
    data, path = generated("clusters of 10", 60, 200), tmp_path / "data"
    measure.prepare(data, path, None)
    goal = next(GROUPS[group].list_goals())
    goal = goal.map_cases(lambda case: replace(case, data=data, effort=Effort(60, 2, 1.0)))
    results = Results({case: serving.measure(case, path, lambda *_: None) for case in goal.cases})
    ours, theirs = (results.rows[case][goal.metric] for case in goal.cases)
    assert judge_goal(goal, results).value == (ours - goal.grace) / theirs > 0
    if group == "size":
        assert ours == (tmp_path / "m.svm").stat().st_size
