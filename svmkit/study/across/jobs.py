"""One method on one fold of one data set."""

import time
from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.study.across.corruption import CorruptedFold
from svmkit.study.across.fingerprint import list_reachable
from svmkit.study.across.generators import seeding_generators
from svmkit.study.across.job_warnings import recording_warnings
from svmkit.study.across.store import Outcome
from svmkit.study.rows import StudyRows
from svmkit.study.scoring import explain_error
from svmkit.study.trials import FAILED, NOT_CERTIFIED, TOO_LARGE, Trial, TrialResult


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
        with recording_warnings() as said:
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
