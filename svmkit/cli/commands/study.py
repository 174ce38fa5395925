"""What `svmkit compare` does with several files, and the tables that it writes."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError, SvmkitError
from svmkit.base.spreadsheets import Apostrophes
from svmkit.cli.output import measure_width, say, saying_warnings, show, write_json
from svmkit.cli.output_files import save_picture
from svmkit.study.names.user_files import load_object, split_reference

if TYPE_CHECKING:
    from svmkit.study.across.corruption import Corrupt
    from svmkit.study.across.result import Study
    from svmkit.study.results import Comparison

_TABLE_WRITERS = {".tex": "to_latex", ".md": "to_markdown", ".csv": "to_csv"}

Level = float | None
"""The rate of label noise, if that is what tells a command's studies apart."""


class TableFile(NamedTuple):
    path: Path
    what: str | None
    level: Level = None


def list_corruptions(
    rates: Sequence[float], reference: str | None
) -> dict[Level, "Corrupt | None"]:
    """What to corrupt each study with."""
    from svmkit.study.across.corruption import label_noise

    if reference is None:
        return {rate: label_noise(rate) for rate in rates} or {None: None}
    if rates:
        raise DataError("Give --label-noise or --corrupt, and not both.")
    if (found := split_reference(reference)) is None:
        raise DataError(f"--corrupt takes a function as my_file.py:name, not {reference!r}.")
    return {None: cast("Corrupt", load_object(*found))}


def list_tables(
    paths: Sequence[Path], whats: Sequence[str], scores: Sequence[str], levels: Sequence[Level]
) -> list[TableFile]:
    """With several levels, each has its own files, such as table-0.2.tex."""
    from svmkit.study.across.result import OTHER_TABLES

    if whats and len(whats) != len(paths):
        raise DataError("Give one --what for each --table, in the same order.")
    for what in whats:
        check_choice("--what", what, [*scores, *OTHER_TABLES])
    for path in paths:
        check_choice("--table file type", path.suffix.lower(), _TABLE_WRITERS)
    return [
        TableFile(path.with_stem(f"{path.stem}-{level:g}") if levels[1:] else path, what, level)
        for path, what in zip_longest(paths, whats)
        for level in levels
    ]


def write_table(result: "Study | Comparison", table: TableFile) -> None:
    suffix, what = table.path.suffix.lower(), {"what": table.what} if table.what else {}
    getattr(result, _TABLE_WRITERS[suffix])(table.path, **what)
    if suffix == ".csv":
        apostrophes = Apostrophes()
        names = result.frame.filter(["dataset", "method", "formulation"])
        apostrophes.add_to(dict.fromkeys(names.to_numpy().ravel()))
        if apostrophes.count:
            say(f"{apostrophes.describe()} --json gives the names exactly.", stderr=True)


def run_studies(
    run: Callable[..., "Study"], corruptions: Mapping[Level, "Corrupt | None"], *, as_json: bool
) -> dict[Level, "Study"]:
    from svmkit.study.across.notes import summarise_edges, summarise_warnings
    from svmkit.study.tuning.choice import GridEdgeWarning

    studies = {}
    for level, corrupt in corruptions.items():
        with saying_warnings() as reported:
            warnings.simplefilter("always", GridEdgeWarning)
            studies[level] = study = run(corrupt=corrupt)
            if not as_json:
                reported += [summarise_edges(study.frame), *summarise_warnings(study.frame)]
    return studies


def report_studies(
    studies: Mapping[Level, "Study"],
    tables: Sequence[TableFile],
    plot: Path | None,
    *,
    as_json: bool,
) -> None:
    from svmkit import plots

    for table in tables:
        write_table(studies[table.level], table)
    if plot is not None:
        first, *others = studies.values()
        save_picture(partial(plots.studies, studies) if others else first.plot, plot)
    rows = []
    for level, study in studies.items():
        frame = study.frame if level is None else study.frame.assign(label_noise=level)
        rows += frame.astype(object).where(frame.notna(), None).to_dict("records")
        if not as_json:
            heading = "" if level is None else f"\nWith label noise of {level:g}:\n"
            show(f"{heading}\n{study.to_text(measure_width(piped=80))}")
    if as_json:
        write_json(rows)
    if all(row["score"] is None for row in rows):
        raise SvmkitError("No fit succeeded; the notes say why.")
