"""What the commands refuse before they fit anything."""

import os
from pathlib import Path

from svmkit.base.errors import DataError
from svmkit.base.wording import quote_all
from svmkit.datasets.data import Data


def check_output(path: Path, *inputs: str | Path | None) -> None:
    """Refuse, before any work, a file that cannot be written or that the command reads."""
    if path.is_dir() or not path.parent.is_dir():
        raise DataError(f"{path} cannot be written: it is a folder, or its folder does not exist.")
    for source in inputs:
        if source and path.is_file() and os.path.exists(source) and path.samefile(source):
            raise DataError(f"{path} is an input of this command; give the output another name.")


def check_targets(source: str, data: Data, task: str) -> None:
    """Refuse data without the labels that the task needs, or with text in the place of numbers."""
    if data.y is None and task != "one-class":
        raise DataError(f"{source}: No labels were read, and only -f one-class fits without them.")
    if task == "regression" and data.y is not None and data.y.dtype.kind == "U":
        raise DataError(
            f"{source}: Regression needs numbers, but the label column holds text such as "
            f"{quote_all(data.y[:1].tolist())}. Name another column with --label."
        )
