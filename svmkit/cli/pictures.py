"""The option `--plot FILE`."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from svmkit.base.atomic import open_atomically
from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.cli.training import check_output

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_PACKAGES = {"matplotlib": "matplotlib", "scikit_posthocs": "scikit-posthocs"}


def check_picture(path: Path, *inputs: str | Path | None, is_diagram: bool = False) -> None:
    """Refuse, before any work, a picture that could not be drawn or written."""
    check_output(path, *inputs)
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
