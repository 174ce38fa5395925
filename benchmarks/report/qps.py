"""The section on general QPs: `svmkit.solve` beside the solvers that it wraps."""

import pandas as pd

from svmkit.benchmarks.report.parts import (
    MEAN_NOTE,
    Cell,
    Row,
    Section,
    Table,
    format_duration,
    format_mean,
)
from svmkit.benchmarks.suites.qps import TOL, summarise

_INTRODUCTION = (
    'A "plain" tool is one call of the solver on the problem as given, and a "svmkit" tool is '
    f"svmkit.solve with it. A problem is solved if the three residuals are within {TOL:g}."
)


def build_section(frame: pd.DataFrame) -> Section:
    """`frame` has the rows of `run_folder`."""
    return Section(
        "General QPs",
        _INTRODUCTION,
        [_tabulate_success(frame), _tabulate_unread(frame), _tabulate_times(frame)],
    )


def _tabulate_success(frame: pd.DataFrame) -> Table:
    read = frame[frame["status"] != "unreadable"]
    rows: list[list[Cell | str]] = [
        [
            row.tool,
            f"{row.solved}/{row.problems}",
            Cell(f"{row.verdict_true}/{row.problems}", "bad" * (row.verdict_true < row.problems)),
            format_mean(row.seconds, read["solved"][read["tool"] == row.tool]),
            f"{row.relative_time:.2f}" if row.solved else "-",
        ]
        for row in summarise(frame).itertuples()
    ]
    columns = ["tool", "solved", "verdict true", "mean time", "over best"]
    return Table("Success and speed", MEAN_NOTE, columns, rows, headline=True)


def _tabulate_unread(frame: pd.DataFrame) -> Table:
    unread = frame[frame["status"] == "unreadable"].drop_duplicates("problem")
    rows = unread[["problem", "note"]].to_numpy().tolist()
    return Table("Files left out", "", ["file", "reason"], rows, 2, True)


def _tabulate_times(frame: pd.DataFrame) -> Table:
    def cell(row: Row) -> Cell:
        if row["solved"]:
            return Cell(format_duration(row["seconds"]))
        return Cell(row["status"] if row["verdict_true"] else f"false: {row['status']}", "bad")

    rows = [
        [problem, *map(cell, same.to_dict("records"))]
        for problem, same in frame.groupby("problem", sort=False)
    ]
    return Table("Every problem", "", ["problem", *frame["tool"].unique()], rows)
