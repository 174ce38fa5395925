"""Progress on the terminal: a line for what a long fit is doing, and a bar for a study's jobs."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 1.5


class Progress:
    """`show` is True, False, or None for: on a terminal, once the fit has taken a while."""

    def __init__(self, show: bool | None = False) -> None:
        self._from = 0.0 if show else math.inf
        if show is None and sys.stderr is not None and sys.stderr.isatty():
            self._from = time.monotonic() + _QUIET_SECONDS
        self._display: rich.progress.Progress | None = None

    def update(self, text: str) -> None:
        if time.monotonic() < self._from:
            return
        if self._display is None:
            from rich.progress import SpinnerColumn, TextColumn, TimeElapsedColumn

            words = TextColumn("{task.description}", markup=False)
            self._display = _make_display(SpinnerColumn(), words, TimeElapsedColumn())
            self._display.add_task(text, total=None)
            self._display.start()
        self._display.update(self._display.task_ids[0], description=text)

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
            self._display = None


@contextmanager
def show_progress(title: str, total: int, show: bool | None) -> Iterator[Callable[[int], None]]:
    """Gives the function that counts finished work. By default the bar shows on a terminal."""
    bar = _make_display()
    is_shown = bool(total) and (bar.console.is_terminal if show is None else show)
    task = bar.add_task(title, total=total)
    with bar if is_shown else nullcontext():
        yield partial(bar.advance, task)


def _make_display(*columns: "rich.progress.ProgressColumn") -> "rich.progress.Progress":
    """On standard error, and gone from a terminal once it stops. With no columns, it is a bar."""
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    return rich.progress.Progress(
        *columns,
        console=console,
        transient=console.is_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
    )
