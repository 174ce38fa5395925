"""What a comparison says: each solver's work, the models that they found, the scores, notes."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from svmkit.base.solver_work import RESCUED
from svmkit.base.wording import count_noun
from svmkit.study.display import Section, Table, format_number
from svmkit.study.scoring import name_columns
from svmkit.study.trials import FITTED, OPTIMAL, STATIONARY

# A row of the frame, whose values differ in type.
Row = dict[str, Any]

# Further apart than the slack in two certificates explains.
_DISTINCT_DEGREES = 1.0
# Steps that each gain about the tolerance add up to many times as much, on the way to one point.
_SAME_STATIONARY = 20.0
_RESIDUAL_MARK = "*"
_DISTANCE_NOTE = (
    "The distance is that of the objective from the best certified optimum, as a share of it. The "
    "gap also rests on the solver's multipliers, so it may be far larger."
)
_TITLE = "Each solver's own work, before svmkit refined it, is in the last columns."
_RAW_TITLE = "Each solver alone: one call, with its own defaults"
_FIT = ("backend", "status", "objective", "distance", "gap")
_ASSISTED = (*_FIT, "time", "search_time", "solver_gap", "iterations", "solver_time")
_RAW = (*_FIT, "iterations", "solver_time", "solver_status")
_TEXTS = ("formulation", "backend", "status", "solver_status")
_HEADERS = {
    "search_time": "in search",
    "solver_gap": "its gap",
    "iterations": "iters",
    "solver_time": "its time",
    "solver_status": "it said",
    "n_support": "SVs",
}
_FORMS = {
    "objective": ".7g",
    "distance": ".0e",
    "gap": ".0e",
    "solver_gap": ".0e",
    "iterations": ",d",
    "margin": ".3g",
    "n_support": "d",
    "accuracy": ".2%",
    "r2": ".4f",
    "angle": ".1f",
}


def write_report(
    frame: pd.DataFrame, agreement: pd.DataFrame, scores: Sequence[str], tol: float, *, raw: bool
) -> list[Section]:
    sections: list[Section | None] = [_tabulate_fits(frame, raw=raw)]
    if raw:
        # The note of a plain miss would only repeat its row.
        is_plain = frame["gap"].between(tol, frame["solver_gap"], inclusive="right")
        frame = frame.assign(note=frame["note"].mask(is_plain, ""))
    if "distance" in frame and frame["distance"].notna().any():
        sections.append(_DISTANCE_NOTE)
    if (frame["rests_on"] == "residuals").any():
        sections.append(f"{_RESIDUAL_MARK} The worst residual, and not a duality gap.")
    sections += [_tabulate_models(frame, agreement, tol), *_tabulate_scores(frame, scores)]
    sections += [*_note_ties(frame, agreement, tol), *_gather_notes(frame)]
    counts = frame["status"].replace(OPTIMAL, "certified").value_counts(sort=False)
    tally = ", ".join(f"{number} {status}" for status, number in counts.items())
    return [*filter(None, sections), f"{count_noun(len(frame), 'fit')}: {tally}."]


def tabulate_solvers(frame: pd.DataFrame, scores: Sequence[str], *, raw: bool) -> Table:
    """The report's first table for a paper: with no headings, and with the held-out scores."""
    columns = ["formulation", *_choose_fit_columns(frame, raw=raw)]
    held_out = [
        (column, f"{kind} {name}", _choose_form(name))
        for prefix, kind in (("cv_mean", "cv"), ("test_score", "test"))
        for column, name in zip(name_columns(prefix, scores), scores, strict=True)
        if column in frame
    ]
    rows = [
        [*_write_row(row, columns), *(format_number(row[c], form) for c, _, form in held_out)]
        for row in frame.to_dict("records")
    ]
    header = [name.replace("_", " ") for name in columns] + [title for _, title, _ in held_out]
    return Table("", header, _align(columns) + ">" * len(held_out), rows)


def _choose_fit_columns(frame: pd.DataFrame, *, raw: bool) -> list[str]:
    """Those that would not be blank."""
    columns = [column for column in (_RAW if raw else _ASSISTED) if column in frame]
    rows = frame.to_dict("records")
    return [column for column in columns if any(_write_cell(row, column) for row in rows)]


def _align(columns: Sequence[str]) -> str:
    return "".join("<" if column in _TEXTS else ">" for column in columns)


def _name_headers(columns: Sequence[str]) -> list[str]:
    return [_HEADERS.get(column, column) for column in columns]


def _write_row(row: Row, columns: Sequence[str]) -> list[str]:
    return [_write_cell(row, column) for column in columns]


def _write_cell(row: Row, column: str) -> str:
    if column in _TEXTS:
        return str(row[column])
    if column.endswith("time"):
        return _format_seconds(row[column])
    text = format_number(row[column], _FORMS[column])
    is_residual = text and column.endswith("gap") and row["rests_on"] == "residuals"
    return text + _RESIDUAL_MARK * bool(is_residual)


def _format_seconds(seconds: float) -> str:
    if not seconds > 0:
        return ""
    if seconds < 0.00095:
        return f"{seconds * 1e3:.1f}ms"
    if seconds < 0.9995:
        return f"{seconds * 1e3:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 99 else f"{seconds:.0f}s"


def _choose_form(score: str) -> str:
    return {"accuracy": ".3%", "r2": ".4f"}.get(score, "#.4g")


def _tabulate_fits(frame: pd.DataFrame, *, raw: bool) -> Table:
    columns, rows = _choose_fit_columns(frame, raw=raw), []
    for name, group in frame.groupby("formulation", sort=False):
        route = "" if raw else _describe_routes(group)
        rows.append([f"{name} ({route})" if route else name])
        rows += [_write_row(row, columns) for row in group.to_dict("records")]
    title = _RAW_TITLE if raw else _TITLE * ("solver_time" in columns)
    return Table(title, _name_headers(columns), _align(columns), rows)


def _describe_routes(fits: pd.DataFrame) -> str:
    """The steps that every backend took, and then the others with the backends that took them."""
    routes = fits[fits["route"] != ""]
    takers: dict[str, list[str]] = {}
    for backend, route in zip(routes["backend"], routes["route"], strict=True):
        for step in dict.fromkeys(route.split(",")):
            takers.setdefault(step, []).append(backend)
    # The status says so.
    takers.pop(RESCUED, None)
    shared = [step for step in takers if len(takers[step]) == len(routes)]
    others = [f"{step} on {', '.join(takers[step])}" for step in takers if step not in shared]
    return "; ".join(filter(None, [", ".join(shared), *others]))


def _select_fitted(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["status"].isin([OPTIMAL, STATIONARY, RESCUED, FITTED])]


def _tabulate_models(frame: pd.DataFrame, agreement: pd.DataFrame, tol: float) -> Table | None:
    """A line for each formulation, with the figures of its first model."""
    fitted = _select_fitted(frame).drop_duplicates("formulation")
    columns = [c for c in ("margin", "n_support", "accuracy", "r2") if c in frame]
    title = "The models, scored on the training rows."
    if (has_angle := fitted["angle"].notna()).sum() > 1:
        columns.append("angle")
        title += f" Angles are from {fitted['formulation'][has_angle].iloc[0]}."
    models = {row["formulation"]: _write_row(row, columns) for row in fitted.to_dict("records")}
    header, align = ["formulation", *_name_headers(columns)], "<" + ">" * len(columns)
    if not agreement["backends"].max() > 1:
        rows = [[name, *cells] for name, cells in models.items()]
        return Table(title, header, align, rows) if rows else None
    verdicts = {name: _give_verdict(row, tol) for name, row in agreement.to_dict("index").items()}
    rows = [
        [name, *models.get(name, [""] * len(columns)), verdicts.get(name, "")]
        for name in frame["formulation"].unique()
    ]
    return Table(title, [*header, "backends"], align + "<", rows)


def _lie_apart(row: Row, tol: float) -> bool:
    """Whether the backends stopped at different stationary points."""
    return bool(row.get("stationary") and row["spread"] > _SAME_STATIONARY * tol)


def _give_verdict(row: Row, tol: float) -> str:
    answered = row["certified"] + row["not_separable"]
    if not row["agree"]:
        return "DISAGREE" if answered else "no answer"
    if _lie_apart(row, tol):
        return "different stationary points"
    count = f"all {answered}" if 2 < answered == row["backends"] else answered
    verdict = "one answer" if answered == 1 else f"{count} agree"
    if row["not_separable"]:
        return f"{verdict}: inseparable"
    return f"{verdict} to {row['spread']:.0e}" if row["spread"] > 0 else verdict


def _note_ties(frame: pd.DataFrame, agreement: pd.DataFrame, tol: float) -> Iterator[str]:
    first = _select_fitted(frame).groupby("formulation")["backend"].first()
    for name, row in agreement.to_dict("index").items():
        if _lie_apart(row, tol):
            finding = (
                "The backends reached different stationary points, as they may where a problem is "
                f"not convex. Their objectives lie up to {row['spread']:.0e}"
            )
        elif row["agree"] and row["angle"] > _DISTINCT_DEGREES:
            finding = (
                f"w is not unique. The backends' hyperplanes lie up to {row['angle']:.2g} degrees"
            )
        else:
            continue
        yield f"{name}: {finding} apart, and the model shown is that of {first[name]}."


def _tabulate_scores(frame: pd.DataFrame, scores: Sequence[str]) -> Iterator[Table]:
    """For each score, a line for each formulation, and more only where its backends differ."""
    fitted = _select_fitted(frame)
    kinds = {"cv_mean": "cv mean", "cv_std": "cv sd", "test_score": "test"}
    for k, score in enumerate(scores):
        titles = {name_columns(prefix, scores)[k]: title for prefix, title in kinds.items()}
        columns = [column for column in titles if column in frame and fitted[column].notna().any()]
        if not columns:
            continue
        rows = []
        for name, group in fitted.groupby("formulation", sort=False):
            results: dict[tuple[str, ...], list[str]] = {}
            for row in group.to_dict("records"):
                cells = tuple(format_number(row[c], _choose_form(score)) for c in columns)
                results.setdefault(cells, []).append(row["backend"])
            for cells, backends in results.items():
                rows.append([name, *cells, ", ".join(backends) if len(results) > 1 else ""])
        last_title = "backends" if any(row[-1] for row in rows) else ""
        header = ["formulation", *(titles[column] for column in columns), last_title]
        yield Table(f"{score} on held-out rows", header, f"<{'>' * len(columns)}<", rows)


def _gather_notes(frame: pd.DataFrame) -> list[str]:
    """Each distinct note once, with the rows that it belongs to."""
    notes, sizes = [], frame["formulation"].value_counts()
    for note, group in frame[frame["note"] != ""].groupby("note", sort=False):
        owners = [
            name if len(own) == sizes[name] else f"{name} on {', '.join(own['backend'])}"
            for name, own in group.groupby("formulation", sort=False)
        ]
        notes.append(f"{'; '.join(owners)}: {note}")
    return notes
