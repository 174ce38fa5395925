"""The option `--grid NAME=VALUES`, and the formulations that it tunes."""

import re
from typing import Annotated

import numpy as np
from typer import Option

from svmkit.base.errors import DataError
from svmkit.risk.formulation import Formulation

Grid = Annotated[
    list[str] | None,
    Option(
        "--grid",
        metavar="NAME=VALUES",
        help="Repeatable: C=0.1,1,10, or C=2^-5..2^15:11 for 11 values with equal ratios.",
    ),
]

_RANGE = re.compile(r"(?P<first>.+?)\.\.(?P<last>[^:]+)(?::(?P<count>.*))?")
_WORDS = {"true": True, "false": False, "none": None}
# A range is expanded at once, so a slip of the hand must not fill the memory.
_MOST_GRID_VALUES = 10_000


def parse_grid(texts: list[str]) -> dict[str, list[object]]:
    grid: dict[str, list[object]] = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        if not (name and values) or "=" in values:
            raise DataError(
                f"--grid {text!r} is not NAME=VALUES. Give one for each parameter, as in "
                "--grid C=0.1,1,10 --grid gamma=0.01,0.1."
            )
        if name in grid:
            raise DataError(f"--grid gives {name} twice. Part its values by commas.")
        grid[name] = [value for item in values.split(",") for value in _parse_item(item.strip())]
    return grid


def tune_each(formulations: list[Formulation], texts: list[str], seed: int) -> list[Formulation]:
    """Each formulation on the part of the grid that it has, or without one on its default grid.

    One with nothing to tune stays as it is.
    """
    from svmkit.study.tuning.defaults import has_default_grid
    from svmkit.study.tuning.grid import list_known_names
    from svmkit.study.tuning.tuned import Tuned

    if not texts:
        return [Tuned(each, seed=seed) if has_default_grid(each) else each for each in formulations]
    grid = parse_grid(texts)
    known = [list_known_names(each, grid) for each in formulations]
    parts = [{name: grid[name] for name in grid if name in names} for names in known]
    if unused := [name for name in grid if not any(name in part for part in parts)]:
        raise DataError(f"--grid names {unused[0]!r}, but no formulation has that parameter.")
    pairs = zip(formulations, parts, strict=True)
    return [Tuned(each, part, seed=seed) if part else each for each, part in pairs]


def _parse_item(text: str) -> list[object]:
    if not (match := _RANGE.fullmatch(text)):
        return [_parse_value(text)] if text else []
    first, last, count = map(_parse_value, match.groups(""))
    if not (
        isinstance(first, int | float)
        and isinstance(last, int | float)
        and isinstance(count, int)
        and 0 < min(first, last) <= max(first, last) < np.inf
        and 2 <= count <= _MOST_GRID_VALUES
    ):
        raise DataError(
            f"Cannot read the range {text!r}. Write FIRST..LAST:COUNT with positive ends and a "
            f"count from 2 to {_MOST_GRID_VALUES:,}, as in 0.01..100:5."
        )
    # Rounded, so that a value such as 8 is not 7.999999999999999.
    return [float(f"{value:.14g}") for value in np.geomspace(first, last, count)]


def _parse_value(text: str) -> object:
    base, is_power, exponent = text.partition("^")
    try:
        if is_power:
            return float(base) ** float(exponent)
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    except (ValueError, ArithmeticError):
        return _WORDS.get(text.lower(), text)
