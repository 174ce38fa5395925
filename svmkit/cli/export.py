"""`svmkit export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from svmkit.cli.checks import check_output
from svmkit.model.loading import load


def export(
    model_file: Annotated[
        Path, Argument(metavar="MODEL", help="A file saved by svmkit fit or model.save.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    format: Annotated[str, Option(metavar="NAME", help="libsvm or liblinear.")] = "libsvm",
) -> None:
    """Write a model as a LIBSVM or LIBLINEAR model file."""
    check_output(output, model_file)
    load(model_file).export(output, format)
