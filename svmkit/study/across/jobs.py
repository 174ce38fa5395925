"""One method on one fold of one data set."""

import math
import time
from dataclasses import dataclass

from svmkit.base.errors import SvmkitError
from svmkit.base.types import Array
from svmkit.study.across.fingerprint import list_reachable
from svmkit.study.across.generators import seeding_generators
from svmkit.study.across.store import Outcome
from svmkit.study.names.user_files import describe_exception
from svmkit.study.rows import StudyRows
from svmkit.study.trials import FAILED, NOT_CERTIFIED, TOO_LARGE, Trial


@dataclass(frozen=True, eq=False)
class StudyJob:
    """`fold` counts from 1. `key` is the digest of all that decides the outcome, if it is kept."""

    dataset: str
    method: str
    fold: int
    trial: Trial
    rows: StudyRows
    split: tuple[Array, Array]
    seed: int
    key: str = ""

    def __call__(self) -> Outcome:
        start = time.perf_counter()
        try:
            with seeding_generators(self.seed, list_reachable(self.trial)):
                result = self.trial.fit_fold(self.rows, *self.split)
        # A user's scorer may raise anything, and the other jobs are still wanted.
        except Exception as error:
            note = str(error) if isinstance(error, SvmkitError) else describe_exception(error)
            return Outcome(FAILED, math.nan, time.perf_counter() - start, note, is_final=False)
        # A search that lost a fit to time or memory might choose other parameters next time.
        statuses = {result.status, *result.search_statuses}
        was_hurried = NOT_CERTIFIED in statuses and self.trial.keywords.get("time_limit")
        is_final = not (was_hurried or TOO_LARGE in statuses or result.status == FAILED)
        note = str(result.note)
        return Outcome(result.status, result.score, result.time, note, result.chosen, is_final)
