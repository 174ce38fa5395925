"""The peers section: svmkit's default beside the tools that a user would otherwise pick."""

from dataclasses import replace
from functools import partial

import pandas as pd

from svmkit.benchmarks.cases import LOOSE_TOLERANCE, TOLERANCE
from svmkit.benchmarks.means import shifted_mean
from svmkit.benchmarks.report.parts import (
    MEAN_NOTE,
    Cell,
    Picture,
    Row,
    Section,
    Table,
    describe_failure,
    format_duration,
    format_gap,
    format_mean,
)
from svmkit.benchmarks.report.plots import draw_performance_profiles
from svmkit.benchmarks.scores import tabulate_time_ratios
from svmkit.benchmarks.tools.peers import PEERS

_LEVELS = {"passed": format_gap(TOLERANCE), "passed_loosely": format_gap(LOOSE_TOLERANCE)}
_INTRODUCTION = (
    "The C-SVM, ½‖w‖² + Σ max(0, 1 - y f(x)) with a free intercept. Each tool runs at its "
    "defaults, and the suite scores every returned model on that objective."
)
_OWN_INTRODUCTION = (
    "svmkit's default beside plain cvxpy with Clarabel, on the same problem. A gap is the distance "
    "from the objective that svmkit certified."
)


def build_section(frame: pd.DataFrame) -> Section:
    frame = frame.assign(tool=frame["tool"].replace("auto", "svmkit"))
    ran = frame[frame["status"] != "skipped"]
    notes = [[name, PEERS[name].note] for name in frame["tool"].unique() if name in PEERS]
    tables = [
        _tabulate_times(frame),
        Table("What each peer solves", "", ["peer", "method"], notes, 2),
    ]
    if ran.empty:
        return Section("Peers", _INTRODUCTION, tables)
    panels = {
        f"gap within {level}": tabulate_time_ratios(ran, passed)
        for passed, level in _LEVELS.items()
    }
    picture = partial(draw_performance_profiles, panels, list(ran["tool"].unique()))
    caption = "Performance profiles at two levels of accuracy. Higher and further left is better."
    return Section(
        "Peers", _INTRODUCTION, [_tabulate_success(ran), *tables], [Picture(caption, picture)]
    )


def build_own_section(frame: pd.DataFrame) -> Section:
    """The user's own formulations, each beside plain cvxpy."""
    frame = frame.assign(tool=frame["tool"].replace("auto", "svmkit"))
    tables = [
        replace(_tabulate_times(own), title=f"Time (and gap) of {text}", headline=True)
        for text, own in frame.groupby("formulation", sort=False)
    ]
    return Section("Your SVM", _OWN_INTRODUCTION, tables)


def _tabulate_success(frame: pd.DataFrame) -> Table:
    rows = []
    for tool, own in frame.groupby("tool", sort=False):
        row = [tool]
        for passed in _LEVELS:
            row += [
                f"{own[passed].sum()}/{len(own)}",
                format_mean(shifted_mean(own, passed), own[passed]),
            ]
        rows.append([*row, format_gap(own["gap"].max())])
    columns = [text for level in _LEVELS.values() for text in (f"within {level}", "mean time")]
    return Table(
        "Success and speed", MEAN_NOTE, ["tool", *columns, "worst gap"], rows, headline=True
    )


def _tabulate_times(frame: pd.DataFrame) -> Table:
    def cell(row: Row, best: float) -> Cell:
        if row["status"] != "ok":
            return describe_failure(row)
        tone = "good" if row["seconds"] == best else "" if row["passed_loosely"] else "bad"
        return Cell(f"{format_duration(row['seconds'])} ({format_gap(row['gap'])})", tone)

    rows = [
        [
            data,
            *(
                cell(row, same["seconds"][same["passed_loosely"]].min())
                for row in same.to_dict("records")
            ),
        ]
        for data, same in frame.groupby("data", sort=False)
    ]
    note = f"The quickest answer within {_LEVELS['passed_loosely']} is marked."
    return Table("Time (and gap) on each data set", note, ["data", *frame["tool"].unique()], rows)
