"""Every registered formulation fits on both sides of each size at which a fit changes course.

The data stays small, and the thresholds come down to it: one after another, in the order in which
growing data would pass them. No threshold may change the optimum.
"""

import pkgutil
import re
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import DataError, TooLargeError
from svmkit.fitting import planner
from svmkit.kernels import RBF, Nystroem, Polynomial
from svmkit.risk.program import Programmed, list_side_names
from tests.support import convex_classes, fit

N = 36

# Each threshold, with the value to which it is lowered. Those of one step are passed together.
SAMPLING = {"data.statistics._MOST_SAMPLED_DENSE": 20, "data.statistics._SAMPLED_ROWS": 16}
REDUCTION = {
    "fitting.planner.linear.FEWEST_REDUCED_ROWS": 20,
    "fitting.planner.program.FEWEST_CONSTRAINED_ENTRIES": 0,
    "solvers.reduction.groups.detection._FEWEST_LOCAL": 10,
    "solvers.refinement.refining._MANY_CONES_TO_ASK": 0,
    "solvers.refinement.refining._MANY_CONES": 0,
}
BATCHES = "fitting.planner.batches"
UNBATCHED = {
    f"{BATCHES}.{name}": 0
    for name in ("MOST_BATCHED_VARIABLES", "MOST_LOW_RANK_ROWS", "MOST_NEWTON_ROWS")
}
TALL = [
    {f"{BATCHES}.FEWEST_NEWTON_ROWS": 0, f"{BATCHES}.MOST_REFITTED_VARIABLES": 0},
    {f"{BATCHES}.MOST_NEWTON_WORK": 0, f"{BATCHES}.MOST_LOW_RANK_WORK": 1},
    UNBATCHED,
    REDUCTION,
    SAMPLING,
    {"solvers.reduction.continuation._FEWEST_NARROWED": 10},
    {"fitting.planner.linear.MOST_RETRIED_ENTRIES": 0, "conic.entries._MANY_ENTRIES": 0},
    {"data.chunks._MOST_COPIED_ENTRIES": 0, "data.chunks._MOST_GATHERED_ENTRIES": 0},
]
SPARSE = [
    UNBATCHED,
    REDUCTION,
    {"data.statistics._MOST_SAMPLED_SPARSE": 20, "data.statistics._MOST_WHOLE_ENTRIES": 0},
    {
        "fitting.planner.width.FEWEST_SPARSE_FEATURES": 2,
        "fitting.planner.width.FEWEST_CELLS": 0,
        "fitting.planner.descent.FEWEST_CELLS": 0,
    },
    {"data.used_columns._FEWEST_COLUMNS": 2},
]
WIDE = [
    UNBATCHED | {f"{BATCHES}.MOST_WIDE_ROWS": 0, f"{BATCHES}.MOST_WIDE_ENTRIES": 0},
    {
        "fitting.planner.linear.FEWEST_WIDE_FEATURES": 2,
        "solvers.feature_generation._FEWEST_JOINING": 4,
    },
    {"fitting.planner.route.MOST_WHOLE_DUAL": 10, "solvers.dual.blocks._FIRST_SIZE": 24},
    {
        "fitting.planner.width.FEWEST_DENSE_FEATURES": 2,
        "fitting.planner.width.FEWEST_CELLS": 0,
        "fitting.planner.descent.FEWEST_CELLS": 0,
    },
    {"fitting.planner.program.FEWEST_DUAL_WEIGHTS": 2},
    {
        "risk.certificate.unpenalised._MOST_FEATURES": 2,
        "solvers.refinement.kkt._MOST_DENSE_COLUMNS": 2,
    },
    {
        "fitting.planner.linear.MOST_REDUCED_FEATURES": 2,
        "fitting.planner.linear.FEWEST_REDUCED_GENERATED_ROWS": 10,
        "fitting.planner.linear.MOST_REFINED_ENTRIES": 0,
        "fitting.planner.descent.MOST_COPIED_BYTES": 0,
    },
]
FACTORED_ROWS = "fitting.planner.kernel.MOST_FACTORED_ROWS"
HIGH_RANK = [
    {f"{BATCHES}.MOST_BATCHED_WORK": 1},
    UNBATCHED,
    {"fitting.planner.kernel.MOST_LOW_RANK": 8} | REDUCTION,
    {
        "fitting.planner.program.FEWEST_TRIANGULAR_COLUMNS": 10,
        "solvers.refinement.kkt._NARROWEST_BORDER": 4,
        "solvers.refinement.refining._MOST_CHEAP_ENTRIES": 0,
    },
    SAMPLING,
    {"fitting.planner.route.MOST_WHOLE_DUAL": 10},
    {"fitting.planner.program.MOST_UNLIFTED_ROWS": 10},
    {"backends.coordinate.kernel.kernel_rows._MOST_WHOLE_ROWS": 10},
    {FACTORED_ROWS: 20, "fitting.planner.kernel.FEWEST_RANK_FIRST_ROWS": 20},
]
LOW_RANK = [
    UNBATCHED,
    REDUCTION | SAMPLING | {"fitting.planner.route.MOST_WHOLE_DUAL": 10},
    {"fitting.planner.kernel.MOST_LOW_RANK": 14, FACTORED_ROWS: 20},
    {"fitting.planner.kernel.MOST_WRITTEN_ENTRIES": 0},
]
LANDMARKS = [
    REDUCTION | SAMPLING | {FACTORED_ROWS: 20},
    {"fitting.planner.low_rank.MOST_HELD_FEATURES": 0},
    {"risk.embedded._MOST_CHUNK_ENTRIES": 100},
]
UNCHECKED = [
    {"fitting.planner.program.MOST_UNLIFTED_ROWS": 10},
    SAMPLING
    | {"base.linalg.convexity._MOST_DENSE_ROWS": 10, "fitting.planner.route.MOST_WHOLE_DUAL": 10},
    {"kernels.matrix.factors._MOST_CHOLESKY_ROWS": 20, "kernels.matrix.factors._ROWS_PER_TASK": 10},
    {"kernels.matrix.factors._MOST_LANCZOS_ROWS": 20},
]
MANY_CLASSES = [
    SAMPLING | {f"{BATCHES}.MOST_SHARED_ROWS": 10},
    {f"{BATCHES}.MOST_STORED_ROWS": 5},
    {f"{BATCHES}.MOST_BATCHED_ROWS": 5},
]


def unchecked(A, B):
    """A kernel of which svmkit knows nothing, so that its matrix is tested."""
    return RBF(0.5)(A, B)


# The kernel, the number of features and of classes, the form of X, and the steps.
SERIES = {
    "tall": (None, 3, 2, np.asarray, TALL),
    "sparse": (None, 3, 2, sp.csr_array, SPARSE),
    "wide": (None, 40, 2, np.asarray, WIDE),
    "high rank": (RBF(0.5), 3, 2, np.asarray, HIGH_RANK),
    "low rank": (Polynomial(2, 0.5, 1.0), 3, 2, np.asarray, LOW_RANK),
    "landmarks": (Nystroem(RBF(0.1), 8), 3, 2, np.asarray, LANDMARKS),
    "unchecked": (unchecked, 3, 2, np.asarray, UNCHECKED),
    "many classes": (RBF(0.5), 3, 3, np.asarray, MANY_CLASSES),
}


def read_kernel_support(name):
    """What the manual's table says in its column on kernels: "yes", "no" or "factored"."""
    page = (Path(__file__).parents[3] / "docs" / "formulations.md").read_text(encoding="utf-8")
    return re.search(rf"^\|.*\| `{name}` \|.*\| (\w+)[^|]*\|$", page, re.MULTILINE)[1]


def draw(formulation, d, count, form):
    """Classes that a plane separates, since some formulations allow no errors."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(N, d)), np.arange(N) % (3 if formulation.is_joint else count)
    X[:, 0] = 3 * y + X[:, 0].clip(-1, 1) + 2
    side = {name: random.normal(size=(N, 2)) for name in list_side_names(formulation)}
    y = {"classification": y, "regression": X[:, 0] + random.normal(size=N), "one-class": None}
    return form(X), y[formulation.task], side if isinstance(formulation, Programmed) else None


def lower(monkeypatch, threshold, value):
    """In its own module, and in each that imports it."""
    module, _, name = f"svmkit.{threshold}".rpartition(".")
    monkeypatch.setattr(import_module(module), name, value)
    for key, other in list(sys.modules.items()):
        if key.startswith("svmkit.") and not name.startswith("_") and name in vars(other):
            monkeypatch.setattr(other, name, value)


@pytest.mark.parametrize("series", SERIES)
@pytest.mark.parametrize("name", convex_classes())
def test_it_reaches_the_same_optimum_at_every_size(name, series, monkeypatch):
    (kernel, *shape, steps), formulation = SERIES[series], convex_classes()[name]()
    if kernel and read_kernel_support(name) == "no":
        with pytest.raises(DataError, match="A kernel has no meaning"):
            replace(formulation, kernel=kernel)
        return
    formulation = replace(formulation, kernel=kernel)
    X, y, side = draw(formulation, *shape)
    optimum = fit(formulation, X, y, side=side).objective
    for step in steps:
        for threshold, value in step.items():
            lower(monkeypatch, threshold, value)
        if series == "high rank" and FACTORED_ROWS in step and read_kernel_support(name) != "yes":
            with pytest.raises(TooLargeError, match="on at most 20 rows"):
                fit(formulation, X, y, side=side)
            continue
        assert svmkit.plan(formulation, X, y, side=side).routes, step
        model = fit(formulation, X, y, side=side)
        assert model.objective == pytest.approx(optimum, rel=2e-6, abs=1e-9), step
        assert np.isfinite(model.evaluate_functions(X)).all(), step


def test_every_threshold_of_the_planner_is_crossed():
    crossed = {name for *_, steps in SERIES.values() for step in steps for name in step}
    stated = {
        f"fitting.planner.{module.name}.{name}"
        for module in pkgutil.iter_modules(planner.__path__)
        for line in re.findall(
            r"^([A-Z_, ]+) =",
            Path(planner.__path__[0], f"{module.name}.py").read_text("utf-8"),
            re.M,
        )
        for name in re.findall(r"\b(?:MOST|FEWEST)_\w+(?<!PASSES)\b", line)
        # Only a search sweeps.
        if module.name != "sweep"
    }
    # That one bears only on the backend "coordinate", when it is named.
    assert stated - crossed == {"fitting.planner.descent.MOST_PAIRWISE_ROWS"}
