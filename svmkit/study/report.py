"""What a comparison says: the fits, the backends' agreement, the formulations' scores, notes."""

from typing import Any

import pandas as pd

from svmkit.study.display import Block, Table
from svmkit.study.trials import OPTIMAL

# Further apart than the slack in two certificates explains.
_DISTINCT_DEGREES = 1.0


def report(frame: pd.DataFrame, agreement: pd.DataFrame, scoring: str) -> list[Block]:
    blocks: list[Block] = [_fits(frame)]
    if agreement["backends"].max() > 1:
        blocks.append(_agreement(agreement))
    if scores := _scores(frame, scoring):
        blocks.append(scores)
    counts = frame["status"].replace(OPTIMAL, "certified").value_counts(sort=False)
    tally = ", ".join(f"{number} {status}" for status, number in counts.items())
    return [*blocks, *_notes(frame), f"{len(frame)} fit{'s' * (len(frame) > 1)}: {tally}."]


def _number(value: Any, form: str) -> str:
    if pd.isna(value):
        return ""
    return "0" if value == 0 and form.endswith("e") else format(value, form)


def _seconds(seconds: float) -> str:
    return f"{seconds * 1e3:.0f}ms" if seconds < 0.9995 else f"{seconds:.{int(seconds < 99)}f}s"


def _fits(frame: pd.DataFrame) -> Table:
    score, form = ("r2", ".4f") if "r2" in frame else ("accuracy", ".2%")
    header = ["backend", "status", "objective", "gap", "margin", "SVs", score, "time", "route"]
    rows = []
    for name, group in frame.groupby("formulation", sort=False):
        rows.append([name])
        for row in group.to_dict("records"):
            forms = {
                "objective": ".7g",
                "gap": ".0e",
                "margin": ".3g",
                "n_support": "d",
                score: form,
            }
            numbers = [_number(row[column], how) for column, how in forms.items()]
            rows.append(
                [row["backend"], row["status"], *numbers, _seconds(row["time"]), row["route"]]
            )
    return Table("", header, "<<>>>>>><", rows)


def _agreement(agreement: pd.DataFrame) -> Table:
    rows = []
    for name, row in agreement.to_dict("index").items():
        answered = row["certified"] + row["not_separable"]
        verdict = "agree" if row["agree"] else "DISAGREE" if answered else "no answer"
        if row["agree"] and answered == 1:
            verdict = "one answer"
        if row["agree"] and row["not_separable"]:
            verdict += ": inseparable"
        if row["agree"] and row["angle"] > _DISTINCT_DEGREES:
            verdict += ": w not unique"
        spread = _number(row["spread"], ".0e") if row["certified"] > 1 else ""
        rows.append(
            [
                name,
                f"{answered} of {row['backends']}",
                spread,
                _number(row["angle"], ".2g"),
                verdict,
            ]
        )
    header = ["formulation", "answers", "objectives", "degrees", "verdict"]
    title = "Agreement between backends (relative spread of objectives, widest angle)"
    return Table(title, header, "<>>><", rows)


def _scores(frame: pd.DataFrame, scoring: str) -> Table | None:
    """One line for each formulation, and more only where its backends' models differ."""
    certified, form = (
        frame[frame["status"] == OPTIMAL],
        ".3%" if scoring == "accuracy" else ".4f" if scoring == "r2" else "#.4g",
    )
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
            cells = tuple(_number(row[c], ".1f" if c == "angle" else form) for c in columns)
            results.setdefault(cells, []).append(row["backend"])
        for cells, backends in results.items():
            rows.append([name, *cells, ",".join(backends) if len(results) > 1 else ""])
    parts = [f"{scoring} on held-out rows"] * (columns != ["angle"])
    parts += [f"angle from {certified['formulation'].iloc[0]}"] * ("angle" in columns)
    header = [
        "formulation",
        *map(titles.__getitem__, columns),
        "backends" * any(row[-1] for row in rows),
    ]
    return Table(f"Formulations ({', '.join(parts)})", header, f"<{'>' * len(columns)}<", rows)


def _notes(frame: pd.DataFrame) -> list[str]:
    """Each distinct note once, with the rows that it belongs to."""
    notes, sizes = [], frame["formulation"].value_counts()
    for note, group in frame[frame["note"] != ""].groupby("note", sort=False):
        owners = [
            name if len(own) == sizes[name] else f"{name} on {', '.join(own['backend'])}"
            for name, own in group.groupby("formulation", sort=False)
        ]
        notes.append(f"{'; '.join(owners)}: {note}")
    return notes
