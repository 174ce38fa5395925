"""A route, and the ways to compose routes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmkit.conic.problem import Problem
from svmkit.data.rows import Rows
from svmkit.fitting.planner.plan import Step
from svmkit.risk.objective import Risk
from svmkit.solvers.combinators import FirstOf
from svmkit.solvers.interface import RiskSolver


class Route(NamedTuple):
    """A solver, and its description."""

    solver: RiskSolver
    step: Step


def first_of(routes: list[Route], action: str) -> Route:
    solvers, steps = zip(*routes, strict=True)
    return Route(FirstOf(solvers), Step("", action, branches=steps))


def when(condition: str, route: Route) -> Route:
    return Route(route.solver, replace(route.step, when=condition))


def example_of(risk: Risk) -> Problem:
    """The risk on one row of zeros, which is the same kind of problem as on any rows."""
    return risk.build(Rows(sp.csr_array((1, risk.n_features)), np.ones(1), np.ones(1)))


def example_qp() -> Problem:
    return Problem.qp([[1.0]], [0.0])
