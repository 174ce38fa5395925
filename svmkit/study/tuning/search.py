"""The cross-validation of a grid: its jobs, and what they found."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmkit.base.deadline import Deadline
from svmkit.base.errors import DataError, Message
from svmkit.base.parallel.jobs import run_jobs
from svmkit.base.progress import show_progress
from svmkit.base.types import Array
from svmkit.data.dataset import local_dataset
from svmkit.fitting.options import Keywords, Options
from svmkit.fitting.planner.sweep import choose_sweep_method, pays_to_share_distances
from svmkit.fitting.rewrites.objects import reads_objects
from svmkit.kernels.matrix.distances import Distances
from svmkit.risk.formulation import Formulation, has_parts, task_of
from svmkit.risk.program import may_have_parts
from svmkit.study.display import format_values
from svmkit.study.rows import StudyRows
from svmkit.study.trials import STATUSES, Trial, filter_trial_warnings
from svmkit.study.tuning.chains import list_chains
from svmkit.study.tuning.choice import Edge, choose_best, find_edges
from svmkit.study.tuning.defaults import make_default_grid
from svmkit.study.tuning.fold import FoldJob, FoldScore
from svmkit.study.tuning.grid import Cell, Grid, list_cells

# With this many jobs for each worker, one that is slow leaves the others little idle time.
_JOBS_PER_WORKER = 3


@dataclass(frozen=True, eq=False)
class Search:
    """`results[k][j]` is that of cell k on fold j."""

    cells: Sequence[Cell]
    results: Sequence[Sequence[FoldScore]]

    @cached_property
    def all_scores(self) -> Array:
        """By cell, fold and scorer."""
        return np.array([[fold.scores for fold in cell] for cell in self.results])

    @property
    def scores(self) -> Array:
        """Those of the first scorer, which chooses."""
        return self.all_scores[:, :, 0]

    @cached_property
    def best_index(self) -> int:
        lengths = np.array([[fold.length for fold in cell] for cell in self.results])
        return choose_best(self.cells, self.scores.mean(axis=1), lengths.mean(axis=1))

    @property
    def best(self) -> Cell:
        return self.cells[self.best_index]

    @property
    def edges(self) -> tuple[Edge, ...]:
        return find_edges(self.cells, self.best)

    def count_unscored(self) -> int:
        return int(np.isnan(self.scores).any(axis=1).sum())

    def summarise_cell(self, k: int) -> tuple[str, Message]:
        """The status and note of its first fold without a score, or else of one with a note."""
        folds = list(enumerate(self.results[k], 1))
        number, fold = min(folds, key=lambda pair: (*~np.isnan(pair[1].scores), not pair[1].note))
        return fold.status, Message(f"Fold {number}: ", fold.note) if fold.note else fold.note

    def raise_unless_scored(self) -> None:
        """A fold without a score leaves no mean: one over the others would not be comparable."""
        if self.count_unscored() == len(self.cells):
            status, note = self.summarise_cell(0)
            kind = next((kind for kind in STATUSES if STATUSES[kind] == status), DataError)
            first = format_values(self.cells[0].values)
            raise kind(Message(f"No cell of the grid has a score. The first is {first}. ", note))


def make_cells(
    formulation: Formulation, grid: Grid | None, trial: Trial, rows: StudyRows
) -> list[Cell]:
    """Without a grid, those of the default one for the rows as the fits will see them."""
    if grid is None:
        X = trial.preparation.learn(rows.X, rows.weight).X
        count = rows.X.shape[0] if reads_objects([formulation], X) else None
        given = X, rows.y, rows.weight, trial.class_weight
        dataset = local_dataset(task_of(formulation), *given, n_objects=count)
        grid = make_default_grid(
            formulation, dataset, are_objects=count is not None, multiclass=trial.multiclass
        )
    return list_cells(formulation, grid)


def run_search(
    trial: Trial,
    cells: Sequence[Cell],
    rows: StudyRows,
    folds: Sequence[tuple[Array, Array]],
    *,
    n_jobs: int | None = 1,
    progress: bool | None = False,
    deadline: Deadline | None = None,
) -> Search:
    """Score each cell on each fold as `trial` would. A `deadline` is for all of them together."""
    from joblib import effective_n_jobs

    if len({task_of(cell.formulation) for cell in cells}) > 1:
        raise DataError("The cells of this grid mix classification and regression.")
    keywords = trial.keywords | Keywords(progress=False, audit=False, n_jobs=1)
    needs_probabilities = trial.scorers.needs_probabilities
    trial.scorers.check_side(rows)
    trial = replace(trial, keywords=keywords, probability=needs_probabilities)
    may_sweep, distances = _plan_sharing(trial, cells, rows)
    chains, workers = list_chains(cells), effective_n_jobs(n_jobs)
    wanted = 1 if workers == 1 else math.ceil(_JOBS_PER_WORKER * workers / len(folds))
    per_fold, deadline = min(wanted, len(chains)), deadline or Deadline()
    jobs, places = [], []
    for j, (train, held_out) in enumerate(folds):
        for share in (chains[first::per_fold] for first in range(per_fold)):
            own = [[cells[k].formulation for k in chain] for chain in share]
            jobs.append(FoldJob(trial, rows, train, held_out, own, deadline, may_sweep, distances))
            places.append([(k, j) for chain in share for k in chain])
    found: dict[tuple[int, int], FoldScore] = {}
    with show_progress("Tuning", len(cells) * len(folds), progress) as advance:
        for number, scores in _score_folds(jobs, workers, advance):
            found.update(zip(places[number], scores, strict=True))
    search = Search(cells, [[found[k, j] for j in range(len(folds))] for k in range(len(cells))])
    search.raise_unless_scored()
    return search


def _plan_sharing(
    trial: Trial, cells: Sequence[Cell], rows: StudyRows
) -> tuple[bool, Distances | None]:
    """Whether to sweep, and the distances between all rows if the folds are to share them."""
    options = Options.checked(trial.backend, **trial.keywords)
    formulations = [cell.formulation for cell in cells]
    if (
        not trial.scorers.reads_only_decisions
        or rows.is_gram
        or reads_objects(formulations, rows.X)
    ):
        return False, None
    if choose_sweep_method(options) is None:
        return False, None
    swept = (each for each in formulations if has_parts(each) or may_have_parts(each))
    kernels = [getattr(each, "kernel", None) for each in swept]
    # Imputing and scaling give each fold its own distances.
    if trial.preparation.is_empty and pays_to_share_distances(kernels, rows.X, options):
        return True, Distances.between(rows.X, rows.X)
    return True, None


def _score_folds(
    jobs: list[FoldJob], workers: int, advance: Callable[[int], None]
) -> Iterator[tuple[int, list[FoldScore]]]:
    if workers == 1:
        # In this process, a job can report each cell as it goes.
        yield from enumerate(job(advance) for job in jobs)
        return
    # Warning filters are shared by threads, so these must outlast those of the jobs.
    with filter_trial_warnings():
        for number, scores in run_jobs(jobs, workers):
            advance(len(scores))
            yield number, scores
