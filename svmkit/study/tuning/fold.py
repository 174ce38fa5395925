"""The scores of a grid's cells on one fold. It runs in whichever process joblib sends it to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmkit.base.deadline import Deadline
from svmkit.base.errors import Message, SvmkitError
from svmkit.base.types import Array
from svmkit.data.dataset import LocalDataset
from svmkit.fitting.many.sweep import SharedDistances, Sweep, Swept
from svmkit.fitting.options import GivenData, Keywords, Options
from svmkit.fitting.rewrites.base import Inputs
from svmkit.fitting.rewrites.chain import RewriteChain
from svmkit.fitting.rewrites.points import takes_points
from svmkit.kernels.geometry import squared_lengths
from svmkit.kernels.low_rank import draws_landmarks
from svmkit.kernels.matrix.distances import Distances
from svmkit.model import FittedModel
from svmkit.model.inputs.preparation import Preparation
from svmkit.risk.formulation import Formulation, has_parts, seeks_stationary
from svmkit.risk.program import may_have_parts
from svmkit.study.rows import StudyRows
from svmkit.study.trials import NO_NOTE, OPTIMAL, Trial, filter_trial_warnings
from svmkit.study.tuning.held_out import HeldOutModel

Chain = Sequence[Formulation]


class FoldScore(NamedTuple):
    """`length` is the model's ‖w‖, or 0 where it is unknown."""

    status: str
    scores: tuple[float, ...]
    gap: float
    length: float
    note: Message = NO_NOTE


@dataclass(frozen=True, eq=False)
class FoldJob:
    """`trial` says how to fit and score, and each formulation of `chains` takes its place in it.

    If `may_sweep`, a sweep takes the chains that suit it. `distances` is between all `rows`.
    """

    trial: Trial
    rows: StudyRows
    train: Array
    held_out: Array
    chains: Sequence[Chain]
    deadline: Deadline
    may_sweep: bool
    distances: Distances | None = None

    def __call__(self, advance: Callable[[int], None] = lambda _: None) -> list[FoldScore]:
        """The scores, chain after chain. `advance` is told of each.

        Raises `OutOfTime` at the deadline, since that leaves no time for the final fit either.
        """
        self.deadline.check()
        with self.deadline.enforced(), filter_trial_warnings():
            fold, scores = _PreparedFold(self), []
            for chain, swept in zip(self.chains, fold.sweep(), strict=True):
                for score in fold.score_chain(chain, swept):
                    self.deadline.check()
                    scores.append(score)
                    advance(1)
        return scores


class _PreparedFold:
    """The fold's rows, imputed and scaled once for all cells as its training rows suggest."""

    _dataset: LocalDataset
    """The training rows as the sweep has them, once it runs."""

    def __init__(self, job: FoldJob) -> None:
        train, held_out = job.rows.split(job.train, job.held_out)
        self.job, self.train, self.held_out = job, train, held_out
        self.trial = job.trial.for_fold(train)
        # Probabilities come from further folds, each of which learns its own preparation.
        # Points belong to a cell, whose own fit prepares them.
        if job.trial.probability or takes_points(job.chains[0][0]):
            return
        prepared, X = job.trial.preparation.learn(train.X, train.weight), held_out.X
        for step in (prepared.imputation, prepared.scaling):
            X = X if step is None else step(X)
        self.trial = replace(self.trial, preparation=Preparation())
        self.train, self.held_out = replace(train, X=prepared.X), replace(held_out, X=X)

    @property
    def _time_limit(self) -> float | None:
        return self.job.deadline.remaining or self.trial.keywords.get("time_limit")

    def sweep(self) -> Iterator[list[Swept | None]]:
        """For each chain and cell, the sweep's result, or None if it has to be fitted."""
        job = self.job
        results = self._run_sweep(list(filter(self._may_sweep, job.chains)))
        for chain in job.chains:
            found = next(results, None) if self._may_sweep(chain) else None
            yield found or [None] * len(chain)

    def _may_sweep(self, chain: Chain) -> bool:
        # A sweep works on the kernel matrix, which a low-rank kernel is there to avoid.
        kernel = getattr(chain[0], "kernel", None)
        if not self.job.may_sweep or draws_landmarks(kernel):
            return False
        is_readable = all(map(may_have_parts, chain)) and not takes_points(chain[0])
        return is_readable or all(map(has_parts, chain))

    def _run_sweep(self, chains: list[Chain]) -> Iterator[list[Swept | None]]:
        job, options = self.job, Options.checked(self.trial.backend, **self.trial.keywords)
        # What stops a sweep, such as a fold with one class, is left for each fit to report.
        with suppress(SvmkitError):
            rows, cells = self.train, [each for chain in chains for each in chain]
            given = GivenData(rows.X, rows.y, rows.weight, self.trial.class_weight, rows.side)
            rewrites, inputs = RewriteChain.apply(cells, Inputs(given, held_out=self.held_out.X))
            assert isinstance(inputs.dataset, LocalDataset)
            self._dataset, shared = inputs.dataset, None
            if job.distances and rewrites.keeps_distances:
                shared = SharedDistances(job.distances, job.train, job.held_out)
            sweep = Sweep(self._dataset, inputs.held_out, options, self._make_deadline, shared)
            translated = [list(map(rewrites.translate, chain)) for chain in chains]
            yield from sweep.run(translated)

    def _make_deadline(self) -> Deadline:
        overall = self.job.deadline
        return overall if overall.time_limit else Deadline(self._time_limit)

    def score_chain(self, chain: Chain, swept: list[Swept | None]) -> Iterator[FoldScore]:
        start: FittedModel | None = None
        for formulation, found in zip(chain, swept, strict=True):
            if found is not None:
                yield self._score_swept(found)
                continue
            keywords = self.trial.keywords | Keywords(time_limit=self._time_limit)
            trial = replace(self.trial, formulation=formulation, keywords=keywords)
            result = trial.fit(self.train, None if seeks_stationary(formulation) else start)
            length = 0.0
            if isinstance(result.model, FittedModel):
                start, length = result.model.without_scaling(), _measure_length(result.model)
            result = trial.score_held_out(result, self.held_out)
            yield FoldScore(result.status, result.scores, result.gap, length, result.note)

    def _score_swept(self, found: Swept) -> FoldScore:
        dataset, scheme = self._dataset, self.trial.multiclass
        model = HeldOutModel.of(dataset.task, dataset.classes, found.values, scheme)
        scores, note, _ = self.trial.scorers(model, self.held_out)
        return FoldScore(OPTIMAL, scores, found.gap, found.length, note)


def _measure_length(model: FittedModel) -> float:
    if hasattr(model, "sparse_w"):
        return float(np.sqrt(squared_lengths(model.sparse_w).max()))
    return 1 / abs(model.margin) if model.margin else 0.0
