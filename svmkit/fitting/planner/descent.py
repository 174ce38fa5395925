"""When a problem with no kernel goes to coordinate descent, and for how long."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svmkit.backends.base import Backend
from svmkit.backends.method import Method
from svmkit.base.types import Matrix
from svmkit.data.chunks import LocalData
from svmkit.data.given.features import subtract_centre
from svmkit.fitting.planner.route import Route, pick_method, run_method, solve_on_kernel_values
from svmkit.fitting.planner.width import FEWEST_CELLS, count_fewest_features, is_wide_enough
from svmkit.risk.problem import RiskProblem, leave_in_place
from svmkit.risk.traits import Trait
from svmkit.solvers.by_method import ByMethod
from svmkit.solvers.feature_generation import smoothed
from svmkit.solvers.hard_margin.separability import find_clash
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.kernel.merge_rows import Gathering

MOST_PAIRWISE_ROWS = 2000
"""On so few narrow rows, pairwise steps are as quick, and their finish is exact."""
ROWS_PER_WEIGHT = 4
"""With more, a smooth loss is better conditioned in the weights than in the multipliers."""
MOST_TALL_PASSES, MOST_WIDE_PASSES = 200, 5000
"""Row reduction takes about as long as the first, and the other routes longer than the second."""
RULING_COLUMNS, RULING_SHARE = 8, 0.98
"""If so few columns hold this share of the squares, as unscaled ones do, a descent is slow."""
PROBED_ROWS = 128
"""So many evenly spaced rows show that share."""
VECTORS_SHARE = 0.1
"""About this share of the size of X goes to the vectors of a descent."""
MOST_COPIED_BYTES = 100e6
"""Beyond this, a descent on rows that are not plain float64 compiles again or reads slowly."""


def descent_route(backend: Backend, problem: RiskProblem, is_wide: bool) -> Route | None:
    """`is_wide` says that row reduction is not the route to fall back on."""
    n, d = problem.data.n, problem.data.d
    assert isinstance(problem.data, LocalData)
    is_worth = is_wide_enough(backend, problem.data.X)
    if not backend.kinds:
        is_small = n <= MOST_PAIRWISE_ROWS and not is_worth
        if is_small and solve_on_kernel_values(backend, problem):
            return None
        passes, reason = math.inf, f"{backend.name} takes no conic problem"
    elif is_worth and (is_wide or _is_read_in_place(problem)):
        passes = MOST_WIDE_PASSES if is_wide else MOST_TALL_PASSES
        fewest = count_fewest_features(problem.data.X)
        reason = f"there are at least {fewest} features. It gets {passes:,} passes"
    else:
        return None
    is_tall = n >= ROWS_PER_WEIGHT * d
    variables = ["weights", "multipliers"] if is_tall else ["multipliers", "weights"]
    if backend.kinds and not is_wide and _is_ruled_by_few_columns(problem):
        # The rows are then nearly parallel, so their multipliers crawl. Weights have no such fault.
        variables.remove("multipliers")
    if (method := _pick_descent(backend, problem, variables, passes)) is None:
        return None
    return Route(Gathering(Route(run_method(method), holds=_may_be_solvable)), reason)


def count_fits_in_memory(X: Matrix, n: int) -> float:
    """How many descents, each on n of the rows X, may run at once for the copies that they make."""
    size = (X.data if sp.issparse(X) else X).nbytes
    if n < X.shape[0]:
        share = n / X.shape[0]
    else:
        # Rows that are stored by column are copied in single precision.
        share = 0.0 if sp.issparse(X) or X.flags.c_contiguous else 0.5
    return float(max(size, MOST_COPIED_BYTES) / (1 + (share + VECTORS_SHARE) * size))


def guide_for(backend: Backend, problem: RiskProblem) -> RiskSolver | None:
    """What finds the first features of a loss with kinks, on a smoothed copy of the problem."""
    if problem.risk.is_smooth or problem.data.n * problem.data.d < FEWEST_CELLS:
        return None
    method = _pick_descent(backend, smoothed(problem), ["weights"], MOST_WIDE_PASSES)
    return None if method is None else ByMethod(method)


def _may_be_solvable(problem: RiskProblem) -> bool:
    """Otherwise the multipliers would only grow, and the next route has the proof at once."""
    return not problem.risk.must_separate or find_clash(leave_in_place(problem).rows) is None


def _pick_descent(
    backend: Backend, problem: RiskProblem, variables: Sequence[str], passes: float
) -> Method | None:
    """A method that reads the features themselves, and moves the first of these that it can."""
    methods = [each for each in backend.list_methods() if Trait.KERNEL not in each.takes]
    in_order = (each for kind in variables for each in methods if each.moves == kind)
    method = pick_method(in_order, problem)
    return method and replace(method, most_passes=passes)


def _is_ruled_by_few_columns(problem: RiskProblem) -> bool:
    data = problem.data
    assert isinstance(data, LocalData)
    probe = np.arange(0, data.n, -(-data.n // PROBED_ROWS))
    X = subtract_centre(data.X[probe], data.centre)
    squares = np.sort(np.ravel((X * X).sum(axis=0)))
    return bool(squares[-RULING_COLUMNS:].sum() > RULING_SHARE * squares.sum())


def _is_read_in_place(problem: RiskProblem) -> bool:
    data = problem.data
    assert isinstance(data, LocalData)
    if 8 * data.entries <= MOST_COPIED_BYTES:
        return True
    is_in_order = data.is_sparse or data.X.flags.c_contiguous
    is_whole = data.centre is None and data.source.weight.all()
    return bool(is_in_order and is_whole and data.X.dtype == np.float64)
