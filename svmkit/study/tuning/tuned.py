"""A formulation that chooses its own parameters, on the rows that it is fitted to."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Self

from svmkit.backends.registry import get_backend
from svmkit.base.checks import check_whole_number
from svmkit.base.deadline import Deadline
from svmkit.base.errors import DataError, UnsupportedProblemError
from svmkit.base.types import Array, Features, Targets
from svmkit.base.wording import count_noun
from svmkit.conic.problem import Problem
from svmkit.data.given.side import SideLike
from svmkit.data.given.targets import Task
from svmkit.fitting.advice.refusal import stopping_at
from svmkit.fitting.options import GivenData, Keywords, Options
from svmkit.model.inputs.preparation import Preparation
from svmkit.risk.formulation import (
    Formulation,
    adapt_to_labels,
    check_formulation,
    is_joint,
    task_of,
)
from svmkit.risk.program import list_side_names
from svmkit.study.baselines import is_estimator
from svmkit.study.display import format_values
from svmkit.study.methods import read_study_rows
from svmkit.study.names.formulations import name_formulation, parse_formulation
from svmkit.study.rows import Folds, StudyRows, make_folds
from svmkit.study.scoring import Scorers, Scoring, join_notes
from svmkit.study.trials import Trial, TrialResult, filter_trial_warnings
from svmkit.study.tuning.choice import GridEdgeWarning, describe_edges
from svmkit.study.tuning.grid import Cell, GridLike, as_grid, list_cells
from svmkit.study.tuning.search import Search, make_cells, run_search


@dataclass(frozen=True, eq=False, repr=False)
class Tuned(Formulation):
    """A formulation that chooses its own parameters, by cross-validation on its training rows.

    It stands wherever a formulation can. Within the folds of `compare`, that gives nested
    cross-validation. The fitted model is one of the chosen formulation.

    Args:
        formulation: As in `tune`.
        grid: As in `tune`.
        cv: As in `tune`.
        scoring: As in `tune`. With None, that of the call that fits it is used.
        scale: Likewise.
        impute: Likewise.
        seed: As in `tune`.

    Raises:
        DataError: If the grid does not suit the formulation, or another argument cannot be used.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> tuned = svmkit.Tuned(SoftMargin(), grid={"C": [0.0001, 1]}, cv=3)
        >>> svmkit.fit(tuned, *svmkit.datasets.overlapping()).formulation
        SoftMargin(C=1)
    """

    formulation: Formulation
    grid: GridLike | None = None
    _: KW_ONLY
    cv: Folds = 5
    scoring: Scoring = None
    scale: str | None = None
    impute: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "formulation", as_tunable(self.formulation))
        if self.grid is not None:
            object.__setattr__(self, "grid", grid := as_grid(self.grid))
            # A fault in the grid shows now, and not in every fold.
            list_cells(self.formulation, grid)
        if isinstance(self.cv, Iterator):
            object.__setattr__(self, "cv", list(self.cv))
        elif not (hasattr(self.cv, "split") or isinstance(self.cv, Sequence)):
            check_whole_number("cv", self.cv, 2)
        if isinstance(self.scoring, Iterator):
            object.__setattr__(self, "scoring", list(self.scoring))
        Scorers.of(self.scoring, self.task)
        Preparation(self.scale, self.impute)

    @property
    def task(self) -> Task:
        return task_of(self.formulation)

    @property
    def kernel(self) -> object:
        """The kernel of the formulation before it is tuned, or None."""
        return getattr(self.formulation, "kernel", None)

    @property
    def is_joint(self) -> bool:  # type: ignore[override]
        return is_joint(self.formulation)

    @property
    def side_names(self) -> Sequence[str]:
        """The names of the side data that the formulation or the scorer takes."""
        scored = Scorers.of(self.scoring, self.task).keep_first().side_names
        return tuple(dict.fromkeys([*list_side_names(self.formulation), *scored]))

    def for_labels(self, y: Targets) -> Self:
        adapted = adapt_to_labels(self.formulation, y)
        return self if adapted is self.formulation else replace(self, formulation=adapted)

    def build(
        self, X: Features, y: Targets = None, sample_weight: Targets = None, side: SideLike = None
    ) -> Problem:
        """The problem of the formulation that is chosen on these rows."""
        if self.scale or self.impute:
            raise UnsupportedProblemError("A problem holds no scaling or imputation. Call fit.")
        given = GivenData(X, y, sample_weight, side=side)
        best, _ = self.settle(given, Preparation(), Options(get_backend("auto")))
        # The side data may have been for the scorer alone.
        arguments = {
            "sample_weight": sample_weight,
            "side": side if list_side_names(best) else None,
        }
        return best.build(X, y, **{k: v for k, v in arguments.items() if v is not None})

    def settle(
        self, given: GivenData, preparation: Preparation, options: Options
    ) -> tuple[Formulation, Preparation]:
        """For `fit`: the best formulation for this data, and how its rows are to be prepared."""
        with stopping_at(options.deadline, "searching the grid, which it covers too"):
            trial, rows = self._read(given, preparation, options)
            search = self.for_labels(given.y)._search(trial, rows, options)
        if search.edges:
            warnings.warn(describe_edges(search.edges), GridEdgeWarning, stacklevel=3)
        return search.best.formulation, trial.preparation

    def outline(
        self, given: GivenData, preparation: Preparation, options: Options
    ) -> tuple[Formulation, Preparation, str]:
        """For `plan`: as `settle`, but with the middle cell, and a description of the search."""
        trial, rows = self._read(given, preparation, options)
        cells, folds = self._lay_out(trial, rows)
        middle = cells[len(cells) // 2]
        description = (
            f"First {count_noun(len(cells), 'cell')} of {', '.join(middle.values)} are "
            f"cross-validated on {count_noun(len(folds), 'fold')}, and the best is then fitted on "
            f"all rows. The steps above are those of one cell, {format_values(middle.values)}."
        )
        return middle.formulation, trial.preparation, description

    def run_trial(self, trial: Trial, rows: StudyRows) -> TrialResult:
        """For a study: search and fit. It is given only the training rows."""
        began, trial = time.perf_counter(), self._adopt(trial)
        with filter_trial_warnings():
            search = self._search(trial, rows)
        search_time, chosen = time.perf_counter() - began, format_values(search.best.values)
        result = replace(trial, formulation=search.best.formulation).fit(rows)
        notes = [result.note, f"Tuning chose {chosen}.", describe_edges(search.edges)]
        if failed := search.count_unscored():
            notes.append(f"{failed} of the grid's {len(search.cells)} cells had no score.")
        return replace(
            result,
            time=search_time + result.time,
            note=join_notes(*notes),
            chosen=chosen,
            search_statuses=frozenset(fold.status for cell in search.results for fold in cell),
            search_time=search_time,
            edges=", ".join(f"{edge.end} {edge.name}" for edge in search.edges),
        )

    def _adopt(self, trial: Trial) -> Trial:
        """The trial with this one's own settings, where it has any."""
        outer = trial.preparation
        preparation = replace(
            outer, scale=self.scale or outer.scale, impute=self.impute or outer.impute
        )
        scorers = trial.scorers if self.scoring is None else Scorers.of(self.scoring, self.task)
        return replace(trial, preparation=preparation, scorers=scorers.keep_first())

    def _read(
        self, given: GivenData, preparation: Preparation, options: Options
    ) -> tuple[Trial, StudyRows]:
        keywords = Keywords(
            tol=options.tol,
            reduce=options.reduce,
            multiclass=options.multiclass,
            refine=options.refine,
            raw=options.raw,
        )
        method, scorers = self.formulation, Scorers.of(None, self.task)
        trial = Trial(method, options.backend, preparation, scorers, given.class_weight, keywords)
        trial = self._adopt(trial)
        return trial, read_study_rows([method], given, trial.preparation)

    def _lay_out(
        self, trial: Trial, rows: StudyRows
    ) -> tuple[list[Cell], list[tuple[Array, Array]]]:
        folds = make_folds(self.cv, self.task, rows, self.seed)
        grid = None if self.grid is None else as_grid(self.grid)
        return make_cells(self.formulation, grid, trial, rows), folds

    def _search(self, trial: Trial, rows: StudyRows, options: Options | None = None) -> Search:
        cells, folds = self._lay_out(trial, rows)
        n_jobs, deadline = (options.n_jobs, options.deadline) if options else (1, Deadline())
        return run_search(trial, cells, rows, folds, n_jobs=n_jobs, deadline=deadline)

    def __repr__(self) -> str:
        parts = [name_formulation(self.formulation)]
        if self.grid is not None:
            names = (name for axes in as_grid(self.grid) for name in axes)
            parts.append(f"grid=[{', '.join(dict.fromkeys(names))}]")
        for field in fields(self):
            value = getattr(self, field.name)
            if field.kw_only and isinstance(value, str | int) and value != field.default:
                parts.append(f"{field.name}={value!r}")
        return f"Tuned({', '.join(parts)})"


def as_tunable(formulation: Formulation | str) -> Formulation:
    if isinstance(formulation, str):
        return parse_formulation(formulation)
    if is_estimator(formulation):
        raise DataError(
            f"{formulation!r:.80} is a scikit-learn estimator, and svmkit tunes formulations. Wrap "
            "it in GridSearchCV, which can itself be a method of compare and compare_datasets."
        )
    if isinstance(formulation, Tuned):
        raise DataError(f"{formulation!r} tunes itself. Pass it to fit, or pass its .formulation.")
    check_formulation(formulation)
    return formulation
