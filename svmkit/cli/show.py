"""`svmkit show`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from svmkit.cli.output import say
from svmkit.model.loading import load


def show(
    model_file: Annotated[
        Path, Argument(metavar="MODEL", help="A file saved by svmkit fit or model.save.")
    ],
) -> None:
    """Describe a saved model."""
    say(repr(load(model_file)))
