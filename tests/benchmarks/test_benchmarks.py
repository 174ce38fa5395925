import asyncio
import csv
import re
from dataclasses import replace
from functools import partial
from io import StringIO
from math import inf, isnan

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from sklearn.metrics.pairwise import rbf_kernel
from typer.testing import CliRunner

import svmkit
from svmkit.benchmarks.cases import Case, Effort, Measurement, Tool
from svmkit.benchmarks.data import generated, make, public, users_file
from svmkit.benchmarks.means import SHIFT, shifted_mean
from svmkit.benchmarks.objectives import CELLS, STANDARD, WORKLOADS, score
from svmkit.benchmarks.plan import Choices, make_plan
from svmkit.benchmarks.profiles import full, quick, tiny
from svmkit.benchmarks.report import solvers
from svmkit.benchmarks.report.output import publish
from svmkit.benchmarks.running import cluster, environment, measure, runner
from svmkit.benchmarks.running.isolation import run_isolated
from svmkit.benchmarks.running.store import Store
from svmkit.benchmarks.scores import Results, fit_exponent, judge_goal, tabulate_time_ratios
from svmkit.benchmarks.targets import Target
from svmkit.benchmarks.tools.names import DEFAULT, load_plugin
from svmkit.benchmarks.tools.peers import PEERS
from svmkit.cli import app
from tests.benchmarks import children
from tests.benchmarks.children import Boastful, footprint, hoard

EFFORT = Effort(time_limit=60, repeats=1, budget=1)
CASE = Case(generated("correlated", 60, 3), "soft-margin", DEFAULT, EFFORT)
PEER = replace(CASE, tool=Tool("SVC", is_peer=True))
CERTIFIED = Measurement("ok", seconds=1.0, objective=10.0, certified_error=1e-9)
FITS = [name for name, task in WORKLOADS.items() if name not in CELLS and not task.grid]
HOSTILE = "=<img src=x onerror=a()>|$\\b$[red].csv"


def quiet():
    return Console(file=StringIO())


def in_process(case, folder):
    measure.prepare(case.data, folder / "data", None)
    return measure.measure(case, folder / "data", lambda step, seconds: None)


def read_rows(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory):
    """The tiny profile on a user's file, with a crashing, a hanging and a boastful plug-in."""
    folder = tmp_path_factory.mktemp("bench")
    np.savetxt(folder / HOSTILE, np.column_stack(make(CASE.data)), delimiter=",")
    arguments = ["bench", "--profile", "tiny", "--output", str(folder), "--time-limit", "2"]
    arguments += ["--file", HOSTILE, "--data", "yours", "--formulation", "soft-margin"]
    arguments += ["--backend", "clarabel", "--backend", "SVC"]
    for name in ("Crashing", "Hanging", "Boastful"):
        arguments += ["--plugin", f"{children.__name__}:{name}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        before = read_rows(folder)
        again = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == again.exit_code == 0
    return folder, before, result.output, again.output


def test_a_crash_and_a_hang_are_rows_and_the_run_goes_on(tiny_run):
    _, rows, output, _ = tiny_run
    rows = {row["tool"]: row for row in rows if row["mode"] == "fit"}
    assert rows["crashing"]["status"] == "crash"
    assert "exit code 7" in rows["crashing"]["message"]
    assert rows["hanging"]["status"] == "timeout"
    assert {rows[name]["status"] for name in ("clarabel", "auto", "SVC")} == {"ok"}
    assert all(float(rows["clarabel"][f"{s}_seconds"]) > 0 for s in ("build", "translate", "solve"))
    assert "1 crash" in output


def test_a_false_first_verdict_is_reported(tiny_run):
    summary = (tiny_run[0] / "summary.md").read_text(encoding="utf-8")
    assert re.search(r"^\| QP \| clarabel \| 1/1 .* 100% \|$", summary, re.MULTILINE)
    assert re.search(r"^\| QP \| [^|]*boast.* 0% \|$", summary, re.MULTILINE)


def test_raw_results_stand_beside_assisted_ones(tiny_run):
    summary = (tiny_run[0] / "summary.md").read_text(encoding="utf-8")
    table = summary.partition("### Raw and assisted")[2].partition("###")[0]
    assert re.search(r"^\| QP \| clarabel \| 1/1 \| \de-\d+ \| .* \| 1/1 \|", table, re.MULTILINE)
    assert re.search(r"^\| QP \| [^|]*boast[^|]* \| 0/1 \|", table, re.MULTILINE)


def test_a_raw_cone_is_unsupported_and_a_raw_miss_keeps_its_figures(tmp_path):
    raw = replace(CASE, tool=Tool("osqp"), reduce=False, mode="raw")
    assert (
        in_process(replace(raw, formulation="gamma-soft-margin"), tmp_path).status == "unsupported"
    )
    miss = in_process(replace(raw, tool=load_plugin(f"{children.__name__}:Boastful")), tmp_path)
    assert (miss.status, miss.iterations) == ("uncertified", 2)
    assert miss.solver_gap > 1e-6


def test_a_rescued_fit_counts_in_no_ranking(tmp_path):
    case = replace(CASE, tool=load_plugin(f"{children.__name__}:Boastful"), reduce=False)
    result = in_process(case, tmp_path)
    assert result.status == "rescued"
    ranking = solvers.build_section(Results({case: result}).frame([case])).tables[0]
    assert ranking.rows[0][:2] == ["QP", "-"]


def test_a_second_run_measures_nothing_again(tiny_run):
    folder, before, _, output = tiny_run
    assert f"{len(before)} of {len(before)} cases" in output
    assert read_rows(folder) == before


def test_users_names_stay_text_and_the_page_stands_alone(tiny_run):
    folder, rows, output, _ = tiny_run
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert "<b>" not in page
    links = re.findall(r'(?:src|href)="(.{5})', page)
    assert set(links) == {"data:", "#sect"}
    assert {row["data"] for row in rows} == {f"'{HOSTILE}"}
    assert r"=\<img src=x onerror=a()\>\|\$\\b\$\[red\]" in (folder / "summary.md").read_text(
        "utf-8"
    )
    assert Boastful.name in output


def test_a_child_over_its_memory_limit_is_stopped():
    limit = run_isolated(footprint, inf).peak_bytes + 100e6
    assert run_isolated(partial(hoard, 10_000_000, 0.2), limit).status == "ok"
    assert run_isolated(partial(hoard, 200_000_000, 600), limit).status == "memory"


def test_rows_resume_only_under_the_same_fingerprint_and_case(tmp_path):
    path = tmp_path / "results.csv"
    Store(path, "a", 1e9)[CASE] = replace(CERTIFIED, message='two,\n"lines"')
    saved = Store(path, "a", 1e9)
    assert (saved[CASE].objective, saved[CASE].message) == (10.0, 'two,\n"lines"')
    assert isnan(saved[CASE].passes)
    assert replace(CASE, data=replace(CASE.data, digest="edited")) not in saved
    assert replace(CASE, tool=Tool("auto", digest="edited")) not in saved
    assert CASE not in Store(path, "a", 2e9)
    assert CASE not in Store(path, "b", 1e9)
    assert (tmp_path / "results.old.csv").exists()


def test_the_fingerprint_follows_code_versions_and_blas_settings(tmp_path, monkeypatch):
    assert any((folder / "clarabel.py").exists() for folder in environment.list_source_folders())
    monkeypatch.setattr(environment, "list_source_folders", lambda: [tmp_path])
    monkeypatch.setattr(environment, "_list_installed", lambda: {"osqp": "1"})
    seen = [environment.take_fingerprint(), environment.take_fingerprint()]
    (tmp_path / "module.py").write_text("x = 1")
    seen.append(environment.take_fingerprint())
    monkeypatch.setattr(environment, "_list_installed", lambda: {"osqp": "2"})
    seen.append(environment.take_fingerprint())
    monkeypatch.setenv("OPENBLAS_VERBOSE", "0")
    seen.append(environment.take_fingerprint())
    assert seen[0] == seen[1]
    assert len(set(seen)) == 4


def test_absent_or_broken_data_and_absent_peers_are_skipped_with_a_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("SVMKIT_DATA", str(tmp_path))
    monkeypatch.setitem(PEERS, "SVC", replace(PEERS["SVC"], module="not_a_package.svm"))
    absent = replace(CASE, data=public("libsvm/a1a", "sparse"))
    store = Store(tmp_path / "results.csv", "a", inf)
    (tmp_path / "one.csv").write_text("1,2,1\n3,4,1\n5,6,1\n")
    broken = replace(CASE, data=users_file(tmp_path / "one.csv"))
    runner.run([absent, broken, PEER], store, quiet())
    assert {store[case].status for case in (absent, broken, PEER)} == {"skipped"}
    assert "DataError" in store[broken].message
    assert "SVMKIT_DATA" in store[absent].message
    assert "not_a_package is not installed" in store[PEER].message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--suite", "solver"], "solvers"),
        (["--backend", "ospq"], "osqp"),
        (["--data", "nothing"], "No case"),
        (["--plugin", "os:path"], "not a svmkit"),
        (["--plugin", "svmkit.backends:OSQP"], "is taken"),
        (["--time-limit", "0"], "--time-limit"),
    ],
)
def test_bad_arguments_are_explained(arguments, message, tmp_path):
    result = CliRunner().invoke(app, ["bench", *arguments, "--output", str(tmp_path)])
    assert result.exit_code == 2
    assert message in result.output


def test_filters_keep_the_baselines_that_they_need():
    plan = make_plan(
        full(), Choices(suites=["backends"], backends=["osqp"], formulations=["max-t"])
    )
    assert [(c.formulation, c.tool.name) for c in plan.cases] == [
        ("max-t", "osqp"),
        ("soft-margin", "auto"),
    ]
    plan = make_plan(quick(), Choices(suites=["peers"], backends=["SVC"], data=["sparse"]))
    assert [case.tool.name for case in plan.cases] == ["auto", "SVC"]
    plan = make_plan(tiny(), Choices(suites=["solvers"], backends=["cvxpy:scs"]))
    assert {(case.tool.name, case.reduce) for case in plan.cases} == {("cvxpy:scs", False)}


@pytest.mark.parametrize("name", [*FITS, next(iter(CELLS)), next(reversed(CELLS))])
def test_the_suites_objective_is_the_formulations(name, tmp_path):
    recipe = "separable" if WORKLOADS[name].must_separate else "correlated"
    data = generated("regression" if WORKLOADS[name].is_regression else recipe, 60, 3)
    optimum = svmkit.fit(WORKLOADS[name].formulation, *make(data)).objective
    has_kernel = WORKLOADS[name].gamma is not None
    case = Case(data, name, DEFAULT, EFFORT, reduce=has_kernel)
    expected = pytest.approx(-optimum if name == "max-t" else optimum, rel=1e-6)
    result = in_process(case, tmp_path)
    assert result.objective == expected
    # The first call of a fit that is not convex is on another objective.
    if not (has_kernel or WORKLOADS[name].formulation.seeks_stationary):
        assert result.first_objective == expected
    if name in STANDARD or (name.startswith("cvxpy-") and not has_kernel):
        plain = replace(case, tool=Tool("plain-cvxpy", is_peer=True))
        assert in_process(plain, tmp_path).objective == expected


def test_an_infeasible_point_cannot_undercut_the_optimum():
    X, y = np.array([[-1.0], [1.0]]), np.array([-1.0, 1.0])
    assert score(WORKLOADS["hard-margin"], X, y, np.array([0.5]), 0.0) == 0.5
    assert score(WORKLOADS["hard-margin"], X, y, np.array([0.0]), 0.0) == inf
    assert score(WORKLOADS["max-t"], X, y, np.array([5.0]), 0.0) == -1.0
    assert score(WORKLOADS["bounded"], X, -y, np.array([-1.0]), 0.0) == inf


def test_a_kernel_peer_is_scored_by_its_own_decision_function():
    X, y = make(CASE.data)
    svc = PEERS["SVC"].fit("rbf", X, y)
    c = svc.dual_coef_[0]
    norm = c @ rbf_kernel(svc.support_vectors_, gamma=1 / (3 * X.var())) @ c
    expected = norm / 2 + np.maximum(1 - y * svc.decision_function(X), 0).sum()
    assert score(WORKLOADS["rbf"], X, y, *PEERS["SVC"].point(svc, X, y)) == pytest.approx(
        expected, rel=1e-10
    )


@pytest.mark.parametrize("name", ["LinearSVC", "ReHLine", "plain-cvxopt"])
def test_linear_peers_solve_their_stated_problem(name):
    X, y = make(CASE.data)
    w, b = PEERS[name].point(PEERS[name].fit("soft-margin", X, y), X, y)
    found, formulation = (
        score(WORKLOADS["soft-margin"], X, y, w, b),
        WORKLOADS["soft-margin"].formulation,
    )
    if "penalises the intercept" in PEERS[name].note:
        found, formulation = found + b**2 / 2, replace(formulation, intercept=False)
        X = np.column_stack([X, np.ones(len(y))])
    # ReHLine and LIBLINEAR stop at 1e-4.
    assert found == pytest.approx(svmkit.fit(formulation, X, y).objective, rel=1e-4)


def test_a_path_and_separate_fits_get_the_same_score(tmp_path):
    path, separate = (
        in_process(replace(CASE, mode=m), tmp_path) for m in ("path", "separate fits")
    )
    assert path.objective == pytest.approx(separate.objective, rel=1e-6)


def test_passes_over_distributed_data_are_counted_at_the_source(tmp_path):
    data, folder = generated("correlated", 410, 3), tmp_path / "chunks"
    cluster.prepare(data, folder, None)
    X, y = cluster.make_lazy_arrays(data, folder)
    for array in (X, y, X @ np.ones(3)):
        assert len(array.compute(scheduler="sync")) == 410
    assert (folder / "reads").stat().st_size == 2 * X.numblocks[0]


def test_bytes_are_counted_as_they_arrive():
    from distributed.comm import connect, listen

    async def send(comm):
        await comm.write({"data": np.random.default_rng(0).bytes(500_000)})
        await comm.close()

    async def receive():
        async with listen("tcp://127.0.0.1:0", send) as listener:
            comm = await connect(listener.contact_address)
            await comm.read()
            await comm.close()

    with cluster.counting_received_bytes() as sizes:
        asyncio.run(receive())
    assert 500_000 <= sum(sizes) < 501_000


def test_a_linear_svc_is_scored_by_its_own_decision_function_on_sparse_data():
    X, y = make(generated("sparse", 30, 2_000))
    svc = PEERS["SVC"].fit("soft-margin", X, y)
    w, b = PEERS["SVC"].point(svc, X, y)
    assert X @ w + b == pytest.approx(svc.decision_function(X))


def test_a_certificate_does_not_pass_an_answer_that_a_peer_beats():
    rows = Results({CASE: CERTIFIED, PEER: Measurement("ok", objective=8.0)}).rows
    assert (rows[CASE]["gap"], rows[CASE]["passed"]) == (0.25, False)
    assert not Results({PEER: Measurement("ok", objective=8.0)}).rows[PEER]["passed"]


def test_a_time_counts_only_if_the_answer_passed():
    frame = pd.DataFrame(
        {
            "data": "d",
            "formulation": "f",
            "tool": ["a", "b", "c"],
            "seconds": [2, 0.1, 4],
            "passed": [True, False, True],
            "time_limit": 8,
        }
    )
    assert tabulate_time_ratios(frame).iloc[0].tolist() == [1, inf, 2]
    assert shifted_mean(frame[:2]) == pytest.approx(np.sqrt((2 + SHIFT) * (8 + SHIFT)) - SHIFT)
    assert fit_exponent([10, 100, 1000], [3, 300, 30000]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("kind", "bound", "own", "other", "expected"),
    [
        ("speed-up", 4, CERTIFIED, Measurement("ok", seconds=5, objective=11), (5, "met", False)),
        (
            "speed-up",
            6,
            CERTIFIED,
            Measurement("ok", seconds=5, objective=11),
            (5, "missed", False),
        ),
        (
            "cost",
            0.1,
            CERTIFIED,
            Measurement("ok", seconds=5, objective=11),
            (0.2, "missed", False),
        ),
        ("speed-up", 50, CERTIFIED, Measurement("timeout"), (60, "met", True)),
        ("speed-up", 70, CERTIFIED, Measurement("timeout"), (60, "undecided", True)),
        ("speed-up", 1, CERTIFIED, Measurement("crash"), (None, "not measured", False)),
        (
            "speed-up",
            1,
            CERTIFIED,
            Measurement("ok", seconds=5, objective=9),
            (None, "missed", False),
        ),
    ],
)
def test_target_verdicts(kind, bound, own, other, expected):
    target = Target("", kind, bound, CASE, (PEER,))
    value, *rest, _ = judge_goal(target, Results({CASE: own, PEER: other}))
    assert (None if isnan(value) else value, *rest) == expected


@pytest.mark.parametrize("status", ["ok", "crash"])
def test_the_full_report_has_every_target_whatever_happened(status, tmp_path):
    plan = make_plan(full(), Choices(suites=["targets", "scaling"]))
    made = Measurement(status)
    if status == "ok":
        made = replace(CERTIFIED, extra_bytes=2e6, data_bytes=8e6, peak_bytes=1e8)
        made = replace(made, model_bytes=1e6, cv_score=0.9, predict_seconds=1.0)
        made = replace(made, file_bytes=1e6, pickle_bytes=1e6)
    results = Results(dict.fromkeys(plan.cases, made))
    publish(plan, results, "full", Store(tmp_path / "results.csv", "a", inf), quiet())
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    verdicts = re.findall(r"\| \**(met|missed|reported)\** \|$", summary, re.MULTILINE)
    # A cell of the grid has a row of its own only if it is missed.
    hidden = 3 * len(CELLS) if status == "ok" else 0
    assert len(verdicts) + hidden == len(plan.goals) == 612
    assert ("met" in verdicts) == (status == "ok")
