"""Writes a problem to a file, in the format that the file's suffix names."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from svmkit.base.atomic import FilePath, open_atomically
from svmkit.base.errors import DataError
from svmkit.conic.formats.cbf import format_cbf
from svmkit.conic.formats.mps import format_mps
from svmkit.conic.problem import Problem

FORMATS: dict[str, Callable[[Problem], Iterator[str]]] = {".mps": format_mps, ".cbf": format_cbf}
"""Each refuses a problem when it is called, and makes the lines only as they are asked for."""


def write_problem(problem: Problem, path: FilePath) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise DataError(
            f"The name {Path(path).name!r} gives no format that svmkit writes. "
            "End it in .mps for an LP or a QP, or in .cbf for those and for cones."
        )
    if not math.isfinite(problem.constant):
        raise DataError("The objective's constant is NaN or infinite. Give it a finite value.")
    lines = FORMATS[suffix](problem)
    with open_atomically(path) as stream:
        stream.writelines(f"{line}\n".encode("ascii") for line in lines)
