"""Whether the constraints on w allow any w at all."""

import numpy as np

from svmkit.backends.solving import verified_solve
from svmkit.core.builder import ProblemBuilder
from svmkit.core.errors import DataError
from svmkit.core.solution import Status
from svmkit.core.types import Array
from svmkit.fitting.options import Options
from svmkit.formulations.composite import Composite


def allowed_start(composite: Composite, options: Options) -> Array:
    """The shortest allowed w. Raises if the constraints contradict each other."""
    zero = np.zeros(composite.n_features)
    if composite.allowed.holds_zero:
        return zero
    builder = ProblemBuilder()
    builder.quadratic_cost(builder.variable("w", len(zero)), 1.0)
    composite.allowed.add_to(builder)
    solution = verified_solve(builder.build(), options.backend, 1e-6, options.deadline)
    if solution.status == Status.INFEASIBLE:
        raise DataError("The constraints are contradictory: no w satisfies them all.")
    if solution.status != Status.OPTIMAL:
        return zero
    if np.linalg.norm(solution["w"]) > composite.penalty.radius * (1 + 1e-9):
        raise DataError(
            "The constraints are contradictory: none of the w that they allow has ‖w‖₂ ≤ "
            f"{composite.penalty.radius:g}."
        )
    return solution["w"]
