"""The default backend: a fixed order of others."""

from collections.abc import Collection

from svmkit.backends.base import Backend, Result, Settings
from svmkit.backends.clarabel import Clarabel
from svmkit.backends.coordinate import Coordinate
from svmkit.backends.cvxopt import CVXOPT
from svmkit.backends.cvxpy import CVXPY
from svmkit.backends.method import Method
from svmkit.backends.qpsolvers import QPSolvers
from svmkit.base.deadline import Deadline
from svmkit.base.errors import UnsupportedProblemError
from svmkit.conic.problem import Problem


class Auto(Backend):
    """The default backend, which tries others until an answer passes svmkit's check.

    Cone programs go to Clarabel first, and LPs and QPs go to PIQP (through qpsolvers) first. The
    other of the two follows, then CVXOPT. A fit may first use a method of `Coordinate`.
    With integers, an LP goes to HiGHS and any other problem to SCIP, both through cvxpy.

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
        return [kind(Coordinate.name, {}, has_fallback=True) for kind in Coordinate.methods]

    def order(self, problem: Problem) -> list[Backend]:
        if problem.integer is not None:
            return [_choose_for_integers(problem)]
        first = [Clarabel(), QPSolvers()]
        return [*(first if problem.cone_batches else reversed(first)), CVXOPT()]

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        return self.order(problem)[0].run(problem, settings, deadline)


def _choose_for_integers(problem: Problem) -> Backend:
    solver = "highs" if problem.kind == "LP" else "scip"
    if solver not in CVXPY.installed():
        raise UnsupportedProblemError(
            f"This {problem.kind} has integers, so it needs {solver.upper()}, which is not "
            "installed. svmkit's extra [scip] installs SCIP. Or name another, as in cvxpy:gurobi."
        )
    return CVXPY(solver)
