from dataclasses import replace
from math import inf

import pytest

from svmkit.benchmarks.cases import Measurement, Tool
from svmkit.benchmarks.data import generated
from svmkit.benchmarks.plan import Choices, Plan, make_plan
from svmkit.benchmarks.profiles import full
from svmkit.benchmarks.report import overview
from svmkit.benchmarks.report.output import publish
from svmkit.benchmarks.running.store import Store
from svmkit.benchmarks.scores import Results
from svmkit.benchmarks.tools.peers import EARLIER
from tests.benchmarks.test_benchmarks import CASE, CERTIFIED, quiet


def took(seconds):
    return replace(CERTIFIED, seconds=seconds)


def race(*problems):
    """For each problem: the measurements of svmkit, SVC and LinearSVC."""
    tools = [CASE.tool, Tool("SVC", is_peer=True), Tool("LinearSVC", is_peer=True)]
    measurements = {
        replace(CASE, data=generated("correlated", n, 3), tool=tool): measurement
        for n, problem in enumerate(problems, 10)
        for tool, measurement in zip(tools, problem, strict=True)
    }
    return Plan({"peers": list(measurements)}, {}), Results(measurements)


def tabulate(*problems):
    (section,) = overview.build_sections(*race(*problems))
    (row,) = section.tables[0].cells
    return " | ".join(cell.text for cell in row[1:])


def test_a_job_shows_its_middle_case_against_the_quickest_peer_and_its_worst():
    row = tabulate(
        (took(1), took(30), took(20)), (took(8), took(2), took(9)), (took(2), took(7), took(6))
    )
    assert (
        row == "correlated 12 x 3 | LinearSVC | 2 s | 6 s | 0 | 3.0x faster | 2 of 3 | 4.0x slower"
    )


@pytest.mark.parametrize(
    ("own", "peer", "expected"),
    [
        (took(2), Measurement("timeout"), "over 60 s | - | over 30x faster | 1 of 1"),
        (took(90), Measurement("timeout"), "at most 1.5x slower | 0 of 1"),
        (Measurement("crash"), took(1), "crash | 1 s | 0 | failed | 0 of 1"),
        (replace(took(0.1), objective=11), took(1), "failed | 0 of 1"),
    ],
)
def test_a_stopped_peer_gives_a_bound_and_a_failure_is_a_loss(own, peer, expected):
    assert expected in tabulate((own, peer, Measurement("crash")))


def test_there_is_no_overview_without_a_peers_time():
    assert not overview.build_sections(*race((took(1), *[Measurement("skipped")] * 2)))


def test_every_problem_that_a_peer_runs_belongs_to_one_job():
    plan = make_plan(full(), Choices(suites=["peers", "scaling", "targets"]))
    results = Results(dict.fromkeys(plan.cases, replace(CERTIFIED, predict_seconds=1.0)))
    jobs = overview.list_races(plan, results)
    assert list(jobs) == list(overview.JOBS)
    shown = [race.own for job in jobs if job.metric == "seconds" for race in jobs[job]]
    run = [c for c in plan.cases if c.tool.is_peer and c.avx512 and c.tool.name != EARLIER]
    problems = {(case.data, case.formulation) for case in run}
    assert {(case.data, case.formulation) for case in shown} == problems
    assert len(shown) == len(problems)


def test_the_report_opens_with_the_overview_which_has_files_of_its_own(tmp_path):
    plan, results = race((took(1), took(3), took(2)))
    publish(plan, results, "tiny", Store(tmp_path / "results.csv", "a", inf), quiet())
    page = (tmp_path / "overview.md").read_text(encoding="utf-8")
    assert "](overview.png)" in page
    assert "| 2.0x faster |" in page
    assert (tmp_path / "summary.md").read_text(encoding="utf-8").startswith(page)
    assert (tmp_path / "overview.png").read_bytes().startswith(b"\x89PNG")
