"""The files that commands write: the checks before any work, and pictures."""

import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from svmkit.base.atomic import open_atomically
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.cli.output import say

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_PACKAGES = {"matplotlib": "matplotlib", "scikit_posthocs": "scikit-posthocs"}


def check_outputs(paths: Sequence[Path | None], *inputs: str | Path | None) -> None:
    """Refuse, before any work, a file that cannot be written, or that the command also uses."""
    given = [path for path in paths if path is not None]
    if len({path.resolve() for path in given}) < len(given):
        raise DataError("The outputs must be different files.")
    sources = [source for source in inputs if source and os.path.exists(source)]
    for path in given:
        if path.is_dir() or not path.parent.is_dir():
            raise DataError(
                f"{path} cannot be written: it is a folder, or its folder does not exist."
            )
        if path.is_file() and any(map(path.samefile, sources)):
            raise DataError(f"{path} is an input of this command; give the output another name.")


def report_saving(path: Path | None) -> None:
    """Say what became of a fitted model."""
    say("Not saved: add -o MODEL to keep it." if path is None else f"Saved {path}.")


def check_picture(path: Path, *, is_diagram: bool = False) -> None:
    """Refuse, before any work, a picture that could not be drawn."""
    check_choice("--plot file type", path.suffix.lower(), _PICTURES)
    for module in _PACKAGES if is_diagram else ["matplotlib"]:
        if find_spec(module) is None:
            raise DataError(f"--plot needs {_PACKAGES[module]}: pip install {_PACKAGES[module]}")


def save_picture(draw: Callable[[], object], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    draw()
    with open_atomically(path) as stream:
        pyplot.gcf().savefig(stream, format=path.suffix[1:].lower(), dpi=150, bbox_inches="tight")
    pyplot.close()
