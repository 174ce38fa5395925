"""`fit` and `plan`: a formulation, data and a backend give a certified model, or the way to it."""

from dataclasses import replace
from typing import Any, Unpack

from svmkit.backends.base import Backend
from svmkit.base.checks import check_choice
from svmkit.base.types import ClassWeight, Features, Targets
from svmkit.data.side import SideLike
from svmkit.fitting.binary import plan_binary
from svmkit.fitting.calibration import FOLDS, Calibrator
from svmkit.fitting.multiclass import plan_multiclass
from svmkit.fitting.options import Keywords, Options, Reduce, Scheme
from svmkit.fitting.plan import Plan, describe_help
from svmkit.fitting.prepared import prepare_data
from svmkit.fitting.searching import Searching
from svmkit.fitting.starts import Start, start_for
from svmkit.fitting.turns import GivenData as GivenData
from svmkit.fitting.turns import fit_in_turn as fit_in_turn
from svmkit.fitting.turns import read_given, take_whole
from svmkit.model.inputs.layout import Layout
from svmkit.model.inputs.preparation import Preparation
from svmkit.risk.formulation import (
    Formulation,
    adapt_to_labels,
)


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
    probability: bool = False,
    scale: str | None = None,
    impute: str | None = None,
    layout: Layout | None = None,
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
        probability: Whether to calibrate `predict_proba`, by five more fits on folds of the rows.
        scale: "standard", "range" or "maxabs". The model scales new rows alike.
        impute: "median" or "mean", to fill each NaN with that of its column, in new rows too.
        layout: That of the `Data` that X is from. The model then takes tables as they were read.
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
    check_choice("probability", probability, (True, False))
    preparation = Preparation(scale, impute, layout.indicators if layout else ())
    if isinstance(formulation, Searching):
        formulation, preparation = formulation.settle(given, preparation, options)
    data = prepare_data(formulation, given, preparation, layout)
    calibrator = Calibrator.checked(formulation, given, preparation) if probability else None
    with data.restoring_misses():
        (model,) = fit_in_turn([formulation], data.given, data.translate_start(start), options)
    model = data.restore(model)
    return model if calibrator is None else calibrator.calibrate(model, options)


def plan(
    formulation: Formulation,
    X: Features,
    y: Targets | None = None,
    backend: str | Backend = "auto",
    *,
    sample_weight: Targets | None = None,
    class_weight: ClassWeight = None,
    side: SideLike = None,
    probability: bool = False,
    scale: str | None = None,
    impute: str | None = None,
    layout: Layout | None = None,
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
    preparation = Preparation(scale, impute, layout.indicators if layout else ())
    search = ""
    if isinstance(formulation, Searching):
        formulation, preparation, search = formulation.outline(given, preparation, options)
    data = prepare_data(formulation, given, preparation)
    if probability:
        Calibrator.checked(formulation, given, preparation)
    found = _plan_prepared(formulation, data.given, data.translate_start(start), options)
    found = replace(found, closing=f"{search} {found.closing}".lstrip())
    folds = f" The fit is then repeated on {FOLDS} folds, to calibrate probabilities."
    return replace(found, closing=found.closing + folds) if probability else found


def _plan_prepared(
    formulation: Formulation, given: GivenData, start: Start | None, options: Options
) -> Plan:
    with read_given([formulation], given, start) as (narrowing, numbering):
        dataset, adapted = narrowing.dataset, adapt_to_labels(formulation, given.y)
        formulation = narrowing.translate(numbering.translate(adapted))
        start = narrowing.translate_start(numbering.translate_start(start))
        if (workspace := take_whole(formulation, dataset)) is None:
            return plan_multiclass(formulation, dataset, options, start)
        part = plan_binary(formulation, workspace, options, start_for(start))
        return Plan(formulation, options.backend, (part,), closing=describe_help(options))
