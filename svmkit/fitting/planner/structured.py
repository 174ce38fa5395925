"""The route of a structured problem: raw, linear or with a kernel."""

from svmkit.backends.base import Backend
from svmkit.backends.registry import backend_names, get_backend
from svmkit.base.errors import UnsupportedProblemError
from svmkit.fitting.options import Options
from svmkit.fitting.planner.kernel import full_factor, kernel_routes
from svmkit.fitting.planner.linear import LinearPlanner
from svmkit.fitting.planner.route import Route, after_a_miss, solve_on_kernel_values
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.combinators import FirstOf
from svmkit.solvers.feasibility import Feasible
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.kernel.checks import KernelChecks
from svmkit.solvers.kernel.features import OnFeatures, OnLandmarks
from svmkit.solvers.kernel.merge_rows import Gathering
from svmkit.solvers.raw import DualOnce, PrimalOnce
from svmkit.solvers.reduction import BandCache


def choose_solver(
    problem: RiskProblem, options: Options, bands: BandCache, *, as_dual: bool = False
) -> RiskSolver:
    """The routes for a problem, as one solver. `as_dual` says that the user asked for its dual."""
    solver = _choose_routes(problem, options, bands, as_dual)
    return solver if problem.embedded is None else OnLandmarks(solver, problem.embedded.name)


def _choose_routes(
    problem: RiskProblem, options: Options, bands: BandCache, as_dual: bool
) -> RiskSolver:
    backend, risk = options.backend, problem.risk
    if options.raw and backend.kinds:
        return _raw(problem, backend, as_dual)
    planner = LinearPlanner(backend, options.reduce, bands)
    if problem.kernel is None:
        routes, actions = planner.routes(problem, as_dual), ["Centre and scale the data"]
    else:
        routes = kernel_routes(planner, problem, as_dual)
        actions = ["Merge equal rows, and check the kernel"]
    seeks_allowed_w = not (risk.constraints.holds_zero or options.raw)
    if seeks_allowed_w:
        actions.append("Find a w that the constraints allow, since 0 is not one")
    if risk.must_separate and not options.raw:
        actions.append("At the first miss, test whether the classes can be separated")
    solver: RiskSolver = FirstOf(tuple(_open_to(backend, problem, routes)), ". ".join(actions))
    if problem.kernel is not None:
        solver = Gathering(KernelChecks(solver))
    return Feasible(solver, backend) if seeks_allowed_w else solver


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
    own = [route for route in routes if not route.describe(problem).is_conic]
    if problem.kernel is None and (solver := solve_on_kernel_values(backend, problem)):
        reason = f"{backend.name} takes no conic problem, and x·z is a kernel"
        route = Route(Gathering(solver), reason)
        own.append(after_a_miss(route) if own else route)
    if own:
        return own
    refusals = ((method.name, method.refuses(problem)) for method in backend.list_methods())
    reasons = " ".join(f"{name[:1].upper()}{name[1:]}: {why}" for name, why in refusals if why)
    able = ", ".join(name for name in backend_names() if get_backend(name).kinds)
    raise UnsupportedProblemError(
        f"{backend.name} cannot take this formulation, since none of its methods does. {reasons} "
        f"Use one of: {able}."
    )


def _raw(problem: RiskProblem, backend: Backend, as_dual: bool) -> RiskSolver:
    """One call. With a kernel there is no w, so the problem is its dual, or is on a factor."""
    if not problem.data.is_local:
        raise UnsupportedProblemError(
            "raw=True hands the solver all the rows. Call .compute() on the data."
        )
    risk, has_kernel = problem.risk, problem.kernel is not None
    solver: RiskSolver = PrimalOnce(backend)
    if as_dual or (has_kernel and risk.has_plain_dual):
        solver = DualOnce(backend)
    elif has_kernel:
        solver = OnFeatures(FirstOf((solver,)), full_factor)
    return Gathering(KernelChecks(solver) if has_kernel else solver, merges=False)
