"""Whether the constraints on w allow any w at all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.backends.base import Backend
from svmkit.base.errors import DataError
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
        risk, builder = problem.risk, ProblemBuilder()
        builder.quadratic_cost(builder.variable("w", risk.n_features), 1.0)
        risk.constraints.add_to(builder)
        solution = solve_to_verdict(
            builder.build(), self.backend, Context(deadline=context.deadline)
        )
        if solution.status == Status.INFEASIBLE:
            raise DataError("The constraints are contradictory: no w satisfies them all.")
        if solution.status == Status.OPTIMAL:
            if np.linalg.norm(solution["w"]) > risk.penalty.radius * (1 + _ACCURACY):
                raise DataError(
                    "The constraints are contradictory: none of the w that they allow has ‖w‖₂ ≤ "
                    f"{risk.penalty.radius:g}."
                )
            problem = replace(problem, allowed_w=solution["w"])
        return self.inner.solve(problem, context, start)
