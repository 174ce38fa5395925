"""Every way to a model or a score. A line in `PATHS` enrols a new one in the crossed tests."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit.data.dataset import local_dataset
from svmkit.fitting.many.sweep import Sweep
from svmkit.fitting.options import Options
from svmkit.kernels import RBF, Nystroem, Polynomial
from tests.fitting.acceptance.inputs import EPSILON
from tests.fitting.programs.test_swamping import Rebuilt

COPIES = 256


class Outcome(NamedTuple):
    """f on the case's rows, ‖w‖², and what svmkit says of them. A sweep states no objective."""

    f: np.ndarray
    squared_length: float
    objective: float | None
    route: tuple[str, ...]


def read(model, X):
    """‖w‖² comes from the function itself, in extended precision, and not from `margin`."""
    function = model.function
    if hasattr(model, "w") or "monomials" in model.route:
        weights = model.w if hasattr(model, "w") else function.coefficients
        squared_length = weights @ weights
    else:
        Z, beta = np.longdouble(function.landmarks), np.longdouble(function.coefficients)
        if isinstance(kernel := function.kernel, Polynomial):
            K = (kernel.gamma * Z @ Z.T + kernel.coef0) ** kernel.degree
        else:
            K = np.exp(-kernel.gamma * ((Z[:, None] - Z) ** 2).sum(axis=2))
        squared_length = beta @ K @ beta
    assert model.certificate.passed
    return Outcome(model.decision_function(X), float(squared_length), model.objective, model.route)


def state(case, kernel):
    if case.task == "classification":
        return F.SoftMargin(case.C, kernel=kernel)
    return F.EpsilonSVR(case.C, EPSILON, kernel=kernel)


@svmkit.from_cvxpy
def Hinge(X, y, w, b, sample_weight, C):
    slack = cp.pos(1 - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * sample_weight @ slack))


@svmkit.from_cvxpy(task="regression")
def Tube(X, y, w, b, sample_weight, C):
    slack, error = cp.Variable(len(y), nonneg=True), y - X @ w - b
    cost = cp.sum_squares(w) / 2 + C * sample_weight @ slack
    return cp.Problem(cp.Minimize(cost), [error <= EPSILON + slack, -error <= EPSILON + slack])


def in_cvxpy(case, kernel):
    return (Hinge if case.task == "classification" else Tube)(C=case.C, kernel=kernel)


def by_fit(backend="auto", formulate=state, **options):
    def run(case, kernel):
        formulation = formulate(case, kernel)
        model = svmkit.fit(
            formulation, case.X, case.y, backend, sample_weight=case.weight, **options
        )
        return read(model, case.X)

    return run


def on_sparse_rows(case, kernel):
    X = sp.csr_array(case.X)
    return read(svmkit.fit(state(case, kernel), X, case.y, sample_weight=case.weight), X)


def on_wide_rows(case, kernel):
    """Each feature is spread over many copies, which leaves the objective as it is."""
    X = np.repeat(case.X, COPIES, axis=1) / np.sqrt(COPIES)
    return read(svmkit.fit(state(case, kernel), X, case.y, sample_weight=case.weight), X)


def within_bounds(case, kernel):
    """Weights of 0 or more on x and on -x leave the objective as it is."""
    X = np.repeat(np.c_[case.X, -case.X], COPIES, axis=1) / np.sqrt(COPIES)
    formulation = replace(state(case, kernel), constraints=F.Bounds(lb=0))
    return read(svmkit.fit(formulation, X, case.y, sample_weight=case.weight), X)


def under_equalities(case, kernel):
    """A second set of copies, whose weights must sum to 0, leaves the objective as it is."""
    X, d = np.repeat(np.c_[case.X, case.X], COPIES, axis=1) / np.sqrt(COPIES), case.X.shape[1]
    sums = np.repeat(np.eye(d, 2 * d), COPIES, axis=1)
    formulation = replace(state(case, kernel), constraints=F.LinearConstraint(sums, 0, 0))
    return read(svmkit.fit(formulation, X, case.y, sample_weight=case.weight), X)


def on_dask(case, kernel):
    X = da.from_array(case.X, chunks=(len(case.y) // 2, -1))
    return read(svmkit.fit(state(case, kernel), X, case.y, sample_weight=case.weight), case.X)


def along_a_path(case, kernel):
    options = {"sample_weight": case.weight, "backend": "coordinate"}
    values = [case.C / 3, case.C]
    path = svmkit.regularization_path(state(case, kernel), case.X, case.y, values=values, **options)
    return read(path.models[-1], case.X)


def in_a_batch(case, kernel, formulate=state):
    """A third class lies apart from the others."""
    X = np.r_[case.X, case.X[-5:] + 20]
    y, weight = np.r_[case.y, np.full(5, 2.0)], np.r_[case.weight, np.ones(5)]
    model = svmkit.fit(formulate(case, kernel), X, y, "coordinate", sample_weight=weight)
    return read(model.models[-1.0, 1.0], case.X)


def against_the_rest(case, kernel):
    """The negative rows are two classes, so that the positive ones face them both."""
    y = np.where(case.y > 0, 1, -1 - np.arange(len(case.y)) // 2 % 2)
    options = {"sample_weight": case.weight, "multiclass": "ovr"}
    try:
        model = svmkit.fit(state(case, kernel), case.X, y, **options)
    except svmkit.NotCertifiedError as error:
        # Half a class against the rest is a harder problem. `read` checks the one that counts.
        model = error.model
    return read(model.parts[-1], case.X)


def in_a_sweep(case, kernel, formulate=state):
    """The training rows are held out too. What the sweep hands back is fitted, as `tune` does."""
    dataset = local_dataset(case.task, case.X, case.y, case.weight, None)
    chain = [formulate(replace(case, C=C), kernel) for C in (case.C / 3, case.C)]
    ((_, swept),) = Sweep(dataset, case.X, Options.checked("coordinate")).run([chain])
    if swept is None:
        return by_fit(formulate=formulate)(case, kernel)
    return Outcome(swept.values[:, 0], swept.length**2, None, ("swept",))


def linear(case):
    return None


def rbf(case):
    return RBF(case.gamma)


def nystroem(case):
    return Nystroem(RBF(case.gamma), rank=15)


def quadratic(case):
    return Polynomial(2, gamma=0.5, coef0=1.0)


@dataclass(frozen=True)
class Path:
    """`run` takes a case and its kernel. On ordinary input, `step` is in the route.

    `lowered` sets thresholds so that few rows take the path.
    """

    run: Callable
    kernel: Callable
    step: str
    lowered: tuple[tuple[str, int], ...] = ()
    tasks: tuple[str, ...] = ("classification", "regression")

    def __call__(self, case):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.lowered:
                patch.setattr(name, value)
            return self.run(case, self.kernel(case))


IN_BLOCKS = (("svmkit.fitting.planner.route.MOST_WHOLE_DUAL", 20),)
UNSTORED = (
    ("svmkit.fitting.planner.batches.MOST_STORED_ROWS", 2),
    ("svmkit.fitting.planner.batches.MOST_SHARED_ROWS", 2),
)
ALONE = (("svmkit.backends.coordinate.kernel.pairwise.Pairwise.takes_batches", False),)
STREAMED = (("svmkit.fitting.planner.low_rank.MOST_HELD_FEATURES", 0),)
AS_PROGRAM = (("svmkit.notation.formulation.CvxpyFormulation.finds_parts", False),)
LIFTED = (
    *AS_PROGRAM,
    ("svmkit.fitting.planner.program.MOST_UNLIFTED_ROWS", 0),
    ("svmkit.fitting.planner.program.MOST_LOW_RANK", 1),
)
SWEPT = (
    *AS_PROGRAM,
    ("svmkit.fitting.planner.program.FEWEST_CELLS", 0),
    ("svmkit.fitting.planner.program.FEWEST_DUAL_WEIGHTS", 0),
)
LABELS = ("classification",)


def as_dual(case, kernel):
    return F.Dual(state(case, kernel))


def as_built(case, kernel):
    return Rebuilt(state(case, kernel))


PATHS = {
    "whole": Path(by_fit("clarabel"), linear, "refined"),
    "sparse rows": Path(on_sparse_rows, linear, "refined", ALONE),
    "reduced": Path(by_fit(reduce=True), linear, "reduced"),
    "dask": Path(on_dask, linear, "reduced"),
    "linear dual": Path(by_fit(formulate=as_dual), linear, "dual"),
    "descent": Path(on_wide_rows, linear, "dual descent", ALONE),
    "bounded descent": Path(within_bounds, linear, "dual descent"),
    "constrained descent": Path(under_equalities, linear, "dual descent"),
    "linear pairwise": Path(by_fit("coordinate"), linear, "pairwise", ALONE),
    "kernel dual": Path(by_fit("clarabel"), rbf, "dual"),
    "decomposed": Path(by_fit("clarabel"), rbf, "decomposed", IN_BLOCKS),
    "pairwise": Path(by_fit("coordinate"), rbf, "pairwise", ALONE),
    "monomials": Path(by_fit(), quadratic, "monomials", ALONE),
    "small": Path(by_fit(), rbf, "pairwise"),
    "small linear": Path(by_fit(), linear, "pairwise"),
    "small sparse": Path(on_sparse_rows, linear, "pairwise"),
    "small wide": Path(on_wide_rows, linear, "pairwise"),
    "small quadratic": Path(by_fit(), quadratic, "pairwise"),
    "path": Path(along_a_path, rbf, "pairwise"),
    "batch": Path(in_a_batch, rbf, "pairwise", tasks=LABELS),
    "linear batch": Path(in_a_batch, linear, "pairwise", tasks=LABELS),
    "unstored batch": Path(in_a_batch, rbf, "pairwise", UNSTORED, LABELS),
    "batch against the rest": Path(against_the_rest, rbf, "pairwise", tasks=LABELS),
    "sweep": Path(in_a_sweep, rbf, "swept"),
    "linear sweep": Path(in_a_sweep, linear, "swept"),
    "as built": Path(by_fit(formulate=as_built), linear, "as built"),
    "cvxpy": Path(by_fit(formulate=in_cvxpy), linear, "refined", AS_PROGRAM),
    "cvxpy reduced": Path(by_fit(formulate=in_cvxpy, reduce=True), linear, "reduced", AS_PROGRAM),
    "cvxpy kernel": Path(by_fit(formulate=in_cvxpy), rbf, "factored", AS_PROGRAM),
    "lifted": Path(by_fit(formulate=in_cvxpy), rbf, "lifted", LIFTED),
    "lifted on a library": Path(by_fit("clarabel", in_cvxpy), rbf, "lifted", LIFTED),
    "cvxpy descent": Path(by_fit(formulate=in_cvxpy), linear, "dual descent", SWEPT),
    "recognised": Path(by_fit(formulate=in_cvxpy), linear, "recognised"),
    "recognised kernel": Path(by_fit(formulate=in_cvxpy), rbf, "recognised"),
    "recognised batch": Path(
        partial(in_a_batch, formulate=in_cvxpy), rbf, "recognised", tasks=LABELS
    ),
    "recognised sweep": Path(partial(in_a_sweep, formulate=in_cvxpy), rbf, "swept"),
    "nystroem": Path(by_fit(), nystroem, "nystroem"),
    "streamed nystroem": Path(by_fit(), nystroem, "reduced", STREAMED),
    "dask nystroem": Path(on_dask, nystroem, "nystroem"),
    "cvxpy nystroem": Path(by_fit(formulate=in_cvxpy), nystroem, "nystroem", AS_PROGRAM),
    "recognised nystroem": Path(by_fit(formulate=in_cvxpy), nystroem, "recognised"),
}
