"""The report's first section: for each job, svmkit's default beside the quickest peer."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from math import isnan, nan
from typing import NamedTuple

from svmkit.benchmarks.cases import TOLERANCE, Case
from svmkit.benchmarks.plan import Plan
from svmkit.benchmarks.report.parts import (
    Cell,
    Picture,
    Section,
    Table,
    describe_failure,
    format_duration,
    format_gap,
)
from svmkit.benchmarks.report.plots import Spread, draw_spreads
from svmkit.benchmarks.scores import Results, find_quickest_baseline
from svmkit.benchmarks.targets import Target
from svmkit.benchmarks.tools.names import DEFAULT
from svmkit.benchmarks.tools.peers import EARLIER

PICTURE_FILE = "overview.png"
_TITLE = "When is svmkit faster, and when is it not?"
_INTRODUCTION = (
    "Each case sets svmkit's default beside the quickest of the peers that were run on it. "
    f"svmkit's time counts only at a gap within {format_gap(TOLERANCE)}. A peer's counts at "
    "whatever gap its defaults reach, except in least squares and logistic regression, where it "
    "must be as accurate."
)
_NOTE = (
    "The times are those of a job's middle case, or the worse of two. "
    '"Over" means that the peer was stopped.'
)
_CAPTION = "The quickest peer's time over svmkit's. A dot is a case, and a diamond the middle one."
_COLUMNS = [
    "job",
    "middle case",
    "quickest peer",
    "svmkit's time",
    "peer's time",
    "peer's gap",
    "svmkit is",
    "faster in",
    "worst case",
]
_BRIEF_COLUMNS = ["job", "quickest peer", "svmkit is", "faster in", "worst case"]


class Job(NamedTuple):
    """The cases of these suites or groups of targets; with `formulations`, only those for them."""

    title: str
    suites: tuple[str, ...]
    formulations: tuple[str, ...] = ()
    metric: str = "seconds"


JOBS = (
    Job("Five standard SVMs, 200 rows", ("worked",)),
    Job("RBF, small data", ("small",), ("rbf", "rbf-svr")),
    Job("Tuning, small data", ("small",), ("six-cell-grid",)),
    Job("svmkit.svm, small data", ("drop-in",)),
    Job("Linear, small data", ("peers",)),
    Job("Linear, text and sparse, hinge", ("text",), ("soft-margin",)),
    Job("Linear, text and sparse, squared hinge", ("text",), ("squared-hinge",)),
    Job("Linear, tall tables", ("large",)),
    Job("Linear, growing rows or features", ("rows", "features")),
    Job("Linear, images", ("pixels",)),
    Job("L1 penalty, wide data", ("l1",)),
    Job("Least squares", ("catalogue",), ("least-squares",)),
    Job("Logistic regression", ("catalogue",), ("logistic",)),
    Job("Crammer-Singer", ("dual",)),
    Job("RBF, large data", ("rbf", "kernel")),
    Job("RBF, each cell of LIBSVM's grid", ("grid",)),
    Job("RBF, 100 classes", ("classes",)),
    Job("RBF of low rank, a million rows", ("low-rank",)),
    Job("RBF, prediction", ("kernel",), metric="predict_seconds"),
    Job("Tuning, linear", ("tune",), ("linear-grid",)),
    Job("Tuning, RBF", ("tune",)),
    Job("Your own SVM in cvxpy notation", ("notation",)),
    Job("Your own SVM, 500 rows", ("gallery",)),
)
"""A problem that several jobs have belongs to the first."""


class Race(NamedTuple):
    """svmkit and the quickest peer on one problem. `ratio` is NaN if svmkit failed."""

    own: Case
    peer: Case
    peer_seconds: float
    ratio: float
    is_peer_stopped: bool


def build_sections(plan: Plan, results: Results) -> list[Section]:
    """One section, or none if no peer was measured."""
    jobs = list_races(plan, results)
    if not jobs:
        return []
    rows = [_build_row(job, races, results) for job, races in jobs.items()]
    spreads = [_build_spread(job, races) for job, races in jobs.items()]
    table = Table("Each job", _NOTE, _COLUMNS, rows, 3)
    picture = Picture(_CAPTION, cache(partial(draw_spreads, spreads)), PICTURE_FILE)
    return [Section(_TITLE, _INTRODUCTION, [table], [picture])]


def tabulate_briefly(table: Table) -> Table:
    """The table of jobs in few enough columns for a terminal."""
    kept = [_COLUMNS.index(name) for name in _BRIEF_COLUMNS]
    rows = [[row[k] for k in kept] for row in table.rows]
    return Table("Overview", "", _BRIEF_COLUMNS, rows, 2, True)


def list_races(plan: Plan, results: Results) -> dict[Job, list[Race]]:
    """The races of each job that has any, from svmkit's worst to its best."""
    peers = [case for case in plan.cases if case.tool.is_peer and case.tool.name != EARLIER]
    jobs: dict[Job, list[Race]] = {}
    seen = set()
    texts = dict.fromkeys(case.formulation for case in plan.suites.get("yours", []))
    for job in (*(Job(text, ("yours",), (text,)) for text in texts), *JOBS):
        for target in _list_targets(job, plan):
            own, problem = target.subject, _identify_problem(target.subject)
            if (problem, job.metric) in seen or results.rows[own]["status"] == "skipped":
                continue
            rivals = tuple(peer for peer in peers if _identify_problem(peer) == problem)
            if race := _run_race(replace(target, baselines=rivals, metric=job.metric), results):
                seen.add((problem, job.metric))
                jobs.setdefault(job, []).append(race)
    for races in jobs.values():
        races.sort(key=lambda race: 0.0 if isnan(race.ratio) else race.ratio)
    return jobs


def _identify_problem(case: Case) -> object:
    return case.data, case.formulation, case.avx512, case.mode == "script"


def _list_targets(job: Job, plan: Plan) -> Iterator[Target]:
    """Those of the job whose subject is svmkit's default."""
    for name in job.suites:
        targets = [part for goal in plan.targets.get(name, []) for part in goal.parts]
        targets += [Target("", "speed-up", None, case) for case in plan.suites.get(name, [])]
        for target in targets:
            is_wanted = not job.formulations or target.subject.formulation in job.formulations
            if (
                is_wanted
                and target.subject.mode != "script"
                and target.subject.tool.name == DEFAULT.name
            ):
                yield target


def _run_race(target: Target, results: Results) -> Race | None:
    if (quickest := find_quickest_baseline(target, results)) is None:
        return None
    (peer, seconds), own = quickest, results.rows[target.subject]
    ratio = seconds / own[target.metric] if own["passed"] else nan
    return Race(target.subject, peer, seconds, ratio, results.rows[peer]["status"] == "timeout")


def _get_middle(races: list[Race]) -> Race:
    return races[(len(races) - 1) // 2]


def _build_row(job: Job, races: list[Race], results: Results) -> list[Cell | str]:
    middle = _get_middle(races)
    own, name = results.rows[middle.own], middle.own.data.name
    if len({race.own.formulation for race in races}) > 1:
        name += f", {middle.own.formulation}"
    return [
        job.title,
        name,
        middle.peer.tool.name,
        format_duration(own[job.metric]) if own["passed"] else describe_failure(own),
        "over " * middle.is_peer_stopped + format_duration(middle.peer_seconds),
        format_gap(results.rows[middle.peer]["gap"]),
        _describe_ratio(middle),
        f"{sum(race.ratio > 1 for race in races)} of {len(races)}",
        _describe_ratio(races[0]),
    ]


def _build_spread(job: Job, races: list[Race]) -> Spread:
    middle, ratios = _get_middle(races), [race.ratio for race in races if not isnan(race.ratio)]
    verdict = _describe_ratio(middle)
    if failed := len(races) - len(ratios):
        verdict = f"{failed} failed" if isnan(middle.ratio) else f"{verdict}; {failed} failed"
    return Spread(job.title, ratios, middle.ratio, verdict)


def _describe_ratio(race: Race) -> str:
    """A loss is worded like a win. A peer that was stopped gives only a bound."""
    if isnan(race.ratio):
        return "failed"
    factor = max(race.ratio, 1 / race.ratio)
    size = f"{factor:,.0f}x" if factor >= 10 else f"{factor:.1f}x"
    if race.ratio >= 1:
        return f"{'over ' * race.is_peer_stopped}{size} faster"
    return f"{'at most ' * race.is_peer_stopped}{size} slower"
