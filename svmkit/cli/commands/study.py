"""What `svmkit compare` does with several files."""

from pathlib import Path
from typing import TYPE_CHECKING

from svmkit.base.checks import check_choice
from svmkit.base.errors import SvmkitError
from svmkit.base.spreadsheets import Apostrophes
from svmkit.cli.output import measure_width, say, show, write_json
from svmkit.cli.output_files import check_output, save_picture

if TYPE_CHECKING:
    from svmkit.study.across.result import Study

_TABLE_WRITERS = {".tex": "to_latex", ".md": "to_markdown", ".csv": "to_csv"}


def check_table(path: Path, *inputs: str | Path | None) -> None:
    check_output(path, *inputs)
    check_choice("--table file type", path.suffix.lower(), _TABLE_WRITERS)


def report_study(study: "Study", table: Path | None, plot: Path | None, *, as_json: bool) -> None:
    if table is not None:
        getattr(study, _TABLE_WRITERS[table.suffix.lower()])(table)
        if table.suffix.lower() == ".csv":
            _report_apostrophes(study)
    if plot is not None:
        save_picture(study.plot, plot)
    if as_json:
        rows = study.frame.astype(object).where(study.frame.notna(), None).to_dict("records")
        write_json(rows)
    else:
        show("\n" + study.to_text(measure_width(piped=80)))
    if study.frame["score"].isna().all():
        raise SvmkitError("No fit succeeded; the notes say why.")


def _report_apostrophes(study: "Study") -> None:
    apostrophes = Apostrophes()
    apostrophes.add_to([*study.scores.index, *study.scores.columns])
    if apostrophes.count:
        say(f"{apostrophes.describe()} --json gives the names exactly.", stderr=True)
