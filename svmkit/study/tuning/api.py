"""`tune`: cross-validate a grid, and fit the best cell on all rows."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from svmkit.backends.base import Backend
from svmkit.base.types import ClassWeight, Features, Targets
from svmkit.data.given.side import SideLike
from svmkit.fitting.api import fit
from svmkit.fitting.calibration.folds import Calibrator
from svmkit.fitting.options import GivenData, Keywords, Options, Reduce, SchemeName
from svmkit.fitting.rewrites.preparing import read_preparation
from svmkit.model.inputs.layout import Layout
from svmkit.risk.formulation import Formulation, adapt_to_labels, task_of
from svmkit.study.methods import read_study_rows
from svmkit.study.rows import Folds, make_folds
from svmkit.study.scoring import Scorers, Scoring, name_columns
from svmkit.study.trials import Trial
from svmkit.study.tuning.choice import GridEdgeWarning, describe_edges
from svmkit.study.tuning.grid import GridLike, as_grid
from svmkit.study.tuning.result import Tuning
from svmkit.study.tuning.search import Search, make_cells, run_search
from svmkit.study.tuning.tuned import as_tunable


def tune(
    formulation: Formulation | str,
    X: Features,
    y: Targets | None = None,
    grid: GridLike | None = None,
    *,
    cv: Folds = 5,
    scoring: Scoring = None,
    groups: Targets | None = None,
    seed: int = 0,
    scale: str | None = None,
    unscaled: Sequence[int] = (),
    impute: str | None = None,
    layout: Layout | None = None,
    backend: str | Backend = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    sample_weight: Targets | None = None,
    class_weight: ClassWeight = None,
    side: SideLike = None,
    probability: bool = False,
    reduce: Reduce = "auto",
    multiclass: SchemeName = "ovo",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Tuning:
    """Cross-validate each combination of parameters in a grid, and fit the best on all rows.

    A combination is called a cell. One that fails on any fold has no score, and cannot be chosen.

    Args:
        formulation: A formulation, or a text such as "soft-margin:kernel=rbf".
        X: As in `fit`.
        y: As in `fit`. A one-class model is scored against y: 1 for inliers, -1 for outliers.
        grid: The values of each parameter, such as {"C": [1, 10], "kernel.gamma": [0.1, 1]}, or a
            list of such dicts. None chooses one that suits the formulation and the data.
        cv: A number of shuffled, stratified folds, a scikit-learn splitter, or pairs of training
            and held-out row numbers.
        scoring: As in `compare`. Of several, the first chooses.
        groups: As in `compare`.
        seed: Of the shuffle, where `cv` is a number.
        scale: As in `compare`.
        unscaled: As in `fit`.
        impute: As in `compare`.
        layout: As in `fit`.
        backend: As in `fit`.
        tol: As in `fit`.
        time_limit: Seconds for each fit, or None for no limit.
        sample_weight: As in `fit`.
        class_weight: As in `fit`.
        side: As in `compare`.
        probability: Whether the final model gets probabilities, as it does if `scoring` needs them.
        reduce: As in `fit`.
        multiclass: As in `fit`.
        n_jobs: How many folds run at once, as joblib counts: -1 uses every core.
        progress: As in `compare`.

    Returns:
        The best model, with the scores of every cell. Print it for a report.

    Raises:
        DataError: For data, a grid or an argument that cannot be used.
        SvmkitError: As `fit` does, if no cell has a score or the best cannot be fitted on all rows.

    Warns:
        GridEdgeWarning: If the best cell lies on the edge of the grid.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.overlapping()
        >>> svmkit.tune(SoftMargin(), X, y, grid={"C": [0.0001, 1]}, cv=3).best
        SoftMargin(C=1)
    """
    method = adapt_to_labels(as_tunable(formulation), y)
    keywords = Keywords(
        tol=tol, time_limit=time_limit, reduce=reduce, multiclass=multiclass, n_jobs=n_jobs
    )
    solver = Options.checked(backend, **keywords).backend
    scorers = Scorers.of(scoring, task_of(method))
    preparation = read_preparation(scale, impute, unscaled, layout)
    given = GivenData(X, y, sample_weight, class_weight, side, groups)
    rows = read_study_rows([method], given, preparation)
    if probability := probability or scorers.needs_probabilities:
        Calibrator.checked(method, given, preparation)
    trial = Trial(method, solver, preparation, scorers, class_weight, keywords)
    folds = make_folds(cv, task_of(method), rows, seed)
    cells = make_cells(method, None if grid is None else as_grid(grid), trial, rows)
    search = run_search(trial, cells, rows, folds, n_jobs=n_jobs, progress=progress)
    model = fit(
        search.best.formulation,
        X,
        y,
        solver,
        sample_weight=sample_weight,
        class_weight=class_weight,
        side=side,
        groups=groups,
        probability=probability,
        scale=scale,
        unscaled=unscaled,
        impute=impute,
        layout=layout,
        **(keywords | Keywords(progress=progress)),
    )
    if search.edges:
        warnings.warn(describe_edges(search.edges), GridEdgeWarning, stacklevel=2)
    names = scorers.names
    return Tuning(model, _tabulate(search, names), names[0], search, names[1:])


def _tabulate(search: Search, names: Sequence[str]) -> pd.DataFrame:
    statuses, notes = zip(*map(search.summarise_cell, range(len(search.cells))), strict=True)
    return pd.DataFrame([cell.values for cell in search.cells]).assign(
        **dict(zip(name_columns("cv_mean", names), search.all_scores.mean(axis=1).T, strict=True)),
        **dict(zip(name_columns("cv_std", names), search.all_scores.std(axis=1).T, strict=True)),
        worst_gap=np.max([[fold.gap for fold in cell] for cell in search.results], axis=1),
        status=statuses,
        note=list(map(str, notes)),
    )
