"""The targets section: each with its measured value, met or missed."""

from collections import Counter
from collections.abc import Callable

from svmkit.benchmarks.report.parts import (
    Cell,
    Row,
    Section,
    Table,
    describe_failure,
    format_duration,
    format_gap,
    format_number,
    mark_rescue,
)
from svmkit.benchmarks.running.environment import describe_hardware
from svmkit.benchmarks.scores import Outcome, Results, judge_goal
from svmkit.benchmarks.suites.groups import GROUPS
from svmkit.benchmarks.targets import Goal, Summary, Target

_TONES = {"met": "good", "missed": "bad"}
_WRITERS: dict[str, Callable[[float], str]] = {
    "peak_bytes": lambda size: format_number(size / 1e9, " GB"),
    "file_bytes": lambda size: format_number(size / 1e6, " MB"),
    "pickle_bytes": lambda size: format_number(size / 1e6, " MB"),
    "cv_score": "{:.4f}".format,
}
_COLUMNS = [
    "data",
    "formulation",
    "measure",
    "svmkit",
    "baseline",
    "baseline's gap",
    "measured",
    "target",
    "verdict",
]


def build_section(groups: dict[str, list[Goal]], results: Results) -> Section:
    shown = {name: _list_shown(group, results) for name, group in groups.items()}
    verdicts = Counter(
        judge_goal(goal, results).verdict for group in shown.values() for goal in group
    )
    machine = describe_hardware()
    introduction = (
        f"{', '.join(f'{count} {verdict}' for verdict, count in verdicts.most_common())}. svmkit's "
        "side counts only if its answer passed; peers run at their default tolerances, unless "
        "another is shown. With > or < before a ratio, the peer was stopped. The processor is "
        f"{machine['processor']} (cores: {machine['cores']}; AVX-512: {machine['AVX-512']})."
    )
    tables = [
        Table(GROUPS[name].title, "", _COLUMNS, [_build_row(goal, results) for goal in group], 3)
        for name, group in shown.items()
    ]
    return Section("Targets", introduction, tables)


def tabulate_briefly(groups: dict[str, list[Goal]], results: Results) -> Table:
    """The targets in few enough columns for a terminal."""
    rows = [
        _build_row(g, results) for group in groups.values() for g in _list_shown(group, results)
    ]
    short = [[f"{row[0]}, {row[1]}", row[2], *row[-3:]] for row in rows]
    return Table("Targets", "", ["case", "measure", *_COLUMNS[-3:]], short, 2, True)


def _list_shown(goals: list[Goal], results: Results) -> list[Goal]:
    """The row for the worst of many targets stands for them, except for those that are missed."""
    covered = {
        part
        for goal in goals
        if isinstance(goal, Summary) and goal.statistic == "worst"
        for part in goal.parts
    }
    return [g for g in goals if g not in covered or judge_goal(g, results).verdict == "missed"]


def _build_row(goal: Goal, results: Results) -> list[Cell | str]:
    result = judge_goal(goal, results)
    relation, bound_sign = ("≥", "> ") if goal.kind == "speed-up" else ("≤", "< ")
    data = {part.subject.data.name for part in goal.parts}
    name = data.pop() if len(data) == 1 else f"{len(data)} data sets"
    if not goal.parts[0].subject.avx512:
        name += ", without AVX-512"
    if isinstance(goal, Summary):
        middle = _describe_summary(goal, results)
    else:
        middle = _describe_target(goal, result, results)
    return [
        name,
        *middle,
        bound_sign * result.is_bound + format_number(result.value, goal.unit),
        "-" if goal.bound is None else f"{relation} {goal.bound:g}{goal.unit}",
        Cell(result.verdict, _TONES.get(result.verdict, "faint")),
    ]


def _describe_summary(summary: Summary, results: Results) -> list[Cell | str]:
    count = len(summary.parts)
    passed = sum(results.rows[part.subject]["passed"] for part in summary.parts)
    return [f"{summary.statistic} of {count}", summary.label, f"{passed}/{count} passed", "-", "-"]


def _describe_target(target: Target, result: Outcome, results: Results) -> list[Cell | str]:
    metric = target.metric if target.baselines else "seconds"
    subject = _show(results.rows[target.subject], metric)
    own: list[Cell | str] = [target.subject.formulation, target.label, subject]
    if not target.baselines:
        return [*own, "-", "-"]
    row = results.rows[result.baseline or target.baselines[0]]
    cell = _show(row, metric)
    if len(target.baselines) > 1:
        cell = cell._replace(text=f"{cell.text} ({row['settings'] or row['tool']})")
    return [*own, cell, format_gap(row["gap"])]


def _show(row: Row, metric: str) -> Cell:
    write = _WRITERS.get(metric, format_duration)
    if row["is_peer"] and row["status"] == "timeout" and metric == "peak_bytes":
        return Cell(f"> {write(row[metric])}")
    counts = row["status"] == "ok" if row["is_peer"] else row["passed"]
    return mark_rescue(write(row[metric]), row) if counts else describe_failure(row)
