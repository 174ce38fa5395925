"""`compare`: every formulation on every backend, in one table."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import product
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd

from svmkit.backends.base import Backend
from svmkit.backends.registry import builtin_names, get_backend
from svmkit.base.errors import DataError, Message
from svmkit.base.jobs import run_jobs
from svmkit.base.types import ClassWeight, Features, Targets
from svmkit.data.dask.collections import count_rows, is_distributed
from svmkit.data.dataset import local_dataset
from svmkit.data.side import SideLike
from svmkit.data.targets import Task
from svmkit.fitting.calibration import Calibrator
from svmkit.fitting.objects import reads_objects
from svmkit.fitting.options import Keywords, Options, Reduce, Scheme
from svmkit.fitting.turns import GivenData
from svmkit.formulations import standard_formulations
from svmkit.kernels import Precomputed
from svmkit.model.inputs.preparation import Preparation
from svmkit.risk.formulation import Formulation, adapt_to_labels, check_formulation, task_of
from svmkit.study.names import name_formulation, parse_formulation
from svmkit.study.results import Comparison, measure_angle
from svmkit.study.rows import Folds, StudyRows, check_test_rows, check_training_rows, make_folds
from svmkit.study.scoring import Scorer, Scoring
from svmkit.study.trials import Trial, TrialResult, extend_note, filter_trial_warnings

T = TypeVar("T")
Choices: TypeAlias = T | str | Iterable[T | str] | Mapping[str, T | str]
Row = dict[str, str | float | None]


def compare(
    X: Features,
    y: Targets | None = None,
    formulations: Choices[Formulation] | None = None,
    backends: Choices[Backend] | None = None,
    *,
    scale: str | None = None,
    unscaled: Sequence[int] = (),
    impute: str | None = None,
    probability: bool = False,
    cv: Folds | None = None,
    scoring: Scoring = None,
    test: tuple[Features, Targets] | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
    tol: float = 1e-6,
    time_limit: float | None = None,
    sample_weight: Targets | None = None,
    class_weight: ClassWeight = None,
    side: SideLike = None,
    reduce: Reduce = "auto",
    multiclass: Scheme = "ovo",
    progress: bool | None = None,
    refine: bool = True,
    raw: bool = False,
) -> Comparison:
    """Fit every formulation with every backend. A fit that fails is a row of the result.

    Args:
        X, y: As for `fit`.
        formulations: Objects, or texts such as "soft-margin:C=2"; a dict gives them names. By
            default the five standard ones.
        backends: Names or objects; a dict gives them names. By default the five built-in ones.
        scale: "standard", "range" or "maxabs", fitted on the training rows of each fit.
        unscaled: The positions of columns that `scale` leaves as they are, such as one-hot ones.
        impute: "median" or "mean", to fill each NaN from the training rows of each fit.
        probability: As for `fit`. A scorer such as "neg_log_loss" turns it on by itself.
        cv: A number of shuffled, stratified folds, a scikit-learn splitter, or pairs of row
            numbers. Every row of the result uses the same folds.
        scoring: For `cv` and `test`, a scikit-learn scorer or its name; by default accuracy or R².
        test: A pair (X, y) on which to score each model.
        n_jobs: How many fits joblib runs at once.
        seed: Of the shuffle, where `cv` is a number.
        progress: Whether to show a progress bar; by default, on a terminal.
        raw: One call of each solver, on the problem as stated, with its own defaults.
        side: As for `fit`. Each fold gets its own rows of it.
        tol, time_limit, sample_weight, class_weight, reduce, multiclass, refine: As for `fit`.

    Raises:
        DataError: For data or an argument that no fit could use.
    """
    if formulations is None:
        formulations = standard_formulations()
    if backends is None:
        backends = builtin_names()
    forms = _name_choices("formulations", formulations, _as_formulation, name_formulation)
    forms = {name: adapt_to_labels(formulation, y) for name, formulation in forms.items()}
    solvers = _name_choices("backends", backends, get_backend, _name_backend)
    keywords = Keywords(
        tol=tol,
        time_limit=time_limit,
        reduce=reduce,
        multiclass=multiclass,
        progress=False,
        audit=True,
        refine=refine,
        raw=raw,
    )
    # A fault in an argument is the caller's to see at once, not in every row.
    Options.checked("auto", **(keywords | Keywords(n_jobs=n_jobs)))
    task, is_gram = _find_common_task(forms.values())
    first, scorer = next(iter(forms.values())), Scorer(scoring)
    preparation = Preparation(scale, impute, unscaled)
    if is_distributed(X) and not (scale is None and cv is None):
        raise DataError("scale and cv need the rows in memory. Call .compute() on X, or use test=.")
    preparation.check(first, X)
    if is_distributed(X):
        train = StudyRows(X, y, sample_weight)
        held_out = StudyRows(*test) if test else None
    else:
        are_objects = reads_objects(forms.values(), X)
        if are_objects and not preparation.is_empty:
            raise DataError("X holds objects, which have no features to scale or to impute.")
        train = check_training_rows(
            task, X, y, sample_weight, is_gram, side, are_objects=are_objects, has_gaps=bool(impute)
        )
        # Only the classes and their weights are left to check.
        n = train.X.shape[0]
        local_dataset(task, train.X, train.y, train.weight, class_weight, n_objects=n)
        held_out = None if test is None else check_test_rows(task, test, train)
    if train.y is None and cv is not None:
        raise DataError("cv needs y to score against: 1 for inliers and -1 for outliers.")
    if scoring is not None and cv is None and test is None:
        raise DataError("scoring applies to held-out rows, so it needs cv or test.")
    splits = [] if cv is None else make_folds(cv, task, train, seed)
    if probability := probability or (scorer.needs_probabilities and task == "classification"):
        Calibrator.checked(first, GivenData(train.X, train.y, train.weight, class_weight))

    trials = {
        (f, b): Trial(
            forms[f], solvers[b], preparation, scorer, class_weight, keywords, probability
        )
        for f, b in product(forms, solvers)
    }
    jobs = [partial(trial.fit_whole, train, held_out) for trial in trials.values()]
    results = dict(zip(trials, _run(jobs, n_jobs, progress, "Fitting"), strict=True))
    models = {key: result.model for key, result in results.items() if result.model is not None}
    jobs = [partial(trials[key].fit_fold, train, *split) for key in models for split in splits]
    fold_results = iter(_run(jobs, n_jobs, progress, "Cross-validating"))

    fit_score = "r2" if task == "regression" else "accuracy"
    first_model = next(iter(models.values()), None)
    rows, notes = [], []
    for key, result in results.items():
        row, note = _make_row(key, result, fit_score), result.note
        row["angle"] = measure_angle(result.model, first_model)
        if splits:
            own = [next(fold_results) for _ in splits] if key in models else []
            # A fold without a score leaves no mean: one over the others would not be comparable.
            scores = [fold.score for fold in own] or [math.nan]
            row |= {"cv_mean": float(np.mean(scores)), "cv_std": float(np.std(scores))}
            note = _note_unscored_fold(note, own)
        if held_out is not None:
            row["test_score"] = result.score
        rows.append(row | {"note": str(note)})
        notes.append(note)
    frame = pd.DataFrame(rows).astype({"n_support": "Int64", "iterations": "Int64"})
    score_name = "score" if callable(scoring) else scoring or fit_score
    return Comparison(frame, models, score_name, tol, tuple(notes), raw)


def _as_formulation(item: Formulation | str) -> Formulation:
    formulation = parse_formulation(item) if isinstance(item, str) else item
    check_formulation(formulation)
    return formulation


def _name_backend(backend: Backend) -> str:
    return repr(backend) if backend.settings else backend.name


def _name_choices(
    what: str, items: Choices[T], convert: Callable[[T | str], T], name: Callable[[T], str]
) -> dict[str, T]:
    named: dict[str, T] = {}
    if isinstance(items, Mapping):
        named = {str(key): convert(item) for key, item in items.items()}
    else:
        if isinstance(items, str) or not isinstance(items, Iterable):
            items = [items]
        for item in map(convert, items):
            key = name(item)
            named[f"{key} #{len(named) + 1}" if key in named else key] = item
    if not named:
        raise DataError(f"{what} is empty; leave it out to compare the standard five.")
    return named


def _find_common_task(formulations: Iterable[Formulation]) -> tuple[Task, bool]:
    """The task, and whether X is a precomputed kernel matrix."""
    kinds = {(task_of(f), getattr(f, "kernel", None) == Precomputed()) for f in formulations}
    if len(kinds) > 1:
        raise DataError(
            "These formulations cannot share their data: classification, regression, one-class "
            "and precomputed kernels each need a comparison of their own."
        )
    return kinds.pop()


def _run(
    jobs: Sequence[Callable[[], TrialResult]], n_jobs: int | None, progress: bool | None, title: str
) -> list[TrialResult]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    shown = bool(jobs) and (console.is_terminal if progress is None else progress)
    bar = Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    task = bar.add_task(title, total=len(jobs))

    # Jobs are counted as they are handed out, since not every joblib backend yields its results.
    def hand_out() -> Iterator[Callable[[], TrialResult]]:
        for job in jobs:
            yield job
            bar.advance(task)

    # Warning filters are shared by threads, so these must outlast those of the jobs.
    with filter_trial_warnings(), bar if shown else nullcontext():
        return list(run_jobs(hand_out(), n_jobs))


def _make_row(key: tuple[str, str], result: TrialResult, fit_score: str) -> Row:
    model, work = result.model, result.work
    margin, support = (model.margin, model.support) if model else (None, None)
    return {
        "formulation": key[0],
        "backend": key[1],
        "status": result.status,
        "objective": result.objective,
        "gap": result.gap,
        "margin": math.nan if margin is None else margin,
        "n_support": None if support is None else count_rows(support),
        fit_score: result.fit_score,
        "time": result.time,
        "route": ",".join(model.route) if model else "",
        "solver_gap": math.nan if work.gap is None else work.gap,
        "iterations": work.iterations,
        "solver_time": work.time if work.verdicts else math.nan,
        "solver_status": "; ".join(work.verdicts),
        "rests_on": result.rests_on,
    }


def _note_unscored_fold(note: Message, folds: list[TrialResult]) -> Message:
    for number, fold in enumerate(folds, 1):
        if math.isnan(fold.score):
            return extend_note(note, f"Fold {number}: ", fold.note)
    return note
