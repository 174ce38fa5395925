"""`compare`: every formulation on every backend, in one table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from svmkit.backends.base import Backend
from svmkit.backends.registry import builtin_names, get_backend
from svmkit.base.errors import DataError, Message
from svmkit.base.parallel.jobs import run_jobs
from svmkit.base.progress import show_progress
from svmkit.base.types import ClassWeight, Features, Targets
from svmkit.data.dask.collections import is_distributed
from svmkit.data.given.side import SideLike
from svmkit.fitting.calibration.folds import Calibrator
from svmkit.fitting.options import GivenData, Keywords, Options, Reduce, SchemeName
from svmkit.formulations import standard_formulations
from svmkit.model import FittedModel
from svmkit.model.inputs.preparation import Preparation
from svmkit.study.baselines import BASELINE_BACKEND, BaselineModel
from svmkit.study.methods import (
    Choices,
    StudyMethod,
    adapt_method,
    find_common_task,
    is_formulation,
    name_choices,
    name_methods,
    read_study_rows,
)
from svmkit.study.results import Comparison, measure_angle
from svmkit.study.rows import Folds, StudyRows, TestData, check_test_rows, make_folds
from svmkit.study.scoring import Scorers, Scoring, join_notes, name_columns
from svmkit.study.trials import Trial, TrialResult, filter_trial_warnings

Row = dict[str, str | float | None]


def compare(
    X: Features,
    y: Targets | None = None,
    formulations: Choices[StudyMethod] | None = None,
    backends: Choices[Backend] | None = None,
    *,
    scale: str | None = None,
    unscaled: Sequence[int] = (),
    impute: str | None = None,
    probability: bool = False,
    cv: Folds | None = None,
    groups: Targets | None = None,
    scoring: Scoring = None,
    test: TestData | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
    tol: float = 1e-6,
    time_limit: float | None = None,
    sample_weight: Targets | None = None,
    class_weight: ClassWeight = None,
    side: SideLike = None,
    reduce: Reduce = "auto",
    multiclass: SchemeName = "ovo",
    progress: bool | None = None,
    refine: bool = True,
    raw: bool = False,
) -> Comparison:
    """Fit every formulation with every backend, and set the results side by side.

    A fit that fails is a row of the result, and the others go on.

    Args:
        X: As in `fit`.
        y: As in `fit`.
        formulations: A list of formulations or of texts such as "soft-margin:C=2"; a dict gives
            them names. None means `standard_formulations()`. A `Tuned` one is tuned within each
            fit. A scikit-learn estimator gets one row, as a baseline.
        backends: A list of backends or their names; a dict gives them names. None means the five of
            `builtin_names()`.
        scale: As in `fit`, but learnt anew from the training rows of each fold.
        unscaled: As in `fit`.
        impute: As in `fit`, but learnt anew from the training rows of each fold.
        probability: As in `fit`. A scorer such as "neg_log_loss" turns it on by itself.
        cv: The folds of a cross-validation, which every row of the result shares: a number of
            shuffled, stratified folds, a scikit-learn splitter, or pairs of training and held-out
            row numbers. With None there is no cross-validation.
        groups: A label for each row, of shape (n,). Rows with one label are never on both sides of
            a fold, in tuning and calibration too.
        scoring: For `cv` and `test`, a scikit-learn scorer or its name, or a function of (model, X,
            y) whose further arguments name side data. None means accuracy, or R² for regression. A
            list gives several scores from the same fits, and a dict names them. The first chooses
            among a `Tuned` formulation's cells.
        test: A pair (X, y) on which to score each model, or (X, y, side) if a scorer needs that.
        n_jobs: How many fits run at once, as joblib counts: -1 uses every core.
        seed: Of the shuffle, where `cv` is a number, and of each estimator that has no seed.
        tol: As in `fit`.
        time_limit: Seconds for each fit, or None for no limit.
        sample_weight: As in `fit`.
        class_weight: As in `fit`.
        side: As in `fit`. Each fold gets its own rows of it.
        reduce: As in `fit`.
        multiclass: As in `fit`.
        progress: Whether to show a progress bar. None shows it on a terminal.
        refine: As in `fit`.
        raw: As in `fit`.

    Returns:
        The table with the fitted models. Print it for a report.

    Raises:
        DataError: For data or an argument that no fit could use.

    Examples:
        >>> import svmkit
        >>> X, y = svmkit.datasets.overlapping()
        >>> result = svmkit.compare(X, y, ["hard-margin", "soft-margin"], ["clarabel", "cvxopt"])
        >>> result.frame["status"].tolist()
        ['not separable', 'not separable', 'optimal', 'optimal']
    """
    if formulations is None:
        formulations = standard_formulations()
    if backends is None:
        backends = builtin_names()
    named = name_methods("formulations", formulations, seed)
    methods = {name: adapt_method(method, y) for name, method in named.items()}
    solvers = name_choices("backends", backends, get_backend, _name_backend)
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
    task = find_common_task(methods.values())[0]
    scorers = Scorers.of(scoring, task)
    forms = [method for method in methods.values() if is_formulation(method)]
    preparation = Preparation(scale, impute, unscaled)
    if is_distributed(X) and not (scale is None and cv is None):
        raise DataError("scale and cv need the rows in memory. Call .compute() on X, or use test=.")
    given = GivenData(X, y, sample_weight, class_weight, side, groups)
    if is_distributed(X):
        preparation.check(None, X)
        train = StudyRows(X, y, sample_weight)
        held_out = StudyRows(*test[:2]) if test else None
    else:
        train = read_study_rows(methods.values(), given, preparation)
        held_out = None if test is None else check_test_rows(task, test, train)
    if scoring is not None and cv is None and test is None:
        raise DataError("scoring applies to held-out rows, so it needs cv or test.")
    if cv is not None:
        scorers.check_side(train)
    if held_out is not None:
        scorers.check_side(held_out, is_test=True)
    splits = [] if cv is None else make_folds(cv, task, train, seed)
    probability = probability or (scorers.needs_probabilities and task == "classification")
    if probability and forms:
        Calibrator.checked(forms[0], given)

    no_solver = {BASELINE_BACKEND: get_backend("auto")}
    trials = {
        (name, backend): Trial(
            method, solver, preparation, scorers, class_weight, keywords, probability
        )
        for name, method in methods.items()
        for backend, solver in (solvers if is_formulation(method) else no_solver).items()
    }
    jobs = [partial(trial.fit_whole, train, held_out) for trial in trials.values()]
    results = dict(zip(trials, _run(jobs, n_jobs, progress, "Fitting"), strict=True))
    models = {key: result.model for key, result in results.items() if result.model is not None}
    jobs = [partial(trials[key].fit_fold, train, *split) for key in models for split in splits]
    fold_results = iter(_run(jobs, n_jobs, progress, "Cross-validating"))
    optima = _find_optima(trials, results, train, n_jobs, progress) if raw or not refine else None

    fit_score = "r2" if task == "regression" else "accuracy"
    first_model = next((m for m in models.values() if not isinstance(m, BaselineModel)), None)
    rows, notes, names = [], [], scorers.names
    for key, result in results.items():
        row, note = _make_row(key, result, fit_score), result.note
        row["angle"] = measure_angle(result.model, first_model)
        if optima is not None:
            optimum = optima.get((key[0], result.chosen), math.nan)
            row["distance"] = abs(result.objective - optimum) / (abs(optimum) or 1.0)
        if splits:
            own = [next(fold_results) for _ in splits] if key in models else []
            # A fold without a score leaves no mean: one over the others would not be comparable.
            scores = np.array([fold.scores for fold in own] or [scorers.unscored])
            row |= zip(name_columns("cv_mean", names), scores.mean(axis=0).tolist(), strict=True)
            row |= zip(name_columns("cv_std", names), scores.std(axis=0).tolist(), strict=True)
            note = _note_unscored_fold(note, own)
        if held_out is not None:
            tested = result.scores or scorers.unscored
            row |= zip(name_columns("test_score", names), tested, strict=True)
        rows.append(row | {"note": str(note)})
        notes.append(note)
    frame = pd.DataFrame(rows).astype({"n_support": "Int64", "iterations": "Int64"})
    return Comparison(frame, models, names[0], tol, tuple(notes), raw, names[1:])


def _name_backend(backend: Backend) -> str:
    return repr(backend) if backend.settings else backend.name


def _run(
    jobs: Sequence[Callable[[], TrialResult]], n_jobs: int | None, progress: bool | None, title: str
) -> list[TrialResult]:
    results = {}
    # Warning filters are shared by threads, so these must outlast those of the jobs.
    with filter_trial_warnings(), show_progress(title, len(jobs), progress) as advance:
        for number, result in run_jobs(jobs, n_jobs):
            results[number] = result
            advance(1)
    return [results[number] for number in range(len(jobs))]


def _find_optima(
    trials: dict[tuple[str, str], Trial],
    results: dict[tuple[str, str], TrialResult],
    train: StudyRows,
    n_jobs: int | None,
    progress: bool | None,
) -> dict[tuple[str, str], float]:
    """The objective with the smallest certified gap, by formulation and what its tuning chose.

    Unaided, no solver may be certified, so each formulation gets one more fit, with all help.
    """
    aided = Keywords(raw=False, refine=True, audit=False)
    references = {
        key[0]: replace(
            trial, backend=get_backend("auto"), keywords=trial.keywords | aided, probability=False
        )
        for key, trial in trials.items()
        if not math.isnan(results[key].objective)
    }
    jobs = [partial(trial.fit, train) for trial in references.values()]
    fits = [
        *zip(references, _run(jobs, n_jobs, progress, "Finding the optima"), strict=True),
        *((name, result) for (name, _), result in results.items() if name in references),
    ]
    certified = [(name, result) for name, result in fits if result.model is not None]
    certified = [pair for pair in certified if pair[1].rests_on != "stationarity"]
    certified.sort(key=lambda pair: -pair[1].gap)
    return {(name, result.chosen): result.objective for name, result in certified}


def _make_row(key: tuple[str, str], result: TrialResult, fit_score: str) -> Row:
    model = result.model if isinstance(result.model, FittedModel) else None
    work = result.work
    margin = model.margin if model else None
    return {
        "formulation": key[0],
        "backend": key[1],
        "status": result.status,
        "objective": result.objective,
        "gap": result.gap,
        "margin": math.nan if margin is None else margin,
        "n_support": result.n_support,
        fit_score: result.fit_score,
        "time": result.time,
        "search_time": result.search_time,
        "route": ",".join(model.route) if model else "",
        "solver_gap": math.nan if work.gap is None else work.gap,
        "iterations": work.iterations,
        "solver_time": work.time if work.verdicts else math.nan,
        "solver_status": "; ".join(work.verdicts),
        "rests_on": result.rests_on,
    }


def _note_unscored_fold(note: Message, folds: list[TrialResult]) -> Message:
    for number, fold in enumerate(folds, 1):
        if np.isnan(fold.scores).any():
            return join_notes(note, Message(f"Fold {number}: ", fold.note))
    return note
