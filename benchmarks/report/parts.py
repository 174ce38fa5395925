"""What a report is made of, and how its numbers are written."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, isnan
from typing import Any, NamedTuple

from svmkit.base.solver_work import RESCUED
from svmkit.benchmarks.means import SHIFT

Row = Mapping[str, Any]


class Cell(NamedTuple):
    """`tone` is "good", "bad", "faint" or empty."""

    text: str
    tone: str = ""


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are text and the rest figures. The terminal shows `headline`s."""

    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    labels: int = 1
    headline: bool = False

    @property
    def cells(self) -> list[list[Cell]]:
        return [[c if isinstance(c, Cell) else Cell(c) for c in row] for row in self.rows]


class Picture(NamedTuple):
    """`draw` needs matplotlib, which the rest of a report does without.

    It returns SVG, or PNG for a picture that is also written to a `file` of its own.
    """

    caption: str
    draw: Callable[[], bytes]
    file: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str
    tables: Sequence[Table]
    pictures: Sequence[Picture] = ()


def format_number(value: float, unit: str = "") -> str:
    """Three significant digits, and never an exponent for a large value."""
    if not isfinite(value):
        return "-"
    return f"{value:,.0f}{unit}" if abs(value) >= 100 else f"{value:.3g}{unit}"


def format_duration(seconds: float) -> str:
    return format_number(seconds, " s") if seconds >= 1 else format_number(seconds * 1e3, " ms")


CHARGED_NOTE = "* counts each case that did not pass at the time limit."
MEAN_NOTE = f"The mean is geometric, shifted by {format_duration(SHIFT)}. {CHARGED_NOTE}"


def format_mean(seconds: float, passed: Collection[bool]) -> str:
    """With no case that passed, the mean would be the time limit, which is nobody's time."""
    return format_duration(seconds) + "*" * (not all(passed)) if any(passed) else "-"


def format_gap(error: float) -> str:
    return "-" if isnan(error) else "0" if error == 0 else f"{error:.0e}"


def format_share(value: float) -> str:
    return "-" if isnan(value) else f"{value:.0%}"


def label_tool(row: Row) -> str:
    return f"{row['tool']} raw" if row["mode"] == "raw" else str(row["tool"])


def mark_rescue(text: str, row: Row) -> Cell:
    """Outside the solvers suite a rescued fit has its time, which is svmkit's, but says so."""
    return Cell(f"{text} (rescued)" if RESCUED in row["route"].split() else text)


def describe_failure(row: Row) -> Cell:
    """Why a row has no time that counts."""
    if row["status"] == "ok":
        return Cell(f"gap {format_gap(row['gap'])}", "bad")
    if row["status"] == "uncertified" and row["mode"] == "raw" and not isnan(row["solver_gap"]):
        return Cell(
            f"{format_duration(row['seconds'])}, gap {format_gap(row['solver_gap'])}", "bad"
        )
    if row["status"] == "timeout":
        return Cell(f"> {format_duration(row['time_limit'])}", "bad")
    return Cell(row["status"], "faint" if row["status"] in ("skipped", "unsupported") else "bad")
