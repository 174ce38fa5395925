"""Whether the constraints on w allow any w at all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.auto import Auto
from svmkit.backends.base import Backend
from svmkit.base.errors import DataError
from svmkit.base.types import EPS, Array
from svmkit.conic.builder import ProblemBuilder
from svmkit.conic.solution import Status
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.iterate import RiskIterate
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.conic.solve import solve_to_verdict
from svmkit.solvers.interface import Context, RiskSolver, RiskWrapper

# The shortest w is known to about this share of its length.
_ACCURACY = 1e-9


@dataclass(frozen=True)
class Feasible(RiskWrapper):
    """Finds the shortest allowed w for `inner`. Raises if the constraints contradict each other."""

    inner: RiskSolver
    backend: Backend

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        w, radius = self._find_shortest(problem, context), problem.risk.penalty.radius
        if w is not None and np.linalg.norm(w) > radius * (1 + _ACCURACY):
            raise DataError(
                "The constraints are contradictory: none of the w that they allow has ‖w‖₂ ≤ "
                f"{radius:g}."
            )
        return self.inner.solve(replace(problem, allowed_w=w), context, start)

    def _find_shortest(self, problem: RiskProblem, context: Context) -> Array | None:
        constraints, builder = problem.risk.constraints, ProblemBuilder()
        w: Array = np.clip(0.0, *constraints.box)
        if not constraints.violation(w, EPS * np.abs(w)):
            return w
        builder.quadratic_cost(builder.variable("w", len(w)), 1.0)
        constraints.add_to(builder)
        # The proof of a contradiction needs a solver for conic problems.
        backend = self.backend if self.backend.kinds else Auto()
        solution = solve_to_verdict(builder.build(), backend, Context(deadline=context.deadline))
        if solution.status == Status.INFEASIBLE:
            raise DataError("The constraints are contradictory: no w satisfies them all.")
        return solution["w"] if solution.status == Status.OPTIMAL else None
