"""The routes of a problem with a kernel."""

from collections.abc import Callable
from dataclasses import replace

from svmkit.base.errors import TooLargeError
from svmkit.base.types import Array
from svmkit.fitting.planner.dual import MOST_WHOLE_DUAL, dual_route, has_dual
from svmkit.fitting.planner.linear import (
    FEWEST_REDUCED_ROWS,
    MOST_REDUCED_FEATURES,
    ROWS_PER_FEATURE,
    LinearPlanner,
)
from svmkit.fitting.planner.methods import pairwise_route
from svmkit.fitting.planner.plan import Step
from svmkit.fitting.planner.route import Route, when
from svmkit.kernels.matrix.factors import Spectrum
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.combinators import FirstOf, Only
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.kernel.factoring import Factoring
from svmkit.solvers.kernel.monomials import OnFeatures
from svmkit.solvers.reduction import BandCache

MOST_LOW_RANK = 200
"""Pivoted Cholesky stops after this many columns. A lower rank makes the dual degenerate."""
MOST_FACTORED_ROWS = 3000
"""The eigenvalues of a kernel matrix of this size take a few seconds."""
MOST_SHARED_MULTIPLIERS = 5000
"""Fits with this many multipliers in all take a conic solver as long as Numba takes to load."""
FEWEST_RANK_FIRST_ROWS = 10_000
"""With fewer, pairwise steps beat a factor even if a strictly definite kernel has a low rank."""
ROWS_PER_MONOMIAL = 50
"""From so many, row reduction on a polynomial's features beats the dual, whatever their count."""
MOST_WRITTEN_ENTRIES = 10**8
"""Beyond this, those features would take more memory than a cache of kernel values."""


def kernel_routes(
    planner: LinearPlanner, problem: RiskProblem, as_dual: bool, n_fits: int = 1
) -> list[Route]:
    """`n_fits` counts the binary fits like this one that make up the model."""
    routes = _routes_on_matrix(planner, problem, as_dual, n_fits)
    assert problem.kernel is not None
    features, n = problem.kernel.feature_map(), problem.data.n
    # A sphere needs k(x, x) of new rows, which only the kernel gives.
    if features is None or problem.risk.margin.encloses:
        return routes
    count = features.count(problem.data.d)
    if count > min(n, MOST_REDUCED_FEATURES) or not (
        explicit := _explicit(planner, problem, count)
    ):
        return routes
    is_tall = n >= ROWS_PER_MONOMIAL * count and n * count <= MOST_WRITTEN_ENTRIES
    if (count <= MOST_LOW_RANK or is_tall) and not as_dual:
        return _lead_with(explicit, routes)
    return [*routes, when("If that is not certified", explicit)]


def _lead_with(leader: Route, routes: list[Route]) -> list[Route]:
    first, *others = routes
    condition = first.step.when.replace("If", "If that is not certified, and")
    return [leader, when(condition or "If that is not certified", first), *others]


def _routes_on_matrix(
    planner: LinearPlanner, problem: RiskProblem, as_dual: bool, n_fits: int
) -> list[Route]:
    conic = _conic_routes(planner, problem, as_dual)
    reason = _why_pairwise(planner, problem, n_fits)
    if not reason or (pairwise := pairwise_route(planner.backend, problem, reason)) is None:
        return conic
    assert problem.kernel is not None
    is_rank_first = not problem.kernel.strictly_definite or problem.data.n >= FEWEST_RANK_FIRST_ROWS
    if is_rank_first and planner.backend.kinds and not as_dual:
        by_low_rank, dual = conic
        return [by_low_rank, when(dual.step.when, pairwise), when("If that is not certified", dual)]
    return _lead_with(pairwise, conic)


def _why_pairwise(planner: LinearPlanner, problem: RiskProblem, n_fits: int) -> str | None:
    """Why the pairwise method is expected to win, or None if it is not."""
    multipliers = problem.data.n * len(problem.risk.ramps)
    if not planner.backend.kinds:
        return "with a kernel, w exists only as a sum over the rows"
    if multipliers > MOST_WHOLE_DUAL:
        return f"with a kernel and more than {MOST_WHOLE_DUAL} multipliers, that is quickest"
    if n_fits * multipliers > MOST_SHARED_MULTIPLIERS:
        return f"the binary fits have more than {MOST_SHARED_MULTIPLIERS:,} multipliers in all"
    return None


def _conic_routes(planner: LinearPlanner, problem: RiskProblem, as_dual: bool) -> list[Route]:
    test = f"the kernel matrix has a low rank, below {MOST_LOW_RANK} and half of its size"
    solver, step = _factored(planner, problem, _low_rank_factor)
    step = replace(step, reason="the rows' multipliers are then far from unique")
    by_low_rank = Route(Only(test, _has_low_rank, solver), step)
    if as_dual:
        fallback = when(f"If that is not certified, and {test}", by_low_rank)
        return [dual_route(planner.backend, problem, "the formulation asks for it"), fallback]
    if has_dual(planner.backend, problem):
        otherwise = "Otherwise, or if that is not certified"
        main = dual_route(
            planner.backend, problem, "with a kernel, w exists only as a sum over the rows"
        )
    elif planner.reduce and (in_subspace := planner.subspace(problem)):
        is_small = problem.data.n <= MOST_FACTORED_ROWS
        fallbacks = [_factored(planner, problem, full_factor)] if is_small else []
        return [in_subspace, *(when("If that is not certified", each) for each in fallbacks)]
    else:
        otherwise = "Otherwise"
        solver, step = _factored(planner, problem, full_factor)
        reason = f"the dual is no QP. This takes up to {MOST_FACTORED_ROWS:,} rows"
        is_left = Only("the rank is high", lambda posed: not _has_low_rank(posed), solver)
        main = Route(is_left, replace(step, reason=reason))
    return [when(f"If {test}", by_low_rank), when(otherwise, main)]


def _factored(
    planner: LinearPlanner, problem: RiskProblem, factor: Callable[[RiskProblem], Array]
) -> Route:
    inner, branches = _on_columns(planner, problem)
    action = "Write the kernel matrix as LLᵀ, and fit L as linear data"
    return Route(Factoring(factor, inner), Step("factored", action, branches=branches))


def _explicit(planner: LinearPlanner, problem: RiskProblem, count: int) -> Route | None:
    action = f"Write out the kernel's {count:,} features as columns L, and fit them as linear data"
    step = Step("monomials", action, "they keep digits that the kernel matrix loses")
    if planner.backend.kinds:
        inner, branches = _on_columns(planner, problem)
        return Route(OnFeatures(inner), replace(step, branches=branches))
    if (pairwise := pairwise_route(planner.backend, problem, "")) is None:
        return None
    return Route(OnFeatures(lambda _: pairwise.solver), replace(step, branches=(pairwise.step,)))


def _on_columns(
    planner: LinearPlanner, problem: RiskProblem
) -> tuple[Callable[[RiskProblem], RiskSolver], tuple[Step, ...]]:
    """The solver for the linear problem on columns L that stand for the kernel, and its steps."""
    # The cached band belongs to the caller's features.
    planner = replace(planner, bands=BandCache())

    def on_factor(linear: RiskProblem) -> RiskSolver:
        if planner.find_obstacle(linear) is not None:
            return planner.direct(linear, "").solver
        return FirstOf(tuple(route.solver for route in planner.routes(linear, False)))

    branches = [planner.whole(problem, "").step]
    is_forced = planner.reduce and (planner.reduce != "auto" or not problem.risk.is_quadratic)
    if is_forced or (planner.reduce and problem.data.n >= FEWEST_REDUCED_ROWS):
        test = "" if is_forced else f"If there are {ROWS_PER_FEATURE} rows for each column of L"
        reduced = replace(planner.reduced(problem).step, reason="", when=test)
        branches = [reduced, replace(branches[0], when="Otherwise, or after a miss")]
    return on_factor, tuple(branches)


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
        f"{MOST_FACTORED_ROWS:,} rows; there are {n:,}. Use a sample."
    )
