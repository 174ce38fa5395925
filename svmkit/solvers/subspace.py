"""A smooth loss with a kernel or on wide rows, solved in a growing subspace of the feature space.

Each round fits the rows' coordinates in an orthonormal basis, which is a problem of few features.
Its multipliers give the loss's gradient -Σαyφ(x), and the part of that outside the subspace joins
the basis. On a quadratic these are the directions of conjugate gradients. A round costs one product
with the kernel matrix, which is never stored, and the dual need not be a QP.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.deadline import OutOfTime
from svmkit.base.memory import require_memory
from svmkit.base.types import Array
from svmkit.risk.certificate import DualityGap, RiskCandidate, certify
from svmkit.risk.certificate.bound import Bound, restore_dual_feasibility
from svmkit.risk.certificate.kernel import (
    CLEAR_OF_ROUNDING,
    certify_dual,
    certify_expansion,
    weaken_bound,
)
from svmkit.risk.iterate import RiskIterate, Stored
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context, RiskSolver, best_of
from svmkit.solvers.step import Step

# The cost of a round grows with the square of their number, so a slow descent ends here.
_MOST_DIRECTIONS = 500
# The point is only as accurate as the root of the gap, so the rounds go on to this share of tol.
_SHARE_OF_TOL = 1e-4
# The coefficients, the coordinates, and the copies made when they grow or are summed.
_BYTES_PER_COORDINATE = 40.0


@dataclass(frozen=True)
class GrowingSubspace(RiskSolver):
    """`inner` fits the coordinates, and should profit from a start."""

    inner: RiskSolver

    def refuses(self, problem: RiskProblem) -> str | None:
        risk = problem.risk
        if not risk.is_smooth or risk.margin.variable:
            return "The loss has a kink, or the margin moves."
        if not risk.has_ridge:
            return "The problem depends on w through more than a penalty on ‖w‖₂."
        return None

    def describe(self, problem: RiskProblem) -> Step:
        action = "Fit in a few directions, add the loss's pull as another, and repeat"
        rounds = replace(self.inner.describe(problem), uses_start=False)
        return Step("subspace", action, branches=(rounds,))

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        basis, latest, guess = _Basis(problem), None, None
        with suppress(OutOfTime):
            for _ in range(_MOST_DIRECTIONS):
                linear = basis.state_problem()
                found = best_of(self.inner.solve(linear, context, guess), context.tol)
                if found is None:
                    break
                assert found.iterate.alpha is not None
                alpha = linear.data.column(found.iterate.alpha)
                bound, has_grown = basis.grow(alpha * problem.rows.sign, found.evidence.bound)
                latest, point = (found, alpha), found.iterate.point
                error = DualityGap(problem.risk, found.evidence.primal, bound).error
                context.progress.update(f"Solving in {len(point.w)} directions: gap {error:.0e}")
                if error <= _SHARE_OF_TOL * context.tol or not has_grown or context.deadline.passed:
                    break
                guess = RiskIterate(point._replace(w=np.append(point.w, 0.0)))
        yield latest and _certify(problem, basis, *latest)


class _Basis:
    """Direction j is Σᵢ `coefficients[i, j]` φ(xᵢ), and `coordinates[:, j]` has the rows along it.

    The first direction is 0, so that the first round fits the intercept alone.
    """

    def __init__(self, problem: RiskProblem) -> None:
        self.problem = problem
        self.coefficients = self.coordinates = np.zeros((problem.data.n, 1))

    def state_problem(self) -> RiskProblem:
        return self.problem.on_features(replace(self.problem.rows, X=self.coordinates))

    def grow(self, beta: Array, bound: Bound) -> tuple[Bound, bool]:
        """Add what is new in Σ βᵢ φ(xᵢ). Gives the whole space's bound, and if it grew."""
        gram, inside = self.problem.gram, float(np.linalg.norm(beta @ self.coordinates))
        new = beta
        # The second projection removes the rounding of the first.
        for _ in range(2):
            new = new - self.coefficients @ (new @ self.coordinates)
        scores = self._multiply(new)
        squared = max(float(new @ scores), 0.0)
        rounding_error = gram.rounding_error(beta)
        bound = weaken_bound(self.problem, bound, inside, inside**2 + squared, rounding_error)
        if not squared > CLEAR_OF_ROUNDING * gram.rounding_error(new):
            return bound, False
        n, k = self.coordinates.shape
        require_memory(
            _BYTES_PER_COORDINATE * n * k, f"{k} directions on {n:,} rows", "Use fewer rows."
        )
        self.coefficients = np.column_stack([self.coefficients, new / squared**0.5])
        self.coordinates = np.column_stack([self.coordinates, scores / squared**0.5])
        return bound, True

    def _multiply(self, beta: Array) -> Array:
        """Kβ."""
        problem = self.problem
        if problem.kernel is None:
            return problem.rows.scores(beta @ problem.rows.X)
        return problem.gram.product(beta)


def _certify(
    problem: RiskProblem, basis: _Basis, found: RiskCandidate, alpha: Array
) -> RiskCandidate:
    """A round's answer, judged afresh on the whole problem, since the basis has its rounding."""
    risk, rows, point = problem.risk, problem.rows, found.iterate.point
    beta = basis.coefficients[:, : len(point.w)] @ point.w
    a = restore_dual_feasibility(risk, rows, risk.split_alpha(alpha))
    if problem.kernel is None:
        whole = certify(problem, beta @ rows.X, a, np.empty(0))
    else:
        signed = risk.alpha(a) * rows.sign
        bound = certify_dual(problem, a, signed, problem.gram.product(signed), 1.0).evidence.bound
        whole = certify_expansion(problem, beta, RiskIterate(point, alpha=Stored(alpha)), bound)
    return whole.credited(found).prepend_step("subspace")
