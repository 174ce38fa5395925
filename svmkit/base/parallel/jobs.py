"""Independent jobs through joblib, under whichever backend the user has set."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from svmkit.base.deadline import CancelScope

T = TypeVar("T")


def run_jobs(jobs: Iterable[Callable[[], T]], n_jobs: int | None) -> Iterator[T]:
    """The jobs' results in order: as they finish, where the backend can give them so."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    streams = get_active_backend()[0].supports_return_generator
    run = Parallel(n_jobs, return_as="generator" if streams else "list")
    with CancelScope() as scope:
        yield from run(delayed(scope.run)(job) for job in jobs)
