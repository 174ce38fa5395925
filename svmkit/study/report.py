"""What a comparison says: the fits, each solver's work, their agreement, the scores, notes."""

import pandas as pd

from svmkit.base.solver_work import RESCUED
from svmkit.base.wording import count_noun
from svmkit.study.baselines import BASELINE_BACKEND
from svmkit.study.display import Section, Table
from svmkit.study.trials import FITTED, OPTIMAL

# Further apart than the slack in two certificates explains.
_DISTINCT_DEGREES = 1.0
_RESIDUAL_MARK = "*"
_DISTANCE_NOTE = (
    "The distance is that of the objective from the best certified optimum, as a share of it. The "
    "gap also rests on the solver's multipliers, so it may be far larger."
)


def write_report(
    frame: pd.DataFrame, agreement: pd.DataFrame, scoring: str, tol: float, *, raw: bool
) -> list[Section]:
    sections: list[Section] = [_tabulate_fits(frame)]
    if len(solved := frame[frame["backend"] != BASELINE_BACKEND]):
        sections.append(_tabulate_solvers(solved))
    if raw:
        sections = [_tabulate_solvers(frame, raw=True)]
        # The note of a plain miss would only repeat its row.
        is_plain = frame["gap"].between(tol, frame["solver_gap"], inclusive="right")
        frame = frame.assign(note=frame["note"].mask(is_plain, ""))
    if "distance" in frame and frame["distance"].notna().any():
        sections.append(_DISTANCE_NOTE)
    if (frame["rests_on"] == "residuals").any():
        sections.append(f"{_RESIDUAL_MARK} The worst residual, and not a duality gap.")
    if agreement["backends"].max() > 1:
        sections.append(_tabulate_agreement(agreement))
    if scores := _tabulate_scores(frame, scoring):
        sections.append(scores)
    counts = frame["status"].replace(OPTIMAL, "certified").value_counts(sort=False)
    tally = ", ".join(f"{number} {status}" for status, number in counts.items())
    return [*sections, *_gather_notes(frame), f"{count_noun(len(frame), 'fit')}: {tally}."]


def _format_number(value: float, form: str) -> str:
    if pd.isna(value):
        return ""
    return "0" if value == 0 and form.endswith("e") else format(value, form)


def _format_gap(row: dict[str, float | str], column: str) -> str:
    text = _format_number(float(row[column]), ".0e")
    return text + _RESIDUAL_MARK * (bool(text) and row["rests_on"] == "residuals")


def _format_seconds(seconds: float) -> str:
    if seconds < 0.00095:
        return f"{seconds * 1e3:.1f}ms"
    if seconds < 0.9995:
        return f"{seconds * 1e3:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 99 else f"{seconds:.0f}s"


def _tabulate_fits(frame: pd.DataFrame) -> Table:
    score, form = ("r2", ".4f") if "r2" in frame else ("accuracy", ".2%")
    header = ["backend", "status", "objective", "gap", "margin", "SVs", score, "time", "route"]
    forms = {"objective": ".7g", "gap": ".0e", "margin": ".3g", "n_support": "d", score: form}
    rows = []
    for name, group in frame.groupby("formulation", sort=False):
        rows.append([name])
        for row in group.to_dict("records"):
            numbers = [_format_number(row[column], how) for column, how in forms.items()]
            numbers[1] = _format_gap(row, "gap")
            time = _format_seconds(row["time"])
            rows.append(
                [row["backend"], row["status"], *numbers, time, row["route"].replace(",", ", ")]
            )
    return Table("", header, "<<>>>>>><", rows)


def _tabulate_solvers(frame: pd.DataFrame, *, raw: bool = False) -> Table:
    """Raw, this is the only table of the fits, so it has their status and objective too."""
    distance = ["distance"] * ("distance" in frame)
    rows = []
    for name, group in frame.groupby("formulation", sort=False):
        rows.append([name])
        for row in group.to_dict("records"):
            fit = [row["status"], _format_number(row["objective"], ".7g")] if raw else []
            fit += [_format_number(row[column], ".0e") for column in distance]
            gap = _format_gap(row, "gap" if raw else "solver_gap")
            iterations = _format_number(row["iterations"], ",d")
            time = "" if pd.isna(row["solver_time"]) else _format_seconds(row["solver_time"])
            verdict = row["solver_status"].replace("; ", ", ")
            rows.append([row["backend"], *fit, gap, iterations, time, verdict])
    if raw:
        header = ["backend", "status", "objective", *distance, "gap", "iters", "time", "it said"]
        return Table("Each solver alone: one call, with its own defaults", header, "<<>>>>><", rows)
    header = ["backend", *distance, "its gap", "iterations", "its time", "it said"]
    title = "Each solver's own work, before svmkit refined its point"
    return Table(title, header, f"<{'>' * (len(header) - 2)}<", rows)


def _tabulate_agreement(agreement: pd.DataFrame) -> Table:
    rows = []
    for name, row in agreement.to_dict("index").items():
        answered = row["certified"] + row["not_separable"]
        if row["agree"]:
            verdict = "one answer" if answered == 1 else "agree"
            if row["not_separable"]:
                verdict += ": inseparable"
            if row["angle"] > _DISTINCT_DEGREES:
                verdict += ": w not unique"
        else:
            verdict = "DISAGREE" if answered else "no answer"
        spread = _format_number(row["spread"], ".0e") if row["certified"] > 1 else ""
        angle = _format_number(row["angle"], ".2g")
        rows.append([name, f"{answered} of {row['backends']}", spread, angle, verdict])
    header = ["formulation", "answers", "objectives", "degrees", "verdict"]
    title = "Agreement between backends (relative spread of objectives, widest angle)"
    return Table(title, header, "<>>><", rows)


def _tabulate_scores(frame: pd.DataFrame, scoring: str) -> Table | None:
    """One line for each formulation, and more only where its backends' models differ."""
    certified = frame[frame["status"].isin([OPTIMAL, RESCUED, FITTED])]
    form = {"accuracy": ".3%", "r2": ".4f"}.get(scoring, "#.4g")
    titles = {"cv_mean": "cv mean", "cv_std": "cv sd", "test_score": "test", "angle": "degrees"}
    columns = [column for column in titles if column in frame and certified[column].notna().any()]
    if certified["formulation"].nunique() < 2 and "angle" in columns:
        columns.remove("angle")
    if not columns:
        return None
    rows = []
    for name, group in certified.groupby("formulation", sort=False):
        results: dict[tuple[str, ...], list[str]] = {}
        for row in group.to_dict("records"):
            cells = tuple(_format_number(row[c], ".1f" if c == "angle" else form) for c in columns)
            results.setdefault(cells, []).append(row["backend"])
        for cells, backends in results.items():
            rows.append([name, *cells, ", ".join(backends) if len(results) > 1 else ""])
    parts = [] if columns == ["angle"] else [f"{scoring} on held-out rows"]
    if "angle" in columns:
        first = certified["formulation"][certified["status"] != FITTED].iloc[0]
        parts.append(f"angle from {first}")
    last_title = "backends" if any(row[-1] for row in rows) else ""
    header = ["formulation", *(titles[column] for column in columns), last_title]
    return Table(f"Formulations ({', '.join(parts)})", header, f"<{'>' * len(columns)}<", rows)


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
