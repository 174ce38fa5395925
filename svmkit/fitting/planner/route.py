"""A route, and the routes that serve both with a kernel and without one."""

from collections.abc import Iterable
from dataclasses import replace

from svmkit.backends.auto import Auto
from svmkit.backends.base import Backend
from svmkit.backends.method import Method
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.risk.traits import Trait
from svmkit.solvers.by_method import ByMethod
from svmkit.solvers.combinators import Branch, Restarting
from svmkit.solvers.dual import Decomposing
from svmkit.solvers.hard_margin.dual_separability import TestingSeparability
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.whole import Whole

Route = Branch[RiskProblem, RiskIterate, RiskCandidate]
"""A solver, with the reason for it and the condition under which it runs."""

MOST_WHOLE_DUAL = 600
"""A dense QP of up to this many variables is solved sooner in one call than in blocks."""


def after_a_miss(route: Route) -> Route:
    return replace(route, when=route.when._replace(after_miss=True))


def in_turn(first: Route, *fallbacks: Route) -> list[Route]:
    return [first, *map(after_a_miss, fallbacks)]


def lead_with(leader: Route, routes: list[Route]) -> list[Route]:
    return [leader, after_a_miss(routes[0]), *routes[1:]]


def solve_dual(backend: Backend, problem: RiskProblem) -> RiskSolver | None:
    """The backend on the rows' multipliers, or None if their problem is no QP."""
    solver = Decomposing(backend, Whole(backend), MOST_WHOLE_DUAL)
    if solver.refuses(problem):
        return None
    return Restarting(solver) if solver.may_need_blocks(problem) else solver


def pick_method(methods: Iterable[Method], problem: RiskProblem) -> Method | None:
    return next((method for method in methods if method.refuses(problem) is None), None)


def run_method(method: Method) -> RiskSolver:
    """It needs `Gathering` around it."""
    return Restarting(ByMethod(method)) if method.takes_start else ByMethod(method)


def solve_on_kernel_values(backend: Backend, problem: RiskProblem) -> RiskSolver | None:
    """By a method of the backend's that reads the rows through k, which is x·z without a kernel."""
    methods = (each for each in backend.list_methods() if Trait.KERNEL in each.takes)
    if (method := pick_method(methods, problem)) is None:
        return None
    if not problem.risk.must_separate:
        return run_method(method)
    # The proof that there is no separator comes from an LP, which a method cannot solve.
    return TestingSeparability(run_method(method), Whole(backend if backend.kinds else Auto()))
