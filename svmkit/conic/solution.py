"""What a solve returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from svmkit.base.errors import DataError
from svmkit.base.solver_work import SolverWork
from svmkit.base.types import Array
from svmkit.conic.checks.proofs import DescentRay, FarkasRay
from svmkit.conic.checks.residuals import Residuals, find_bound_duals
from svmkit.conic.problem import Problem


class Status(StrEnum):
    """How a solve ended. Each member equals its name in lower case.

    From a solver, it is a claim. On a `Solution`, the first three have been verified. With
    integers, that is as far as the solver's word on its bound, or on there being no optimum, holds.

    Attributes:
        OPTIMAL: The point is optimal to the tolerance.
        INFEASIBLE: No point meets the constraints.
        UNBOUNDED: The objective improves without end.
        INACCURATE: There is a point, but it misses the tolerance.
        LIMIT: The time or the iterations ran out.
        FAILED: The solver gave nothing of use.

    Examples:
        >>> import svmkit
        >>> status = svmkit.solve(svmkit.Problem.qp(None, [1], lb=0)).status
        >>> status == svmkit.Status.OPTIMAL, status == "optimal"
        (True, True)
    """

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    INACCURATE = "inaccurate"
    LIMIT = "limit"
    FAILED = "failed"

    @property
    def is_verdict(self) -> bool:
        """Whether this says something of the problem, and not only of the search."""
        return self in (Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED)


@dataclass(frozen=True)
class Attempt:
    """One call of a backend, with the solver's own verdict.

    `error` is svmkit's measure (the certified gap, or the worst residual) of the solver's point,
    and `refined_error` that of the refined point; None where there was no such point. Unless asked
    to `audit`, `fit` does not measure a point that is plainly accurate.
    """

    backend: str
    settings: Mapping[str, object]
    status: Status
    native: str
    translate_time: float
    solve_time: float
    objective: float | None = None
    error: float | None = None
    refined_error: float | None = None
    iterations: int | None = None

    @property
    def work(self) -> SolverWork:
        """Without a gap, since it takes the result to say whether it rests on this call."""
        return SolverWork(None, self.iterations, self.solve_time, (self.native,))


@dataclass(frozen=True, eq=False)
class Solution:
    """What `solve` returns. `solution[name]` gives the values of a block of variables.

    Attributes:
        problem: The problem that was solved.
        status: How the solve ended.
        x: The best point found, with one entry for each variable, or None.
        z: The Lagrange multipliers, one for each row of `problem.A`, or None.
        residuals: How far the point is from optimal, as the relative `primal`, `dual` and `gap`.
        backend: The name of the backend that gave the answer.
        route: The names of the steps that svmkit added to the solver's work, such as "refined".
        attempts: Each call of the solver, with its settings and what the solver itself said.
        ray: The proof, if the problem is infeasible or unbounded; otherwise None.
        solver_gap: How far the solver's own point was from optimal, before svmkit improved it.
        bound: With integers, the value that the solver says no point can beat; otherwise None.
        note: With integers, why the status is not optimal, as far as that was found.

    Examples:
        >>> import svmkit
        >>> solution = svmkit.solve(svmkit.Problem.qp([[2]], [-6], G=[[1]], h=[1]))
        >>> solution["x"].round(3), solution.dual("inequalities").round(3)
        (array([1.]), array([4.]))
    """

    problem: Problem = field(repr=False)
    status: Status
    x: Array | None = None
    z: Array | None = field(default=None, repr=False)
    residuals: Residuals = field(default_factory=Residuals)
    backend: str = ""
    route: tuple[str, ...] = ()
    attempts: tuple[Attempt, ...] = field(default=(), repr=False)
    ray: FarkasRay | DescentRay | None = field(default=None, repr=False)
    solver_gap: float | None = field(default=None, repr=False)
    bound: float | None = field(default=None, repr=False)
    note: str = field(default="", repr=False)

    @property
    def objective(self) -> float | None:
        """The objective in the problem's own sense; None without a point."""
        # Extended precision, where there is any: the terms may cancel each other or the constant.
        return None if self.x is None else self.problem.objective(self.x.astype(np.longdouble))

    def __getitem__(self, name: str) -> Array:
        """The values of a variable block."""
        return self.point()[0][self.problem.variable(name).span]

    def dual(self, name: str) -> Array:
        """Give the multipliers of a block of constraints, or of the bounds of a block of variables.

        Args:
            name: The block's name.

        Returns:
            One multiplier for each of its rows or variables. A bound's is positive at ub, and
                negative at lb.

        Raises:
            DataError: If there is no such block, or no point.
        """
        x, z = self.point()
        if self.problem.has_variable(name):
            return find_bound_duals(self.problem, x, z)[self.problem.variable(name).span]
        return z[self.problem.constraint(name).span]

    def point(self) -> tuple[Array, Array]:
        """(x, z), or `DataError` if there is none."""
        if self.x is None or self.z is None:
            raise DataError(f"This solution has no point: its status is {self.status}.")
        return self.x, self.z
