"""Putting the sections together, and writing them out."""

import re
from base64 import b64encode
from dataclasses import replace
from datetime import UTC, datetime
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import jinja2
import pandas as pd
from rich.console import Console
from rich.text import Text

from svmkit.base.atomic import open_atomically
from svmkit.base.spreadsheets import as_cell
from svmkit.base.wording import count_noun
from svmkit.benchmarks.cases import Case
from svmkit.benchmarks.plan import Plan
from svmkit.benchmarks.report import overview, peers, qps, scaling, solvers, targets
from svmkit.benchmarks.report.parts import (
    CHARGED_NOTE,
    Row,
    Section,
    Table,
    describe_failure,
    label_tool,
)
from svmkit.benchmarks.running.environment import describe_hardware, list_versions
from svmkit.benchmarks.running.store import Store
from svmkit.benchmarks.scores import Results
from svmkit.study import display

# More would push the tables off a terminal's screen.
_MOST_REASONS, _MOST_REASON_CHARACTERS = 8, 300
_NO_PICTURES = (
    "The figures are left out: matplotlib is not installed. svmkit's extra [plot] adds it."
)


def publish(plan: Plan, results: Results, profile: str, store: Store, console: Console) -> None:
    opening, folder = overview.build_sections(plan, results), store.path.parent
    sections = [*opening, *_build_sections(plan, results)]
    subtitle = (
        f"The {profile} profile: {len(plan.cases)} cases, "
        f"reported on {datetime.now(UTC):%Y-%m-%d}, fingerprint {store.fingerprint}. "
        "An answer passes if the suite's own score of it is within 1e-6 of the best known "
        "objective."
    )
    files = [store.path, *_write_pages(sections, subtitle, folder)]
    if opening:
        files.append(_write_page("summary.md", opening, subtitle, folder / "overview.md"))
    _print_headlines(sections, console)
    if plan.targets:
        _print_table("Targets", targets.tabulate_briefly(plan.targets, results), console)
    for section in opening:
        _print_table("Overview", overview.tabulate_briefly(section.tables[0]), console)
    _print_reasons(results, console)
    console.print()
    frame = results.frame(plan.cases)
    for is_raw, same in frame.groupby(frame["mode"] == "raw"):
        counts = ", ".join(f"{n} {status}" for status, n in same["status"].value_counts().items())
        console.print(f"{'Raw cases' if is_raw else 'Cases'}: {counts}.")
    if _lacks_pictures(sections):
        console.print(_NO_PICTURES, soft_wrap=True)
    _say_written(files, console)


def publish_qps(frame: pd.DataFrame, folder: Path, console: Console) -> None:
    """Under names of their own, so that the SVM suites' results in the folder are kept."""
    rows = folder / "qp-results.csv"
    with open_atomically(rows) as stream:
        stream.write(frame.map(as_cell).to_csv(index=False).encode())
    sections = [qps.build_section(frame), _describe_machine()]
    files = _write_pages(sections, f"Reported on {datetime.now(UTC):%Y-%m-%d}.", folder, "qp-")
    _print_headlines(sections, console)
    console.print()
    _say_written([rows, *files], console)


def _say_written(files: list[Path], console: Console) -> None:
    text = f"Wrote {', '.join(map(str, files[:-1]))} and {files[-1]}."
    console.print(display.wrap_text(text, console.width), soft_wrap=True)


def _write_pages(
    sections: list[Section], subtitle: str, folder: Path, prefix: str = ""
) -> list[Path]:
    files = [
        _write_page(name, sections, subtitle, folder / f"{prefix}{name}")
        for name in ("report.html", "summary.md")
    ]
    if not _lacks_pictures(sections):
        for picture in (p for section in sections for p in section.pictures if p.file):
            files.append(folder / picture.file)
            files[-1].write_bytes(picture.draw())
    return files


def _write_page(template: str, sections: list[Section], subtitle: str, path: Path) -> Path:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("svmkit.benchmarks.report", "."),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(base64=lambda data: b64encode(data).decode(), literal=_escape_markdown)
    if _lacks_pictures(sections):
        sections = [replace(section, pictures=()) for section in sections]
        subtitle += f" {_NO_PICTURES}"
    page = templates.get_template(f"{template}.j2").render(sections=sections, subtitle=subtitle)
    path.write_text(page, encoding="utf-8")
    return path


def _lacks_pictures(sections: list[Section]) -> bool:
    return any(section.pictures for section in sections) and find_spec("matplotlib") is None


def _print_headlines(sections: list[Section], console: Console) -> None:
    for section in sections:
        for table in section.tables:
            if table.headline and table.rows:
                title = f"{section.title}: {table.title[0].lower()}{table.title[1:]}"
                _print_table(title, table, console)


def _build_sections(plan: Plan, results: Results) -> list[Section]:
    sections = []
    if "solvers" in plan.suites:
        sections.append(solvers.build_section(results.frame(plan.suites["solvers"])))
    if "peers" in plan.suites:
        sections.append(peers.build_section(results.frame(plan.suites["peers"])))
    if "yours" in plan.suites:
        sections.append(peers.build_own_section(results.frame(plan.suites["yours"])))
    if axes := {axis: cases for axis, cases in plan.suites.items() if axis in ("rows", "features")}:
        sections.append(scaling.build_section(axes, results))
    if plan.targets:
        sections.append(targets.build_section(plan.targets, results))
    return [*sections, *_list_failures(results), _describe_machine()]


def _has_failed(row: Row) -> bool:
    # These are what a raw run is there to show, and the solvers' tables have them.
    if row["mode"] == "raw" and row["status"] in ("ok", "uncertified", "unsupported"):
        return False
    return row["status"] != "ok" or not (row["passed"] or row["is_peer"])


def _list_failures(results: Results) -> list[Section]:
    """Cases that fail alike, such as all those on an absent file, share a line."""
    alike: dict[tuple[str, str, str], tuple[dict[str, None], dict[str, None]]] = {}
    for row in results.rows.values():
        if _has_failed(row):
            key = (
                row["data"],
                describe_failure(row).text,
                row["message"][:_MOST_REASON_CHARACTERS],
            )
            formulations, tools = alike.setdefault(key, ({}, {}))
            formulations[row["formulation"]] = tools[label_tool(row)] = None
    rows = [
        [data, ", ".join(formulations), ", ".join(tools), status, message]
        for (data, status, message), (formulations, tools) in alike.items()
    ]
    table = Table("Reasons", "", ["data", "formulation", "tool", "outcome", "reason"], rows, 5)
    return [Section("Failures and skips", "", [table])] if rows else []


def _describe_machine() -> Section:
    tables = [
        Table("Hardware", "", ["part", "value"], list(describe_hardware().items()), 2),
        Table("Versions", "", ["package", "version"], list(list_versions().items()), 2),
    ]
    return Section(
        "Machine", "Times hold for this machine, and only if it was otherwise idle.", tables
    )


def _escape_markdown(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(r"([\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))


def _print_table(title: str, table: Table, console: Console) -> None:
    rows = [[cell.text for cell in row] for row in table.cells]
    header, labels = list(table.columns), table.labels
    if header[0] == "kind" and len(rows) > len({row[0] for row in rows}):
        # A user's formulation is a kind, and too long to repeat in every row.
        groups = groupby(rows, key=lambda row: row[0])
        rows = [line for kind, own in groups for line in ([kind], *(row[1:] for row in own))]
        header, labels = header[1:], labels - 1
    align = "<" * labels + ">" * (len(header) - labels)
    sections: list[display.Section] = [display.Table("", header, align, rows)]
    shown = Text(display.as_text(sections, console.width))
    for text in {cell.text for row in table.cells for cell in row if cell.tone == "bad"}:
        shown.highlight_regex(rf"(?<!\S){re.escape(text)}(?!\S)", "red")
    console.print()
    console.print(Text(display.wrap_text(title, console.width), "bold"), soft_wrap=True)
    console.print(shown, soft_wrap=True)
    if any(cell.endswith("s*") for row in rows for cell in row):
        console.print(CHARGED_NOTE)


def _print_reasons(results: Results, console: Console) -> None:
    """Why cases failed, errors first. The runner has said why others were skipped."""
    alike: dict[str, list[Case]] = {}
    for case, row in sorted(results.rows.items(), key=lambda pair: pair[1]["status"] != "error"):
        if _has_failed(row) and row["status"] != "skipped":
            message = " ".join(row["message"][:_MOST_REASON_CHARACTERS].split())
            reason = message or describe_failure(row).text
            alike.setdefault(reason, []).append(case)
    lines = [
        f"{first}{f' and {len(others)} more' * bool(others)}: {reason}"
        for reason, (first, *others) in alike.items()
    ]
    if rest := lines[_MOST_REASONS:]:
        lines[_MOST_REASONS:] = [f"The report has {count_noun(len(rest), 'more reason')}."]
    if lines:
        console.print("\n", Text("Cases that did not pass", "bold"), sep="")
        console.print(
            Text(display.wrap_text("\n".join(lines), console.width, "  ")), soft_wrap=True
        )
