"""The jobs of a study: run through joblib, and counted on a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TypeVar

from svmkit.base.deadline import CancelScope

T = TypeVar("T")


@contextmanager
def show_progress(title: str, total: int, progress: bool | None) -> Iterator[Callable[[int], None]]:
    """Gives the function that counts finished work. By default the bar shows on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    shown = bool(total) and (console.is_terminal if progress is None else progress)
    bar = Progress(
        console=console, transient=console.is_terminal, redirect_stdout=False, redirect_stderr=False
    )
    task = bar.add_task(title, total=total)
    with bar if shown else nullcontext():
        yield partial(bar.advance, task)


def run_unordered(jobs: Sequence[Callable[[], T]], n_jobs: int | None) -> Iterator[tuple[int, T]]:
    """Each job's number and result, as soon as it is finished."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    if not jobs:
        return
    with CancelScope() as scope:
        calls = [delayed(scope.run)(_run_numbered, *pair) for pair in enumerate(jobs)]
        if get_active_backend()[0].supports_return_generator:
            # In a batch, a finished job would wait for the others.
            yield from Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(calls)
            return
        count = effective_n_jobs(n_jobs)
        with Parallel(n_jobs) as run:
            for first in range(0, len(calls), count):
                yield from run(calls[first : first + count])


def _run_numbered(number: int, job: Callable[[], T]) -> tuple[int, T]:
    return number, job()
