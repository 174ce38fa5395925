"""One method on one fold of one data set, and the warnings that it gives."""

import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.study.across.corruption import CorruptedFold
from svmkit.study.across.fingerprint import list_reachable
from svmkit.study.across.generators import seeding_generators
from svmkit.study.across.store import Outcome
from svmkit.study.rows import StudyRows
from svmkit.study.scoring import explain_error
from svmkit.study.trials import FAILED, NOT_CERTIFIED, TOO_LARGE, Trial, TrialResult

Said = dict[type[Warning], str]
"""For each kind of warning, the first line of the latest."""

_lock, _hook = threading.Lock(), ExitStack()
_said_by_thread: dict[int, Said] = {}


@dataclass(frozen=True, eq=False)
class StudyJob:
    """`fold` counts from 1. `key` is the digest of all that decides the outcome, if it is kept."""

    dataset: str
    method: str
    fold: int
    trial: Trial
    rows: StudyRows
    split: tuple[Array, Array]
    corrupted: CorruptedFold | None
    seed: int
    key: str = ""

    def __call__(self) -> Outcome:
        self.trial.warm_up()
        # The study sums them up.
        with _recording_warnings() as said:
            result = self._fit()
        # A search that lost a fit to time or memory might choose other parameters next time.
        statuses = {result.status, *result.search_statuses}
        was_hurried = NOT_CERTIFIED in statuses and self.trial.keywords.get("time_limit")
        has_crashed = result.has_crashed or result.status == FAILED
        return Outcome(
            result.status,
            result.scores,
            result.time,
            str(result.note),
            result.chosen,
            result.edges,
            result.search_time,
            result.n_support,
            "\n".join(f"{kind.__name__}: {text}" for kind, text in said.items()),
            is_final=not (was_hurried or TOO_LARGE in statuses or has_crashed),
        )

    def _fit(self) -> TrialResult:
        start = time.perf_counter()
        corrupt = None if self.corrupted is None else self.corrupted.apply
        try:
            with seeding_generators(self.seed, list_reachable(self.trial)):
                return self.trial.fit_fold(self.rows, *self.split, corrupt)
        # A user's scorer may raise anything, and the other jobs are still wanted.
        except Exception as error:
            seconds, scores = time.perf_counter() - start, self.trial.scorers.unscored
            return TrialResult(FAILED, seconds, scores=scores, note=explain_error(error))


@contextmanager
def _recording_warnings() -> Iterator[Said]:
    """Python has one hook for all threads, so the first job sets it and the last takes it away."""
    said: Said = {}
    with _lock:
        if not _said_by_thread:
            _hook.enter_context(warnings.catch_warnings())
            # By default a warning is shown once for each line of code, and so for one job.
            warnings.simplefilter("always", append=True)
            warnings.showwarning = _record
        _said_by_thread[threading.get_ident()] = said
    try:
        yield said
    finally:
        with _lock:
            _said_by_thread.pop(threading.get_ident(), None)
            if not _said_by_thread:
                _hook.close()


def _record(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    """A thread that a job has started counts for the oldest job that still runs."""
    running = _said_by_thread.copy()
    said = running.get(threading.get_ident(), next(iter(running.values()), {}))
    said[category] = str(message).strip().split("\n")[0]
