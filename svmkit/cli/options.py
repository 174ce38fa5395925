"""The arguments and options that several commands share."""

import shutil
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from enum import StrEnum
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Context, Option

from svmkit.base.atomic import find_descriptor
from svmkit.base.errors import DataError
from svmkit.datasets.bundled import BUNDLED
from svmkit.formulations import formulation_classes
from svmkit.model.inputs.scaler import SCALINGS

ScaleKind = StrEnum("ScaleKind", list(SCALINGS))  # type: ignore[misc]


class SchemeChoice(StrEnum):
    ovo = "ovo"
    ovr = "ovr"


FORMULATION_HELP = (
    f"One of {', '.join(sorted([*formulation_classes(), 'regularized']))}; "
    "dual- in front gives the dual QP. "
    "Settings follow a colon: soft-margin:C=2,kernel=rbf,kernel.gamma=0.5. "
    "regularized joins any penalty and loss: regularized:penalty=l1-norm,loss=logistic,loss.C=2. "
    "Your own is my_file.py:Name:C=2."
)
BACKEND_HELP = "A name from `svmkit backends`, such as osqp or cvxpy:scs."
_PANEL = "Reading DATA"

Source = Annotated[
    str,
    Argument(
        metavar="DATA",
        help=f"A CSV, svmlight, ARFF, Parquet, .xlsx or .mat file; - for text on stdin; "
        f"or one of {', '.join(BUNDLED)}.",
    ),
]


def _spool_stdin(context: Context, path: Path) -> Path:
    """A model is an archive, which cannot be read from a pipe."""
    if path != Path("-"):
        return path
    copy = Path(context.with_resource(TemporaryDirectory()), "stdin")
    with copy.open("wb") as stream:
        shutil.copyfileobj(sys.stdin.buffer, stream)
    return copy


ModelFile = Annotated[
    Path,
    Argument(
        metavar="MODEL",
        help="A file saved by svmkit fit or model.save; - for stdin.",
        callback=_spool_stdin,
    ),
]
FormulationName = Annotated[
    str, Option("--formulation", "-f", metavar="NAME", help=FORMULATION_HELP)
]
BackendName = Annotated[str, Option("--backend", "-b", metavar="NAME", help=BACKEND_HELP)]
Seed = Annotated[int, Option(metavar="N", min=0, help="Of the shuffle into folds.")]
Scoring = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A scikit-learn scorer such as roc_auc, or my_file.py:name. Repeatable; the first "
        "chooses and ranks.",
    ),
]
Scale = Annotated[
    ScaleKind | None,
    Option(
        metavar="KIND",
        help="standard: mean 0, deviation 1. range: onto -1..1. maxabs: keeps zeros. "
        "One-hot columns stay 0/1.",
    ),
]
Tolerance = Annotated[float, Option(metavar="GAP", help="The largest relative gap to certify.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="The limit for one fit.")]
Balanced = Annotated[bool, Option("--balanced", help="Give every class the same total weight.")]
Probability = Annotated[
    bool, Option("--probability", help="Calibrate probabilities, by five more fits on folds.")
]
Multiclass = Annotated[
    SchemeChoice,
    Option(metavar="SCHEME", help="ovo: each pair of classes. ovr: each against the rest."),
]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", help="Fits to run at once; -1 for all cores.")
]


def reserve_stdout(context: Context, path: Path | None) -> Path | None:
    """For an output option: - is stdout, and the command's report then goes to stderr."""
    if path == Path("-"):
        path = Path("/dev/stdout")
    if path is not None and find_descriptor(path) == 1:
        context.with_resource(redirect_stdout(sys.stderr))
    return path


ModelOutput = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="MODEL",
        help="Save the model to this file.",
        callback=reserve_stdout,
    ),
]


def _declare_option(kind: object, text: str, metavar: str) -> tuple[object, object]:
    """The annotation and the default of an option that takes a value."""
    option = Option(help=text, metavar=metavar, show_default=False, rich_help_panel=_PANEL)
    return Annotated[kind, option], None


def _declare_flag(flag: str, text: str) -> tuple[object, object]:
    option = Option(flag, help=text, show_default=False, rich_help_panel=_PANEL)
    return Annotated[bool, option], False


_READING = {
    "label": _declare_option(
        str | None,
        "The label column, by name or number from 1; by default the last, or none for one-class.",
        "COLUMN",
    ),
    "no_label": _declare_flag("--no-label", "The rows have no labels."),
    "drop": _declare_option(list[str] | None, "Columns to leave out: a,b or repeated.", "COLUMNS"),
    "use": _declare_option(
        list[str] | None, "Columns to keep, though they look like row numbers.", "COLUMNS"
    ),
    "one_hot": _declare_option(
        list[str] | None,
        "Columns of categories to encode as 0/1 features; text for all text.",
        "COLUMNS",
    ),
    "unknown": _declare_option(
        str | None, "ignore: score a row whose category is new. By default, error.", "error|ignore"
    ),
    "weight": _declare_option(str | None, "The column of row weights.", "COLUMN"),
    "groups": _declare_option(
        str | None, "Rows with one value in this column stay in one fold.", "COLUMN"
    ),
    "side": _declare_option(
        list[str] | None,
        "Columns that a formulation or a scorer takes by name, and no features.",
        "NAME=COLUMNS",
    ),
    "impute": _declare_option(
        str | None,
        "Fill missing values from the training rows; among categories, they form their own.",
        "median|mean",
    ),
    "drop_missing": _declare_flag(
        "--drop-missing", "Leave out rows with a missing value, and say which."
    ),
    "missing": _declare_option(
        list[str] | None, "Marks a missing value, as NA and an empty cell do.", "TEXT"
    ),
    "sep": _declare_option(
        str | None, "The separator, or tab, or space; by default it is found.", "CHAR"
    ),
    "decimal": _declare_option(str | None, "The decimal mark, if it is a comma.", "CHAR"),
    "header": _declare_flag("--header", "The first row names the columns."),
    "no_header": _declare_flag("--no-header", "The first row is data."),
    "skip": _declare_option(int | None, "Lines to ignore at the top.", "N"),
    "encoding": _declare_option(str | None, "Such as cp1252 or utf-16; by default utf-8.", "NAME"),
    "sheet": _declare_option(str | None, "A workbook's sheet, by name or number from 1.", "NAME"),
    "matrix": _declare_option(
        str | None, "The variable of a .mat file with the features; --label names another.", "NAME"
    ),
    "index_base": _declare_option(int | None, "The first index of an svmlight file.", "0|1"),
}
TRAINING_ONLY = ("one_hot", "weight", "groups", "side", "impute")
"""The reading options whose effect a model keeps, or has no more use for."""


def reads_data(*without: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the reading options, which it receives as one dict named `reading`."""
    names = [name for name in _READING if name not in without]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**values: object) -> None:
            given = {name: values.pop(name) for name in names}
            reading = {
                name: value
                for name, value in given.items()
                if value is not None and value is not False and value != []
            }
            for name in ("label", "header"):
                if reading.pop(f"no_{name}", False):
                    if name in reading:
                        raise DataError(f"--{name} and --no-{name} contradict each other.")
                    reading[name] = False
            command(reading=reading, **values)

        own = [p for p in signature(command).parameters.values() if p.name != "reading"]
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in _READING.items()
            if name in names
        ]
        # Typer reads a command's options from these two attributes.
        vars(run)["__signature__"] = signature(command).replace(parameters=own + added)
        run.__annotations__ = {p.name: p.annotation for p in own + added}
        return run

    return decorate
