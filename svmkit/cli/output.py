"""What the commands print. Users' text is never read as markup."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from svmkit.base.errors import SmallClassWarning, ZeroWeightsWarning
from svmkit.fitting.calibration.flat import FlatCalibrationWarning
from svmkit.study.display import wrap_text

_COLOURS = {
    r" optimal | agree\b": "green",
    r" not separable ": "yellow",
    r" (not certified|unsupported|too large|failed|DISAGREE)\b": "red",
}
_UNLIMITED = 10_000


def measure_width(stderr: bool = False, piped: int = _UNLIMITED) -> int:
    """A terminal's width. Piped, a message is not broken, so that it can be searched."""
    console = Console(stderr=stderr)
    return console.width if console.is_terminal else piped


def say(text: str, *, stderr: bool = False, style: str = "") -> None:
    """Print a message, wrapped for a terminal."""
    _print(wrap_text(text, measure_width(stderr), indent="  "), stderr, style, {})


def show(table: str, *, stderr: bool = False, plain: bool = False) -> None:
    """Print text that is already laid out. Unless `plain`, the words for a status get colours."""
    _print(table, stderr, "", {} if plain else _COLOURS)


def _print(text: str, stderr: bool, style: str, colours: dict[str, str]) -> None:
    console = Console(stderr=stderr)
    styled = Text(text.encode(console.encoding, "backslashreplace").decode(console.encoding), style)
    for pattern, colour in colours.items():
        styled.highlight_regex(pattern, colour)
    console.print(styled, soft_wrap=True)


@contextmanager
def saying_warnings() -> Iterator[list[str]]:
    """Warnings as plain messages, without the place in the code that raised them.

    Those that the caller adds to the list are left for its report to say.
    """
    reported: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        for kind in (ZeroWeightsWarning, SmallClassWarning, FlatCalibrationWarning):
            warnings.simplefilter("always", kind)
        yield reported
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        if message not in reported:
            say(f"Warning: {message}", stderr=True, style="yellow")


def write_json(content: object) -> None:
    """To stdout."""
    print(json.dumps(content, indent=2, allow_nan=False), flush=True)
