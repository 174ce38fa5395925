"""The scaling section: time and memory as the data grows."""

from functools import partial

import pandas as pd

from svmkit.benchmarks.cases import Case
from svmkit.benchmarks.report.parts import (
    Cell,
    Picture,
    Row,
    Section,
    Table,
    describe_failure,
    format_duration,
    format_number,
    mark_rescue,
)
from svmkit.benchmarks.report.plots import draw_scaling_curves
from svmkit.benchmarks.scores import Results, fit_exponent

# Less than this is the allocator's noise.
_LEAST_BYTES = 1e6
_INTRODUCTION = (
    "The C-SVM on the correlated data, with row reduction on. Memory is the peak beyond what the "
    "process held before the fit. A peer's time counts at whatever gap it reached."
)


def build_section(axes: dict[str, list[Case]], results: Results) -> Section:
    """`axes` has the cases for "rows", "features" or both."""
    tables, counted, tools = [], {}, {}
    for axis, cases in axes.items():
        frame = results.frame(cases).assign(
            rows=[case.data.shape[0] for case in cases],
            features=[case.data.shape[1] for case in cases],
        )
        frame = frame.assign(
            counts=frame["passed"] | (frame["is_peer"] & (frame["status"] == "ok"))
        )
        tables.append(_tabulate_axis(frame, axis))
        counted[axis] = frame[frame["counts"]]
        tools.update(dict.fromkeys(frame["tool"]))
    caption = "Time and extra memory, on logarithmic axes. A line ends where its tool failed."
    return Section(
        "Scaling",
        _INTRODUCTION,
        tables,
        [Picture(caption, partial(draw_scaling_curves, counted, list(tools)))],
    )


def _tabulate_axis(frame: pd.DataFrame, axis: str) -> Table:
    def cell(row: Row) -> Cell:
        if not row["counts"]:
            return describe_failure(row)
        return mark_rescue(
            f"{format_duration(row['seconds'])}, {row['extra_bytes'] / 1e6:,.1f} MB", row
        )

    rows = []
    for tool, own in frame.groupby("tool", sort=False):
        counted = own[own["counts"]]
        memory = counted["extra_bytes"].where(counted["extra_bytes"] >= _LEAST_BYTES)
        powers = [fit_exponent(counted[axis], values) for values in (counted["seconds"], memory)]
        rows.append(
            [
                tool,
                *map(cell, own.to_dict("records")),
                *(format_number(round(p, 2)) for p in powers),
            ]
        )
    other = "features" if axis == "rows" else "rows"
    return Table(
        f"More {axis}, with {frame[other].iloc[0]:,} {other}",
        f"An exponent is p in a least-squares fit of {axis}^p; fixed costs pull it down. "
        "Memory below 1 MB is left out of it.",
        [
            "tool",
            *(f"{size:,}" for size in frame[axis].unique()),
            "time exponent",
            "memory exponent",
        ],
        rows,
        headline=True,
    )
