"""The route through the rows' multipliers."""

from dataclasses import replace

from svmkit.backends.base import Backend
from svmkit.fitting.planner.plan import Step
from svmkit.fitting.planner.route import Route, example_qp
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.combinators import Restarting
from svmkit.solvers.dual import Decomposing
from svmkit.solvers.whole import Whole

MOST_WHOLE_DUAL = 600
"""A dense QP of up to this many variables is solved sooner in one call than in blocks."""


def has_dual(backend: Backend, problem: RiskProblem) -> bool:
    return _decomposing(backend).refuses(problem) is None


def _decomposing(backend: Backend) -> Decomposing:
    return Decomposing(backend, Whole(backend), MOST_WHOLE_DUAL)


def dual_route(backend: Backend, problem: RiskProblem, reason: str) -> Route:
    whole = Step("", "Solve it in one piece", example=example_qp)
    blocks = Step(
        "decomposed",
        "Solve it for a few hundred multipliers at a time",
        when=f"If more than {MOST_WHOLE_DUAL} multipliers are left",
        example=example_qp,
        uses_start=True,
    )
    # Leaving out rows of weight 0, and merging equal ones, can only lower the count.
    may_be_large = problem.data.n * len(problem.risk.ramps) > MOST_WHOLE_DUAL
    branches = (blocks, replace(whole, when="Otherwise")) if may_be_large else (whole,)
    step = Step("dual", "Solve for the rows' multipliers", reason, branches=branches)
    solver = _decomposing(backend)
    return Route(Restarting(solver) if may_be_large else solver, step)
