"""The route of a structured problem: raw, linear or with a kernel."""

from dataclasses import replace
from functools import partial

from svmkit.backends.base import Backend
from svmkit.base.errors import UnsupportedProblemError
from svmkit.fitting.options import Options
from svmkit.fitting.planner.kernel import full_factor, kernel_routes
from svmkit.fitting.planner.linear import LinearPlanner
from svmkit.fitting.planner.methods import pairwise_route, refusal_by_methods
from svmkit.fitting.planner.plan import Step
from svmkit.fitting.planner.route import Route, example_of, example_qp, first_of, when
from svmkit.risk.penalties import SquaredL2Norm
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.feasibility import Feasible
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.kernel.checks import KernelChecks
from svmkit.solvers.kernel.factoring import Factoring
from svmkit.solvers.kernel.merge_rows import Gathering
from svmkit.solvers.once import DualOnce, PrimalOnce
from svmkit.solvers.reduction import BandCache


def choose_route(
    problem: RiskProblem,
    options: Options,
    bands: BandCache,
    *,
    as_dual: bool = False,
    n_fits: int = 1,
) -> Route:
    """The route for a problem. `as_dual` says that the user asked for its dual.

    `n_fits` counts the binary fits like this one that make up the model.
    """
    backend = options.backend
    if options.raw and backend.kinds:
        return _raw(problem, backend, as_dual)
    planner = LinearPlanner(backend, options.reduce, bands)
    if problem.kernel is None:
        routes = _open_to(backend, problem, planner.routes(problem, as_dual))
        route = first_of(routes, "Centre and scale the data")
    else:
        routes = _open_to(backend, problem, kernel_routes(planner, problem, as_dual, n_fits))
        solver, step = first_of(routes, "Merge equal rows, and check the kernel")
        route = Route(Gathering(KernelChecks(solver)), step)
    return route if options.raw else _with_feasibility_tests(route, problem, backend)


def descends_side_by_side(problem: RiskProblem, options: Options, *, as_dual: bool) -> bool:
    """Whether linear fits like this one share the cores, since each would keep only one busy."""
    if options.n_jobs is not None or options.raw:
        return False
    planner = LinearPlanner(options.backend, options.reduce, BandCache())
    return planner.begins_with_descent(problem, as_dual)


def _open_to(backend: Backend, problem: RiskProblem, routes: list[Route]) -> list[Route]:
    """A backend that takes no conic problem is left with its methods, which suit it or not."""
    if backend.kinds:
        return routes
    if not problem.data.is_local:
        raise UnsupportedProblemError(
            f'{backend.name} needs all the rows in memory. Use backend="auto", or call .compute().'
        )
    own = [route for route in routes if not route.step.is_conic]
    reason = f"{backend.name} takes no conic problem, and x·z is a kernel"
    if problem.kernel is None and (pairwise := pairwise_route(backend, problem, reason)):
        gathered = Route(Gathering(pairwise.solver), pairwise.step)
        own.append(when("If that is not certified", gathered) if own else gathered)
    if not own:
        raise refusal_by_methods(backend, problem)
    return own


def _raw(problem: RiskProblem, backend: Backend, as_dual: bool) -> Route:
    """One call. With a kernel there is no w, so the problem is its dual, or is on a factor."""
    if not problem.data.is_local:
        raise UnsupportedProblemError(
            "raw=True hands the solver all the rows. Call .compute() on the data."
        )
    risk, has_kernel = problem.risk, problem.kernel is not None
    solver: RiskSolver = PrimalOnce(backend)
    step = Step("raw", "Call the solver once", example=partial(example_of, risk), is_raw=True)
    has_plain_dual = risk.penalty == SquaredL2Norm() and not risk.margin.depends_on_w
    if as_dual or (has_kernel and has_plain_dual and risk.is_quadratic):
        solver, step = DualOnce(backend), replace(step, example=example_qp)
        step = Step("dual", "State the dual", branches=(step,))
    elif has_kernel:
        solver = Factoring(full_factor, lambda _: PrimalOnce(backend))
        step = Step("factored", "Write the kernel matrix as LLᵀ", branches=(step,))
    return Route(Gathering(KernelChecks(solver) if has_kernel else solver, merges=False), step)


def _with_feasibility_tests(route: Route, problem: RiskProblem, backend: Backend) -> Route:
    """The route, with its tests for a problem that has no feasible point."""
    risk, solver, actions = problem.risk, route.solver, [route.step.action]
    if not risk.constraints.holds_zero:
        solver = Feasible(solver, backend)
        actions.append("Find a w that the constraints allow, since 0 is not one")
    if risk.must_separate:
        actions.append("At the first miss, test whether the classes can be separated")
    return Route(solver, replace(route.step, action=". ".join(actions)))
