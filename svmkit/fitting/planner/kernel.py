"""The routes of a problem with a kernel."""

from dataclasses import replace

from svmkit.base.errors import TooLargeError
from svmkit.base.types import Array
from svmkit.fitting.planner.linear import (
    FEWEST_REDUCED_ROWS,
    MOST_REDUCED_FEATURES,
    ROWS_PER_FEATURE,
    LinearPlanner,
)
from svmkit.fitting.planner.route import (
    MOST_WHOLE_DUAL,
    Route,
    after_a_miss,
    in_turn,
    lead_with,
    solve_dual,
    solve_on_kernel_values,
)
from svmkit.kernels.matrix.factors import Spectrum
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.combinators import Deferred, FirstOf
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.kernel.features import OnFeatures
from svmkit.solvers.reduction import BandCache
from svmkit.solvers.step import AFTER_A_MISS, ALWAYS, OTHERWISE, OTHERWISE_OR_AFTER_A_MISS, When

MOST_LOW_RANK = 200
"""Pivoted Cholesky stops after this many columns. A lower rank makes the dual degenerate."""
MOST_FACTORED_ROWS = 3000
"""The eigenvalues of a kernel matrix of this size take a few seconds."""
FEWEST_RANK_FIRST_ROWS = 10_000
"""With fewer, pairwise steps beat a factor even if a strictly definite kernel has a low rank."""
ROWS_PER_MONOMIAL = 50
"""From so many, row reduction on a polynomial's features beats the dual, whatever their count."""
MOST_WRITTEN_ENTRIES = 10**8
"""Beyond this, those features would take more memory than a cache of kernel values."""


def kernel_routes(planner: LinearPlanner, problem: RiskProblem, as_dual: bool) -> list[Route]:
    routes = _routes_on_matrix(planner, problem, as_dual)
    assert problem.kernel is not None
    features, n = problem.kernel.feature_map(), problem.data.n
    # A sphere needs k(x, x) of new rows, which only the kernel gives.
    if features is None or problem.risk.margin.encloses:
        return routes
    count = features.count(problem.data.d)
    if count > min(n, MOST_REDUCED_FEATURES) or not (explicit := _explicit(planner, problem)):
        return routes
    is_tall = n >= ROWS_PER_MONOMIAL * count and n * count <= MOST_WRITTEN_ENTRIES
    if (count <= MOST_LOW_RANK or is_tall) and not as_dual:
        return lead_with(explicit, routes)
    return [*routes, after_a_miss(explicit)]


def _routes_on_matrix(planner: LinearPlanner, problem: RiskProblem, as_dual: bool) -> list[Route]:
    conic = _conic_routes(planner, problem, as_dual)
    reason = _why_by_method(planner, problem, as_dual)
    if not reason or (solver := solve_on_kernel_values(planner.backend, problem)) is None:
        return conic
    assert problem.kernel is not None
    is_rank_first = not problem.kernel.strictly_definite or problem.data.n >= FEWEST_RANK_FIRST_ROWS
    if is_rank_first and planner.backend.kinds and not as_dual and len(conic) == 2:
        by_low_rank, main = conic
        return [by_low_rank, Route(solver, reason, main.when), replace(main, when=AFTER_A_MISS)]
    return lead_with(Route(solver, reason), conic)


def _why_by_method(planner: LinearPlanner, problem: RiskProblem, as_dual: bool) -> str | None:
    """Why a method that reads only some kernel values comes first, or None if it does not."""
    if not planner.backend.kinds:
        return "with a kernel, w exists only as a sum over the rows"
    if not as_dual:
        return "with a kernel, that is quickest"
    if problem.data.n * len(problem.risk.ramps) > MOST_WHOLE_DUAL:
        return f"with a kernel and more than {MOST_WHOLE_DUAL} multipliers, that is quickest"
    return None


def _conic_routes(planner: LinearPlanner, problem: RiskProblem, as_dual: bool) -> list[Route]:
    test = f"the kernel matrix has a low rank, below {MOST_LOW_RANK} and half of its size"
    on_columns = _on_columns(planner, problem)
    reason = "the rows' multipliers are then far from unique"
    by_low_rank = Route(OnFeatures(on_columns, _low_rank_factor), reason, When(test), _has_low_rank)
    by_full_factor = Route(OnFeatures(on_columns, full_factor))
    if dual := solve_dual(planner.backend, problem):
        if as_dual:
            return in_turn(Route(dual, "the formulation asks for it"), by_low_rank)
        reason = "with a kernel, w exists only as a sum over the rows"
        return [by_low_rank, Route(dual, reason, OTHERWISE_OR_AFTER_A_MISS)]
    if planner.reduce and (in_subspace := planner.subspace(problem)):
        return in_turn(in_subspace, *[by_full_factor] * (problem.data.n <= MOST_FACTORED_ROWS))
    reason = f"the dual is no QP. This takes up to {MOST_FACTORED_ROWS:,} rows"
    return [
        by_low_rank,
        Route(by_full_factor, reason, OTHERWISE, lambda posed: not _has_low_rank(posed)),
    ]


def _explicit(planner: LinearPlanner, problem: RiskProblem) -> Route | None:
    if planner.backend.kinds:
        inner = _on_columns(planner, problem)
    elif solver := solve_on_kernel_values(planner.backend, problem):
        inner = FirstOf((solver,))
    else:
        return None
    return Route(OnFeatures(inner), "they keep digits that the kernel matrix loses")


def _on_columns(planner: LinearPlanner, problem: RiskProblem) -> RiskSolver:
    """For the linear problem on columns L that stand for the kernel. Their number decides."""
    # The cached band belongs to the caller's features.
    planner = replace(planner, bands=BandCache())

    def choose(linear: RiskProblem) -> RiskSolver:
        if planner.find_obstacle(linear) is not None:
            return planner.direct(linear)
        return FirstOf(tuple(planner.routes(linear, False)))

    routes = [planner.whole(problem)]
    is_forced = planner.reduce and (planner.reduce != "auto" or not problem.risk.is_quadratic)
    if is_forced or (planner.reduce and problem.data.n >= FEWEST_REDUCED_ROWS):
        test = f"there are {ROWS_PER_FEATURE} rows for each column of L"
        reduced = Route(planner.reduced(problem).inner, when=ALWAYS if is_forced else When(test))
        routes = [reduced, replace(routes[0], when=OTHERWISE_OR_AFTER_A_MISS)]
    return Deferred(choose, FirstOf(tuple(routes)))


def _has_low_rank(problem: RiskProblem) -> bool:
    return problem.spectrum.low_rank_factor(MOST_LOW_RANK) is not None


def _low_rank_factor(problem: RiskProblem) -> Array:
    L = problem.spectrum.low_rank_factor(MOST_LOW_RANK)
    assert L is not None
    return L


def full_factor(problem: RiskProblem) -> Array:
    return factor_whole(problem.spectrum)


def factor_whole(spectrum: Spectrum) -> Array:
    """L for a matrix whose rank did not seem low."""
    if (n := len(spectrum.gram)) <= MOST_FACTORED_ROWS:
        return spectrum.full_factor.L
    # The quick test gives up at half of its limit, and here nothing else is left to try.
    if (L := spectrum.low_rank_factor(2 * MOST_LOW_RANK)) is not None:
        return L
    raise TooLargeError(
        "This formulation takes a kernel through a factor of the whole matrix, on at most "
        f"{MOST_FACTORED_ROWS:,} rows; there are {n:,}. Use a sample, or a kernel of low rank "
        "such as Nystroem(RBF(), rank=200), which is kernel=nystroem on the command line."
    )
