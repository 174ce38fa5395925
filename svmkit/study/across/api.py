"""`compare_datasets`: methods cross-validated on many data sets."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from svmkit.backends.base import Backend
from svmkit.base.atomic import FilePath
from svmkit.base.checks import check_number, check_whole_number
from svmkit.base.errors import DataError
from svmkit.base.parallel.jobs import run_jobs
from svmkit.base.progress import show_progress
from svmkit.base.types import ClassWeight
from svmkit.data.given.targets import Task
from svmkit.fitting.options import GivenData, Keywords, Options, SchemeName
from svmkit.kernels import Precomputed
from svmkit.model.inputs.preparation import Preparation
from svmkit.study.across.fingerprint import fingerprint
from svmkit.study.across.generators import seeding_generators
from svmkit.study.across.jobs import StudyJob
from svmkit.study.across.result import Study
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
from svmkit.study.scoring import Scorer, Scoring
from svmkit.study.trials import Trial, filter_trial_warnings


def compare_datasets(
    datasets: Sources,
    methods: Choices[StudyMethod],
    *,
    cv: Folds = 10,
    scoring: Scoring = None,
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
        scoring: As in `compare`.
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
        named, scorer = name_methods("methods", methods, seed), Scorer(scoring)
    keywords = Keywords(
        tol=tol, time_limit=time_limit, multiclass=multiclass, n_jobs=1, progress=False
    )
    solver = Options.checked(backend, **(keywords | Keywords(n_jobs=n_jobs))).backend
    task, is_gram = find_common_task(named.values())
    preparation, probability = Preparation(scale, impute), scorer.needs_probabilities
    trials = {
        name: Trial(method, solver, preparation, scorer, class_weight, keywords, probability)
        for name, method in named.items()
    }
    cv = list(cv) if isinstance(cv, Iterator) else cv
    purpose = _Purpose(task, Precomputed() if is_gram else None)
    jobs: list[StudyJob] = []
    for name, given in name_sources(datasets).items():
        try:
            source = read_source(given, purpose, impute)
            jobs += _list_jobs(name, source, trials, cv, seed, has_keys=store is not None)
        except DataError as error:
            error.prepend(f"In the data set {name!r}: ")
            raise
    with seeding_generators(seed):
        outcomes = _compute(jobs, None if store is None else Store(store), n_jobs, progress)
    return Study(_tabulate(jobs, outcomes), scorer.name_for(task), alpha)


class _Purpose(NamedTuple):
    """What a reader asks of a formulation, which an estimator does not show."""

    task: Task
    kernel: object


def _list_jobs(
    dataset: str, source: Source, trials: dict[str, Trial], cv: Folds, seed: int, *, has_keys: bool
) -> Iterator[StudyJob]:
    first = next(iter(trials.values()))
    methods = [trial.formulation for trial in trials.values()]
    preparation = replace(first.preparation, unscaled=source.unscaled)
    given = GivenData(
        source.X, source.y, source.sample_weight, first.class_weight, source.side, source.groups
    )
    rows = read_study_rows(methods, given, preparation)
    splits = make_folds(cv, find_common_task(methods)[0], rows, seed, f"In {dataset!r}: ")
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
        for number, split in enumerate(splits, 1):
            key = fingerprint((data_key, trial_key, split)) if has_keys else ""
            yield StudyJob(dataset, name, number, trial, rows, split, seed, key)


def _compute(
    jobs: list[StudyJob], store: Store | None, n_jobs: int | None, show: bool | None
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
                store.write(job.key, outcome, _describe(job))
            advance(1)
    return [outcomes[job] for job in jobs]


def _describe(job: StudyJob) -> dict[str, object]:
    trial = job.trial
    return {
        "dataset": job.dataset,
        "method": job.method,
        "fold": job.fold,
        "seed": int(job.seed),
        "definition": repr(trial.formulation),
        "backend": repr(trial.backend),
        "scoring": str(trial.scorer.scoring),
        "scale": trial.preparation.scale,
        "impute": trial.preparation.impute,
    }


def _tabulate(jobs: list[StudyJob], outcomes: list[Outcome]) -> pd.DataFrame:
    rows = [
        (job.dataset, job.method, job.fold, it.score, it.status, it.time, it.chosen, it.note)
        for job, it in zip(jobs, outcomes, strict=True)
    ]
    columns = ["dataset", "method", "fold", "score", "status", "time", "chosen", "note"]
    return pd.DataFrame(rows, columns=columns)
