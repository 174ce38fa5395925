"""The routes through a backend's own methods."""

from svmkit.backends.auto import Auto
from svmkit.backends.base import Backend
from svmkit.backends.registry import backend_names, get_backend
from svmkit.base.errors import UnsupportedProblemError
from svmkit.fitting.planner.plan import Step
from svmkit.fitting.planner.route import Route
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.by_method import ByMethod
from svmkit.solvers.combinators import Restarting
from svmkit.solvers.hard_margin.dual_separability import TestingSeparability
from svmkit.solvers.whole import Whole


def method_route(backend: Backend, name: str, problem: RiskProblem, reason: str) -> Route | None:
    """None if the backend has no method of that name, or the method refuses the problem.

    The solver needs `Gathering` around it. A backend with no `kinds` has nothing but its methods,
    so list this route for it whether or not it would pay; `choose_route` drops its conic routes.
    """
    method = backend.find_method(name)
    if method is None or method.refuses(problem) is not None:
        return None
    step = Step(name, method.action, reason, uses_start=method.takes_start, solver=method.backend)
    return Route(Restarting(ByMethod(method)) if method.takes_start else ByMethod(method), step)


def pairwise_route(backend: Backend, problem: RiskProblem, reason: str) -> Route | None:
    route = method_route(backend, "pairwise", problem, reason)
    if route is None or not problem.risk.must_separate:
        return route
    # The proof that there is no separator comes from an LP, which a method cannot solve.
    tester = Whole(backend if backend.kinds else Auto())
    return Route(TestingSeparability(route.solver, tester), route.step)


def refusal_by_methods(backend: Backend, problem: RiskProblem) -> UnsupportedProblemError:
    """For a backend that has only its methods, none of which takes the problem."""
    methods = filter(None, (backend.find_method(kind.name) for kind in backend.methods))
    reasons = " ".join(
        f"{method.name.capitalize()}: {method.refuses(problem)}"
        for method in methods
        if method.refuses(problem)
    )
    able = ", ".join(name for name in backend_names() if get_backend(name).kinds)
    return UnsupportedProblemError(
        f"{backend.name} cannot take this formulation, since none of its methods does. {reasons} "
        f"Use one of: {able}."
    )
