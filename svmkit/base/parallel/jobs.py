"""Independent jobs through joblib, under whichever backend the user has set."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from svmkit.base.deadline import CancelScope

T = TypeVar("T")


def run_jobs(
    jobs: Iterable[Callable[[], T]], n_jobs: int | None, *, in_order: bool = False
) -> Iterator[tuple[int, T]]:
    """Each job's number and result, as soon as it is finished and the backend can give it.

    With `in_order`, a result waits for those before it, and so short jobs may go in batches.
    """
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    with CancelScope() as scope:
        calls = (delayed(scope.run)(_run_numbered, *pair) for pair in enumerate(jobs))
        if get_active_backend()[0].supports_return_generator:
            form, batch_size = ("generator", "auto") if in_order else ("generator_unordered", 1)
            yield from Parallel(n_jobs, return_as=form, batch_size=batch_size)(calls)
            return
        # This backend gives nothing until all that it was handed is finished.
        count = None if in_order else effective_n_jobs(n_jobs)
        with Parallel(n_jobs) as run:
            while group := list(islice(calls, count)):
                yield from run(group)


def _run_numbered(number: int, job: Callable[[], T]) -> tuple[int, T]:
    return number, job()
