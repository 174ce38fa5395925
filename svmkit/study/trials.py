"""One timed fit of a comparison. It runs in whichever process joblib sends it to."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, cast, runtime_checkable

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.errors import (
    Message,
    NoModelError,
    NotCertifiedError,
    NotSeparableError,
    SmallClassWarning,
    SvmkitError,
    TooLargeError,
    UnsupportedProblemError,
    ZeroWeightsWarning,
)
from svmkit.base.solver_work import RESCUE_GAP, RESCUED, SolverWork
from svmkit.base.types import Array, ClassWeight
from svmkit.data.dask.collections import count_rows
from svmkit.data.given.labels import encode_labels, look_up
from svmkit.fitting.advice.zero_weights import zero_note
from svmkit.fitting.api import fit
from svmkit.fitting.calibration.folds import Calibrator
from svmkit.fitting.options import GivenData, Keywords, Options, SchemeName
from svmkit.fitting.rewrites.chain import RewriteChain
from svmkit.fitting.rewrites.preparing import Preparing
from svmkit.formulations import GammaSoftMargin, SoftMargin
from svmkit.model import FittedModel
from svmkit.model.inputs.preparation import Preparation, PreparedRows
from svmkit.model.inputs.schema import Schema
from svmkit.risk.formulation import Formulation
from svmkit.study.baselines import BaselineModel, Estimator, fit_baseline, inspect_estimator
from svmkit.study.display import format_values
from svmkit.study.methods import StudyMethod, is_formulation
from svmkit.study.rows import StudyRows
from svmkit.study.scoring import Scorers, explain_error, join_notes

OPTIMAL, NOT_SEPARABLE, NOT_CERTIFIED = "optimal", "not separable", "not certified"
STATIONARY = "stationary"
"""The status of a model whose problem is not convex. Another model may be better."""

FAILED, TOO_LARGE = "failed", "too large"
FITTED = "fitted"
"""The status of a scikit-learn estimator, whose model has no certificate."""
NO_NOTE, _NO_WORK = Message(), SolverWork()

_RESCUE_NOTE = (
    f"The solver's own gap was above {RESCUE_GAP:g}, so it was svmkit that found the optimum."
)
_EVIDENCE_NOTES = {
    "residuals": "There is no duality bound, so the gap is the worst residual.",
    "stationarity": (
        "It is not convex, so there is no bound on its optimum. The gap is what one more convex "
        "step could gain."
    ),
    "solver's bound": "It has integers, so the bound in the gap is the solver's word.",
}
STATUSES: dict[type[SvmkitError], str] = {
    NotSeparableError: NOT_SEPARABLE,
    NotCertifiedError: NOT_CERTIFIED,
    UnsupportedProblemError: "unsupported",
    TooLargeError: TOO_LARGE,
}
_warm: set[str] = set()


@dataclass(frozen=True)
class TrialResult:
    """`model` is certified, a baseline's, or None.

    `fit_score` is on the training rows, and `scores` on others: one for each scorer, or none.
    `objective` and `gap` are the model's, or those of the best point that missed. `gap` is
    a residual if the certificate `rests_on` those.
    """

    status: str
    time: float
    model: FittedModel | BaselineModel | None = None
    fit_score: float = math.nan
    scores: tuple[float, ...] = ()
    note: Message = NO_NOTE
    objective: float = math.nan
    gap: float = math.nan
    work: SolverWork = _NO_WORK
    rests_on: str = ""
    chosen: str = ""
    """The parameters that tuning chose."""
    search_statuses: frozenset[str] = frozenset()
    """The statuses of the fits on which that choice rests."""
    search_time: float = 0.0
    """The part of `time` that went into the choice."""
    edges: str | None = None
    """Such as "largest C, smallest gamma", or "" within the grid. None unless svmkit searched."""
    n_support: int | None = None
    has_crashed: bool = False
    """Whether a scorer raised an exception of its own."""


@runtime_checkable
class Searching(Protocol):
    """A formulation that stands for the best of several, such as `Tuned`."""

    def run_trial(self, trial: "Trial", rows: StudyRows) -> TrialResult: ...


@dataclass(frozen=True)
class Trial:
    """`class_weight`, `keywords` and `probability` are those of `fit`."""

    formulation: StudyMethod
    backend: Backend
    preparation: Preparation
    scorers: Scorers
    class_weight: ClassWeight
    keywords: Keywords
    probability: bool = False

    @property
    def multiclass(self) -> SchemeName:
        return self.keywords.get("multiclass", "ovo")

    def warm_up(self) -> None:
        """Import the solver off the clock, once in each process."""
        if is_formulation(self.formulation) and self.backend.name not in _warm:
            X, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([0, 0, 1, 1])
            # A QP and a cone program, which may go to different solvers.
            for formulation in (SoftMargin(), GammaSoftMargin()):
                with suppress(Exception):
                    fit(formulation, X, y, self.backend, progress=False)
            _warm.add(self.backend.name)

    def fit_whole(self, train: StudyRows, test: StudyRows | None) -> TrialResult:
        """Fit on all the training rows."""
        self.warm_up()
        result = self.fit(train)
        if (model := result.model) is None:
            return result
        try:
            fit_score = math.nan if train.y is None else model.score(train.X, train.y, train.weight)
        # An estimator, or a user's own rule, may fit and then fail to predict.
        except Exception as error:
            return _describe_failure(error, result.time)
        result = replace(result, fit_score=fit_score)
        if train.y is not None and math.isnan(fit_score):
            note = join_notes(result.note, "R² is undefined on one training row.")
            result = replace(result, note=note)
        if test is None:
            return result
        with filter_trial_warnings():
            scores, note, _ = self.scorers(model, test)
        note = join_notes(result.note, note and Message("Test rows: ", note))
        return replace(result, scores=scores, note=note)

    def fit_fold(
        self,
        data: StudyRows,
        train: Array,
        held_out: Array,
        corrupt: Callable[[StudyRows], StudyRows] | None = None,
    ) -> TrialResult:
        """Fit on some rows, as `corrupt` changes them, and keep only the scores on others."""
        rows, scored = data.split(train, held_out)
        rows = rows if corrupt is None else corrupt(rows)
        return self.score_held_out(self.for_fold(rows).fit(rows), scored)

    def for_fold(self, train: StudyRows) -> "Trial":
        """A fold may lack a small class, whose name in `class_weight` would pass for a slip."""
        if not isinstance(self.class_weight, Mapping):
            return self
        positions = look_up(encode_labels(train.y)[0], self.class_weight)
        pairs = zip(self.class_weight.items(), positions, strict=True)
        return replace(self, class_weight=dict(item for item, place in pairs if place >= 0))

    def score_held_out(self, result: TrialResult, rows: StudyRows) -> TrialResult:
        """The result with its scores on these rows in the place of its model."""
        if result.model is None:
            return replace(result, scores=self.scorers.unscored)
        with filter_trial_warnings():
            scores, note, has_crashed = self.scorers(result.model, rows)
        # Without the first score, the reason for that is all that matters.
        note = note if math.isnan(scores[0]) else join_notes(note, result.note)
        return replace(result, model=None, scores=scores, note=note, has_crashed=has_crashed)

    def fit(self, train: StudyRows, start: FittedModel | None = None) -> TrialResult:
        """Prepare the rows, and fit on them. A failure is a result too."""
        method, began = self.formulation, time.perf_counter()
        if isinstance(method, Searching):
            run = partial(method.run_trial, self, train)
        elif is_formulation(method):
            prepared = self.preparation.learn(train.X, train.weight)
            run = partial(self._fit_formulation, method, train, prepared, start)
        else:
            prepared = self.preparation.learn(train.X, train.weight)
            run = partial(self._fit_estimator, cast(Estimator, method), train, prepared)
        try:
            return run()
        # A user's own formulation may raise anything, and the other rows are still wanted.
        except Exception as error:
            return _describe_failure(error, time.perf_counter() - began)

    def _fit_estimator(
        self, estimator: Estimator, train: StudyRows, prepared: PreparedRows
    ) -> TrialResult:
        X, imputation, scaling = prepared
        schema = Schema(train.X.shape[1], train.columns, scaling, imputation=imputation)
        model, seconds = fit_baseline(estimator, train, X, schema, self.class_weight)
        chosen, search_time, n_support = inspect_estimator(model.estimator, seconds)
        return TrialResult(
            FITTED,
            seconds,
            model,
            chosen=format_values(chosen),
            search_time=search_time,
            n_support=n_support,
        )

    def _fit_formulation(
        self,
        formulation: Formulation,
        train: StudyRows,
        prepared: PreparedRows,
        start: FittedModel | None,
    ) -> TrialResult:
        preparing = Preparing(prepared, train.side, train.columns)
        fit_prepared = partial(
            fit,
            X=prepared.X,
            y=train.y,
            backend=self.backend,
            sample_weight=train.weight,
            class_weight=self.class_weight,
            side=preparing.translate_side(formulation),
            start=start,
            **self.keywords,
        )
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ZeroWeightsWarning):
            model = RewriteChain([preparing]).fit(formulation, fit_prepared)
        # The time is that of the one fit whose objective and gap are shown.
        seconds = time.perf_counter() - began
        status, note = OPTIMAL, Message(zero_note(model))
        if self.probability:
            model, flatness = self._calibrate(formulation, model, train)
            note = join_notes(note, flatness)
        note = join_notes(note, _EVIDENCE_NOTES.get(model.certificate.rests_on, ""))
        if RESCUED in model.route:
            said = "; ".join(model.solver_work.verdicts)
            status, note = RESCUED, join_notes(note, _RESCUE_NOTE, said and f'It said "{said}".')
        if model.certificate.rests_on == "stationarity":
            status = STATIONARY
        count = None if (support := model.support) is None else count_rows(support)
        return _with_figures(TrialResult(status, seconds, model, note=note, n_support=count), model)

    def _calibrate(
        self, formulation: Formulation, model: FittedModel, train: StudyRows
    ) -> tuple[FittedModel, str]:
        given = GivenData(
            train.X, train.y, train.weight, self.class_weight, train.side, train.groups
        )
        options = Options.checked(self.backend, **(self.keywords | Keywords(audit=False)))
        with filter_trial_warnings():
            calibrator = Calibrator.checked(formulation, given, self.preparation, takes_lone=True)
            return calibrator.calibrate_quietly(model, options)


def _with_figures(result: TrialResult, model: FittedModel) -> TrialResult:
    gap, rests_on = model.certificate.gap, model.certificate.rests_on
    return replace(
        result, objective=model.objective, gap=gap, work=model.solver_work, rests_on=rests_on
    )


def _describe_failure(error: Exception, seconds: float) -> TrialResult:
    statuses = (status for kind, status in STATUSES.items() if isinstance(error, kind))
    note = explain_error(error).without_mentions()
    result = TrialResult(next(statuses, FAILED), seconds, note=note)
    if isinstance(error, NotCertifiedError) and error.model is not None:
        return _with_figures(result, error.model)
    return replace(result, work=error.solver_work) if isinstance(error, NoModelError) else result


@contextmanager
def filter_trial_warnings() -> Iterator[None]:
    """The filters that let w = 0 and an undefined score become a row's note."""
    from sklearn.exceptions import UndefinedMetricWarning

    with warnings.catch_warnings(action="ignore", category=ZeroWeightsWarning):
        # A small class is named once, and not in every fold.
        warnings.simplefilter("ignore", SmallClassWarning)
        warnings.simplefilter("error", UndefinedMetricWarning)
        yield
