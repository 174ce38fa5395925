"""The default backend: a fixed order of others."""

from collections.abc import Collection
from dataclasses import replace

from svmkit.backends.base import Backend, Result, Settings
from svmkit.backends.clarabel import Clarabel
from svmkit.backends.coordinate import Coordinate
from svmkit.backends.cvxopt import CVXOPT
from svmkit.backends.method import Method
from svmkit.backends.qpsolvers import QPSolvers
from svmkit.base.deadline import Deadline
from svmkit.conic.problem import Problem


class Auto(Backend):
    """The default backend, which tries others until an answer passes svmkit's check.

    Cone programs go to Clarabel first, and LPs and QPs go to PIQP (through qpsolvers) first. The
    other of the two follows, then CVXOPT. A fit may first use a method of `Coordinate`.

    Args:
        **settings: It takes none. To give settings, name a solver.

    Raises:
        DataError: If it is given a setting.

    Examples:
        >>> import svmkit
        >>> problem = svmkit.Problem.qp([[2]], [-6])
        >>> [backend.name for backend in svmkit.backends.Auto().order(problem)]
        ['qpsolvers', 'clarabel', 'cvxopt']
    """

    name = "auto"
    package = "svmkit"
    kinds = Clarabel.kinds
    is_stoppable = True

    def options(self) -> Collection[str]:
        return ()

    def list_methods(self) -> list[Method]:
        return [replace(method, has_fallback=True) for method in Coordinate().list_methods()]

    def order(self, problem: Problem) -> list[Backend]:
        first = [Clarabel(), QPSolvers()]
        return [*(first if problem.cone_batches else reversed(first)), CVXOPT()]

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        return self.order(problem)[0].run(problem, settings, deadline)
