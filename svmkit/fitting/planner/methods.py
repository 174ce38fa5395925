"""The route through one of a backend's own methods."""

from svmkit.backends.base import Backend
from svmkit.fitting.plan import Step
from svmkit.fitting.planner.route import Route
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.by_method import ByMethod
from svmkit.solvers.choices import Restarting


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
