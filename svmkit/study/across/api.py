"""`compare_datasets`: methods cross-validated on many data sets."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from svmkit.backends.base import Backend
from svmkit.base.atomic import FilePath
from svmkit.base.checks import check_choice, check_number, check_whole_number
from svmkit.base.errors import DataError
from svmkit.base.parallel.jobs import run_jobs
from svmkit.base.progress import show_progress
from svmkit.base.types import ClassWeight
from svmkit.data.given.targets import Task
from svmkit.fitting.options import GivenData, Keywords, Options, SchemeName
from svmkit.kernels import Precomputed
from svmkit.model.inputs.preparation import Preparation
from svmkit.study.across.corruption import Corrupt, check_corrupt, corrupt_fold
from svmkit.study.across.fingerprint import fingerprint
from svmkit.study.across.generators import seeding_generators
from svmkit.study.across.jobs import StudyJob
from svmkit.study.across.notes import summarise_edges, summarise_warnings
from svmkit.study.across.result import OTHER_TABLES, Study
from svmkit.study.across.sources import Source, Sources, name_sources, read_source
from svmkit.study.across.store import Outcome, Store, list_versions
from svmkit.study.methods import (
    Choices,
    StudyMethod,
    adapt_method,
    find_common_task,
    name_methods,
    read_study_rows,
)
from svmkit.study.rows import Folds, make_folds
from svmkit.study.scoring import Scorers, Scoring, name_columns
from svmkit.study.trials import Trial, filter_trial_warnings
from svmkit.study.tuning.choice import GridEdgeWarning


def compare_datasets(
    datasets: Sources,
    methods: Choices[StudyMethod],
    *,
    cv: Folds = 10,
    scoring: Scoring = None,
    control: str | None = None,
    corrupt: Corrupt | None = None,
    scale: str | None = None,
    impute: str | None = None,
    store: FilePath | None = None,
    seed: int = 0,
    alpha: float = 0.05,
    backend: str | Backend = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    class_weight: ClassWeight = None,
    multiclass: SchemeName = "ovo",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Study:
    """Cross-validate every method on every data set, on the same folds, and test the differences.

    A fit that fails is a row of the result, and the others go on.

    Args:
        datasets: A dict from names to data sets, or a list of files. A data set is a pair (X, y), a
            file, a name in `datasets.BUNDLED`, or a dict with "X" and "y" and any of `compare`'s
            "sample_weight", "groups", "side" and "unscaled".
        methods: A list of formulations, their texts, `Tuned` ones and scikit-learn estimators; a
            dict gives them names.
        cv: A number of shuffled, stratified folds, or a scikit-learn splitter.
        scoring: As in `compare`. Of several, the first ranks the methods and is tested.
        control: The name of one method, to test against each other. None tests every pair.
        corrupt: A function of (X, y, rng) that returns a new pair (X, y), such as
            `label_noise(0.2)`. It is called once on the training rows of each fold, and every
            method is tuned and fitted on what it returns. The held-out rows stay as they are.
        scale: As in `compare`.
        impute: As in `compare`.
        store: A folder in which each fold's score is kept as soon as it is known. A later call
            computes only what is missing, or has changed in any way. None keeps nothing.
        seed: Of the shuffle, of each estimator whose `random_state` is None, and of NumPy's and
            Python's global generators in each fold.
        alpha: The p-value below which two methods count as different, in (0, 0.5].
        backend: As in `fit`.
        tol: As in `fit`.
        time_limit: As in `compare`.
        class_weight: As in `fit`.
        multiclass: As in `fit`.
        n_jobs: How many folds run at once, as joblib counts: -1 uses every core.
        progress: As in `compare`.

    Returns:
        The scores, with their ranks and tests. Print it for a report.

    Raises:
        DataError: Before any fit, for a data set or an argument that no fit could use.

    Warns:
        GridEdgeWarning: Once, with the number of searches that ended on the edge of their grid.
        UserWarning: Once for each kind of warning that the fits gave, with its count.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import HardMargin, SoftMargin
        >>> methods = {"soft": SoftMargin(), "hard": HardMargin()}
        >>> datasets = {"apart": "separable", "mixed": "overlapping"}
        >>> svmkit.compare_datasets(datasets, methods, cv=2).scores.notna().to_dict("index")
        {'apart': {'soft': True, 'hard': True}, 'mixed': {'soft': True, 'hard': False}}
    """
    check_number("alpha", alpha, high=0.5)
    check_whole_number("seed", seed, 0)
    # The copy of an estimator may take a copy of a global generator with it, as may a worker.
    with seeding_generators(seed):
        named = name_methods("methods", methods, seed)
    if control is not None:
        check_choice("control", control, named)
    keywords = Keywords(
        tol=tol, time_limit=time_limit, multiclass=multiclass, n_jobs=1, progress=False
    )
    solver = Options.checked(backend, **(keywords | Keywords(n_jobs=n_jobs))).backend
    task, is_gram = find_common_task(named.values())
    check_corrupt(corrupt, task)
    scorers = replace(Scorers.of(scoring, task), keeps_going=True)
    if taken := [name for name in scorers.names if name in OTHER_TABLES]:
        raise DataError(
            f"{taken[0]!r} names another table of a study. Give the score another name."
        )
    preparation, probability = Preparation(scale, impute), scorers.needs_probabilities
    trials = {
        name: Trial(method, solver, preparation, scorers, class_weight, keywords, probability)
        for name, method in named.items()
    }
    cv = list(cv) if isinstance(cv, Iterator) else cv
    purpose = _Purpose(task, Precomputed() if is_gram else None)
    jobs: list[StudyJob] = []
    for name, given in name_sources(datasets).items():
        try:
            source = read_source(given, purpose, impute)
            jobs += _list_jobs(name, source, trials, cv, corrupt, seed, has_keys=store is not None)
        except DataError as error:
            error.prepend(f"In the data set {name!r}: ")
            raise
    with seeding_generators(seed):
        outcomes = _compute(
            jobs, None if store is None else Store(store), corrupt, n_jobs, progress
        )
    names = scorers.names
    study = Study(_tabulate(jobs, outcomes, names), names[0], alpha, control, names[1:])
    if edges := summarise_edges(study.frame):
        warnings.warn(edges, GridEdgeWarning, stacklevel=2)
    for summary in summarise_warnings(study.frame):
        warnings.warn(summary, stacklevel=2)
    return study


class _Purpose(NamedTuple):
    """What a reader asks of a formulation, which an estimator does not show."""

    task: Task
    kernel: object


def _list_jobs(
    dataset: str,
    source: Source,
    trials: dict[str, Trial],
    cv: Folds,
    corrupt: Corrupt | None,
    seed: int,
    *,
    has_keys: bool,
) -> Iterator[StudyJob]:
    first = next(iter(trials.values()))
    methods = [trial.formulation for trial in trials.values()]
    preparation = replace(first.preparation, unscaled=source.unscaled)
    given = GivenData(
        source.X, source.y, source.sample_weight, first.class_weight, source.side, source.groups
    )
    rows = read_study_rows(methods, given, preparation)
    first.scorers.check_side(rows)
    task = find_common_task(methods)[0]
    splits = make_folds(cv, task, rows, seed, f"In {dataset!r}: ")
    folds = [
        (split, None if corrupt is None else corrupt_fold(corrupt, task, rows, split[0], seed, k))
        for k, split in enumerate(splits, 1)
    ]
    # The corrupted rows themselves are in the key, so no change to `corrupt` can go unseen.
    fold_keys = [has_keys and fingerprint(fold) for fold in folds]
    data_key = has_keys and fingerprint((list_versions()["svmkit"], rows, int(seed)))
    for name, stated in trials.items():
        method = adapt_method(stated.formulation, source.y)
        trial = replace(stated, formulation=method, preparation=preparation)
        trial_key = has_keys and fingerprint(trial)
        if has_keys and trial_key != fingerprint(trial):
            warnings.warn(
                f"The method {name!r} holds or uses an object whose state cannot be read, such as "
                "a generator. So the store cannot tell whether it changed, and will not resume it.",
                stacklevel=3,
            )
        for number, (fold, fold_key) in enumerate(zip(folds, fold_keys, strict=True), 1):
            key = fingerprint((data_key, trial_key, fold_key)) if has_keys else ""
            yield StudyJob(dataset, name, number, trial, rows, *fold, seed, key)


def _compute(
    jobs: list[StudyJob],
    store: Store | None,
    corrupt: Corrupt | None,
    n_jobs: int | None,
    show: bool | None,
) -> list[Outcome]:
    kept = {job: store.read(job.key) for job in jobs} if store else {}
    outcomes = {job: outcome for job, outcome in kept.items() if outcome is not None}
    missing = [job for job in jobs if job not in outcomes]
    # Warning filters are shared by threads, so these must outlast those of the jobs.
    with filter_trial_warnings(), show_progress("Comparing", len(jobs), show) as advance:
        advance(len(outcomes))
        for number, outcome in run_jobs(missing, n_jobs):
            outcomes[job := missing[number]] = outcome
            if store:
                store.write(job.key, outcome, _describe(job, corrupt))
            advance(1)
    return [outcomes[job] for job in jobs]


def _describe(job: StudyJob, corrupt: Corrupt | None) -> dict[str, object]:
    trial = job.trial
    return {
        "dataset": job.dataset,
        "method": job.method,
        "fold": job.fold,
        "seed": int(job.seed),
        "definition": repr(trial.formulation),
        "backend": repr(trial.backend),
        "scoring": trial.scorers.names,
        "corrupt": None if corrupt is None else repr(corrupt),
        "scale": trial.preparation.scale,
        "impute": trial.preparation.impute,
    }


def _tabulate(jobs: list[StudyJob], outcomes: list[Outcome], names: Sequence[str]) -> pd.DataFrame:
    rows = [
        {
            "dataset": job.dataset,
            "method": job.method,
            "fold": job.fold,
            **dict(zip(name_columns("score", names), outcome.scores, strict=True)),
            "status": outcome.status,
            "time": outcome.time,
            "fit_time": outcome.time - outcome.search_time,
            "search_time": outcome.search_time,
            "n_support": outcome.n_support,
            "chosen": outcome.chosen,
            "edges": outcome.edges,
            "warnings": outcome.warnings,
            "note": outcome.note,
        }
        for job, outcome in zip(jobs, outcomes, strict=True)
    ]
    return pd.DataFrame(rows).astype({"n_support": float})
