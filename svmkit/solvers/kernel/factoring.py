"""A kernel problem as a linear one, on features L with K = LLᵀ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.errors import NotSeparableError
from svmkit.base.types import Array
from svmkit.data.rows import Point
from svmkit.kernels.matrix.factors import find_coefficients, solve_least_squares
from svmkit.risk.certificate import RiskCandidate
from svmkit.risk.certificate.kernel import certify_expansion, is_complete, weaken_bound
from svmkit.risk.iterate import RiskIterate, Stored
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.hard_margin.dual_separability import confirm_inseparable
from svmkit.solvers.interface import Context, RiskSolver, best_of
from svmkit.solvers.step import Step


@dataclass(frozen=True)
class Factoring(RiskSolver):
    """`factor` gives a problem's L, and `inner` solves the linear problem on it."""

    factor: Callable[[RiskProblem], Array]
    inner: RiskSolver

    def describe(self, problem: RiskProblem) -> Step:
        action = "Write the kernel matrix as LLᵀ, and fit L as linear data"
        return Step("factored", action, branches=self.inner.describe(problem).branches)

    def solve(
        self, problem: RiskProblem, context: Context, start: RiskIterate | None = None
    ) -> Iterator[RiskCandidate | None]:
        L = self.factor(problem)
        linear = problem.on_features(replace(problem.rows, X=L))
        candidates = self.inner.solve(linear, context, start and _forward(problem, L, start))
        try:
            found = best_of(candidates, context.tol)
        except NotSeparableError as error:
            confirm_inseparable(problem, error, np.arange(len(L)), L)
            found = None
        yield found and _back(problem, linear, found)


def _forward(problem: RiskProblem, L: Array, start: RiskIterate) -> RiskIterate | None:
    """The linear function on L that is nearest to the start's scores."""
    if start.expansion is None:
        return None
    scores = problem.data.column(start.expansion.scores)
    constant = np.full((len(L), 1), float(problem.risk.intercept))
    solution = solve_least_squares(np.hstack([L, constant]), scores)
    return RiskIterate(Point(solution[:-1], start.point.b + solution[-1], start.point.level))


def _back(problem: RiskProblem, linear: RiskProblem, found: RiskCandidate) -> RiskCandidate:
    """The answer on L, judged on the kernel matrix itself."""
    assert found.iterate.alpha is not None
    gram, L, bound = problem.gram, linear.rows.X, found.evidence.bound
    alpha = linear.data.column(found.iterate.alpha)
    # An optimum of exactly 0 leaves no room for rounding, so there the factor must be trusted.
    is_exact_zero = not found.evidence.primal.objective and is_complete(problem, L)
    if not (is_exact_zero or problem.spectrum.is_low_rank_plus_noise):
        signed = alpha * problem.rows.sign
        on_factor, on_matrix = (
            float(np.linalg.norm(signed @ L)),
            float(signed @ gram.product(signed)),
        )
        bound = weaken_bound(problem, bound, on_factor, on_matrix, gram.rounding_error(signed))
    w, support, beta = found.iterate.point.w, np.flatnonzero(alpha), np.zeros(len(L))
    if w.any() and len(support):
        beta[support] = find_coefficients(L[support], w, gram.is_centred)
    multipliers = RiskIterate(found.iterate.point, alpha=Stored(alpha))
    restored = certify_expansion(problem, beta, multipliers, bound)
    return restored.credited(found).prepend_step("factored")
