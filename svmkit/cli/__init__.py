"""The `svmkit` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from svmkit.base.errors import SvmkitError
from svmkit.cli.commands.backends import backends
from svmkit.cli.commands.bench import bench
from svmkit.cli.commands.compare import compare
from svmkit.cli.commands.export import export
from svmkit.cli.commands.fit import fit
from svmkit.cli.commands.predict import predict
from svmkit.cli.commands.show import show
from svmkit.cli.commands.tune import tune
from svmkit.cli.help_pages import Command, Group
from svmkit.cli.output import say
from svmkit.study.names.user_files import describe_exception, locate_exception

app = typer.Typer(
    cls=Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (compare, fit, tune, predict, show, export, backends, bench):
    app.command(cls=Command)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"svmkit {version('svmkit')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """State an SVM once, solve it with any solver, and get a certified answer."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. An error is one message on stderr and exit status 1."""
    try:
        app(arguments, prog_name="svmkit")
    except Exception as error:
        if isinstance(error, SvmkitError):
            message = error.message.for_command_line()
        elif locate_exception(error):
            message = describe_exception(error)
        elif not isinstance(error, OSError | MemoryError):
            raise
        elif isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        else:
            message = str(error) or "Out of memory."
        say(f"Error: {message}", stderr=True, style="red")
        sys.exit(1)
