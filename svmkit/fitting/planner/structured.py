"""The route of a structured problem: raw, linear or with a kernel, within its guards."""

from dataclasses import replace
from functools import partial

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.errors import UnsupportedProblemError
from svmkit.fitting.options import Options
from svmkit.fitting.plan import Step
from svmkit.fitting.planner.kernel import full_factor, kernel_routes
from svmkit.fitting.planner.linear import LinearPlanner
from svmkit.fitting.planner.route import Route, example_of, example_qp, first_of
from svmkit.risk.penalties import SquaredL2Norm
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.conflicts import LighteningConflicts
from svmkit.solvers.factoring import Factoring
from svmkit.solvers.far_targets import ClippingTargets
from svmkit.solvers.feasibility import Feasible
from svmkit.solvers.gathering import Gathering
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.kernel_checks import KernelChecks
from svmkit.solvers.once import DualOnce, PrimalOnce
from svmkit.solvers.reduction import BandCache


def choose_route(
    problem: RiskProblem, options: Options, bands: BandCache, *, as_dual: bool = False
) -> Route:
    """The route for a problem. `as_dual` says that the user asked for its dual."""
    if options.raw:
        return _raw(problem, options.backend, as_dual)
    planner = LinearPlanner(options.backend, options.reduce, bands)
    if problem.kernel is None:
        routes = _open_to(options.backend, planner.routes(problem, as_dual))
        route = first_of(routes, "Centre and scale the data")
    else:
        solver, step = first_of(
            kernel_routes(planner, problem, as_dual), "Merge equal rows, and check the kernel"
        )
        route = Route(Gathering(KernelChecks(solver)), step)
    return _with_guards(route, problem, options.backend)


def _open_to(backend: Backend, routes: list[Route]) -> list[Route]:
    """Without those that need a conic solver, if the backend is none and has another way."""
    own = [route for route in routes if not route.step.is_conic]
    return own if own and not backend.kinds else routes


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
    if as_dual or (has_kernel and has_plain_dual):
        solver, step = DualOnce(backend), replace(step, example=example_qp)
        step = Step("dual", "State the dual", branches=(step,))
    elif has_kernel:
        solver = Factoring(full_factor, lambda _: PrimalOnce(backend))
        step = Step("factored", "Write the kernel matrix as LLᵀ", branches=(step,))
    return Route(Gathering(KernelChecks(solver) if has_kernel else solver, merges=False), step)


def _with_guards(route: Route, problem: RiskProblem, backend: Backend) -> Route:
    """The solvers that go around any route. On most problems they find nothing to do."""
    risk, solver, actions = problem.risk, route.solver, [route.step.action]
    if LighteningConflicts(solver).refuses(problem) is None:
        solver = LighteningConflicts(solver)
    if not problem.data.signed and any(ramp.cap < np.inf for ramp in risk.ramps):
        solver = ClippingTargets(solver)
    if not risk.constraints.holds_zero:
        solver = Feasible(solver, backend)
        actions.append("Find a w that the constraints allow, since 0 is not one")
    if risk.must_separate:
        actions.append("At the first miss, test whether the classes can be separated")
    return Route(solver, replace(route.step, action=". ".join(actions)))
