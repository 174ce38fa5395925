"""`fit` and `plan`: a formulation, data and a backend give a certified model, or the way to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeGuard, Unpack

from svmkit.backends.base import Backend
from svmkit.base.checks import check_choice
from svmkit.base.types import ClassWeight, Features, Targets
from svmkit.data.given.side import SideLike
from svmkit.fitting.calibration.folds import FOLDS, Calibrator
from svmkit.fitting.driver import fit_series, plan_series
from svmkit.fitting.options import GivenData, Keywords, Options, Reduce, SchemeName
from svmkit.fitting.planner.plan import Plan
from svmkit.fitting.rewrites.base import Inputs
from svmkit.fitting.rewrites.preparing import read_preparation
from svmkit.model.inputs.layout import Layout
from svmkit.model.inputs.preparation import Preparation
from svmkit.model.multiclass import FittedModel
from svmkit.risk.formulation import Formulation


class Searching(Protocol):
    """A formulation that stands for the best of several, as `Tuned` does.

    It is no `Series`: it fits on folds of the rows, and learns `preparation` within each.
    """

    def settle(
        self, given: GivenData, preparation: Preparation, options: Options
    ) -> tuple[Formulation, Preparation]:
        """The formulation to fit, and how its rows are to be prepared."""

    def outline(
        self, given: GivenData, preparation: Preparation, options: Options
    ) -> tuple[Formulation, Preparation, str]:
        """Without solving: a formulation that it might settle on, and what its search does."""


def _searches(formulation: object) -> TypeGuard[Searching]:
    """`isinstance` with a protocol would take a twentieth of a small fit's time."""
    return hasattr(formulation, "settle") and hasattr(formulation, "outline")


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
    groups: Targets | None = None,
    probability: bool = False,
    scale: str | None = None,
    unscaled: Sequence[int] = (),
    impute: str | None = None,
    layout: Layout | None = None,
    start: FittedModel | None = None,
    reduce: Reduce = "auto",
    multiclass: SchemeName = "ovo",
    n_jobs: int | None = None,
    progress: bool | None = None,
    audit: bool = False,
    refine: bool = True,
    raw: bool = False,
) -> Any:  # The labels decide which kind of model it is, and callers should not have to cast.
    """Fit a model that is optimal to `tol`, or raise an error that says why not.

    Args:
        formulation: The problem, such as `SoftMargin(C=1)`, or a `Tuned` one.
        X: n rows of d features: an array, list, DataFrame, sparse matrix or Dask collection. With a
            kernel that takes them, also a list of n strings or other objects.
        y: Of shape (n,): class labels of any sortable kind, or targets for regression. A one-class
            formulation needs none.
        backend: The solver: a name such as "osqp" or "cvxpy:scs", or one of `svmkit.backends` with
            its settings. "auto" lets svmkit choose.
        tol: The largest relative gap between the objective and a bound on the optimum, in (0, 1].
        time_limit: Seconds after which the fit stops, or None for no limit. A named solver may
            finish its call first.
        sample_weight: Of shape (n,). A weight of k counts as k copies of the row, and 0 as its
            absence. None gives each row the weight 1.
        class_weight: A dict from labels to factors on their rows' weights, or "balanced" to give
            each class the same total weight.
        side: Further data that only the training rows have, as a dict from names to arrays of n
            rows. A formulation is passed the names that it takes.
        groups: A label for each row, of shape (n,). Rows with one label stay together in the folds
            of `probability` and of a `Tuned` formulation.
        probability: Whether to calibrate `predict_proba`, by five more fits on folds of the rows.
        scale: How to scale each feature, in new rows too: "standard" to mean 0 and deviation 1,
            "range" onto [-1, 1], or "maxabs" by its largest size, which keeps sparse data sparse.
            None leaves the features as they are.
        unscaled: The positions of columns that `scale` leaves as they are, such as one-hot ones.
        impute: "median" or "mean", to fill each NaN with that of its column, in new rows too. With
            None, a NaN is an error.
        layout: `data.layout`, if X came from `svmkit.datasets.read`. The model then takes tables
            with their original columns, such as categories, and one-hot columns stay unscaled.
        start: A model with the same features and classes to start from. It changes only the time,
            unless the problem is not convex.
        reduce: Whether the solver sees only the rows near the margin, while svmkit checks the
            answer on all rows. "auto" does so where that pays.
        multiclass: With more than two classes, "ovo" fits each pair of classes, and "ovr" each
            class against the rest.
        n_jobs: How many of those binary fits run at once, as joblib counts: -1 uses every core.
        progress: Whether to show progress. None shows it for long fits on a terminal.
        audit: Whether the solver's own point is always measured, for `model.solver_gap`.
        refine: Whether svmkit may improve the solver's point. If not, that point must meet `tol`.
        raw: Whether to call the solver just once, on the problem as stated, with its own defaults.

    Returns:
        A `Model`, or a `MulticlassModel` if more than two classes were split into binary fits.

    Raises:
        DataError: For an input or argument that cannot be used.
        TooLargeError: If the fit would not have room in memory.
        NotSeparableError: If the formulation allows no errors, and the classes overlap.
        UnsupportedProblemError: If the backend cannot express the problem.
        NotCertifiedError: If no answer met `tol`, as when the time ran out.

    Warns:
        ZeroWeightsWarning: If the optimum is w = 0.
        SmallClassWarning: With `probability`, if a class has fewer than five rows or groups.
        FlatCalibrationWarning: With `probability`, if that does not tell the classes apart.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = [[0], [1], [3], [4]], ["no", "no", "yes", "yes"]
        >>> model = svmkit.fit(SoftMargin(C=1), X, y, backend="osqp")
        >>> model.predict([[0.5], [5]]).tolist(), model.certificate.passed
        (['no', 'yes'], True)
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
    given = GivenData(X, y, sample_weight, class_weight, side, groups)
    check_choice("probability", probability, (True, False))
    preparation = read_preparation(scale, impute, unscaled, layout)
    if _searches(formulation):
        formulation, preparation = formulation.settle(given, preparation, options)
    calibrator = Calibrator.checked(formulation, given, preparation) if probability else None
    model = fit_series(formulation, Inputs(given, start, preparation, layout), options)[-1]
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
    groups: Targets | None = None,
    probability: bool = False,
    scale: str | None = None,
    unscaled: Sequence[int] = (),
    impute: str | None = None,
    layout: Layout | None = None,
    start: FittedModel | None = None,
    **keywords: Unpack[Keywords],
) -> Plan:
    """Say what `fit` would do with these arguments, and why. Nothing is solved.

    Args:
        formulation: As in `fit`.
        X: As in `fit`.
        y: As in `fit`.
        backend: As in `fit`.
        sample_weight: As in `fit`.
        class_weight: As in `fit`.
        side: As in `fit`.
        groups: As in `fit`.
        probability: As in `fit`.
        scale: As in `fit`.
        unscaled: As in `fit`.
        impute: As in `fit`.
        layout: As in `fit`.
        start: As in `fit`.
        **keywords: The other keywords of `fit`, such as `tol` and `reduce`.

    Returns:
        The plan. Print it to read the steps and their reasons.

    Raises:
        DataError: For an input or argument that cannot be used.
        UnsupportedProblemError: If the backend cannot express the problem.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> svmkit.plan(SoftMargin(), X, y, "osqp", raw=True).routes
        (('raw',),)
    """
    for name in keywords:
        check_choice("keyword", name, Keywords.__annotations__)
    options = Options.checked(backend, **keywords)
    given = GivenData(X, y, sample_weight, class_weight, side, groups)
    preparation = read_preparation(scale, impute, unscaled, layout)
    search = ""
    if _searches(formulation):
        formulation, preparation, search = formulation.outline(given, preparation, options)
    if probability:
        Calibrator.checked(formulation, given, preparation)
    found = plan_series(formulation, Inputs(given, start, preparation), options)
    found = replace(found, closing=f"{search} {found.closing}".lstrip())
    folds = f" The fit is then repeated on {FOLDS} folds, to calibrate probabilities."
    return replace(found, closing=found.closing + folds) if probability else found
