"""`fit` and `plan`: a formulation, data and a backend give a certified model, or the way to it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, Unpack

from svmkit.backends.base import Backend
from svmkit.base.checks import check_choice
from svmkit.base.errors import ZeroWeightsWarning
from svmkit.base.memory import reporting_exhausted_memory
from svmkit.base.threads import single_blas_thread
from svmkit.base.types import ClassWeight, Features, Targets
from svmkit.data.dask.collections import is_distributed
from svmkit.data.dataset import Dataset, local_dataset
from svmkit.data.distributed import distributed_dataset
from svmkit.data.side import SideLike
from svmkit.fitting.binary import fit_binary, plan_binary
from svmkit.fitting.multiclass import fit_multiclass, plan_multiclass
from svmkit.fitting.objects import Numbering
from svmkit.fitting.options import Keywords, Options, Reduce, Scheme
from svmkit.fitting.plan import Plan, describe_help
from svmkit.fitting.starts import Start, check_start, start_for
from svmkit.fitting.workspace import Workspace
from svmkit.fitting.zero_weights import zero_note
from svmkit.model.multiclass import MulticlassModel
from svmkit.model.single import Model
from svmkit.risk.formulation import (
    Formulation,
    adapt_to_labels,
    check_formulation,
    is_joint,
    task_of,
)


class GivenData(NamedTuple):
    """The data of a fit, as the caller gave it."""

    X: Features
    y: Targets | None = None
    sample_weight: Targets | None = None
    class_weight: ClassWeight = None
    side: SideLike = None


def fit(
    formulation: Formulation,
    X: Features,
    y: Targets | None = None,
    backend: str | Backend = "auto",
    *,
    tol: float = 1e-6,
    time_limit: float | None = None,
    sample_weight: Targets | None = None,
    class_weight: ClassWeight = None,
    side: SideLike = None,
    start: Start | None = None,
    reduce: Reduce = "auto",
    multiclass: Scheme = "ovo",
    n_jobs: int | None = None,
    progress: bool | None = None,
    audit: bool = False,
    refine: bool = True,
    raw: bool = False,
) -> Any:  # The labels decide which kind of model it is, and callers should not have to cast.
    """Fit a model that is optimal to `tol`, or raise an error that says why not.

    Args:
        formulation: The problem, such as `SoftMargin(C=1)`.
        X: One row for each sample: an array, list, DataFrame, sparse matrix or Dask collection.
            With a kernel that is a function, also a list of any objects.
        y: Class labels of any sortable kind, targets for regression, or None for `OneClass`.
        backend: A name such as "osqp" or "cvxpy:scs", or a backend object with its settings.
        tol: The largest relative gap between the objective and a bound on the optimum.
        time_limit: Seconds, after which the fit stops. A named solver may finish its call first.
        sample_weight: A weight of k counts as k copies of the row, and 0 as its absence.
        class_weight: A dict from label to factor, or "balanced".
        side: Further data for each row, by name. A formulation is passed the names that it takes.
        start: A model with the same features and classes to start from. It changes only the time.
        reduce: Whether the backend sees only the rows near the margin; "auto" where that pays.
        multiclass: With more than two classes, fit each pair or each class against the rest.
        n_jobs: How many of those binary fits joblib runs at once.
        progress: Whether to show progress; by default, for long fits on a terminal.
        audit: Whether the solver's own point is always measured, for `model.solver_gap`.
        refine: Whether svmkit may improve the solver's point. If not, that point must certify.
        raw: One call of the solver, on the problem as stated, with its own defaults.

    Returns:
        A `Model`, or a `MulticlassModel` if more than two classes were split into binary fits.

    Raises:
        DataError: For an input or argument that cannot be used.
        NotSeparableError: From a hard form, with a proof.
        UnsupportedProblemError: If the backend cannot express the problem.
        NotCertifiedError: If no answer passed; it carries the best model so far.
    """
    options = Options.checked(
        backend,
        tol=tol,
        time_limit=time_limit,
        reduce=reduce,
        multiclass=multiclass,
        n_jobs=n_jobs,
        progress=progress,
        audit=audit,
        refine=refine,
        raw=raw,
    )
    given = GivenData(X, y, sample_weight, class_weight, side)
    return fit_in_turn([formulation], given, start, options)[0]


def plan(
    formulation: Formulation,
    X: Features,
    y: Targets | None = None,
    backend: str | Backend = "auto",
    *,
    sample_weight: Targets | None = None,
    class_weight: ClassWeight = None,
    side: SideLike = None,
    start: Start | None = None,
    **keywords: Unpack[Keywords],
) -> Plan:
    """What `fit` would do with these arguments, and why. Print it; nothing is solved.

    Raises:
        DataError, UnsupportedProblemError: As `fit` would before it solves.
    """
    for name in keywords:
        check_choice("keyword", name, Keywords.__annotations__)
    options = Options.checked(backend, **keywords)
    given = GivenData(X, y, sample_weight, class_weight, side)
    with _reading([formulation], given, start) as (dataset, numbering):
        formulation = numbering.translate(adapt_to_labels(formulation, y))
        start = numbering.translate_start(start)
        if (workspace := _take_whole(formulation, dataset)) is None:
            return plan_multiclass(formulation, dataset, options, start)
        part = plan_binary(formulation, workspace, options, start_for(start))
        return Plan(formulation, options.backend, (part,), closing=describe_help(options))


def fit_in_turn(
    formulations: Sequence[Formulation], given: GivenData, start: Start | None, options: Options
) -> list[Model | MulticlassModel]:
    """Fit formulations of one kind on the same data, each with the model before it as its start."""
    models: list[Model | MulticlassModel] = []
    with closing(options.progress), _reading(formulations, given, start) as (dataset, numbering):
        workspace = _take_whole(formulations[0], dataset)
        start = numbering.translate_start(start)
        for stated in formulations:
            adapted = adapt_to_labels(stated, given.y)
            formulation = numbering.translate(adapted)
            if workspace is None:
                start = fit_multiclass(formulation, dataset, options, start)
            else:
                start = fit_binary(formulation, workspace, options, start_for(start))
            if note := zero_note(start, named=True):
                warnings.warn(note, ZeroWeightsWarning, stacklevel=3)
            models.append(numbering.restore(start, adapted))
    return models


def _take_whole(formulation: Formulation, dataset: Dataset) -> Workspace | None:
    """The workspace of all rows, or None if the classes must be split into binary problems."""
    if is_joint(formulation):
        return Workspace(dataset.joint())
    return Workspace(dataset.whole()) if len(dataset.totals) <= 2 else None


@contextmanager
def _reading(
    formulations: Sequence[Formulation], given: GivenData, start: Start | None
) -> Iterator[tuple[Dataset, Numbering]]:
    """The checked data, within the limits on threads and memory that its use keeps to."""
    for formulation in formulations:
        check_formulation(formulation)
    task, (X, y, sample_weight, class_weight, side) = task_of(formulations[0]), given
    with single_blas_thread(), reporting_exhausted_memory("The fit"):
        numbering = Numbering.of(formulations, X)
        # Only formulations that need the rows in memory take side data.
        if is_distributed(X):
            dataset: Dataset = distributed_dataset(task, X, y, sample_weight, class_weight)
        else:
            count = None if numbering.objects is None else len(numbering.objects)
            dataset = local_dataset(task, X, y, sample_weight, class_weight, side, n_objects=count)
        if start is not None:
            check_start(start, formulations[0], dataset)
        yield dataset, numbering
