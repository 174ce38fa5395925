"""What `svmkit compare` does with several files, and with `--tune` and `--grid`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError, SvmkitError
from svmkit.cli.checks import check_output
from svmkit.cli.grids import parse_grid
from svmkit.cli.output import measure_width, show, write_stdout
from svmkit.cli.pictures import save_picture
from svmkit.risk.formulation import Formulation

if TYPE_CHECKING:
    from svmkit.study.across.result import Study

_TABLE_WRITERS = {".tex": "to_latex", ".md": "to_markdown", ".csv": "to_csv"}


def tune_each(formulations: list[Formulation], texts: list[str], seed: int) -> list[Formulation]:
    """Each formulation on the part of the grid that it has, or without one on its default grid.

    One with nothing to tune stays as it is.
    """
    from svmkit.study.tuning.defaults import has_default_grid
    from svmkit.study.tuning.grid import has_parameter
    from svmkit.study.tuning.tuned import Tuned

    if not texts:
        return [Tuned(each, seed=seed) if has_default_grid(each) else each for each in formulations]
    grid = parse_grid(texts)
    parts = [{k: v for k, v in grid.items() if has_parameter(each, k)} for each in formulations]
    if unused := [name for name in grid if not any(name in part for part in parts)]:
        raise DataError(f"--grid names {unused[0]!r}, but no formulation has that parameter.")
    pairs = zip(formulations, parts, strict=True)
    return [Tuned(each, part, seed=seed) if part else each for each, part in pairs]


def check_table(path: Path, *inputs: str | Path | None) -> None:
    check_output(path, *inputs)
    check_choice("--table file type", path.suffix.lower(), _TABLE_WRITERS)


def report_study(study: "Study", table: Path | None, plot: Path | None, *, as_json: bool) -> None:
    if table is not None:
        getattr(study, _TABLE_WRITERS[table.suffix.lower()])(table)
    if plot is not None:
        save_picture(study.plot, plot)
    if as_json:
        rows = study.frame.astype(object).where(study.frame.notna(), None).to_dict("records")
        write_stdout(json.dumps(rows, indent=2, allow_nan=False).encode() + b"\n")
    else:
        show("\n" + study.to_text(measure_width(piped=80)))
    if study.frame["score"].isna().all():
        raise SvmkitError("No fit succeeded; the notes say why.")
