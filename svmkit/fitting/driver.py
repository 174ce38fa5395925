"""Read and rewrite the caller's data once, and fit one formulation on it, or a series of them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeGuard, cast

from svmkit.base.errors import DataError, ZeroWeightsWarning
from svmkit.base.memory import reporting_exhausted_memory
from svmkit.base.parallel.blas import single_blas_thread
from svmkit.data.dataset import Dataset
from svmkit.fitting.advice.refusal import stopping_at
from svmkit.fitting.advice.zero_weights import zero_note
from svmkit.fitting.binary import fit_binary, plan_binary
from svmkit.fitting.many.multiclass import fit_multiclass, plan_multiclass
from svmkit.fitting.options import Options
from svmkit.fitting.planner.plan import Plan, describe_help
from svmkit.fitting.rewrites.base import Inputs
from svmkit.fitting.rewrites.chain import RewriteChain
from svmkit.fitting.starts import start_for
from svmkit.fitting.workspace import Workspace
from svmkit.model.multiclass import FittedModel
from svmkit.risk.formulation import (
    Formulation,
    adapt_to_labels,
    is_joint,
    seeks_stationary,
    task_of,
)

FitStep = Callable[[Formulation], FittedModel]
"""An ordinary certified fit that starts from the one before. Its model takes the caller's rows."""


class Series(Protocol):
    """A path, or a `Formulation` that is solved by a series of fits on the same data.

    `tests/fitting/test_series.py` has an example.
    """

    def list_steps(self) -> Sequence[Formulation]:
        """The steps that are known beforehand. The rewrites that suit these must suit any other."""

    def fit_steps(self, fit: FitStep) -> Sequence[FittedModel]:
        """The models to hand out. `fit` returns the last."""


@dataclass(frozen=True)
class InTurn:
    """Formulations of one kind, each of whose models is wanted."""

    formulations: Sequence[Formulation]

    def list_steps(self) -> Sequence[Formulation]:
        return self.formulations

    def fit_steps(self, fit: FitStep) -> Sequence[FittedModel]:
        return [fit(formulation) for formulation in self.formulations]


def fit_series(
    stated: Formulation | Series, inputs: Inputs, options: Options
) -> Sequence[FittedModel]:
    """The models that `stated` hands out. A plain formulation is a series of one fit."""
    series = _as_series(stated)
    steps = series.list_steps()
    with closing(options.progress), _within_limits():
        with stopping_at(options.deadline, "preparing the rows"):
            chain, inputs = RewriteChain.apply(steps, inputs)
        start, workspace = inputs.start, _take_whole(steps[0], inputs.dataset)

        def fit_translated(formulation: Formulation) -> FittedModel:
            nonlocal start
            # Where a start decides the answer, the fit before must not.
            start = inputs.start if seeks_stationary(formulation) else start
            if workspace is None:
                start = fit_multiclass(formulation, inputs.dataset, options, start)
            else:
                start = fit_binary(formulation, workspace, options, start_for(start))
            return start

        def fit_step(step: Formulation) -> FittedModel:
            if (task_of(step), is_joint(step)) != (task_of(steps[0]), is_joint(steps[0])):
                raise DataError(f"{step!r} reads y otherwise than the first step, {steps[0]!r}.")
            return chain.fit(adapt_to_labels(step, inputs.given.y), fit_translated)

        models = series.fit_steps(fit_step)
    for model in models:
        if note := zero_note(model, named=True):
            warnings.warn(note, ZeroWeightsWarning, stacklevel=3)
    return models


def plan_series(stated: Formulation | Series, inputs: Inputs, options: Options) -> Plan:
    """The plan of the first fit of `fit_series`."""
    steps = _as_series(stated).list_steps()
    with _within_limits():
        chain, inputs = RewriteChain.apply(steps, inputs)
        formulation = chain.translate(adapt_to_labels(steps[0], inputs.given.y))
        if (workspace := _take_whole(formulation, inputs.dataset)) is None:
            return plan_multiclass(formulation, inputs.dataset, options, inputs.start)
        part = plan_binary(formulation, workspace, options, start_for(inputs.start))
        return Plan(formulation, options.backend, (part,), closing=describe_help(options))


def is_series(stated: object) -> TypeGuard[Series]:
    return hasattr(stated, "list_steps") and hasattr(stated, "fit_steps")


def _as_series(stated: Formulation | Series) -> Series:
    return stated if is_series(stated) else InTurn([cast(Formulation, stated)])


def _take_whole(formulation: Formulation, dataset: Dataset) -> Workspace | None:
    """The workspace of all rows, or None if the classes must be split into binary problems."""
    if is_joint(formulation):
        return Workspace(dataset.joint())
    return Workspace(dataset.whole()) if len(dataset.totals) <= 2 else None


@contextmanager
def _within_limits() -> Iterator[None]:
    """Those on threads and on memory."""
    with single_blas_thread(), reporting_exhausted_memory("The fit"):
        yield
