"""The solvers section: which backend suits which kind of problem."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from svmkit.backends import Auto
from svmkit.benchmarks.cases import TOLERANCE
from svmkit.benchmarks.means import shifted_mean
from svmkit.benchmarks.objectives import STANDARD, WORKLOADS
from svmkit.benchmarks.report.parts import (
    MEAN_NOTE,
    Cell,
    Picture,
    Section,
    Table,
    describe_failure,
    format_duration,
    format_gap,
    format_mean,
    format_number,
    format_share,
    label_tool,
)
from svmkit.benchmarks.report.plots import draw_performance_profiles
from svmkit.benchmarks.scores import tabulate_time_ratios

_ERRORS = {
    "first_gap": "first gap",
    "first_error": "first, certified",
    "refined_error": "refined, certified",
    "certified_error": "final, certified",
}
_WORK: dict[str, tuple[str, Callable[[float], str]]] = {
    "solver gap": ("solver_gap", format_gap),
    "iterations": ("iterations", format_number),
    "solver time": ("solve_seconds", format_duration),
}
_INTRODUCTION = (
    "Each formulation on each backend, with row reduction off so that the solver gets every row. "
    "A solver without cones runs an SOCP through svmkit's bridge, as a sequence of QPs. "
    "A fit whose optimum svmkit had to find is rescued, and does not pass. Raw is one call of the "
    "solver on the problem as stated, at its own defaults. All else is assisted by svmkit."
)


def build_section(frame: pd.DataFrame) -> Section:
    frame = frame.assign(label=[label_tool(row) for row in frame.to_dict("records")])
    # Only the assisted fit can prove that classes are not separable, and so skip the problem.
    is_skipped = frame["status"] == "skipped"
    problems = [frame[name] for name in ("data", "formulation", "tool")]
    both = frame[~is_skipped.groupby(problems).transform("any")]
    ran, raw = both[both["mode"] != "raw"], both[both["mode"] == "raw"]
    if ran.empty:
        return Section("Solvers", _INTRODUCTION, [_tabulate_times(frame)])
    names = dict.fromkeys(["LP", "QP", "SOCP", *ran["kind"]])
    kinds = {kind: own for kind in names if len(own := ran[ran["kind"] == kind])}
    profiles = partial(
        draw_performance_profiles,
        {kind: tabulate_time_ratios(own) for kind, own in kinds.items()},
        list(ran["tool"].unique()),
    )
    return Section(
        "Solvers",
        _INTRODUCTION,
        [
            _tabulate_ranking(kinds),
            _tabulate_success(kinds),
            _tabulate_raw(kinds, raw),
            _tabulate_own_work(kinds, raw),
            _tabulate_stages(kinds),
            _tabulate_by_data(both),
            _tabulate_times(frame),
        ],
        [
            Picture(
                "Performance profiles: the share of problems that a backend passed within "
                "a factor of the best time. Higher and further left is better.",
                profiles,
            )
        ],
    )


def rank_tools(frame: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each tool with its rows: the most reliable first, and of equals the quickest."""
    return sorted(
        frame.groupby("tool"), key=lambda pair: (-pair[1]["passed"].mean(), shifted_mean(pair[1]))
    )


def _tabulate_ranking(kinds: dict[str, pd.DataFrame]) -> Table:
    rows = []
    for kind, frame in kinds.items():
        measured = [
            tool for tool, own in rank_tools(frame) if tool != "auto" and own["passed"].any()
        ]
        rows.append([kind, ", ".join(measured) or "-", _list_autos_order(kind)])
    note = "Backends by the share of problems passed, then by mean time."
    return Table("Which backend", note, ["kind", "measured order", "auto's order"], rows, 3, True)


def _list_autos_order(kind: str) -> str:
    workload = next((WORKLOADS[name] for name in STANDARD if WORKLOADS[name].kind == kind), None)
    if workload is None:
        return "-"
    order = Auto().order(workload.formulation.build(np.eye(2), np.array([-1, 1])))
    return ", ".join(backend.name for backend in order)


def _tabulate_success(kinds: dict[str, pd.DataFrame]) -> Table:
    rows: list[list[Cell | str]] = []
    for kind, frame in kinds.items():
        best = min(shifted_mean(own) for _, own in rank_tools(frame))
        for tool, own in rank_tools(frame):
            mean, passed = shifted_mean(own), own["passed"]
            if (own["status"] == "unsupported").all():
                rows.append([kind, tool, _count_passed(own), "-", "-", "-", "-"])
                continue
            rows.append(
                [
                    kind,
                    tool,
                    _count_passed(own),
                    Cell(
                        format_mean(mean, passed), "good" if mean == best and passed.any() else ""
                    ),
                    f"{mean / best:.2f}" if passed.any() else "-",
                    format_share(own["said_optimal"].mean()),
                    format_share(own["verdict_true"].mean()),
                ]
            )
    note = (
        f"{MEAN_NOTE} The last two columns are about the solver's first call. Its verdict is true "
        f"if it said optimal exactly when its own point had a gap within {TOLERANCE:g}."
    )
    columns = [
        "kind",
        "backend",
        "passed",
        "mean time",
        "over best",
        "said optimal",
        "verdict true",
    ]
    return Table("Success and speed", note, columns, rows, 2, True)


def _pair_with_raw(
    kinds: dict[str, pd.DataFrame], raw: pd.DataFrame
) -> Iterator[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """Each kind and backend, with its raw rows and its assisted ones."""
    for kind, frame in kinds.items():
        for tool, assisted in rank_tools(frame):
            yield kind, tool, raw[(raw["kind"] == kind) & (raw["tool"] == tool)], assisted


def _count_passed(frame: pd.DataFrame) -> Cell:
    if frame.empty:
        return Cell("-", "faint")
    if (frame["status"] == "unsupported").all():
        return Cell("unsupported", "faint")
    return Cell(f"{frame['passed'].sum()}/{len(frame)}", "" if frame["passed"].all() else "bad")


def _show_median(values: pd.Series, write: Callable[[float], str]) -> str:
    return write(values.median()) if values.notna().any() else "-"


def _tabulate_raw(kinds: dict[str, pd.DataFrame], raw: pd.DataFrame) -> Table:
    rows: list[list[Cell | str]] = [
        [
            kind,
            tool,
            _count_passed(alone),
            _show_median(alone["solver_gap"], format_gap),
            _show_median(alone["seconds"], format_duration),
            _count_passed(assisted),
            _show_median(assisted["seconds"], format_duration),
        ]
        for kind, tool, alone, assisted in _pair_with_raw(kinds, raw)
    ]
    note = (
        "Gaps and times are medians over the fits that finished, passed or not. The raw gap is "
        "what svmkit can certify from the solver's point and multipliers."
    )
    columns = ["raw passed", "raw gap", "raw time", "assisted passed", "assisted time"]
    return Table("Raw and assisted", note, ["kind", "backend", *columns], rows, 2, True)


def _tabulate_own_work(kinds: dict[str, pd.DataFrame], raw: pd.DataFrame) -> Table:
    rows = [
        [
            kind,
            tool,
            *(
                _show_median(frame[column], write)
                for column, write in _WORK.values()
                for frame in (alone, assisted)
            ),
            str((assisted["status"] == "rescued").sum()),
        ]
        for kind, tool, alone, assisted in _pair_with_raw(kinds, raw)
    ]
    note = "Medians. The gap is before refinement; iterations and time are sums over a fit's calls."
    columns = [f"{name}, {mode}" for name in _WORK for mode in ("raw", "assisted")]
    return Table("The solver's own work", note, ["kind", "backend", *columns, "rescued"], rows, 2)


def _tabulate_stages(kinds: dict[str, pd.DataFrame]) -> Table:
    rows = []
    for kind, frame in kinds.items():
        for tool, own in rank_tools(frame):
            stages = own[["build_seconds", "translate_seconds", "solve_seconds"]]
            rest = (own["seconds"] - stages.sum(axis=1, skipna=False)).clip(lower=0)
            errors = [own[name].dropna() for name in _ERRORS]
            times = [part.dropna() for part in (*(stages[name] for name in stages), rest)]
            medians = [format_duration(part.median()) if len(part) else "-" for part in times]
            spans = [
                f"{format_gap(e.median())} / {format_gap(e.max())}" if len(e) else "-"
                for e in errors
            ]
            rows.append([kind, tool, *medians, *spans])
    note = (
        "Times are medians over the problems; the rest is svmkit's checks, refinement and "
        "certificate. Accuracy is median / worst: the gap of the solver's first point, then what "
        "svmkit could certify for that point, after refining it, and for the model returned. A "
        "certified error of 1 means that the multipliers gave no bound, as is usual in an LP until "
        "they are refined. The bridge refines its QPs, so its first point is already refined."
    )
    columns = ["kind", "backend", "build", "translate", "solve", "rest", *_ERRORS.values()]
    return Table("Where the time and the accuracy come from", note, columns, rows, 2)


def _tabulate_by_data(frame: pd.DataFrame) -> Table:
    tools = list(frame["label"].unique())
    rows = []
    for kind, same in frame.groupby("data_kind", sort=False):
        cells = [Cell(kind)]
        supported = same[same["status"] != "unsupported"]
        for own in (supported[supported["label"] == tool] for tool in tools):
            text, tone = _count_passed(own)
            if own["passed"].any():
                text += f", {format_mean(shifted_mean(own), own['passed'])}"
            cells.append(Cell(text, tone))
        rows.append(cells)
    note = f"Problems passed, and the mean time. {MEAN_NOTE}"
    return Table("By kind of data", note, ["data", *tools], rows)


def _tabulate_times(frame: pd.DataFrame) -> Table:
    rows = []
    for (data, formulation), same in frame.groupby(["data", "formulation"], sort=False):
        best = same["seconds"][
            same["passed"] & (same["tool"] != "auto") & (same["mode"] != "raw")
        ].min()
        cells = [
            Cell(format_duration(row["seconds"]), "good" if row["seconds"] == best else "")
            if row["passed"]
            else describe_failure(row)
            for row in same.to_dict("records")
        ]
        rows.append([data, formulation, *cells])
    note = "The time of fit. The quickest assisted backend is marked. A raw miss shows its gap."
    return Table("Every problem", note, ["data", "formulation", *frame["label"].unique()], rows, 2)
